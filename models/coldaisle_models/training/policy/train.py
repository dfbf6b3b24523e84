"""From a zone's learned models to a Q network, and its score beside greedy placement."""

import numpy as np

from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.manifest import GREEDY, Q_NETWORK, Contest, PolicyManifest, Score
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.policy.episodes import Episodes, draw_episodes
from coldaisle_models.training.policy.learn import learn
from coldaisle_models.training.policy.network import Network
from coldaisle_models.training.policy.world import World

POLICY_METHODS = (GREEDY, Q_NETWORK)

_SEED = 0
_HELD_OUT_EPISODES = 32


def with_q_network(bundle: Bundle) -> Bundle:
    """The bundle with a Q network that places its pods.

    It is unchanged where there is nothing to simulate: no learned inlet, or no known CPUs.
    """
    manifest = bundle.manifest
    has_cpus = any(location.cpus for location in manifest.locations)
    if not (has_cpus and manifest.inlet and any(manifest.inlet.sensed)):
        return bundle
    random = np.random.default_rng(_SEED)
    world = World(ZonePhysics(manifest.locations, ZoneModel(bundle)))
    network = learn(world, random)

    held_out = draw_episodes(world.servers, _HELD_OUT_EPISODES, random)
    greedy_watts, _ = _roll_out(world, held_out, None)
    watts, features = _roll_out(world, held_out, network)
    scores = (
        Score(method=GREEDY, error=greedy_watts.mean()),
        Score(method=Q_NETWORK, error=watts.mean()),
    )
    policy = PolicyManifest(contest=Contest(method=Q_NETWORK, scores=scores))
    graphs = {**bundle.graphs, "policy": network.export(features)}
    return Bundle(manifest.model_copy(update={"policy": policy}), graphs)


def _roll_out(world: World, episodes: Episodes, network: Network | None) -> tuple[Floats, Floats]:
    """Each episode's mean facility watts, and the features of the last step, [inlet, feature]."""
    watts = []
    for step in world.play(episodes, network, _SEED):
        watts.append(step.facility_watts)
    return np.mean(watts, axis=0), np.concatenate(step.features)
