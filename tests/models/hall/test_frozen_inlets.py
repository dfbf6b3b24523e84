from pathlib import Path

import numpy as np
import pytest

from coldaisle_lab import datasets
from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.frozen_inlets import frozen_inlets, without_frozen_inlets
from coldaisle_models.hall.readings import Reading
from coldaisle_models.placement.batch import settled_fleet
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.training.zone import train_zone

DATA = Path(__file__).parents[4] / "shared" / "data"
HALL = generate_hall(shape=Shape(racks=(4,), slots=4))
HISTORY = simulate_history(HALL, hours=36)
CELSIUS = HISTORY.columns["inlet_celsius"]
HOTTEST = int(CELSIUS.mean(axis=0).argmax())
NAME = HALL.nodes[HOTTEST]


def stuck(steps, celsius=None):
    inlets = CELSIUS.copy()
    inlets[steps, HOTTEST] = celsius or inlets[steps.start, HOTTEST]
    return HISTORY.with_column("inlet_celsius", inlets)


def test_a_healthy_hall_has_none():
    assert frozen_inlets(HISTORY) == ()


@pytest.mark.parametrize(
    ("load", "folder"), [(datasets.quanah, "ttu-quanah"), (datasets.seduce, "seduce-ecotype")]
)
def test_nor_has_a_measured_one_whose_inlets_stand_still_for_half_a_day(load, folder):
    if not (DATA / folder).is_dir():
        pytest.skip("the measurements are not there")
    assert frozen_inlets(load(DATA / folder)) == ()


@pytest.mark.parametrize(("until", "is_still_frozen"), [(None, True), (-120, False)])
def test_only_the_frozen_readings_are_left_out(until, is_still_frozen):
    history = stuck(slice(60, until))
    left = without_frozen_inlets(history)
    unknown = np.isnan(left.columns["inlet_celsius"])

    assert frozen_inlets(history) == (NAME,)
    assert unknown[60:until, HOTTEST].all()
    assert unknown.sum() < len(history.times[60:until]) + 30
    assert (NAME in left.frozen_celsius) == is_still_frozen


def test_heat_that_no_inlet_has_seen_teaches_nothing_but_is_believed():
    left = without_frozen_inlets(stuck(slice(60, None), 35))
    assert np.isnan(left.columns["inlet_celsius"][60:, HOTTEST]).all()
    assert not left.frozen_celsius


def test_placement_ignores_the_frozen_value_and_believes_any_other():
    history = stuck(slice(60, None))
    model = ZoneModel(train_zone(history, "physical", "linear", "greedy"))
    frozen = float(history.columns["inlet_celsius"][-1, HOTTEST])

    def believed(celsius):
        readings = {NAME: Reading(0, celsius, cpu_utilization=0)}
        return (
            settled_fleet([model], readings, ZonePolicy()).zones[0].inlet_reading_celsius[HOTTEST]
        )

    assert np.isnan(believed(frozen))
    assert believed(frozen + 1) == frozen + 1
