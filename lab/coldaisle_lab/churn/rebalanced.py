"""A steady load in virtual time, moved by the operator's own planning and pacing."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.resources import CoolingZone, CoolingZoneStatus, Metadata
from coldaisle_cluster.resources.rebalancing import MoveStatus, Phase, RebalancingStatus
from coldaisle_lab.churn.product import Coldaisle
from coldaisle_lab.churn.simulation import START, Simulation
from coldaisle_lab.churn.workload import Job
from coldaisle_lab.halls import Air, Hall, even_spread
from coldaisle_models.advice.advice_state import settling_seconds
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.cooling import Cooling, Plant
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_operator.rebalancing.eviction import progress
from coldaisle_operator.rebalancing.holds import Snapshot, hold_on_leaving
from coldaisle_operator.rebalancing.recommend import recommend, running_pods
from coldaisle_operator.rebalancing.records import Candidate
from coldaisle_operator.rebalancing.workloads import Workloads

_REPLICAS = 20


class Moved(NamedTuple):
    seconds: float
    move: MoveStatus
    """A replacement keeps the name of the pod before it."""


class _Inherited(Coldaisle):
    """Finds its pods spread evenly, and places only their replacements."""

    def __init__(self, hall: Hall, model: ZoneModel) -> None:
        super().__init__(hall.locations, model, ZonePolicy(cooling=Cooling(plant=Plant.PAPER)))
        self.readings: Mapping[str, Reading] = {}
        self._hall = hall

    def read(self, readings: Mapping[str, Reading], now: float) -> None:
        self.readings = readings
        super().read(readings, now)

    def pod_of(self, job: Job) -> PodInfo:
        pod, owner = super().pod_of(job), f"d{int(job.name[1:]) // _REPLICAS}"
        return replace(pod, owner=owner, is_replica=True)

    def place(self, job: Job, fits: Flags, requested: Floats, now: float) -> int | None:
        if now > START:
            return super().place(job, fits, requested, now)
        node = int(requested.argmin())
        self.start(job, self._hall.nodes[node], START - 86_400)
        return node


class SteadyHall:
    """Half load in Deployments of equal pods, and a zone in Evict with the papers' plant."""

    def __init__(self, hall: Hall, model: ZoneModel, pod_cores: float, seed: int = 0) -> None:
        count = round(hall.cpus.sum() / 2 / pod_cores)
        self.air = Air(hall, even_spread(hall), seed=seed)
        self._jobs = {f"p{n}": Job(f"p{n}", 0, np.inf, pod_cores, np.ones(1)) for n in range(count)}
        self._placer = _Inherited(hall, model)
        self._simulation = Simulation(self.air, self._placer)
        self._status = RebalancingStatus()

    def run(self, seconds: float) -> Iterator[Moved]:
        simulation, names = self._simulation, self.air.hall.nodes
        planned_at = START
        for _ in simulation.run(self._jobs.values(), seconds):
            snapshot = self._snapshot()
            (state,), (zone,) = snapshot.fleet.zones, snapshot.zones.values()
            status, wait_seconds = self._status, settling_seconds(state)
            if status.last_batch and progress.is_in_flight(status):
                moves = []
                for move in status.last_batch.moves:
                    node = names[simulation.running[self._jobs[move.uid]]]
                    demand = self._placer.store.used(move.uid)
                    moves.append(progress.landed(move, node, demand, snapshot))
                    yield Moved(simulation.seconds, moves[-1])
                status = progress.advanced(status, moves, wait_seconds, snapshot.now)
            status = progress.settled(status, snapshot, state)
            is_due = snapshot.now - planned_at >= wait_seconds and not progress.is_settling(status)
            if is_due and not hold_on_leaving(snapshot, zone):
                planned_at = snapshot.now
                running = running_pods(self._placer.store, state)
                plan = recommend(snapshot, self._workloads(), state, running)
                status = status.model_copy(update={"plan": plan})
                if batch := plan.next_batch:
                    evicted = [move.model_copy(update={"phase": Phase.EVICTED}) for move in batch]
                    status = progress.started(status, evicted, snapshot, state)
                    for move in batch:
                        simulation.evict(self._jobs[move.uid])
            self._status = status

    def _snapshot(self) -> Snapshot:
        name, placer = self.air.hall.locations[0].zone, self._placer
        status = CoolingZoneStatus(rebalancing=self._status)
        zones = {name: CoolingZone(metadata=Metadata(name=name), status=status)}
        now = self._simulation.now
        return Snapshot(placer.store.fleet(), zones, placer.store.nodes, placer.readings, True, now)

    def _workloads(self) -> Workloads:
        """Every pod is ready, and free to move."""
        store = self._placer.store
        pods = {
            pod.uid: Candidate(replace(pod, is_ready=True), is_virtual_machine=False, objections=())
            for pod in store.occupancy.pods
        }
        return Workloads(store.nodes, pods)
