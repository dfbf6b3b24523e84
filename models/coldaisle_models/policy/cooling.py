"""What it costs to remove the servers' heat."""

from typing import TypeVar

from pydantic import Field

from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.schema import Schema

Number = TypeVar("Number", float, Floats)


class Cooling(Schema):
    """Cooling power is server power / CoP + fan power. At a supply temperature of T °C the
    coefficient of performance is copQuadratic × T² + copLinear × T + copConstant."""

    cop_quadratic: float = Field(default=0.0068, ge=0)
    """The CoP's coefficient of T². The default curve is that of a chilled-water unit."""
    cop_linear: float = Field(default=0.0008, ge=0)
    """The CoP's coefficient of T."""
    cop_constant: float = Field(default=0.458, gt=0)
    """The CoP at 0 °C."""
    fan_watts: float = Field(default=0.0, ge=0)
    """What the cooling units' fans draw at full speed, or where no speed is reported."""
    fan_fixed_share: float = Field(default=0.0, ge=0, le=1)
    """The share of fanWatts that is drawn at any speed. The rest is linear in the speed."""

    def watts(
        self, server_watts: Number, supply_celsius: Number, fan_speed: float | None = None
    ) -> Number:
        """`fan_speed` is a share of full speed."""
        slowed = 0.0 if fan_speed is None else (1 - self.fan_fixed_share) * (1 - fan_speed)
        slope = self.cop_quadratic * supply_celsius + self.cop_linear
        cop = slope * supply_celsius + self.cop_constant
        return server_watts / cop + self.fan_watts * (1 - slowed)
