"""What the topology says about which nodes, and which pairs of nodes, may be alike.

Nothing here says where heat goes. It offers likenesses, and the readings weigh them. That makes it
safe to guess a missing position or slot from the order of names: a wrong guess gets no weight.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from coldaisle_models.arrays import Floats, Indexes
from coldaisle_models.topology import Location, natural_key

_RACK_HEIGHT = 3.0
_ROW_PITCH = 4.0
"""Lengths are in rack widths."""

_HEIGHT_STEPS = 60
_ALONG_KNOTS = (0, 1, 2, 4, 8, 16)
_UP_KNOTS = (0, 0.5, 1.5, 3)
_ROWS_TOLD_APART = 3


@dataclass(frozen=True)
class Layout:
    alike: dict[str, Floats]
    """[node, node] correlations, one for each way in which nodes can be alike."""
    kind: Indexes
    """[inlet's node, source]: pairs of one kind stand in the same way to each other."""
    distance: Floats
    """For each kind of pair."""
    features: dict[str, Floats]
    """[kind, feature], in groups whose features are expected to matter about equally."""


def lay_out(locations: Sequence[Location]) -> Layout:
    rows = [each.row for each in locations]
    racks = [(each.row, each.rack) for each in locations]
    row = _name_order([None] * len(rows), rows)
    position = _given_or(
        [each.position for each in locations], _name_order(rows, [each.rack for each in locations])
    )
    slot = _given_or(
        [each.slot for each in locations], _name_order(racks, [each.node for each in locations])
    )
    height = np.round(_HEIGHT_STEPS * (slot - slot.min()) / (np.ptp(slot) or 1.0))
    chassis = [(each.rack, each.chassis) if each.chassis else each.node for each in locations]

    same_row, same_rack, itself = _same(rows), _same(racks), np.eye(len(rows))
    relations = [
        np.abs(_differences(row)).clip(max=_ROWS_TOLD_APART),
        _differences(position).clip(-2 * _ALONG_KNOTS[-1], 2 * _ALONG_KNOTS[-1]),
        _differences(height) * _RACK_HEIGHT / _HEIGHT_STEPS,
        same_rack + _same(chassis) + itself,
    ]
    code = np.zeros(itself.shape, np.int64)
    for relation in relations:
        values, numbers = np.unique(relation, return_inverse=True)
        code = code * len(values) + numbers
    _, examples, kind = np.unique(code, return_index=True, return_inverse=True)
    across, along, up, closeness = (relation.ravel()[examples] for relation in relations)
    distance = np.sqrt((across * _ROW_PITCH) ** 2 + along**2 + up**2)

    ends = [(position[members].min(), position[members].max()) for members in same_row > 0]
    at_end = np.array([place in pair for place, pair in zip(position, ends, strict=True)]) - 0.5
    level = height / _HEIGHT_STEPS - 0.5
    floor_distance = np.hypot(_differences(row) * _ROW_PITCH, _differences(position))
    alike = {
        "node": itself,
        "rack": same_rack,
        "row": same_row,
        "hardware": _same([each.hardware for each in locations]),
        "end": 2 * np.outer(at_end, at_end),
        "slope": 4 * np.outer(level, level),
        "height": np.exp(-((_differences(level) / 0.4) ** 2)),
        "area": np.exp(-np.hypot(floor_distance, _differences(level) * _RACK_HEIGHT) / 2),
    }
    return Layout(alike, kind, distance, _features(across, along, up, closeness, distance))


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


def _same(keys: Sequence[Hashable]) -> Floats:
    numbers = {key: number for number, key in enumerate(keys)}
    return (_differences(np.array([numbers[key] for key in keys])) == 0).astype(float)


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
