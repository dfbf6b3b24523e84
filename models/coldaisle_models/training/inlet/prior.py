"""The prior on heat, and how the readings revise it.

    log pooled[inlet, source] = intake[inlet] + escape[source] + kernel(how the two stand)
    heat[inlet, source]       = pooled[inlet, source] × (1 + deviation[inlet, source])

Every term is Gaussian, and its covariance is a weighted sum of the layout's likenesses. The weights
are chosen by the evidence (empirical Bayes), so the hall decides how far to trust pooling.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from coldaisle_models.bundle.tiles import NO_NODE, Tiles
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.training.inlet.layout import Layout

# The standard deviations to start from, as logarithms or shares of the heat.
_NODE_SPREADS = {
    "node": 0.25,
    "rack": 0.15,
    "row": 0.15,
    "hardware": 0.1,
    "end": 0.2,
    "slope": 0.7,
    "height": 0.3,
    "area": 0.15,
}
_KERNEL_SPREADS = {
    "level": 3.0,
    "decay": 0.6,
    "stretch": 0.3,
    "draught": 0.2,
    "lift": 0.2,
    "contact": 0.4,
    "shape": 0.15,
}
_PAIR_SPREADS = {"node": 0.3, "rack": 0.1, "row": 0.1, "area": 0.15}
_STRAY_SPREAD = 0.1
"""Heat between any two nodes, however little is pooled there, against the inlet's mean."""

_STARTING_WEIGHT = 1.0
"""How many well-measured values a starting spread counts as."""

_STARTING_REACH_RACKS = 4.0
_STARTING_KELVIN = 1.0
"""What the zone's typical power is first taken to add to an inlet."""

_MAX_LOG_STEP = 1.5
_SWEEPS = 2
"""How often the patches of a large zone answer each other within a step."""


@dataclass(frozen=True)
class Variances:
    """The weights of a covariance's parts."""

    start: Floats
    now: Floats

    @classmethod
    def of(cls, spreads: list[float]) -> "Variances":
        return cls(np.square(spreads), np.square(spreads))

    def revised(self, seen: Floats, expected: Floats) -> "Variances":
        """MacKay's fixed point. For each part, `seen` is the squared gradient of the
        log-likelihood along it, and `expected` its mean if the part's weight were right."""
        squares = self.now**2 * seen + _STARTING_WEIGHT * self.start
        return replace(self, now=squares / (self.now * expected + _STARTING_WEIGHT))


class Prior:
    """`terms` holds every node's intake, then every node's escape, then the kernel's weights."""

    def __init__(self, layout: Layout, typical_watts: Floats) -> None:
        self._layout = layout
        self.nodes = nodes = len(typical_watts)
        groups = [layout.features[name] for name in _KERNEL_SPREADS]
        self._features = np.hstack(groups)
        self._base = -layout.distance / _STARTING_REACH_RACKS

        group_of = np.repeat(np.arange(len(groups)), [group.shape[1] for group in groups])
        self._kernel_parts = np.array([np.diag(1.0 * (group_of == n)) for n in range(len(groups))])
        self._variances = [
            Variances.of(list(spreads.values()))
            for spreads in (_NODE_SPREADS, _NODE_SPREADS, _KERNEL_SPREADS)
        ]
        self.pair_variances = Variances.of([*_PAIR_SPREADS.values(), _STRAY_SPREAD])
        self.terms: Floats = np.zeros(2 * nodes + len(group_of))
        starting_kelvin = self.pooled().warming_kelvin(typical_watts[None]).mean()
        self._base += np.log(_STARTING_KELVIN / starting_kelvin)

    @property
    def variances(self) -> Floats:
        return np.concatenate([each.now for each in (*self._variances, self.pair_variances)])

    def resume(self, terms: Floats, variances: Floats) -> bool:
        """Take over an earlier fit's values. False if they are from a prior of another shape."""
        if (terms.shape, variances.shape) != (self.terms.shape, self.variances.shape):
            return False
        groups = [*self._variances, self.pair_variances]
        parts = np.split(variances, np.cumsum([len(each.now) for each in self._variances]))
        *self._variances, self.pair_variances = (
            replace(each, now=part) for each, part in zip(groups, parts, strict=True)
        )
        self.terms = terms
        return True

    def pooled(self) -> Tiles:
        """The pooled heat, with an inlet for each node."""
        tiling = self._layout.tiling
        near, between = self._logarithms(self.terms)
        intake, escape = np.exp(self.terms[: 2 * self.nodes].reshape(2, -1))
        return Tiles(
            sources=tiling.sources,
            near=np.exp(near),
            inlet_tile=tiling.tile,
            source_tile=tiling.tile,
            intake=intake,
            escape=escape,
            between=np.exp(between),
        )

    def near_slopes(self, node: int) -> Floats:
        """[place, term]: how log pooled[node] moves with its intake and the kernel's weights."""
        return np.insert(self._features[self._layout.near_kind[node]], 0, 1.0, axis=1)

    def far_slopes(self, tile: int) -> Floats:
        """[source's tile, term]: the same for an inlet in `tile`."""
        return np.insert(self._features[self._layout.far_kind[tile]], 0, 1.0, axis=1)

    def term_numbers(self, inlets: Indexes, sources: Indexes) -> Indexes:
        """Where `terms` has the escape of `sources`, the intake of `inlets` and the kernel."""
        kernel = np.arange(2 * self.nodes, len(self.terms))
        return np.concatenate([self.nodes + sources, inlets, kernel])

    def pair_likenesses(self, sources: Indexes) -> Floats:
        """[part, source, source]: the ways in which their deviations at one inlet may be alike."""
        return self._layout.alike(sources, _PAIR_SPREADS)

    def revise(self, gradient: Floats, curvature: csr_array, pair_evidence: Floats) -> None:
        """One Gauss-Newton step, from the log likelihood's gradient and curvature in `terms`.

        The nodes of different patches are independent under the prior. So the step is found by
        block Gauss-Seidel, where a block is one patch's terms and the kernel's.
        """
        patches = self._layout.tiling.patches
        terms, gradient = self.terms.copy(), gradient.copy()
        for _ in range(_SWEEPS if len(patches) > 1 else 1):
            found = [self._solve_patch(patch, terms, gradient, curvature) for patch in patches]
        step = terms - self.terms
        self.terms = self.terms + step * _MAX_LOG_STEP / max(self._stride(terms), _MAX_LOG_STEP)

        intake, escape, kernel = (np.sum(each, axis=0) for each in zip(*found, strict=True))
        evidences = intake, escape, kernel / len(patches)
        self._variances = [
            variances.revised(*each)
            for variances, each in zip(self._variances, evidences, strict=True)
        ]
        self.pair_variances = self.pair_variances.revised(*pair_evidence)

    def _solve_patch(
        self, nodes: Indexes, terms: Floats, gradient: Floats, curvature: csr_array
    ) -> list[Floats]:
        """Updates `terms` and `gradient` in place. Returns the evidence for each variance."""
        numbers = np.sort(self.term_numbers(nodes, nodes))
        likenesses = self._layout.alike(nodes, _NODE_SPREADS)
        parts = likenesses, likenesses, self._kernel_parts
        covariance = block_diag(
            *(
                np.tensordot(variances.now, each, 1)
                for variances, each in zip(self._variances, parts, strict=True)
            )
        )
        rows = curvature[numbers]
        own = rows[:, numbers].toarray()
        precision, residual = marginal(own, gradient[numbers] + own @ terms[numbers], covariance)
        step = covariance @ residual - terms[numbers]
        terms[numbers] += step
        gradient -= step @ rows
        blocks = slice(len(nodes)), slice(len(nodes), 2 * len(nodes)), slice(2 * len(nodes), None)
        return [
            evidence(each, precision[block, block], residual[block])
            for each, block in zip(parts, blocks, strict=True)
        ]

    def _stride(self, terms: Floats) -> float:
        """The largest change in the logarithm of any heat that matters, on the way to `terms`."""

        def heats(values: Floats) -> tuple[Floats, Floats]:
            near, between = self._logarithms(values)
            far = between + values[: 2 * self.nodes].sum() / self.nodes
            return np.exp(near[near > -np.inf].clip(max=0)), np.exp(far.clip(max=0))

        now, moved = heats(self.terms), heats(terms)
        # Logarithms far down the kernel's tail can move a long way and change nothing.
        floor = 0.1 * now[0].mean()
        return float(np.abs(np.log((np.append(*moved) + floor) / (np.append(*now) + floor))).max())

    def _logarithms(self, terms: Floats) -> tuple[Floats, Floats]:
        """Of `near` and of `between` in the pooled heat."""
        layout, tiling = self._layout, self._layout.tiling
        intake, escape, weights = np.split(terms, [self.nodes, 2 * self.nodes])
        kernel = self._base + self._features @ weights
        escaping = np.where(tiling.sources == NO_NODE, -np.inf, escape[tiling.sources])
        near = intake[:, None] + escaping[tiling.tile] + kernel[layout.near_kind]
        return near, np.where(tiling.is_far, kernel[layout.far_kind], -np.inf)


def marginal(curvature: Floats, gradient: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """What is left of a likelihood's curvature and pulls once Gaussian terms have given way.

    The terms' posterior mean is `covariance` times the gradient that is left.
    """
    size = len(curvature)
    left = np.linalg.solve(np.eye(size) + curvature @ covariance, np.c_[curvature, gradient])
    return left[:, :size], left[:, size:].reshape(gradient.shape)


def evidence(parts: Floats, precision: Floats, residual: Floats) -> Floats:
    """The arguments of `Variances.revised`, from the results of `marginal`."""
    return np.array(
        [parts @ residual @ residual, parts.reshape(len(parts), -1) @ precision.ravel()]
    )
