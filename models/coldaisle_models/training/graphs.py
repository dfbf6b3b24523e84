"""Writing ONNX graphs, and checking that they say what their trained originals say."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from coldaisle_models.bundle.runtime import Graph
from coldaisle_models.support.arrays import Floats

# The onnx package defaults to versions that onnxruntime cannot load yet.
IR_VERSION = 8
OPSET = 17

_TOLERANCE = 1e-3
"""As a share of the largest output. Rounding to float32 stays far below it."""


class ExportError(Exception):
    """An exported graph disagrees with the model that it was made from."""


class GraphBuilder:
    """A graph with one float32 input, whose first axis is the batch, and one output that
    follows from it.

    >>> graph = GraphBuilder("power_watts", 2)
    >>> content = graph.finish(graph.op("Mul", graph.input, [0.1, 0.2]), "rise_kelvin", 2)
    """

    def __init__(self, input_name: str, *shape: int) -> None:
        self.input = input_name
        self._shape = shape
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._published: list[ValueInfoProto] = []

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an operator and name its output. An input is such a name, or a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, values: ArrayLike, name: str | None = None) -> str:
        """Integers become int64, as axes and indexes must be, and the rest float32."""
        array = np.asarray(values)
        array = array.astype(np.int64 if array.dtype.kind in "iu" else np.float32)
        name = name or f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def publish(self, name: str, values: ArrayLike) -> str:
        """A constant that is also a further output, so that it can be read without a parser."""
        self.constant(values, name)
        tensor = self._constants[-1]
        self._published.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
        return name

    def finish(self, result: str, output_name: str, *shape: int) -> bytes:
        output = helper.make_tensor_value_info(output_name, TensorProto.FLOAT, ["batch", *shape])
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [result], [output_name])],
            output_name,
            [helper.make_tensor_value_info(self.input, TensorProto.FLOAT, ["batch", *self._shape])],
            [output, *self._published],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)
        return model.SerializeToString()


def check_export(content: bytes, inputs: Floats, expected: Floats) -> None:
    """Run the graph as the extender would. `expected` is the original's answer to `inputs`."""
    actual = Graph(content)(inputs)
    if actual.shape != expected.shape:
        raise ExportError(f"the graph gives shape {actual.shape}, its original {expected.shape}")
    difference = np.abs(actual - expected).max()
    if not difference <= _TOLERANCE * max(np.abs(expected).max(), 1.0):
        raise ExportError(f"the graph differs from its original by {difference:.3g}")
