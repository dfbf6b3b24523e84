"""What one inlet's readings say about its own heat, and what they pass on to the prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls
from scipy.sparse import csr_array

from coldaisle_models.bundle.tiles import Tiles
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.training.inlet.noise import Noise
from coldaisle_models.training.inlet.prior import Prior, evidence, marginal

_OWN_SOURCES = 128
"""Each inlet's strongest sources get a heat of their own. The rest keep the pooled one, so that
the work for an inlet hardly grows with the zone."""

_TILES_AT_ONCE = 16


@dataclass(frozen=True)
class Posterior:
    sources: Indexes
    """Places among the nodes that are near the inlet."""
    pooled: Floats
    """The pooled heat of `sources`."""
    heat: Floats
    """For every near node, though only `sources` differ from the pooled heat."""
    prior_covariance: Floats
    """Of the heat of `sources`."""
    supply_terms: Floats
    """The multiples of the supply's columns that are in the rise."""
    fitted_terms: float
    pair_evidence: Floats
    gram: Floats
    """The products of the whitened columns, once the pairs' deviations have given way. The columns
    are the power of `sources`, then the prior's slopes, and last the residual."""

    def non_negative(self) -> Floats:
        """The most probable heat with no source that cools."""
        heat = self.heat.copy()
        if heat.min() < 0:
            own, prior = len(self.sources), self.prior_covariance
            covariance = prior - prior @ self.gram[:own, :own] @ prior
            spread = np.sqrt(np.diag(covariance))
            identity = np.eye(len(spread))
            correlation = covariance / np.outer(spread, spread) + 1e-6 * identity
            root = solve_triangular(np.linalg.cholesky(correlation), identity, lower=True)
            heat[self.sources] = spread * nnls(root, root @ (heat[self.sources] / spread))[0]
        return heat


class Surroundings:
    """What the inlets of one tile share: the power around them, and the prior on its heat."""

    def __init__(
        self, prior: Prior, pooled: Tiles, tile: int, near: Indexes, felt: Floats, escaping: Floats
    ) -> None:
        """`felt` is [block, node], and `escaping` the same by tile."""
        self.prior, self.pooled = prior, pooled
        self.felt = felt[:, near]
        self.far_by_term = escaping @ (pooled.between[tile, :, None] * prior.far_slopes(tile))
        self.likenesses = prior.pair_likenesses(near)


def posterior(
    around: Surroundings, node: int, kelvin: Floats, supply: Floats, noise: Noise
) -> Posterior:
    """`kelvin` is the rise of that node's inlet in each block."""
    prior, felt, near = around.prior, around.felt, around.felt.shape[1]
    pooled = around.pooled.near[node, :near]
    sources = np.sort(np.argsort(-pooled)[:_OWN_SOURCES])
    own = len(sources)
    by_term = felt @ (pooled[:, None] * prior.near_slopes(node)[:near])
    by_term += around.pooled.intake[node] * around.far_by_term
    # The intake scales all of the heat, so its column is also the pooled heat's prediction.
    columns = np.column_stack([felt[:, sources], by_term, kelvin - by_term[:, 0]])
    rows, multiples = noise.whiten(columns, supply)
    gram = rows.T @ rows

    parts = _pair_parts(around.likenesses, sources, pooled[sources])
    covariance = np.tensordot(prior.pair_variances.now, parts, 1)
    precision, forces = marginal(gram[:own, :own], gram[:own, own:], covariance)
    shifts = covariance @ forces
    rest = gram[own:, own:] - gram[own:, :own] @ shifts

    heat = pooled.copy()
    heat[sources] += shifts[:, -1]
    return Posterior(
        sources=sources,
        pooled=pooled[sources],
        heat=heat,
        prior_covariance=covariance,
        supply_terms=multiples[:, -1] - multiples[:, :own] @ shifts[:, -1],
        fitted_terms=float(np.vdot(covariance, precision)),
        pair_evidence=evidence(parts, precision, forces[:, -1]),
        gram=np.block([[precision, forces], [forces.T, rest]]),
    )


def _pair_parts(likenesses: Floats, sources: Indexes, pooled: Floats) -> Floats:
    """[part, source, source]: the parts of the covariance of one inlet's heat. Strays come last."""
    among, scale = sources[:, None] * likenesses.shape[1] + sources, np.outer(pooled, pooled)
    parts = [likeness.take(among) * scale for likeness in likenesses]
    return np.array([*parts, np.eye(len(sources)) * pooled.mean() ** 2])


class PriorEvidence:
    """The sum over inlets of what their readings say about the prior."""

    def __init__(self, prior: Prior) -> None:
        self._prior = prior
        self._gram = csr_array((len(prior.terms) + 1,) * 2)
        self._waiting: list[csr_array] = []
        self._pair_evidence = np.zeros((2, len(prior.pair_variances.now)))

    def add(self, nodes: Indexes, near: Indexes, posteriors: Sequence[Posterior]) -> None:
        """One tile: the nodes of its inlets, the nodes near it, and each inlet's result."""
        numbers = np.append(self._prior.term_numbers(nodes, near), len(self._prior.terms))
        shared = np.arange(len(near) + len(nodes), len(numbers))
        gram = np.zeros((len(numbers), len(numbers)))
        for intake, found in enumerate(posteriors, len(near)):
            # Escape is a logarithm, so it moves a source's heat in proportion to that heat.
            scale = np.append(found.pooled, np.ones(len(found.gram) - len(found.pooled)))
            places = np.concatenate([found.sources, [intake], shared])
            gram[np.ix_(places, places)] += found.gram * np.outer(scale, scale)
            self._pair_evidence += found.pair_evidence
        rows, columns = gram.nonzero()
        entries = gram[rows, columns], (numbers[rows], numbers[columns])
        self._waiting.append(csr_array(entries, self._gram.shape))
        # Each addition to the total copies it.
        if len(self._waiting) == _TILES_AT_ONCE:
            self._sum_up()

    def revise_prior(self) -> None:
        self._sum_up()
        gradient = self._gram[[-1]].toarray()[0, :-1]
        self._prior.revise(gradient, self._gram[:-1, :-1], self._pair_evidence)

    def _sum_up(self) -> None:
        self._gram += sum(self._waiting, csr_array(self._gram.shape))
        self._waiting = []
