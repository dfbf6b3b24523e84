"""What is known about a node at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from coldaisle_models.hall.readings import Reading
from coldaisle_models.state.demand import NO_DEMAND, RESOURCES, Demand
from coldaisle_models.state.ledger import Change


class NodeState(StrEnum):
    """Where a node is in being switched. This is a NodePower's `status.state`."""

    RUNNING = "Running"
    DRAINING = "Draining"
    """It is being emptied, and takes a pod only if no other node can."""
    STOPPING = "Stopping"
    STOPPED = "Stopped"
    STARTING = "Starting"
    FAILED = "Failed"
    """It did not stop or start when it was asked to."""


@dataclass(frozen=True, slots=True)
class NodeSnapshot:
    reading: Reading | None = None
    """The latest reading, however old."""
    demand: Demand = NO_DEMAND
    """That of all the pods that are on the node or on their way to it."""
    changes: Sequence[Change] = ()
    """The node's part of the ledger."""
    workload_pods: int = 0
    """The pods that would have to move before the node could be powered off."""
    redline_celsius: float | None = None
    """The node's own redline, if it has one."""
    allocatable: Sequence[float] = (0.0,) * len(RESOURCES)
    """How much of each of `RESOURCES` pods may request. 0 is unknown."""
    state: NodeState = NodeState.RUNNING
    pinned_pods: int = 0
    """Those of `workload_pods` that can never be evicted, and do not run to completion."""
