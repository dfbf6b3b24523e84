import sqlite3
from contextlib import closing

import polars as pl
import pytest

from coldaisle_cluster.process.metrics import Registry
from coldaisle_models.hall.readings import Reading
from coldaisle_operator.sources.history import split
from coldaisle_operator.telemetry.history_store import HistoryStore, StoreError
from coldaisle_operator.telemetry.metrics import TelemetryMetrics
from coldaisle_operator.telemetry.recorder import Recorder
from coldaisle_operator.telemetry.settings import TelemetrySettings
from coldaisle_operator.telemetry.zone_history import fill_in, query_steps
from tests.builders import NOW


def new_store(folder, **limits):
    store = HistoryStore(folder, **{"keep_seconds": 3600} | limits)
    store.prepare()
    return store


def times(store, node="a", now=NOW):
    return [row[0] for batch in store.read([node], now) for row in batch]


def readings(*seconds_ago, node="a"):
    return [(node, Reading(NOW - seconds, inlet_celsius=20)) for seconds in seconds_ago]


def test_readings_inside_the_window_come_back_once_and_in_order(tmp_path):
    new_store(tmp_path).add(readings(10, 30, 10, 7200, -7200) + readings(20, node="b"), NOW)

    assert times(new_store(tmp_path)) == [NOW - 30, NOW - 10]


def test_readings_that_leave_the_window_are_deleted(tmp_path):
    store = new_store(tmp_path)
    store.add(readings(3000, 0), NOW)
    store.add([], NOW + 1000)

    assert times(store) == [NOW]


def test_a_full_store_drops_its_oldest_readings(tmp_path):
    store = new_store(tmp_path, keep_seconds=1e6, max_bytes=200_000)
    for start in range(40_000, 0, -1000):
        store.add(readings(*range(start, start - 1000, -1)), NOW)

    kept = times(store)
    assert kept == [NOW - seconds for seconds in range(len(kept), 0, -1)]
    assert len(kept) > 1000
    assert store.file.stat().st_size < 300_000


def test_a_store_from_before_a_field_existed_keeps_its_readings(tmp_path):
    store = new_store(tmp_path)
    store.add(readings(20), NOW)
    with closing(sqlite3.connect(store.file)) as database:
        database.execute("ALTER TABLE readings DROP COLUMN gpu_utilization")

    new_store(tmp_path).add(readings(10), NOW)

    assert times(store) == [NOW - 20, NOW - 10]


def test_a_newer_format_is_refused_and_left_as_it_is(tmp_path):
    store = new_store(tmp_path)
    with closing(sqlite3.connect(store.file)) as database:
        database.execute("PRAGMA user_version = 2")
    before = store.file.read_bytes()

    with pytest.raises(StoreError, match="format version 2"):
        store.prepare()
    assert store.file.read_bytes() == before


async def test_readings_wait_while_the_store_cannot_be_written(tmp_path):
    store = HistoryStore(tmp_path, keep_seconds=1e10)
    store.file.write_text("not a database, but long enough to have a header")
    recorder = Recorder(store, TelemetryMetrics(Registry("operator")), lambda: 2000.0)
    recorder.record("a", Reading(1000.0))

    with pytest.raises(StoreError, match=r"history\.sqlite"):
        await recorder.flush()
    store.file.unlink()
    store.prepare()
    await recorder.flush()

    assert times(store) == [1000.0]


@pytest.mark.parametrize(("nodes", "longest"), [(1, 10_000), (5000, 8)])
def test_a_range_is_split_into_answers_of_a_sensible_size(nodes, longest):
    steps = range(0, 30 * 24 * 3600, 60)
    parts = list(split(steps, nodes))

    assert [step for part in parts for step in part] == list(steps)
    assert max(map(len, parts)) == longest


def test_the_store_fills_in_only_where_prometheus_has_no_series():
    queried = pl.DataFrame({"time": [120.0, 180.0], "node": "a", "power_watts": 300.0})
    stored = pl.DataFrame(
        {"time": [50.0, 110.0, 190.0, 110.0], "node": list("aaab"), "inlet_celsius": 20.0}
    )

    filled = pl.concat(fill_in([queried], [stored], range(0, 181, 60), ["a", "b"]), how="diagonal")
    filled = filled.sort("node", "time")

    assert filled.select("node", "time").rows() == [("a", 50), ("a", 120), ("a", 180), ("b", 110)]


@pytest.mark.parametrize(("nodes", "step_seconds"), [(4000, 120), (5000, 240)])
def test_prometheus_is_asked_for_no_finer_steps_than_a_history_keeps(nodes, step_seconds):
    assert query_steps(TelemetrySettings(), nodes, NOW).step == step_seconds
