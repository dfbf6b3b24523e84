import numpy as np
import pytest

from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.neighbours import Neighbours

PLACES = [
    Location(node=f"{position}-{slot}", rack=str(position), position=position, slot=slot, cpus=8)
    for position in range(5)
    for slot in range(6)
]
TOP_OF_THE_MIDDLE_RACK = 17


def test_an_inlet_follows_its_height_and_its_rack():
    celsius = np.array([18 + each.slot + (each.position == 2) for each in PLACES])
    learned = np.arange(len(PLACES)) != TOP_OF_THE_MIDDLE_RACK

    neighbours = Neighbours(PLACES, learned)

    assert neighbours.inlets.tolist() == [TOP_OF_THE_MIDDLE_RACK]
    assert neighbours.estimate(np.where(learned, celsius, np.nan)) == pytest.approx([24], abs=1)


def test_other_equipment_is_no_guide_and_a_node_without_a_slot_gets_no_estimate():
    places = [
        Location(node="server", rack="a", slot=1, cpus=8),
        Location(node="switch", rack="a", slot=9),
        Location(node="dead", rack="a", slot=8, cpus=8),
        Location(node="nowhere", rack="a", cpus=8),
    ]

    neighbours = Neighbours(places, np.array([True, True, False, False]))

    assert neighbours.inlets.tolist() == [2]
    assert neighbours.estimate(np.array([20, 45, np.nan, np.nan])) == pytest.approx([20])
