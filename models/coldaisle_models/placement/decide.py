"""Which of the offered nodes may take a pod, and in what order of merit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from coldaisle_models.arrays import Flags, Floats, Indexes
from coldaisle_models.placement.demand import NO_DEMAND, Demand
from coldaisle_models.placement.fleet import Fleet
from coldaisle_models.placement.idle_requests import idle_price_watts
from coldaisle_models.placement.judge import Judgement, Limit, harm, judge
from coldaisle_models.placement.room import room
from coldaisle_models.placement.spreading import crowding

Rule = Literal["Reserve", "Preference", "CoolingIncident", "Replicas", "Stranding", "NoReading"]
"""What orders the nodes that pass before cost does, the firmest first. None makes a pod wait."""

Amounts = NDArray[Any]

_TRIES_PER_NODE = 2
"""One failed binding may be the API server's fault, or another pod's of the same gang."""

_LEAST_BAD_SHARE = 0.05
"""Harm within this share of the range counts as least, which leaves the user's wishes a choice."""


@dataclass(frozen=True, slots=True)
class Pod:
    demand: Demand
    siblings: Mapping[str, int] = field(default_factory=dict)
    """How many other replicas of its workload each node has, if they are to be kept apart."""
    preferences: Sequence[Amounts] = ()
    """For each soft wish that concerns the pod, the points of each offered node. More is better."""
    failures: Mapping[str, int] = field(default_factory=dict)
    """How often it was sent to each node before, and did not bind."""
    unsettled: Demand = NO_DEMAND
    """That of earlier pods which may turn out to be on any node."""


@dataclass(frozen=True)
class Decision:
    """One value per offered node."""

    nodes: Sequence[str]
    facility_watts: Floats
    """The server and cooling power that the pod would add."""
    cost_watts: Floats
    """That, with the price of requests that stay idle."""
    broken: Indexes
    """The bits of each `Limit` that the pod would break."""
    passes: Flags
    """The node breaks no limit or, if every node does, is among the least bad."""
    fresh: Flags
    setbacks: Mapping[Rule, Amounts]
    """How badly each node does by each rule that applies, in the rules' order. 0 keeps the rule."""

    def best(self, among: Flags) -> int | None:
        """The index of the best of those nodes. Ties go to the first by name."""
        if not among.any():
            return None
        cheapest = least(among, [*self.setbacks.values(), self.cost_watts])
        return min(np.flatnonzero(cheapest).tolist(), key=self.nodes.__getitem__)

    @property
    def eligible(self) -> Flags:
        """The nodes among which a pod's own wishes may choose."""
        return least(self.passes, [self.setbacks["Reserve"]])

    @property
    def has_rival_wishes(self) -> bool:
        """No eligible node is the best by all of the pod's wishes, so they must be weighed."""
        shortfall = self.setbacks.get("Preference")
        return shortfall is not None and bool(shortfall[self.eligible].all())

    @cached_property
    def handicap(self) -> Indexes:
        """Each node's rank by all that comes before cost. Equals share a rank."""
        keys = np.array([~self.passes, *self.setbacks.values()], float)
        order = np.lexsort(keys[::-1])
        ranks = np.zeros(len(order), np.intp)
        ranks[order[1:]] = np.diff(keys[:, order]).any(axis=0).cumsum()
        return ranks

    def firmest_broken(self, index: int) -> Limit | None:
        return max(Limit(int(self.broken[index])), default=None)


def decide(fleet: Fleet, pod: Pod, nodes: Sequence[str]) -> Decision:
    """Price each node, bar those on which the pod would break a limit, and order the rest.

    A node that the fleet does not know, or whose CPUs it does not know, has no cost of its own.
    It is ranked as one without a reading.
    """
    numbers, zones = fleet.numbers_of(nodes), fleet.zones
    judgements = [judge(zone, pod.demand) for zone in zones]
    priced = fleet.take((zone.response.is_server for zone in zones), numbers, False)
    fresh = fleet.take((zone.fresh for zone in zones), numbers, False) & priced
    facility_watts, cost_watts = _price(fleet, pod.demand, judgements, numbers, priced)

    broken = fleet.take((each.broken for each in judgements), numbers, 0)
    passes, is_over_everywhere = broken == 0, False
    failed = {
        node: n // _TRIES_PER_NODE for node, n in pod.failures.items() if n >= _TRIES_PER_NODE
    }
    if failed or not passes.any():
        strict = fleet.in_zones(lambda zone: zone.policy.strict, numbers)
        rounds = [np.array([failed.get(node, 0) for node in nodes])] if failed else []
        passes = least(allowed(broken, strict), [*rounds, broken])
        is_over_everywhere = bool(broken[passes].any())

    takes_reserve, stranded = room(fleet, pod.demand, numbers)
    if pod.unsettled != NO_DEMAND:
        with_them = (judge(zone, pod.demand + pod.unsettled).broken for zone in zones)
        takes_reserve |= fleet.take(with_them, numbers, 0) > 0
    eligible = least(passes, [takes_reserve])
    crowded = crowding(fleet, pod.siblings, numbers, eligible) if pod.siblings else None
    if is_over_everywhere:
        # Spreading comes before harm, or a hot hall would get every replica on one node.
        passes = eligible if crowded is None else least(eligible, [crowded])
        harms = fleet.take((harm(zone, pod.demand) for zone in zones), numbers, 0.0)
        passes = eligible = least_harmful(passes, harms)

    in_incident = any(zone.in_incident for zone in zones)
    setbacks: dict[Rule, Amounts | None] = {
        "Reserve": takes_reserve,
        "Preference": _shortfall(pod.preferences, eligible) if pod.preferences else None,
        "CoolingIncident": fleet.in_zones(lambda zone: zone.in_incident, numbers)
        if in_incident
        else None,
        "Replicas": crowded,
        "Stranding": stranded,
        "NoReading": ~fresh,
    }
    applying = {rule: each for rule, each in setbacks.items() if each is not None}
    return Decision(nodes, facility_watts, cost_watts, broken, passes, fresh, applying)


def least(among: Flags, keys: Iterable[Amounts]) -> Flags:
    """Those of the nodes that are least by the first key, of them by the second, and so on."""
    for key in keys:
        if key.any() and len(theirs := key[among]):
            among = among & (key == theirs.min())
    return among


def allowed(broken: Indexes, strict: Flags) -> Flags:
    """The nodes that a pod may have if there is no better one."""
    return ~strict | (broken == 0)


def least_harmful(among: Flags, harms: Floats) -> Flags:
    """The nodes must all break the same limits."""
    if not among.any():
        return among
    lowest, highest = harms[among].min(), harms[among].max()
    return among & (harms <= lowest + _LEAST_BAD_SHARE * (highest - lowest))


def _price(
    fleet: Fleet, demand: Demand, judgements: Sequence[Judgement], numbers: Indexes, priced: Flags
) -> tuple[Floats, Floats]:
    """The facility's watts, and the cost. A node that is not `priced` gets the median."""
    by_zone = _comparable(fleet, [each.cost_watts for each in judgements])
    facility = cost = fleet.take(by_zone, numbers, 0.0)
    if demand.leaves_requests_idle:
        idle_prices = (zone.remember(idle_price_watts, demand) for zone in fleet.zones)
        cost = facility + fleet.take(idle_prices, numbers, 0.0)
    if not priced.all():
        facility[~priced] = cost[~priced] = np.median(cost[priced]) if priced.any() else 0.0
    return facility, cost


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


def _shortfall(preferences: Iterable[Amounts], among: Flags) -> Floats:
    """How far each node is from the best of `among`, as a share of their range, over all wishes."""
    total = np.zeros(len(among))
    for points in preferences if among.any() else ():
        worst, best = points[among].min(), points[among].max()
        if best > worst:
            total += np.maximum(best - points, 0) / (best - worst)
    return total
