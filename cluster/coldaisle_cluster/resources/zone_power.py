"""A CoolingZone's `status.power`. It reads the same in Recommend as in Switch."""

from coldaisle_models.support.schema import Schema

SWITCHING = "Switching"
"""The type of the condition that says whether the zone does what its power mode asks."""

MOST_NAMES = 200


class PlannedStart(Schema):
    """A node that is started."""

    node: str
    """Its name."""
    reason: str
    """Why, as one CamelCase word."""
    pod: str | None = None
    """The first pod that waits for it."""


class Staying(Schema):
    """A reason why nodes are not stopped now."""

    reason: str
    """As one CamelCase word."""
    count: int
    """How many nodes it applies to."""
    nodes: tuple[str, ...] = ()
    """The first 200 of them."""


class PowerStatus(Schema):
    """What is switched next, and what that saves. Watts are estimates for the whole facility."""

    stops: tuple[str, ...] = ()
    """The empty nodes that Switch stops now."""
    draining: tuple[str, ...] = ()
    """The other nodes that are not needed. Switch empties them, and then stops them."""
    starts: tuple[PlannedStart, ...] = ()
    """The nodes that are started now."""
    staying: tuple[Staying, ...] = ()
    """Why each node that is on, and not among `stops`, is not stopped now."""
    stopped_nodes: int = 0
    """How many nodes are off."""
    saved_watts: float = 0.0
    """What they save now."""
    further_watts: float = 0.0
    """What `stops` and `draining` will save besides."""
    saved_kwh: float = 0.0
    """What stopped nodes have saved so far, while the operator ran."""
    has_forecast: bool = False
    """The reserve follows a forecast. Until then it is `reserveShare`."""

    def by_node(self) -> dict[str, str]:
        """Stop, Drain, Start, or why the node stays on."""
        plans = {node: each.reason for each in self.staying for node in each.nodes}
        plans |= dict.fromkeys(self.draining, "Drain") | dict.fromkeys(self.stops, "Stop")
        return plans | {each.node: "Start" for each in self.starts}
