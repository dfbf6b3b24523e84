"""The heat of a large zone, at a cost that follows its nodes and not their pairs."""

from dataclasses import dataclass

import numpy as np

from coldaisle_models.bundle.tiles import NO_NODE, Tiles
from coldaisle_models.physics.heat import LEAST_STRONGEST_INLETS, Heat, counted_inlets
from coldaisle_models.physics.neighbours import CAUTION, Neighbours
from coldaisle_models.support.arrays import Flags, Floats, Indexes

_LEAST_ROOM_KELVIN = 1e-12


@dataclass(frozen=True)
class HeatRows:
    """`Tiles` for today's nodes, where each inlet has sources and far heat of its own.

    `tile` and `escape` have one more entry, which `NO_NODE` points to.
    """

    sources: Indexes
    near: Floats
    """Both are [inlet, place]."""
    far: Floats
    """[inlet, tile]: the heat from a node whose `escape` is 1, or 0 if the tile is near."""
    tile: Indexes
    escape: Floats

    def dense(self, inlets: Indexes) -> Floats:
        """[one of those inlets, node]"""
        rows = self.far[inlets].take(self.tile, axis=1) * self.escape
        np.put_along_axis(rows, self.sources[inlets], self.near[inlets], axis=1)
        return rows[:, :-1]


def heat_rows(
    tiles: Tiles, column: Indexes, learned: Flags, own_heat: Floats, neighbours: Neighbours
) -> HeatRows:
    """`column` is each node's number in `tiles`, or `NO_NODE` if it is new or has moved.

    Such a node heats as the mean one does. An inlet that is not `learned` is estimated from its
    neighbours, or else has only its node's `own_heat`.
    """
    kept = np.flatnonzero(column != NO_NODE)
    today = np.full(len(tiles.escape) + 1, NO_NODE)
    today[column[kept]] = kept
    newcomers = len(tiles.between)
    tile, escape = np.full(len(column) + 1, newcomers), np.ones(len(column) + 1, np.float32)
    tile[kept], escape[kept] = tiles.source_tile[column[kept]], tiles.escape[column[kept]]
    tile_escape = np.bincount(tile[:-1], escape[:-1], newcomers + 1)

    mine = tiles.of(column)
    sources = np.where(learned[:, None], today[tiles.sources][mine.inlet_tile], NO_NODE)
    near = mine.near.clip(min=0) * (sources != NO_NODE)
    far = np.zeros((len(column), newcomers + 1), np.float32)
    far[:, :-1] = (tiles.between[mine.inlet_tile] * (mine.intake * learned)[:, None]).clip(min=0)
    far[:, -1] = (near.sum(axis=1) + far @ tile_escape) / max(len(kept), 1)
    rows = HeatRows(sources, near, far, tile, escape)

    alone = np.flatnonzero(~learned)
    sources[alone, 0], near[alone, 0] = alone, own_heat[alone]
    for inlet, around, weights in neighbours.each():
        heat = np.append((1 + CAUTION) * (weights @ rows.dense(around)).clip(min=0), 0.0)
        sources[inlet] = sources[around[0]]
        near[inlet] = heat[sources[inlet]]
        heat[sources[inlet]] = 0
        far[inlet] = np.bincount(tile, heat) / np.where(tile_escape > 0, tile_escape, 1)
    return rows


class TiledHeat(Heat):
    """Each inlet is heated by the nodes around it one by one, and by the others tile by tile."""

    def __init__(self, rows: HeatRows) -> None:
        self._rows = rows
        count, places = rows.near.shape
        self._tile, self._escape = rows.tile[:-1], rows.escape[:-1]
        by_source = np.argsort(rows.sources, axis=None, kind="stable")
        self._starts = np.searchsorted(rows.sources.ravel()[by_source], np.arange(count + 1))
        self._heated = (by_source // places).astype(np.int32)
        self._heating = rows.near.ravel()[by_source]
        self._most_intake = np.maximum(
            rows.near.max(axis=1), rows.far.max(axis=1) * rows.escape.max()
        )
        self._last_most_to: tuple[bytes, Floats] | None = None

        few = min(LEAST_STRONGEST_INLETS, count)
        self.strongest_inlets = np.zeros((few, count), np.intp)
        self.strongest = np.zeros((few, count), np.float32)
        far_strongest = [each.argpartition(-few)[-few:].copy() for each in rows.far.T]
        for node, tile in enumerate(self._tile):
            near = slice(*self._starts[node : node + 2])
            far = np.setdiff1d(far_strongest[tile], self._heated[near], assume_unique=True)
            inlets = np.append(self._heated[near], far)
            heat = np.append(self._heating[near], rows.far[far, tile] * rows.escape[node])
            best = heat.argpartition(-few)[-few:]
            self.strongest_inlets[:, node], self.strongest[:, node] = inlets[best], heat[best]
        self.most = self.strongest.max(axis=0)

    def from_node(self, node: int) -> Floats:
        heat = self._rows.far[:, self._tile[node]] * self._escape[node]
        near = slice(*self._starts[node : node + 2])
        heat[self._heated[near]] = self._heating[near]
        return heat

    def to_inlets(self, inlets: Indexes) -> Floats:
        return self._rows.dense(inlets).T

    def most_to(self, inlets: Flags) -> Floats:
        # Pod after pod asks about the same ones, and they may be all.
        key, last = inlets.tobytes(), self._last_most_to
        if last is None or last[0] != key:
            last = self._last_most_to = key, self._most(inlets, np.ones(inlets.sum()))
        return last[1]

    def warming_kelvin(self, watts: Floats) -> Floats:
        rows = self._rows
        near = np.vecdot(rows.near, np.append(watts, 0).astype(np.float32)[rows.sources])
        escaping = np.bincount(self._tile, self._escape * watts, rows.far.shape[1])
        return (near + rows.far @ escaping.astype(np.float32)).astype(float)

    def weighted(self, weights: Floats) -> Floats:
        rows, counted = self._rows, counted_inlets(weights)
        weights = weights[counted].astype(np.float32)
        heat = (weights @ rows.far[counted])[rows.tile] * rows.escape
        near = rows.near[counted] * weights[:, None]
        np.add.at(heat, rows.sources[counted].ravel(), near.ravel())
        return heat[:-1]

    def exceeds(self, watts: Floats, room_kelvin: Floats) -> Flags:
        if (room_kelvin < 0).any():
            return np.ones(len(watts), bool)
        tight = room_kelvin < self._most_intake * watts.max()
        return self._most(tight, 1 / room_kelvin[tight].clip(min=_LEAST_ROOM_KELVIN)) * watts > 1

    def _most(self, inlets: Flags, scale: Floats) -> Floats:
        """The most that each node adds to any of those inlets, each times its `scale`."""
        rows, scale = self._rows, scale.astype(np.float32)[:, None]
        most = (rows.far[inlets] * scale).max(axis=0, initial=0.0)[rows.tile] * rows.escape
        np.maximum.at(most, rows.sources[inlets].ravel(), (rows.near[inlets] * scale).ravel())
        return most[:-1]
