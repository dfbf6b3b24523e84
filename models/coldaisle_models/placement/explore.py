"""ε-greedy exploration on a live cluster, for zones that ask for it."""

import hashlib

import numpy as np

from coldaisle_models.placement.decide import Decision
from coldaisle_models.state.fleet import Fleet


def explore(fleet: Fleet, decision: Decision, best: int, uid: str) -> int | None:
    """The index of a node drawn at random to take the place of `best`, or None for most pods.

    The draw stays in the zone of `best`, among the nodes that keep every limit and differ from
    it only in cost. It depends on the pod's UID alone, so a retry or another replica repeats it.
    """
    number = fleet.numbers.get(decision.nodes[best])
    if number is None or decision.broken[best]:
        return None
    zone = fleet.zone_of[number]
    rate = fleet.zones[zone].policy.exploration_rate
    if not rate or _draw(uid) >= rate:
        return None
    numbers = fleet.numbers_of(decision.nodes)
    in_zone = (numbers >= 0) & (fleet.zone_of[numbers] == zone)
    alike = in_zone & (decision.broken == 0) & (decision.handicap == decision.handicap[best])
    return min(np.flatnonzero(alike).tolist(), key=lambda n: _draw(f"{uid}/{decision.nodes[n]}"))


def _draw(key: str) -> float:
    """Uniform from 0 up to 1."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48
