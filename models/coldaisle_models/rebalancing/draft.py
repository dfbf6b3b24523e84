"""A plan in the making. Nothing can send a pod to a node: a move is an eviction, and its
destination is where the scheduler and the extender will put the replacement."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from coldaisle_models.rebalancing.gain import changed_zones, gain
from coldaisle_models.rebalancing.landing import landing
from coldaisle_models.rebalancing.moves import Move, Purpose, Rules, RunningPod
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState

Test = Callable[[Fleet, Fleet, Move], bool]
"""Whether a move serves its purpose, given the fleet before and after it."""

MOST_FAILURES = 500
"""The moves that a search may try in vain. It bounds the work where few pods can go anywhere."""

_RESTART_FACTOR = 2
"""Without this hysteresis, noise would now and then lift a marginal plan over its uncertainty."""


@dataclass(frozen=True)
class Draft:
    rules: Rules
    fleet: Fleet
    """After the moves."""
    crowded: Fleet
    """As the extender sees it after the batch, while its evicted pods are still shutting down."""
    moves: tuple[Move, ...] = ()
    batched: int = 0

    @classmethod
    def of(cls, fleet: Fleet, rules: Rules) -> "Draft":
        return cls(rules, fleet, fleet)

    @property
    def is_batching(self) -> bool:
        return len(self.moves) == self.batched < self.rules.batch_size

    def can_batch(self, pod: RunningPod) -> bool:
        return self.is_batching and self.rules.admits(pod, self.moves)

    def surely_saves_over(self, shorter: "Draft") -> bool:
        watts, uncertainty_watts = gain(
            shorter.fleet, self.fleet, prices_headroom=self.rules.prices_headroom
        )
        return watts > uncertainty_watts * (_RESTART_FACTOR if self.rules.is_at_rest else 1)

    def with_move(self, pod: RunningPod, purpose: Purpose, serves: Test) -> "Draft | None":
        """None unless every node on which the replacement may land is a good one."""
        without = leave(self.fleet, pod)
        nodes = [self._landing(pod, without, lingering=False)]
        batched = self.can_batch(pod)
        if nodes[0] and batched:
            # A ReplicaSet replaces a pod at once, and a StatefulSet only once it has gone.
            nodes.append(self._landing(pod, self.crowded, lingering=True))
        for node in dict.fromkeys(nodes):
            if node is None:
                return None
            after = arrive(without, move := Move(pod, node, purpose))
            if not (self._is_safe(after, move) and serves(self.fleet, after, move)):
                return None
        draft = replace(self, fleet=after, moves=(*self.moves, move))
        if not batched:
            return draft
        crowded = self.crowded.with_pod(move.destination, pod.demand)
        return replace(draft, crowded=crowded, batched=self.batched + 1)

    def _landing(self, pod: RunningPod, fleet: Fleet, *, lingering: bool) -> str | None:
        offer = self.rules.offer(pod, self.moves, lingering=lingering)
        return landing(fleet, pod.demand, offer, pod.node)

    def _is_safe(self, after: Fleet, move: Move) -> bool:
        """While an inlet is over its redline, the nodes that heat it are all barred, and the
        least bad of them may still be far better than where the pod is."""
        if move.destination == move.pod.node or not self.rules.may_land_on(move.destination):
            return False
        zone, index = self.fleet.locate(move.destination)
        if zone.stopped[index] or zone.draining[index]:
            return False
        if zone.in_incident and not self.fleet.locate(move.pod.node)[0].in_incident:
            return False
        return not is_hot(self.fleet, move.destination) and not any(
            _overheats(*pair) for pair in changed_zones(self.fleet, after)
        )


def is_hot(fleet: Fleet, node: str) -> bool:
    """Its own inlet is over the redline, or was when last heard of."""
    zone, index = fleet.locate(node)
    return bool(zone.hot[index] or zone.held[index])


def leave(fleet: Fleet, pod: RunningPod) -> Fleet:
    return fleet.with_pod(pod.node, -pod.used)


def arrive(fleet: Fleet, move: Move) -> Fleet:
    return fleet.with_pod(move.destination, move.pod.used + move.pod.growth)


def _overheats(before: ZoneState, after: ZoneState) -> bool:
    """Whether an inlet ends further over its redline than any of the zone's was, or newly over."""
    was, now = (
        (each.inlet_celsius - each.redline_celsius)[before.guarded & before.ranked]
        for each in (before, after)
    )
    return bool((now > np.where(was > 0, was.max(initial=0.0), 0.0)).any())
