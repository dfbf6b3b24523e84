"""From nodes, readings and zones to their maps. It needs neither pods nor models."""

from rich.console import Console, Group
from rich.text import Text

from coldaisle.plugin.reader import Reader
from coldaisle.plugin.report import Report
from coldaisle.views.rack_map.picture import Quantity, draw_zone
from coldaisle.views.rack_map.power import PowerStep, ZoneSaving
from coldaisle.views.rack_map.records import ZoneMap, map_zone
from coldaisle.views.rack_map.scale import shows_colour
from coldaisle_cluster.api.client import Api
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import printable


class RackMap(Report):
    zones: tuple[ZoneMap, ...]

    @property
    def has_problem(self) -> bool:
        return any(zone.in_incident or zone.over_redline for zone in self.zones)


def maps_of(reader: Reader, only: str | None, warnings: tuple[str, ...]) -> RackMap:
    """The map of each zone as it is now, or of the zone named `only`."""
    store, now = reader.store, reader.store.clock()
    steps = {
        name: step
        for name, node in store.nodes.items()
        if (step := PowerStep.of(node, reader.powers.get(name)))
    }
    readings = {name: each.reading for name, each in store.telemetry.items() if each.reading}
    redlines = {name: r for name, each in store.members.items() if (r := each.redline_celsius)}
    maps = []
    for name, locations in store.topology().items():
        if only not in (None, name):
            continue
        zone = store.zones.get(name) or CoolingZone(metadata=Metadata(name=name))
        advice = zone.status.advice
        advised = advice.supply_celsius if advice and advice.is_valid(now) else None
        told = {
            "advised_supply_celsius": advised,
            "in_incident": zone.status.in_incident,
            "saving": zone.status.power and ZoneSaving.of(zone.status.power),
        }
        measured = map_zone(locations, readings, zone.spec, now, redlines, steps)
        maps.append(measured.model_copy(update=told))
    if not warnings and all(each.hottest_node is None for each in maps):
        warnings = ("no inlet has a fresh reading. `kubectl coldaisle doctor` says why",)
    return RackMap(zones=tuple(maps), warnings=warnings)


def require_zone(reader: Reader, only: str | None) -> None:
    """Refuse to go on if there is nothing to draw."""
    reader.require("nodes")
    zones = sorted(reader.store.topology())
    if not zones:
        raise InputError("the cluster has no nodes")
    if only is not None and only not in zones:
        raise InputError(f"no node is in zone {only!r}. Zones: {printable(', '.join(zones))}")


async def read_maps(api: Api, zone: str | None) -> RackMap:
    reader = Reader(api)
    await reader.read_zones()
    require_zone(reader, zone)
    return maps_of(reader, zone, reader.warnings)


def draw_maps(maps: RackMap, by: Quantity, console: Console) -> Group:
    in_colour = shows_colour(console)
    drawn = [draw_zone(zone, by, width=console.width, in_colour=in_colour) for zone in maps.zones]
    return Group(*[part for each in drawn for part in (Text(), each)][1:] or [Text("No nodes")])
