"""The moves that empty nodes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from coldaisle_models.rebalancing.draft import MOST_FAILURES, Draft, Test
from coldaisle_models.rebalancing.idle import reserve_size
from coldaisle_models.rebalancing.moves import Move, Purpose, Rules, RunningPod
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState

_MOST_MOVES_TO_FILL_RESERVE = 300
"""Past this, spare capacity stands in for a plan as proof that a node will be freed."""


def consolidate(start: Draft, zone: int, pods: Sequence[RunningPod], most_moves: int) -> Draft:
    """Empty the zone's nodes with the fewest pods first, and each entirely or not at all.

    Emptying a node for the reserve saves nothing, so the plan must get past that.
    """
    state, rules = start.fleet.zones[zone], start.rules
    draft, failures = start, 0
    for on_node in _emptiable(state, pods, rules):
        room = most_moves - len(draft.moves)
        goes_on = room > 0 or not _frees_a_node(draft.fleet.zones[zone], rules)
        if failures >= MOST_FAILURES or not (
            goes_on if rules.finishes_nodes else len(on_node) <= room
        ):
            break
        if room <= -_MOST_MOVES_TO_FILL_RESERVE:
            return draft if _spare_nodes(state) > reserve_size(state) else start
        if any(move.destination == on_node[0].node for move in draft.moves):
            continue
        longer = _move_all(draft, on_node, _lands_on_a_node_in_use)
        moved = len(longer.moves) - len(draft.moves)
        if moved == len(on_node) and longer.surely_saves_over(draft):
            draft = longer
        else:
            failures += moved + 1
    return draft if _frees_a_node(draft.fleet.zones[zone], rules) else start


def drain(draft: Draft, zone: int, pods: Sequence[RunningPod], most_moves: int) -> Draft:
    """Empty the nodes that node power has chosen, each entirely or not at all.

    That they are worth stopping, and that the reserve remains, is already decided.
    """
    state, failures = draft.fleet.zones[zone], 0
    left = [
        on_node
        for on_node in _emptiable(state, pods, draft.rules)
        if state.draining[state.physics.indexes[on_node[0].node]]
    ]
    while left and len(draft.moves) < most_moves and failures < MOST_FAILURES:
        # A move that must wait ends the batch, so those that need not go first.
        ready = (each for each in left if any(map(draft.can_batch, each)))
        left.remove(on_node := next(ready, left[0]) if draft.is_batching else left[0])
        longer = _move_all(draft, on_node, lambda *_: True)
        moved = len(longer.moves) - len(draft.moves)
        if moved == len(on_node):
            draft = longer
        else:
            failures += moved + 1
    return draft


def _emptiable(
    state: ZoneState, pods: Sequence[RunningPod], rules: Rules
) -> list[list[RunningPod]]:
    """The pods of each node whose whole workload may move."""
    on_node = defaultdict(list)
    for pod in pods:
        on_node[pod.node].append(pod)
    whole = (
        on_node[where.node]
        for where, count in zip(state.physics.locations, state.workload_pods, strict=True)
        if 0 < count == len(on_node[where.node]) and rules.may_power_off(where.node)
    )
    return sorted(whole, key=len)


def _move_all(draft: Draft, pods: Sequence[RunningPod], serves: Test) -> Draft:
    """Until one cannot move. The largest go first, while there is most room for them."""
    left = sorted(pods, key=lambda pod: -pod.demand.requested_cores)
    while left:
        pod = next(filter(draft.can_batch, left), left[0])
        left.remove(pod)
        if not (longer := draft.with_move(pod, Purpose.CONSOLIDATE, serves)):
            break
        draft = longer
    return draft


def _lands_on_a_node_in_use(before: Fleet, _: Fleet, move: Move) -> bool:
    return before.per_node(lambda zone: zone.workload_pods)[before.numbers[move.destination]] >= 1


def _frees_a_node(state: ZoneState, rules: Rules) -> bool:
    places = zip(state.physics.locations, state.workload_pods, strict=True)
    empty = [where.node for where, count in places if where.cpus and count < 1]
    return sum(map(rules.may_power_off, empty)) > reserve_size(state)


def _spare_nodes(state: ZoneState) -> int:
    """The servers left over if the smallest took all the load."""
    servers = state.physics.is_server
    cpus = state.physics.cpus[servers]
    load = np.maximum(state.requested, state.utilization)[servers] @ cpus
    room = state.policy.utilization_ceiling * np.sort(cpus).cumsum()
    return int((room >= load).sum()) - 1
