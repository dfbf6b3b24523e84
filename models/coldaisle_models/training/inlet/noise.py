"""What load does not explain in an inlet's readings."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import lfilter

from coldaisle_models.support.arrays import Flags, Floats, Indexes

_PERSISTENCES = np.array([0.0, 0.25, 0.5, 0.75, 0.9, 0.99])
_SMOOTHINGS = (0.0, 0.3, 0.6, 0.8)
_OUTLIER_DEVIATIONS = 3.0
_DEVIATIONS_PER_MEDIAN = 1.4826
_MIN_KELVIN = 0.02
_SUPPLY_SPREADS = np.array([0.15, 1.0])

_INCIDENT_KELVIN = 1.5
_INCIDENT_WINDOW_BLOCKS = 73
"""A departure that lasts over half of this is the hall's new state."""


@dataclass(frozen=True)
class Noise:
    """Slow drift under fast jitter, as an ARMA(1, 1) process. Taking drift for independent errors
    would let it pass for heat, and would overstate the evidence many times."""

    blocks: Indexes
    """Where the inlet has a reading."""
    kelvin: float
    """The deviation of what is new in each block's error."""
    persistence: float
    """The share of the drift that is left one block later."""
    smoothing: float
    """The share of a surprise that is jitter."""
    weights: Floats
    """Below 1 for blocks far out of line."""

    def whiten(self, columns: Floats, supply: Floats) -> tuple[Floats, Floats]:
        """Turn [block, column] into rows with independent errors of size 1.

        An offset is taken out, and so are multiples of both columns of `supply`, since inlets
        follow it more or less closely, and sooner or later. Also returns those, [2, column].
        """
        both = np.column_stack([columns, supply, np.ones(len(supply))])[self.blocks]
        rows, _ = _news(both, self.blocks, self.persistence, self.smoothing)
        rows *= (self.weights / self.kelvin)[:, None]
        beliefs = np.zeros((2, rows.shape[1]))
        beliefs[:, -3:-1] = np.diag(1 / _SUPPLY_SPREADS)
        rows, nuisance = np.hsplit(np.vstack([rows, beliefs]), [-3])
        multiples = np.linalg.solve(nuisance.T @ nuisance, nuisance.T @ rows)
        return rows - nuisance @ multiples, multiples[:2]


def fit_noises(residual: Floats, fitted_terms: Floats) -> list[Noise]:
    """One for each inlet of `residual`, [block, inlet].

    A sensor that sits on one whole degree looks exact, so none may be far below the rest.
    """
    noises = [_fit(*each) for each in zip(residual.T, fitted_terms, strict=True)]
    floor = max(float(np.median([noise.kelvin for noise in noises])) / 2, _MIN_KELVIN)
    return [replace(noise, kelvin=max(noise.kelvin, floor)) for noise in noises]


def incidents(residual: Floats) -> Flags:
    """Where an inlet left its course for a while, as when a door stood open or cooling failed."""
    found = np.zeros(residual.shape, bool)
    for inlet, known in enumerate(~np.isnan(residual.T)):
        errors = residual[known, inlet]
        sizes = np.abs(errors - median_filter(errors, min(_INCIDENT_WINDOW_BLOCKS, len(errors))))
        limit = 2 * _OUTLIER_DEVIATIONS * _DEVIATIONS_PER_MEDIAN * np.median(sizes)
        found[known, inlet] = sizes > max(limit, _INCIDENT_KELVIN)
    return found


def rounding_error(celsius: Floats, residual: Floats) -> Floats:
    """What rounding to whole degrees has added to readings, as far as a model can tell.

    It does not average out: it pulls every reading toward the nearest degree, so that small swings
    look anything from flat to doubled. The bias is a sine of the true temperature. Its size is
    fitted, and comes out as 0 for fine sensors and for a model too rough to know the fraction.
    """
    wave = np.nan_to_num(np.sin(2 * np.pi * (celsius - residual)))
    size = np.nansum(wave * residual) / (np.square(wave).sum() + 1)
    return wave * np.clip(size, -1 / (2 * np.pi), 0)


def _fit(residual: Floats, fitted_terms: float) -> Noise:
    blocks = np.flatnonzero(~np.isnan(residual))
    errors = (residual[blocks] - np.median(residual[blocks]))[:, None]
    tamed = errors * _weights(errors)
    trials = []
    for smoothing in _SMOOTHINGS:
        persistences = _PERSISTENCES[smoothing <= _PERSISTENCES]
        news, scale = _news(tamed, blocks, persistences, smoothing)
        misfits = np.log(np.square(news).mean(axis=0) + 1e-9) / 2 - np.log(scale).mean(axis=0)
        trials.append((misfits.min(), persistences[misfits.argmin()], smoothing))
    _, persistence, smoothing = min(trials)

    news = _news(errors, blocks, persistence, smoothing)[0][:, 0]
    weights = _weights(news)
    freedom = max(len(blocks) - 1 - fitted_terms, 1)
    kelvin = np.sqrt(np.square(news * weights).sum() / freedom)
    return Noise(blocks, kelvin, persistence, smoothing, weights)


def _weights(errors: Floats) -> Floats:
    sizes = np.abs(errors)
    # The median alone is 0 for a whole-degree sensor that seldom moves.
    usual = max(_DEVIATIONS_PER_MEDIAN * np.median(sizes), sizes.mean(), _MIN_KELVIN)
    return 1 / np.maximum(sizes / (_OUTLIER_DEVIATIONS * usual), 1)


def _news(
    rows: Floats, blocks: Indexes, persistence: float | Floats, smoothing: float
) -> tuple[Floats, Floats]:
    """What earlier rows did not foretell, and the factor that discounts it after a gap."""
    carried = persistence ** np.diff(blocks, prepend=-np.inf)[:, None]
    drift_share = ((persistence - smoothing) / np.maximum(persistence, 1e-9)) ** 2
    lost = (persistence**2 - carried**2) / (1 - persistence**2)
    scale = 1 / np.sqrt(1 + drift_share * lost)
    changes = rows * scale
    changes[1:] -= (carried * scale)[1:] * rows[:-1]
    return lfilter([1.0], [1.0, -smoothing], changes, axis=0) if smoothing else changes, scale
