"""The nodes to start, to empty and to stop."""

import math
from collections.abc import Mapping

import numpy as np

from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.records import Cause, Hold, PowerPlan, Start, Stay
from coldaisle_models.node_power.snapshot import PowerSnapshot
from coldaisle_models.policy.power import PowerPolicy
from coldaisle_models.rebalancing.idle import reserve_size
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.state.zone import ZoneState


def plan_power(snapshot: PowerSnapshot, memories: Mapping[str, Memory]) -> dict[str, PowerPlan]:
    """A plan for each zone that has a power policy. Both mappings are by zone."""
    return {
        state.zone: _plan(snapshot, state, policy, memories.get(state.zone, Memory()))
        for state in snapshot.fleet.zones
        if (policy := state.policy.power)
    }


def _plan(
    snapshot: PowerSnapshot, state: ZoneState, policy: PowerPolicy, memory: Memory
) -> PowerPlan:
    now, indexes = snapshot.now, state.physics.indexes
    nodes = {name: node for name, node in snapshot.nodes.items() if name in indexes}
    on = [n for n, node in nodes.items() if node.state in (NodeState.RUNNING, NodeState.DRAINING)]
    off = [n for n, node in nodes.items() if node.state is NodeState.STOPPED and node.is_usable]
    booting = [n for n, node in nodes.items() if node.state is NodeState.STARTING]
    empty = {n: memory.empty_since.get(n, now) for n in on if not nodes[n].pods}
    spare = len(booting) + sum(nodes[n].is_usable for n in empty) - reserve_size(state)

    waiting = [pod for pod in snapshot.waiting if pod.nodes]
    starts = [Start(n, Cause.RESERVE) for n in off[: max(-spare, 0)]]
    for pod in waiting:
        if not {*on, *booting, *(each.node for each in starts)} & set(pod.nodes):
            starts += [Start(n, Cause.PENDING_POD, pod.name) for n in off if n in pod.nodes][:1]
    hold = snapshot.holds.get(state.zone) or (Hold.PENDING_PODS if waiting else None)

    stopping = sum(node.state is NodeState.STOPPING for node in nodes.values())
    stops: list[str] = []
    staying: dict[str, str] = {}
    for name in reversed(on):
        node = nodes[name]
        reasons = {
            Stay.UNUSABLE: not node.is_usable,
            Stay.NOT_EMPTY: name not in empty,
            Stay.RESERVE: len(stops) >= spare,
            Stay.RECENTLY_STARTED: now - node.since < policy.min_on_seconds,
            Stay.NOT_IDLE_YET: now - empty.get(name, now) < policy.idle_seconds,
            Stay.OTHERS_STOPPING: stopping + len(stops) >= max(math.floor(len(nodes) / 10), 1),
        }
        if reason := node.obstacle or hold or next(filter(reasons.get, reasons), None):
            staying[name] = reason
        else:
            stops.append(name)

    def saving(names: list[str]) -> float:
        watts = float(sum(state.curves[indexes[n], 0] for n in names))
        supply = state.supply_celsius
        return watts * (1 + float(state.total_power.plant.per_watt_at(np.array([supply])).mean()))

    return PowerPlan(
        starts=tuple(starts),
        stops=tuple(stops),
        draining=(),
        staying=staying,
        hold=hold,
        saved_watts=saving(off),
        further_watts=saving(stops),
        has_forecast=False,
        memory=Memory(empty),
    )
