"""The demo's summary as rack maps and a table, in 80 columns, with or without colour."""

from collections.abc import Callable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from coldaisle.views.rack_map.elevation import elevation
from coldaisle.views.rack_map.scale import Scale, shows_colour
from coldaisle_cluster.api.client import Json
from coldaisle_models.hall.topology import Location

Cell = Callable[[Json], Text]

_TITLES = {"stock": "Stock scheduler", "coldaisle": "Coldaisle", "optimum": "Optimum"}
_WIDTH = 80
_LOAD_BARS = " ▁▂▃▄▅▆▇█"


def draw(summary: Json, console: Console) -> None:
    placements = summary["placements"]
    supply = summary["inlets_at_supply_celsius"]
    hottest = round(placements["stock"]["hottest_inlet_celsius"])
    scale = Scale(top=hottest, step=1, in_colour=shows_colour(console))

    def inlet(node: Json) -> Text:
        return scale.cell(node["inlet_celsius"])

    def load(node: Json) -> Text:
        bar = _LOAD_BARS[round(node["cpu_utilization"] * (len(_LOAD_BARS) - 1))]
        return Text(f"{bar * 2} ", "color(109)") if bar.strip() else Text("·· ", "dim")

    title = (
        f"A simulated hall: {len(placements['stock']['nodes'])} nodes, "
        f"{summary['pods']} pods, {summary['load']:.0%} load"
    )
    parts = (
        Text(title, "bold"),
        _maps(placements, "CPU load. A column is a rack, seen from the front.", load),
        _maps(placements, f"Inlet °C, with the supply air at {supply:.1f} °C in both.", inlet),
        _figures(placements, supply),
        Text(_conclusion(summary)),
    )
    for part in parts:
        console.print()
        console.print(part, width=_WIDTH)


def _maps(placements: Json, title: str, cell: Cell) -> Table:
    maps = Table(title=Text(title), title_justify="left", box=None, padding=(0, 2))
    shown = ("stock", "coldaisle")
    for name in shown:
        maps.add_column(_TITLES[name], no_wrap=True)
    maps.add_row(*(rack_map(placements[name]["nodes"], cell) for name in shown))
    return maps


def rack_map(nodes: Sequence[Json], cell: Cell) -> Text:
    locations = [Location.model_validate(node) for node in nodes]
    return elevation(locations, {node["node"]: cell(node) for node in nodes}, _WIDTH // 2)


def _figures(placements: Json, supply_celsius: float) -> Table:
    table = Table("Simulated", box=box.SIMPLE_HEAD, show_edge=False)
    for name, title in _TITLES.items():
        table.add_column(title, justify="right", style="bold" if name == "coldaisle" else "")
    for label, field, form in (
        (f"Hottest inlet at {supply_celsius:.1f} °C supply", "hottest_inlet_celsius", "{:.1f} °C"),
        ("Warmest safe supply", "supply_celsius", "{:.1f} °C"),
        ("Server power", "server_watts", "{:,} W"),
        ("Cooling power at that supply", "cooling_watts", "{:,} W"),
        ("Total", "facility_watts", "{:,} W"),
        ("Share of the optimum", "share_of_optimum", "{:z.2f}"),
    ):
        table.add_row(label, *(form.format(placements[name][field]) for name in _TITLES))
    return table


def _conclusion(summary: Json) -> str:
    stock, ours = (summary["placements"][name] for name in ("stock", "coldaisle"))
    how = (
        "Kubernetes, Prometheus and Coldaisle were real; the servers and the air were simulated."
        if summary["real_control_plane"]
        else "No cluster ran: the decisions were made in one process, on simulated air."
    )
    return (
        f"With Coldaisle the supply air can change by "
        f"{ours['supply_celsius'] - stock['supply_celsius']:+.1f} K, and cooling power by "
        f"{ours['cooling_watts'] / stock['cooling_watts'] - 1:+.0%}.\n"
        f"Cooling is saved only once the supply is raised. {how}"
    )
