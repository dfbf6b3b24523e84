"""Balance and consolidation on generated halls, with their truth standing in for a model."""

from dataclasses import replace

import numpy as np
import pytest

from coldaisle_lab.halls import Air, Shape, generate_hall, share
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.placement.batch import place_in_order, settled_fleet
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.training.graphs import GraphBuilder
from tests.builders import bundle

SMALL = Shape(racks=(4,), slots=5, cpus=20)


def half_filled(hall, **policy):
    power, inlet = GraphBuilder("inputs", 20, 1), GraphBuilder("power_watts", 20)
    busy = power.op("Mul", power.op("Squeeze", power.input, [2]), hall.extra_watts)
    rise = inlet.op("Gemm", inlet.input, hall.heat.T, hall.offset_kelvin)
    graphs = {
        "power": power.finish(power.op("Add", busy, hall.idle_watts), "power_watts", 20),
        "inlet": inlet.finish(rise, "rise_kelvin", 20),
    }
    model = ZoneModel(replace(bundle(hall.locations), graphs=graphs))
    fleet = settled_fleet([model], Air(hall).readings(0), ZonePolicy(**policy))
    nodes = [
        hall.nodes.index(each.node) for each in place_in_order(fleet, [Demand.requesting(1)] * 200)
    ]
    return np.bincount(nodes, minlength=20) / hall.cpus


def test_load_is_balanced_where_heat_makes_no_difference():
    hall = generate_hall(shape=replace(SMALL, recirculation_kelvin=0.01))
    assert half_filled(hall) == pytest.approx(0.5, abs=0.051)


@pytest.mark.parametrize("seed", range(3))
def test_consolidation_uses_the_fewest_nodes_and_still_picks_cool_ones(seed):
    hall = generate_hall(seed, SMALL)
    utilization = half_filled(hall, consolidate=True)

    assert np.count_nonzero(utilization) == np.ceil(200 / 18)
    assert share(hall, utilization) > 0.7
