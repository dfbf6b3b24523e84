"""A zone's total power, from what its history shows of its servers and its plant."""

import numpy as np

from coldaisle_models.hall.history import History
from coldaisle_models.physics.own_watts import own_watts
from coldaisle_models.physics.total_power import OperatingPoint, TotalPower
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.series import known_mean
from coldaisle_models.training.energy.plant import fit_plant
from coldaisle_models.training.energy.servers import fit_servers
from coldaisle_models.training.power.metering import working_meters


def learn_total_power(
    history: History,
    policy: ZonePolicy,
    server_watts: float,
    supply_celsius: float,
    supply_change_kelvin: Floats,
) -> tuple[TotalPower, OperatingPoint]:
    """With the zone at its mean load in today's supply air, which is `supply_celsius`.

    `server_watts` is the zone's mean over the history, and the change is [time, node].
    """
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

    inlets = known_mean(history.column("inlet_celsius"), axis=0)
    inlets = np.nan_to_num(
        inlets, nan=float(np.nan_to_num(known_mean(inlets, 0), nan=supply_celsius))
    )
    warmer_kelvin = float(supply_change_kelvin.mean())
    then, today = total.servers.watts(shares, inlets, np.array([0.0, warmer_kelvin])).mean(axis=0)
    power_watts = shares * server_watts * today / then
    return total, OperatingPoint(power_watts, inlets + warmer_kelvin, supply_celsius)
