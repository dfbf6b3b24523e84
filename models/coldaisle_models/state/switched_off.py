"""Which of a zone's nodes are off just now, and what they draw."""

from typing import NamedTuple

import numpy as np

from coldaisle_models.hall.stopped import MOST_STANDBY_SHARE, STANDBY_SHARE
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.state.node_rows import STATE_CODES, NodeRows
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.arrays import Flags, Floats


class SwitchedOff(NamedTuple):
    stopped: Flags
    """The node is off, or soon will be."""
    feels_stopped: Flags
    """The inlets show none of its heat: it is off, or has only just been started."""
    is_unread: Flags
    """Either holds, so its own readings say nothing of the aisle or of its load."""
    standby_watts: Floats


def switched_off(
    physics: ZonePhysics, nodes: NodeRows, readings: dict[str, Floats], curves: Floats
) -> SwitchedOff:
    """By their state, or by their meter where someone else has stopped them."""
    stopping, stopped, starting = (
        nodes["state"] == STATE_CODES[each]
        for each in (NodeState.STOPPING, NodeState.STOPPED, NodeState.STARTING)
    )
    meters = readings["power_watts"]
    on_standby = (meters < MOST_STANDBY_SHARE * curves[:, 0]) & ~(readings["cpu_utilization"] > 0)
    # A generic curve is no evidence: a frugal server may idle that far below it.
    if physics.power:
        is_empty = physics.is_server & (nodes["workload_pods"] < 1)
        stopped |= on_standby & is_empty & ~starting & ~physics.distrusted_meter
    unmetered = STANDBY_SHARE * (curves[:, -1] + physics.gpu_span_watts)
    standby_watts = np.where(on_standby & stopped, meters, np.minimum(unmetered, curves[:, 0]))
    return SwitchedOff(
        stopped | stopping, stopped | starting, stopped | stopping | starting, standby_watts
    )
