"""How much room one kind of node must keep, and how much each node gives.

Room has these columns:

- four amounts under the ceiling, on nodes that are neither too hot nor capped, for the forecast
  rise over a boot time;
- the same four up to where a pod would wait, for that rise and the loss of the fullest node;
- how many of the largest pod fit;
- whether the node is empty, which stands in for the rest until there is a forecast.

Free cores count only as far as the pods that run now could use them.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coldaisle_models.node_power.choice.cost import payback_seconds
from coldaisle_models.node_power.forecast import AMOUNTS, RequestHistory
from coldaisle_models.node_power.nodes import ZoneNodes
from coldaisle_models.node_power.snapshot import Spread
from coldaisle_models.placement.spreading import least_nodes
from coldaisle_models.support.arrays import Flags, Floats

_SAMPLED_SHAPES = 24
_NOTICE_SECONDS = 120.0
"""From a change in the requests to the start that answers it."""
_TOLERANCE = 1e-6

_MARGIN_SHARE = 0.25


class _Needs(NamedTuple):
    """Each has the columns of room."""

    now: Floats
    soon: Floats
    """The most that is needed before a stop would have repaid its boot."""
    margin: Floats
    """How much more there must be before another node is emptied. This is the hysteresis."""


class Reserve:
    def __init__(self, zone: ZoneNodes, members: Flags, history: RequestHistory) -> None:
        self.members = members
        self.has_forecast = history.can_forecast
        shapes = zone.shapes[members[zone.node_of]]
        soft, hard, largest = _room(zone, shapes)
        self.room = np.column_stack([soft, hard, largest, zone.is_empty]) * members[:, None]
        """[node, column]"""
        self.carried = _columns(zone.workload, zone.workload) * members[:, None]
        """What each node's pods would take of the others' room, [node, column]."""
        self.least_nodes = max(_nodes_to_spread(zone, members), default=0)

        if self.has_forecast:
            lost = (hard + zone.workload)[members & ~zone.is_empty].max(axis=0, initial=0.0)
            needs = _forecast_needs(zone, members, history, lost)
        else:
            needs = _fixed_needs(zone, members, soft)
        self.needed, self.needed_soon, self.margin = needs

    def room_on(self, nodes: Flags) -> Floats:
        """In all, rounded up so that equal amounts of bytes compare as equal."""
        return nodes @ self.room * (1 + _TOLERANCE)


def _forecast_needs(
    zone: ZoneNodes, members: Flags, history: RequestHistory, lost: Floats
) -> _Needs:
    """`lost` is the room that would go with the fullest node, and that its pods would take."""
    usual, boot = history.usual_rise(), zone.boot_seconds
    payback = payback_seconds(zone.state, members, boot)
    now = history.surge(usual, zone.now, boot + _NOTICE_SECONDS)
    soon = history.surge(usual, zone.now, boot + payback)
    soon = np.maximum(soon, usual + history.growth(zone.now, payback))

    def room_for(rise: Floats) -> Floats:
        return _columns(rise, rise + lost, largest=int(lost.any()))

    return _Needs(room_for(now), room_for(soon), _MARGIN_SHARE * _columns(usual, usual))


def _fixed_needs(zone: ZoneNodes, members: Flags, room: Floats) -> _Needs:
    """A kind that nothing runs on keeps no reserve, unless it is an idle zone's main one."""
    is_main = members is next(iter(zone.kinds.values()))
    is_in_use = (members & ~zone.is_empty).any() or (is_main and zone.is_empty.all())
    share = zone.state.policy.rebalancing.reserve_share
    count = math.ceil(round(share * members.sum(), 6)) if is_in_use else 0
    # The pods of a node that is emptied must fit elsewhere than in the reserve.
    of_empty = room[members & zone.is_empty & ~zone.is_barred]
    spare = count * of_empty.min(axis=0) if len(of_empty) else np.zeros(len(AMOUNTS))
    needed = _columns(spare, 0 * spare, empty=count)
    return _Needs(needed, needed, 0 * needed)


def _columns(soft: Floats, hard: Floats, largest: int = 0, empty: int = 0) -> Floats:
    counts = np.broadcast_to([largest, empty], (*soft.shape[:-1], 2))
    return np.concatenate([soft, hard, counts], axis=-1)


def _room(zone: ZoneNodes, shapes: Floats) -> tuple[Floats, Floats, Floats]:
    """Under the ceiling and under the limit, [node, amount], and the count of the largest pod."""
    soft, hard = (np.maximum(each - zone.taken, 0.0) for each in (zone.ceiling, zone.limit))
    soft[zone.is_barred] = 0.0
    hard[zone.refuses_pods] = 0.0
    if not len(shapes):
        return soft, hard, np.zeros(len(soft))
    size = (shapes / np.maximum(zone.capacity.max(axis=0), 1e-9))[:, zone.capacity.any(axis=0)]
    order = size.max(axis=1).argsort()
    sample = shapes[order[np.linspace(0, len(order) - 1, _SAMPLED_SHAPES).round().astype(int)]]

    def usable(free: Floats) -> tuple[Floats, Floats]:
        fits = np.full((len(free), len(sample)), np.inf)
        for amount in range(len(AMOUNTS)):
            limits = np.outer(zone.capacity[:, amount] > 0, sample[:, amount] > 0)
            ratio = free[:, amount, None] / np.maximum(sample[:, amount], 1e-9)
            np.minimum(fits, ratio, out=fits, where=limits)
        fits = fits.clip(1e-9, 1e9)
        whole = np.floor(fits + _TOLERANCE)
        return free * (whole / fits).mean(axis=1, keepdims=True), whole[:, -1]

    hard, largest = usable(hard)
    return usable(soft)[0], hard, largest


def _nodes_to_spread(zone: ZoneNodes, members: Flags) -> Iterator[int]:
    """For each workload that is kept apart, the fewest nodes on which it can be."""
    replicas = Counter(
        (pod.owner, pod.spread)
        for index in np.flatnonzero(members).tolist()
        for pod in zone.nodes[index].pods
        if pod.spread is not Spread.NONE
    )
    for (_, spread), count in replicas.items():
        # Without one more node, a rolling update could not begin.
        yield count + 1 if spread is Spread.ONE_PER_NODE else least_nodes(count)


def domains(zone: ZoneNodes, index: int) -> list[object]:
    """The failure domains of a node, each of which must keep some node on."""
    node, availability_zone = zone.nodes[index], int(zone.availability_zone[index])
    return [*node.domains, *([availability_zone] if availability_zone else [])]
