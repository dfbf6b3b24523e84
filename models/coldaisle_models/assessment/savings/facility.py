"""A year's energy and cost, with other supply air or less server power.

Each case is worked out whole, from the zone's total power, so no two savings are ever added.
"""

from itertools import product
from math import inf
from typing import NamedTuple

import numpy as np

from coldaisle_models.advice.set_point.best import best_set_point
from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.gain import PlacementGain
from coldaisle_models.assessment.savings.findings import Saved, Savings, Year
from coldaisle_models.hall.readings import is_possible
from coldaisle_models.physics.total_power import OperatingPoint, TotalPower
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.draws import interval

HOURS_PER_YEAR = 8760
_KWH_PER_WATT_YEAR = HOURS_PER_YEAR / 1000
_COLDEST_CELSIUS = ZonePolicy().min_supply_celsius
_GUESSED_WATTS_ERRORS = np.array([-0.5, 1.0])
"""A server that is neither metered nor stated may draw from half to twice the guess."""


class Share(NamedTuple):
    """Of the servers' power, saved."""

    low: float = 0.0
    likeliest: float = 0.0
    high: float = 0.0


class Limits(NamedTuple):
    """What bounds the supply air besides the inlets, and what bounds its saving."""

    coldest_celsius: float = -inf
    """As far as the cooling's meter can speak for."""
    warmest_celsius: float = inf
    """Before a processor is near throttling."""
    metered_celsius: tuple[float, float] | None = None
    """The coldest and the warmest that a meter with a slope has seen."""
    worst_case: TotalPower | None = None
    """The zone with a plant that does as badly as it may, where no meter has seen it."""


NO_SHARE, NO_LIMITS = Share(), Limits()


class Facility:
    """A zone at its mean load, with what is learned or stated of its servers and its plant."""

    def __init__(
        self,
        assumptions: Assumptions,
        total: TotalPower,
        today: OperatingPoint,
        guessed_share: float = 0.0,
        limits: Limits = NO_LIMITS,
    ) -> None:
        """`guessed_share` is how much of the servers' power is neither metered nor stated."""
        self._assumptions, self._total, self._today = assumptions, total, today
        self._levels, self.limits = 1 + guessed_share * _GUESSED_WATTS_ERRORS, limits
        self.basis, self.supply_celsius = total.plant.basis, today.supply_celsius
        self.meter = total.plant_fit.summary if total.plant_fit else None

    def reachable_celsius(self, warmer_kelvin: float) -> float:
        """Whatever their limits, the cooling units and the processors allow what they do today."""
        today = self.supply_celsius
        warmest = min(self._assumptions.max_supply_celsius or inf, self.limits.warmest_celsius)
        return min(today + warmer_kelvin, max(warmest, today))

    def best_supply_celsius(self, headroom_kelvin: float) -> float | None:
        """Of the supply air that is no more than that much warmer than today's."""
        today, warmest = self.supply_celsius, self.reachable_celsius(headroom_kelvin)
        if not is_possible("supply_celsius", warmest):
            return None
        coldest = max(_COLDEST_CELSIUS, self.limits.coldest_celsius)
        safe_range = min(coldest, today, warmest), warmest
        best = best_set_point(self._total, self._today, safe_range, today)
        return best.celsius if best else None

    def chosen_celsius(self, headroom_kelvin: float) -> float:
        """The best supply air or, where that is unknown, the warmest."""
        return self.best_supply_celsius(headroom_kelvin) or self.reachable_celsius(headroom_kelvin)

    def saved(
        self, supply_celsius: float, share: Share = NO_SHARE, from_celsius: float | None = None
    ) -> Saved:
        """Against today's servers, in today's supply air or else in that of `from_celsius`.

        A range spans the 95% intervals of the least and the most share, on each plant.
        """
        since = self.supply_celsius if from_celsius is None else from_celsius
        totals = [self._total]
        if self.limits.worst_case and supply_celsius != since:
            totals.append(self.limits.worst_case)
        ends = np.array(
            [
                list(map(interval, self._saved_draws(total, supply_celsius, each, since)))
                for total, each in product(totals, {share.low, share.high})
            ]
        )
        kwh, shares = ends[:, 0], ends[:, 1]
        low, high = self._at_any_level(kwh.min(), kwh.max())
        likeliest = self._saved_draws(self._total, supply_celsius, share.likeliest, since)[0].mean()
        price = self._assumptions.price_per_kwh
        return Saved(
            saved_kwh=likeliest,
            saved_cost=price * likeliest,
            saved_kwh_range=(low, high),
            saved_cost_range=(price * low, price * high),
            saved_share_range=(shares.min(), shares.max()),
        )

    def year(self, supply_celsius: float, share: Share = NO_SHARE) -> Year | None:
        """None if no air is that cold."""
        if not is_possible("supply_celsius", supply_celsius):
            return None
        servers, cooling = self._kwh(supply_celsius, share.likeliest)
        saved = dict(self.saved(supply_celsius, share))
        if self.basis == "unknown" and supply_celsius != self.supply_celsius:
            saved |= {"saved_kwh": None, "saved_cost": None}
        return Year(
            supply_celsius=supply_celsius,
            server_kwh=servers.mean(),
            cooling_kwh=cooling.mean(),
            cooling_kwh_range=self._at_any_level(*interval(cooling)),
            cost=self._assumptions.price_per_kwh * (servers + cooling).mean(),
            **saved,
        )

    def savings(self, headroom_kelvin: float, gain: PlacementGain | None) -> Savings:
        server_share = gain.server_share_saved if gain else None
        if self.basis == "unknown":
            return Savings(server_share_from_placement=server_share)

        def cooling(warmer_kelvin: float, share_saved: float = 0.0) -> float:
            return float(self._kwh(self.reachable_celsius(warmer_kelvin), share_saved)[1].mean())

        from_headroom = 1 - cooling(max(headroom_kelvin, 0.0)) / cooling(0.0)
        if gain is None:
            return Savings(cooling_share_from_headroom=from_headroom)
        # This compares two placements, each with the air as warm as is safe. It is not a headroom.
        placed = cooling(headroom_kelvin + gain.kelvin, server_share or 0.0)
        return Savings(
            cooling_share_from_headroom=from_headroom,
            cooling_share_from_placement=1 - placed / cooling(headroom_kelvin),
            server_share_from_placement=server_share,
        )

    def _saved_draws(
        self, total: TotalPower, supply_celsius: float, share: float, from_celsius: float
    ) -> Floats:
        """[kWh or share of today's, draw]"""
        cases = (self.supply_celsius, 0.0), (from_celsius, 0.0), (supply_celsius, share)
        today, before, after = (self._kwh(*case, total).sum(axis=0) for case in cases)
        return np.array([before - after, (before - after) / today])

    def _kwh(
        self, supply_celsius: float, share_saved: float = 0.0, total: TotalPower | None = None
    ) -> Floats:
        """In a year, [servers or cooling, draw]."""
        point = self._today._replace(power_watts=self._today.power_watts * (1 - share_saved))
        watts = np.array((total or self._total).parts(point, np.array([supply_celsius])))[..., 0]
        return watts * _KWH_PER_WATT_YEAR

    def _at_any_level(self, low: float, high: float) -> tuple[float, float]:
        return float((low * self._levels).min()), float((high * self._levels).max())
