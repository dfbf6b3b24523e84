"""Prices that pack a zone so that nodes can really be stopped, in terms of a node's idle power.

A pinned pod can neither move nor finish, and so keeps its node on. The other long-lived pods join
the pinned ones, and Jobs take the other nodes, which then empty by themselves. Otherwise a pod
takes the fullest node (best fit), which leaves the free room in pieces that large pods can use.
"""

import math

import numpy as np

from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats

_KEPT_FOR_PINNED_SHARE = 0.02
"""Of the nodes, those that other pods take last. Else each pinned pod would find the others' nodes
full, and pin a new one."""


def packing_watts(state: ZoneState, is_pinned: bool, will_finish: bool) -> Floats:
    """On each node. Nothing in a zone without node power."""
    if not state.policy.power:
        return np.zeros(len(state.requested))
    idle_watts = state.curves[:, 0] - state.standby_watts
    stays_on = state.pinned_pods >= 1
    free = 1 - np.maximum(state.requested, state.allocated.max(axis=0))
    best_fit = idle_watts.mean() * free
    if is_pinned:
        # Nodes with few pinned pods are left to lose them.
        return best_fit + idle_watts * (2 * ~stays_on + 2 / (1 + state.pinned_pods))
    kept = _kept_for_pinned(np.where(stays_on & ~state.stopped, free, 0.0))
    return best_fit + idle_watts * (3 * kept + (stays_on if will_finish else ~stays_on / 2))


def _kept_for_pinned(free: Floats) -> Floats:
    """1 on the nodes with the most of that room."""
    count = math.floor(_KEPT_FOR_PINNED_SHARE * len(free)) or 1
    roomiest = np.argpartition(free, -count)[-count:]
    kept = np.zeros(len(free))
    kept[roomiest] = free[roomiest] > 0
    return kept
