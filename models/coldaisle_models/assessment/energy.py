"""A year's energy and cost, today and with warmer supply air.

Each case is worked out whole, from its own supply air, so no two savings are ever added.
"""

import numpy as np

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
from coldaisle_models.physics.total_power import total_watts
from coldaisle_models.support.series import known_mean
from coldaisle_models.training.power.metering import working_meters

HOURS_PER_YEAR = 8760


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


def yearly_energy(
    assumptions: Assumptions,
    servers: ServerPower,
    supply_celsius: float,
    headroom_kelvin: float,
    placed: tuple[float, float] | None,
) -> YearlyEnergy:
    """`placed` is what `worth_placing` gives."""
    cooling, price = assumptions.cooling, assumptions.price_per_kwh
    today_kwh = _kwh(total_watts(cooling, servers.watts, supply_celsius))

    def year(warmer_kelvin: float, server_share_saved: float = 0.0) -> Year:
        supply = _reachable(assumptions, supply_celsius, warmer_kelvin)
        watts = servers.watts * (1 - server_share_saved)
        server_kwh = _kwh(watts)
        cooling_kwh = _kwh(total_watts(cooling, watts, supply) - watts)
        saved_kwh = today_kwh - server_kwh - cooling_kwh
        return Year(
            supply_celsius=supply,
            server_kwh=server_kwh,
            cooling_kwh=cooling_kwh,
            cost=price * (server_kwh + cooling_kwh),
            saved_kwh=saved_kwh,
            saved_cost=price * saved_kwh,
        )

    def can_supply(warmer_kelvin: float) -> bool:
        return is_possible("supply_celsius", supply_celsius + warmer_kelvin)

    return YearlyEnergy(
        servers=servers,
        today=year(0.0),
        with_headroom=year(headroom_kelvin) if can_supply(headroom_kelvin) else None,
        with_placement=year(*placed) if placed and can_supply(placed[0]) else None,
    )


def worth_placing(
    gain: PlacementGain, headroom_kelvin: float, with_placement_kelvin: float
) -> tuple[float, float] | None:
    """The headroom with placement and the share of server power saved, as far as they are sure."""
    share = gain.server_share_saved or 0.0
    share = share if abs(share) >= MATERIAL_SHARE else 0.0
    if gain.verdict == "gain":
        return with_placement_kelvin, share
    return (min(headroom_kelvin, with_placement_kelvin), share) if share > 0 else None


def savings(
    assumptions: Assumptions,
    servers: ServerPower | None,
    supply_celsius: float,
    headroom_kelvin: float,
    gain: PlacementGain | None,
) -> Savings:
    if servers is None and assumptions.fan_watts:
        return Savings()
    # Without fans, the shares are the same at any power.
    watts = servers.watts if servers else 1.0

    def cooling(warmer_kelvin: float, server_share_saved: float = 0.0) -> float:
        supply = _reachable(assumptions, supply_celsius, warmer_kelvin)
        # Below freezing the curve turns around.
        return assumptions.cooling.watts(watts * (1 - server_share_saved), max(supply, 0.0))

    from_headroom = 1 - cooling(max(headroom_kelvin, 0.0)) / cooling(0.0)
    if gain is None:
        return Savings(cooling_share_from_headroom=from_headroom)
    # This compares two placements, each with the air as warm as is safe. It is not a headroom.
    placed = cooling(headroom_kelvin + gain.kelvin, gain.server_share_saved or 0.0)
    return Savings(
        cooling_share_from_headroom=from_headroom,
        cooling_share_from_placement=1 - placed / cooling(headroom_kelvin),
        server_share_from_placement=gain.server_share_saved,
    )


def _reachable(assumptions: Assumptions, today_celsius: float, warmer_kelvin: float) -> float:
    """Whatever their stated limit, the cooling units can supply what they do today."""
    wanted, warmest = today_celsius + warmer_kelvin, assumptions.max_supply_celsius
    return wanted if warmest is None else min(wanted, max(warmest, today_celsius))


def _kwh(watts: float) -> float:
    return watts * HOURS_PER_YEAR / 1000
