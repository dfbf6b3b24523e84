"""Learning from a hall whose nodes are off for hours at a time."""

from functools import cache

import numpy as np
import pytest

from coldaisle_lab.halls import Air, Shape, generate_hall
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.history import History
from coldaisle_models.hall.stopped import stopped_steps
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.training.drift import check_fit
from coldaisle_models.training.zone import train_zone

HALL = generate_hall(3, Shape(racks=(3,), slots=4))
STANDBY = (0.03 * (HALL.idle_watts + HALL.extra_watts) - HALL.idle_watts) / HALL.extra_watts
"""The load at which a node's line of power gives its standby."""
STEP_SECONDS = 300.0


@cache
def history(report):
    """Also when each node was off. A node idles for a step before it stops."""
    random, nodes = np.random.default_rng(0), len(HALL.nodes)
    is_off = (random.random((24, nodes)) < 0.4).repeat(24, axis=0) & (np.arange(nodes) > 1)
    is_off[:24] = False
    load = random.uniform(0.05, 0.5, (96, nodes)).repeat(6, axis=0)
    load[np.roll(is_off, -1, axis=0)] = 0.01
    air, rows = Air(HALL), []
    for step in np.where(is_off, STANDBY, load):
        air.step(step, STEP_SECONDS)
        rows.append(air.measure())
    columns = {field: np.array([row[field] for row in rows]) for field in rows[0]}
    columns["inlet_celsius"] += 6 * is_off
    silent = {"standby": ["cpu_utilization"], "zero load": [], "nothing": list(columns)}
    for field in silent[report]:
        columns[field][is_off] = np.nan
    return History(HALL.locations, STEP_SECONDS * np.arange(576), STEP_SECONDS, columns), is_off


@pytest.mark.parametrize("report", ["standby", "zero load", "nothing"])
def test_the_model_knows_idle_power_and_what_a_stop_does_to_the_inlets(report):
    seen, is_off = history(report)
    assert (stopped_steps(seen) == is_off).all()
    model = ZoneModel(train_zone(seen, "physical"))
    idle = [NodeSnapshot()] * len(HALL.nodes)
    state = estimate(ZonePhysics(HALL.locations, model), ZonePolicy(), idle, 0.0)
    assert state.curves[:, 0] == pytest.approx(HALL.idle_watts, rel=0.05)

    half = np.arange(len(idle)) % 2 == 1
    predicted = state.with_stopped(half).inlet_celsius - state.inlet_celsius
    true = HALL.rise_kelvin(STANDBY * half) - HALL.rise_kelvin(0.0 * half)
    assert np.abs(predicted - true).mean() < 0.25 * np.abs(true).mean()
    assert not check_fit(model, seen).drifted


def test_a_gap_in_all_readings_or_in_those_of_a_busy_node_is_no_stop():
    seen, is_off = history("standby")
    columns = {field: values[:20].copy() for field, values in seen.columns.items()}
    columns["cpu_utilization"][4] = 0.01
    columns["cpu_utilization"][11] = 0.4
    for values in columns.values():
        values[5:10] = values[12:18, 0] = np.nan
    assert not is_off[:20].any()
    assert not stopped_steps(History(HALL.locations, seen.times[:20], 300.0, columns)).any()


@pytest.mark.parametrize(("case_kelvin", "is_off"), [(0, False), (6, True), (np.nan, True)])
def test_without_meters_a_silent_exporter_is_a_stop_only_if_the_inlet_agrees(case_kelvin, is_off):
    seen, _ = history("standby")
    columns = {
        name: seen.columns[name][:20].copy() for name in ("cpu_utilization", "inlet_celsius")
    }
    columns["cpu_utilization"][4:16, 0] = 0.01, *[np.nan] * 11
    columns["inlet_celsius"][5:16, 0] += case_kelvin
    stopped = stopped_steps(History(HALL.locations, seen.times[:20], 300.0, columns))
    assert stopped.sum() == stopped[5:16, 0].sum() == 11 * is_off
