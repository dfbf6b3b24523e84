"""What the user states of a zone's cooling plant. This is `spec.cooling` of a CoolingZone."""

from enum import StrEnum

from pydantic import Field

from coldaisle_models.support.schema import Schema

PAPERS_COP = (0.0068, 0.0008, 0.458)
"""The coefficients of T², T and 1 that the papers take from one chilled-water unit."""


class Plant(StrEnum):
    FIXED_WATER = "FixedWater"
    CHILLER = "Chiller"
    ECONOMISER = "Economiser"
    PAPER = "Paper"


class Cooling(Schema):
    """What cooling costs, as far as `cooling_watts` has not shown it. Name the plant, or give a
    curve: with supply air of T °C, its CoP is copQuadratic × T² + copLinear × T + copConstant."""

    plant: Plant | None = None
    """`FixedWater` gains nothing from warmer air, a `Chiller` whose water follows the air gains a
    little, and an `Economiser` gains much. `Paper` is the curve, even with its defaults."""
    cop_quadratic: float = Field(default=PAPERS_COP[0], ge=0)
    """The CoP's coefficient of T². Three coefficients at their defaults state nothing."""
    cop_linear: float = Field(default=PAPERS_COP[1], ge=0)
    """The CoP's coefficient of T."""
    cop_constant: float = Field(default=PAPERS_COP[2], gt=0)
    """The CoP at 0 °C."""
    fan_watts: float = Field(default=0.0, ge=0)
    """What the cooling units' fans draw at full speed, or where no speed is reported."""
    fan_fixed_share: float = Field(default=0.0, ge=0, le=1)
    """The share of fanWatts that is drawn at any speed. The rest is linear in the speed."""

    @property
    def cop_curve(self) -> tuple[float, float, float] | None:
        """The curve, if one is stated. The API server writes the defaults into every zone."""
        curve = (self.cop_quadratic, self.cop_linear, self.cop_constant)
        is_stated = self.plant is Plant.PAPER or (self.plant is None and curve != PAPERS_COP)
        return curve if is_stated else None

    def fan_watts_at(self, speed: float | None) -> float:
        """`speed` is a share of full speed."""
        slowed = 0.0 if speed is None else (1 - self.fan_fixed_share) * (1 - speed)
        return self.fan_watts * (1 - slowed)
