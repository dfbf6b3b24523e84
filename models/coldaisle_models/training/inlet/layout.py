"""What the topology says about which nodes, and which pairs of nodes, may be alike.

Nothing here says where heat goes. It offers likenesses, and the readings weigh them. That makes it
safe to guess a missing position or slot from the order of names: a wrong guess gets no weight.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from coldaisle_models.hall.topology import Location, natural_key
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.training.inlet.tiling import tile_zone

_RACK_HEIGHT = 3.0
_ROW_PITCH = 4.0
_NAME_PITCH = 1e-6
"""Lengths are in rack widths. Names order only the nodes that nothing else sets apart."""

_HEIGHT_STEPS = 60
_ALONG_KNOTS = (0, 1, 2, 4, 8, 16)
_UP_KNOTS = (0, 0.5, 1.5, 3)
_ROWS_TOLD_APART = 3


class Layout:
    """Pairs of nodes are of one kind if they stand in the same way to each other."""

    near_kind: Indexes
    """[inlet's node, place among the sources of its tile]"""
    far_kind: Indexes
    """[inlet's tile, source's tile]"""
    distance: Floats
    """For each kind of pair."""
    features: dict[str, Floats]
    """[kind, feature], in groups whose features are expected to matter about equally."""

    def __init__(self, locations: Sequence[Location]) -> None:
        rows = [each.row for each in locations]
        racks = [(each.row, each.rack) for each in locations]
        self._row = _name_order([None] * len(rows), rows)
        rack_order = _name_order(rows, [each.rack for each in locations])
        node_order = _name_order(racks, [each.node for each in locations])
        self._position = _given_or([each.position for each in locations], rack_order)
        slot = _given_or([each.slot for each in locations], node_order)
        height = _HEIGHT_STEPS * (slot - slot.min()) / (np.ptp(slot) or 1.0)
        self._height = np.round(height)
        self._rack = _numbered(racks)
        self._hardware = _numbered([each.hardware for each in locations])
        self._chassis = _numbered(
            [(each.rack, each.chassis) if each.chassis else each.node for each in locations]
        )
        self._at_end = np.zeros(len(rows))
        for members in (self._row == row for row in np.unique(self._row)):
            along = self._position[members]
            self._at_end[members] = np.isin(along, [along.min(), along.max()]) - 0.5

        named = np.lexsort([node_order, rack_order, self._row]).argsort() * _NAME_PITCH
        up = height * _RACK_HEIGHT / _HEIGHT_STEPS
        self.tiling = tile_zone(np.c_[named, up, self._position, self._row * _ROW_PITCH])
        self._sort_pairs()

    def alike(self, nodes: Indexes, ways: Iterable[str]) -> Floats:
        """[way, node, node]: correlations, one for each way in which those nodes can be alike."""
        row, position, at_end = self._row[nodes], self._position[nodes], self._at_end[nodes]
        level = self._height[nodes] / _HEIGHT_STEPS - 0.5
        floor_distance = np.hypot(_differences(row) * _ROW_PITCH, _differences(position))
        alike = {
            "node": np.eye(len(nodes)),
            "rack": _differences(self._rack[nodes]) == 0,
            "row": _differences(row) == 0,
            "hardware": _differences(self._hardware[nodes]) == 0,
            "end": 2 * np.outer(at_end, at_end),
            "slope": 4 * np.outer(level, level),
            "height": np.exp(-((_differences(level) / 0.4) ** 2)),
            "area": np.exp(-np.hypot(floor_distance, _differences(level) * _RACK_HEIGHT) / 2),
        }
        return np.array([alike[way] for way in ways], float)

    def _sort_pairs(self) -> None:
        tiling = self.tiling
        near = np.broadcast_arrays(
            np.arange(len(tiling.tile))[:, None], tiling.sources[tiling.tile]
        )
        far = np.broadcast_arrays(tiling.middles[:, None], tiling.middles)
        inlet, source = (np.append(*each) for each in zip(near, far, strict=True))

        def apart(values: Floats) -> Floats:
            return values[inlet] - values[source]

        relations = [
            np.abs(apart(self._row)).clip(max=_ROWS_TOLD_APART),
            apart(self._position).clip(-2 * _ALONG_KNOTS[-1], 2 * _ALONG_KNOTS[-1]),
            apart(self._height) * _RACK_HEIGHT / _HEIGHT_STEPS,
            1.0 * (apart(self._rack) == 0) + (apart(self._chassis) == 0) + (inlet == source),
        ]
        code = np.zeros(len(inlet), np.int64)
        for relation in relations:
            values, numbers = np.unique(relation, return_inverse=True)
            code = code * len(values) + numbers
        _, examples, kind = np.unique(code, return_index=True, return_inverse=True)
        self.near_kind = kind[: near[0].size].reshape(near[0].shape)
        self.far_kind = kind[near[0].size :].reshape(far[0].shape)
        across, along, up, closeness = (relation[examples] for relation in relations)
        self.distance = np.sqrt((across * _ROW_PITCH) ** 2 + along**2 + up**2)
        self.features = _features(across, along, up, closeness, self.distance)


def _features(
    across: Floats, along: Floats, up: Floats, closeness: Floats, distance: Floats
) -> dict[str, Floats]:
    sideways, vertical = _hats(np.abs(along), _ALONG_KNOTS), _hats(np.abs(up), _UP_KNOTS)
    in_row = (sideways[:, :, None] * vertical[:, None, :]).reshape(len(up), -1)
    in_own_row = (across == 0)[:, None]
    return {
        "level": np.ones((len(up), 1)),
        "decay": np.column_stack([distance / 3, np.log1p(distance), across > 0]),
        "stretch": np.column_stack([np.abs(along) / 3, np.abs(up) / 3, across]),
        "draught": np.column_stack([np.tanh(along), np.tanh(along / 3)]),
        "lift": np.column_stack([np.sign(up), np.tanh(up)]),
        "contact": np.column_stack([closeness >= each for each in (1, 2, 3)]).astype(float),
        "shape": np.hstack([in_row * in_own_row, sideways * ~in_own_row]),
    }


def _hats(values: Floats, knots: Sequence[float]) -> Floats:
    """The basis of the functions that are linear between knots."""
    return np.column_stack([np.interp(values, knots, peak) for peak in np.eye(len(knots))])


def _differences(values: Floats) -> Floats:
    return values[:, None] - values


def _numbered(keys: Sequence[Hashable]) -> Floats:
    numbers = {key: number for number, key in enumerate(keys)}
    return np.array([numbers[key] for key in keys], float)


def _given_or(given: Sequence[float | None], guessed: Floats) -> Floats:
    """Guesses are on another scale, so among given values a missing one is just the middle."""
    values = np.array(given, float)
    return guessed if np.isnan(values).all() else np.nan_to_num(values, nan=np.nanmedian(values))


def _name_order(groups: Sequence[Hashable], names: Sequence[str | None]) -> Floats:
    """Each name's rank in its group, with r2 before r10."""
    members = defaultdict(set)
    for group, name in zip(groups, names, strict=True):
        members[group].add(name)

    ranks = {
        (group, name): rank
        for group, each in members.items()
        for rank, name in enumerate(sorted(each, key=natural_key))
    }
    return np.array([ranks[key] for key in zip(groups, names, strict=True)], float)
