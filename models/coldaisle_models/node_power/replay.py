"""What node power would have saved over a past load, by the planner's own decisions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.topology import Location
from coldaisle_models.node_power.forecast import SLOT_SECONDS, SLOTS
from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.plan import plan_power
from coldaisle_models.node_power.snapshot import PowerNode, PowerPod, PowerSnapshot
from coldaisle_models.physics.zone import ZonePhysics, watts_at
from coldaisle_models.policy.power import PowerPolicy
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.snapshot import NodeSnapshot, NodeState
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags, Floats

_MOST_SERVERS = 100
"""A larger zone is replayed on a sample of its servers."""
_PODS_PER_SERVER = 8
_WARM_UP_STEPS = 16
"""At the first load, so that the time which it takes to stop the first nodes is not counted."""


class Replay(NamedTuple):
    """One value for each quarter of an hour that has a load, over the last two weeks at most."""

    times: Floats
    saved_server_watts: Floats
    """Against an even spread with every node on, and less the boots. Cooling comes on top."""
    stopped_share: Floats
    """Of the servers."""


def replay(
    locations: Sequence[Location],
    model: ZoneModel | None,
    policy: ZonePolicy,
    times: Floats,
    requested: Floats,
    busy: Floats,
) -> Replay:
    """`requested` and `busy` are shares of the zone's CPUs at those `times`, NaN where unknown.

    Every pod is taken to be movable and an eighth of a server in size, and only CPUs run out.
    """
    servers = [each for each in locations if each.cpus]
    times, requested, busy = _by_slot(times, np.fmax(requested, busy), busy)
    if not servers or not len(times):
        return Replay(np.zeros(0), np.zeros(0), np.zeros(0))
    chosen = np.sort(np.random.default_rng(0).permutation(len(servers))[:_MOST_SERVERS])
    physics = ZonePhysics([servers[index] for index in chosen], model)
    power = policy.power or PowerPolicy()
    policy = policy.model_copy(
        update={"consolidate": True, "paused": False, "power": power, "rack_power_caps_watts": {}}
    )
    zone = _Zone(estimate(physics, policy, [NodeSnapshot()] * len(chosen), 0.0), power)
    for steps in range(_WARM_UP_STEPS, 0, -1):
        zone.step(times[0] - steps * SLOT_SECONDS, requested[0], busy[0])
    saved, stopped = np.array(list(map(zone.step, times, requested, busy))).T
    scale = sum(each.cpus or 0.0 for each in servers) / physics.cpus.sum()
    return Replay(times, saved * scale, stopped)


def _by_slot(times: Floats, requested: Floats, busy: Floats) -> tuple[Floats, Floats, Floats]:
    """The peak of the requests, and the mean of the use."""
    known = ~np.isnan(busy)
    slots, slot_of = np.unique(times[known] // SLOT_SECONDS, return_inverse=True)
    peaks = np.zeros(len(slots))
    np.maximum.at(peaks, slot_of, requested[known])
    means = np.bincount(slot_of, busy[known]) / np.bincount(slot_of)
    return slots[-SLOTS:] * SLOT_SECONDS, peaks[-SLOTS:], means[-SLOTS:]


class _Zone:
    """Pods move, and nodes stop and start, within a step."""

    def __init__(self, idle: ZoneState, power: PowerPolicy) -> None:
        self._idle, self._fleet, self._memory = idle, Fleet.of([idle]), Memory()
        self._boot_watts = idle.curves[:, -1] * power.boot_seconds / SLOT_SECONDS
        cpus = idle.physics.cpus
        # One tiny server must not multiply the pods, and so the time, of all the others.
        self._cores = float(max(cpus.min(), cpus.mean() / 2)) / _PODS_PER_SERVER
        self._places = np.floor(idle.policy.utilization_ceiling * cpus / self._cores + 1e-9)
        self._pod = PowerPod(Demand.requesting(self._cores), -math.inf, may_move=True)
        self._nodes = {each.node: PowerNode(since=-math.inf) for each in idle.physics.locations}
        self._pods = np.zeros(len(cpus))

    def step(self, now: float, requested: float, busy: float) -> tuple[float, float]:
        """The servers' watts saved, and the share of them that is off."""
        idle, cpus = self._idle, self._idle.physics.cpus
        stopped = self._are(NodeState.STOPPED)
        self._place(math.ceil(requested * cpus.sum() / self._cores), stopped)
        taken = self._pods * self._cores / cpus
        use = taken * busy * cpus.sum() / max(taken @ cpus, 1e-9)
        watts = np.where(stopped, idle.standby_watts, watts_at(idle.curves, use))
        state = replace(
            idle.with_stopped(stopped), requested=taken, utilization=use, power_watts=watts
        )
        nodes = {
            name: PowerNode(node.state, node.since, pods=[self._pod] * int(count))
            for (name, node), count in zip(self._nodes.items(), self._pods, strict=True)
        }
        snapshot = PowerSnapshot(now, self._fleet.with_zone(0, state), nodes)
        plan = plan_power(snapshot, {idle.zone: self._memory})[idle.zone]
        self._memory = plan.memory

        for name in plan.staying:
            wanted = NodeState.DRAINING if name in plan.draining else NodeState.RUNNING
            self._nodes[name] = PowerNode(wanted, self._nodes[name].since)
        self._nodes |= dict.fromkeys(plan.stops, PowerNode(NodeState.STOPPED, now))
        self._nodes |= {start.node: PowerNode(NodeState.RUNNING, now) for start in plan.starts}
        boots = self._boot_watts @ (stopped & ~self._are(NodeState.STOPPED))
        spread = watts_at(idle.curves, np.full(len(cpus), busy)).sum()
        return float(spread - watts.sum() - boots), float(stopped.mean())

    def _are(self, state: NodeState) -> Flags:
        return np.array([node.state is state for node in self._nodes.values()])

    def _place(self, count: int, stopped: Flags) -> None:
        """The fullest nodes first, and the draining ones last. Any more pods crowd them all."""
        order = np.lexsort((-self._pods, self._are(NodeState.DRAINING)))
        places = (self._places * ~stopped)[order]
        self._pods[order] = np.clip(count - (places.cumsum() - places), 0, places)
        self._pods += ~stopped * math.ceil((count - self._pods.sum()) / max((~stopped).sum(), 1))
