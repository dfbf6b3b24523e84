"""Cutting a zone into groups of nodes that stand together.

The groups follow racks and rows, or else the nodes' names.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from coldaisle_models.bundle.tiles import NO_NODE
from coldaisle_models.support.arrays import Flags, Floats, Indexes

NEAR_NODES = 256
"""The most nodes whose heat an inlet tells apart. A zone of no more than these is one tile."""
_TILE_NODES = 24
_PATCH_NODES = 384


@dataclass(frozen=True)
class Tiling:
    tile: Indexes
    """Each node's tile."""
    middles: Indexes
    """The node that stands for each tile."""
    sources: Indexes
    """[tile, place]: the nodes of the nearest tiles, and then `NO_NODE`."""
    is_far: Flags
    """[tile, tile]"""
    patches: list[Indexes]
    """The nodes in larger groups, each with enough of them to learn what they have in common."""


def tile_zone(points: Floats) -> Tiling:
    """`points` is where each node stands, [node, axis]."""
    nodes = np.arange(len(points))
    tiles = _bisect(points, nodes, _TILE_NODES) if len(nodes) > NEAR_NODES else [nodes]
    tile = np.zeros_like(nodes)
    for number, members in enumerate(tiles):
        tile[members] = number
    centres = np.array([points[members].mean(axis=0) for members in tiles])
    middles = [
        members[cdist(points[members], [centre]).argmin()]
        for members, centre in zip(tiles, centres, strict=True)
    ]

    sizes = np.bincount(tile)
    sources = np.full((len(tiles), min(len(nodes), NEAR_NODES)), NO_NODE)
    is_far = np.ones((len(tiles), len(tiles)), bool)
    for number, distances in enumerate(cdist(centres, centres) - np.eye(len(tiles))):
        nearest = np.argsort(distances, kind="stable")
        near = nearest[sizes[nearest].cumsum() <= NEAR_NODES]
        is_far[number, near] = False
        sources[number, : sizes[near].sum()] = np.concatenate([tiles[each] for each in near])
    return Tiling(tile, np.array(middles), sources, is_far, _bisect(points, nodes, _PATCH_NODES))


def _bisect(points: Floats, nodes: Indexes, most: int) -> list[Indexes]:
    """The leaves of a k-d tree. A cut spares a rack or a row, unless that makes it lopsided."""
    if len(nodes) <= most:
        return [np.sort(nodes)]
    along = points[nodes, np.ptp(points[nodes], axis=0).argmax()]
    order = np.lexsort([*points[nodes].T, along])
    middle = len(nodes) // 2
    gaps = np.flatnonzero(np.diff(along[order])) + 1
    gaps = gaps[np.abs(gaps - middle) <= middle / 2]
    cut = gaps[np.abs(gaps - middle).argmin()] if len(gaps) else middle
    return [leaf for half in np.split(nodes[order], [cut]) for leaf in _bisect(points, half, most)]
