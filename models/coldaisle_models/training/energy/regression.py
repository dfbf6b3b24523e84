"""Nonlinear regression on hourly means, with a normal prior and autocorrelated errors."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import least_squares

from coldaisle_models.bundle.energy import Estimate, Posterior
from coldaisle_models.support.arrays import Floats

HOUR_SECONDS = 3600.0

_ROUNDS = 3
_MOST_CORRELATION = 0.95
_OUTLIER_DEVIATIONS = 6.0
_DAY_HOURS = 24
_Z_95 = 1.96


def hourly(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The start of each hour that has a step, and the mean of its known values [hour, ...]."""
    hours, firsts = np.unique(times // HOUR_SECONDS, return_index=True)
    counts = np.add.reduceat(~np.isnan(values), firsts, dtype=float)
    sums = np.add.reduceat(np.nan_to_num(values), firsts, dtype=float)
    return hours * HOUR_SECONDS, sums / np.where(counts > 0, counts, np.nan)


def daily_cycle(times: Floats) -> Floats:
    """A sine and a cosine [time, 2], which stand in for what follows the day unmeasured."""
    angle = 2 * np.pi * times / (_DAY_HOURS * HOUR_SECONDS)
    return np.column_stack([np.sin(angle), np.cos(angle)])


def unexplained(values: Floats, by: Floats) -> Floats:
    """The residuals of ordinary least squares on a constant and the columns of `by`."""
    design = np.column_stack([np.ones(len(by)), by])
    return values - design @ np.linalg.lstsq(design, values, rcond=1e-6)[0]


def regress(
    times: Floats,
    observed: Floats,
    predict: Callable[[Floats], Floats],
    prior: tuple[Floats, Floats],
    least_error: float,
    weight: float = 1.0,
) -> tuple[Floats, Floats]:
    """The posterior's mean and covariance, by feasible GLS with AR(1) errors and Laplace's method.

    `prior` is a mean and a covariance. An hour's error is taken to be at least `least_error`, and
    the hours count for `weight` of their number.
    """
    mean, covariance = prior
    root, gaps = np.linalg.cholesky(covariance), np.diff(times, prepend=-np.inf) / HOUR_SECONDS
    scores, correlation = np.zeros(len(mean)), 0.0
    error, kept = max(float(np.std(observed)) / 3, least_error), np.ones(len(times), bool)

    def whitened(scores: Floats) -> Floats:
        residuals, carried = (observed - predict(mean + root @ scores)) * kept, correlation**gaps
        return (residuals - carried * np.roll(residuals, 1)) / np.sqrt(1 - carried**2)

    def misfit(scores: Floats) -> Floats:
        return np.concatenate([whitened(scores) * np.sqrt(weight) / error, scores])

    for _ in range(_ROUNDS):
        scores = least_squares(misfit, scores, max_nfev=50).x
        residuals = observed - predict(mean + root @ scores)
        kept = abs(residuals) <= _OUTLIER_DEVIATIONS * max(_rms(residuals[kept]), least_error)
        correlation = _lag_one_correlation(residuals * kept, gaps)
        error = max(_long_run_error(whitened(scores), len(mean)), least_error)
    found = least_squares(misfit, scores, max_nfev=50)
    return mean + root @ found.x, root @ np.linalg.inv(found.jac.T @ found.jac) @ root.T


def posterior(mean: Floats, covariance: Floats, size: int) -> Posterior:
    """Of the first so many parameters."""
    return Posterior(mean=mean[:size].tolist(), covariance=covariance[:size, :size].tolist())


def estimate(value: float, deviation: float, digits: int) -> Estimate:
    low, value, high = (round(float(value + z * deviation), digits) for z in (-_Z_95, 0, _Z_95))
    return Estimate(value=value, low=low, high=high)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _lag_one_correlation(residuals: Floats, gaps: Floats) -> float:
    follows = np.flatnonzero(gaps == 1)
    found = residuals[follows] @ residuals[follows - 1] / (np.sum(residuals**2) + 1e-18)
    return float(np.clip(found * len(gaps) / max(len(follows), 1), 0.0, _MOST_CORRELATION))


def _long_run_error(innovations: Floats, parameters: int) -> float:
    """Their deviation, or more where sums over half a day show correlation that is left."""
    span = _DAY_HOURS // 2
    sums = np.convolve(innovations, np.ones(span)) / np.sqrt(span)
    squares = max(float(np.sum(innovations**2)), float(np.sum(sums**2)))
    return float(np.sqrt(squares / max(len(innovations) - parameters, len(innovations) / 4)))
