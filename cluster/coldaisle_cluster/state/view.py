"""The watched cluster, kept as the fleet that placement decides on. No I/O happens here."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.objects.annotations import Annotated, is_annotated, read_annotations
from coldaisle_cluster.objects.nodes import NodeFacts, traits
from coldaisle_cluster.objects.pods import UNFINISHED, PodFacts
from coldaisle_cluster.objects.selectors import Labels
from coldaisle_cluster.resources import CoolingZone, CoolingZoneStatus, NodeTelemetry
from coldaisle_cluster.state.departures import Measured
from coldaisle_cluster.state.estimates import MAX_AGE_SECONDS, Estimates
from coldaisle_cluster.state.node_table import NodeTable
from coldaisle_cluster.state.occupancy import Occupancy
from coldaisle_cluster.state.pending import PendingPod, preferences
from coldaisle_cluster.state.services import Services
from coldaisle_cluster.state.usage import UsageTable, usage_watch
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import by_zone
from coldaisle_models.physics.zone import GENERIC_LAG_SECONDS, ZonePhysics
from coldaisle_models.placement.decide import Pod
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import RESOURCES, Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.ledger import seen_until
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.state.zone import ZoneState

logger = logging.getLogger(__name__)

_DEFAULT_POLICY = ZonePolicy()

_LAYOUT_PAUSE_SECONDS_PER_NODE = 0.002
"""Some twenty times what a layout takes, so that a stream of new nodes leaves time for pods."""


class ClusterView:
    """`refresh` does the heavy work, between requests. Pods that move show in `fleet` at once."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        self._estimates = estimates = Estimates(self._snapshot, self._terms)
        self.occupancy = Occupancy(estimates.move, estimates.touch, self._measure)
        self.usage: UsageTable | None = None
        """As last published, however old."""
        self.services = Services()
        self.node_facts: dict[str, NodeFacts] = {}
        self._node_table: NodeTable | None = None
        self._namespaces: dict[str, Labels] = {}
        self._nodes: dict[str, Annotated] = {}
        self._sensors: dict[str, Annotated] = {}
        self._readings: dict[str, Reading] = {}
        self._policies: dict[str, ZonePolicy] = {}
        self._incidents: set[str] = set()
        self._models: dict[str, ZoneModel] = {}
        self._rearranged: set[str] = set()
        """The zones whose members or model have changed since they were laid out."""
        self._swept_at = self._laid_out_at = -math.inf
        self._layout_pause_seconds = 0.0

    def watches(self) -> list[Watch]:
        return [
            Watch("/api/v1/nodes", self.put_node, self.drop_node),
            self.pod_watch(),
            Watch(NodeTelemetry.path(), self.put_telemetry, self.drop_telemetry),
            Watch(CoolingZone.path(), self.put_zone, self.drop_zone),
            Watch("/api/v1/namespaces", self.put_namespace, self.drop_namespace),
            self.services.watch(),
        ]

    def pod_watch(self) -> Watch:
        return Watch("/api/v1/pods", self.put_pod, self.drop_pod, "uid", UNFINISHED)

    def usage_watch(self, namespace: str) -> Watch:
        return usage_watch(namespace, self.put_usage)

    def put_usage(self, table: UsageTable | None) -> None:
        self.usage = table
        is_fresh = table is not None and table.is_fresh(self.clock())
        self.occupancy.expect(table.workloads if table and is_fresh else {})

    def used(self, uid: str) -> Demand:
        """What would leave its node with the pod."""
        return self.occupancy.used(uid)

    def to_place(self, pod: PendingPod, nodes: Sequence[str]) -> Pod:
        """The pod as `decide` takes it, for those nodes. It must not be on a node itself."""
        if self._node_table is None:
            self._node_table = NodeTable(self.node_facts)
        wishes = preferences(pod, nodes, self._node_table, self.occupancy.index, self._namespaces)
        return Pod(self.occupancy.expected(pod.facts).demand, self.siblings(pod.facts), *wishes)

    def siblings(self, pod: PodFacts) -> Mapping[str, int]:
        """By node, the pods that kube-scheduler would by default keep apart from this one."""
        if pod.waives_spreading or not pod.is_workload:
            return {}
        if pod.owner and pod.is_replica:
            return self.occupancy.replicas_of(pod.owner)
        siblings = Counter[str]()
        if selector := self.services.selector_of(pod):
            for part in self.occupancy.index.selected(selector, [pod.namespace], live=True):
                siblings.update(part)
        return siblings

    def put_node(self, item: Json) -> None:
        facts = NodeFacts.of(item)
        self._locate(self._nodes, facts.name, annotated := read_annotations(item))
        before, self.node_facts[facts.name] = self.node_facts.get(facts.name), facts
        if facts != before:
            self._node_table = None
            self._estimates.touch(facts.name)
        if not before or (facts.availability_zone, facts.devices) != (
            before.availability_zone,
            before.devices,
        ):
            self._rearranged.add(annotated.location.zone)

    def drop_node(self, name: str) -> None:
        self._locate(self._nodes, name, None)
        if self.node_facts.pop(name, None):
            self._node_table = None

    def put_namespace(self, item: Json) -> None:
        self._namespaces[item["metadata"]["name"]] = item["metadata"].get("labels") or {}

    def drop_namespace(self, name: str) -> None:
        self._namespaces.pop(name, None)

    def put_pod(self, item: Json) -> None:
        if item["spec"].get("nodeName"):
            now = self.clock()
            self.occupancy.observe(PodFacts.of(item, now), now)

    def drop_pod(self, uid: str) -> None:
        self.occupancy.forget(uid, self.clock())

    def put_telemetry(self, item: Json) -> None:
        name = item["metadata"]["name"]
        self._locate(self._sensors, name, read_annotations(item) if is_annotated(item) else None)
        self.put_reading(name, NodeTelemetry.model_validate(item).status.to_reading())

    def put_reading(self, name: str, reading: Reading | None) -> None:
        if reading:
            self._readings[name] = reading
        else:
            self._readings.pop(name, None)
        self._estimates.touch(name)

    def drop_telemetry(self, name: str) -> None:
        self._locate(self._sensors, name, None)
        self.put_reading(name, None)

    def put_zone(self, item: Json) -> None:
        name = item["metadata"]["name"]
        self._policies[name] = ZonePolicy.model_validate(item.get("spec", {}))
        self._estimates.touch_zone(name)
        self._incidents.discard(name)
        if CoolingZoneStatus(conditions=item.get("status", {}).get("conditions", ())).in_incident:
            self._incidents.add(name)

    def drop_zone(self, name: str) -> None:
        self._policies.pop(name, None)
        self._incidents.discard(name)
        self._estimates.touch_zone(name)

    def model_of(self, zone: str) -> ZoneModel:
        return self._models[zone]

    def zones_without_nodes(self) -> list[str]:
        """Those whose model is of no use."""
        return sorted(self._models.keys() - {each.location.zone for each in self._nodes.values()})

    def use_model(self, zone: str, model: ZoneModel | None) -> None:
        if model:
            self._models[zone] = model
        else:
            self._models.pop(zone, None)
        self._rearranged.add(zone)

    def fleet(self) -> Fleet:
        """With today's nodes and models, which can take a while after they have changed."""
        if self._rearranged:
            self.refresh()
        return self.fleet_as_refreshed()

    def fleet_as_refreshed(self) -> Fleet:
        """At no cost, for a caller that cannot wait."""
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
            for node in self.occupancy.nodes.keys() - self._nodes.keys() - self._sensors.keys():
                self.occupancy.fade(node, now, GENERIC_LAG_SECONDS)

    def _locate(self, known: dict[str, Annotated], name: str, annotated: Annotated | None) -> None:
        if known.get(name) == annotated:
            return
        before = self._annotated(name)
        if annotated is None:
            del known[name]
        else:
            known[name] = annotated
            for problem in annotated.problems:
                logger.warning("%s: %s", name, problem)
        self._estimates.touch(name)
        was, now_is = (each and each.location for each in (before, self._annotated(name)))
        if was != now_is:
            self._rearranged.update(each.zone for each in (was, now_is) if each)

    def _annotated(self, name: str) -> Annotated | None:
        return self._nodes.get(name) or self._sensors.get(name)

    def _lay_out(self, now: float) -> None:
        changed, self._rearranged = self._rearranged, set()
        physics_by_zone = {
            z: each for z, each in self._estimates.physics_by_zone().items() if z not in changed
        }
        members = (each.location for each in (self._sensors | self._nodes).values())
        for zone, locations in by_zone(each for each in members if each.zone in changed).items():
            physics_by_zone[zone] = ZonePhysics(locations, self._models.get(zone))
        self._estimates.lay_out(dict(sorted(physics_by_zone.items())), traits(self.node_facts), now)
        nodes = sum(
            len(physics_by_zone[zone].locations) for zone in changed & physics_by_zone.keys()
        )
        self._laid_out_at, self._layout_pause_seconds = now, nodes * _LAYOUT_PAUSE_SECONDS_PER_NODE

    def _terms(self, zone: str) -> tuple[ZonePolicy, bool]:
        policy = self._policies.get(zone) or _DEFAULT_POLICY
        if zone in self._incidents:
            return policy.model_copy(update={"consolidate": False}), True
        return policy, False

    def _snapshot(self, name: str, lag_seconds: float) -> NodeSnapshot:
        reading, annotated = self._readings.get(name), self._annotated(name)
        load = self.occupancy.fade(name, seen_until(reading, self.clock()), lag_seconds)
        allocatable = facts.allocatable if (facts := self.node_facts.get(name)) else {}
        return NodeSnapshot(
            reading=reading,
            demand=load.demand,
            changes=load.ledger(),
            workload_pods=sum(pod.is_workload for pod in load.pods.values()),
            redline_celsius=annotated.redline_celsius if annotated else None,
            allocatable=[allocatable.get(resource, 0.0) for resource in RESOURCES],
        )

    def _measure(self, node: str) -> Measured:
        now, reading, annotated = self.clock(), self._readings.get(node), self._nodes.get(node)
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
