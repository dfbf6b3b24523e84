"""Where each inlet goes in the rack elevations, and which shade it gets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from coldaisle.views.rack_map.floor import Rack, from_the_top, rows_of, without_rack
from coldaisle_models.assessment.findings import Inlet, ZoneAssessment
from coldaisle_models.hall.topology import Location

_MOST_COLUMNS = 6
"""As many as a phone has room for."""


class Shade(NamedTuple):
    name: str
    above_celsius: float
    up_to_celsius: float


class Scale:
    """Shades are tied to the limits, so that a safe hall looks calm however uneven it is."""

    def __init__(self, redline_celsius: float, limit_celsius: float) -> None:
        edges = (-inf, *(limit_celsius - kelvin for kelvin in (8, 4, 2, 0)), redline_celsius, inf)
        names = ("coldest", "cold", "cool", "near", "margin", "over")
        self.shades = [
            shade
            for shade in map(Shade, names, edges, edges[1:])
            if shade.above_celsius < shade.up_to_celsius
        ]

    def shade(self, celsius: float) -> str:
        return next(shade.name for shade in self.shades if celsius <= shade.up_to_celsius)


class Row(NamedTuple):
    name: str | None
    racks: Sequence[Rack]
    first_line: Mapping[float | None, int]
    """Where each slot starts, counted from the top, so that it is level in all of the racks."""
    lines: int


@dataclass(frozen=True)
class Floor:
    rows: Sequence[Row]
    unplaced: Sequence[Location]
    """The nodes without a rack, the hottest first."""
    inlets: Mapping[str, Inlet]
    decimals: int
    """Whole-degree sensors are shown as such."""


def floor_of(zone: ZoneAssessment) -> Floor:
    locations, inlets = zone.detail.locations, {each.node: each for each in zone.detail.inlets}
    return Floor(
        rows=[_row(name, racks) for name, racks in rows_of(locations, _MOST_COLUMNS).items()],
        unplaced=sorted(
            without_rack(locations),
            key=lambda each: -inlets[each.node].today_celsius if each.node in inlets else inf,
        ),
        inlets=inlets,
        decimals=int(any(inlet.today_celsius % 1 for inlet in inlets.values())),
    )


def _row(name: str | None, racks: Sequence[Rack]) -> Row:
    slots = {slot for rack in racks for slot in rack.shelves}
    first_line, lines = {}, 0
    for slot in from_the_top(slots):
        first_line[slot] = lines + 1
        lines += max(len(rack.shelves.get(slot, ())) for rack in racks)
    return Row(name, racks, first_line, lines)
