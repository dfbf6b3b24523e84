"""Fits any method to one set of samples."""

from functools import cached_property

import numpy as np

from coldaisle_models.hall.meters import generic_watts
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.power.curves import Curves
from coldaisle_models.training.power.methods import FOLDS, LINEAR, RIVALS, Pool
from coldaisle_models.training.power.samples import Samples
from coldaisle_models.training.power.shrink import medians, shrink
from coldaisle_models.training.power.terms import Powers

_MAX_POOLED = 6000
_WILD_TRUST = 0.05


class Fitter:
    """Starts with the linear method, which its rivals build on. Curves follow `samples.nodes`."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._low, self._high = samples.input_range()
        self._design = _design(samples, samples.inputs)
        level = np.broadcast_to(medians(samples, samples.watts)[:, None], samples.watts.shape)
        self._linear = shrink(
            samples, self._design, samples.personal, _ordinary_server(samples), level
        )
        self._linear_watts = np.matvec(self._design, self._linear.weights)

    def fit(self, method: str) -> Curves:
        samples = self._samples
        linear = samples.per_node(self._linear.weights)
        if method == LINEAR or samples.known.sum() < FOLDS:
            terms = Powers.of(np.arange(len(self._low)))
            return Curves(terms, linear, self._low, self._high, linear[:, 1:])

        shape = RIVALS[method](self._pool)
        if shape.weights is not None and len(samples.watts) == 1:
            weights = shape.weights[None]
        else:
            design = _design(samples, shape.terms(samples.inputs.clip(self._low, self._high)))
            expected = shape.weights
            if expected is None:
                expected = self._nearest_to_linear(shape.terms(self._pool.inputs))
            personal = shape.terms.reading(samples.personal)
            weights = shrink(samples, design, personal, expected, self._linear_watts).weights
        return Curves(shape.terms, samples.per_node(weights), self._low, self._high, linear[:, 1:])

    def _nearest_to_linear(self, terms: Floats) -> Floats:
        average = self._linear.weights.mean(axis=0)
        line = average[0] + self._pool.inputs @ average[1:]
        return np.linalg.lstsq(np.insert(terms, 0, 1.0, axis=1), line)[0]

    @cached_property
    def _pool(self) -> Pool:
        samples, linear = self._samples, self._linear
        cells = np.argwhere(samples.known.T)
        independent = len(cells) / linear.redundancy
        if len(cells) > _MAX_POOLED:
            chosen = np.random.default_rng(0).choice(len(cells), _MAX_POOLED, replace=False)
            cells = cells[np.sort(chosen)]
        at = cells[:, 1], cells[:, 0]
        average_watts = self._design[at] @ linear.weights.mean(axis=0)
        residual = samples.watts[at] - self._linear_watts[at]
        # The methods square their errors, so even at its low trust a wild reading would decide.
        wild = (linear.trust[at] < _WILD_TRUST) & (np.abs(residual) > self._linear_watts[at] / 2)
        return Pool(
            inputs=self._design[at][:, 1:].clip(self._low, self._high),
            watts=average_watts + np.where(wild, 0.0, residual),
            trust=linear.trust[at],
            independent=min(independent, len(cells)),
            cpu_first=samples.cpu_first,
        )


def _design(samples: Samples, terms: Floats) -> Floats:
    """[meter, step, 1 + term]. Blades on one meter share a curve, so their terms are averaged."""
    return np.insert(samples.per_meter(terms), 0, 1.0, axis=2)


def _ordinary_server(samples: Samples) -> Floats:
    """The line to expect before any reading, so that load has a cost even if it never varied."""
    weights = np.zeros(1 + samples.inputs.shape[2])
    weights[0] = np.median(samples.watts[samples.known])
    if samples.cpu_first:
        loads = np.array([0.0, np.median(samples.known_inputs()[:, 0]), 1.0])
        idle, usual, full = generic_watts([Location(node="any")], loads)
        weights[:2] = np.array([idle, full - idle]) * weights[0] / usual
    return weights
