"""How a node stands in being switched, and how that and a zone's saving are worded."""

from pydantic import AwareDatetime

from coldaisle_cluster.node_power.steps import has_failed
from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.resources.zone_power import PowerStatus
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.schema import Schema
from coldaisle_models.support.text import counted

_AWAY = (NodeState.STOPPING, NodeState.STOPPED, NodeState.STARTING)


class PowerStep(Schema):
    """The status of a node's NodePower or, for one who may not read that, its taint."""

    state: NodeState
    since: AwareDatetime | None = None
    reason: str | None = None
    message: str | None = None
    has_failed: bool = False
    is_out: bool = False
    """It has been switched off, or is on its way there or back. Its inlet then says nothing of the
    aisle, and no reading is due."""

    @classmethod
    def of(cls, node: NodeInfo, power: NodePower | None) -> "PowerStep | None":
        """None for a node that is not switched."""
        if power is None:
            state = node.power_state
            return None if state is NodeState.RUNNING else cls(state=state, is_out=state in _AWAY)
        status = power.status
        return cls(
            state=power.state,
            since=status.since,
            reason=status.reason,
            message=status.message,
            has_failed=has_failed(power),
            is_out=power.state in _AWAY or (power.state is NodeState.FAILED and node.is_down),
        )


class ZoneSaving(Schema):
    """The operator's estimates, for the whole facility."""

    stopped_nodes: int
    saved_watts: float
    saved_kwh: float
    unneeded_nodes: int
    further_watts: float
    """What stopping those would save besides."""

    @classmethod
    def of(cls, power: PowerStatus) -> "ZoneSaving":
        return cls(
            stopped_nodes=power.stopped_nodes,
            saved_watts=power.saved_watts,
            saved_kwh=power.saved_kwh,
            unneeded_nodes=len(power.stops + power.draining),
            further_watts=power.further_watts,
        )

    def __str__(self) -> str:
        said = f"{self.saved_kwh:,.1f} kWh so far"
        if self.stopped_nodes:
            stopped = counted(self.stopped_nodes, "stopped node")
            said += f", and about {self.saved_watts:,.0f} W now from {stopped}"
        if self.unneeded_nodes:
            unneeded = counted(self.unneeded_nodes, "unneeded node")
            said += f". Stopping {unneeded} would save about {self.further_watts:,.0f} W more"
        return said
