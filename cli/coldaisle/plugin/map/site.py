"""From nodes, readings and zones to their maps. It needs neither pods nor models."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from rich.console import Console, Group
from rich.text import Text

from coldaisle.plugin.reader import DEFAULT_LIMITS, NO_READINGS, NODES, Reader
from coldaisle.plugin.report import Report
from coldaisle.views.rack_map.picture import Quantity, draw_zone
from coldaisle.views.rack_map.records import ZoneMap, map_zone
from coldaisle.views.rack_map.scale import shows_colour
from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.objects.annotations import Annotated, is_annotated, read_annotations
from coldaisle_cluster.resources import CoolingZone, Metadata, NodeTelemetry
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import by_zone
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import printable


class RackMap(Report):
    zones: tuple[ZoneMap, ...]

    @property
    def has_problem(self) -> bool:
        return any(zone.in_incident or zone.over_redline for zone in self.zones)


class Source(NamedTuple):
    path: str
    put: Callable[[Json], None]
    drop: Callable[[str], None]
    lost: str


class Site:
    """What the maps are made of, as lists or watches tell it."""

    def __init__(self) -> None:
        self._nodes: dict[str, Annotated] = {}
        self._sensors: dict[str, Annotated] = {}
        self._readings: dict[str, Reading] = {}
        self._zones: dict[str, CoolingZone] = {}

    def sources(self) -> list[Source]:
        return [
            Source(NODES, self._put_node, self._drop_node, ""),
            Source(NodeTelemetry.path(), self._put_telemetry, self._drop_telemetry, NO_READINGS),
            Source(CoolingZone.path(), self._put_zone, self._drop_zone, DEFAULT_LIMITS),
        ]

    def maps(self, only: str | None, now: float, warnings: tuple[str, ...]) -> RackMap:
        members = (self._sensors | self._nodes).values()
        redlines = {each.location.node: r for each in members if (r := each.redline_celsius)}
        maps = []
        for name, locations in by_zone(each.location for each in members).items():
            if only not in (None, name):
                continue
            zone = self._zones.get(name) or CoolingZone(metadata=Metadata(name=name))
            advice = zone.status.advice
            advised = advice.supply_celsius if advice and advice.is_valid(now) else None
            told = {"advised_supply_celsius": advised, "in_incident": zone.status.in_incident}
            measured = map_zone(locations, self._readings, zone.spec, now, redlines)
            maps.append(measured.model_copy(update=told))
        if not warnings and all(each.hottest_node is None for each in maps):
            warnings = ("no inlet has a fresh reading. `kubectl coldaisle doctor` says why",)
        return RackMap(zones=tuple(maps), warnings=warnings)

    def check_zone(self, only: str | None) -> None:
        zones = sorted({each.location.zone for each in (self._sensors | self._nodes).values()})
        if not zones:
            raise InputError("the cluster has no nodes")
        if only is not None and only not in zones:
            raise InputError(f"no node is in zone {only!r}. Zones: {printable(', '.join(zones))}")

    def _put_node(self, item: Json) -> None:
        self._nodes[item["metadata"]["name"]] = read_annotations(item)

    def _drop_node(self, name: str) -> None:
        self._nodes.pop(name, None)

    def _put_telemetry(self, item: Json) -> None:
        name = item["metadata"]["name"]
        self._drop_telemetry(name)
        if is_annotated(item):
            self._sensors[name] = read_annotations(item)
        if reading := NodeTelemetry.model_validate(item).status.to_reading():
            self._readings[name] = reading

    def _drop_telemetry(self, name: str) -> None:
        self._sensors.pop(name, None)
        self._readings.pop(name, None)

    def _put_zone(self, item: Json) -> None:
        self._zones[item["metadata"]["name"]] = CoolingZone.model_validate(item)

    def _drop_zone(self, name: str) -> None:
        self._zones.pop(name, None)


async def read_site(reader: Reader, zone: str | None) -> Site:
    site = Site()
    await asyncio.gather(*(reader.each(each.path, each.put, each.lost) for each in site.sources()))
    reader.require(NODES)
    site.check_zone(zone)
    return site


async def read_maps(api: Api, zone: str | None) -> RackMap:
    reader = Reader(api)
    return (await read_site(reader, zone)).maps(zone, api.clock(), reader.warnings)


def draw_maps(maps: RackMap, by: Quantity, console: Console) -> Group:
    in_colour = shows_colour(console)
    drawn = [draw_zone(zone, by, width=console.width, in_colour=in_colour) for zone in maps.zones]
    return Group(*[part for each in drawn for part in (Text(), each)][1:] or [Text("No nodes")])
