import json

import numpy as np
import pytest

from coldaisle_models.node_power.memory import Memory
from tests.builders import NOW
from tests.models.node_power.halls import DAY, Hall, history, off, on

NONE = np.zeros(4)


def burst_at(*times):
    return lambda at: 50.0 * any(0 <= at - each < 3600 for each in times)


@pytest.mark.parametrize(("days", "expected"), [(0.9, False), (1.1, True)])
def test_a_forecast_takes_a_day(days, expected):
    assert history(lambda _: 1, days).can_forecast == expected


def test_a_steady_climb_gives_its_rise_over_a_boot_and_its_growth_ahead():
    seen = history(lambda at: (at - NOW + 3 * DAY) / 300, 2)
    assert 1 <= seen.usual_rise()[0] <= 2
    assert seen.growth(NOW - 300, 3600)[0] == pytest.approx(12)


@pytest.mark.parametrize(
    ("days_ago", "days", "expected"),
    [((1, 2), 3, 50), ((1,), 3, 0), ((7, 14), 15, 50), ((7,), 8, 50), ((7,), 15, 0)],
    ids=["daily", "once", "weekly", "may be weekly", "was not weekly"],
)
def test_a_burst_is_expected_only_if_it_recurs(days_ago, days, expected):
    seen = history(burst_at(*(NOW + 300 - each * DAY for each in days_ago)), days)
    assert seen.surge(NONE, NOW - 300, 900)[0] == expected


def test_a_jump_across_an_outage_is_no_rise():
    seen = history(lambda _: 1, 2).with_requests(np.full(4, 99.0), NOW + 7200, 300)
    assert np.nanmax(seen.rises) == 0


@pytest.mark.parametrize("days", [-400, 400])
def test_a_clock_that_leaps_leaves_no_forecast(days):
    assert not history(lambda _: 1, 2).with_requests(NONE, NOW + days * DAY, 300).can_forecast


def test_a_stored_memory_gives_the_same_plan():
    hall = Hall({"a": on(3), "b": on(1), "c": on(), "d": on(), "e": off()})
    hall.learn(lambda at: at // 300 % 3).plan()
    text, expected = hall.memory.dumps(), hall.plan(NOW + 60)
    hall.memory = Memory.loads(text)
    assert hall.memory.dumps() == text
    plan = hall.plan(NOW + 60)
    assert (plan.has_forecast, plan.stops, plan.staying) == (True, expected.stops, expected.staying)


def test_the_memory_of_many_restless_kinds_fits_in_a_config_map():
    seen = history(lambda _: 1, 0.1)
    seen.peaks[:], seen.rises[:] = np.random.default_rng(0).random((2, *seen.peaks.shape))
    assert len(Memory({str(kind): seen for kind in range(100)}).dumps()) < 2**20


@pytest.mark.parametrize(
    "damage",
    [{"version": 2}, {"histories": {"": {"slot": 1, "peaks": "AAAA", "rises": ""}}}],
)
def test_a_damaged_or_later_memory_is_refused(damage):
    with pytest.raises(ValueError, match=r"version|damaged"):
        Memory.loads(json.dumps(json.loads(Memory().dumps()) | damage))


def test_a_kind_of_node_that_is_gone_for_a_while_keeps_its_forecast():
    hall = Hall({"a": on(1, kind="other")}).learn(lambda _: 1)
    assert not hall.plan().has_forecast
    hall.nodes["a"] = on(1)
    assert hall.plan(NOW + 60).has_forecast
