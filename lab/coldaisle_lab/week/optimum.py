"""The best and a random choice of nodes to keep on for a steady load, judged on the truth."""

import math

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import Hall
from coldaisle_lab.halls.plants import PAPER
from coldaisle_lab.halls.switched import STANDBY_SHARE
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

_POLICY = ZonePolicy()
_SOLVER_SECONDS = 20
_DRAWS = 200


def facility_watts(hall: Hall, utilization: Floats) -> float:
    """Nodes without load are off. The supply air is as warm as the others' redline allows."""
    on = utilization > 0
    watts = np.where(on, hall.power_watts(utilization), _standby_watts(hall))
    return _total_watts(watts.sum(), (hall.offset_kelvin + hall.heat @ watts)[on].max())


def random_watts(hall: Hall, cores: float, most: float) -> float:
    """The mean over draws of the fewest nodes, evenly loaded. `most` is a node's greatest share."""
    random, nodes = np.random.default_rng(0), len(hall.nodes)
    count = math.ceil(cores / (most * hall.cpus[0]))
    load = (np.arange(nodes) < count) * cores / count / hall.cpus[0]
    return float(np.mean([facility_watts(hall, random.permutation(load)) for _ in range(_DRAWS)]))


def least_watts(hall: Hall, cores: float, most: float) -> tuple[float, float]:
    """The best that a mixed-integer programme finds, and a bound that no choice can beat.

    The variables are whether each node is on, its utilisation, and the hottest rise. Facility
    power is made linear about the solution before.
    """
    nodes, standby = len(hall.nodes), _standby_watts(hall)
    watts = np.hstack([np.diag(hall.idle_watts - standby), np.diag(hall.extra_watts)])
    rest = hall.offset_kelvin + hall.heat @ standby
    slack = hall.rise_kelvin(np.full(nodes, most)) - rest.min()
    rises = hall.heat @ watts + np.hstack([np.diag(slack), np.zeros((nodes, nodes))])
    constraints = [
        LinearConstraint(np.column_stack([rises, -np.ones(nodes)]), ub=slack - rest),
        LinearConstraint(np.hstack([-most * np.eye(nodes), np.eye(nodes, nodes + 1)]), ub=0),
        LinearConstraint(np.r_[np.zeros(nodes), hall.cpus, 0], cores, cores),
        LinearConstraint(np.r_[hall.cpus, np.zeros(nodes + 1)], lb=cores / most),
    ]

    def solve(servers: float, rise: float, *, is_whole: bool) -> tuple[Floats, float]:
        per_watt = _total_watts(1.0, rise)
        per_kelvin = (_total_watts(servers, rise + 0.01) - servers * per_watt) / 0.01
        result = milp(
            np.r_[per_watt * watts.sum(axis=0), per_kelvin],
            constraints=constraints,
            integrality=np.r_[np.full(nodes, is_whole), np.zeros(nodes + 1)],
            bounds=Bounds(0, np.r_[np.ones(2 * nodes), np.inf]),
            options={"time_limit": _SOLVER_SECONDS},
        )
        if result.x is None:
            raise LabError(f"{hall.name}: no optimum was found: {result.message}")
        return result.x, result.fun - (result.mip_dual_bound if is_whole else result.fun)

    relaxed, _ = solve(hall.usual_watts, 3.0, is_whole=False)
    power = standby + watts @ relaxed[:-1]
    hottest = float(np.median(hall.offset_kelvin + hall.heat @ power))
    best, gap_watts = solve(float(power.sum()), hottest, is_whole=True)
    found = facility_watts(hall, best[nodes:-1] * best[:nodes].round())
    return found, found - gap_watts


def _standby_watts(hall: Hall) -> Floats:
    return STANDBY_SHARE * (hall.idle_watts + hall.extra_watts)


def _total_watts(servers: float, rise_kelvin: float) -> float:
    return servers + float(PAPER.watts(servers, servers, _POLICY.redline_celsius - rise_kelvin))
