"""What the planner answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from coldaisle_models.node_power.memory import Memory


class Cause(StrEnum):
    """Why a node is started."""

    PENDING_POD = "PendingPod"
    RESERVE = "Reserve"
    SPREADING = "Spreading"
    TURN = "Turn"
    """It has been off for so long that it may have died unseen."""
    CHEAPER = "Cheaper"
    """It will take the place of a node that costs more."""


class Stay(StrEnum):
    """Why a node is not stopped now, besides its own obstacle and the zone's hold."""

    NEEDED = "Needed"
    RESERVE = "Reserve"
    SPREADING = "Spreading"
    NEEDED_SOON = "NeededSoon"
    """It would not stay off long enough to repay its boot."""
    UNMOVABLE_PODS = "UnmovablePods"
    RECENTLY_MOVED_PODS = "RecentlyMovedPods"
    RECENTLY_STARTED = "RecentlyStarted"
    STOPPED_TOO_OFTEN = "StoppedTooOften"
    UNUSABLE = "Unusable"
    NOT_EMPTY = "NotEmpty"
    NOT_IDLE_YET = "NotIdleYet"
    OTHERS_STOPPING = "OthersStopping"


class Hold(StrEnum):
    """Why a whole zone stops nothing."""

    NOT_CONSOLIDATING = "NotConsolidating"
    PAUSED = "Paused"
    COOLING_INCIDENT = "CoolingIncident"
    STALE_DATA = "StaleData"
    PENDING_PODS = "PendingPods"
    FAILING_NODES = "FailingNodes"


class Start(NamedTuple):
    node: str
    cause: Cause
    pod: str | None = None
    """The first pod that waits for it."""


@dataclass(frozen=True)
class PowerPlan:
    """For one zone. It is the same in Recommend and in Switch."""

    starts: tuple[Start, ...]
    stops: tuple[str, ...]
    """The empty nodes to cordon and shut down now."""
    draining: tuple[str, ...]
    """All the other nodes that are on and not needed. New pods should avoid them."""
    staying: Mapping[str, str]
    """For each node that is on and not among `stops`, a `Stay`, a `Hold` or its obstacle."""
    hold: str | None
    saved_watts: float
    """The facility power that the stopped nodes save now."""
    further_watts: float
    """What `stops` and `draining` will save besides."""
    has_forecast: bool
    memory: Memory
    """For the next plan."""
