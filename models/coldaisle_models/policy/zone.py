"""What the user asks of a zone. This is also the CoolingZone's spec."""

from pydantic import ConfigDict, Field, PositiveFloat

from coldaisle_models.policy.advice import AdvicePolicy
from coldaisle_models.policy.cooling import Cooling
from coldaisle_models.policy.power import PowerPolicy
from coldaisle_models.policy.rebalancing import RebalancingPolicy
from coldaisle_models.policy.verify import VerifyPolicy
from coldaisle_models.support.schema import Schema


class ZonePolicy(Schema):
    """The limits and the objective of one zone."""

    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [
                {
                    "rule": "!has(self.power) || (has(self.consolidate) && self.consolidate)",
                    "message": "power needs consolidate: true",
                }
            ]
        }
    )

    redline_celsius: float = Field(default=27.0, ge=10, le=60)
    """The hottest that an inlet may get. A node's annotation can give it its own."""
    margin_kelvin: float = Field(default=2.0, ge=0, le=20)
    """How far below the redline the supply headroom keeps the inlets. Placement ignores it."""
    utilization_ceiling: float = Field(default=0.9, gt=0, le=1)
    """The share of a node's CPUs that may be requested or busy."""
    strict: bool = False
    """When every node is over a limit, leave the pod pending instead of using the least bad."""
    consolidate: bool = False
    """Pack pods onto few nodes instead of spreading them, so that the rest can be powered off."""
    exploration_rate: float = Field(default=0.0, ge=0, le=1)
    """The share of pods that go to a random node among those that keep every limit, so that
    training sees placements that the policy would not choose."""
    rack_power_caps_watts: dict[str, PositiveFloat] = Field(default_factory=dict)
    """The most that a rack may draw, by rack name."""
    max_supply_celsius: float = Field(default=27.0, ge=5, le=60)
    """The warmest air that the cooling units can supply. Cooler inlets save nothing past it."""
    min_supply_celsius: float = Field(default=12.0, ge=5, le=60)
    """The coldest supply air that may be advised. maxSupplyCelsius is the warmest, and wins."""
    fixed_supply_celsius: float | None = Field(default=None, ge=5, le=60)
    """The set point that the cooling units keep without advice. A zone with no supply sensor
    needs it to get advice. By default it is the supply air when the zone was first seen."""
    advice: AdvicePolicy = AdvicePolicy()
    """How the supply air's set point is advised."""
    paused: bool = False
    """Move no pod and withdraw the supply advice. Placement and incident alerts go on."""
    cooling: Cooling = Cooling()
    """What cooling costs in this zone."""
    rebalancing: RebalancingPolicy = RebalancingPolicy()
    """Whether running pods are moved, and how fast."""
    power: PowerPolicy | None = None
    """Whether nodes that are not needed are switched off. It needs consolidate."""
    verify: VerifyPolicy | None = None
    """A change whose saving is to be counted from meters, in status.savings."""

    @property
    def switches_nodes(self) -> bool:
        return self.consolidate and self.power is not None and self.power.mode == "Switch"
