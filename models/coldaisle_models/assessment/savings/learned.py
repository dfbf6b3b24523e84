"""A zone's total power, from what its history shows of its servers and its plant."""

import numpy as np

from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.savings.facility import Facility
from coldaisle_models.assessment.savings.findings import ServerPower
from coldaisle_models.hall.history import History
from coldaisle_models.physics.own_watts import own_watts
from coldaisle_models.physics.total_power import OperatingPoint, TotalPower
from coldaisle_models.policy.cooling import Plant
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.series import known_mean
from coldaisle_models.training.energy.plant import fit_plant
from coldaisle_models.training.energy.servers import fit_servers
from coldaisle_models.training.power.metering import working_meters

_USUAL_SUPPLY_CELSIUS = 18.0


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
    total = TotalPower(history.locations, policy, server_watts, servers, plant)
    gainless = None
    if total.plant.basis != "meter" and not policy.cooling.cop_curve:
        # An economiser that cools for free already gains nothing, and nor do some chillers.
        flat = policy.cooling.model_copy(update={"plant": Plant.FIXED_WATER})
        policy = policy.model_copy(update={"cooling": flat})
        gainless = TotalPower(history.locations, policy, server_watts, servers, plant)

    inlets = known_mean(history.column("inlet_celsius"), axis=0)
    inlets = np.nan_to_num(
        inlets, nan=float(np.nan_to_num(known_mean(inlets, 0), nan=supply_celsius))
    )
    warmer_kelvin = float(supply_change_kelvin.mean())
    then, today = total.servers.watts(shares, inlets, np.array([0.0, warmer_kelvin])).mean(axis=0)
    power_watts = shares * server_watts * today / then
    point = OperatingPoint(power_watts, inlets + warmer_kelvin, supply_celsius)
    guessed_watts = power.assumed_watts if power and assumptions.node_watts is None else 0.0
    return Facility(assumptions, total, point, guessed_watts / server_watts, gainless)
