"""Which of the offered nodes may take a pod, and in what order of merit.

When every node is over a limit, the reserve for DaemonSets, spreading and room also decide which
are the least bad. Outside a strict zone, a pod passes the ceiling elsewhere rather than take a
node's last 1%.

A pod that twice fails to bind to a node goes to the next best. Failed bindings let it pass a limit
only after ten tries on every node that keeps them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from coldaisle_models.placement.judge import Judgement, Limit, facility_watts, harms, judge
from coldaisle_models.placement.prices.idle_requests import idle_price_watts
from coldaisle_models.placement.prices.packing import packing_watts
from coldaisle_models.placement.room import LAST_RESERVE, room
from coldaisle_models.placement.spreading import crowding
from coldaisle_models.state.demand import NO_DEMAND, Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags, Floats, Indexes

Rule = Literal[
    "Reserve",
    "Preference",
    "CoolingIncident",
    "Replicas",
    "Draining",
    "Company",
    "Stranding",
    "Throttling",
    "NoReading",
]
"""What orders the nodes that pass before cost does, the firmest first. None makes a pod wait."""

Amounts = NDArray[Any]

_TRIES_PER_NODE = 2
"""One failed binding may be the API server's fault, or another pod's of the same gang."""

_TRIES_WITHIN_LIMITS = 10
"""On every node, before a pod may pass a limit. The scheduler backs off for minutes meanwhile."""

_NEGLIGIBLE_HARM = (0.05, 0.01, 0.0)
"""Differences in load, in the share of a rack's cap and in kelvin that are no reason to choose."""

_LEAST_BAD_SHARE = 0.05
"""Harm within this share of the range counts as least, which leaves the user's wishes a choice."""


@dataclass(frozen=True, slots=True)
class Pod:
    demand: Demand
    siblings: Mapping[str, int] = field(default_factory=dict)
    """How many other replicas of its workload each node has, if they are to be kept apart."""
    preferences: Sequence[Amounts] = ()
    """For each soft wish that concerns the pod, the points of each offered node. More is better."""
    company: Amounts | None = None
    """Likewise for other pods' wish to have it near, which must not undo its spreading."""
    failures: Mapping[str, int] = field(default_factory=dict)
    """How often it was sent to each node before, and did not bind."""
    unsettled: Demand = NO_DEMAND
    """That of earlier pods which may turn out to be on any node."""
    is_pinned: bool = False
    """It can never be evicted and does not run to completion, so it will keep its node on."""
    will_finish: bool = False
    """It runs to completion, as a Job's pod does."""


@dataclass(frozen=True)
class Decision:
    """One value per offered node."""

    nodes: Sequence[str]
    cost_watts: Floats
    """The power that the pod would add, with the prices of headroom, of requests that stay idle
    and of keeping nodes on."""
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
    def leading(self) -> Flags:
        """The nodes that only cost tells apart from the best."""
        return least(self.passes, self.setbacks.values())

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
    priced = fleet.take((zone.physics.is_server for zone in zones), numbers, False)
    fresh = fleet.take((zone.fresh for zone in zones), numbers, False) & priced
    cost_watts = _price(fleet, pod.demand, judgements, numbers, priced)
    switches = any(zone.policy.power for zone in zones)
    if switches:
        prices = (zone.remember(packing_watts, pod.is_pinned, pod.will_finish) for zone in zones)
        cost_watts = cost_watts + fleet.take(prices, numbers, 0.0)

    broken = fleet.take((each.broken for each in judgements), numbers, 0)
    takes_reserve, stranded = room(fleet, pod.demand, numbers)
    passes = _bar(fleet, pod, nodes, numbers, broken, takes_reserve < LAST_RESERVE)
    reserve = (
        takes_reserve
        if pod.unsettled == NO_DEMAND
        else 2 * takes_reserve + _may_be_taken(fleet, pod, numbers)
    )
    eligible = least(passes, [reserve])
    crowded = crowding(fleet, pod.siblings, nodes, numbers, eligible) if pod.siblings else None
    if passes.any() and broken[passes.argmax()]:
        # These come before harm, or a hot hall would get every pod on the same few nodes.
        fair = least(eligible, [stranded > 0] if crowded is None else [crowded, stranded > 0])
        by_limit = zip(*(harms(zone, pod.demand) for zone in zones), strict=True)
        passes = eligible = least_harmful(fair, [fleet.take(each, numbers, 0) for each in by_limit])

    in_incident = any(zone.in_incident for zone in zones)
    hot_chips = [zone.near_throttling for zone in zones]
    setbacks: dict[Rule, Amounts | None] = {
        "Reserve": reserve,
        "Preference": _shortfall(pod.preferences, eligible) if pod.preferences else None,
        "CoolingIncident": fleet.take(map(_failure, zones), numbers, 0) if in_incident else None,
        "Replicas": crowded,
        "Draining": fleet.take((z.draining for z in zones), numbers, False) if switches else None,
        "Company": None if pod.company is None else _shortfall([pod.company], eligible),
        "Stranding": stranded,
        "Throttling": fleet.take(hot_chips, numbers, False)
        if any(map(np.any, hot_chips))
        else None,
        "NoReading": ~fresh,
    }
    applying = {rule: each for rule, each in setbacks.items() if each is not None}
    return Decision(nodes, cost_watts, broken, passes, fresh, applying)


def added_facility_watts(fleet: Fleet, demand: Demand, nodes: Sequence[str]) -> Floats:
    """The server and cooling power that a pod would add on each node. Users are shown this."""
    numbers = fleet.numbers_of(nodes)
    by_zone = _comparable(fleet, [zone.remember(facility_watts, demand) for zone in fleet.zones])
    priced = fleet.take((zone.physics.is_server for zone in fleet.zones), numbers, False)
    return _or_median(fleet.take(by_zone, numbers, 0.0), priced)


def least(among: Flags, keys: Iterable[Amounts]) -> Flags:
    """Those of the nodes that are least by the first key, of them by the second, and so on."""
    for key in keys:
        if key.any() and len(theirs := key[among]):
            among = among & (key == theirs.min())
    return among


def allowed(broken: Indexes, strict: Flags) -> Flags:
    """The nodes that a pod may have if there is no better one."""
    return ~strict | (broken == 0)


def least_harmful(among: Flags, by_limit: Iterable[Floats]) -> Flags:
    """Of nodes that all break the same limits, those that do so least. See `harms`."""
    for harm, negligible in zip(by_limit, _NEGLIGIBLE_HARM, strict=True) if among.any() else ():
        lowest, highest = harm[among].min(), harm[among].max()
        among = among & (harm <= lowest + max(_LEAST_BAD_SHARE * (highest - lowest), negligible))
    return among


def _bar(
    fleet: Fleet, pod: Pod, nodes: Sequence[str], numbers: Indexes, broken: Indexes, roomy: Flags
) -> Flags:
    """The nodes that break the mildest limits, and on which the pod has failed least often.

    A node that is not `roomy` would be left with nothing for a DaemonSet, whose pod would then
    wait. Passing the ceiling on another node is the lesser harm.
    """
    within = broken == 0
    has_failed = max(pod.failures.values(), default=0) >= _TRIES_PER_NODE
    if not has_failed and (within & roomy).any():
        return within
    among = allowed(broken, fleet.in_zones(lambda zone: zone.policy.strict, numbers))
    if has_failed:
        tries = np.array([pod.failures.get(node, 0) for node in nodes])
        return least(among, [tries // _TRIES_WITHIN_LIMITS, broken, tries // _TRIES_PER_NODE])
    only_over_ceiling = among & roomy & (broken == Limit.CEILING)
    return only_over_ceiling if within.any() and only_over_ceiling.any() else least(among, [broken])


def _may_be_taken(fleet: Fleet, pod: Pod, numbers: Indexes) -> Flags:
    """The nodes that have no room for the pod if the unsettled pods are all there."""
    with_them = (judge(zone, pod.demand + pod.unsettled).broken for zone in fleet.zones)
    return fleet.take(with_them, numbers, 0) > 0


def _failure(zone: ZoneState) -> Amounts:
    """0 where cooling works, 2 where it has failed, and 1 where other units still serve."""
    if zone.starved is None:
        return np.full(len(zone.fresh), 2 * zone.in_incident)
    return 1 + zone.starved


def _price(
    fleet: Fleet, demand: Demand, judgements: Sequence[Judgement], numbers: Indexes, priced: Flags
) -> Floats:
    by_zone = _comparable(fleet, [each.cost_watts for each in judgements])
    cost = fleet.take(by_zone, numbers, 0.0)
    if demand.leaves_requests_idle:
        idle_prices = (zone.remember(idle_price_watts, demand) for zone in fleet.zones)
        cost = cost + fleet.take(idle_prices, numbers, 0.0)
    return _or_median(cost, priced)


def _or_median(watts: Floats, priced: Flags) -> Floats:
    """A node that is not `priced` gets the median of the others."""
    if not priced.all():
        watts[~priced] = np.median(watts[priced]) if priced.any() else 0.0
    return watts


def _comparable(fleet: Fleet, by_zone: list[Floats]) -> list[Floats]:
    """Level zones that have no power model with the rest, as a generic curve favours none."""
    if len({zone.physics.power is None for zone in fleet.zones}) < 2:
        return by_zone
    learned = fleet.per_node(lambda zone: zone.physics.power is not None)
    servers = fleet.per_node(lambda zone: zone.physics.is_server)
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
