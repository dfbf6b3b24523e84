"""A zone's total power, from what its history shows of its servers and its plant."""

from copy import copy
from dataclasses import replace

import numpy as np

from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.measured import processor_headroom
from coldaisle_models.assessment.savings.facility import Facility, Limits
from coldaisle_models.assessment.savings.findings import ServerPower
from coldaisle_models.hall.history import History
from coldaisle_models.physics.own_watts import own_watts
from coldaisle_models.physics.plant import SUPPLY_CELSIUS
from coldaisle_models.physics.total_power import OperatingPoint, TotalPower
from coldaisle_models.policy.cooling import Plant
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.series import known_mean
from coldaisle_models.training.energy.plant import fit_plant
from coldaisle_models.training.energy.servers import fit_servers
from coldaisle_models.training.power.metering import working_meters

_USUAL_SUPPLY_CELSIUS = 18.0
_SEEN_HOURS = 6
"""Air that lasted for less may have been a fault."""
_LEAST_COMPRESSOR_SHARE = 0.2
"""Of the heat. A plant that draws less cools for free, at least in part."""
_MOST_CHILLER_GAIN = 0.04
"""The share of its power that a kelvin of colder air may add."""


def learn_facility(
    history: History,
    policy: ZonePolicy,
    assumptions: Assumptions,
    power: ServerPower | None,
    supply_celsius: float | None,
    supply_change_kelvin: Floats,
) -> Facility:
    """The zone at its mean load in today's supply air. The change is [time, node]."""
    # Without fans or a meter, shares and the best supply air are the same at any power.
    server_watts = power.watts if power else 1.0
    supply_celsius = supply_celsius or _USUAL_SUPPLY_CELSIUS
    metered = np.zeros(len(history.locations), bool)
    if "power_watts" in history.columns:
        readings = history.columns["power_watts"], history.column("cpu_utilization")
        for meter in working_meters(history.locations, *readings):
            metered[meter.nodes[0]] = meter.tells_own_power
    watts = own_watts(history, None)
    # The plant must be learned from the same heat that it is then asked about.
    shares = np.nan_to_num(known_mean(watts, axis=0))
    watts = watts * server_watts / (shares.sum() or 1.0)
    shares = shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))
    servers, plant = fit_servers(history, metered.tolist()), fit_plant(history, watts)
    warmer_kelvin = float(supply_change_kelvin.mean())
    if plant and plant.usual_supply_celsius is None:
        # The meter's level is that of the air which the hall had, though no sensor read it.
        plant = plant.model_copy(update={"usual_supply_celsius": supply_celsius - warmer_kelvin})
    total = TotalPower(history.locations, policy, server_watts, servers, plant)
    limits = Limits()
    if total.plant.basis == "meter":
        limits = _of_meter(total)
    elif not policy.cooling.cop_curve:
        # An economiser that cools for free already gains nothing, and nor do some chillers.
        flat = policy.cooling.model_copy(update={"plant": Plant.FIXED_WATER})
        policy = policy.model_copy(update={"cooling": flat})
        limits = Limits(
            worst_case=TotalPower(history.locations, policy, server_watts, servers, plant)
        )
    if (kelvin := processor_headroom(history, supply_change_kelvin)) is not None:
        limits = limits._replace(warmest_celsius=supply_celsius + kelvin)

    inlets = known_mean(history.column("inlet_celsius"), axis=0)
    inlets = np.nan_to_num(
        inlets, nan=float(np.nan_to_num(known_mean(inlets, 0), nan=supply_celsius))
    )
    then, today = total.servers.watts(shares, inlets, np.array([0.0, warmer_kelvin])).mean(axis=0)
    power_watts = shares * server_watts * today / then
    point = OperatingPoint(power_watts, inlets + warmer_kelvin, supply_celsius)
    guessed_watts = power.assumed_watts if power and assumptions.node_watts is None else 0.0
    return Facility(assumptions, total, point, guessed_watts / server_watts, limits)


def _of_meter(total: TotalPower) -> Limits:
    """A smooth curve cannot know of a bend in air that the meter never saw.

    Warmer air may reach free cooling, and then gain nothing more. Colder air may end it, so only a
    plant whose compressors run already is followed there, and by no more than the span it has seen.
    """
    assert total.plant_fit
    _, heat, supply, _, cooling = np.array(total.plant_fit.hours, float).T
    coldest, warmest = np.sort(supply[~np.isnan(supply)])[[_SEEN_HOURS - 1, -_SEEN_HOURS]].tolist()
    has_compressors = cooling.sum() >= _LEAST_COMPRESSOR_SHARE * heat.sum()
    per_watt = total.plant.per_watt_at(SUPPLY_CELSIUS.clip(coldest, warmest))
    dearer = np.exp(_MOST_CHILLER_GAIN * (coldest - SUPPLY_CELSIUS).clip(min=0))
    worst = copy(total)
    worst.plant = replace(total.plant, per_watt=per_watt * dearer)
    return Limits(
        coldest_celsius=round(2 * (coldest - (warmest - coldest) * has_compressors)) / 2,
        metered_celsius=(coldest, warmest),
        worst_case=worst,
    )
