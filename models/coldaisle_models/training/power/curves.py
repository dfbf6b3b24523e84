"""Fitted power curves, and their ONNX graph."""

from dataclasses import dataclass, replace

import numpy as np

from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.graphs import GraphBuilder
from coldaisle_models.training.power.terms import Terms


@dataclass(frozen=True)
class Curves:
    """One curve a row. Outside the range seen each goes on straight, where its terms would not."""

    terms: Terms
    weights: Floats
    """[row, 1 + term]: the constant first."""
    low: Floats
    high: Floats
    slopes: Floats
    """[row, input]: those of the linear method."""

    def watts(self, inputs: Floats) -> Floats:
        """Scaled inputs [batch, row, input] to [batch, row]."""
        inside = inputs.clip(self.low, self.high)
        curve = self.weights[:, 0] + np.vecdot(self.terms(inside), self.weights[:, 1:])
        return curve + np.vecdot(inputs - inside, self.slopes)

    def mixed(self, shares: Floats) -> "Curves":
        """New rows that are weighted sums of these, by `shares` [new row, row]."""
        return replace(self, weights=shares @ self.weights, slopes=shares @ self.slopes)

    def raised(self, watts: Floats) -> "Curves":
        weights = self.weights.copy()
        weights[:, 0] += watts
        return replace(self, weights=weights)

    def export(self, scale: Floats) -> bytes:
        """The graph takes inputs in their own units."""
        graph = GraphBuilder("inputs", *self.slopes.shape)

        def dot(values: str, weights: Floats) -> str:
            return graph.op("ReduceSum", graph.op("Mul", values, weights), [2], keepdims=0)

        inputs = graph.op("Div", graph.input, scale)
        inside = graph.op("Min", graph.op("Max", inputs, self.low), self.high)
        curve = dot(self.terms.export(graph, inside), self.weights[:, 1:])
        beyond = dot(graph.op("Sub", inputs, inside), self.slopes)
        watts = graph.op("Sum", curve, beyond, self.weights[:, 0])
        return graph.finish(watts, "power_watts", len(self.weights))
