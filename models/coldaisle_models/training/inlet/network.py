"""The network of the spatially aware workload paper: for each rack, one layer of 20 sigmoid units
between the load of all nodes and the rack's inlets.

A large zone has one for each tile instead. It sees the nodes near that tile, and the heat of the
others is the physical model's.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from coldaisle_models.bundle.tiles import Tiles
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.training.graphs import GraphBuilder
from coldaisle_models.training.inlet.physical import Physical
from coldaisle_models.training.inlet.samples import Samples
from coldaisle_models.training.inlet.tiled_graph import TiledGraph

HIDDEN_UNITS = 20
_ITERATIONS = 60
_WEIGHT_DECAY = 1.0

_MAX_NETWORKS = 64
"""Beyond this, racks share a network."""


@dataclass(frozen=True)
class Network:
    samples: Samples
    scale_watts: float
    racks: list[MLPRegressor]
    output_of: Indexes
    """Each node's place among the outputs of all racks."""
    offset_kelvin: Floats
    lag_seconds: float

    def rise_kelvin(self, watts: Floats) -> Floats:
        inputs = (watts - self.samples.typical_watts) / self.scale_watts
        outputs = np.column_stack([rack.predict(inputs) for rack in self.racks])
        return outputs[:, self.output_of] + self.offset_kelvin

    def build(self, graph: GraphBuilder) -> str:
        """All racks side by side, as one wide network."""
        centred = graph.op("Sub", graph.input, self.samples.typical_watts)
        first = np.hstack([rack.coefs_[0] for rack in self.racks]) / self.scale_watts
        second = block_diag(*(rack.coefs_[1] for rack in self.racks))[:, self.output_of]
        first_bias, second_bias = (
            np.concatenate([rack.intercepts_[layer] for rack in self.racks]) for layer in (0, 1)
        )
        hidden = graph.op("Sigmoid", graph.op("Gemm", centred, first, first_bias))
        return graph.op("Gemm", hidden, second, second_bias[self.output_of] + self.offset_kelvin)


@dataclass(frozen=True)
class TiledNetwork:
    heat: Tiles
    """What the networks make of each node's step from its lowest power to its highest."""
    inlet_of: Indexes
    first: Floats
    """[tile, unit, place], on watts as they are."""
    first_bias: Floats
    """[tile, unit]"""
    second: Floats
    """[node, unit]"""
    offset_kelvin: Floats
    lag_seconds: float

    def rise_kelvin(self, watts: Floats) -> Floats:
        hidden = expit(np.matvec(self.first, watts[:, self.heat.sources]) + self.first_bias)
        near = np.array([np.vecdot(each[self.heat.inlet_tile], self.second) for each in hidden])
        return near + self.heat.far_kelvin(watts) + self.offset_kelvin

    def build(self, graph: GraphBuilder) -> str:
        tiled = TiledGraph(graph, self.heat, self.inlet_of)
        sums = graph.op("MatMul", self.first, tiled.near_watts)
        hidden = graph.op("Sigmoid", graph.op("Add", sums, self.first_bias[..., None]))
        near = graph.op("MatMul", tiled.by_tile(self.second), hidden)
        return tiled.rise(near, self.offset_kelvin)


def fit_network(samples: Samples, physical: Physical) -> Network | TiledNetwork:
    """The paper has neither a lag nor changing supply air. Both come from the physical model."""
    felt = samples.felt_watts(physical.lag_seconds)
    scale_watts = float(felt.std(axis=0).max())
    kelvin = samples.kelvin - physical.cooling_kelvin
    if physical.is_tiled:
        return _fit_tiles(samples, physical, felt, scale_watts, kelvin)
    groups = _groups(samples)
    return Network(
        samples=samples,
        scale_watts=scale_watts,
        racks=[_fit_rack(felt / scale_watts, kelvin[:, inlets]) for inlets in groups],
        output_of=np.argsort(np.concatenate(groups))[samples.inlet_of],
        offset_kelvin=samples.mean_kelvin,
        lag_seconds=physical.lag_seconds,
    )


def _fit_tiles(
    samples: Samples, physical: Physical, felt: Floats, scale_watts: float, kelvin: Floats
) -> TiledNetwork:
    heat, typical = physical.heat.of(samples.inlet_nodes), samples.typical_watts
    kelvin = kelvin - heat.far_kelvin(felt)
    tiles, places = heat.sources.shape
    first, first_bias = np.zeros((tiles, HIDDEN_UNITS, places)), np.zeros((tiles, HIDDEN_UNITS))
    second, bias = np.zeros((HIDDEN_UNITS, len(heat.near))), np.zeros(len(heat.near))
    near = np.zeros(heat.near.shape)
    low = samples.watts.min(axis=0)
    span = np.maximum(samples.watts.max(axis=0) - low, 1.0)
    for tile, inlets, sources in heat.each():
        network = _fit_rack(felt[:, sources] / scale_watts, kelvin[:, inlets])
        weights = network.coefs_[0].T / scale_watts
        first[tile, :, : len(sources)] = weights
        first_bias[tile] = network.intercepts_[0] - weights @ typical[sources]
        second[:, inlets], bias[inlets] = network.coefs_[1], network.intercepts_[1]
        idle, busy = (
            network.predict(np.diag(watts[sources]) / scale_watts).reshape(len(sources), -1)
            for watts in (low, low + span)
        )
        near[inlets, : len(sources)] = (busy - idle).T / span[sources]
    usual_far = physical.heat.far_kelvin(typical[None])[0]
    return TiledNetwork(
        heat=replace(physical.heat, near=samples.by_node(near.T).T),
        inlet_of=samples.inlet_of,
        first=first,
        first_bias=first_bias,
        second=samples.by_node(second).T,
        offset_kelvin=samples.mean_kelvin + samples.by_node(bias) - usual_far,
        lag_seconds=physical.lag_seconds,
    )


def _groups(samples: Samples) -> list[Indexes]:
    """The inlets of each network."""
    names = [samples.locations[node].rack or "" for node in samples.inlet_nodes]
    racks, rack = np.unique(names, return_inverse=True)
    group = rack * _MAX_NETWORKS // len(racks)
    return [np.flatnonzero(group == each) for each in np.unique(group)]


def _fit_rack(inputs: Floats, kelvin: Floats) -> MLPRegressor:
    """The library takes no holes, so those in a block with other readings are interpolated."""
    blocks = np.flatnonzero(~np.isnan(kelvin).all(axis=1))
    targets = np.column_stack(
        [
            np.interp(blocks, np.flatnonzero(known), inlet[known])
            for inlet, known in zip(kelvin.T, ~np.isnan(kelvin.T), strict=True)
        ]
    )
    network = MLPRegressor(
        hidden_layer_sizes=(HIDDEN_UNITS,),
        activation="logistic",
        solver="lbfgs",
        alpha=_WEIGHT_DECAY,
        max_iter=_ITERATIONS,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(inputs[blocks], targets.squeeze())
