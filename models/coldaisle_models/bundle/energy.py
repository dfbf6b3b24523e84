"""What a bundle knows of how temperature changes the power of servers and of cooling.

Each fit is a multivariate normal posterior over the parameters that `physics` gives a meaning.
"""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, model_validator

from coldaisle_models.support.schema import Schema

SERVER_PARAMETERS = 9
PLANT_PARAMETERS = 8
RECENT_HOURS = 14 * 24
"""The weather of so many hours is taken to go on."""


class Estimate(Schema):
    """A learned figure with its 95% interval."""

    value: float
    """The most likely value."""
    low: float
    """The interval's lower end."""
    high: float
    """Its upper end."""


class Posterior(Schema):
    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]

    def check_size(self, size: int) -> None:
        if {len(self.mean), len(self.covariance), *map(len, self.covariance)} != {size}:
            raise ValueError(f"the posterior should have {size} parameters")


class ServerSummary(Schema):
    """How the power of one type of server follows its inlet."""

    hardware: str | None = None
    """The type. Absent for the nodes that name none."""
    busy_watts_per_kelvin: Estimate | None = None
    """For a busy node at its usual inlet. Absent while the readings cannot tell, in which case a
    typical server stands in."""


class ServerFit(Schema):
    summary: ServerSummary
    posterior: Posterior

    @model_validator(mode="after")
    def _fits_the_model(self) -> Self:
        self.posterior.check_size(SERVER_PARAMETERS)
        return self


class NoSlope(StrEnum):
    NO_SUPPLY_READING = "NoSupplyReading"
    NEVER_MOVED = "NeverMoved"
    FOLLOWS_LOAD = "FollowsLoad"
    TOO_NOISY = "TooNoisy"

    @property
    def message(self) -> str:
        return {
            NoSlope.NO_SUPPLY_READING: "the supply air is not measured",
            NoSlope.NEVER_MOVED: "the set point has hardly moved",
            NoSlope.FOLLOWS_LOAD: "the supply air follows load or weather",
            NoSlope.TOO_NOISY: "the readings are too few or too noisy",
        }[self]


class PlantSummary(Schema):
    """What `cooling_watts` shows of the plant, at its usual supply air and weather."""

    hours: int
    """How many hours it was learned from."""
    fixed_watts: Estimate
    """The part that does not follow the servers."""
    watts_per_server_watt: Estimate
    """What each watt of heat adds."""
    saved_watts_per_kelvin: Estimate | None = None
    """What a kelvin of warmer supply air saves in cooling, at the usual heat."""
    no_slope_reason: NoSlope | None = None
    """Why that is absent."""


Hour = tuple[float, float, float | None, float | None, float]
"""Its start in Unix seconds, and its mean server watts, supply °C, outdoor °C and cooling watts."""


class PlantFit(Schema):
    summary: PlantSummary
    posterior: Posterior
    usual_heat_watts: Annotated[float, Field(gt=0)]
    usual_supply_celsius: float | None = None
    weather_kelvin: Annotated[tuple[float, ...], Field(min_length=1)] = (0.0,)
    """Quantiles of the recent outdoor temperature, less the mean of all the hours."""
    hours: tuple[Hour, ...] = ()
    """The evidence. The next training goes on from it, as it outlasts the operator's history."""

    @property
    def recent_outdoor_celsius(self) -> list[float]:
        """Of each hour that has one."""
        return [hour[3] for hour in self.hours[-RECENT_HOURS:] if hour[3] is not None]

    @model_validator(mode="after")
    def _fits_the_model(self) -> Self:
        self.posterior.check_size(PLANT_PARAMETERS)
        return self
