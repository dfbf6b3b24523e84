import numpy as np
import pytest

from coldaisle_models.support.errors import InputError
from coldaisle_models.training.power import METHODS, train_counters, train_power
from tests.models.training.power_builders import STEPS, ask, extra_watts, history, loads, metered

BENDING = ["cpu-power", "piecewise", "polynomial-lasso", "exponential-lasso", "svr"]


def bent(cpu):
    return 150 + 500 * cpu - 250 * cpu**2


def scores(trained):
    return {score.method: score.error for score in trained.manifest.contest.scores}


@pytest.mark.parametrize("nodes", [1, 4])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_cpu_and_gpu_power(method, nodes):
    cpu, gpu = loads(nodes), loads(nodes, seed=1)
    watts = metered(150 + 300 * cpu + 200 * gpu)
    trained = train_power(
        history(cpu_utilization=cpu, gpu_utilization=gpu, power_watts=watts), method
    )
    assert trained.manifest.contest.method == method
    assert ask(trained, cpu_utilization=0.8, gpu_utilization=0.2) == pytest.approx(430, rel=0.02)
    assert ask(trained, cpu_utilization=0.2, gpu_utilization=0.8) == pytest.approx(370, rel=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_from_counters_of_very_different_sizes(method):
    cycles, faults = 6e10 * loads(1), 50 * loads(1, seed=1)
    watts = metered(150 + 4e-9 * cycles + faults)
    trained = train_counters(
        history(perf_cycles=cycles, perf_faults=faults, power_watts=watts), method
    )
    assert ask(trained, perf_cycles=5e10, perf_faults=10) == pytest.approx(360, rel=0.02)


def test_a_straight_line_is_won_by_the_linear_method():
    cpu = loads(4)
    trained = train_power(history(cpu_utilization=cpu, power_watts=metered(150 + 300 * cpu)))
    contest = trained.manifest.contest
    assert contest.method == "linear"
    assert tuple(scores(trained)) == METHODS
    assert contest.scores[0].error == pytest.approx(2.4, abs=0.3)
    assert contest.scores[0].relative_error == pytest.approx(2.4 / 280, rel=0.2)
    assert contest.baseline.error == pytest.approx(75, rel=0.1)


def test_a_bent_curve_is_won_by_a_method_that_bends():
    cpu = loads(4)
    trained = train_power(history(cpu_utilization=cpu, power_watts=metered(bent(cpu))))
    assert trained.manifest.contest.method in BENDING
    assert all(scores(trained)[method] < scores(trained)["linear"] / 2 for method in BENDING)
    for load in (0.0, 0.5, 1.0):
        assert ask(trained, cpu_utilization=load) == pytest.approx(bent(load), abs=3)


def test_methods_are_judged_on_later_time_and_the_winner_learns_from_all_of_it():
    cpu = loads(2)
    watts = 150 + 300 * cpu
    watts[int(0.7 * STEPS) :] += 20
    trained = train_power(history(cpu_utilization=cpu, power_watts=metered(watts, 15)))
    assert min(scores(trained).values()) > 18
    assert ask(trained, cpu_utilization=0.5) == pytest.approx(306, abs=2.5)


@pytest.mark.parametrize("method", BENDING)
def test_curves_go_on_straight_beyond_the_loads_seen(method):
    cpu = loads(3, 0.3, 0.6)
    trained = train_power(history(cpu_utilization=cpu, power_watts=metered(bent(cpu))), method)
    gained = ask(trained, cpu_utilization=1.0) - ask(trained, cpu_utilization=0.7)
    assert gained == pytest.approx(0.3 * 275, rel=0.05)


def test_a_calibration_run_of_six_readings_gives_a_bent_curve():
    cpu = np.tile(np.linspace(0, 1, 6)[:, None], 3)
    sizes = np.array([1, 1.5, 2])
    trained = train_power(history(cpu_utilization=cpu, power_watts=bent(cpu) * sizes))
    assert ask(trained, cpu_utilization=0.5) == pytest.approx(bent(0.5) * sizes, rel=0.015)


# A lasso tuned for prediction keeps some noise, at small weights. A significance test keeps less.
@pytest.mark.parametrize(
    ("method", "least", "most"), [("linear", 0, 0), ("lasso", 1, 8), ("stepwise", 6, 8)]
)
def test_only_selecting_methods_drop_counters_that_say_nothing(method, least, most):
    cycles = 1e10 * loads(1)
    idle = {f"perf_idle{n}": loads(1, seed=n + 1) for n in range(8)}
    watts = metered(150 + 2e-8 * cycles)
    trained = train_counters(history(perf_cycles=cycles, power_watts=watts, **idle), method)
    dropped = [name for name in idle if ask(trained, **{name: 0.1}) == ask(trained, **{name: 0.9})]
    assert least <= len(dropped) <= most
    assert ask(trained, perf_cycles=1e10) == pytest.approx(350, abs=2)


def test_memory_that_follows_the_cpu_leaves_it_the_whole_slope():
    cpu = loads(3)
    sampled = (cpu + np.random.default_rng(5).normal(0, 0.03, cpu.shape)).clip(0, 1)
    columns = {"cpu_utilization": sampled, "memory_utilization": 0.2 + 0.6 * cpu}
    trained = train_power(history(**columns, power_watts=metered(150 + 300 * cpu)))
    assert extra_watts(trained) == pytest.approx(300, rel=0.04)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("steps", [5, 50])
def test_load_has_a_cost_even_where_it_never_varied(method, steps):
    cpu = np.full((steps, 2), 0.3)
    trained = train_power(history(cpu_utilization=cpu, power_watts=cpu * 0 + 250), method)
    assert ask(trained, cpu_utilization=0.3) == pytest.approx(250, abs=1)
    assert (extra_watts(trained) > 100).all()


def test_a_wrapped_counter_does_not_flatten_the_line():
    cycles = 1e10 * loads(1)
    watts = metered(150 + 2e-8 * cycles)
    cycles[7] = 2.0**48
    trained = train_counters(history(perf_cycles=cycles, power_watts=watts))
    assert ask(trained, perf_cycles=1e10) == pytest.approx(350, abs=2)


@pytest.mark.parametrize("train", [train_power, train_counters])
def test_an_unknown_method_is_refused_with_the_names(train):
    with pytest.raises(InputError, match=r"'cubic'.*linear.*svr"):
        train(history(inlet_celsius=loads(1)), "cubic")


UNLEARNABLE = {
    "no meter": {"cpu_utilization": loads(1), "perf_cycles": loads(1)},
    "no load": {"power_watts": 100 + loads(1)},
    "too few readings": {
        "cpu_utilization": loads(3, steps=4),
        "perf_cycles": loads(3, steps=4),
        "power_watts": 100 + 300 * loads(3, steps=4),
    },
    "only a frozen meter": {
        "cpu_utilization": loads(1),
        "perf_cycles": loads(1),
        "power_watts": np.full((STEPS, 1), 200.0),
    },
    "never both at once": {
        "cpu_utilization": np.array([[0.1], [0.2], [np.nan]]),
        "perf_cycles": np.array([[1.0], [2.0], [np.nan]]),
        "power_watts": np.array([[np.nan], [np.nan], [200]]),
    },
}


@pytest.mark.parametrize("train", [train_power, train_counters])
@pytest.mark.parametrize("columns", UNLEARNABLE.values(), ids=UNLEARNABLE)
def test_there_is_no_model_without_load_beside_power(train, columns):
    assert train(history(**columns)) is None
