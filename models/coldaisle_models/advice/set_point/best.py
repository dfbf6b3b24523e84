"""The set point of least total power, as far as the evidence goes."""

from typing import NamedTuple

import numpy as np

from coldaisle_models.physics.total_power import OperatingPoint, TotalPower
from coldaisle_models.support.arrays import Floats

_SPACING_KELVIN = 0.5
_RISK = 0.025
_TOLERATED_LOSS = 0.0005
"""A set point is out if the chance that it loses this share of the total is over that risk."""
_METERED_RISK_WHEN_COLDER = 0.3
"""Colder air endangers nothing, and the meter goes on to show whether it pays."""
_WORTH_A_MOVE = 0.0002
"""The share of the total for which the present set point is left."""
RECOMMENDED_CELSIUS = 18.0
"""The cold end of ASHRAE's recommended range. Colder air may condense water in the room, and has
the coils dry it at a cost that only a meter shows."""


class Best(NamedTuple):
    celsius: float
    """Of those that surely lose nothing, the one that is expected to draw least."""
    likeliest_celsius: float
    """The one that is expected to draw least, however unsure that is."""
    regret: float
    """The share of the total that full knowledge is expected to save over `celsius`."""


def best_set_point(
    total: TotalPower,
    now: OperatingPoint,
    safe_range: tuple[float, float],
    fixed_celsius: float,
    present_celsius: float | None = None,
    sensor_offset_kelvin: float = 0.0,
) -> Best | None:
    """None without evidence. A loss is against `fixed_celsius`, or the nearest that is safe.

    `sensor_offset_kelvin` is what the supply air reads over the set point.
    """
    if total.plant.basis == "unknown":
        return None
    if total.plant.basis == "stated":
        safe_range = no_colder_than(min(RECOMMENDED_CELSIUS, fixed_celsius), safe_range)
    present_celsius = fixed_celsius if present_celsius is None else present_celsius
    ends = np.clip([fixed_celsius, present_celsius], *safe_range)
    candidates = np.concatenate([ends, _spaced(*safe_range)])
    watts = total.watts(now, candidates + sensor_offset_kelvin)
    loss = (watts - watts[:, :1]) / max(watts[:, 0].mean(), 1e-9)
    expected = loss.mean(axis=0)
    may_risk = (candidates < ends[0]) & (total.plant.basis == "meter")
    risk = np.where(may_risk, _METERED_RISK_WHEN_COLDER, _RISK)
    is_sure = (loss > _TOLERATED_LOSS).mean(axis=0) <= risk
    best = int(np.where(is_sure, expected, np.inf).argmin())
    if is_sure[1] and expected[1] - expected[best] < _WORTH_A_MOVE:
        best = 1
    regret = float(expected[best] - loss.min(axis=1).mean())
    return Best(float(candidates[best]), float(candidates[expected.argmin()]), regret)


def no_colder_than(celsius: float, safe_range: tuple[float, float]) -> tuple[float, float]:
    """The range without its colder part. Inlets that need colder air still get it."""
    return float(np.clip(celsius, *safe_range)), safe_range[1]


def surely_pays(present_watts: Floats, moved_watts: Floats) -> bool:
    """Whether a move is worth making and all but sure to lose nothing. Each is [draw]."""
    loss = (moved_watts - present_watts) / max(present_watts.mean(), 1e-9)
    return bool(loss.mean() < -_WORTH_A_MOVE and (loss > _TOLERATED_LOSS).mean() <= _RISK)


def _spaced(coldest: float, warmest: float) -> Floats:
    first = np.ceil(coldest / _SPACING_KELVIN) * _SPACING_KELVIN
    return np.array([coldest, *np.arange(first, warmest, _SPACING_KELVIN), warmest])
