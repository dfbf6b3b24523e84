"""The terms that a power curve is a weighted sum of, in NumPy and in ONNX."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.training.graphs import GraphBuilder


class Terms(Protocol):
    def __call__(self, inputs: Floats) -> Floats:
        """[..., input] to [..., term]."""

    def reading(self, inputs: Flags) -> Flags:
        """Which terms depend on any of the flagged inputs."""

    def export(self, graph: GraphBuilder, inputs: str) -> str:
        """The same as operators on a [batch, node, input] tensor."""


@dataclass(frozen=True)
class Powers:
    """Each term is max(input − knot, 0) ^ exponent, or e to the power of that."""

    columns: Indexes
    exponents: Floats
    knots: Floats
    exponential: bool = False

    @classmethod
    def of(cls, columns: ArrayLike, exponents: ArrayLike = 1.0, knots: ArrayLike = 0.0) -> "Powers":
        """One term for each element of the arguments, broadcast against each other."""
        column, exponent, knot = map(np.ravel, np.broadcast_arrays(columns, exponents, knots))
        return cls(column, exponent.astype(float), knot.astype(float))

    def __add__(self, other: "Powers") -> "Powers":
        return replace(
            self,
            columns=np.r_[self.columns, other.columns],
            exponents=np.r_[self.exponents, other.exponents],
            knots=np.r_[self.knots, other.knots],
        )

    def only(self, kept: Flags) -> "Powers":
        return Powers(self.columns[kept], self.exponents[kept], self.knots[kept], self.exponential)

    def __call__(self, inputs: Floats) -> Floats:
        terms = (inputs[..., self.columns] - self.knots).clip(min=0)
        np.power(terms, self.exponents, out=terms, where=self.exponents != 1)
        return np.expm1(terms, out=terms) if self.exponential else terms

    def reading(self, inputs: Flags) -> Flags:
        return inputs[self.columns]

    def export(self, graph: GraphBuilder, inputs: str) -> str:
        shifted = graph.op("Sub", graph.op("Gather", inputs, self.columns, axis=2), self.knots)
        terms = graph.op("Relu", shifted)
        if (self.exponents != 1).any():
            terms = graph.op("Pow", terms, self.exponents)
        return graph.op("Sub", graph.op("Exp", terms), 1.0) if self.exponential else terms


@dataclass(frozen=True)
class SupportVectors:
    """One term: the answer of a fitted scikit-learn SVR with a Gaussian kernel."""

    machine: Any
    low: Floats
    span: Floats

    def __call__(self, inputs: Floats) -> Floats:
        rows = ((inputs - self.low) / self.span).reshape(-1, len(self.low))
        return self.machine.predict(rows).reshape(*inputs.shape[:-1], 1)

    def reading(self, inputs: Flags) -> Flags:
        return np.array([inputs.any()])

    def export(self, graph: GraphBuilder, inputs: str) -> str:
        vectors, gamma = self.machine.support_vectors_, self.machine.gamma
        rows = graph.op("Div", graph.op("Sub", inputs, self.low), self.span)
        # −gamma × |x − v|² multiplied out, which needs no [batch, node, vector, input] tensor.
        own = graph.op("Mul", graph.op("ReduceSumSquare", rows, axes=[2]), gamma)
        cross = graph.op("MatMul", rows, 2 * gamma * vectors.T)
        exponent = graph.op("Sub", graph.op("Sub", cross, own), gamma * (vectors**2).sum(axis=1))
        total = graph.op("MatMul", graph.op("Exp", exponent), self.machine.dual_coef_.T)
        return graph.op("Add", total, self.machine.intercept_)
