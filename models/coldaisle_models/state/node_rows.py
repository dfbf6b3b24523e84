"""A node's snapshot reduced to one row of numbers.

This is the only work that an estimate does node by node. A caller that keeps the rows repeats it
just for the nodes that have changed.
"""

import math
from collections.abc import Sequence
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from coldaisle_models.hall.readings import POSSIBLE, STALE_SECONDS
from coldaisle_models.state.demand import RESOURCES
from coldaisle_models.state.ledger import seen_until
from coldaisle_models.state.snapshot import NodeSnapshot, NodeState

NodeRows = NDArray[np.void]

STATE_CODES = {state: code for code, state in enumerate(NodeState)}

_CORES_AND_GPUS = (float, 2)
ROW = np.dtype(
    [
        # Fresh values. NaN is unknown.
        *((field, float) for field in POSSIBLE),
        # Of the latest reading, however old.
        ("observed_at", float),
        ("last_inlet_celsius", float),
        ("own_redline_celsius", float),
        ("workload_pods", float),
        ("pinned_pods", float),
        ("state", np.int8),
        ("allocatable", float, len(RESOURCES)),
        ("requests", float, len(RESOURCES)),
        ("requested_gpus", float),
        # The use that is expected of all the pods, and of those that have not started.
        ("busy", _CORES_AND_GPUS),
        ("unstarted", _CORES_AND_GPUS),
        # The ledger's load that readings of use lack, and that readings of inlets lack.
        ("unseen_by_use", _CORES_AND_GPUS),
        ("unseen_by_inlets", _CORES_AND_GPUS),
        # When time alone would give another row.
        ("good_until", float),
    ]
)

_FADE_STEP_SECONDS = 5.0
_values_of = attrgetter(*POSSIBLE)
_NO_VALUES = (None,) * len(POSSIBLE)


def node_rows(nodes: Sequence[NodeSnapshot], lag_seconds: float, now: float) -> NodeRows:
    return np.array([_row(node, lag_seconds, now) for node in nodes], ROW)


def _row(node: NodeSnapshot, lag_seconds: float, now: float) -> tuple[object, ...]:
    reading, demand = node.reading, node.demand
    is_fresh = reading is not None and reading.is_fresh(now)
    at = seen_until(reading, now)
    unstarted, by_use, by_inlets = [0.0, 0.0], [0.0, 0.0], [0.0, 0.0]
    for change in node.changes:
        for total, share in (
            (unstarted, change.at is None),
            (by_use, change.unseen_by_use(at)),
            (by_inlets, change.unseen_by_inlets(at, lag_seconds)),
        ):
            total[0] += share * change.demand.busy_cores
            total[1] += share * change.demand.busy_gpus

    good_until = math.inf
    if at < now:
        good_until = at + STALE_SECONDS
    elif node.changes or (reading and reading.observed_at >= now):
        good_until = now + _FADE_STEP_SECONDS
    return (
        *(_values_of(reading) if is_fresh else _NO_VALUES),
        reading and reading.observed_at,
        reading and reading.inlet_celsius,
        node.redline_celsius,
        node.workload_pods,
        node.pinned_pods,
        STATE_CODES[node.state],
        node.allocatable,
        demand.requests,
        demand.requested_gpus,
        (demand.busy_cores, demand.busy_gpus),
        unstarted,
        by_use,
        by_inlets,
        good_until,
    )
