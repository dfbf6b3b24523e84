from dataclasses import replace

import pytest

from coldaisle_cluster.resources import TrainingInputs
from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.training.online import Kept
from coldaisle_models.training.zone import train_zone
from coldaisle_operator.settings import Settings
from coldaisle_operator.training import run as training
from coldaisle_operator.training.job import Job
from coldaisle_operator.training.model_status import Outcome
from tests.models.training.changing_halls import train

HISTORY = simulate_history(generate_hall(5, Shape(racks=(2,), slots=2)), 4, step_seconds=300)


@pytest.fixture(scope="module")
def current():
    return Kept(train(HISTORY, power_method="linear"))


@pytest.mark.parametrize(
    ("methods", "outcome"),
    [
        pytest.param({}, Outcome.WORSE, id="none named"),
        pytest.param({"power_method": "linear"}, Outcome.WORSE, id="the one in use"),
        pytest.param({"inlet_method": "network"}, Outcome.WORSE, id="of the lost model"),
        pytest.param({"power_method": "lasso"}, Outcome.PUBLISHED, id="another"),
    ],
)
def test_only_a_switch_of_method_lets_a_worse_run_through(monkeypatch, current, methods, outcome):
    columns = {name: each for name, each in HISTORY.columns.items() if name != "inlet_celsius"}
    monkeypatch.setattr(training, "load_history", lambda *_: replace(HISTORY, columns=columns))
    inputs = TrainingInputs(topology_fingerprint="same", **methods)
    job = Job(Settings(), HISTORY.locations, inputs, current, (), HISTORY.times[-1])
    assert training.train(job).outcome == outcome


@pytest.mark.parametrize(("policy", "is_said"), [("q-network", True), (None, False)])
def test_a_run_says_when_it_cannot_use_the_q_network_that_was_asked_for(
    monkeypatch, policy, is_said
):
    columns = {name: each for name, each in HISTORY.columns.items() if name != "inlet_celsius"}
    monkeypatch.setattr(training, "load_history", lambda *_: replace(HISTORY, columns=columns))
    inputs = TrainingInputs(
        topology_fingerprint="same", power_method="linear", policy_method=policy
    )
    job = Job(Settings(), HISTORY.locations, inputs, None, (), HISTORY.times[-1])
    assert ("greedy, not q-network" in training.train(job).message) == is_said


def test_a_zone_leaves_the_q_network_once_it_is_no_longer_asked_for(monkeypatch):
    history = simulate_history(generate_hall(5, Shape(racks=(2,), slots=2)), 12, step_seconds=300)
    current = Kept(train_zone(history, policy_method="q-network"))
    monkeypatch.setattr(training, "load_history", lambda *_: history)
    monkeypatch.setattr(training, "is_worse", lambda *_, **__: True)
    inputs = TrainingInputs(topology_fingerprint="same")
    result = training.train(
        Job(Settings(), history.locations, inputs, current, (), history.times[-1])
    )
    assert current.bundle.manifest.has_q_network
    assert (result.outcome, result.bundle.manifest.policy) == (Outcome.PUBLISHED, None)
