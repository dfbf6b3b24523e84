"""Rooms with several cooling units: a simulated one, and one that can be worked out by hand."""

from dataclasses import replace
from functools import cache

import numpy as np

from coldaisle_lab.cooling.room import Room
from coldaisle_lab.halls import Shape, generate_hall, simulate_history, varied_set_points
from coldaisle_models.bundle.mixing import MixingFit
from coldaisle_models.support.series import lagged

ROOM = Room.around(generate_hall(3, Shape((6,), 2, recirculation_kelvin=2)), 3, 1.2, 3.0)


@cache
def mixed_history(*seeds):
    """Units a, b and c. Those with the same seed move alike, and each sensor is noisy and off."""
    history = simulate_history(ROOM.hall, 48, step_seconds=300, together=True)
    supplies = np.array([varied_set_points(16, 20, 3, seed)(history.times) for seed in seeds]).T
    random = np.random.default_rng(0)
    read = (supplies + random.normal([0.5, 0, -0.3], 0.2, supplies.shape)).round(1)
    rise = lagged(history.times, ROOM.hall.rise_kelvin(history.columns["cpu_utilization"]), 300)
    inlets = random.normal(rise + supplies @ ROOM.shares.T, 0.2).round()
    history = history.with_column("inlet_celsius", inlets)
    history = history.with_column("supply_celsius", 0 * inlets + read.mean(axis=1)[:, None])
    return replace(history, unit_supply_celsius=dict(zip("abc", read.T, strict=True)))


def with_shares(bundle, units, shares, error=0.01):
    covariance = error**2 * (np.eye(len(units)) - 1 / len(units))
    fit = MixingFit(
        units=tuple(units),
        shares=np.array(shares).tolist(),
        covariance=covariance.tolist(),
        error_scales=[1] * len(shares),
    )
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"mixing": fit}))
