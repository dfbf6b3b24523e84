"""How good a placement is, judged on the truth."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog, minimize_scalar

from coldaisle_lab.halls.hall import Hall
from coldaisle_lab.halls.plants import PAPER
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

_POLICY = ZonePolicy()


class Outcome(NamedTuple):
    """A settled hall whose supply air is as warm as the redline allows, on the papers' physics."""

    hottest_rise_kelvin: float
    supply_celsius: float
    server_watts: float
    cooling_watts: float

    @property
    def facility_watts(self) -> float:
        return self.server_watts + self.cooling_watts


def outcome(hall: Hall, utilization: Floats, gpu_utilization: Floats | float = 0.0) -> Outcome:
    rise = float(hall.rise_kelvin(utilization, gpu_utilization).max())
    supply = _POLICY.redline_celsius - rise
    watts = float(hall.power_watts(utilization, gpu_utilization).sum())
    return Outcome(rise, supply, watts, float(PAPER.watts(watts, watts, supply)))


def even_spread(hall: Hall, load: float = 0.5) -> Floats:
    """What the stock scheduler aims for. `load` is the busy share of all the hall's CPUs."""
    return np.full(len(hall.locations), load)


def optimum(hall: Hall, load: float = 0.5) -> Floats:
    """The utilisations with the least facility power and no node over the ceiling.

    For a given hottest rise, the least server power is a linear programme. What remains is a
    search over that rise.
    """
    count = len(hall.locations)
    idle_rise = hall.rise_kelvin(np.zeros(count))

    def solve(cost: Floats, highest_rise: float | None) -> Floats:
        """The variables are the utilisations, then the hottest rise."""
        result = linprog(
            cost,
            A_ub=np.column_stack([hall.heat * hall.extra_watts, -np.ones(count)]),
            b_ub=-idle_rise,
            A_eq=[np.append(hall.cpus / hall.cpus.sum(), 0.0)],
            b_eq=[load],
            bounds=[(0.0, _POLICY.utilization_ceiling)] * count + [(None, highest_rise)],
        )
        if not result.success:
            raise ValueError(f"a load of {load:.0%} cannot be placed: {result.message}")
        return result.x[:-1]

    def thriftiest(highest_rise: float | None) -> Floats:
        return solve(np.append(hall.extra_watts, 0.0), highest_rise)

    def facility_watts(utilization: Floats) -> float:
        return outcome(hall, utilization).facility_watts

    coolest = solve(np.append(np.zeros(count), 1.0), None)
    if np.ptp(hall.extra_watts / hall.cpus) == 0:
        return coolest
    low, high = (hall.rise_kelvin(each).max() + 1e-6 for each in (coolest, thriftiest(None)))
    search = minimize_scalar(
        lambda rise: facility_watts(thriftiest(rise)), bounds=(low, max(low, high))
    )
    return min(coolest, thriftiest(search.x), key=facility_watts)


def share(hall: Hall, utilization: Floats) -> float:
    """The share of the optimum at the same load: 0 for an even spread, 1 for the optimum."""
    load = min(float(np.average(utilization, weights=hall.cpus)), _POLICY.utilization_ceiling)
    even, best, placed = (
        outcome(hall, each).facility_watts
        for each in (even_spread(hall, load), optimum(hall, load), utilization)
    )
    return (even - placed) / (even - best) if even > best else np.nan


def coolest_inlet_first(hall: Hall, pod_cores: Iterable[float]) -> Floats:
    """Fill the idle hall by that rule, with perfect and instant readings, up to the ceiling."""
    cpus = hall.cpus
    utilization = np.zeros(len(cpus))
    for cores in pod_cores:
        fits = utilization + cores / cpus <= _POLICY.utilization_ceiling + 1e-9
        if fits.any():
            node = np.where(fits, hall.rise_kelvin(utilization), np.inf).argmin()
            utilization[node] += cores / cpus[node]
    return utilization
