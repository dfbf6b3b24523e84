"""What a zone's cooling draws: as its meter shows, as the user states, or as any plant might."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from coldaisle_models.bundle.energy import PlantFit
from coldaisle_models.policy.cooling import PAPERS_COP, Cooling, Plant
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.draws import DRAWS, departures

Basis = Literal["meter", "stated", "unknown"]

SUPPLY_CELSIUS = np.arange(0.0, 60.5, 0.5)
"""Where plants are tabulated. Below freezing the papers' curve would turn around."""

_KINDS = {
    Plant.FIXED_WATER: ((0.05, 0.12, 0.3), (2.4, 4, 6), (0, 0, 0.005)),
    Plant.CHILLER: ((0.05, 0.12, 0.2), (3, 4, 6), (0, 0.02, 0.04)),
    Plant.ECONOMISER: ((0.03, 0.04, 0.06), (3.5, 10, 12), (0.08, 0.12, 0.15)),
}
"""The least, the likeliest and the most of: the fixed part as a share of the usual heat, the CoP
at 18 °C, and the share of the rest that a kelvin saves. They are judged, not measured."""
_FREE_COOLING_CELSIUS = 26.0
"""From here on an economiser has nothing left to gain."""
_APPROACH_KELVIN = 10.0
"""Outdoor air this much colder than the supply air does all the cooling, even through water."""
_PAPERS_DRAWS = DRAWS // 10
"""How many of an unknown plant's draws follow the papers' curve."""

_STREAM = 2
_MOST_EXPONENT = 3.0
"""Keeps a learned curve finite far from where it was seen."""


@dataclass(frozen=True, eq=False)
class PlantCurve:
    """Draws of a fixed part plus a cost for each watt of heat."""

    basis: Basis
    """What tells how the supply air changes that cost."""
    fixed_watts: Floats
    """[draw]"""
    per_watt: Floats
    """[draw, supply], at `SUPPLY_CELSIUS`."""

    def per_watt_at(self, supply_celsius: Floats) -> Floats:
        """[draw, case]"""
        position = np.interp(supply_celsius, SUPPLY_CELSIUS, np.arange(len(SUPPLY_CELSIUS)))
        below = np.minimum(position.astype(int), len(SUPPLY_CELSIUS) - 2)
        low, high = self.per_watt[:, below], self.per_watt[:, below + 1]
        return low + (high - low) * (position - below)

    def watts(self, heat_watts: Floats | float, supply_celsius: Floats) -> Floats:
        """[draw, case]"""
        return self.fixed_watts[:, None] + heat_watts * self.per_watt_at(supply_celsius)


def plant_curve(
    cooling: Cooling, fit: PlantFit | None, usual_heat_watts: float, fan_speed: float | None = None
) -> PlantCurve:
    """A meter wins over what is stated. One that has shown no slope still gives the level."""
    stated = _stated(cooling, usual_heat_watts, fan_speed)
    if fit is None:
        return stated
    fixed_watts, per_watt = _learned(fit)
    if fit.summary.no_slope_reason is None:
        return PlantCurve("meter", fixed_watts, per_watt)
    if cooling.plant is Plant.ECONOMISER:
        stated = _in_weather(stated, fit.recent_outdoor_celsius)
    shape = stated.per_watt / stated.per_watt_at(np.array([fit.usual_supply_celsius or 18.0]))
    return PlantCurve(stated.basis, fixed_watts, per_watt * shape)


def exponent_terms(warmer_kelvin: Floats, weather_kelvin: Floats) -> Floats:
    """The logarithm of a learned plant's cost per watt is linear in these, [..., term].

    They are a polynomial in the supply air and the outdoor air, each less its mean. A fit's
    parameters are the fixed part, as a share of the usual heat, and then their weights.
    """
    supply, weather = np.broadcast_arrays(warmer_kelvin, weather_kelvin)
    terms = [*(supply**power for power in range(4)), supply * weather, weather, weather**2]
    return np.stack(terms, axis=-1)


def papers_per_watt() -> Floats:
    """At `SUPPLY_CELSIUS`."""
    return 1 / np.polyval(PAPERS_COP, SUPPLY_CELSIUS)


def _in_weather(economiser: PlantCurve, outdoor_celsius: Sequence[float]) -> PlantCurve:
    """Warmer air gains nothing in the hours in which the cooling is free already."""
    if not outdoor_celsius:
        return economiser
    free_from_celsius = np.array(outdoor_celsius)[:, None] + _APPROACH_KELVIN
    paid_share = (free_from_celsius > SUPPLY_CELSIUS[:-1]).mean(axis=0)
    steps = np.diff(np.log(economiser.per_watt)) * paid_share
    factors = np.exp(np.pad(steps, ((0, 0), (1, 0))).cumsum(axis=1))
    return replace(economiser, per_watt=economiser.per_watt[:, :1] * factors)


def _learned(fit: PlantFit) -> tuple[Floats, Floats]:
    """The mean over recent weather. The draws are linearised, as the posterior was."""
    has_slope = fit.summary.no_slope_reason is None
    warmer = (SUPPLY_CELSIUS - (fit.usual_supply_celsius or 0.0)) * has_slope
    terms = exponent_terms(warmer[:, None], np.array(fit.weather_kelvin))
    mean, errors = np.array(fit.posterior.mean), departures(fit.posterior.covariance, _STREAM)
    per_watt = np.exp(np.minimum(terms @ mean[1:], _MOST_EXPONENT))
    gradient = (per_watt[..., None] * terms).mean(axis=1)
    fixed_watts = (mean[0] + errors[:, 0]) * fit.usual_heat_watts
    return fixed_watts, per_watt.mean(axis=1) + errors[:, 1:] @ gradient.T


def _stated(cooling: Cooling, usual_heat_watts: float, fan_speed: float | None) -> PlantCurve:
    fan_watts = np.full(DRAWS, cooling.fan_watts_at(fan_speed))
    if curve := cooling.cop_curve:
        per_watt: Floats = 1 / np.polyval(curve, SUPPLY_CELSIUS)
        return PlantCurve("stated", fan_watts, np.broadcast_to(per_watt, (DRAWS, len(per_watt))))
    fixed_share, per_watt = _of_kind(cooling.plant) if cooling.plant else _of_any_kind()
    fixed_watts = fan_watts if cooling.fan_watts else fixed_share * usual_heat_watts
    return PlantCurve("stated" if cooling.plant else "unknown", fixed_watts, per_watt)


@cache
def _of_kind(plant: Plant) -> tuple[Floats, Floats]:
    random = np.random.default_rng(_STREAM)
    fixed_share, cop, gain = (random.triangular(a, b, c, DRAWS) for a, b, c in _KINDS[plant])
    limit = _FREE_COOLING_CELSIUS if plant is Plant.ECONOMISER else np.inf
    warmer_kelvin = np.minimum(SUPPLY_CELSIUS, limit) - 18
    return fixed_share, np.exp(-gain[:, None] * warmer_kelvin) / cop[:, None]


@cache
def _of_any_kind() -> tuple[Floats, Floats]:
    draws = np.arange(DRAWS)
    fixed_share, per_watt = (
        np.array(each)[draws % len(_KINDS), draws]
        for each in zip(*map(_of_kind, _KINDS), strict=True)
    )
    fixed_share[:_PAPERS_DRAWS], per_watt[:_PAPERS_DRAWS] = 0.0, papers_per_watt()
    return fixed_share, per_watt
