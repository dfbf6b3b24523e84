"""A year's energy and cost, today and with other supply air.

Each case is worked out whole, from its own supply air, so no two savings are ever added.
"""

import numpy as np

from coldaisle_models.advice.best import best_set_point
from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.corrections.doubles import unjoined
from coldaisle_models.assessment.findings import (
    MATERIAL_SHARE,
    Savings,
    ServerPower,
    Year,
    YearlyEnergy,
)
from coldaisle_models.assessment.gain import PlacementGain
from coldaisle_models.hall.history import History
from coldaisle_models.hall.meters import generic_watts
from coldaisle_models.hall.readings import is_possible
from coldaisle_models.physics.total_power import OperatingPoint, TotalPower
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.draws import interval
from coldaisle_models.support.series import known_mean
from coldaisle_models.training.power.metering import working_meters

HOURS_PER_YEAR = 8760
_KWH_PER_WATT_YEAR = HOURS_PER_YEAR / 1000
_COLDEST_CELSIUS = ZonePolicy().min_supply_celsius


def server_power(history: History, node_watts: float | None) -> ServerPower | None:
    """A node without a working meter draws `node_watts`. Without that, one that reports load draws
    what the usual metered node does, or else what a generic server would."""
    cpu = history.column("cpu_utilization")
    metered = np.full(len(history.locations), np.nan)
    if "power_watts" in history.columns:
        for meter in working_meters(history.locations, history.columns["power_watts"], cpu):
            metered[list(meter.nodes)] = np.nanmean(meter.watts)
    has_meter, load = ~np.isnan(metered), known_mean(cpu, axis=0)
    if node_watts is not None:
        guessed = np.full(len(load), node_watts, float)
    elif has_meter.any():
        guessed = np.where(np.isnan(load), np.nan, np.nanmedian(metered))
    else:
        guessed = generic_watts(history.locations, load)
    hosts, bmcs = unjoined(history)
    guessed[hosts[: has_meter[bmcs].sum()]] = np.nan
    guessed[bmcs] = np.nan
    assumed = guessed[~has_meter & ~np.isnan(guessed)]
    if not (has_meter.any() or len(assumed)):
        return None
    return ServerPower(
        metered_nodes=int(has_meter.sum()),
        metered_watts=np.nansum(metered),
        assumed_nodes=len(assumed),
        assumed_watts=assumed.sum(),
    )


class Facility:
    """A zone at its mean load, with what is learned or stated of its servers and its plant."""

    def __init__(self, assumptions: Assumptions, total: TotalPower, today: OperatingPoint) -> None:
        self._assumptions, self._total, self._today = assumptions, total, today
        self.basis = total.plant.basis

    def best_supply_celsius(self, headroom_kelvin: float) -> float | None:
        """Of the supply air that is no more than that much warmer than today's."""
        today, warmest = self._today.supply_celsius, self._reachable(headroom_kelvin)
        if not is_possible("supply_celsius", warmest):
            return None
        safe_range = min(_COLDEST_CELSIUS, today, warmest), warmest
        best = best_set_point(self._total, self._today, safe_range, today)
        return best.celsius if best else None

    def yearly_energy(
        self,
        servers: ServerPower,
        headroom_kelvin: float,
        placed: tuple[float, float] | None = None,
        best_celsius: float | None = None,
    ) -> YearlyEnergy:
        """`placed` is what `worth_placing` gives."""
        with_placement = None
        if placed:
            supply = self.best_supply_celsius(placed[0]) or self._reachable(placed[0])
            with_placement = self._year(supply, placed[1])
        today = self._year(self._today.supply_celsius)
        assert today
        return YearlyEnergy(
            servers=servers,
            today=today,
            with_headroom=self._year(self._reachable(headroom_kelvin)),
            at_best=self._year(best_celsius) if best_celsius else None,
            with_placement=with_placement,
        )

    def savings(self, headroom_kelvin: float, gain: PlacementGain | None) -> Savings:
        server_share = gain.server_share_saved if gain else None
        if self.basis == "unknown":
            return Savings(server_share_from_placement=server_share)

        def cooling(warmer_kelvin: float, server_share_saved: float = 0.0) -> float:
            return float(self._parts(self._reachable(warmer_kelvin), server_share_saved)[1].mean())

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

    def _year(self, supply_celsius: float, server_share_saved: float = 0.0) -> Year | None:
        if not is_possible("supply_celsius", supply_celsius):
            return None
        price, today_celsius = self._assumptions.price_per_kwh, self._today.supply_celsius
        servers, cooling = self._parts(supply_celsius, server_share_saved) * _KWH_PER_WATT_YEAR
        saved = self._parts(today_celsius).sum(axis=0) * _KWH_PER_WATT_YEAR - servers - cooling
        is_a_guess = self.basis == "unknown" and supply_celsius != today_celsius
        return Year(
            supply_celsius=supply_celsius,
            server_kwh=servers.mean(),
            cooling_kwh=cooling.mean(),
            cost=price * (servers + cooling).mean(),
            saved_kwh=None if is_a_guess else saved.mean(),
            saved_cost=None if is_a_guess else price * saved.mean(),
            saved_kwh_range=interval(saved),
            saved_cost_range=interval(price * saved),
        )

    def _parts(self, supply_celsius: float, server_share_saved: float = 0.0) -> Floats:
        """Watts, [servers or cooling, draw]."""
        point = self._today._replace(power_watts=self._today.power_watts * (1 - server_share_saved))
        return np.array(self._total.parts(point, np.array([supply_celsius])))[..., 0]

    def _reachable(self, warmer_kelvin: float) -> float:
        """Whatever their stated limit, the cooling units can supply what they do today."""
        today, warmest = self._today.supply_celsius, self._assumptions.max_supply_celsius
        wanted = today + warmer_kelvin
        return wanted if warmest is None else min(wanted, max(warmest, today))


def worth_placing(
    gain: PlacementGain, headroom_kelvin: float, with_placement_kelvin: float
) -> tuple[float, float] | None:
    """The headroom with placement and the share of server power saved, as far as they are sure."""
    share = gain.server_share_saved or 0.0
    share = share if abs(share) >= MATERIAL_SHARE else 0.0
    if gain.verdict == "gain":
        return with_placement_kelvin, share
    return (min(headroom_kelvin, with_placement_kelvin), share) if share > 0 else None
