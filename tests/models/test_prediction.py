from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.prediction.rows import PREDICTED_FIELDS, predict_rows
from tests.builders import bundle, locations

NODES = ("a", "b", "c")
BUNDLE = bundle(locations(NODES), heats={("a", "b"): 4.0, ("c", "a"): 2.0})
MODEL = ZoneModel(BUNDLE)


def frame(rows):
    """Rows of (time, node, cpu, inlet, watts)."""
    names = ("time", "node", "cpu_utilization", "inlet_celsius", "power_watts")
    schema = dict.fromkeys(names, pl.Float64) | {"node": pl.Categorical}
    return pl.DataFrame(rows, schema, orient="row")


def noisy(jitter_seconds=0.0, steps=40):
    random = np.random.default_rng(0)
    rows = frame(
        [
            (60 * step + jitter_seconds * late, node, cpu, 20 + inlet, 100 + 400 * cpu + 30 * watts)
            for step in range(steps)
            for node in NODES
            for late, cpu, inlet, watts in [random.random(4).tolist()]
        ]
    )
    holes = {name: pl.Series(random.random(rows.height) < 0.3) for name in PREDICTED_FIELDS}
    return rows.with_columns(pl.when(~hole).then(name) for name, hole in holes.items())


def predicted(rows, model=MODEL):
    return predict_rows(model, rows).sort("time", pl.col("node").cast(pl.String))


@pytest.mark.parametrize("jitter_seconds", [0, 5, 59, 150])
def test_changing_later_readings_never_changes_an_earlier_prediction(jitter_seconds):
    rows = noisy(jitter_seconds)
    before = predicted(rows)
    for cut in before["time"][50:56]:
        time = pl.col("time")
        after = predicted(
            rows.with_columns(
                pl.col("inlet_celsius") + 5 * (time >= cut),
                pl.col("power_watts") + 80 * (time > cut),
            )
        )
        assert after.filter(time <= cut).equals(before.filter(time <= cut))
        assert not after.equals(before)


def test_the_order_of_the_rows_does_not_matter():
    rows = noisy(20)
    assert predicted(rows.sample(fraction=1, shuffle=True, seed=1)).equals(predicted(rows))


def test_an_inlet_follows_the_load_of_the_node_that_heats_it():
    rows = [(60 * step, "a", float(step >= 10), None, None) for step in range(60)]
    rows += [(60 * step, "b", 0, 20.5 if step < 10 else None, None) for step in range(60)]
    last = predicted(frame(rows).with_columns(supply_celsius=18.0)).tail(2)
    assert last["power_watts"].to_list() == pytest.approx([500, 100])
    assert last["inlet_celsius"][1] == pytest.approx(24.5, abs=0.05)


def test_without_a_power_model_a_chassis_meter_counts_once():
    blades = [each.model_copy(update={"chassis": "c", "rack": "r"}) for each in locations(NODES)]
    both = bundle(tuple(blades), heats={("a", "b"): 4.0})
    model = ZoneModel(replace(both, manifest=both.manifest.model_copy(update={"power": None})))
    rows = [
        (60 * step, node, None, 20.5 if step < 10 else None, 300 if step < 10 else 1500)
        for step in range(60)
        for node in NODES
    ]
    last = predicted(frame(rows).with_columns(supply_celsius=18.0), model).tail(3)
    assert last["inlet_celsius"][1] == pytest.approx(24.5, abs=0.05)


def test_what_a_meter_kept_reading_above_the_curve_is_carried_forward():
    rows = [(60 * step, "a", 0.5, None, 340 if step < 50 else None) for step in range(51)]
    assert predicted(frame(rows))["power_watts"][-1] == pytest.approx(340, abs=2)


def test_a_meters_noise_is_not_carried_forward():
    rows = [(60 * step, "a", 0.5, None, 300 + 20 * (-1) ** step) for step in range(51)]
    assert predicted(frame(rows))["power_watts"][-1] == pytest.approx(300, abs=2)


def test_a_row_without_load_keeps_the_figure_before_it_or_stays_unknown():
    rows = [(0, "a", None, None, 250), (60, "a", None, None, None), (60, "b", None, None, None)]
    assert predicted(frame(rows))["power_watts"].to_list() == [None, 250, None]


def test_counters_are_used_where_a_row_has_them():
    counters = BUNDLE.manifest.power.model_copy(update={"inputs": ("perf_cycles",)})
    both = replace(
        BUNDLE,
        manifest=BUNDLE.manifest.model_copy(update={"counters": counters}),
        graphs={**BUNDLE.graphs, "counters": BUNDLE.graphs["power"]},
    )
    rows = frame([(0, "a", 0.5, None, None), (60, "a", 0.5, None, None)])
    rows = rows.with_columns(perf_cycles=pl.Series([1.0, None]))
    assert predicted(rows, ZoneModel(both))["power_watts"].to_list() == [500, 300]


def test_rows_of_other_zones_are_left_out():
    assert predict_rows(MODEL, frame([(0, "x", 0.5, 20, 200)])).is_empty()
