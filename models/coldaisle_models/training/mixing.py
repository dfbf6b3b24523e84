"""Each cooling unit's share of each inlet's air, by Bayesian linear regression.

An inlet is regressed on how the units' supply air departs from their mean, beside that mean and
the power of its rack and of the zone. The prior is an even mix.
"""

import numpy as np

from coldaisle_models.bundle.manifest import Manifest
from coldaisle_models.bundle.mixing import MixingFit
from coldaisle_models.hall.history import History
from coldaisle_models.physics.mixing import UNKNOWN_ERROR, Mixing
from coldaisle_models.physics.zone import GENERIC_LAG_SECONDS
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.series import held, known_mean, lagged
from coldaisle_models.training.inlet.samples import block_means

_BLOCK_SECONDS = 1800.0
"""Long against the air's lag, which then need not be known."""
_LEAST_BLOCKS = 16
_LEAST_SWING_KELVIN = 0.2
"""Less may be the noise of the units' sensors, which would pass for proof of an even mix."""
_LEAST_NOISE_KELVIN = 0.15
_MOST_CORRELATION = 0.9
_AGEING_PER_SECOND = 0.1**2 / (90 * 86_400)
"""The variance that a share gains while nothing confirms it, since tiles and racks get moved."""


def fit_mixing(history: History, watts: Floats, earlier: Manifest | None = None) -> Mixing | None:
    """None unless some units are told apart. `watts` is each node's own power, [time, node].

    Steady set points say nothing, so the `earlier` fit stands for as long as it is the surer one.
    """
    units = tuple(
        unit
        for unit, celsius in sorted(history.unit_supply_celsius.items())
        if np.isnan(celsius).mean() < 0.5
    )
    fits = [_aged(earlier, history, units), _regressed(history, watts, units)]
    telling = (each for each in fits if each and each.groups.any())
    return min(telling, key=lambda each: each.covariance.trace(), default=None)


def to_fit(mixing: Mixing) -> MixingFit:
    return MixingFit(
        units=mixing.units,
        shares=mixing.shares.round(4).tolist(),
        covariance=mixing.covariance.tolist(),
        error_scales=mixing.error_scales.round(2).tolist(),
    )


def _aged(earlier: Manifest | None, history: History, units: tuple[str, ...]) -> Mixing | None:
    """None once a unit has been added."""
    before = Mixing.of(earlier, history.locations)
    if not (earlier and before and set(units) <= set(before.units)):
        return None
    variance = _AGEING_PER_SECOND * max(history.times[-1] - earlier.trained_until, 0.0)
    covariance = before.covariance + variance * _centring(len(before.units))
    return Mixing(before.units, before.shares, covariance, before.error_scales)


def _regressed(history: History, watts: Floats, units: tuple[str, ...]) -> Mixing | None:
    if len(units) < 2 or "inlet_celsius" not in history.columns:
        return None
    supplies = np.stack([history.unit_supply_celsius[unit] for unit in units], axis=1)
    is_whole = ~np.isnan(supplies).any(axis=1)
    starts = np.unique(history.times[is_whole] // _BLOCK_SECONDS, return_index=True)[1]
    if len(starts) < _LEAST_BLOCKS:
        return None
    racks = history.racks
    by_rack = np.nan_to_num(held(watts)) @ np.eye(racks.max() + 1)[racks]
    supplies, inlets, rack_watts = (
        block_means(each[is_whole], starts)
        for each in (
            supplies,
            history.columns["inlet_celsius"],
            lagged(history.times, by_rack, GENERIC_LAG_SECONDS),
        )
    )
    mean = supplies.mean(axis=1)
    swings = _real_swings(supplies - mean[:, None])
    is_read = (~np.isnan(inlets)).sum(axis=0) >= _LEAST_BLOCKS
    if not (swings.any() and is_read.any()):
        return None

    count, nodes = len(units), len(racks)
    shares = np.full((nodes, count), 1 / count)
    covariances = np.tile(UNKNOWN_ERROR**2 * _centring(count), (nodes, 1, 1))
    common = np.column_stack([np.ones(len(mean)), mean, rack_watts.sum(axis=1)])
    for node in np.flatnonzero(is_read):
        others = np.column_stack([common, rack_watts[:, racks[node]]])
        known = ~np.isnan(inlets[:, node])
        more, covariances[node] = _posterior(inlets[known, node], swings[known], others[known])
        shares[node] += more
    shares = shares.clip(min=0)
    traces = covariances.trace(axis1=1, axis2=2)
    typical = np.flatnonzero(is_read)[np.argsort(traces[is_read])[is_read.sum() // 2]]
    scales = np.sqrt(traces / traces[typical])
    return Mixing(units, shares / shares.sum(axis=1)[:, None], covariances[typical], scales)


def _real_swings(departures_kelvin: Floats) -> Floats:
    """[block, unit], about their means, without the principal components that may be noise."""
    centred = departures_kelvin - known_mean(departures_kelvin, axis=0)
    left, sizes, right = np.linalg.svd(centred, full_matrices=False)
    is_real = sizes / np.sqrt(len(centred)) >= _LEAST_SWING_KELVIN
    swings: Floats = (left * sizes * is_real) @ right
    return swings


def _posterior(celsius: Floats, swings: Floats, others: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of one inlet's shares, less the even share."""
    both = np.column_stack([celsius, swings])
    both -= others @ np.linalg.lstsq(others, both, rcond=None)[0]
    celsius, swings = both[:, 0], both[:, 1:]
    errors = celsius - swings @ np.linalg.lstsq(swings, celsius, rcond=1e-6)[0]
    freedom = max(len(errors) - others.shape[1] - swings.shape[1], 1)
    variance = max(float(errors @ errors) / freedom, _LEAST_NOISE_KELVIN**2)
    # Errors that last from block to block are fewer pieces of evidence than there are blocks.
    correlation = float(errors[1:] @ errors[:-1]) / max(float(errors @ errors), 1e-9)
    lasting = min(max(correlation, 0.0), _MOST_CORRELATION)
    variance *= (1 + lasting) / (1 - lasting)
    count = swings.shape[1]
    covariance = np.linalg.inv(swings.T @ swings / variance + np.eye(count) / UNKNOWN_ERROR**2)
    centring = _centring(count)
    return covariance @ swings.T @ celsius / variance, centring @ covariance @ centring


def _centring(count: int) -> Floats:
    """Projects onto the changes of the shares that keep their sum."""
    return np.eye(count) - 1 / count
