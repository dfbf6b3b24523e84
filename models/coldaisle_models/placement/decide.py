"""Which of the offered nodes may take a pod, and in what order of merit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coldaisle_models.arrays import Flags, Floats, Indexes
from coldaisle_models.placement.demand import Demand
from coldaisle_models.placement.fleet import Fleet
from coldaisle_models.placement.judge import Limit, judge
from coldaisle_models.placement.room import room_price_watts

SMALL_WORKLOAD_REPLICAS = 10
"""A workload's replicas are kept apart until it has this many. Past that, cost alone decides."""

_SHARED_RACK_PENALTY = 0.05
"""The share of a pod's cost that is worth paying for a rack without one of its siblings."""

_LEAST_BAD_SHARE = 0.05
"""Harm within this share of the range counts as least, which leaves the user's wishes a choice."""

_INCIDENT_HANDICAP = 2 * SMALL_WORKLOAD_REPLICAS
"""More than any other, so that a zone whose cooling has failed is the last resort."""


@dataclass(frozen=True, slots=True)
class Pod:
    demand: Demand
    sibling_nodes: Sequence[str] = ()
    """The node of each other replica of its workload."""


@dataclass(frozen=True)
class Decision:
    """One value per offered node."""

    nodes: Sequence[str]
    facility_watts: Floats
    """The server and cooling power that the pod would add."""
    cost_watts: Floats
    """That, with the price of a shared rack and of idle room. Nodes are ranked by it."""
    broken: Indexes
    """The bits of each `Limit` that the pod would break."""
    passes: Flags
    """The node breaks no limit or, if every node does, is among the least bad."""
    handicap: Indexes
    """Nodes are ordered by this before cost."""
    fresh: Flags

    def best(self, among: Flags) -> int | None:
        """The index of the best of those nodes. Ties go to the first by name."""
        if not among.any():
            return None
        leading = among & (self.handicap == self.handicap[among].min())
        cheapest = leading & (self.cost_watts == self.cost_watts[leading].min())
        return min(np.flatnonzero(cheapest).tolist(), key=lambda index: self.nodes[index])

    def firmest_broken(self, index: int) -> Limit | None:
        return max(Limit(int(self.broken[index])), default=None)

    def without_refused(self) -> "Decision":
        """What is left for the scheduler to choose from."""
        if self.passes.all():
            return self
        kept = np.flatnonzero(self.passes)
        return Decision(
            nodes=list(compress(self.nodes, self.passes.tolist())),
            facility_watts=self.facility_watts[kept],
            cost_watts=self.cost_watts[kept],
            broken=self.broken[kept],
            passes=self.passes[kept],
            handicap=self.handicap[kept],
            fresh=self.fresh[kept],
        )


def decide(fleet: Fleet, pod: Pod, nodes: Sequence[str]) -> Decision:
    """A node that the fleet does not know, or whose CPUs it does not know, has no cost of its own.
    It is ranked as one without a reading."""
    numbers = fleet.numbers_of(nodes)
    zones = fleet.zones

    def offered(by_zone: Iterable[NDArray[Any]], unknown: float) -> NDArray[Any]:
        return np.concatenate([*by_zone, [unknown]]).take(numbers)

    def in_zones(flags: list[bool]) -> Flags:
        if not any(flags):
            return np.zeros(len(nodes), bool)
        return offered([np.array(flags)[fleet.zone_of]], False)

    judgements = [judge(zone, pod.demand) for zone in zones]
    facility = offered(_comparable(fleet, [each.cost_watts for each in judgements]), 0.0)
    cost = facility + offered((zone.remember(room_price_watts, pod.demand) for zone in zones), 0.0)
    priced = offered((zone.response.is_server for zone in zones), False)
    fresh = offered((zone.fresh for zone in zones), False) & priced
    # A node without a reading follows those with one, but keeping replicas apart comes first.
    handicap = ~fresh + _INCIDENT_HANDICAP * in_zones([zone.in_incident for zone in zones])
    if 0 < len(pod.sibling_nodes) < SMALL_WORKLOAD_REPLICAS:
        on_node, in_rack = _siblings(fleet, pod.sibling_nodes)
        handicap += 2 * offered([on_node], 0)
        cost += _SHARED_RACK_PENALTY * facility * offered([in_rack], False)
    if not priced.all():
        facility[~priced] = cost[~priced] = np.median(cost[priced]) if priced.any() else 0.0

    broken = offered((each.broken for each in judgements), 0)
    passes = broken == 0
    if not passes.any():
        harm = offered((each.harm for each in judgements), 0.0)
        passes = passing(broken, harm, in_zones([zone.policy.strict for zone in zones]))
    handicap[~passes] = 2 * _INCIDENT_HANDICAP
    return Decision(nodes, facility, cost, broken, passes, handicap, fresh)


def _comparable(fleet: Fleet, by_zone: list[Floats]) -> list[Floats]:
    """Level zones that have no power model with the rest, as a generic curve favours none."""
    if len({zone.response.power is None for zone in fleet.zones}) < 2:
        return by_zone
    learned = fleet.per_node(lambda zone: zone.response.power is not None)
    servers = fleet.per_node(lambda zone: zone.response.is_server)
    if not ((servers & learned).any() and (servers & ~learned).any()):
        return by_zone
    cost_watts = np.concatenate(by_zone)
    shift = np.median(cost_watts[servers & learned]) - np.median(cost_watts[servers & ~learned])
    return [cost_watts + shift * ~learned]


def _siblings(fleet: Fleet, nodes: Sequence[str]) -> tuple[Indexes, Flags]:
    """For each node of the fleet, the pod's siblings on it, and whether its rack has any."""
    numbers = fleet.numbers_of(nodes)
    numbers = numbers[numbers >= 0]
    count = len(fleet.numbers)
    in_rack = np.bincount(fleet.rack_of[numbers], minlength=count)
    return np.bincount(numbers, minlength=count), in_rack[fleet.rack_of] > 0


def passing(broken: Indexes, harm: Floats, strict: Flags) -> Flags:
    """The nodes that break no limit or, failing any, the least bad outside strict zones."""
    if (broken == 0).any() or strict.all():
        return broken == 0
    mildest = ~strict & (broken == broken[~strict].min())
    least, most = harm[mildest].min(), harm[mildest].max()
    return mildest & (harm <= least + _LEAST_BAD_SHARE * (most - least))
