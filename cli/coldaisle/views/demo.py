"""The demo as it runs, and its summary: rack maps in 80 columns, with or without colour."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from coldaisle.views.rack_map.elevation import elevation
from coldaisle.views.rack_map.picture import OFF, SWITCHING
from coldaisle_cluster.api.client import Json
from coldaisle_models.hall.topology import Location

Cell = Callable[[Json], Text]

_TITLES = {"stock": "Stock scheduler", "coldaisle": "Coldaisle"}
_TIMES = ("night", "morning")
_WIDTH = 80
_LOAD_BARS = "▁▂▃▄▅▆▇█"
_LEGEND = f"A column is a rack.  ▇▇ CPU load  ▁▁ idle  {OFF} off"

_FRAME_SECONDS = 0.2
_LINE_SECONDS = 5.0


class Progress:
    """The steps with their times. Below them, a terminal has the map, and a log a line at times."""

    def __init__(self, console: Console, describe: Callable[[Any], Json], started: float) -> None:
        """`describe` turns a scene into its figures, and `started` is by the monotonic clock."""
        self._console, self._describe, self._started = console, describe, started
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._shown_at, self._shown = -math.inf, ""

    def say(self, step: str) -> None:
        self._console.print(f"{time.monotonic() - self._started:4.0f} s  {step}")

    def show(self, scene: Any) -> None:
        is_live = self._console.is_interactive
        if time.monotonic() - self._shown_at < (_FRAME_SECONDS if is_live else _LINE_SECONDS):
            return
        hall, self._shown_at = self._describe(scene), time.monotonic()
        line = (
            f"{hall['nodes_on']} of {len(hall['nodes'])} nodes are on, and the simulated "
            f"facility draws {hall['facility_watts'] / 1000:.1f} kW"
        )
        if is_live:
            legend = Text(f"{_LEGEND}  {SWITCHING} stopping or starting", "dim")
            self._live.start()
            picture = Group(Text(), Text(line, "bold"), rack_map(hall["nodes"], _load), legend)
            self._live.update(picture, refresh=True)
        elif line != self._shown:
            self.say(f"  {line}")
        self._shown = line

    def close(self) -> None:
        self._live.stop()


def draw(summary: Json, console: Console) -> None:
    switching = summary["switching"]
    parts = (
        *(_maps(name, switching[name]) for name in _TIMES),
        Text(_LEGEND, "dim"),
        _figures(switching),
        Text(_conclusion(summary)),
    )
    for part in parts:
        console.print()
        console.print(part, width=_WIDTH)


def rack_map(nodes: Sequence[Json], cell: Cell) -> Text:
    """`cell` draws the nodes that are on."""
    others = {"off": Text(f"{OFF} ", "dim"), "switching": Text(f"{SWITCHING} ", "yellow")}
    cells = {node["node"]: others.get(node["state"]) or cell(node) for node in nodes}
    return elevation([Location.model_validate(node) for node in nodes], cells, _WIDTH // 2)


def _load(node: Json) -> Text:
    bar = _LOAD_BARS[math.ceil(node["cpu_utilization"] * (len(_LOAD_BARS) - 1))]
    return Text(f"{bar * 2} ", "color(109)")


def _maps(name: str, compared: Json) -> Table:
    title = Text(f"{name.capitalize()}, at {compared['load']:.0%} load", "bold")
    maps = Table(title=title, title_justify="left", box=None, padding=(0, 2))
    for heading in _TITLES.values():
        maps.add_column(heading, no_wrap=True)
    maps.add_row(*(rack_map(compared[each]["nodes"], _load) for each in _TITLES))
    return maps


def _figures(switching: Json) -> Table:
    table = Table("Simulated", box=box.SIMPLE_HEAD, show_edge=False)
    for name in _TIMES:
        table.add_column(f"{name.capitalize()}\nStock", justify="right")
        table.add_column("\nColdaisle", justify="right", style="bold")
    halls = [switching[name][each] for name in _TIMES for each in _TITLES]
    for label, field, form in (
        ("Nodes on", "nodes_on", "{}"),
        ("Hottest inlet, settled", "hottest_inlet_celsius", "{:.1f} °C"),
        ("Servers", "server_watts", "{:,} W"),
        (f"Cooling to {switching['supply_celsius']:g} °C", "cooling_watts", "{:,} W"),
        ("Whole facility", "facility_watts", "{:,} W"),
    ):
        table.add_row(label, *(form.format(hall[field]) for hall in halls))
    saved = (f"{switching[name]['saved_share']:.0%}" for name in _TIMES)
    table.add_row("Saved", *(cell for each in saved for cell in ("", each)))
    return table


def _conclusion(summary: Json) -> str:
    stock, ours = (summary["placements"][name]["hottest_inlet_celsius"] for name in _TITLES)
    how = (
        "Kubernetes, Prometheus and Coldaisle were real, with idle and boot times cut to seconds. "
        "The BMCs were emulated, and the servers, the air and the watts simulated."
        if summary["real_control_plane"]
        else "No cluster ran: the decisions were made in one process, on simulated servers and air."
    )
    return (
        f"By day, with every node on, placement alone changed the hottest inlet by "
        f"{ours - stock:+.1f} K. In the morning, {summary['switching']['waited_pods']} of "
        f"{summary['pods']} pods waited for a boot. Once Coldaisle has seen a day, it starts nodes "
        f"ahead of load that recurs.\n\n{how}"
    )
