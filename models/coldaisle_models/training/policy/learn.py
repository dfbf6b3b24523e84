"""Temporal-difference learning, SARSA(λ), on simulated experience.

The episodes are ε-greedy, and the reward is the redline minus the hottest inlet.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from coldaisle_models.physics.total_power import SMOOTHING_KELVIN
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.policy.episodes import STEPS, Episodes, draw_episodes
from coldaisle_models.training.policy.network import Network
from coldaisle_models.training.policy.world import World

_ROUNDS = 6
_EPISODES = 16
_EPSILON = 0.05
_DISCOUNT = 0.97
_TRACE_DECAY = 0.9
_UPDATES_PER_ROUND = 60
_BATCH = 128


def learn(world: World, random: np.random.Generator) -> Network:
    """Each round plays ε-greedily by the network, then moves Q toward what followed."""
    network = Network(random)
    for done in range(_ROUNDS):
        episodes = draw_episodes(world.servers, _EPISODES, random)
        steps = world.play(episodes, network, int(random.integers(2**32)), _EPSILON)
        features, rise, reward, _ = map(np.array, zip(*steps, strict=True))

        terms = _level_terms(episodes, features)
        scaled = (rise + np.array([network(each) for each in features])) / SMOOTHING_KELVIN
        targets = _returns(reward, _q(terms, scaled, reward))

        for _ in range(_UPDATES_PER_ROUND):
            at = random.integers(STEPS, size=_BATCH), random.integers(_EPISODES, size=_BATCH)
            scaled = (rise[at] + network(features[at])) / SMOOTHING_KELVIN
            surprise = targets[at] - _q(terms[at], scaled, targets[at])
            slope = surprise[:, None] * np.maximum(softmax(scaled, axis=1), 1e-15) / _BATCH
            network.descend(features[at], slope, pace=1 - done / _ROUNDS)
    return network


def _returns(reward: Floats, q: Floats) -> Floats:
    """λ-returns, [step, episode]. Q is scaled to a mean reward, which keeps it in kelvin."""
    returns = q.copy()
    for step in reversed(range(STEPS - 1)):
        future = q[step + 1] + _TRACE_DECAY * (returns[step + 1] - q[step + 1])
        returns[step] = (1 - _DISCOUNT) * reward[step] + _DISCOUNT * future
    return returns


def _level_terms(episodes: Episodes, features: Floats) -> Floats:
    """What explains the part of Q that no choice of node changes: the episode and its load."""
    load = features[:, :, 0, -1].astype(float)
    own = np.broadcast_to(np.eye(_EPISODES), (*load.shape, _EPISODES))
    powers = np.stack([load, load**2, load**3], axis=2)
    return np.concatenate([own, powers, powers * episodes.filling[:, None]], axis=2)


def _q(level_terms: Floats, scaled: Floats, targets: Floats) -> Floats:
    """Q with its output layer, the level and the gain, fitted to `targets` by least squares.

    Today's heat fades as pods leave. Without a gain to say so, the network would say it by
    flattening the inlets, which blunts the choice between nodes.
    """
    terms = np.concatenate([level_terms, logsumexp(scaled, axis=-1, keepdims=True)], axis=-1)
    return terms @ np.linalg.lstsq(terms.reshape(targets.size, -1), targets.ravel())[0]
