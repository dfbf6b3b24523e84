from dataclasses import replace

import numpy as np
import pytest

from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.manifest import GREEDY, Q_FEATURES, Q_NETWORK, Contest, PolicyManifest
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.support.errors import BundleError, InputError
from coldaisle_models.training.graphs import GraphBuilder
from coldaisle_models.training.policy.episodes import STEPS, draw_episodes
from coldaisle_models.training.policy.network import Network
from coldaisle_models.training.policy.train import with_q_network
from coldaisle_models.training.policy.world import World
from coldaisle_models.training.zone import train_zone
from tests.builders import bundle, locations
from tests.models.placement.test_placement import ABC, best, decision, node, zone

# The inlet of b is the hotter one now, but that of c will be once the zone is busy.
PHYSICS = {"heats": {("a", "b"): 1, ("b", "c"): 4, ("c", "c"): 4}, "idle_rise": {"b": 2}}
READINGS = {"a": node(18, supply=18), "b": node(20, supply=18), "c": node(18, supply=18)}


def given_network(weights, method=Q_NETWORK):
    graph = GraphBuilder("features", Q_FEATURES)
    content = graph.finish(graph.op("MatMul", graph.input, weights), "outlook_kelvin")
    plain = bundle(ABC, **PHYSICS)
    policy = PolicyManifest(contest=Contest(method=method))
    manifest = plain.manifest.model_copy(update={"policy": policy})
    return ZoneModel(Bundle(manifest, {**plain.graphs, "policy": content}))


FEARS_FULL_LOAD = [0.0, 0.0, 9.0, 0.0]


class TestPlacement:
    @pytest.mark.parametrize(("method", "chosen"), [(GREEDY, "bc"), (Q_NETWORK, "a")])
    def test_the_network_ranks_nodes_only_where_the_contest_names_it(self, method, chosen):
        assert best(zone(trained=given_network(FEARS_FULL_LOAD, method), **READINGS)) in chosen

    def test_it_bars_no_node_and_lets_none_off(self):
        policy = {"redline_celsius": 20.05}
        state = zone(trained=given_network(FEARS_FULL_LOAD), policy=policy, **READINGS)
        assert decision(state).passes.tolist() == [False, True, True]

    def test_it_serves_a_zone_that_has_grown(self):
        state = zone(locations("abcde"), given_network(FEARS_FULL_LOAD), **READINGS)
        assert np.isfinite(decision(state).cost_watts).all()

    def test_one_that_gives_no_number_is_refused_on_loading(self):
        with pytest.raises(BundleError, match=r"policy\.onnx"):
            given_network([np.nan] * Q_FEATURES)


@pytest.fixture(scope="module")
def trained():
    return with_q_network(bundle(ABC, **PHYSICS))


class TestTraining:
    def test_a_chosen_network_is_stored_with_both_scores_and_has_learned_something(self, trained):
        model = ZoneModel(Bundle.from_archive(trained.to_archive()))

        assert [each.method for each in model.manifest.policy.contest.scores] == [GREEDY, Q_NETWORK]
        assert np.ptp(model.q_network(np.eye(Q_FEATURES))) > 0.01

    def test_it_is_seeded(self, trained):
        assert with_q_network(bundle(ABC, **PHYSICS)).graphs == trained.graphs

    def test_it_is_trained_only_when_it_is_asked_for(self):
        history = simulate_history(generate_hall(shape=Shape(racks=(2,), slots=2)), hours=12)
        assert "policy" not in train_zone(history).graphs
        assert ZoneModel(train_zone(history, policy_method=Q_NETWORK)).q_network
        with pytest.raises(InputError, match="greedy, q-network"):
            train_zone(history, policy_method="psychic")

    def test_a_zone_without_an_inlet_model_gets_none(self):
        plain = bundle(ABC)
        plain = replace(plain, manifest=plain.manifest.model_copy(update={"inlet": None}))
        assert with_q_network(plain).manifest.policy is None

    def test_descent_fits_a_function(self):
        random = np.random.default_rng(0)
        network, features = Network(random), random.random((200, Q_FEATURES), np.float32)
        wanted = features[:, 0] * features[:, 1]
        for _ in range(500):
            network.descend(features, network(features) - wanted, pace=1)
        assert np.abs(network(features) - wanted).mean() < 0.03


def test_episodes_have_arrivals_departures_and_moves_and_the_world_conserves_their_load():
    places = locations([f"n{number}" for number in range(130)])
    world = World(ZonePhysics(places, ZoneModel(bundle(places))))
    episodes = draw_episodes(world.servers, 2, np.random.default_rng(0))

    *_, last = world.play(episodes, None, seed=0, epsilon=0.3)

    running = (episodes.leaves_at >= STEPS)[:-1]
    load = (episodes.size[:-1] * running).sum(axis=(0, 2)) / world.servers
    assert last.features[:, 0, -1] == pytest.approx(load, rel=1e-3)
    moved, left = 1 - running.mean(axis=(0, 2))
    assert 0.02 < moved < 0.15 < left
