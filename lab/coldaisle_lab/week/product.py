"""Coldaisle's own placement, rebalancing and node power, with every default but the modes."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from coldaisle_lab.churn.simulation import START
from coldaisle_lab.week.cluster import POD_SLOTS, Cluster, Controller
from coldaisle_lab.week.workload import Sort, WeekPod
from coldaisle_models.advice.advice_state import settling_seconds
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.plan import plan_power
from coldaisle_models.node_power.snapshot import (
    PowerNode,
    PowerPod,
    PowerSnapshot,
    Spread,
    WaitingPod,
)
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.rebalancing.moves import Move, Offer, Rules, RunningPod
from coldaisle_models.rebalancing.plan import plan_moves
from coldaisle_models.state.demand import NO_DEMAND, Demand
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.snapshot import NodeSnapshot, NodeState
from coldaisle_models.support.arrays import Flags

SWITCHING = ZonePolicy.model_validate(
    {"consolidate": True, "rebalancing": {"mode": "Evict"}, "power": {"mode": "Switch"}}
)

_MOVES_AHEAD = 50
_REPLACEMENT_SECONDS = 60.0
"""Until a batch's replacements are ready, from when its settling time runs."""


class Coldaisle(Controller):
    def __init__(
        self, locations: Sequence[Location], model: ZoneModel | None, policy: ZonePolicy = SWITCHING
    ) -> None:
        self._physics, self._policy = ZonePhysics(locations, model), policy
        self._names = [location.node for location in locations]
        self._memory = Memory()
        self._fleet: Fleet | None = None
        self._facts: list[dict[WeekPod, PowerPod]] = [{} for _ in locations]
        self._demands = [NO_DEMAND] * len(locations)
        self._replicas: dict[str | None, dict[WeekPod, str]] = {}
        self._evicted_at: dict[str | None, float] = {}
        self._rests_until = -math.inf

    def place(self, cluster: Cluster, pod: WeekPod, fits: Flags) -> int:
        fleet = self._fleet = self._fleet or self._estimate(cluster)
        nodes = list(compress(self._names, fits))
        wishes = Pod(
            _demand(pod),
            self.siblings(pod),
            is_pinned=pod.sort is Sort.PINNED,
            will_finish=pod.sort is Sort.JOB,
        )
        decision = decide(fleet, wishes, nodes)
        best = decision.best(decision.passes)
        assert best is not None
        return fleet.numbers[nodes[best]]

    def siblings(self, pod: WeekPod, moves: Sequence[Move] = ()) -> dict[str, int]:
        moved = {move.pod.uid: move.destination for move in moves}
        counts: dict[str, int] = {}
        for other, node in self._replicas.get(pod.owner, {}).items():
            if other is not pod:
                name = moved.get(other.name, node)
                counts[name] = counts.get(name, 0) + 1
        return counts

    def changed(self, cluster: Cluster, pod: WeekPod, node: int, *, arrives: bool) -> None:
        demand, is_replica = _demand(pod), pod.sort is Sort.REPLICA
        if arrives:
            spread = Spread.SOFT if is_replica else Spread.NONE
            self._facts[node][pod] = PowerPod(
                demand, cluster.now, is_replica, pod.sort is Sort.JOB, pod.owner, spread
            )
            if is_replica:
                self._replicas.setdefault(pod.owner, {})[pod] = self._names[node]
        else:
            del self._facts[node][pod]
            self._replicas.get(pod.owner, {}).pop(pod, None)
        self._demands[node] = Demand.total(each.demand for each in self._facts[node].values())
        if self._fleet:
            change = demand if arrives else -_used(self._fleet, self._names[node], pod)
            self._fleet = self._fleet.with_pod(self._names[node], change)

    def step(self, cluster: Cluster) -> None:
        fleet = self._fleet = self._estimate(cluster)
        if self._policy.power:
            self._switch(cluster, fleet)
        if self._policy.rebalancing.mode == "Evict":
            self._rebalance(cluster)

    def _switch(self, cluster: Cluster, fleet: Fleet) -> None:
        nodes = {
            name: PowerNode(state, START + since, pods=list(facts.values()))
            for name, state, since, facts in zip(
                self._names, cluster.states, cluster.since.tolist(), self._facts, strict=True
            )
        }
        waiting = [
            WaitingPod(pod.name, _demand(pod), list(compress(self._names, cluster.fits(pod))))
            for pod in cluster.waiting
        ]
        zone = fleet.zones[0].zone
        snapshot = PowerSnapshot(cluster.now, fleet, nodes, waiting)
        plan = plan_power(snapshot, {zone: self._memory})[zone]
        self._memory = plan.memory

        wanted = dict.fromkeys(compress(self._names, cluster.takes_pods), NodeState.RUNNING)
        wanted |= dict.fromkeys(plan.draining, NodeState.DRAINING)
        wanted |= dict.fromkeys(plan.stops, NodeState.STOPPING)
        wanted |= dict.fromkeys((start.node for start in plan.starts), NodeState.STARTING)
        for name, state in wanted.items():
            if cluster.states[fleet.numbers[name]] is not state:
                cluster.switch(fleet.numbers[name], state)
                self._fleet = None

    def _rebalance(self, cluster: Cluster) -> None:
        """At the operator's pace: one batch in a settling time, of pods that are older than it."""
        fleet = self._fleet = self._fleet or self._estimate(cluster)
        now, settling = cluster.seconds, settling_seconds(fleet.zones[0])
        if now < self._rests_until:
            return
        self._rests_until = now + settling
        pods = {
            pod.name: (pod, name)
            for name, each in zip(self._names, cluster.pods, strict=True)
            for pod, started in each.items()
            if pod.sort is Sort.REPLICA and now - started >= settling
        }
        running = [
            RunningPod(uid, node, _demand(pod), _used(fleet, node, pod), pod.owner)
            for uid, (pod, node) in pods.items()
        ]
        cooldown = self._policy.rebalancing.cooldown_seconds
        cooling = {owner for owner, at in self._evicted_at.items() if now - at < cooldown}
        rules = _Rules(fleet, self, cluster, {uid: pod for uid, (pod, _) in pods.items()}, cooling)
        for move in plan_moves(fleet, running, _MOVES_AHEAD, rules).batch:
            self._evicted_at[move.pod.owner] = now
            self._rests_until = now + _REPLACEMENT_SECONDS + settling
            cluster.evict(pods[move.pod.uid][0])

    def _estimate(self, cluster: Cluster) -> Fleet:
        measured = cluster.measure()
        fields = ("inlet_celsius", "supply_celsius", "power_watts", "cpu_utilization")
        rows = zip(*(measured[field].tolist() for field in fields), strict=True)
        nodes = [
            NodeSnapshot(
                Reading(cluster.now, *row),
                demand,
                workload_pods=len(facts),
                allocatable=(cores, memory_bytes, 0.0, POD_SLOTS),
                state=state,
                pinned_pods=sum(pod.sort is Sort.PINNED for pod in facts),
            )
            for row, demand, facts, (cores, memory_bytes), state in zip(
                rows,
                self._demands,
                self._facts,
                cluster.capacity.tolist(),
                cluster.states,
                strict=True,
            )
        ]
        zone = estimate(self._physics, self._policy, nodes, cluster.now)
        return self._layout.with_zone(0, zone)

    @cached_property
    def _layout(self) -> Fleet:
        nodes = [NodeSnapshot()] * len(self._names)
        return Fleet.of([estimate(self._physics, self._policy, nodes, START)])


class _Rules(Rules):
    finishes_nodes = True

    def __init__(
        self,
        fleet: Fleet,
        product: Coldaisle,
        cluster: Cluster,
        pods: dict[str, WeekPod],
        cooling: set[str | None],
    ) -> None:
        super().__init__(fleet)
        self.batch_size = fleet.zones[0].policy.rebalancing.batch_size
        self._numbers, self._product, self._cluster = fleet.numbers, product, cluster
        self._pods, self._cooling = pods, cooling

    def offer(self, pod: RunningPod, earlier: Sequence[Move], *, lingering: bool) -> Offer:
        free = self._cluster.capacity - self._cluster.requested
        for move in earlier:
            free[self._numbers[move.destination]] -= move.pod.demand.requests[:2]
        fits = np.all(free + 1e-6 >= pod.demand.requests[:2], axis=1) & self._cluster.takes_pods
        siblings = self._product.siblings(self._pods[pod.uid], earlier)
        return Offer(list(compress(self._numbers, fits)), siblings=siblings)

    def admits(self, pod: RunningPod, batch: Sequence[Move]) -> bool:
        return pod.owner not in self._cooling and all(m.pod.owner != pod.owner for m in batch)


def _demand(pod: WeekPod) -> Demand:
    return Demand.requesting(pod.requested_cores, memory_bytes=pod.memory_bytes)


def _used(fleet: Fleet, node: str, pod: WeekPod) -> Demand:
    """Only nodes are measured, so a pod is taken to be as busy as its node's requests are."""
    zone, index = fleet.locate(node)
    cores, busy_share = pod.requested_cores, zone.utilization[index] / zone.requested[index]
    return Demand(cores, cores * min(busy_share, 1.0), memory_bytes=pod.memory_bytes, pods=1.0)
