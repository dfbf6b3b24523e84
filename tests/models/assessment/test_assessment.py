from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from coldaisle_lab.halls import Shape, even_spread, generate_hall, optimum, simulate_history
from coldaisle_lab.halls.files import as_rows
from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.detail import who_heats_whom
from coldaisle_models.assessment.load import movable_load
from coldaisle_models.assessment.zone import assess_zone
from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.training.zone import train_zone

SMALL = Shape(racks=(3,), slots=4)
HALL = generate_hall(11, SMALL)
HISTORY = simulate_history(HALL, 24, seed=11, step_seconds=300)


def assessed(rows, locations=HALL.locations, **policy):
    return assess_zone(rows, locations, ZonePolicy(**policy), Assumptions())


def hottest_rise(utilization):
    return HALL.rise_kelvin(utilization).max()


def true_gain(load):
    return hottest_rise(even_spread(HALL, load)) - hottest_rise(optimum(HALL, load))


@pytest.fixture(scope="module")
def zone():
    return assessed(as_rows(HISTORY))


def test_the_gain_is_near_the_truth_and_its_range_holds_it(zone):
    truth = true_gain(zone.mean_load)
    low, high = zone.placement_gain_range_kelvin
    assert zone.placement_verdict == "gain"
    assert zone.placement_gain_kelvin == pytest.approx(truth, abs=0.1 + 0.15 * truth)
    assert 0 < low < truth < high


def test_the_range_of_a_short_file_reaches_the_gain_that_it_cannot_show():
    zone = assessed(as_rows(simulate_history(HALL, 4, seed=11, step_seconds=120)))
    low, high = zone.placement_gain_range_kelvin
    assert low < true_gain(zone.mean_load) < high


def test_headroom_with_placement_is_for_the_peak_and_is_not_overstated(zone):
    truth = 25 - 18 - hottest_rise(optimum(HALL, zone.peak_load))
    assert zone.peak_load == pytest.approx(HISTORY.columns["cpu_utilization"].mean(axis=1).max())
    assert truth - 1 < zone.headroom_with_placement_kelvin < truth + 0.1


def test_the_heat_that_reaches_each_racks_hottest_inlet_is_near_the_truth(zone):
    truth = HALL.rise_kelvin(np.ones(len(HALL.nodes))) - HALL.rise_kelvin(np.zeros(len(HALL.nodes)))
    found = {inlet.node: inlet.total_kelvin for inlet in zone.detail.heat.inlets}
    assert len(found) == 3
    assert found == pytest.approx({n: truth[HALL.nodes.index(n)] for n in found}, rel=0.25)


def test_who_heats_whom_adds_up_a_racks_nodes():
    locations = [Location(node=node, rack=rack) for node, rack in zip("abc", "AAB", strict=True)]
    hottest_first = [SimpleNamespace(node=node) for node in "cba"]
    kelvin = np.array([[1, 2, 3], [4, 5, 6], [7, 8, 9.0]])
    heat = who_heats_whom(locations, lambda inlets: kelvin[:, inlets], hottest_first)
    assert heat.sources == ("A", "B")
    assert [(each.node, each.kelvin) for each in heat.inlets] == [("b", (7, 8)), ("c", (9, 9))]


def test_the_model_beats_the_last_reading_and_gains_from_knowing_the_load(zone):
    error = zone.model_error
    assert error.model_kelvin < error.without_load_kelvin < error.last_reading_kelvin


def test_a_contained_hall_has_nothing_to_gain():
    hall = generate_hall(12, replace(SMALL, recirculation_kelvin=0.0))
    zone = assessed(as_rows(simulate_history(hall, 24, step_seconds=300)), hall.locations)
    assert zone.placement_verdict == "nothing-to-gain"
    assert 0 <= zone.placement_gain_kelvin < 0.05
    assert zone.yearly_energy.with_placement is None
    assert zone.headroom_with_placement_kelvin == pytest.approx(
        zone.supply_headroom_kelvin, abs=0.1
    )


def test_heat_too_faint_for_the_model_is_not_called_nothing_to_gain():
    hall = generate_hall(302, Shape(racks=(4,), recirculation_kelvin=1.2))
    zone = assessed(as_rows(simulate_history(hall, 24, 302, step_seconds=300)), hall.locations)
    even, best = (hall.rise_kelvin(f(hall, zone.mean_load)).max() for f in (even_spread, optimum))

    assert zone.placement_verdict == "unclear"
    assert zone.placement_gain_range_kelvin[1] > even - best > 0.3


def test_cooling_that_answers_load_lowers_the_range_but_hides_no_real_gain():
    colder = 6 * HISTORY.columns["cpu_utilization"].mean(axis=1, keepdims=True)
    cooled = HISTORY.with_column("inlet_celsius", HISTORY.columns["inlet_celsius"] - colder)
    plain, found = (assessed(as_rows(each).drop("supply_celsius")) for each in (HISTORY, cooled))

    assert found.placement_verdict == "gain"
    assert found.placement_gain_range_kelvin[0] < plain.placement_gain_range_kelvin[0] - 0.2


@pytest.mark.parametrize("missing", ["cpu_utilization", "power_watts"])
def test_one_kind_of_load_is_enough_without_a_topology_given_three_days(missing):
    rows = as_rows(simulate_history(HALL, 72, seed=11, step_seconds=300))
    zone = assessed(rows.drop(missing), [Location(node=node) for node in HALL.nodes])
    assert zone.placement_gain_kelvin == pytest.approx(true_gain(zone.mean_load), rel=0.35)


def test_a_glitch_changes_no_figure(zone):
    rows = as_rows(HISTORY)
    glitch = rows[600].with_columns(pl.col("time") - 100, inlet_celsius=79.0)
    found = assessed(pl.concat([rows, glitch]))
    assert [each.node for each in found.coverage.glitches] == [glitch["node"].item()]
    assert found.model_dump(exclude={"coverage"}) == zone.model_dump(exclude={"coverage"})


def test_heat_that_two_inlets_show_between_steps_sets_both_headrooms():
    rows = as_rows(HISTORY)
    hot = rows[600:602].with_columns(pl.col("time") - 100, inlet_celsius=41.0)
    zone = assessed(pl.concat([rows, hot]))
    assert (zone.supply_headroom_kelvin, zone.inlets_over_redline) == (-16, 2)
    assert zone.limiting_inlets[0].node in hot["node"].to_list()
    assert zone.headroom_with_placement_kelvin < -13
    assert max(period.hottest_celsius for period in zone.detail.periods) == 41
    assert zone.headroom_verdict == "over-redline"


def test_placement_does_not_hide_a_fault_that_is_second_to_the_highest_reading():
    hall = replace(HALL, heat=3 * HALL.heat)
    history = simulate_history(hall, 24, seed=11, step_seconds=300)
    inlets, load = history.columns["inlet_celsius"], history.columns["cpu_utilization"].mean(axis=1)
    fault_celsius = inlets.max() - 0.1
    inlets[load.argmin() : load.argmin() + 3, inlets.mean(axis=0).argmin()] = fault_celsius
    zone = assessed(as_rows(history))
    assert zone.limiting_inlets[0].highest_celsius > fault_celsius
    assert zone.headroom_with_placement_kelvin < 25 - fault_celsius + 1


def test_no_placement_gains_anything_past_the_ceiling():
    zone = assessed(as_rows(HISTORY), utilization_ceiling=0.3)
    assert zone.placement_gain_kelvin == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (as_rows(HISTORY.during(slice(6))), "too few inlet readings"),
        (as_rows(HISTORY).select("time", "node", "inlet_celsius"), "no node reports power_watts"),
        (as_rows(HISTORY).with_columns(cpu_utilization=0.5, power_watts=400.0), "never changed"),
    ],
)
def test_with_too_little_data_the_headroom_is_still_given(rows, reason):
    zone = assessed(rows)
    assert zone.supply_headroom_kelvin == 25 - rows["inlet_celsius"].max()
    assert (zone.placement_gain_kelvin, zone.headroom_with_placement_kelvin) == (None, None)
    assert reason in zone.too_little_data


def test_load_is_weighted_by_size_and_a_gap_is_no_peak():
    sizes = {"big": 30, "small": 10, "switch": None}
    locations = tuple(Location(node=node, cpus=cpus) for node, cpus in sizes.items())
    cpu = np.array([[0.2, 1, np.nan], [np.nan, 1, np.nan], [0.4, 1, np.nan]])
    load = movable_load(History(locations, np.arange(3.0), 1, {"cpu_utilization": cpu}))
    assert (load.mean, load.peak) == pytest.approx((0.475, 0.55))


@pytest.mark.parametrize(("swing", "expected"), [(1, ()), (3, ("a",))])
def test_an_inlet_that_stands_still_is_frozen_only_if_the_others_move(swing, expected):
    rows = [
        {"time": 60.0 * step, "node": node, "inlet_celsius": 19.0 + (node != "a") * swing * step}
        for step in range(2)
        for node in "abc"
    ]
    zone = assessed(pl.DataFrame(rows), [Location(node=node) for node in "abc"])
    assert zone.coverage.frozen_inlets == expected


def test_an_inlet_that_freezes_is_named_and_its_repeats_are_left_out():
    history = simulate_history(HALL, 72, seed=11, step_seconds=300)
    inlets = history.columns["inlet_celsius"]
    hottest = int(inlets.mean(axis=0).argmax())
    inlets[60:, hottest] = inlets[60, hottest]
    zone = assessed(as_rows(history))
    assert zone.coverage.frozen_inlets == (HALL.nodes[hottest],)
    assert all(i.readings <= 60 for i in zone.detail.inlets if i.node == HALL.nodes[hottest])


def test_no_model_learns_from_a_frozen_inlet_but_one_hotter_than_any_other_still_counts():
    inlets = HISTORY.columns["inlet_celsius"].copy()
    inlets[:, 0] = 30.0
    history = replace(HISTORY, columns={**HISTORY.columns, "inlet_celsius": inlets})
    sensed = train_zone(history, "physical", "linear", "greedy").manifest.inlet.sensed
    assert sensed == (False, *[True] * (len(HALL.nodes) - 1))
    zone = assessed(as_rows(history))
    assert HALL.nodes[0] not in [inlet.node for inlet in zone.detail.heat.inlets]
    assert zone.headroom_with_placement_kelvin <= zone.supply_headroom_kelvin == -5
