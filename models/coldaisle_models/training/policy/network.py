"""The Q network in NumPy, where it is trained. `q_features` says what it computes."""

import numpy as np

from coldaisle_models.bundle.manifest import Q_FEATURES
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.graphs import GraphBuilder, check_export

_HIDDEN_UNITS = 12
_LEARNING_RATE = 0.01
_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.99


class Network:
    """Features [..., feature] to kelvin [...]. It starts at 0 everywhere, which is greedy."""

    def __init__(self, random: np.random.Generator) -> None:
        self._weights: list[Floats] = [
            random.normal(0, 1, (Q_FEATURES, _HIDDEN_UNITS)).astype(np.float32),
            random.normal(0, 0.5, _HIDDEN_UNITS).astype(np.float32),
            np.zeros(_HIDDEN_UNITS, np.float32),
        ]
        self._means = [np.zeros_like(each) for each in self._weights]
        self._squares = [np.zeros_like(each) for each in self._weights]

    def __call__(self, features: Floats) -> Floats:
        return (self._hidden(features) @ self._weights[2]).reshape(features.shape[:-1])

    def descend(self, features: Floats, slope: Floats, pace: float) -> None:
        """One step of Adam, given the slope of the loss by each output."""
        hidden, slope = self._hidden(features), slope.ravel().astype(np.float32)
        inner = (1 - hidden**2) * self._weights[2] * slope[:, None]
        gradients = features.reshape(-1, Q_FEATURES).T @ inner, inner.sum(axis=0), slope @ hidden
        for weights, mean, square, gradient in zip(
            self._weights, self._means, self._squares, gradients, strict=True
        ):
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _SQUARES_MOMENTUM) * (gradient**2 - square)
            weights -= pace * _LEARNING_RATE * mean / (np.sqrt(square) + 1e-8)

    def export(self, samples: Floats) -> bytes:
        """The ONNX graph, checked on `samples` [inlet, feature]."""
        first, bias, second = self._weights
        graph = GraphBuilder("features", Q_FEATURES)
        hidden = graph.op("Tanh", graph.op("Gemm", graph.input, first, bias))
        content = graph.finish(graph.op("MatMul", hidden, second), "outlook_kelvin")
        check_export(content, samples, self(samples))
        return content

    def _hidden(self, features: Floats) -> Floats:
        return np.tanh(features.reshape(-1, Q_FEATURES) @ self._weights[0] + self._weights[1])
