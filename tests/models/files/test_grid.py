import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from coldaisle_models.files.telemetry import grid
from coldaisle_models.files.telemetry.grid import latest_readings, to_history
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location

START = 1767225600.0
NAN = np.nan


def history(**times_by_node):
    """Each reading's value is its own time, which shows where every cell came from."""
    rows = [(START + t, node, t) for node, times in times_by_node.items() for t in times]
    frame = pl.DataFrame(rows[::-1], ["time", "node", "perf_sampled"], orient="row")
    found = to_history(frame, [Location(node=node) for node in times_by_node])
    return found, found.times - START, found.columns["perf_sampled"]


@pytest.mark.parametrize("step", [3, 45, 60, 3600])
def test_regular_rows_come_back_as_they_are(step):
    times = 7.0 + step * np.arange(20)
    found, at, sampled = history(a=times, b=[*times, *times])
    assert found.step_seconds == step
    assert_array_equal(at, times)
    assert_array_equal(sampled.T, [times, times])


def test_jitter_loses_no_reading_and_repeats_none():
    times = 60.0 * np.arange(1, 200) + np.random.default_rng(0).uniform(-3, 3, (2, 199))
    found, _, sampled = history(a=times[0], b=times[1])
    assert found.step_seconds == 60
    assert_array_equal(sampled.T, times)


@pytest.mark.parametrize("seed", range(5))
def test_a_cell_holds_the_latest_reading_that_is_not_from_the_future(seed):
    times = np.random.default_rng(seed).exponential(60, (3, 300)).cumsum(axis=1).round(2)
    _, at, sampled = history(a=times[0], b=times[1], c=times[2])
    for own, cells in zip(times, sampled.T, strict=True):
        known = ~np.isnan(cells)
        assert known[(own[0] <= at) & (at <= own[-1])].mean() > 0.95
        assert_array_equal(cells[known], own[np.searchsorted(own, at[known] + 1e-4) - 1])


def test_a_reading_written_only_on_change_stands_until_the_next_heartbeat():
    busy = 60.0 * np.arange(16)
    _, _, sampled = history(a=busy, b=busy, quiet=[0.0, 300.0, 360.0, 660.0, 900.0])
    assert_array_equal(sampled[:, 2], [0] * 5 + [300] + [360] * 5 + [660] * 4 + [900])


def test_a_gap_stays_a_gap_and_costs_nothing():
    years = 60.0 * 10**6
    _, at, sampled = history(
        a=[0.0, 60, 120, 180, 600, 660, years], b=[0.0, 60, 600, 660, 720, years]
    )
    assert_array_equal(at, [0, 60, 120, 180, 600, 660, 720, years])
    assert_array_equal(sampled[:, 0], [0, 60, 120, 180, 600, 660, NAN, years])
    assert_array_equal(sampled[:, 1], [0, 60, NAN, NAN, 600, 660, 720, years])


def test_a_long_history_gets_a_coarser_step(monkeypatch):
    monkeypatch.setattr(grid, "MAX_CELLS", 100)
    found, at, sampled = history(a=60.0 * np.arange(280))
    assert found.step_seconds == 180
    assert len(at) <= 100
    assert_array_equal(sampled[:-1, 0], at[:-1])


def test_empty_and_impossible_cells_are_unknown_and_other_nodes_are_ignored():
    frame = pl.DataFrame(
        {
            "time": [0, 60, 120, 180, 0],
            "node": ["a", "a", "a", "a", "other"],
            "inlet_celsius": [20, None, 127, 21, 30],
            "cpu_utilization": [0.1, 0.2, 0.3, 0.4, 0.5],
            "power_watts": [None, None, None, None, 300],
        }
    )
    found = to_history(frame, [Location(node="silent"), Location(node="a")])
    assert list(found.columns) == ["inlet_celsius", "cpu_utilization"]
    assert_array_equal(found.columns["inlet_celsius"].T, [[NAN] * 4, [20, NAN, NAN, 21]])

    nothing = to_history(frame, [Location(node="silent")])
    assert (len(nothing.times), nothing.columns) == (0, {})


def test_the_latest_reading_borrows_nothing_from_older_rows():
    frame = pl.DataFrame(
        [(60.0, "a", 21.0, None), (0.0, "a", 20.0, 300.0), (30.0, "b", NAN, 250.0)],
        ["time", "node", "inlet_celsius", "power_watts"],
        orient="row",
    )
    assert latest_readings(frame) == {
        "a": Reading(60.0, inlet_celsius=21.0),
        "b": Reading(30.0, power_watts=250.0),
    }
    assert latest_readings(frame.select("time", "node")) == {"a": Reading(60), "b": Reading(30)}
