"""Keeps every resource usable while load gathers on the best nodes.

Only CPUs and GPUs make heat, so the objective alone would use up a node's memory or pod slots and
strand the rest of it. A node may therefore fill a resource up to a level, and past that level only
in step with the resource that would be stranded. Nor may the objective fill a whole availability
zone, or all of a few large nodes, since some pods can run nowhere else. All amounts are shares of
what is allocatable.

A level is 60%, or 10 points over the mean of the offered nodes. That of CPU is a share of the
ceiling, and is higher while pods ask for little memory. Pod slots have the floor of 60% only with
`consolidate`. On a node with GPUs or other scarce devices, CPU and memory also have a level of 10
points over half the mean, past which they keep in step with the GPUs.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coldaisle_models.state.demand import RESOURCES, Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags, Floats, Indexes

_TOLERANCE = 1e-9

_RESERVES = 1 - np.array([0.05, 0.01]) + _TOLERANCE
"""Every node keeps 5% of each resource free for the pod of a new DaemonSet, or failing that 1%."""

LAST_RESERVE = len(_RESERVES)

_SLACK = 0.1
"""A level is at least this far above the mean, so that load can still gather."""

_POOL_SLACK = 0.02
"""The same for many nodes together, among which load can gather anyway."""

_PACKING_SLACK = 0.2
"""How much further out of step a node may be while the zone has whole nodes to spare."""

_HARMLESS_LEVEL = 0.6
"""A node that is no fuller than this in any one resource still takes most shapes of pod."""

_CPU, _MEMORY, _STORAGE, _PODS = range(4)
"""The rows of `ZoneState.allocated`."""


class Room(NamedTuple):
    """One value for each node in question."""

    takes_reserve: Indexes
    """How many of the two reserves the pod would take."""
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
    return Room(fleet.take((each.takes_reserve for each in rooms), numbers, 1), stranded)


def _overfull_pools(fleet: Fleet) -> Iterator[Floats]:
    """For each node, how far its availability zone, and its class of size, are over their level."""
    for resource in (_CPU, _MEMORY):
        by_zone = [zone.allocated[resource] for zone in fleet.zones]
        if max((each.max() for each in by_zone), default=0) <= _HARMLESS_LEVEL:
            continue
        allocated = np.concatenate(by_zone)
        for pools in fleet.pools:
            totals = np.bincount(pools.of_node, allocated)
            servers = pools.servers
            if any(zone.policy.power for zone in fleet.zones):
                servers = servers - np.bincount(pools.of_node, fleet.per_node(lambda z: z.stopped))
            level = max(totals.sum() / servers.sum() + _POOL_SLACK, _HARMLESS_LEVEL)
            # Pool 0 is that of the ordinary nodes.
            over = np.append(0, totals[1:] / np.maximum(servers[1:], 1) - level)
            if over.max() > 0:
                yield over.clip(min=0)[pools.of_node]


def _room_in(state: ZoneState, demand: Demand, means: Floats, has_devices: Flags) -> Room:
    requests, ceiling = demand.requests, state.policy.utilization_ceiling
    wanted = [resource for resource, amount in enumerate(requests) if amount]
    after, fullest = list(state.allocated), np.zeros(len(has_devices))
    for resource in wanted:
        after[resource] = after[resource] + requests[resource] * state.per_allocatable[resource]
        fullest = np.maximum(fullest, after[resource])

    levels = [min(max(mean + _SLACK, _HARMLESS_LEVEL), 1.0) for mean in means.tolist()]
    # Full CPUs strand memory only as far as pods ask for any.
    levels[_CPU] = max(levels[_CPU], 1 - means[_MEMORY])
    if not state.policy.consolidate:
        # What small pods use is least known, and gathering them gains next to nothing.
        levels[_PODS] = min(means[_PODS] + _SLACK, 1.0)

    stranded = np.zeros(len(has_devices))
    for resource in wanted:
        # CPUs run out at the ceiling.
        other, end = (_MEMORY, ceiling) if resource == _CPU else (_CPU, 1.0)
        ahead = _out_of_step(after[resource], after[other], levels[resource], end)
        stranded = np.maximum(stranded, ahead)
    if state.policy.power and (state.stopped | state.draining).any():
        stranded = np.maximum(stranded - _PACKING_SLACK, 0.0)

    has_gpus = state.physics.gpus > 0
    if (is_equipped := has_devices | has_gpus).any():
        # Devices are dear and few nodes have any, so these are kept emptier than the rest.
        gpus: Floats = has_gpus - (state.free_gpus - demand.requested_gpus) * state.physics.per_gpu
        for resource in {_CPU, _MEMORY}.intersection(wanted):
            ahead = _out_of_step(after[resource], gpus, means[resource] / 2 + _SLACK)
            stranded = np.maximum(stranded, is_equipped * ahead)
    return Room(_RESERVES.searchsorted(fullest), stranded)


def _out_of_step(taken: Floats, other: Floats, level: float, end: float = 1.0) -> Floats:
    """From the level on, both resources must run out together. Negative where they would.

    The first runs out at `end`, of which `level` is a share.
    """
    return taken - (level * end + _TOLERANCE) - (1 - level) * other
