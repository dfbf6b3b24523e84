"""Checks a placement against the promises, from the bindings alone and with none of the product.

A rule yields where there is no other room. So a breach counts only if, even after the workload's
last pod, some node could take one more of its pods and keep that rule and the firmer ones.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from coldaisle_lab.differential.mix import CORES, GPUS, Mix, Workload
from coldaisle_models.support.arrays import Flags, Indexes

_CEILING = 0.9
_FULLEST = 0.95
_FULL = 0.99
"""A node past this takes no DaemonSet's pod, so it is no alternative to passing the ceiling."""
_UNREQUESTED_CORES = 0.1
_TOLERANCE = 1e-6


def breaches(mix: Mix, placed: Sequence[Indexes]) -> Iterator[str]:
    """`placed` has, for each workload, how many of its pods each node got."""
    taken = np.zeros_like(mix.allocatable)
    for workload, counts in zip(mix.workloads, placed, strict=True):
        requests = workload.requests.copy()
        requests[CORES] = requests[CORES] or _UNREQUESTED_CORES
        taken += np.outer(counts, requests)
        # The scheduler offers these pods only some of the nodes.
        if workload.kind == "DaemonSet" or workload.must_spread:
            continue
        ceiling, fullest = np.ones((2, len(requests)))
        ceiling[CORES], fullest[:GPUS] = _CEILING, _FULLEST
        has_room = np.max((taken + requests)[:, :GPUS] / mix.allocatable[:, :GPUS], 1) <= _FULL
        for rule, shares in (("the ceiling", ceiling), ("the reserve", fullest)):
            left = (shares * mix.allocatable - taken)[:, requests > 0] + _TOLERANCE
            has_room &= (left >= requests[requests > 0]).all(axis=1)
            if has_room.any() and (left[counts > 0] < 0).any():
                yield f"{workload.name} passes {rule}"
        if workload.kind != "Job":
            yield from _crowding(mix, workload, counts, has_room)


def _crowding(mix: Mix, workload: Workload, counts: Indexes, has_room: Flags) -> Iterator[str]:
    replicas = int(counts.sum())
    on_a_node, in_a_rack = math.ceil(replicas / 10), math.ceil(replicas / 2)
    has_room = has_room & (counts < on_a_node)
    if counts.max() > on_a_node and has_room.any():
        yield f"{workload.name} has {counts.max()} of {replicas} replicas on one node"

    by_room, skew = np.bincount(mix.room_of, counts), max(replicas // 10, 1)
    if (has_room & (by_room[mix.room_of] < by_room.max() - skew)).any():
        yield f"{workload.name} has {by_room.astype(int).tolist()} replicas in the rooms"

    rack_of = np.unique([str(each.rack) for each in mix.locations], return_inverse=True)[1]
    by_rack = np.bincount(rack_of, counts)
    in_same_room = np.isin(mix.room_of, mix.room_of[(rack_of == by_rack.argmax()) & (counts > 0)])
    if by_rack.max() > in_a_rack and (has_room & in_same_room)[by_rack[rack_of] < in_a_rack].any():
        yield f"{workload.name} has {by_rack.max():.0f} of {replicas} replicas in one rack"


def lopsided(mix: Mix, placed: Sequence[Indexes]) -> set[str]:
    """The workloads that are not spread over the availability zones, for whatever reason."""
    return {
        workload.name
        for workload, counts in zip(mix.workloads, placed, strict=True)
        if workload.kind in ("Deployment", "StatefulSet")
        and np.ptp(np.bincount(mix.room_of, counts)) > max(counts.sum() // 10, 1)
    }
