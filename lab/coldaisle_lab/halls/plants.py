"""What a hall's cooling truly draws, and the weather that it works against."""

import math
from dataclasses import dataclass

import numpy as np

from coldaisle_models.support.arrays import Floats

MEAN_OUTDOOR_CELSIUS = 12.0

_DAY_SECONDS = 86_400.0
_WARMEST_HOUR = 15
_FRONTS = 8
_SHORTEST_DAYS, _LONGEST_DAYS = 2.0, 20.0


@dataclass(frozen=True)
class Plant:
    """A part that is always drawn, and one that follows heat, supply air and weather."""

    fixed_share: float
    """Of the hall's usual heat."""
    cop: float
    """With supply air of 18 °C, in mean weather."""
    gain_per_kelvin: float
    """The share of the second part that a kelvin of warmer supply air saves."""
    weather_per_kelvin: float
    """The share that a kelvin of warmer weather adds."""
    flat_above_celsius: float = math.inf

    def watts(
        self,
        heat_watts: Floats | float,
        usual_heat_watts: float,
        supply_celsius: Floats | float,
        outdoor_celsius: Floats | float = MEAN_OUTDOOR_CELSIUS,
    ) -> Floats:
        cop = self._cop(supply_celsius)
        weather = np.exp(self.weather_per_kelvin * (outdoor_celsius - MEAN_OUTDOOR_CELSIUS))
        return self.fixed_share * usual_heat_watts + heat_watts / cop * weather

    def _cop(self, supply_celsius: Floats | float) -> Floats:
        warmer_kelvin = np.minimum(supply_celsius, self.flat_above_celsius) - 18
        return self.cop * np.exp(self.gain_per_kelvin * warmer_kelvin)


class _PapersPlant(Plant):
    def _cop(self, supply_celsius: Floats | float) -> Floats:
        return np.polyval([0.0068, 0.0008, 0.458], supply_celsius)


PAPER = _PapersPlant(0.0, math.nan, math.nan, 0.0)

PLANTS = {
    "fixed-water": Plant(0.12, 4.0, 0.0, 0.015),
    "chiller": Plant(0.12, 4.0, 0.02, 0.02),
    "economiser": Plant(0.04, 10.0, 0.12, 0.06, flat_above_celsius=26.0),
    "paper": PAPER,
}
"""By the name that `--plant` takes."""


@dataclass(frozen=True)
class Weather:
    """A daily cycle, and fronts that pass in days. It is a function of time alone."""

    seed: int = 0
    mean_celsius: float = MEAN_OUTDOOR_CELSIUS
    daily_kelvin: float = 4.0
    """The amplitude of the daily cycle."""
    fronts_kelvin: float = 3.5
    """The standard deviation of the rest."""

    def celsius(self, unix_seconds: Floats | float) -> Floats:
        random = np.random.default_rng([self.seed, 2])
        periods = np.exp(random.uniform(math.log(_SHORTEST_DAYS), math.log(_LONGEST_DAYS), _FRONTS))
        days = np.asarray(unix_seconds) / _DAY_SECONDS
        waves = np.sin(2 * np.pi * (days[..., None] / periods + random.random(_FRONTS)))
        fronts = self.fronts_kelvin * waves.sum(axis=-1) * math.sqrt(2 / _FRONTS)
        daily = self.daily_kelvin * np.cos(2 * np.pi * (days - _WARMEST_HOUR / 24))
        return self.mean_celsius + daily + fronts
