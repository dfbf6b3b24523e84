"""Runs a bundle's graphs in onnxruntime."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.manifest import Q_FEATURES, InletManifest, PowerManifest
from coldaisle_models.bundle.tiles import Tiles
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.errors import BundleError

_VALUES_AT_ONCE = 2**19
"""Bounds the memory that a long history of a large zone takes inside a graph."""


class Graph:
    """An ONNX graph with one float32 input, and a first output that follows from it."""

    def __init__(self, content: bytes) -> None:
        # Even a graph loaded from bytes reads the files that its tensors name. Such a tensor
        # always carries this key, and looking for it needs no ONNX parser in the extender.
        if b"location" in content:
            raise BundleError("the graph points to external data")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # More threads spin between calls.
        options.log_severity_level = 4  # Failures are raised as well as logged.
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name
        self._output, *self._further = (each.name for each in self._session.get_outputs())

    def __call__(self, values: Floats) -> Floats:
        return self._run([self._output], values)[0].astype(float)

    def further_outputs(self, values: Floats) -> dict[str, NDArray[Any]]:
        return dict(zip(self._further, self._run(self._further, values), strict=False))

    def _run(self, outputs: list[str], values: Floats) -> list[NDArray[Any]]:
        return self._session.run(outputs, {self._input: values.astype(np.float32)})


class PowerModel:
    def __init__(self, manifest: PowerManifest, graph: Graph) -> None:
        self.manifest = manifest
        self.typical: Floats = np.array(manifest.typical)
        self._graph = graph

    def watts(self, inputs: Floats) -> Floats:
        """[batch, node, input] to [batch, node]. An unknown input counts as its typical value."""
        return self._graph(np.where(np.isnan(inputs), self.typical, inputs))


class InletModel:
    def __init__(self, manifest: InletManifest, graph: Graph) -> None:
        self.manifest = manifest
        self.typical_watts: Floats = np.array(manifest.typical_watts)
        self._sensed = np.array(manifest.sensed)
        self._graph = graph
        self.tiles: Tiles | None = None
        """The heat of a large zone. That of a small one is found by trying the graph."""
        if manifest.tiles:
            try:
                outputs = graph.further_outputs(self.typical_watts[None])
                self.tiles = Tiles.from_outputs(outputs, len(self._sensed))
            except (AttributeError, KeyError, ValueError) as error:
                raise BundleError(f"inlet.onnx lacks the heat of its tiles: {error}") from None

    def rise_kelvin(self, power_watts: Floats) -> Floats:
        """[batch, node] to [batch, node]. An unknown power counts as its typical value."""
        known = np.where(np.isnan(power_watts), self.typical_watts, power_watts)
        batches = np.array_split(known, known.size // _VALUES_AT_ONCE + 1)
        return np.where(self._sensed, np.vstack([self._graph(each) for each in batches]), np.nan)


class ZoneModel:
    """A zone's models, loaded and tried once, so that a bad bundle fails here and not later."""

    def __init__(self, bundle: Bundle) -> None:
        self.manifest = manifest = bundle.manifest
        if manifest.mixing and len(manifest.mixing.shares) != len(manifest.locations):
            raise BundleError("the cooling units' shares do not describe each node")
        self.power = _load_power(bundle, "power", manifest.power)
        self.counters = _load_power(bundle, "counters", manifest.counters)
        self.inlet = _load_inlet(bundle, manifest.inlet)
        self.q_network = _load_q_network(bundle)
        """None where placement is greedy."""


def _load_power(bundle: Bundle, name: str, manifest: PowerManifest | None) -> PowerModel | None:
    if manifest is None:
        return None
    return PowerModel(manifest, _load(bundle, name, manifest.typical, manifest.metered))


def _load_inlet(bundle: Bundle, manifest: InletManifest | None) -> InletModel | None:
    if manifest is None:
        return None
    nodes = len(bundle.manifest.locations)
    if any(each and len(each) != nodes for each in (manifest.supply_gain, manifest.wander_kelvin)):
        raise BundleError(f"the inlet model does not describe each of {nodes} nodes")
    return InletModel(manifest, _load(bundle, "inlet", manifest.typical_watts, manifest.sensed))


def _load_q_network(bundle: Bundle) -> Graph | None:
    if not bundle.manifest.has_q_network:
        return None
    graph, trial = _try(bundle, "policy", np.ones((2, Q_FEATURES)))
    if trial.shape != (2,) or not np.isfinite(trial).all():
        raise BundleError("policy.onnx does not give one finite value for each inlet")
    return graph


def _try(bundle: Bundle, name: str, inputs: object) -> tuple[Graph, Floats]:
    try:
        graph = Graph(bundle.graphs[name])
        return graph, graph(np.array(inputs))
    except Exception as error:  # onnxruntime's errors have no narrower base.
        raise BundleError(f"{name}.onnx cannot be run: {error}") from None


def _load(bundle: Bundle, name: str, typical: Sequence[object], flags: Sized) -> Graph:
    nodes = len(bundle.manifest.locations)
    graph, trial = _try(bundle, name, [typical, typical])
    if trial.shape != (2, nodes) or len(flags) != nodes or not np.isfinite(trial).all():
        raise BundleError(f"{name}.onnx does not give one finite value for each of {nodes} nodes")
    return graph
