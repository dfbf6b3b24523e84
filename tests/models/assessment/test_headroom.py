"""The figures of `assess` that need no model."""

import numpy as np
import polars as pl
import pytest

from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.zone import assess_zone
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy

NODES = [
    Location(node=f"{rack}{slot}", rack=rack, slot=slot) for rack in "abc" for slot in range(4)
]
HOURS = np.arange(0, 72, 1 / 12)
HOTTEST = 3
STEADY = np.full(len(HOURS), 18.0)


def inlets(supply=STEADY):
    """[time, node]. The load peaks at noon of the first day, with an inlet 4 K over the supply."""
    load = np.where(np.abs(HOURS - 12) < 1, 1.0, 0.25)
    return supply[:, None] + np.outer(load, [0, 1, 2, 4, 0, 1, 2, 3, 0, 1, 2, 3])


def assessed(celsius, hours=HOURS, nodes=NODES, **fields):
    columns = {
        field: np.broadcast_to(values.reshape(len(hours), -1), celsius.shape).ravel()
        for field, values in (fields | {"inlet_celsius": celsius}).items()
    }
    names = [each.node for each in nodes] * len(hours)
    rows = pl.DataFrame(
        {"time": (3600 * hours).round().repeat(len(nodes)), "node": names} | columns
    )
    return assess_zone(rows, nodes, ZonePolicy(), Assumptions())


def after(hour):
    return 1.0 * (hour <= HOURS)


SWING = 0.8 * np.cos(2 * np.pi * HOURS / 24)


@pytest.mark.parametrize(
    ("change", "headroom"),
    [
        pytest.param(0 * HOURS, 3, id="steady"),
        pytest.param(3 * after(20), 0, id="raised two days ago"),
        pytest.param(3 * after(71.5), 0, id="raised half an hour ago"),
        pytest.param(0.5 * after(40), 2.5, id="raised a little"),
        pytest.param(0.5 * sum(after(40 + 2 * n) for n in range(6)), 0, id="in small steps"),
        pytest.param(np.interp(HOURS, [55, 70], [0, 3]), 0, id="drifted up"),
        pytest.param(3 * (after(30) - after(40)), 3, id="raised, and taken back"),
        pytest.param(-3 * after(30), 6, id="lowered"),
        pytest.param(-3 * after(66), 3, id="lowered, but not for a day yet"),
        pytest.param(9 * (after(30) - after(31)), -3, id="the cooling failed for an hour"),
        pytest.param(SWING, 3.8, id="a daily swing, at its top now"),
        pytest.param(SWING + 3 * after(48), 0.8, id="raised, with a daily swing"),
    ],
)
def test_the_headroom_is_that_of_todays_supply_air(change, headroom):
    supply = STEADY + change
    zone = assessed(inlets(supply), supply_celsius=supply)
    assert zone.supply_headroom_kelvin == pytest.approx(headroom, abs=0.15)


def test_the_year_starts_from_todays_supply_air_and_saves_nothing_twice():
    supply = STEADY + 3 * after(48)
    zone = assessed(inlets(supply), supply_celsius=supply, power_watts=STEADY * 20)
    assert zone.headroom_verdict == "at-limit"
    assert zone.supply_celsius == pytest.approx(21, abs=0.05)
    assert zone.yearly_energy.with_headroom.saved_kwh == pytest.approx(0, abs=1)


def test_a_raise_of_one_cooling_unit_counts_for_the_nodes_that_it_serves():
    supply = STEADY[:, None] + np.outer(3 * after(48), [0] * 8 + [1] * 4)
    zone = assessed(inlets() + supply - 18, supply_celsius=supply)
    assert (zone.supply_headroom_kelvin, zone.limiting_inlets[0].node) == (1, "c3")


def test_a_glitch_of_the_supply_sensor_is_no_raise():
    supply = STEADY.copy()
    supply[[144, 500, -1]] = 6, 60, 60
    assert assessed(inlets(), supply_celsius=supply).supply_headroom_kelvin == 3


@pytest.mark.parametrize(("change", "headroom"), [(3 * after(48), 0), (SWING, 3.8)])
def test_without_a_supply_sensor_the_coolest_inlets_show_a_raise(change, headroom):
    zone = assessed(inlets(STEADY + change))
    assert zone.supply_headroom_kelvin == pytest.approx(headroom, abs=0.1)


@pytest.mark.parametrize(
    ("steps", "nodes", "celsius", "is_glitch"),
    [
        pytest.param([400], [5], 79, True, id="one reading"),
        pytest.param([400], [HOTTEST], 24, True, id="a small one"),
        pytest.param([0], [5], 45, True, id="the first reading"),
        pytest.param([-1], [5], 45, True, id="the last reading"),
        pytest.param([400, 401], [5], [[79], [41]], True, id="two in a row"),
        pytest.param(range(0, 800, 20), [5], 79, True, id="a flaky sensor"),
        pytest.param([400], [1, 9], 79, True, id="at once in two racks"),
        pytest.param(range(400, 405), [5], 79, False, id="five minutes"),
        pytest.param([400], [5, 6], 35, False, id="with a neighbour"),
        pytest.param([400], [5, 6], [35, 25], False, id="with a neighbour that is less hot"),
        pytest.param([400], [1, 5, 9], 35, False, id="in three racks"),
        pytest.param(range(0, 800, 20), [HOTTEST], 26, False, id="exhaust that comes and goes"),
    ],
)
def test_a_brief_jump_is_left_out_unless_neighbours_share_it(steps, nodes, celsius, is_glitch):
    readings = inlets()
    readings[np.ix_(steps, nodes)] = celsius
    zone = assessed(readings, hours=HOURS / 5)
    assert zone.supply_headroom_kelvin == (3 if is_glitch else 25 - np.max(celsius))
    named = {glitch.node for glitch in zone.coverage.glitches}
    assert named == {NODES[node].node for node in nodes if is_glitch}


def test_blades_that_repeat_one_sensor_do_not_confirm_its_glitch():
    readings = inlets()
    readings[400, 4:8] = 79
    blades = [each.model_copy(update={"chassis": "x"}) for each in NODES]
    assert assessed(readings, nodes=blades).supply_headroom_kelvin == 3


@pytest.mark.parametrize(
    ("known", "verdict"),
    [
        pytest.param(HOURS < 1, "too-early", id="an hour"),
        pytest.param(HOURS < 12, "too-early", id="half a day"),
        pytest.param((HOURS < 1) | (HOURS > 71), "too-early", id="two hours, days apart"),
        pytest.param(HOURS % 24 < 8, "too-early", id="nights only"),
        pytest.param(HOURS < 24, "has-headroom", id="a day"),
        pytest.param(HOURS % 7 < 5, "has-headroom", id="days with gaps"),
    ],
)
def test_a_yes_needs_every_hour_of_the_day_from_most_inlets(known, verdict):
    readings = inlets()
    readings[~known, 1:] = np.nan
    assert assessed(readings).headroom_verdict == verdict

    zone = assessed(readings, power_watts=np.full(len(HOURS), 200.0))
    priced = zone.yearly_energy.with_headroom.supply_celsius
    assert (priced > zone.supply_celsius) == (verdict == "has-headroom")


def test_a_no_needs_only_one_reading():
    assert assessed(inlets()[:1] + 8, hours=HOURS[:1]).headroom_verdict == "in-margin"


@pytest.mark.parametrize(
    ("zero", "cpu", "watts"),
    [
        pytest.param(HOURS < 18, None, 150, id="off for a quarter of the time"),
        pytest.param(HOURS < 18, 0.0, 150, id="off, with no load"),
        pytest.param(HOURS < 18, 0.5, 200, id="busy, so the meter has no figure"),
        pytest.param(np.arange(len(HOURS)) % 4 == 0, None, 200, id="the meter drops out"),
    ],
)
def test_a_server_that_is_off_draws_nothing(zero, cpu, watts):
    load = {} if cpu is None else {"cpu_utilization": np.where(zero, cpu, 0.5)}
    zone = assessed(inlets(), power_watts=np.where(zero, 0, 200.0), **load)
    assert zone.yearly_energy.servers.metered_watts == pytest.approx(12 * watts)
