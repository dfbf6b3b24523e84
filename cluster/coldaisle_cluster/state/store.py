"""The cluster in memory, filled by watches or by one list of each kind. No I/O happens here."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.objects.annotations import Annotated
from coldaisle_cluster.objects.nodes import NodeInfo, traits
from coldaisle_cluster.objects.pods import UNFINISHED, PodInfo
from coldaisle_cluster.objects.selectors import Labels
from coldaisle_cluster.objects.telemetry import TelemetryInfo
from coldaisle_cluster.resources import CoolingZone, CoolingZoneStatus, NodeTelemetry
from coldaisle_cluster.state.departures import Measured
from coldaisle_cluster.state.estimates import MAX_AGE_SECONDS, Estimates, Terms
from coldaisle_cluster.state.occupancy import Occupancy
from coldaisle_cluster.state.scheduling.cache import SchedulerCache
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from coldaisle_cluster.state.scheduling.preferences import preferences
from coldaisle_cluster.state.scheduling.services import Services
from coldaisle_cluster.state.usage import UsageTable, usage_watch
from coldaisle_models.advice.records import Incident
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import STALE_SECONDS, Reading
from coldaisle_models.hall.topology import Location, by_zone
from coldaisle_models.physics.zone import GENERIC_LAG_SECONDS, ZonePhysics
from coldaisle_models.placement.decide import Pod
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import RESOURCES, Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.ledger import seen_until
from coldaisle_models.state.snapshot import NodeSnapshot, NodeState
from coldaisle_models.state.zone import ZoneState

logger = logging.getLogger(__name__)

_DEFAULT_POLICY = ZonePolicy()

_LAYOUT_PAUSE_SECONDS_PER_NODE = 0.002
"""Some twenty times what a layout takes, so that a stream of new nodes leaves time for pods."""


class ClusterStore:
    """The nodes, pods, readings and zones. They change only through `put_*` and `drop_*`.

    `refresh` does the heavy work, between requests. Pods that move show in `fleet` at once.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        self._estimates = estimates = Estimates(self._snapshot, self._terms)
        self.nodes: dict[str, NodeInfo] = {}
        self.telemetry: dict[str, TelemetryInfo] = {}
        self.members: dict[str, Annotated] = {}
        """The place of each Node, and of each sensor on other equipment."""
        self.zones: dict[str, CoolingZone] = {}
        self.occupancy = Occupancy(estimates.move, estimates.touch, self._measure)
        """The pods that are on a node."""
        self.usage: UsageTable | None = None
        """As last published, however old."""
        self.services = Services()
        self._zone_air: dict[str, Mapping[str, float]] = {}
        self._unit_air: dict[str, dict[str, Mapping[str, float]]] = {}
        """By zone and source, each cooling unit's supply air."""
        self._namespaces: dict[str, Labels] = {}
        self._policies: dict[str, tuple[ZonePolicy, bool]] = {}
        """Each zone's, and whether its cooling has failed."""
        self._models: dict[str, ZoneModel] = {}
        self._scheduler_cache: SchedulerCache | None = None
        self._topology: Mapping[str, tuple[Location, ...]] | None = None
        self._rearranged: set[str] = set()
        """The zones whose members or model have changed since they were laid out."""
        self._swept_at = self._laid_out_at = -math.inf
        self._layout_pause_seconds = 0.0

    def watches(self) -> list[Watch]:
        return [
            self.node_watch(),
            self.pod_watch(),
            self.telemetry_watch(),
            self.zone_watch(),
            self.namespace_watch(),
            self.services.watch(),
        ]

    def node_watch(self) -> Watch:
        return Watch("/api/v1/nodes", self.put_node, self.drop_node)

    def pod_watch(self) -> Watch:
        return Watch("/api/v1/pods", self.put_pod, self.drop_pod, "uid", UNFINISHED)

    def telemetry_watch(self) -> Watch:
        return Watch(NodeTelemetry.path(), self.put_telemetry, self.drop_telemetry)

    def zone_watch(self) -> Watch:
        return Watch(CoolingZone.path(), self.put_zone, self.drop_zone, keeps_last_good=True)

    def namespace_watch(self) -> Watch:
        return Watch("/api/v1/namespaces", self.put_namespace, self.drop_namespace)

    def usage_watch(self, namespace: str) -> Watch:
        return usage_watch(namespace, self.put_usage)

    def put_usage(self, table: UsageTable | None) -> None:
        self.usage = table
        is_fresh = table is not None and table.is_fresh(self.clock())
        self.occupancy.expect(table.workloads if table and is_fresh else {})

    def used(self, uid: str) -> Demand:
        """What would leave its node with the pod."""
        return self.occupancy.used(uid)

    def reading(self, name: str) -> Reading | None:
        """The node's last reading, however old."""
        telemetry = self.telemetry.get(name)
        reading = telemetry.reading if telemetry else None
        return self.with_zone_air(name, reading) if reading and self._zone_air else reading

    def with_zone_air(self, name: str, reading: Reading) -> Reading:
        """With what its zone's CoolingUnits report, in the fields that it lacks."""
        member = self.members.get(name)
        air = self._zone_air.get(member.location.zone, {}) if member else {}
        lacking = {field: value for field, value in air.items() if getattr(reading, field) is None}
        return replace(reading, **lacking) if lacking else reading

    def put_zone_air(self, zone: str, air: Mapping[str, float]) -> None:
        """Keep what the zone's CoolingUnits report, by the fields of a Reading."""
        if air != self._zone_air.get(zone, {}):
            self._zone_air[zone] = air
            for location in self.topology().get(zone, ()):
                self._estimates.touch(location.node)

    def put_unit_air(self, zone: str, source: str, celsius: Mapping[str, float]) -> None:
        """The supply air of each of the zone's cooling units that the source can read just now."""
        if celsius != self._unit_air.get(zone, {}).get(source, {}):
            self._unit_air.setdefault(zone, {})[source] = celsius
            self._estimates.touch_zone(zone)

    def unit_air(self, zone: str) -> Mapping[str, float]:
        """From the one source that has most, as two may have different names for a unit."""
        sources = sorted(self._unit_air.get(zone, {}).items())
        return max((celsius for _, celsius in sources), key=len, default={})

    def record(self, name: str) -> NodeInfo | TelemetryInfo:
        """The Node of that name, or else the NodeTelemetry."""
        return self.nodes.get(name) or self.telemetry[name]

    def down_nodes(self) -> set[str]:
        return {name for name, node in self.nodes.items() if node.is_down}

    def incidents(self, zone: str) -> tuple[Incident, ...]:
        """The times in which its cooling had failed."""
        memory = self.zones[zone].status.advice_memory if zone in self.zones else None
        return memory.incidents if memory else ()

    def topology(self) -> Mapping[str, tuple[Location, ...]]:
        """The members of each zone. It is the same object until one comes, goes or moves."""
        if self._topology is None:
            self._topology = by_zone(each.location for each in self.members.values())
        return self._topology

    def scheduler_cache(self) -> SchedulerCache:
        """What the fit check reads. It follows the pods, but has the nodes as they are now."""
        if self._scheduler_cache is None:
            nodes, pods = NodeTable(self.nodes), self.occupancy.index
            self._scheduler_cache = SchedulerCache(nodes, pods, self._namespaces, self.services)
        return self._scheduler_cache

    def to_place(self, pod: PodInfo, nodes: Sequence[str]) -> Pod:
        """The pod as `decide` takes it, for those nodes. It must not be on a node itself."""
        cache, demand = self.scheduler_cache(), self.occupancy.expected(pod).demand
        return Pod(
            demand,
            cache.siblings(pod),
            *preferences(cache, pod, nodes),
            is_pinned=pod.is_pinned,
            will_finish=pod.will_finish,
        )

    def put_node(self, item: Json) -> None:
        node = NodeInfo.of(item)
        if node == (before := self.nodes.get(node.name)):
            return
        self.nodes[node.name], self._scheduler_cache = node, None
        self._locate(node.name)
        if not before or (node.availability_zone, node.devices) != (
            before.availability_zone,
            before.devices,
        ):
            self._rearranged.add(node.annotated.location.zone)

    def drop_node(self, name: str) -> None:
        if self.nodes.pop(name, None):
            self._scheduler_cache = None
            self._locate(name)

    def put_namespace(self, item: Json) -> None:
        self._namespaces[item["metadata"]["name"]] = item["metadata"].get("labels") or {}

    def drop_namespace(self, name: str) -> None:
        self._namespaces.pop(name, None)

    def put_pod(self, item: Json) -> None:
        if item["spec"].get("nodeName"):
            now = self.clock()
            self.occupancy.observe(PodInfo.of(item, now), now)

    def drop_pod(self, uid: str) -> None:
        self.occupancy.forget(uid, self.clock())

    def put_telemetry(self, item: Json) -> None:
        name = item["metadata"]["name"]
        self.telemetry[name] = TelemetryInfo.of(item)
        self._locate(name)

    def put_reading(self, name: str, reading: Reading | None) -> None:
        """A Node's reading, for a caller without NodeTelemetry."""
        self.telemetry[name] = TelemetryInfo(reading)
        self._estimates.touch(name)

    def drop_telemetry(self, name: str) -> None:
        self.telemetry.pop(name, None)
        self._locate(name)

    def put_zone(self, item: Json) -> None:
        """Keep a CoolingZone and its policy.

        A status that a later release wrote may be unreadable. The limits hold all the same.
        """
        self.drop_zone(name := item["metadata"]["name"])
        policy = ZonePolicy.model_validate(item.get("spec", {}))
        status = CoolingZoneStatus(conditions=item.get("status", {}).get("conditions", ()))
        if status.in_incident:
            policy = policy.model_copy(update={"consolidate": False})
        self._policies[name] = policy, status.in_incident
        self.zones[name] = CoolingZone.model_validate(item)

    def drop_zone(self, name: str) -> None:
        self.zones.pop(name, None)
        self._policies.pop(name, None)
        self._estimates.touch_zone(name)

    def model_of(self, zone: str) -> ZoneModel:
        return self._models[zone]

    def zones_without_nodes(self) -> list[str]:
        """The zones that have a model but no Node."""
        in_use = {each.annotated.location.zone for each in self.nodes.values()}
        return sorted(self._models.keys() - in_use)

    def use_model(self, zone: str, model: ZoneModel | None) -> None:
        if model:
            self._models[zone] = model
        else:
            self._models.pop(zone, None)
        self._rearranged.add(zone)

    def fleet(self) -> Fleet:
        """Every zone's state with today's nodes and models, which takes a while after a change."""
        if self._rearranged:
            self.refresh()
        return self.fleet_as_refreshed()

    def fleet_as_refreshed(self) -> Fleet:
        """The fleet as last estimated, at no cost, for a caller that cannot wait."""
        return self._estimates.fleet

    def states(self) -> dict[str, ZoneState]:
        """Each zone as it stands now, for a caller with no refresh loop of its own."""
        self.refresh()
        return {state.zone: state for state in self.fleet().zones}

    def refresh(self) -> None:
        """Estimate anew the zones in which anything has happened."""
        now = self.clock()
        self._expire(now)
        if self._rearranged:
            self._lay_out(now)
        self._estimates.refresh(now)

    def refresh_in_part(self) -> None:
        """The next piece of that work, for a caller that answers requests between."""
        now = self.clock()
        self._expire(now)
        if self._rearranged and abs(now - self._laid_out_at) >= self._layout_pause_seconds:
            self._lay_out(now)
        self._estimates.refresh_in_part(now)

    def _expire(self, now: float) -> None:
        if self.usage and self.occupancy.uses and not self.usage.is_fresh(now):
            self.occupancy.expect({})
        self.occupancy.expire_assumptions(now)
        if abs(now - self._swept_at) >= MAX_AGE_SECONDS:
            self._swept_at = now
            # Pods can outlast their node, and then no estimate clears its ledger.
            for node in self.occupancy.nodes.keys() - self.members.keys():
                self.occupancy.fade(node, now, GENERIC_LAG_SECONDS)

    def _locate(self, name: str) -> None:
        """The Node or the NodeTelemetry of that name has changed. A Node's own place wins."""
        self._estimates.touch(name)
        source = self.nodes.get(name) or self.telemetry.get(name)
        before, annotated = self.members.get(name), source.annotated if source else None
        if annotated is before:
            return
        if annotated is None:
            del self.members[name]
        else:
            self.members[name] = annotated
            for problem in annotated.problems if annotated != before else ():
                logger.warning("%s: %s", name, problem)
        was, now_is = (each and each.location for each in (before, annotated))
        if was != now_is:
            self._topology = None
            self._rearranged.update(each.zone for each in (was, now_is) if each)

    def _lay_out(self, now: float) -> None:
        changed, self._rearranged = self._rearranged, set()
        physics_by_zone = {
            z: each for z, each in self._estimates.physics_by_zone().items() if z not in changed
        }
        members = (each.location for each in self.members.values())
        for zone, locations in by_zone(each for each in members if each.zone in changed).items():
            physics_by_zone[zone] = ZonePhysics(locations, self._models.get(zone))
        self._estimates.lay_out(dict(sorted(physics_by_zone.items())), traits(self.nodes), now)
        nodes = sum(
            len(physics_by_zone[zone].locations) for zone in changed & physics_by_zone.keys()
        )
        self._laid_out_at, self._layout_pause_seconds = now, nodes * _LAYOUT_PAUSE_SECONDS_PER_NODE

    def _terms(self, zone: str) -> Terms:
        policy, in_incident = self._policies.get(zone) or (_DEFAULT_POLICY, False)
        memory = self.zones[zone].status.advice_memory if zone in self.zones else None
        units = self.unit_air(zone)
        if memory and zone not in self._unit_air:
            # Only the operator reads the units. Other programs have what it last stored.
            units = memory.unit_supply_celsius(self.clock() - STALE_SECONDS)
        return Terms(policy, in_incident, memory.open_incident if memory else None, units)

    def _snapshot(self, name: str, lag_seconds: float) -> NodeSnapshot:
        reading, annotated = self.reading(name), self.members.get(name)
        load = self.occupancy.fade(name, seen_until(reading, self.clock()), lag_seconds)
        allocatable = node.allocatable if (node := self.nodes.get(name)) else {}
        return NodeSnapshot(
            reading=reading,
            demand=load.demand,
            changes=load.ledger(),
            workload_pods=sum(pod.is_workload for pod in load.pods.values()),
            redline_celsius=annotated.redline_celsius if annotated else None,
            allocatable=[allocatable.get(resource, 0.0) for resource in RESOURCES],
            state=node.power_state if node else NodeState.RUNNING,
            pinned_pods=sum(pod.is_pinned for pod in load.pods.values()),
        )

    def _measure(self, node: str) -> Measured:
        now, reading, annotated = self.clock(), self.reading(node), self.members.get(node)
        if not (annotated and reading and reading.is_fresh(now)):
            return Measured(now, None, None)
        where, cpu, gpu = annotated.location, reading.cpu_utilization, reading.gpu_utilization
        return Measured(
            at=seen_until(reading, now),
            busy_cores=cpu * where.cpus if cpu is not None and where.cpus else None,
            busy_gpus=gpu * where.gpus * where.shares_per_gpu
            if gpu is not None and where.gpus
            else None,
        )
