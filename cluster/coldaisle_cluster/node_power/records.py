"""What a step is decided from, and what it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from coldaisle_cluster.node_power.bmc.interface import BmcError, BmcReport
from coldaisle_cluster.resources import NodePowerStatus


class Goal(Enum):
    RUN = auto()
    STAY = auto()
    """Leave a stopped node stopped, and any other on."""
    DRAIN = auto()
    STOP = auto()


class Intent(NamedTuple):
    goal: Goal
    reason: str
    message: str
    is_confirmed: bool = True
    """False for a stop until a plan that was made after the cordon still agrees."""


class Command(Enum):
    POWER_ON = auto()
    SHUT_DOWN = auto()


class Step(NamedTuple):
    status: NodePowerStatus
    command: Command | None = None


@dataclass(frozen=True)
class Seen:
    """What the API server and the BMC said just now."""

    now: float
    is_ready: bool
    ready_changed_at: float = -math.inf
    has_our_cordon: bool = False
    cordon_seconds: float = 0.0
    """How long this program has seen that cordon."""
    was_uncordoned: bool = False
    """Somebody has lifted that cordon."""
    is_cordoned_by_others: bool = False
    pods: Sequence[str] = ()
    """Those that would be lost with the node. DaemonSets' and static pods are not."""
    daemon_revisions: tuple[str, ...] = ()
    bmc: BmcReport | BmcError | None = None
    """None if `needs_bmc` says that it need not be asked."""
    grace_seconds: float = math.inf
    """The BMC's own limit on a shutdown."""

    @property
    def is_off(self) -> bool:
        """Only the BMC and the Node together are believed."""
        return isinstance(self.bmc, BmcReport) and not self.bmc.is_on and not self.is_ready
