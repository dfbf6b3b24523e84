"""A CoolingZone's moves. This is all that the rebalancer remembers, so a restart loses nothing."""

from enum import StrEnum

from pydantic import AwareDatetime

from coldaisle_models.rebalancing.moves import Purpose
from coldaisle_models.support.schema import Schema


class Phase(StrEnum):
    PLANNED = "Planned"
    REFUSED = "Refused"
    ABANDONED = "Abandoned"
    EVICTED = "Evicted"
    LANDED = "Landed"
    LANDED_BACK = "LandedBack"
    NOT_REPLACED = "NotReplaced"


class MoveStatus(Schema):
    """The eviction of one pod."""

    namespace: str
    """The pod's namespace."""
    pod: str
    """The pod's name."""
    uid: str
    """The pod's UID."""
    owner_uid: str
    """The UID of its controller."""
    newest_replica_at: AwareDatetime
    """When the controller last made a pod. A later one is the replacement."""
    source: str
    """The node that it leaves."""
    destination: str
    """Where its replacement is expected."""
    purpose: Purpose
    """Relieve an inlet over its redline, Save power, or Consolidate."""
    predicted_watts: float
    """The server and cooling power saved. Cooler inlets count only where warmer air surely pays."""
    predicted_kelvin: float
    """How far the hottest inlets of the zone fall."""
    phase: Phase = Phase.PLANNED
    """How far it has come. LandedBack means on its source, or on a node that is no better."""
    landed_on: str | None = None
    """Where its replacement runs."""


class Level(Schema):
    """How a zone stands, from its readings."""

    facility_watts: float
    """Server and cooling power, with the supply air raised as far as surely pays."""
    peak_kelvin: float
    """A smooth maximum of the measured inlets over their redlines, minus the supply air."""


class BatchStatus(Schema):
    """Moves that were made together."""

    started_at: AwareDatetime
    """When the first eviction was about to be asked for."""
    moves: tuple[MoveStatus, ...]
    """In order."""
    before: Level | None = None
    """The zone at the start."""
    settles_at: AwareDatetime | None = None
    """When the next batch may start. Absent while a move is in flight."""
    misses: int = 0
    """Batches in a row whose moves all went wrong. Each doubles the wait for the next."""
    predicted_watts: float | None = None
    """The sum over the pods that were evicted, once the batch has settled."""
    predicted_kelvin: float | None = None
    """The same for the hottest inlets."""
    measured_watts: float | None = None
    """The fall from before the batch to after it settled, whatever else changed meanwhile."""
    measured_kelvin: float | None = None
    """The same for the hottest inlets."""


class Cooldown(Schema):
    """A workload that is left alone."""

    owner_uid: str
    """The UID of its controller."""
    until: AwareDatetime
    """When its pods may move again."""
    misses: int = 0
    """Its moves in a row that went wrong. Each lengthens the wait."""
    newest_replica_at: AwareDatetime | None = None
    """Set if its last pod was not replaced. No other leaves until it has a pod newer than this."""


class RestingNode(Schema):
    """A node that took a moved pod, and gives none up but to relieve an inlet."""

    node: str
    """Its name."""
    until: AwareDatetime
    """When its pods may move again."""


class Obstacle(Schema):
    """A reason why pods cannot move."""

    reason: str
    """As one CamelCase word."""
    pods: int
    """How many of the zone's pods it applies to. A pod can have several."""


class PlanStatus(Schema):
    """What is worth moving. The whole plan is judged, and then made a batch at a time."""

    planned_at: AwareDatetime
    """When the cluster was read."""
    next_batch: tuple[MoveStatus, ...] = ()
    """What Evict does first."""
    moves: int = 0
    """The length of the plan, which looks a limited number of batches ahead."""
    predicted_watts: float = 0.0
    """What all of its moves save."""
    uncertainty_watts: float = 0.0
    """How far that may be off."""
    obstacles: tuple[Obstacle, ...] = ()
    """Why other pods were not considered."""


class RebalancingStatus(Schema):
    """What is moved, and what was."""

    plan: PlanStatus | None = None
    """Absent while the Rebalancing condition gives a reason not to plan."""
    last_batch: BatchStatus | None = None
    """The batch that is under way, or the latest."""
    previous_batch: BatchStatus | None = None
    """The one before."""
    cooldowns: tuple[Cooldown, ...] = ()
    """Workloads that were moved lately."""
    resting_nodes: tuple[RestingNode, ...] = ()
    """Nodes that were moved to lately."""
    idle_nodes: tuple[str, ...] = ()
    """With consolidate, the empty nodes that may be powered off. One that leaves this list is
    wanted again."""
