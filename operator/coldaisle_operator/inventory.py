"""The watched objects, cut down to what the operator uses. No I/O happens here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.api.watch import Feed
from coldaisle_cluster.bundles.loader import ModelLoader
from coldaisle_cluster.objects.annotations import Annotated, is_annotated, read_annotations
from coldaisle_cluster.objects.nodes import is_down
from coldaisle_cluster.resources import (
    CoolingZone,
    NodeTelemetry,
    NodeTelemetryStatus,
    ThermalModel,
)
from coldaisle_cluster.state.view import ClusterView
from coldaisle_models.advice.records import Incident
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location, by_zone
from coldaisle_operator.rebalancing.records import NodeRecord
from coldaisle_operator.sources.matching.names import Machine

T = TypeVar("T")


class Cache(Feed, Generic[T]):
    """One collection by name, fed by Kopf and corrected by lists."""

    def __init__(
        self,
        path: str,
        parse: Callable[[Json], T],
        put: Callable[[Json], None],
        drop: Callable[[str], None],
        *,
        keeps_last_good: bool = False,
    ) -> None:
        super().__init__(path, self._keep, drop, keeps_last_good=keeps_last_good)
        self.items: dict[str, T] = {}
        self.uids: dict[str, str] = {}
        self.gaps = 0
        """How often Kopf may have missed a change since the last list began."""
        self._parse, self._pass_on = parse, put
        self._newer_than_list: set[str] = set()

    def observe(self, event_type: str | None, item: Json) -> None:
        name = item["metadata"]["name"]
        if event_type != "DELETED":
            self._put(item)
        # Kopf keeps events in order for each UID, but not for a name that is used again.
        elif self.uids.get(name) in (item["metadata"]["uid"], None):
            self._drop(name)
        self._newer_than_list.add(name)

    def start_list(self) -> None:
        self._newer_than_list.clear()

    def put_listed(self, items: Iterable[Json]) -> None:
        for item in items:
            if item["metadata"]["name"] not in self._newer_than_list:
                self._put(item)

    def finish_list(self, names: set[str]) -> None:
        """Kopf sends no event for an object that was deleted during a gap in its watch."""
        for name in self.uids.keys() - names - self._newer_than_list:
            self._drop(name)

    def _put(self, item: Json) -> None:
        name = item["metadata"]["name"]
        self.uids[name] = item["metadata"]["uid"]
        self._changed(name, item)
        if name in self.unreadable:
            self.items.pop(name, None)

    def _keep(self, item: Json) -> None:
        self.items[item["metadata"]["name"]] = self._parse(item)
        self._pass_on(item)

    def _drop(self, name: str) -> None:
        self.uids.pop(name, None)
        self.items.pop(name, None)
        self._deleted(name)


@dataclass(frozen=True, slots=True)
class TelemetryRecord:
    reading: Reading | None
    impossible_fields: tuple[str, ...] = ()
    annotated: Annotated | None = None
    """Where the sensor is, if it says so itself."""

    @classmethod
    def of(cls, item: Json) -> "TelemetryRecord":
        status = NodeTelemetryStatus.model_validate(item.get("status") or {})
        annotated = read_annotations(item) if is_annotated(item) else None
        return cls(status.to_reading(), tuple(status.impossible_fields()), annotated)


class Inventory:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.view = view = ClusterView(clock)
        """The same as an extender's, but for its answers that are not bound yet."""
        self.loader = loader = ModelLoader(view)
        self.pod_watch = view.pod_watch()
        self.is_informed = False
        """The view has every pod, and each zone's model has been tried. It stays true."""
        self.nodes = Cache("/api/v1/nodes", read_annotations, self._put_node, self._drop_node)
        self.node_records: dict[str, NodeRecord] = {}
        self.down_nodes: set[str] = set()
        self.telemetry = Cache(
            NodeTelemetry.path(), TelemetryRecord.of, view.put_telemetry, view.drop_telemetry
        )
        self.cooling_zones = Cache(
            CoolingZone.path(), CoolingZone.model_validate, view.put_zone, view.drop_zone
        )
        self.models = Cache(
            ThermalModel.path(),
            ThermalModel.model_validate,
            loader.put,
            loader.drop,
            keeps_last_good=True,
        )
        self._locations: list[Location] = []
        self._zones: Mapping[str, tuple[Location, ...]] = {}
        self.caches = (self.nodes, self.telemetry, self.cooling_zones, self.models)

    def _put_node(self, item: Json) -> None:
        self.view.put_node(item)
        self.node_records[item["metadata"]["name"]] = NodeRecord.of(item)
        mark = self.down_nodes.add if is_down(item) else self.down_nodes.discard
        mark(item["metadata"]["name"])

    def _drop_node(self, name: str) -> None:
        self.view.drop_node(name)
        self.node_records.pop(name, None)
        self.down_nodes.discard(name)

    def members(self) -> dict[str, Annotated]:
        """The Nodes, and the sensors on other equipment."""
        telemetry = self.telemetry.items
        sensors = {name: each.annotated for name, each in telemetry.items() if each.annotated}
        return sensors | self.nodes.items

    def machines(self) -> tuple[Machine, ...]:
        return tuple(
            Machine(name, each.location.zone, each.aliases, each.bmc, dict(each.sensors))
            for name, each in self.members().items()
        )

    def zones(self) -> Mapping[str, tuple[Location, ...]]:
        """Asked every second, so it is sorted anew only when a member comes, goes or moves."""
        locations = [member.location for member in self.members().values()]
        if locations != self._locations:
            self._zones = by_zone(locations)
        self._locations = locations
        return self._zones

    def incidents_of(self, zone: str) -> tuple[Incident, ...]:
        cooling_zone = self.cooling_zones.items.get(zone)
        memory = cooling_zone and cooling_zone.status.advice_memory
        return memory.incidents if memory else ()

    def reading_of(self, name: str) -> Reading | None:
        telemetry = self.telemetry.items.get(name)
        return telemetry.reading if telemetry else None
