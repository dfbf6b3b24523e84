from dataclasses import replace

import numpy as np
import pytest

from coldaisle_lab.halls import (
    PLANTS,
    SERVERS,
    Air,
    Shape,
    Weather,
    generate_hall,
    simulate_history,
    varied_set_points,
)

HALL = generate_hall(0, Shape(racks=(2,), slots=3))


@pytest.mark.parametrize(("name", "rise"), [("mild", 0.026), ("typical", 0.046), ("steep", 0.103)])
def test_servers_draw_more_at_30_degrees_than_at_15(name, rise):
    assert SERVERS[name].factor(30.0) / SERVERS[name].factor(15.0) - 1 == pytest.approx(
        rise, abs=5e-4
    )


@pytest.mark.parametrize(
    ("plant", "saved"),
    [("paper", 0.09), ("fixed-water", -0.016), ("chiller", 0.005), ("economiser", 0.029)],
)
def test_six_kelvin_of_warmer_air_are_worth_what_the_plant_makes_of_them(plant, saved):
    contained = replace(HALL, heat=0 * HALL.heat, offset_kelvin=np.full(6, 2.0))
    hall = replace(contained, servers=SERVERS["typical"], plant=PLANTS[plant])
    cold, warm = hall.facility_watts(hall.power_watts(np.full(6, 0.5)), np.array([18.0, 24.0]))
    assert 1 - warm / cold == pytest.approx(saved, abs=1e-3)


def test_the_air_settles_where_the_steady_state_says():
    hall, load = replace(HALL, servers=SERVERS["steep"]), np.full(6, 0.8)
    air = Air(hall, supply_celsius=22)
    for _ in range(100):
        air.step(load, 60)
    watts, inlets = hall.settled(hall.power_watts(load), 22.0)
    assert air.inlet_celsius == pytest.approx(inlets, abs=0.01)
    assert air.power_watts.sum() + air.cooling_watts == pytest.approx(
        hall.facility_watts(hall.power_watts(load), 22.0), rel=1e-4
    )
    assert watts.sum() > 1.04 * hall.power_watts(load).sum()


def test_a_history_with_weather_meters_the_plant_at_each_set_point():
    hall = replace(HALL, plant=PLANTS["economiser"])
    columns = simulate_history(
        hall, 96, step_seconds=900, supply_celsius=varied_set_points(14, 22), weather=Weather()
    ).columns
    supply, outdoor = columns["supply_celsius"][:, 0], columns["outdoor_celsius"][:, 0]
    expected = hall.cooling_watts(columns["power_watts"].sum(axis=1), supply, outdoor)
    assert np.ptp(supply) > 5
    assert np.ptp(outdoor) > 8
    assert columns["cooling_watts"][:, 0] == pytest.approx(expected, rel=0.12)
