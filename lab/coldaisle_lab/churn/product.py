"""Coldaisle as a simulation's placer: the extender's own verbs, on a store with a virtual clock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_extender.metrics import Metrics
from coldaisle_extender.verbs import Verbs
from coldaisle_extender.waking.refused import WaitingRoom
from coldaisle_lab.churn.simulation import START, Placer
from coldaisle_lab.churn.workload import Job
from coldaisle_lab.cluster import objects
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Flags, Floats


class Coldaisle(Placer):
    def __init__(
        self,
        locations: Sequence[Location],
        model: ZoneModel | None,
        policy: ZonePolicy | None = None,
    ) -> None:
        self._now = START
        self._nodes = [location.node for location in locations]
        self.store = ClusterStore(lambda: self._now)
        self._verbs = Verbs(self.store, WaitingRoom(), Metrics(self.store))
        zone = locations[0].zone
        for location in locations:
            self.store.put_node(objects.node(location))
        self.store.use_model(zone, model)
        if policy:
            self.store.put_zone({"metadata": {"name": zone}, "spec": policy.model_dump()})
        self.store.refresh()

    def read(self, readings: Mapping[str, Reading], now: float) -> None:
        self._now = now
        for node, reading in readings.items():
            self.store.put_reading(node, reading)
        self.store.refresh()

    def place(self, job: Job, fits: Flags, requested: Floats, now: float) -> int | None:
        self._now = now
        pod = self.pod_of(job)
        offered = list(compress(self._nodes, fits))
        passed, _ = self._verbs.filter(pod, offered)
        if not passed:
            return None
        (node,) = passed
        self.start(job, node, now)
        return self._nodes.index(node)

    def start(self, job: Job, node: str, now: float) -> None:
        """What the pod watch would show."""
        self._verbs.answers.drop_pod(job.name)
        self.store.occupancy.observe(replace(self.pod_of(job), node=node, started_at=now), now)

    def remove(self, job: Job, now: float) -> None:
        self._now = now
        self.store.drop_pod(job.name)

    def pod_of(self, job: Job) -> PodInfo:
        item = objects.pod(job.name, job.requested_cores)
        item["metadata"]["uid"] = job.name
        return PodInfo.of(item)
