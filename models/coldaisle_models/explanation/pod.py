"""From a decision over thousands of nodes to the few that tell its story."""

import numpy as np

from coldaisle_models.explanation.candidates import Candidates
from coldaisle_models.explanation.records import BarredCounts, Basis, Candidate, Placement
from coldaisle_models.placement.decide import Decision, Pod, decide
from coldaisle_models.placement.explore import explore
from coldaisle_models.placement.judge import Limit
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.schema import moment

SHOWN = 3
"""Runners-up, and barred nodes under each limit."""


def explain_decision(
    fleet: Fleet,
    demand: Demand,
    decision: Decision,
    *,
    uid: str,
    decided_at: float,
    favourite: str | None = None,
    actual: str | None = None,
    shown: int = SHOWN,
) -> Placement:
    """`fleet` does not have the pod. `favourite` is the node that the extender named, if it did,
    and `actual` the one that the pod is on."""
    best = decision.best(decision.passes)
    drawn = None if best is None else explore(fleet, decision, best, uid)
    on = _index_of(decision, actual)
    chosen = _index_of(decision, favourite)
    if chosen is None or not decision.passes[chosen]:
        chosen = _unless_tied(decision, best, on) if drawn is None else drawn

    candidates = Candidates(fleet, demand, decision)
    barred = _barred_by_limit(decision)
    cheapest_barred = [
        index for among in barred.values() for index in _least(decision.cost_watts, among, shown)
    ]
    elsewhere = None
    if on is not None and on != chosen:
        elsewhere = candidates.describe(on, chosen)
    elif actual and on is None:
        elsewhere = describe_alone(fleet, demand, actual)
    return Placement(
        decided_at=moment(decided_at),
        requested_cores=demand.requested_cores,
        busy_cores=demand.busy_cores,
        requested_gpus=demand.requested_gpus,
        offered_nodes=len(decision.nodes),
        barred_nodes=BarredCounts(
            **{str(limit.name).lower(): int(among.sum()) for limit, among in barred.items()}
        ),
        basis=_basis(decision, chosen, drawn),
        favourite=None if chosen is None else candidates.describe(chosen),
        runners_up=tuple(
            candidates.describe(index, chosen) for index in _runners_up(decision, chosen, shown)
        ),
        barred=tuple(map(candidates.describe, cheapest_barred)),
        actual=elsewhere,
    )


def describe_alone(fleet: Fleet, demand: Demand, node: str) -> Candidate:
    """A node's figures and breaches, without a rank."""
    decision = decide(fleet, Pod(demand), [node])
    return Candidates(fleet, demand, decision).describe(0).model_copy(update={"setback": None})


def _index_of(decision: Decision, node: str | None) -> int | None:
    return decision.nodes.index(node) if node and node in decision.nodes else None


def _unless_tied(decision: Decision, best: int | None, actual: int | None) -> int | None:
    """The node that the pod is on stands if none is better."""
    if best is None or actual is None:
        return best
    handicap, cost = decision.handicap, decision.cost_watts
    return actual if (handicap[actual], cost[actual]) <= (handicap[best], cost[best]) else best


def _basis(decision: Decision, chosen: int | None, drawn: int | None) -> Basis:
    if chosen is None:
        return "Refused" if len(decision.nodes) else "NoNode"
    if decision.broken[chosen]:
        return "LeastBad"
    if decision.passes.sum() == 1:
        return "OnlyNode"
    return "Exploration" if chosen == drawn else "LowestCost"


def _barred_by_limit(decision: Decision) -> dict[Limit, Flags]:
    broken = decision.broken * ~decision.passes
    return {limit: (broken >= limit.value) & (broken < 2 * limit.value) for limit in Limit}


def _runners_up(decision: Decision, chosen: int | None, count: int) -> list[int]:
    if chosen is None:
        return []
    others = decision.passes.copy()
    others[chosen] = False
    cost = decision.cost_watts
    ranked = _least(decision.handicap * (np.ptp(cost) + 1.0) + cost, others, count)
    cheapest = _least(cost, others & (cost < cost[chosen]), 1)
    return list(dict.fromkeys(ranked + cheapest))


def _least(values: Floats, among: Flags, count: int) -> list[int]:
    """The indexes of the smallest, in order, without sorting the rest."""
    indexes = np.flatnonzero(among)
    if len(indexes) > count:
        indexes = np.sort(indexes[np.argpartition(values[indexes], count)[:count]])
    return indexes[np.argsort(values[indexes], kind="stable")].tolist()
