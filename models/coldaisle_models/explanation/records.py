"""A decision in brief. The extender stores it on an Event, and the plugin prints it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime

from coldaisle_models.placement.decide import Rule
from coldaisle_models.support.schema import Schema

Figure = Annotated[float, AfterValidator(lambda value: round(value, 4) + 0.0)]

InletCause = Literal["PushesOver", "HeatsHotInlet", "OwnInletHot", "SensorSilent"]
Basis = Literal["LowestCost", "OnlyNode", "LeastBad", "Exploration", "Refused", "NoNode"]
Setback = Literal["Barred", Rule, "Cost", "Tie"]


class RedlineBreach(Schema):
    cause: InletCause
    inlet: str
    """The node or sensor whose inlet it is."""
    redline_celsius: Figure
    over_kelvin: Figure
    """With the pod. Below 0 where the inlet was over and has not cooled enough since."""
    added_kelvin: Figure
    """The pod's part in that."""


class RackCapBreach(Schema):
    rack: str
    cap_watts: Figure
    over_watts: Figure
    """With the pod. Below 0 where the rack was over and has not fallen enough since."""


class CeilingBreach(Schema):
    ceiling: Figure
    utilization: Figure
    """With the pod: the larger of requests and use."""
    missing_gpus: Figure | None = None


class Candidate(Schema):
    """One node, as a place for the pod. Watts and kelvin are predicted."""

    node: str
    zone: str | None = None
    rack: str | None = None
    cost_watts: Figure
    """What nodes are ranked by: the sum of the server's, the cooling's and the penalty's watts."""
    server_watts: Figure | None = None
    """Absent where the cost is borrowed from other nodes, for lack of a power curve."""
    cooling_watts: Figure | None = None
    has_power_model: bool = True
    """Otherwise the watts are those of a generic server."""
    has_plant: bool = True
    """Otherwise the cooling watts are the least that any plant is likely to draw."""
    penalty_watts: Figure = 0.0
    """The prices of headroom and of requests that stay idle. No meter would show them."""
    peak_rise_kelvin: Figure | None = None
    """What the pod adds to the zone's hottest inlets. Absent without an inlet model."""
    setback: Setback | None = None
    """The first thing that puts it behind the favourite."""
    redline: RedlineBreach | None = None
    rack_cap: RackCapBreach | None = None
    ceiling: CeilingBreach | None = None

    @property
    def breaks_a_limit(self) -> bool:
        return bool(self.redline or self.rack_cap or self.ceiling)


class BarredCounts(Schema):
    """Each barred node counts once, under the firmest limit that it breaks."""

    redline: int = 0
    rack_cap: int = 0
    ceiling: int = 0

    @property
    def total(self) -> int:
        return self.redline + self.rack_cap + self.ceiling


class Placement(Schema):
    format_version: Literal[1] = 1
    decided_at: AwareDatetime
    requested_cores: Figure
    busy_cores: Figure
    """What the pod is expected to use."""
    requested_gpus: Figure = 0.0
    offered_nodes: int
    barred_nodes: BarredCounts
    basis: Basis
    """How the favourite was chosen, or why there is none."""
    favourite: Candidate | None = None
    runners_up: tuple[Candidate, ...] = ()
    """The next best, and the cheapest if something else held it back."""
    barred: tuple[Candidate, ...] = ()
    """The cheapest under each limit."""
    actual: Candidate | None = None
    """The node that the pod is on, where that is not the favourite."""
