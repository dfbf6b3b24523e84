"""What a cooling meter can speak for: its own zone, and the air that it has seen."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from coldaisle_lab.halls import (
    PLANTS,
    SERVERS,
    Shape,
    Weather,
    generate_hall,
    simulate_history,
    varied_set_points,
)
from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.corrections.cooling_meters import with_own_cooling
from coldaisle_models.assessment.savings.learned import learn_facility
from coldaisle_models.assessment.savings.servers import server_power
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy

HALL = generate_hall(0, Shape(racks=(2,), recirculation_kelvin=1))
FREE_ABOVE_19 = replace(PLANTS["economiser"], flat_above_celsius=19)


@pytest.mark.parametrize(
    ("zones", "watts", "kept"),
    [
        pytest.param("aabb", [5, 5, 7, 7], "ab", id="a meter each"),
        pytest.param("aabbc", [5, 5, 5, 5, 7], "c", id="one for two zones"),
        pytest.param("a" * 10 + "b", [5] * 11, "a", id="a stray node"),
        pytest.param("aaaab", [5, 5, 7, 7, 9], "b", id="two in one zone"),
        pytest.param("ab", [np.nan, np.nan], "", id="none"),
    ],
)
def test_only_a_zones_own_meter_counts(zones, watts, kept):
    locations = [Location(node=f"{zone}{n}", zone=zone) for n, zone in enumerate(zones)]
    rows = [
        (float(time), each.node, 1000.0 * own + time)
        for time in range(3)
        for each, own in zip(locations, watts, strict=True)
    ]
    frame = pl.DataFrame(rows, ["time", "node", "cooling_watts"], orient="row").fill_nan(None)
    frame, problems = with_own_cooling(frame.cast({"node": pl.Categorical}), locations)
    assert {node[0] for node in frame.drop_nulls()["node"]} == set(kept)
    assert len(problems) == (kept not in ("ab", ""))


def learned(plant, coldest, warmest):
    """After twelve days in that air: the facility, and the share that other air truly saves."""
    hall, today = replace(HALL, servers=SERVERS["typical"], plant=plant), (coldest + warmest) / 2
    supply = varied_set_points(coldest, warmest)
    history = simulate_history(
        hall, 288, step_seconds=900, supply_celsius=supply, weather=Weather()
    )
    power, change = server_power(history, None), today - history.columns["supply_celsius"]

    def total_watts(celsius):
        heat = hall.settled(hall.power_watts(np.full((1, 12), 0.5)), celsius)[0].sum()
        return heat + hall.cooling_watts(heat, celsius, Weather().celsius(history.times)).mean()

    facility = learn_facility(history, ZonePolicy(), Assumptions(), power, today, change)
    return facility, lambda celsius: 1 - total_watts(celsius) / total_watts(today)


def test_free_cooling_is_not_followed_into_colder_air_than_the_meter_has_seen():
    facility, truth = learned(FREE_ABOVE_19, 19, 22)
    best = facility.best_supply_celsius(2)
    assert best >= 19
    assert truth(best) >= 0


def test_the_range_holds_a_plant_that_stops_gaining_beyond_what_the_meter_has_seen():
    facility, truth = learned(FREE_ABOVE_19, 15, 19)
    low, high = facility.saved(23).saved_share_range
    assert facility.basis == "meter"
    assert low <= truth(23) <= high
