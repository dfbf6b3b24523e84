"""Heat between the nodes of a zone that is too large to have a figure for each pair.

The zone is cut into tiles of neighbouring nodes. An inlet has a figure for each node in the tiles
around its own. Every other tile heats it as a whole, as in a one-level multipole method:

    heat[inlet, source] = intake[inlet] × between[inlet's tile, source's tile] × escape[source]
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coldaisle_models.support.arrays import Floats, Indexes

NO_NODE = -1
"""Fills up the rows of `sources`."""


@dataclass(frozen=True)
class Tiles:
    """Kelvin per watt. A small zone is one tile, in which every node is near."""

    sources: Indexes
    """[tile, place]: the nodes near each tile. They make up whole tiles."""
    near: Floats
    """[inlet, place]: the heat from the `sources` of the inlet's tile."""
    inlet_tile: Indexes
    source_tile: Indexes
    intake: Floats
    escape: Floats
    between: Floats
    """[inlet's tile, source's tile]: 0 for the tiles that are near."""

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, NDArray[Any]], nodes: int) -> "Tiles":
        """From the constant outputs of an inlet graph. Raises ValueError if they do not fit."""
        tiles, height, places = outputs["near"].shape
        expected = {
            "sources": ((tiles, places), range(NO_NODE, nodes)),
            "near": ((tiles, height, places), None),
            "row": ((nodes,), range(tiles * height)),
            "source_tile": ((nodes,), range(tiles)),
            "intake": ((nodes,), None),
            "escape": ((nodes,), None),
            "between": ((tiles, tiles), None),
        }
        for name, (shape, allowed) in expected.items():
            values = outputs[name]
            if allowed is None:
                is_sound = values.dtype == np.float32 and np.isfinite(values).all()
            else:
                is_sound = values.dtype == np.int64 and np.isin(values, allowed).all()
            if not (is_sound and values.shape == shape and 0 < places <= nodes):
                raise ValueError(f"its output {name} does not describe {nodes} nodes")
        fields = {name: outputs[name] for name in expected}
        row, blocks = fields.pop("row"), fields.pop("near")
        return cls(near=blocks.reshape(-1, places)[row], inlet_tile=row // height, **fields)

    def of(self, inlets: Indexes) -> "Tiles":
        """With a copy of the heat to those inlets only."""
        near, tile, intake = self.near[inlets], self.inlet_tile[inlets], self.intake[inlets]
        return replace(self, near=near, inlet_tile=tile, intake=intake)

    def each(self) -> Iterator[tuple[int, Indexes, Indexes]]:
        """Each tile that has inlets: its number, those inlets, and the nodes near it."""
        for tile, sources in enumerate(self.sources):
            if len(inlets := np.flatnonzero(self.inlet_tile == tile)):
                yield tile, inlets, sources[sources != NO_NODE]

    def warming_kelvin(self, watts: Floats) -> Floats:
        """[batch, node] to [batch, inlet]."""
        kelvin = self.far_kelvin(watts)
        for _, inlets, sources in self.each():
            kelvin[:, inlets] += watts[:, sources] @ self.near[inlets, : len(sources)].T
        return kelvin

    def far_kelvin(self, watts: Floats) -> Floats:
        """The part of `warming_kelvin` that comes from whole tiles."""
        return (self.escaping_watts(watts) @ self.between.T)[:, self.inlet_tile] * self.intake

    def escaping_watts(self, watts: Floats) -> Floats:
        """[batch, node] to [batch, tile]: each tile's power, weighted by `escape`."""
        tiles = len(self.between)
        return np.array([np.bincount(self.source_tile, row * self.escape, tiles) for row in watts])
