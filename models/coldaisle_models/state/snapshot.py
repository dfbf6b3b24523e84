"""What is known about a node at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass

from coldaisle_models.hall.readings import Reading
from coldaisle_models.state.demand import NO_DEMAND, RESOURCES, Demand
from coldaisle_models.state.ledger import Change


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
