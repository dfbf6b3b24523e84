"""The shortcuts that large zones take, against the plain arithmetic."""

import numpy as np
import pytest
from scipy.special import logsumexp

from coldaisle_lab.halls import Shape, generate_hall
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.heat import OwnHeat, SharedHeat
from coldaisle_models.physics.total_power import SMOOTHING_KELVIN
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.placement.prices.peak import SmoothPeak
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.snapshot import NodeSnapshot
from tests.builders import NOW, model


def test_heat_that_stays_with_its_node_answers_as_a_diagonal_matrix():
    own, watts, weights, room = np.random.default_rng(0).random((4, 9))
    short, plain = OwnHeat(own), SharedHeat(np.diag(own))
    for question, *arguments in (
        ("from_node", 3),
        ("to_inlets", np.array([5, 2])),
        ("most_to", room > 0.5),
        ("warming_kelvin", watts),
        ("weighted", weights / weights.sum()),
        ("exceeds", watts, room),
    ):
        expected = getattr(plain, question)(*arguments)
        assert getattr(short, question)(*arguments) == pytest.approx(expected), question


@pytest.mark.parametrize("watts", [5.0, 250.0, 1000.0])
def test_a_large_zones_peak_rises_nearly_as_its_smooth_maximum_does(watts):
    hall = generate_hall(shape=Shape(racks=(10, 10), slots=20))
    physics = ZonePhysics(hall.locations, model(hall.locations))
    physics.heat = SharedHeat(hall.heat.T)
    inlets = 18.0 + hall.rise_kelvin(np.full(len(hall.nodes), 0.5))
    nodes = [NodeSnapshot(Reading(NOW, inlet)) for inlet in inlets]
    state = estimate(physics, ZonePolicy(), nodes, NOW)

    def smooth_maximum(celsius):
        return SMOOTHING_KELVIN * logsumexp(celsius / SMOOTHING_KELVIN, axis=-1)

    before = state.inlet_celsius
    exact = smooth_maximum(before + watts * hall.heat.T) - smooth_maximum(before)
    rise = SmoothPeak(state).rise_kelvin(np.full(len(nodes), watts))
    assert rise == pytest.approx(exact, rel=0.15)
    assert rise.argmin() == exact.argmin()
