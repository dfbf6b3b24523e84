"""What the planner is given."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.snapshot import NodeState

WARM_UP_SECONDS = 180.0
"""After a node is Ready, for its device plugins to register and its passing taints to go."""


class Spread(Enum):
    """How a workload's replicas are kept apart."""

    NONE = auto()
    SOFT = auto()
    """By placement's own rules."""
    ONE_PER_NODE = auto()
    """By a required anti-affinity, a host port or a hard spread over host names."""


@dataclass(frozen=True, slots=True)
class PowerPod:
    """A pod of any scheduler that must be gone before its node stops. DaemonSets' are not."""

    demand: Demand
    started_at: float
    may_move: bool = False
    """Rebalancing would evict it, once it is old enough and its budgets allow."""
    will_finish: bool = False
    """It runs to completion, as a Job's pod does."""
    owner: str | None = None
    spread: Spread = Spread.NONE


@dataclass(frozen=True, slots=True)
class PowerNode:
    state: NodeState = NodeState.RUNNING
    since: float = 0.0
    """When it was last started or stopped. Draining does not change this."""
    obstacle: str | None = None
    """Why it must not be stopped, in one word such as NoNodePower or ControlPlane."""
    is_usable: bool = True
    """It is ready, and nobody else has cordoned it. Of a stopped node: it may be started."""
    unready_since: float | None = None
    """When it failed by itself, if it is meant to be on and is not ready."""
    kind: str = ""
    """Nodes of one kind can stand in for each other: they have the same taints, architecture,
    extended resources and labels that pods select. Their sizes may differ."""
    domains: Collection[str] = ()
    """As key=value, its labels over which some pod must be spread, but for the host name."""
    boot_seconds: float | None = None
    """What its last start took."""
    pods: Sequence[PowerPod] = ()


@dataclass(frozen=True, slots=True)
class WaitingPod:
    """A pod of any scheduler that has been found unschedulable."""

    name: str
    demand: Demand
    nodes: Collection[str]
    """Those on which it would fit as they are, if all were on and without Coldaisle's taints."""
    owner: str | None = None
    spread: Spread = Spread.NONE
    refused_at: float = math.inf
    """When its scheduler first said so. Not every scheduler does."""


@dataclass(frozen=True)
class PowerSnapshot:
    now: float
    fleet: Fleet
    nodes: Mapping[str, PowerNode]
    """A server that is missing here is neither switched nor counted on."""
    waiting: Sequence[WaitingPod] = ()
    holds: Mapping[str, str] = field(default_factory=dict)
    """By zone, a reason to stop nothing that the fleet does not show, such as a broken watch."""
