"""Pods that arrive, leave and move, drawn ahead so that every policy meets the same ones."""

from dataclasses import dataclass

import numpy as np

from coldaisle_models.support.arrays import Flags, Floats, Indexes

STEPS = 420

_STEPS_TO_FILL = 600
_SERVERS_PER_LANE = 60
"""A large zone places several pods in a step, so that a step is the same share of any zone."""

_LIFETIME_STEPS = (100, 400)
_MOVE_CHANCE = 0.1


@dataclass(frozen=True)
class Episodes:
    """Each starts with an idle zone. Arrays are [step, episode, lane], with one pod in each."""

    size: Floats
    """As a share of a server of mean size."""
    leaves_at: Indexes
    filling: Flags
    """[episode]: no pod leaves but to move. The others churn."""


def draw_episodes(servers: int, count: int, random: np.random.Generator) -> Episodes:
    lanes = max(1, round(servers / _SERVERS_PER_LANE))
    shape = (STEPS, count, lanes)
    size = random.uniform(0.3, 1.7, shape) * servers / (lanes * _STEPS_TO_FILL)
    filling = np.arange(count) % 2 == 0
    lifetime = random.exponential(random.uniform(*_LIFETIME_STEPS, (count, 1)), shape)
    lifetime[:, filling] = STEPS
    leaves_at = np.arange(STEPS)[:, None, None] + 1 + lifetime.astype(np.intp)

    # A move is a running pod that leaves its node and is placed again in the same step.
    for step in range(1, STEPS):
        earlier = random.integers(step)
        moves = (random.random((count, lanes)) < _MOVE_CHANCE) & (leaves_at[earlier] > step)
        size[step, moves] = size[earlier, moves]
        leaves_at[step, moves] = np.where(filling[:, None], leaves_at[step], leaves_at[earlier])[
            moves
        ]
        leaves_at[earlier, moves] = step
    return Episodes(size, leaves_at, filling)
