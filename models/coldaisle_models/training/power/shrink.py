"""Each meter's own weights, shrunk toward those of similar meters by empirical Bayes.

A meter's weights are its hardware type's plus a Gaussian deviation, whose covariance is learned.
So alike nodes are pulled together, and a node that was seen at one load only takes its slope
from the nodes that draw as much as it does there.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fclusterdata

from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.training.power.samples import Samples

_ROBUST_ROUNDS = 4
_EM_ROUNDS = 12
_HUBER_MEDIANS = 2.0
"""Huber's usual 1.345 standard deviations, in median absolute residuals."""
_LEAST_NOISE_SHARE = 1e-3
_TIME_BLOCKS = 8
_ALIKE_SHARE = 0.015
"""Curves whose response to load differs by less than this share are taken to be the same."""
_MOST_POINTS = 1000
_CELLS_PER_TOLERANCE = 8


@dataclass(frozen=True)
class Shrunk:
    weights: Floats
    """[meter, term]"""
    trust: Floats
    """[meter, step]: 1 for most samples, less for outliers and 0 for gaps."""
    redundancy: float
    """How many successive samples are worth one independent sample."""


def shrink(
    samples: Samples, design: Floats, personal: Flags, expected: Floats, start_watts: Floats
) -> Shrunk:
    """Fit `design` [meter, step, term], whose first term is the constant, by Huber's loss.

    Only the constant and the `personal` terms differ within a type. The weights are `expected`
    where the samples say nothing. Outliers are first judged against `start_watts` [meter, step].
    """
    size_watts = medians(samples, samples.watts).clip(min=1)
    broad = np.eye(design.shape[2]) * np.mean(size_watts**2)
    everyone = np.zeros_like(samples.hardware)
    own = np.r_[True, personal]
    overall = within_type = broad * own / 10
    fitted = start_watts
    for round_number in range(_ROBUST_ROUNDS):
        trust, noise, redundancy = _weigh(samples, samples.watts - fitted, size_watts)
        if round_number == 0:  # The start's misfit is no noise, and would drown the samples.
            noise, redundancy = (_LEAST_NOISE_SHARE * 10 * size_watts) ** 2, 1.0
        weighted = design.mT * (trust / (redundancy * noise[:, None]))[:, None]
        evidence = weighted @ design, weighted @ samples.watts[..., None]
        weights, (zone,), overall = _pool(*evidence, everyone, expected, broad, overall)
        if samples.hardware.any():
            between = overall + broad * ~own / 10
            weights, _, within_type = _pool(*evidence, samples.hardware, zone, between, within_type)
        fitted = np.matvec(design, weights)
    return Shrunk(_merge_alike(weights, design, trust), trust, redundancy)


def medians(samples: Samples, values: Floats) -> Floats:
    """Each meter's median of [meter, step]. One without samples gets the others' median."""
    seen = samples.known.any(axis=1)
    own = np.nanmedian(np.where(samples.known, values, np.nan)[seen], axis=1)
    result = np.full(len(values), np.median(own))
    result[seen] = own
    return result


def _weigh(samples: Samples, residual: Floats, size_watts: Floats) -> tuple[Floats, Floats, float]:
    """Each sample's trust, each meter's noise variance, and the samples' redundancy."""

    def at_least_usual(watts: Floats) -> Floats:
        """A meter that has been quiet so far may only have seen few loads."""
        return np.maximum(
            watts, size_watts * max(np.median(watts / size_watts), _LEAST_NOISE_SHARE)
        )

    limit = _HUBER_MEDIANS * at_least_usual(medians(samples, np.abs(residual)))[:, None]
    trust = samples.known * limit / np.maximum(np.abs(residual), limit)
    bounded = trust * residual
    squares = (bounded**2).sum(axis=1)
    noise = at_least_usual(np.sqrt(squares / samples.known.sum(axis=1).clip(min=1))) ** 2

    # A job draws more or less than its load suggests for hours, so errors do not average out.
    blocks = np.array_split(bounded / np.sqrt(noise)[:, None], _TIME_BLOCKS, axis=1)
    together = sum((block.sum(axis=1) ** 2).sum() for block in blocks)
    return trust, noise, max(float(together / max((squares / noise).sum(), 1.0)), 1.0)


def _pool(
    precision: Floats,
    moments: Floats,
    groups: Indexes,
    expected: Floats,
    between: Floats,
    within: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Each meter's weights, each group's, and the covariance `within` groups, improved by EM.

    `precision` and `moments` are the two sides of each meter's normal equations. Groups lie around
    `expected` with covariance `between`. Neither covariance is inverted, as both may be singular.
    """
    identity = np.eye(len(expected))
    members = (groups == np.arange(groups.max() + 1)[:, None]).astype(float)
    for _ in range(_EM_ROUNDS):
        # The normal equations for the group's weights, with the meter's deviation integrated out.
        solved = np.linalg.solve(identity + precision @ within, np.dstack([precision, moments]))
        left, right = solved[..., :-1], solved[..., -1]
        surprise = members @ (right - left @ expected) @ between
        system = identity + between @ np.tensordot(members, left, 1)
        means = expected + np.linalg.solve(system, surprise[..., None])[..., 0]
        deviation = (right - np.matvec(left, means[groups])) @ within
        doubt = within - within @ left.mean(axis=0) @ within
        within = deviation.T @ deviation / len(groups) + (doubt + doubt.T) / 2
    return means[groups] + deviation, means, within


def _merge_alike(weights: Floats, design: Floats, trust: Floats) -> Floats:
    """Give nearly equal curves the same slopes, each at its own height.

    Placement fills the cheapest node first, however small its lead, so a difference that is only
    noise would pack pods where they should spread.
    """
    if len(weights) == 1:
        return weights
    usual = np.vecmat(trust, design)[:, 1:] / trust.sum(axis=1, keepdims=True).clip(min=1e-9)
    rows = design[..., 1:][trust > 0]
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(rows.T, bias=True)))
    physics_by_zone = weights[:, 1:] @ axes * np.sqrt(variances.clip(min=0))
    tolerance = _ALIKE_SHARE * np.median(np.linalg.norm(physics_by_zone, axis=1))
    clusters = _clusters(physics_by_zone, tolerance)
    merged = weights.copy()
    for cluster in np.unique(clusters):
        merged[clusters == cluster, 1:] = weights[clusters == cluster, 1:].mean(axis=0)
    merged[:, 0] += ((weights - merged)[:, 1:] * usual).sum(axis=1)
    return merged


def _clusters(points: Floats, tolerance: float) -> Indexes:
    """By complete linkage. That compares every pair, so many points are first put on a grid."""
    place = np.arange(len(points))
    if len(points) > _MOST_POINTS:
        cell = max(tolerance / _CELLS_PER_TOLERANCE, 1e-9)
        points, place = np.unique((points / cell).round() * cell, axis=0, return_inverse=True)
    if len(points) == 1:
        return place
    return fclusterdata(points, tolerance, "distance", method="complete")[place]
