"""The linear programme, in random rooms."""

import numpy as np
import pytest

from coldaisle_models.advice.units.optimum import Programme
from coldaisle_models.physics.mixing import Mixing


def room(random, units, covariance):
    shares = random.dirichlet(np.full(units, 0.5), 20)
    mixing = Mixing(tuple(map(str, range(units))), shares, covariance, np.ones(20))
    warmest = random.uniform(16, 24, 20) + np.array([[0], [random.uniform(0, 2)]])
    warmest[:, 0] = np.inf
    return Programme(mixing, warmest, warmest[0].min(), random.uniform(15, 20), 3.0)


@pytest.mark.parametrize("seed", range(30))
def test_set_points_keep_every_inlets_limit_and_the_spread_and_beat_one_for_all(seed):
    random = np.random.default_rng(seed)
    units = random.integers(2, 7)
    programme = room(random, units, 1e-4 * np.eye(units))
    warmest = programme.warmest_celsius
    warmest[1] = np.maximum(warmest[1], programme.fixed_celsius)

    found = programme.solve(-np.ones(units), np.full(units, 12.0), np.full(units, 27.0))

    shares, fallen_back = programme.mixing.shares, np.maximum(found, programme.fixed_celsius)
    assert (shares @ found <= warmest[0] + 1e-3).all()
    assert (shares @ fallen_back <= warmest[1] + 1e-3).all()
    assert np.ptp(found) <= 3.0 + 1e-9
    assert found.mean() > programme.common_celsius - 0.1


@pytest.mark.parametrize("seed", range(5))
def test_units_that_cannot_be_told_apart_get_one_set_point(seed):
    vague = np.array([0, 0.2, -0.2])
    programme = room(np.random.default_rng(seed), 3, 1e-4 * np.eye(3) + np.outer(vague, vague))
    programme.warmest_celsius[1] = np.inf

    found = programme.solve(np.array([-1, -3, 1.0]), np.full(3, 12.0), np.full(3, 27.0))

    assert found[1] == found[2]
