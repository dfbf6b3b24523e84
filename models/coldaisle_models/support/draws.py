"""Uncertainty as a fixed set of draws, so that every program decides alike."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from coldaisle_models.support.arrays import Floats

DRAWS = 400


@cache
def standard_normal(size: int, stream: int) -> Floats:
    """[draw, size], with a mean of exactly 0. Different streams are independent."""
    half = np.random.default_rng([stream, size]).normal(size=(DRAWS // 2, size))
    return np.vstack([half, -half]) / np.sqrt(np.mean(half**2, axis=0))


def departures(covariance: ArrayLike, stream: int) -> Floats:
    """Draws of a multivariate normal distribution around 0, [draw, parameter]."""
    variances, axes = np.linalg.eigh(np.asarray(covariance, float))
    root = axes * np.sqrt(variances.clip(min=0)) @ axes.T
    return standard_normal(len(root), stream) @ root


def interval(draws: Floats) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.quantile(draws, [0.025, 0.975])
    return float(low), float(high)
