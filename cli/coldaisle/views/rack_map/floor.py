"""From locations to rows of racks, and each rack to lines of nodes. Nothing is drawn here."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import NamedTuple

from coldaisle_models.hall.topology import Location, natural_key
from coldaisle_models.support.groups import batched, grouped

_SIDE_BY_SIDE = 4
_TALLEST_PILE = 12
"""Nodes that share a slot, or have none, take about this many lines before they spread out."""


class Shelf(NamedTuple):
    """One line of a rack."""

    chassis: str | None
    nodes: Sequence[Location]


@dataclass(frozen=True)
class Rack:
    name: str
    row: str | None
    position: int | None
    shelves: dict[float | None, list[Shelf]]
    """By slot, each from the top."""

    @property
    def columns(self) -> int:
        return max(len(shelf.nodes) for shelves in self.shelves.values() for shelf in shelves)


def rows_of(locations: Iterable[Location], most_columns: int) -> dict[str | None, list[Rack]]:
    """Racks in their order. Those without a row come last, and nodes without a rack not at all."""
    by_rack = grouped(_by_name(locations), lambda location: location.rack)
    racks = [_rack(name, nodes, most_columns) for name, nodes in by_rack.items() if name]
    racks.sort(
        key=lambda rack: (
            (rack.row is None, natural_key(rack.row)),
            (rack.position is None, rack.position or 0),
            natural_key(rack.name),
        )
    )
    return grouped(racks, lambda rack: rack.row)


def without_rack(locations: Iterable[Location]) -> list[Location]:
    return _by_name(location for location in locations if not location.rack)


def from_the_top(slots: Iterable[float | None]) -> list[float | None]:
    """The slots from the top down. Nodes without a slot are at the foot."""
    return sorted(slots, key=lambda slot: math.inf if slot is None else -slot)


def _rack(name: str, nodes: Sequence[Location], most_columns: int) -> Rack:
    by_slot = grouped(nodes, lambda location: location.slot)
    return Rack(
        name=name,
        # Where a rack's nodes disagree about its place, most of them win.
        row=mode([node.row for node in nodes if node.row] or [None]),
        position=mode([node.position for node in nodes if node.position is not None] or [None]),
        shelves={slot: _shelves(members, most_columns) for slot, members in by_slot.items()},
    )


def _shelves(nodes: Sequence[Location], most_columns: int) -> list[Shelf]:
    shelves = []
    for chassis, members in grouped(nodes, lambda location: location.chassis).items():
        are_neighbours = chassis is not None or members[0].slot is not None
        columns = max(
            _SIDE_BY_SIDE if are_neighbours else 1, math.ceil(len(members) / _TALLEST_PILE)
        )
        shelves += [Shelf(chassis, each) for each in batched(members, min(columns, most_columns))]
    return shelves


def _by_name(locations: Iterable[Location]) -> list[Location]:
    return sorted(locations, key=lambda location: natural_key(location.node))
