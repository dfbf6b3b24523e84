"""The regression methods. Each finds the shape of the curve of a zone's average node."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVR

from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.training.power.terms import Powers, SupportVectors, Terms

FOLDS = 3
"""Folds of each cross-validation, and so the fewest samples that any method but linear needs."""

_EXPONENTS = np.array([0.25, 0.35, 0.5, 0.7, 1.2, 1.4, 1.7, 2.0, 2.5, 3.0, 4.0])
_DEGREES = np.array([1, 2, 3])
_SEGMENTS = 5
_P_TO_ENTER, _P_TO_LEAVE = 0.05, 0.10
_MAX_SUPPORT_VECTORS = 128
"""The extender evaluates every vector for every node whenever readings change."""


@dataclass(frozen=True)
class Pool:
    """Samples of all meters in time order, moved to where the average node would have them."""

    inputs: Floats
    """[sample, input]"""
    watts: Floats
    trust: Floats
    """Below 1 for outliers."""
    independent: float
    """How many independent samples these are worth."""
    cpu_first: bool

    @property
    def columns(self) -> Indexes:
        return np.arange(self.inputs.shape[1])

    @property
    def curved(self) -> Indexes:
        """The inputs that may bend a curve: the CPU, or where there is none, every counter."""
        return self.columns[:1] if self.cpu_first else self.columns

    def squared_error(self, terms: Floats) -> float:
        """What least squares on [sample, term] leaves unexplained."""
        root = np.sqrt(self.trust)
        design = np.column_stack([root, terms * root[:, None]])
        residual = root * self.watts - design @ np.linalg.lstsq(design, root * self.watts)[0]
        return float(residual @ residual)


@dataclass(frozen=True)
class Shape:
    terms: Terms
    weights: Floats | None = None
    """The constant and then each term's weight, where they are not those of least squares."""


def _cpu_power(pool: Pool) -> Shape:
    """Linear, plus CPU^r with the r that fits best."""
    options = [Powers.of(pool.columns) + Powers.of(pool.curved, r) for r in _EXPONENTS]
    return Shape(min(options, key=lambda terms: pool.squared_error(terms(pool.inputs))))


def _piecewise(pool: Pool) -> Shape:
    """Linear, with a new slope in each fifth of the range seen."""
    curved = pool.inputs[:, pool.curved]
    edges, width = np.linspace(curved.min(axis=0), curved.max(axis=0), _SEGMENTS + 1, retstep=True)
    knots = edges[1:-1]
    # Nothing would hold a bend that has no sample near it.
    held = (np.abs(curved[:, None] - knots) < width / 2).any(axis=0)
    return Shape(Powers.of(pool.columns) + Powers.of(pool.curved, knots=knots).only(held.ravel()))


def _stepwise(pool: Pool) -> Shape:
    """Add the most significant input, drop those that no longer are, and repeat."""

    def p_value(kept: Flags, column: int) -> float:
        this = pool.columns == column
        full = pool.squared_error(pool.inputs[:, kept | this])
        gain = pool.squared_error(pool.inputs[:, kept & ~this]) - full
        freedom = max(pool.independent - (kept | this).sum() - 1, 1)
        return float(stats.f.sf(gain * freedom / (full + 1e-9 * len(pool.watts)), 1, freedom))

    fixed = (pool.columns == 0) & pool.cpu_first
    kept = fixed.copy()
    for _ in range(2 * len(kept)):  # The bound ends the rare cycle of adding and dropping.
        offers = [(p_value(kept, column), column) for column in pool.columns[~kept]]
        if not offers or min(offers)[0] >= _P_TO_ENTER:
            break
        kept[min(offers)[1]] = True
        for column in pool.columns[kept & ~fixed]:
            kept[column] = p_value(kept, column) < _P_TO_LEAVE
    kept[0] |= not kept.any()  # A graph needs a term.
    return Shape(Powers.of(pool.columns[kept]))


def _lasso(pool: Pool) -> Shape:
    return _select_by_lasso(pool, Powers.of(pool.columns))


def _polynomial_lasso(pool: Pool) -> Shape:
    return _select_by_lasso(pool, Powers.of(pool.columns, _DEGREES[:, None]))


def _exponential_lasso(pool: Pool) -> Shape:
    polynomial = Powers.of(pool.columns, _DEGREES[:, None])
    return _select_by_lasso(pool, replace(polynomial, exponential=True))


def _select_by_lasso(pool: Pool, terms: Powers) -> Shape:
    """The penalty is cross-validated on blocks of time, since neighbouring samples are alike."""
    values = terms(pool.inputs)
    spread = values.std(axis=0).clip(min=1e-6)
    lasso = LassoCV(alphas=30, cv=FOLDS, precompute=True)
    with warnings.catch_warnings():
        # Powers of one input are nearly collinear: the fit settles long before the weights do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        lasso.fit(values / spread, pool.watts, sample_weight=pool.trust)
    kept = lasso.coef_ != 0
    kept[0] |= pool.cpu_first or not kept.any()
    return Shape(terms.only(kept), np.r_[lasso.intercept_, (lasso.coef_ / spread)[kept]])


def _svr(pool: Pool) -> Shape:
    """Fitted to the means of clusters of samples, which bounds the support vectors."""
    low, span = pool.inputs.min(axis=0), np.ptp(pool.inputs, axis=0).clip(min=1e-3)
    rows = (pool.inputs - low) / span
    count = min(_MAX_SUPPORT_VECTORS, len(np.unique(rows.round(3), axis=0)))
    if count < FOLDS:
        return Shape(Powers.of(pool.columns))  # Two distinct points show no more than a line.
    labels = KMeans(count, max_iter=10, random_state=0).fit_predict(rows, sample_weight=pool.trust)
    members = (labels == np.unique(labels)[:, None]) * pool.trust
    members /= members.sum(axis=1, keepdims=True)
    centres, watts = members @ rows, members @ pool.watts
    mean, spread = watts.mean(), watts.std()
    if spread < 1e-3:
        return Shape(Powers.of(pool.columns))  # A constant has no support vectors.

    search = GridSearchCV(
        SVR(C=10.0, epsilon=0.02),
        {"gamma": np.array([0.5, 2.0, 8.0]) / len(low)},
        scoring="neg_mean_absolute_error",
        cv=KFold(FOLDS, shuffle=True, random_state=0),
    ).fit(centres, (watts - mean) / spread)
    return Shape(SupportVectors(search.best_estimator_, low, span), np.array([mean, spread]))


RIVALS: dict[str, Callable[[Pool], Shape]] = {
    "stepwise": _stepwise,
    "lasso": _lasso,
    "cpu-power": _cpu_power,
    "piecewise": _piecewise,
    "polynomial-lasso": _polynomial_lasso,
    "exponential-lasso": _exponential_lasso,
    "svr": _svr,
}
"""The rivals of the linear method, simplest first."""

LINEAR = "linear"
METHODS = (LINEAR, *RIVALS)
