"""What energy and cost rest on that no telemetry shows."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from coldaisle_models.hall.readings import POSSIBLE
from coldaisle_models.policy.cooling import PAPERS_COP, Cooling, Plant

_WARMEST_CELSIUS = 45.0
"""A higher figure is in Fahrenheit."""

_Coefficient = Annotated[float, Field(ge=0, le=100)]
_Curve = tuple[_Coefficient, _Coefficient, Annotated[float, Field(ge=0.01, le=100)]]
_Supply = Annotated[float, Field(ge=POSSIBLE["supply_celsius"][0], le=_WARMEST_CELSIUS)]


class Assumptions(BaseModel):
    """They hold for each zone."""

    model_config = ConfigDict(allow_inf_nan=False, frozen=True, use_attribute_docstrings=True)

    price_per_kwh: float = Field(default=0.15, ge=0, le=1e6)
    currency: str = Field(default="USD", min_length=1, max_length=12)
    """Only a label."""
    plant: Plant | None = None
    cop_curve: _Curve | None = None
    """The coefficients of T², T and 1 in the cooling's coefficient of performance."""
    fan_watts: float = Field(default=0.0, ge=0, le=1e8)
    """What the cooling units' fans draw, whatever the supply air."""
    supply_celsius: _Supply | None = None
    """Today's supply air, where it is not measured."""
    max_supply_celsius: _Supply | None = None
    """The warmest air that the cooling units can supply."""
    node_watts: float | None = Field(default=None, ge=1, le=POSSIBLE["power_watts"][1])
    """What a node without a working meter draws."""

    @property
    def cooling(self) -> Cooling:
        quadratic, linear, constant = self.cop_curve or PAPERS_COP
        return Cooling(
            plant=Plant.PAPER if self.cop_curve else self.plant,
            cop_quadratic=quadratic,
            cop_linear=linear,
            cop_constant=constant,
            fan_watts=self.fan_watts,
        )

    def is_default(self, field: str) -> bool:
        """A value that was given is no default, even if it equals that."""
        return field not in self.model_fields_set
