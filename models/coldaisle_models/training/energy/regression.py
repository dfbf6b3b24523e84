"""Nonlinear regression on hourly means, with a normal prior and autocorrelated errors."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import least_squares

from coldaisle_models.bundle.energy import Estimate, Posterior
from coldaisle_models.support.arrays import Floats

HOUR_SECONDS = 3600.0

_ROUNDS = 3
_MOST_EVALUATIONS = 50
_LEAST_FREE_SHARE = 0.25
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
    """The posterior's mean and covariance, by least squares and Laplace's method.

    Autocorrelation only widens the errors. Whitening would weight quick changes, in which stored
    heat counts for more than the steady state does.

    `prior` is a mean and a covariance. An hour's error is taken to be at least `least_error`, and
    the hours count for `weight` of their number.
    """
    mean, covariance = prior
    root, scores = np.linalg.cholesky(covariance), np.zeros(len(mean))
    error, kept = max(float(np.std(observed)) / 3, least_error), np.ones(len(times), bool)

    def misfit(scores: Floats) -> Floats:
        residuals = (observed - predict(mean + root @ scores)) * kept
        return np.concatenate([residuals * np.sqrt(weight) / error, scores])

    for _ in range(_ROUNDS):
        found = least_squares(misfit, scores, max_nfev=_MOST_EVALUATIONS)
        scores, shrinkage = found.x, np.linalg.inv(found.jac.T @ found.jac)
        residuals = observed - predict(mean + root @ scores)
        kept = abs(residuals) <= _OUTLIER_DEVIATIONS * max(_rms(residuals[kept]), least_error)
        free_share = max(1 - (len(mean) - np.trace(shrinkage)) / len(times), _LEAST_FREE_SHARE)
        error = max(_long_run_error(times, residuals * kept) / np.sqrt(free_share), least_error)
    found = least_squares(misfit, scores, max_nfev=_MOST_EVALUATIONS)
    return mean + root @ found.x, root @ np.linalg.inv(found.jac.T @ found.jac) @ root.T


def posterior(mean: Floats, covariance: Floats, size: int) -> Posterior:
    """Of the first so many parameters."""
    return Posterior(mean=mean[:size].tolist(), covariance=covariance[:size, :size].tolist())


def estimate(value: float, deviation: float, digits: int) -> Estimate:
    low, value, high = (round(float(value + z * deviation), digits) for z in (-_Z_95, 0, _Z_95))
    return Estimate(value=value, low=low, high=high)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _long_run_error(times: Floats, residuals: Floats) -> float:
    """The deviation of independent errors that would average out as slowly as these do.

    It is the larger of an AR(1) estimate and Newey and West's over half a day.
    """
    follows, span = np.flatnonzero(np.diff(times) == HOUR_SECONDS), _DAY_HOURS // 2
    variance = _rms(residuals) ** 2 + 1e-18
    covariance = np.sum(residuals[follows] * residuals[follows + 1]) / max(len(follows), 1)
    correlation = np.clip(covariance / variance, 0.0, _MOST_CORRELATION)
    in_spans = np.sum(np.convolve(residuals, np.ones(span)) ** 2) / span / len(residuals)
    return float(np.sqrt(np.maximum(variance * (1 + correlation) / (1 - correlation), in_spans)))
