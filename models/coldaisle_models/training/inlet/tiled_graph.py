"""The ONNX graph of an inlet model over tiles."""

import numpy as np

from coldaisle_models.bundle.tiles import Tiles
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.training.graphs import GraphBuilder


class TiledGraph:
    """Has `heat`, which has an inlet for each node, as constant outputs: see `Tiles.from_outputs`.

    Inside, the batch is the last axis, so that each tile is one matrix product.
    """

    def __init__(self, graph: GraphBuilder, heat: Tiles, inlet_of: Indexes) -> None:
        """Nodes with the same `inlet_of` have the same heat, which is stored once."""
        self._graph, self._heat = graph, heat
        _, self._firsts, inlet = np.unique(inlet_of, return_index=True, return_inverse=True)
        self._row = _rows(heat.inlet_tile[self._firsts])[inlet]
        self._watts = graph.op("Transpose", graph.input)
        self.near_heat = graph.publish("near", self.by_tile(heat.near))
        """[tile, inlet in it, place]"""
        self.near_watts = graph.op("Gather", self._watts, graph.publish("sources", heat.sources))
        """[tile, place, batch]"""

    def by_tile(self, by_node: Floats) -> Floats:
        """[node, column] to [tile, inlet in it, column]."""
        return self._blocks(by_node[self._firsts], self._heat.inlet_tile[self._firsts])

    def rise(self, near_kelvin: str, offset_kelvin: Floats) -> str:
        """Adds the far tiles and the offset to `near_kelvin`, [tile, inlet in it, batch]."""
        graph, heat = self._graph, self._heat
        graph.publish("source_tile", heat.source_tile)
        graph.publish("escape", heat.escape)
        members = self._blocks(np.arange(len(heat.escape))[:, None], heat.source_tile)[..., 0]
        escape = self._blocks(heat.escape[:, None], heat.source_tile).mT
        escaping = graph.op("MatMul", escape, graph.op("Gather", self._watts, members))
        between = graph.publish("between", heat.between)
        far = graph.op("MatMul", between, graph.op("Flatten", escaping, axis=2))
        far = graph.op("Transpose", graph.op("Gather", far, heat.inlet_tile))
        far = graph.op("Mul", far, graph.publish("intake", heat.intake))
        near = graph.op("Flatten", near_kelvin, axis=2)
        near = graph.op("Transpose", graph.op("Gather", near, graph.publish("row", self._row)))
        return graph.op("Sum", near, far, offset_kelvin)

    def _blocks(self, rows: Floats | Indexes, tile: Indexes) -> Floats:
        shape = len(self._heat.between), np.bincount(tile).max(), rows.shape[1]
        blocks = np.zeros(shape, rows.dtype)
        blocks.reshape(-1, rows.shape[1])[_rows(tile)] = rows
        return blocks


def _rows(tile: Indexes) -> Indexes:
    """Each node's row, where every tile has as many as the largest needs."""
    order = np.argsort(tile, kind="stable")
    rank = np.empty_like(tile)
    rank[order] = np.arange(len(tile)) - np.searchsorted(tile[order], tile[order])
    return tile * np.bincount(tile).max() + rank
