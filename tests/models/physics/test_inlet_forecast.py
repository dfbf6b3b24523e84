from dataclasses import replace

import numpy as np
import pytest

from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.physics.forecast import forecast_inlets
from tests.models.training.changing_halls import train

HALL = generate_hall(5, Shape(racks=(3,), slots=4))
HISTORY = simulate_history(HALL, 12, seed=1)
READINGS, WATTS = HISTORY.columns["inlet_celsius"], HISTORY.columns["power_watts"]


@pytest.fixture(scope="module")
def model():
    return ZoneModel(train(simulate_history(HALL, 24)))


def with_inlets(inlets, **columns):
    return replace(HISTORY, columns={**HISTORY.columns, "inlet_celsius": inlets, **columns})


def blank(steps, inlets=READINGS):
    holed = inlets.copy()
    holed[steps] = np.nan
    return holed


@pytest.mark.parametrize("steps", [slice(300, 330), slice(300, None), slice(None)])
def test_holes_are_filled_from_load(model, steps):
    holed = blank(steps)
    filled = forecast_inlets(model.inlet, with_inlets(holed), WATTS)
    assert np.abs(filled - READINGS)[steps].mean() < 0.35


def test_no_reading_of_the_same_or_a_later_time_is_used(model):
    holed = blank((300, 4))
    changed = holed.copy()
    changed[300:] += 5
    first, second = (
        forecast_inlets(model.inlet, with_inlets(each), WATTS) for each in (holed, changed)
    )
    assert first[300, 4] == second[300, 4]


def test_a_forecast_uses_no_reading_nearer_than_asked(model):
    changed = READINGS + 5 * (np.arange(len(READINGS)) >= 300)[:, None]
    first, second = (
        forecast_inlets(model.inlet, with_inlets(each), WATTS, 1800) for each in (READINGS, changed)
    )
    assert np.array_equal(first[:330], second[:330])
    assert (second[330] > first[330] + 3).all()


def test_what_earlier_readings_show_beyond_the_model_is_carried_forward(model):
    warmer = READINGS + 3 * (np.arange(12) == 4)
    filled = forecast_inlets(model.inlet, with_inlets(blank(slice(300, 330), warmer)), WATTS)
    assert (filled - READINGS)[300:330, 4].mean() == pytest.approx(3, abs=0.4)


def test_inlets_follow_the_supply_air(model):
    supply = HISTORY.columns["supply_celsius"] + 2 * (np.arange(len(READINGS)) >= 300)[:, None]
    history = with_inlets(blank(slice(300, None)), supply_celsius=supply)
    assert (forecast_inlets(model.inlet, history, WATTS) - READINGS)[300:].mean() == pytest.approx(
        2, abs=0.1
    )


def test_without_a_model_only_inlets_with_an_earlier_reading_are_filled():
    steady = np.full(READINGS.shape, 21.0)
    steady[:10, 0] = steady[20:, 0] = np.nan
    forecast = forecast_inlets(None, with_inlets(steady), WATTS)
    assert np.isnan(forecast[:11, 0]).all()
    assert forecast[11:, 0] == pytest.approx(21)
