"""Coldaisle as a simulation's placer: the extender's own verbs, on a view with a virtual clock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

from coldaisle_cluster.state.pending import PendingPod
from coldaisle_cluster.state.view import ClusterView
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
        self.view = ClusterView(lambda: self._now)
        self._verbs = Verbs(self.view, WaitingRoom(), Metrics(self.view))
        zone = locations[0].zone
        for location in locations:
            self.view.put_node(objects.node(location))
        self.view.use_model(zone, model)
        if policy:
            self.view.put_zone({"metadata": {"name": zone}, "spec": policy.model_dump()})
        self.view.refresh()

    def read(self, readings: Mapping[str, Reading], now: float) -> None:
        self._now = now
        for node, reading in readings.items():
            self.view.put_reading(node, reading)
        self.view.refresh()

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
        facts = replace(self.pod_of(job).facts, node=node, started_at=now)
        self.view.occupancy.observe(facts, now)

    def remove(self, job: Job, now: float) -> None:
        self._now = now
        self.view.drop_pod(job.name)

    def pod_of(self, job: Job) -> PendingPod:
        item = objects.pod(job.name, job.requested_cores)
        item["metadata"]["uid"] = job.name
        return PendingPod.of(item)
