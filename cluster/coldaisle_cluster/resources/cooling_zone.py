"""CoolingZone: a zone's limits, and how it stands."""

from coldaisle_cluster.resources.base import Column, Condition, Resource, condition_status
from coldaisle_cluster.resources.rebalancing import RebalancingStatus
from coldaisle_cluster.resources.savings import SavingsStatus
from coldaisle_cluster.resources.zone_power import PowerStatus
from coldaisle_models.advice.records import Advice, Memory
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.schema import Schema

COOLING_INCIDENT = "CoolingIncident"
"""The type of the condition that holds while a zone's cooling has failed."""

OVER_POWER_CAP = "OverPowerCap"
"""The type of the condition that holds while a rack draws more than its cap."""

SUPPLY_ADVISED = "SupplyAdvised"
"""The type of the condition whose reason says why there is no advice, or no raise."""


class CoolingZoneStatus(Schema):
    """How the zone stands, from fresh readings."""

    nodes: int | None = None
    """The nodes and sensors in the zone."""
    reporting_inlets: int | None = None
    """How many of them have a fresh inlet reading."""
    hottest_node: str | None = None
    """The node whose inlet is nearest to its redline, or furthest over it."""
    hottest_inlet_celsius: float | None = None
    """That node's inlet, as measured."""
    supply_celsius: float | None = None
    """The supply air, as measured: the mean of what the nodes report, without the extremes."""
    server_watts: float | None = None
    """The sum of the meters that report."""
    cooling_watts: float | None = None
    """As metered, or else estimated from the plant in spec.cooling. Absent with neither."""
    derived_rack_caps_watts: dict[str, float] | None = None
    """What each rack may draw before an inlet passes its redline, by the learned model, if its
    nodes take load evenly and all else stays as it is. At most its draw at full load."""
    rack_watts: dict[str, float] | None = None
    """What each rack with a power cap draws: its meters, and the power model for nodes without."""
    rebalancing: RebalancingStatus | None = None
    """What is moved, and what was."""
    power: PowerStatus | None = None
    """Which nodes are switched, or would be. Absent without `spec.power`."""
    advice: Advice | None = None
    """The advised supply air. The SupplyAdvised condition says why there is none, or no raise."""
    advice_memory: Memory | None = None
    """What the advice and the watch for cooling incidents keep across a restart."""
    savings: SavingsStatus | None = None
    """What has been saved since spec.verify.changedAt."""
    conditions: tuple[Condition, ...] = ()
    """What needs attention."""

    @property
    def failed_units(self) -> tuple[str, ...]:
        """Those that the open incident names. The others still give pods somewhere to go."""
        incident = self.advice_memory.open_incident if self.advice_memory else None
        return incident.units if incident else ()

    @property
    def in_incident(self) -> bool:
        return any(
            each.type == COOLING_INCIDENT and each.status == "True" for each in self.conditions
        )


class CoolingZone(Resource):
    """The limits of the zone with the same name. A zone without one is placed with the defaults."""

    plural = "coolingzones"
    short_name = "cz"
    columns = (
        Column("Nodes", "integer", ".status.nodes"),
        Column("Redline", "number", ".spec.redlineCelsius"),
        Column("Hottest", "number", ".status.hottestInletCelsius"),
        Column("At", "string", ".status.hottestNode"),
        Column("Supply", "number", ".status.supplyCelsius"),
        Column("Advised", "number", ".status.advice.supplyCelsius"),
        Column("Watts", "number", ".status.serverWatts"),
        Column("Incident", "string", condition_status(COOLING_INCIDENT)),
        Column("Reporting", "integer", ".status.reportingInlets", is_wide=True),
        Column("Cooling", "number", ".status.coolingWatts", is_wide=True),
        Column("Rebalancing", "string", ".spec.rebalancing.mode", is_wide=True),
        Column("Power", "string", ".spec.power.mode", is_wide=True),
        Column("Stopped", "integer", ".status.power.stoppedNodes", is_wide=True),
        Column("Strict", "boolean", ".spec.strict", is_wide=True),
        Column("Paused", "boolean", ".spec.paused", is_wide=True),
        Column("Age", "date", ".metadata.creationTimestamp"),
    )

    spec: ZonePolicy = ZonePolicy()
    status: CoolingZoneStatus = CoolingZoneStatus()

    @property
    def standstill(self) -> str | None:
        """Why no pod may be moved in the zone, as a reason for a condition or an Event."""
        if self.status.in_incident and not self.status.failed_units:
            return COOLING_INCIDENT
        return "Paused" if self.spec.paused else None
