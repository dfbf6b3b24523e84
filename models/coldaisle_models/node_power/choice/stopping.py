"""Which nodes to empty and to stop, and why each of the others stays on."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from coldaisle_models.node_power.choice.cost import packed_watts, watts_per_core
from coldaisle_models.node_power.choice.reserve import Reserve, domains
from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.nodes import ZoneNodes
from coldaisle_models.node_power.records import Stay
from coldaisle_models.node_power.snapshot import PowerNode
from coldaisle_models.support.arrays import Flags, Floats

_USUAL_OFF_SECONDS = 2 * 3600.0
"""A node that takes this long to empty is worth half as much to stop."""
_SECONDS_PER_EVICTION = 600.0
_DRAINING_BONUS = 1.1
"""Keeps a node that is being emptied from being given up for one that is barely better."""
_RANKINGS = 20
"""Each stop changes the inlets, so the nodes are ranked anew, up to this often in a plan."""


def own_reasons(zone: ZoneNodes, memory: Memory) -> dict[int, str]:
    """By index, the nodes that are on and stay on however much room there is."""
    policy, reasons = zone.policy, {}
    for index in np.flatnonzero(zone.is_on).tolist():
        node = zone.nodes[index]
        if node.obstacle:
            reasons[index] = node.obstacle
        elif zone.failed[index] or not node.is_usable:
            reasons[index] = Stay.UNUSABLE
        elif not all(pod.may_move or pod.will_finish for pod in node.pods):
            reasons[index] = Stay.UNMOVABLE_PODS
        elif zone.now - node.since < policy.min_on_seconds:
            reasons[index] = Stay.RECENTLY_STARTED
        elif len(memory.stopped_at.get(zone.names[index], ())) >= policy.max_stops_per_day:
            reasons[index] = Stay.STOPPED_TOO_OFTEN
        elif any(pod.may_move and memory.may_have_moved(pod) for pod in node.pods):
            reasons[index] = Stay.RECENTLY_MOVED_PODS
    return reasons


def unneeded(
    zone: ZoneNodes, reserve: Reserve, kept: Flags, candidates: Flags, reasons: dict[int, str]
) -> Iterator[int]:
    """The candidates that the `kept` nodes can do without, the best to stop first.

    The others get their entry in `reasons`.
    """
    kept = kept & reserve.members
    surplus = reserve.room_on(kept)
    spread = _Spreading(zone, reserve, kept)
    for index in _best_first(zone, candidates & reserve.members, kept):
        loss = reserve.room[index] + reserve.carried[index]
        left = np.where(loss > 0, surplus - loss, np.inf)
        margin = reserve.margin * (not zone.draining[index])
        if (left < 0).any():
            reasons[index] = Stay.NEEDED
        elif (left < reserve.needed + margin).any():
            reasons[index] = Stay.RESERVE
        elif (left < reserve.needed_soon + margin).any():
            reasons[index] = Stay.NEEDED_SOON
        elif spread.depends_on(index):
            reasons[index] = Stay.SPREADING
        else:
            surplus -= loss
            spread.remove(index)
            kept[index] = False
            yield index


def stop_now(
    zone: ZoneNodes, memory: Memory, order: list[int], reasons: dict[int, str]
) -> Iterator[int]:
    """Those of the unneeded nodes that have been empty for long enough, a tenth at a time."""
    places = max(int(zone.is_known.sum()) // 10, 1) - int(zone.stopping.sum())
    for index in order:
        empty_since = memory.empty_since.get(zone.names[index])
        if empty_since is None:
            reasons[index] = Stay.NOT_EMPTY
        elif zone.now - empty_since < zone.policy.idle_seconds:
            reasons[index] = Stay.NOT_IDLE_YET
        elif places <= 0:
            reasons[index] = Stay.OTHERS_STOPPING
        else:
            places -= 1
            yield index


def _best_first(zone: ZoneNodes, candidates: Flags, kept: Flags) -> Iterator[int]:
    """By what stopping them saves, and how soon. The caller takes nodes out of `kept` meanwhile."""
    state, packed = zone.state, packed_watts(zone.state)
    left = np.flatnonzero(candidates)
    promptness = np.zeros(len(candidates))
    promptness[left] = _promptness([zone.nodes[index] for index in left], zone.now)
    promptness[zone.draining] *= _DRAINING_BONUS
    step = math.ceil(len(candidates) / _RANKINGS)
    while len(left):
        state = zone.state.with_stopped(zone.state.stopped | (candidates & ~kept))
        worth = watts_per_core(state, packed) * promptness
        ranked, gone = left[np.argsort(-worth[left], kind="stable")], 0
        left = ranked[:0]
        for place, index in enumerate(ranked.tolist(), 1):
            yield index
            if (gone := gone + (not kept[index])) == step:
                left = ranked[place:]
                break


def _promptness(nodes: list[PowerNode], now: float) -> Floats:
    """From 1 for an empty node toward 0. A job is expected to run as long again as it has."""
    seconds = [
        max((now - pod.started_at for pod in node.pods if not pod.may_move), default=0.0)
        + _SECONDS_PER_EVICTION * len(node.pods)
        for node in nodes
    ]
    return 1 / (1 + np.maximum(seconds, 0.0) / _USUAL_OFF_SECONDS)


class _Spreading:
    """Keeps enough nodes, two racks, and a node in each domain, for a kind that has pods."""

    def __init__(self, zone: ZoneNodes, reserve: Reserve, kept: Flags) -> None:
        self._zone, self._least_nodes = zone, reserve.least_nodes
        self._is_in_use = not zone.is_empty[reserve.members].all()
        self._nodes = int(kept.sum())
        self._racks = Counter(zone.rack[kept].tolist())
        self._domains = Counter(e for n in np.flatnonzero(kept).tolist() for e in domains(zone, n))

    def depends_on(self, index: int) -> bool:
        is_last_in_rack = self._racks[int(self._zone.rack[index])] == 1
        return (
            self._nodes <= self._least_nodes
            or (self._least_nodes > 1 and is_last_in_rack and len(+self._racks) <= 2)
            or (self._is_in_use and any(self._domains[e] == 1 for e in domains(self._zone, index)))
        )

    def remove(self, index: int) -> None:
        self._nodes -= 1
        self._racks[int(self._zone.rack[index])] -= 1
        self._domains.subtract(domains(self._zone, index))
