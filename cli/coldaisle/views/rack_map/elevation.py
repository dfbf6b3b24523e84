"""Racks seen from the front, side by side, in as many bands as the width calls for."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.text import Text

from coldaisle.views.rack_map.floor import Rack, Shelf, from_the_top, rows_of, without_rack
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.groups import batched
from coldaisle_models.support.text import printable

CELL_WIDTH = 3
_AISLE = Text("  ")
_LABEL_WIDTH = 7
_LONGEST_NAME = 28
_UP_TO_A_SEPARATOR = re.compile(r".*[-_./: ]")
_BRACKETS = {(False, False): "[", (False, True): "┌", (True, True): "│", (True, False): "└"}
"""By whether the chassis goes on above and below."""


@dataclass
class _Column:
    """A rack, drawn."""

    width: int
    label: list[Text] = field(default_factory=list)
    lines: dict[float | None, list[Text]] = field(default_factory=dict)
    """By slot."""


_EMPTY_POSITION = _Column(CELL_WIDTH)


@dataclass
class _RowPart:
    """As much of a row as fits."""

    title: str
    columns: list[_Column]

    @property
    def width(self) -> int:
        return max(cell_len(self.title), sum(column.width for column in self.columns))


def elevation(locations: Sequence[Location], cells: Mapping[str, Text], width: int) -> Text:
    """The racks seen from the front. `cells` has each node's picture, `CELL_WIDTH` wide."""
    racked = [location for location in locations if location.rack]
    slots = [len(_slot_label(each.slot)) for each in racked if each.slot is not None]
    axis = max(slots, default=-1) + 1
    room = max(width - axis, _LABEL_WIDTH + 2)
    rows = rows_of(racked, most_columns=(room - 1) // CELL_WIDTH)
    # Racks that are one node wide read best as one field of colour.
    has_gutter = any(each.chassis for each in racked) or any(
        rack.columns > 1 for racks in rows.values() for rack in racks
    )

    bands: list[list[_RowPart]] = []
    for row, racks in rows.items():
        title = f"row {_shortened(row)}" if row else "no row" * (len(rows) > 1)
        row_parts = _row_parts(title, racks, cells, has_gutter, room)
        taken = sum(each.width + len(_AISLE) for each in bands[-1]) if bands else room
        if taken + row_parts[0].width <= room:
            bands[-1].append(row_parts.pop(0))
        bands += [[each] for each in row_parts]

    parts = [list(_band(band, axis)) for band in bands]
    if loose := without_rack(locations):
        lines = batched([cells[each.node] for each in loose], max(width // CELL_WIDTH, 1))
        parts.append([Text("no rack", "bold"), *(Text().join(line) for line in lines)])
    picture = Text("\n\n").join(Text("\n").join(part) for part in parts)
    picture.no_wrap, picture.overflow = True, "crop"
    return picture


def _row_parts(
    title: str, racks: Sequence[Rack], cells: Mapping[str, Text], has_gutter: bool, room: int
) -> list[_RowPart]:
    names, row = [rack.name for rack in racks], racks[0].row
    prefix = _shared_prefix(names)
    if row and max(map(len, names)) >= CELL_WIDTH and _are_numbered(names, row):
        prefix = row
    elif prefix:
        title = ", ".join(filter(None, (title, f"racks {_shortened(prefix)}…")))
    title = " " * has_gutter + title if title else ""
    row_parts = [_RowPart(title, [])]
    for before, rack in zip((None, *racks), racks, strict=False):
        columns = [_column(rack, rack.name.removeprefix(prefix), cells, has_gutter)]
        if before and rack.position and rack.position - (before.position or 0) > 1:
            columns.insert(0, _EMPTY_POSITION)
        if sum(each.width for each in (*row_parts[-1].columns, *columns)) <= room:
            row_parts[-1].columns += columns
        else:
            row_parts.append(_RowPart(title and f"{title}, continued", columns[-1:]))
    for stretch in row_parts:
        stretch.title = set_cell_size(stretch.title, room).rstrip()
    return row_parts


def _are_numbered(names: Sequence[str], row: str) -> bool:
    """Whether racks are named like A01 in row A, whose title then says the rest."""
    return row.isalpha() and all(re.fullmatch(rf"{row}\d+", name) for name in names)


def _shared_prefix(names: Sequence[str]) -> str:
    """What long names have in common, which need not stand over every rack."""
    if len(names) < 2 or max(map(len, names)) <= 4:
        return ""
    letters = zip(*(name[:-1] for name in names), strict=False)
    alike = takewhile(lambda each: len(set(each)) == 1, letters)
    found = _UP_TO_A_SEPARATOR.match("".join(each[0] for each in alike))
    return found[0] if found else ""


def _column(rack: Rack, name: str, cells: Mapping[str, Text], has_gutter: bool) -> _Column:
    label = _shortened(name)
    inside = CELL_WIDTH * rack.columns
    width = max(inside + has_gutter, min(cell_len(label), _LABEL_WIDTH) + 1)
    column = _Column(
        width, [Text(" " * has_gutter + each) for each in chop_cells(label, width - 1)]
    )
    stack = [(slot, each) for slot in from_the_top(rack.shelves) for each in rack.shelves[slot]]
    shelves = [shelf for _, shelf in stack]
    for number, (slot, shelf) in enumerate(stack):
        gutter = Text(_bracket(shelves, number) * has_gutter, "dim")
        line = Text().join([gutter, *(cells[location.node] for location in shelf.nodes)])
        column.lines.setdefault(slot, []).append(line)
    return column


def _bracket(shelves: Sequence[Shelf], number: int) -> str:
    if (chassis := shelves[number].chassis) is None:
        return " "
    above = number > 0 and shelves[number - 1].chassis == chassis
    below = number + 1 < len(shelves) and shelves[number + 1].chassis == chassis
    return _BRACKETS[above, below]


def _band(row_parts: Sequence[_RowPart], axis: int) -> Iterator[Text]:
    columns = [column for stretch in row_parts for column in stretch.columns]

    def across(label: str, parts: Iterator[list[Text]]) -> Text:
        """`parts` has a list for each part of a row."""
        padded = (
            _padded(Text().join(part), stretch.width)
            for part, stretch in zip(parts, row_parts, strict=True)
        )
        line = Text.assemble((f"{label} ".rjust(axis)[:axis], "dim"), _AISLE.join(padded))
        # Only padding is cut, since a cell's last space has its colour.
        return line[: max([len(line.plain.rstrip()), *(span.end for span in line.spans)])]

    def level(label: str, lines_of: Callable[[_Column], list[Text]]) -> Iterator[Text]:
        """Each column's lines stand on the bottom of the level."""
        for up in range(max(len(lines_of(column)) for column in columns), 0, -1):
            parts = (
                [_padded(_from_bottom(lines_of(each), up), each.width) for each in stretch.columns]
                for stretch in row_parts
            )
            yield across(label, parts)
            label = ""

    if any(stretch.title for stretch in row_parts):
        yield across("", ([Text(stretch.title, "bold")] for stretch in row_parts))
    yield from level("", lambda column: column.label)
    for slot in from_the_top({slot for column in columns for slot in column.lines}):
        yield from level(_slot_label(slot), partial(_lines_at, slot))


def _lines_at(slot: float | None, column: _Column) -> list[Text]:
    return column.lines.get(slot, [])


def _from_bottom(lines: Sequence[Text], up: int) -> Text:
    return lines[-up] if up <= len(lines) else Text()


def _slot_label(slot: float | None) -> str:
    return "-" if slot is None else f"{slot:g}"


def _padded(text: Text, width: int) -> Text:
    return Text.assemble(text, " " * (width - text.cell_len))


def _shortened(name: str) -> str:
    name, half = printable(name), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
