"""The 95% interval of a weighted sum of errors that are correlated in time.

Errors are white noise, plus a first-order autoregression, plus a random walk or a steady trend.
Two weeks cannot tell these apart, and the slowest matters most. So the interval is that of all
such mixtures together, each weighted by its restricted likelihood (REML) on the baseline.
"""

from itertools import product

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import brentq
from scipy.special import softmax, stdtr

from coldaisle_models.support.arrays import Floats

CONFIDENCE = 0.95

_MEMORIES_DAYS = (0.25, 1.0, 4.0)
_MEMORY_VARIANCES = (0.3, 3.0, 30.0)
_WALK_VARIANCES = np.logspace(-2.5, 2, 10)
_TREND_VARIANCES = np.logspace(-3.5, 1, 10)
"""All are relative to the white noise of one block, with time in days."""
_DRIFT_CHANCE = 0.2
"""Before the baseline is seen. More widens every interval, and less misses drift in noisy ones."""


def half_width(
    days: Floats,
    lengths_days: Floats,
    weights: Floats,
    baseline: Floats,
    fitted: Floats,
    other_deviation: float,
) -> float:
    """Of the sum of `weights` times the errors of blocks, whose middles and lengths are given.

    The weights sum to 0. `baseline` has the values of the first blocks, and `fitted` [block, term]
    the terms that a regression takes out of them. `other_deviation` is an independent error's.
    """
    contrasts, count = null_space(fitted.T), len(baseline)
    freedom = contrasts.shape[1]
    days = days - days[0]
    apart = abs(days[:, None] - days)
    kernels = [
        np.diag(lengths_days[:count].mean() / lengths_days),
        *(np.exp(-apart / memory) for memory in _MEMORIES_DAYS),
        np.minimum.outer(days, days),
        np.outer(days, days),
    ]
    mixtures, log_prior = _mixtures()
    seen = np.array([contrasts.T @ each[:count, :count] @ contrasts for each in kernels])
    covariances, residuals = np.tensordot(mixtures, seen, 1), contrasts.T @ baseline
    squares = (np.linalg.solve(covariances, residuals) @ residuals).clip(min=1e-12)
    chances = softmax(
        log_prior - (np.linalg.slogdet(covariances)[1] + freedom * np.log(squares)) / 2
    )

    variances = squares / freedom * (mixtures @ [weights @ each @ weights for each in kernels])
    scales = np.sqrt(variances + other_deviation**2)

    def excess(width: float) -> float:
        return float(chances @ stdtr(freedom, width / scales)) - (1 + CONFIDENCE) / 2

    return float(brentq(excess, 0.0, 100 * scales.max()))


def _mixtures() -> tuple[Floats, Floats]:
    """The variance of each kernel [mixture, kernel], and each mixture's log prior."""
    one_hot = np.eye(len(_MEMORIES_DAYS))
    memories = [0 * one_hot[0], *(v * each for each in one_hot for v in _MEMORY_VARIANCES)]
    drifts = [(0, 0), *((v, 0) for v in _WALK_VARIANCES), *((0, v) for v in _TREND_VARIANCES)]
    mixtures = np.array([[1, *memory, *drift] for memory, drift in product(memories, drifts)])
    drifting = mixtures[:, -2:].any(axis=1)
    chances = np.where(drifting, _DRIFT_CHANCE / (len(drifts) - 1), 1 - _DRIFT_CHANCE)
    return mixtures, np.log(chances)
