import numpy as np
import pytest

from coldaisle_models.training.power import METHODS, train_power
from tests.models.training.power_builders import (
    STEPS,
    extra_watts,
    history,
    idle_watts,
    loads,
    metered,
)


def test_identical_nodes_get_the_same_marginal_watts_from_middling_load():
    cpu = loads(20, 0.35, 0.65)
    trained = train_power(history(cpu_utilization=cpu, power_watts=metered(170 + 530 * cpu)))
    assert np.ptp(extra_watts(trained)) < 1e-3
    assert extra_watts(trained) == pytest.approx(530, rel=0.005)


def test_nodes_that_differ_by_a_few_percent_keep_their_own_curves():
    cpu, extra = loads(6), 500 + 15 * np.arange(6)
    trained = train_power(history(cpu_utilization=cpu, power_watts=metered(170 + extra * cpu)))
    assert extra_watts(trained) == pytest.approx(extra, abs=3)


def test_a_node_seen_at_one_load_takes_the_slope_of_its_unnamed_generation():
    cpu, size = loads(12), np.tile([0.75, 1.25], 6)
    cpu[:, :2] = 0.4
    trained = train_power(
        history(cpu_utilization=cpu, power_watts=metered((170 + 530 * cpu) * size))
    )
    assert extra_watts(trained) == pytest.approx(530 * size, rel=0.02)


def test_a_new_node_with_three_readings_is_pulled_toward_its_hardware_type():
    cpu, extra = loads(8), np.repeat([300, 600], 4)
    cpu[-3:, 0] = 0.02, 0.03, 0.04
    watts = metered(170 + extra * cpu)
    watts[:-3, 0] = np.nan
    nodes = [{"hardware": f"type{each}"} for each in extra]
    trained = train_power(history(nodes, cpu_utilization=cpu, power_watts=watts))
    assert extra_watts(trained) == pytest.approx(extra, rel=0.02)


def test_an_unmetered_node_borrows_from_its_hardware_else_from_the_zone_at_its_size():
    nodes = [{"hardware": name, "cpus": 32} for name in ("old", "new", "old")] + [{"cpus": 64}]
    cpu = loads(4)
    watts = metered(100 + np.array([400, 200, np.nan, np.nan]) * cpu)
    trained = train_power(history(nodes, cpu_utilization=cpu, power_watts=watts))
    assert trained.manifest.metered == (True, True, False, False)
    assert extra_watts(trained) == pytest.approx([400, 200, 400, 600], rel=0.01)
    assert trained.watts[:, 2] == pytest.approx(100 + 400 * cpu[:, 2], abs=2)


@pytest.mark.parametrize(("frozen_from", "trusted"), [(0, False), (150, True)])
def test_frozen_readings_are_replaced_by_the_curve(frozen_from, trusted):
    cpu = loads(3)
    watts = metered(170 + 530 * cpu)
    watts[frozen_from:, 0] = 333
    trained = train_power(history(cpu_utilization=cpu, power_watts=watts))
    assert trained.manifest.metered == (trusted, True, True)
    assert trained.watts[150:, 0] == pytest.approx(170 + 530 * cpu[150:, 0], abs=3)


def test_a_steady_meter_on_a_steady_node_is_not_frozen():
    cpu = loads(3)
    watts = metered(170 + 530 * cpu)
    cpu[:, 0], watts[:, 0] = 0.01, 175
    assert all(train_power(history(cpu_utilization=cpu, power_watts=watts)).manifest.metered)


@pytest.mark.parametrize("minutes", [3, 7, 20])
@pytest.mark.parametrize("is_held", [False, True], ids=["rolling", "held"])
def test_a_meter_that_averages_keeps_its_curves_slope(minutes, is_held):
    cpu = loads(3, steps=300).repeat(4, axis=0)
    own = 170 + 530 * cpu
    watts = metered(own)
    average = metered(np.convolve(own[:, 0], np.ones(minutes) / minutes)[: len(own)], 1)
    watts[:, 0] = average[np.arange(len(own)) // minutes * minutes] if is_held else average
    watts[:minutes, 0] = np.nan
    nodes = [{"hardware": name} for name in "abb"]

    trained = train_power(history(nodes, cpu_utilization=cpu, power_watts=watts))

    assert extra_watts(trained) == pytest.approx(530, rel=0.03)
    assert trained.manifest.metered == (minutes < 5, True, True)
    if minutes > 5:
        assert trained.watts == pytest.approx(own, abs=15)


BLADES = [{"rack": rack, "chassis": "1"} for rack in "aaaabbbb"]


@pytest.mark.parametrize("jitter_watts", [0, 3])
def test_blades_that_report_their_chassis_get_a_curve_each(jitter_watts):
    cpu, extra = loads(8), np.repeat([200, 300], 4)
    own = 100 + extra * cpu
    totals = metered(own.reshape(STEPS, 2, 4).sum(axis=2)).repeat(4, axis=1)
    watts = metered(totals, jitter_watts)
    trained = train_power(history(BLADES, cpu_utilization=cpu, power_watts=watts))
    assert not any(trained.manifest.metered)
    assert extra_watts(trained) == pytest.approx(extra, rel=0.01)
    assert trained.watts == pytest.approx(own, abs=3)


def test_blades_with_meters_of_their_own_keep_them():
    cpu = loads(8)
    watts = metered(100 + 200 * cpu)
    trained = train_power(history(BLADES, cpu_utilization=cpu, power_watts=watts))
    assert all(trained.manifest.metered)
    assert (trained.watts == watts).all()


def test_equipment_draws_a_constant_but_a_server_without_load_readings_does_not():
    nodes = [{"cpus": 64}, {}, {"cpus": 64}, {}]
    cpu = loads(4)
    watts = metered(170 + 530 * cpu)
    cpu[:, 1:], watts[:, 1], watts[:, 3] = np.nan, 90, np.nan
    trained = train_power(history(nodes, cpu_utilization=cpu, power_watts=watts))
    assert idle_watts(trained)[1] == 90
    assert extra_watts(trained)[:3] == pytest.approx([530, 0, 530], abs=2)
    assert (trained.watts[:, :3] == watts[:, :3]).all()
    assert np.isnan(trained.watts[:, 3]).all()


@pytest.mark.parametrize("method", METHODS)
def test_gaps_and_wild_readings_do_not_move_the_curve(method):
    cpu, memory = loads(4), loads(4, seed=1)
    watts = metered(170 + 530 * cpu)
    chance = loads(4, seed=2)
    watts[chance < 0.02], watts[chance > 0.98] = 40_000, 1
    for seed, column in enumerate((cpu, memory, watts), 3):
        column[loads(4, seed=seed) < 0.15] = np.nan
    columns = {"cpu_utilization": cpu, "memory_utilization": memory, "power_watts": watts}
    trained = train_power(history(**columns), method)
    assert idle_watts(trained) == pytest.approx(170, abs=10)
    assert extra_watts(trained) == pytest.approx(530, rel=0.03)
    assert (np.isnan(trained.watts) == (np.isnan(cpu) & np.isnan(watts))).all()


def test_the_same_history_gives_the_same_graph():
    cpu = loads(3)
    readings = history(cpu_utilization=cpu, power_watts=metered(170 + 530 * cpu**2))
    assert train_power(readings, "svr").graph == train_power(readings, "svr").graph
