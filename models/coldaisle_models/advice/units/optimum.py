"""The units' set points as a linear programme, solved anew around each step."""

from dataclasses import dataclass

import numpy as np

from coldaisle_models.physics.mixing import Mixing
from coldaisle_models.physics.total_power import OperatingPoint, TotalPower
from coldaisle_models.support.arrays import Floats

_SLOPE_KELVIN = 0.25


@dataclass(frozen=True, eq=False)
class Programme:
    """Set points are on the zone's scale, [unit]. Moving all to `common_celsius` is allowed."""

    mixing: Mixing
    warmest_celsius: Floats
    """[2, node], as `InletLimits.warmest_celsius` gives it."""
    common_celsius: float
    fixed_celsius: float
    spread_kelvin: float

    def excess_kelvin(self, celsius: Floats) -> float:
        """By how much those set points break the limit that they break most."""
        mixed = np.array([celsius, np.maximum(celsius, self.fixed_celsius)]) @ self.mixing.shares.T
        spread = np.ptp([*celsius, self.common_celsius])
        return float(max((mixed - self._bounds_celsius).max(), spread - self.spread_kelvin))

    def solve(self, cost: Floats, coldest: Floats, warmest: Floats) -> Floats | None:
        """The set points of least cost between those, in tenths. None if there are none."""
        from scipy.optimize import linprog  # Most zones never need it, and it is large.

        # The variables are the set points, the same after a fall back, and the least set point.
        count, groups, shares = len(cost), self.mixing.groups, self.mixing.shares
        own, fallen, least = np.split(np.eye(2 * count + 1), [count, 2 * count])
        is_bound = np.isfinite(self.warmest_celsius)
        rows = [shares[is_bound[0]] @ own, shares[is_bound[1]] @ fallen, own - fallen, least - own]
        limits = [self._bounds_celsius[is_bound], np.zeros(2 * count)]
        found = linprog(
            cost @ own,
            np.vstack([*rows, own - least]),
            np.concatenate([*limits, np.full(count, self.spread_kelvin)]),
            own - own[np.unique(groups, return_index=True)[1][groups]],
            np.zeros(count),
            bounds=[
                *zip(coldest, warmest, strict=True),
                *[(self.fixed_celsius, None)] * count,
                (self.common_celsius - self.spread_kelvin, self.common_celsius),
            ],
        )
        return np.floor((found.x[:count] * 10).round(3)) / 10 if found.success else None

    @property
    def _bounds_celsius(self) -> Floats:
        return np.maximum(self.warmest_celsius, self.common_celsius)


def total_watts(total: TotalPower, now: OperatingPoint, mixing: Mixing, celsius: Floats) -> Floats:
    """The zone's total with that air from each unit, [draw]. In `now`, all give the same air.

    Each unit cools the heat of the servers that it supplies, as the plant would at its set point.
    """
    warmer_kelvin = mixing.shares @ celsius - now.supply_celsius
    servers = total.servers.watts_with(now.power_watts, now.inlet_celsius, warmer_kelvin)
    duties = now.power_watts @ mixing.shares / max(now.power_watts.sum(), 1e-9)
    return servers + total.plant.watts(servers[:, None], celsius) @ duties


def slopes_watts(total: TotalPower, now: OperatingPoint, mixing: Mixing, celsius: Floats) -> Floats:
    """What a kelvin on each unit is expected to add to the total."""
    warmer, colder = (
        np.array([total_watts(total, now, mixing, celsius + each).mean() for each in steps])
        for steps in (sign * _SLOPE_KELVIN * np.eye(len(celsius)) for sign in (1, -1))
    )
    return (warmer - colder) / (2 * _SLOPE_KELVIN)
