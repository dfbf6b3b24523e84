"""Keeps every resource usable while load gathers on the best nodes.

Only CPUs and GPUs make heat, so the objective alone would use up a node's memory or pod slots and
strand the rest of it. A node may therefore fill a resource up to a level, and past that level only
in step with the resource that would be stranded. Nor may the objective fill a whole availability
zone, or all of a few large nodes, since some pods can run nowhere else. All amounts are shares of
what is allocatable.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coldaisle_models.arrays import Flags, Floats, Indexes
from coldaisle_models.placement.demand import RESOURCES, Demand
from coldaisle_models.placement.fleet import Fleet
from coldaisle_models.placement.state import ZoneState

RESERVE_SHARE = 0.05
"""Every node keeps this much of each resource free, for the pod of a new DaemonSet."""

_SLACK = 0.1
"""A level is at least this far above the mean, so that load can still gather."""

_HARMLESS_LEVEL = 0.6
"""A node that is no fuller than this in any one resource still takes most shapes of pod."""

_CPU, _MEMORY, _STORAGE, _PODS = range(4)
"""The rows of `ZoneState.allocated`."""

_TOLERANCE = 1e-9


class Room(NamedTuple):
    """One value for each node in question."""

    takes_reserve: Flags
    stranded: Floats
    """How far the pod would put a resource out of step with the others. 0 where it would not."""


def room(fleet: Fleet, demand: Demand, numbers: Indexes) -> Room:
    """What the pod would do to the room on the nodes with those numbers.

    Levels follow the mean of these nodes alone, as the pod can go to no others.
    """
    is_offered = np.zeros(len(fleet.numbers) + 1)
    is_offered[numbers] = 1 / max(len(numbers), 1)
    means = np.zeros(len(RESOURCES))
    for zone, span in zip(fleet.zones, fleet.spans, strict=True):
        means += zone.allocated @ is_offered[span]
    rooms = [
        _room_in(zone, demand, means, fleet.has_scarce_devices[span])
        for zone, span in zip(fleet.zones, fleet.spans, strict=True)
    ]
    stranded = fleet.take((each.stranded for each in rooms), numbers, 0.0)
    for overfull in _overfull_pools(fleet):
        stranded += fleet.take([overfull], numbers, 0.0)
    # Of a node that the fleet does not know yet, the room is unknown too.
    return Room(fleet.take((each.takes_reserve for each in rooms), numbers, True), stranded)


def _overfull_pools(fleet: Fleet) -> Iterator[Floats]:
    """For each node, how far its availability zone, and its class of size, are over their level."""
    for resource in (_CPU, _MEMORY):
        by_zone = [zone.allocated[resource] for zone in fleet.zones]
        if max((each.max() for each in by_zone), default=0) <= _HARMLESS_LEVEL:
            continue
        allocated = np.concatenate(by_zone)
        for pools in fleet.pools:
            totals = np.bincount(pools.of_node, allocated)
            level = max(totals.sum() / pools.servers.sum() + _SLACK, _HARMLESS_LEVEL)
            # Pool 0 is that of the ordinary nodes.
            over = np.append(0, totals[1:] / np.maximum(pools.servers[1:], 1) - level)
            if over.max() > 0:
                yield over.clip(min=0)[pools.of_node]


def _room_in(state: ZoneState, demand: Demand, means: Floats, has_devices: Flags) -> Room:
    requests = demand.requests
    wanted = [resource for resource, amount in enumerate(requests) if amount]
    after = list(state.allocated)
    for resource in wanted:
        after[resource] = after[resource] + requests[resource] * state.per_allocatable[resource]

    levels = [max(mean + _SLACK, _HARMLESS_LEVEL) for mean in means.tolist()]
    # Full CPUs strand memory only as far as pods ask for any.
    levels[_CPU] = max(levels[_CPU], 1 - means[_MEMORY])
    if not state.policy.consolidate:
        # What small pods use is least known, and gathering them gains next to nothing.
        levels[_PODS] = means[_PODS] + _SLACK

    has_devices = has_devices | (state.response.gpus > 0)
    is_equipped = has_devices.any()
    takes_reserve, stranded = np.zeros(len(has_devices), bool), np.zeros(len(has_devices))
    for resource in wanted:
        takes_reserve |= after[resource] > 1 - RESERVE_SHARE + _TOLERANCE
        other = after[_MEMORY if resource == _CPU else _CPU]
        stranded = np.maximum(stranded, _out_of_step(after[resource], other, levels[resource]))
        if is_equipped and resource in (_CPU, _MEMORY):
            # Devices are dear and few nodes have any, so these are kept emptier than the rest.
            gpus = 1 - (state.free_gpus - demand.requested_gpus) * state.response.per_gpu
            ahead = _out_of_step(
                after[resource], gpus * (state.response.gpus > 0), means[resource] / 2 + _SLACK
            )
            stranded = np.maximum(stranded, has_devices * ahead)
    return Room(takes_reserve, stranded)


def _out_of_step(taken: Floats, other: Floats, level: float) -> Floats:
    """From the level on, both resources must run out together. Negative where they would."""
    level = min(level, 1.0)
    return taken - (level + _TOLERANCE) - (1 - level) * other
