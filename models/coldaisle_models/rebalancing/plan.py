"""The few moves that bring a zone's inlets back under their redlines, or that save most."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from coldaisle_models.placement.judge import facility_watts, judge
from coldaisle_models.rebalancing.consolidate import consolidate, drain
from coldaisle_models.rebalancing.draft import MOST_FAILURES, Draft, Test, leave
from coldaisle_models.rebalancing.gain import (
    changed_zones,
    cooling_uncertainty_kelvin,
    excess_kelvin,
    gain,
    inlet_error_kelvin,
    saved_watts,
)
from coldaisle_models.rebalancing.moves import Move, Plan, Purpose, Rules, RunningPod
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags, Floats

_Harm = Callable[[ZoneState, Demand], Floats]

_WORTHWHILE_SHARE = 0.05
"""A move must save this share of what its pod costs, however much the rest of the plan saves."""

_RELIEVING_SHARE = 0.25
"""A move must give this share of the relief that stopping its pod would give."""


def plan_moves(
    fleet: Fleet, pods: Iterable[RunningPod], most_moves: int, rules: Rules | None = None
) -> Plan:
    """`pods` may move, but none twice, and none from a node without a reading."""
    draft = Draft.of(fleet, rules or Rules(fleet))
    if most_moves:
        fresh = fleet.per_node(lambda zone: zone.fresh & zone.physics.is_server)
        pods = [pod for pod in pods if pod.node in fleet.numbers and fresh[fleet.numbers[pod.node]]]
        if any(zone.in_incident for zone in fleet.zones):
            draft = _evacuate(draft, pods, most_moves)
            pods = [pod for pod in pods if not fleet.locate(pod.node)[0].in_incident]
        draft = _relieve(draft, pods, most_moves)

        moved = {move.pod.uid for move in draft.moves}
        resting = {*draft.rules.resting_nodes, *(move.destination for move in draft.moves)}
        unmoved = [pod for pod in pods if pod.uid not in moved]
        pods = [pod for pod in unmoved if pod.node not in resting]
        packs = fleet.per_node(lambda zone: zone.policy.consolidate)
        draft = _save(
            draft, [pod for pod in pods if not packs[fleet.numbers[pod.node]]], most_moves
        )
        for number, zone in enumerate(fleet.zones):
            if zone.in_incident:
                continue
            if zone.policy.switches_nodes:
                # Node power picks no node that holds a pod which was moved lately.
                draft = drain(draft, number, unmoved, most_moves)
            elif zone.policy.consolidate:
                draft = consolidate(draft, number, pods, most_moves)
    batch = draft.moves[: draft.batched]
    return Plan(draft.moves, batch, gain(fleet, draft.fleet), draft.fleet)


def _evacuate(start: Draft, pods: Sequence[RunningPod], most_moves: int) -> Draft:
    """Empty the nodes that have lost their margin to a failed cooling unit, the hottest first."""

    def lacking_kelvin(zone: ZoneState) -> Floats:
        if zone.starved is None:
            return np.zeros(len(zone.fresh))
        over = zone.inlet_celsius - zone.redline_celsius + zone.policy.margin_kelvin
        return np.maximum(over, 0.0) * zone.starved

    def harm(zone: ZoneState, demand: Demand) -> Floats:
        return lacking_kelvin(zone) * zone.added_watts(demand)

    def serves(before: Fleet, after: Fleet, move: Move) -> bool:
        zone, index = before.locate(move.destination)
        return not zone.in_incident or (zone.starved is not None and not zone.starved[index])

    return [start, *_greedy(start, pods, most_moves, Purpose.RELIEVE, harm, serves)][-1]


def _relieve(start: Draft, pods: Sequence[RunningPod], most_moves: int) -> Draft:
    """Cool the inlets that are over their redline, until they are under it by the model's error."""
    over = {
        zone.zone: (excess_kelvin(zone) > 0) & zone.guarded[zone.ranked]
        for zone in start.fleet.zones
    }

    def left_kelvin(zone: ZoneState) -> Floats:
        return over[zone.zone] * np.maximum(excess_kelvin(zone) + inlet_error_kelvin(zone), 0.0)

    def added_kelvin(zone: ZoneState, demand: Demand) -> Floats:
        heat = zone.physics.heat.to_inlets(np.flatnonzero(zone.ranked)[left_kelvin(zone) > 0])
        return heat.sum(axis=1) * zone.added_watts(demand) * (zone.physics.inlet is not None)

    def relief(before: Fleet, after: Fleet) -> float:
        pairs = changed_zones(before, after)
        return sum(float((left_kelvin(was) - left_kelvin(now)).sum()) for was, now in pairs)

    def serves(before: Fleet, after: Fleet, move: Move) -> bool:
        return relief(before, after) > _RELIEVING_SHARE * relief(before, leave(before, move.pod))

    def is_sure(draft: Draft) -> bool:
        return any(
            (excess_kelvin(was) - excess_kelvin(now))[over[was.zone]].max(initial=0.0)
            > cooling_uncertainty_kelvin(was, now)
            for was, now in changed_zones(start.fleet, draft.fleet)
        )

    drafts = _greedy(start, pods, most_moves, Purpose.RELIEVE, added_kelvin, serves)
    return next(filter(is_sure, reversed(drafts)), start)


def _save(start: Draft, pods: Sequence[RunningPod], most_moves: int) -> Draft:
    prices_headroom = start.rules.prices_headroom
    saved = partial(saved_watts, prices_headroom=prices_headroom)

    def serves(before: Fleet, after: Fleet, move: Move) -> bool:
        return saved(before, after) > _WORTHWHILE_SHARE * saved(before, leave(before, move.pod))

    harm = _cost_watts if prices_headroom else facility_watts
    drafts = _greedy(start, pods, most_moves, Purpose.SAVE, harm, serves)
    return next((each for each in reversed(drafts) if each.surely_saves_over(start)), start)


def _greedy(
    draft: Draft,
    pods: Sequence[RunningPod],
    most_moves: int,
    purpose: Purpose,
    harm: _Harm,
    serves: Test,
) -> list[Draft]:
    """Ever longer drafts. Each moves the pod that promises most, among those that can move."""
    alike: dict[object, list[RunningPod]] = defaultdict(list)
    for pod in reversed(pods):
        alike[pod.node, pod.owner, pod.demand, pod.used].append(pod)
    stacks = list(alike.values())
    nodes = draft.fleet.numbers_of([stack[-1].node for stack in stacks])
    cores = np.array([stack[-1].used.busy_cores for stack in stacks])
    gpus = np.array([stack[-1].used.busy_gpus for stack in stacks])
    untried = np.ones(len(stacks), bool)

    drafts: list[Draft] = []
    failures = 0
    while len(draft.moves) < most_moves and untried.any():
        promise = cores * _avoidable(draft.fleet, harm, Demand(busy_cores=1.0))[nodes]
        if gpus.any():
            promise += gpus * _avoidable(draft.fleet, harm, Demand(busy_gpus=1.0))[nodes]
        promise *= untried
        order = np.argsort(-promise, kind="stable")[: np.count_nonzero(promise)].tolist()
        if draft.is_batching:
            order.sort(key=lambda index: not draft.can_batch(stacks[index][-1]))
        for index in order:
            if longer := draft.with_move(stacks[index][-1], purpose, serves):
                break
            untried[index] = False
            if (failures := failures + 1) == MOST_FAILURES:
                return drafts
        else:
            return drafts
        drafts.append(draft := longer)
        stacks[index].pop()
        untried[index] = bool(stacks[index])
        untried &= nodes != draft.fleet.numbers[draft.moves[-1].destination]
    return drafts


def _avoidable(fleet: Fleet, harm: _Harm, unit: Demand) -> Floats:
    """The harm of a unit of load on each node, over that on the best node with room."""

    def has_room(zone: ZoneState) -> Flags:
        load = np.maximum(zone.requested, zone.utilization)
        has_gpus = zone.free_gpus > 0 if unit.busy_gpus else True
        is_open = zone.physics.is_server & ~zone.stopped & ~zone.draining
        return is_open & (load < zone.policy.utilization_ceiling) & has_gpus

    harms = fleet.per_node(lambda zone: harm(zone, unit))
    least = harms[fleet.per_node(has_room)].min(initial=np.inf)
    return np.maximum((1 - _WORTHWHILE_SHARE) * harms - least, 0.0)


def _cost_watts(zone: ZoneState, demand: Demand) -> Floats:
    return judge(zone, demand).cost_watts
