"""A zone's map: how it stands, its racks, and a legend."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from rich.console import Group
from rich.text import Text

from coldaisle.views.rack_map.elevation import elevation
from coldaisle.views.rack_map.records import MappedNode, ZoneMap
from coldaisle.views.rack_map.scale import Scale
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.text import counted, first_few, printable, utc_minute

Quantity = Literal["inlet", "load", "power"]

OFF, SWITCHING, _FAILED = "··", "~~", "xx"
_HOTTEST, _OVER, _STALE, _UNKNOWN = "*", "!", "??", "--"
_FULL_LOAD_PERCENT = 90


class _Figures(NamedTuple):
    title: str
    values: dict[str, float]
    """By node, in the unit that the title names."""
    scale: Scale


def draw_zone(
    zone: ZoneMap, by: Quantity = "inlet", *, width: int = 80, in_colour: bool = True
) -> Group:
    """A zone's summary, racks and legend. Without colour, shades stand in for it.

    What matters most comes first, as a screen that is too short cuts off the end.
    """
    figures = _figures(zone, by, in_colour)
    cells = {node.node: _cell(zone, node, figures) for node in zone.nodes}
    return Group(
        *_summary(zone),
        Text(),
        elevation(zone.nodes, cells, width),
        Text(),
        *_legend(zone, figures, [cell.plain for cell in cells.values()]),
    )


def _figures(zone: ZoneMap, by: Quantity, in_colour: bool) -> _Figures:
    running = [node for node in zone.nodes if not node.is_out]

    def known(value: Callable[[MappedNode], float | None], unit: float = 1) -> dict[str, float]:
        return {each.node: v / unit for each in running if (v := value(each)) is not None}

    if by == "load":
        scale = Scale.spanning(0, _FULL_LOAD_PERCENT, in_colour=in_colour)
        return _Figures("CPU load in %", known(lambda node: node.cpu_utilization, 0.01), scale)
    if by == "inlet":
        inlets = known(lambda node: node.inlet_celsius)
        coolest = min(inlets.values(), default=zone.redline_celsius)
        scale = Scale.spanning(coolest, zone.redline_celsius, in_colour=in_colour)
        return _Figures("Inlet in °C", inlets, scale)
    most_watts = max((node.power_watts or 0 for node in zone.nodes), default=0)
    unit = next(unit for unit in (1, 10, 100, 1000) if round(most_watts / unit) < 100)
    power = known(lambda node: node.power_watts, unit)
    scale = Scale.spanning(min(power.values(), default=0), most_watts / unit, in_colour=in_colour)
    return _Figures("Power in W" if unit == 1 else f"Power in units of {unit:,} W", power, scale)


def _cell(zone: ZoneMap, node: MappedNode, figures: _Figures) -> Text:
    if (step := node.switching) and step.is_out:
        if step.has_failed:
            return Text(f"{_FAILED} ", "bold red")
        is_off = step.state is NodeState.STOPPED
        return Text(f"{OFF} ", "dim") if is_off else Text(f"{SWITCHING} ", "yellow")
    if node.is_stale:
        return Text(f"{_STALE} ", "bold magenta")
    mark = _OVER if node.excess_kelvin > 0 else _HOTTEST * (node.node == zone.hottest_node)
    if node.node not in figures.values:
        return Text(_UNKNOWN + (mark or " "), "dim")
    return figures.scale.cell(figures.values[node.node], mark)


def _summary(zone: ZoneMap) -> Iterator[Text]:
    racks = len({node.rack for node in zone.nodes if node.rack})
    facts = [f"{counted(len(zone.nodes), 'node')} in {counted(racks, 'rack')}"]
    if zone.server_watts is not None:
        metered = sum(node.power_watts is not None for node in zone.nodes)
        of_some = f" from {metered:,} of them" * (metered < len(zone.nodes))
        facts.append(f"{zone.server_watts / 1000:,.1f} kW{of_some}")
    if zone.supply_celsius is not None:
        facts.append(f"supply {zone.supply_celsius:.1f} °C")
    if zone.advised_supply_celsius is not None:
        facts.append(f"advised {zone.advised_supply_celsius:.1f} °C")
    yield Text.assemble((f"Zone {printable(zone.zone)}", "bold"), f": {', '.join(facts)}")
    if zone.in_incident:
        yield Text("Cooling incident: the inlets rose together, beyond their load", "bold red")

    hottest = next((node for node in zone.nodes if node.node == zone.hottest_node), None)
    if hottest is None or zone.headroom_kelvin is None:
        yield Text("No inlet has a fresh reading, so the headroom is unknown")
    else:
        place = f" (rack {printable(hottest.rack)})" if hottest.rack else ""
        yield Text(f"Hottest inlet: {hottest.inlet_celsius:.1f} °C at {hottest.node}{place}")
        yield Text.assemble(
            "Headroom: ",
            (f"{zone.headroom_kelvin:z.1f} K", "bold red" if zone.headroom_kelvin < 0 else "bold"),
            f", with a {hottest.redline_celsius:g} °C redline",
            f" and a {zone.margin_kelvin:g} K margin",
        )
    if over := zone.over_redline:
        named = [f"{node.node} (+{node.excess_kelvin:.1f} K)" for node in over]
        yield Text.assemble(("Over the redline: ", "bold red"), first_few(named))
    if stale := [node for node in zone.nodes if node.is_stale]:
        newest = max(node.observed_at for node in stale if node.observed_at)
        yield Text.assemble(
            ("Stale: ", "bold magenta"),
            f"{first_few([node.node for node in stale])} (last read {utc_minute(newest)})",
        )
    due = (node for node in zone.nodes if not (node.is_stale or node.is_out))
    silent = [node.node for node in due if node.inlet_celsius is None]
    if silent and hottest:
        yield Text(f"No inlet reading: {first_few(silent)}")
    yield from _switching(zone)


def _switching(zone: ZoneMap) -> Iterator[Text]:
    """A line for each state and reason but those of nodes that simply run, failures first."""
    names: dict[tuple[bool, str, str], list[str]] = defaultdict(list)
    for node in zone.nodes:
        if (step := node.switching) and step.state is not NodeState.RUNNING:
            names[not step.has_failed, step.state, step.reason or ""].append(node.node)
    for (is_well, state, reason), nodes in sorted(names.items()):
        label = f"{state} ({printable(reason)}): " if reason else f"{state}: "
        yield Text.assemble((label, "" if is_well else "bold red"), first_few(nodes))
    if zone.saving:
        yield Text(f"Saved: {zone.saving}")


def _legend(zone: ZoneMap, figures: _Figures, cells: Sequence[str]) -> Iterator[Text]:
    if figures.values:
        yield Text.assemble(f"{figures.title}: ", figures.scale.legend())
    meanings = {
        _HOTTEST: "hottest inlet",
        _OVER: "over its redline",
        _STALE: "stale",
        _UNKNOWN: "not measured",
        OFF: "off",
        SWITCHING: "stopping or starting",
        _FAILED: "failed",
    }
    used = [f"{mark} {text}" for mark, text in meanings.items() if any(mark in c for c in cells)]
    if any(node.chassis and node.rack for node in zone.nodes):
        used.append("[ chassis")
    yield Text("   ".join(used), "dim")
