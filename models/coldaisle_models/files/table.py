"""The one reader of CSV files. It finds the header and the separator, and leaves cells as text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from coldaisle_models.errors import InputError
from coldaisle_models.files.source import MAX_LINE_CHARACTERS, SizeLimit, read_pieces
from coldaisle_models.text import quoted

LINE = "line"
"""The column that has each row's line number."""

INVENTORY_LIMIT = SizeLimit(lines=1_000_000, mebibytes=256)
"""For files with one row for each node or pod."""

_SEPARATORS = ",;\t|"
_TITLE_LINES = 50
_TOTALS = r"^\s*(Grand )?(Totals?|TOTALS?|Sum|SUM):?\s*$"
"""No Kubernetes name has a capital letter."""
_MAX_COLUMNS = 1000

Item = TypeVar("Item")


@dataclass(frozen=True)
class Layout:
    """What one kind of file holds."""

    required: Sequence[str]
    optional: Sequence[str]
    limit: SizeLimit
    prefix: str | None = None
    """Every column whose name starts with this is read too."""
    logged: bool = False
    """A program writes it, so a short last row with no line break may end in half a number."""

    def column_for(self, heading: str) -> str | None:
        """Letter case, spaces and punctuation do not matter, nor does a unit in brackets."""
        heading = heading.strip().lower()
        if self.prefix and re.match(rf"{self.prefix.rstrip('_')}[_ -].", heading):
            return self.prefix + heading[len(self.prefix) :]
        letters = re.sub(r"[\W_]", "", re.sub(r"[(\[](%|°?c|w|utc|u|cores)[)\]]$", "", heading))
        names = (*self.required, *self.optional)
        return next((name for name in names if name.replace("_", "") == letters), None)


class Table:
    """An open file. Its rows can be gone through once."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path = path
        self._layout = layout
        pieces = read_pieces(path, layout.limit)
        lines = next(pieces, "").split("\n", _TITLE_LINES)
        self._header_line, self.separator, self.headings = _find_header(path, lines, layout)
        self._pieces = chain(["\n".join(lines[self._header_line :])], pieces)

        self.columns: dict[str, int] = {}
        """Where each column that is read stands among the headings."""
        self.ignored: list[str] = []
        for index, heading in enumerate(self.headings):
            name = layout.column_for(heading)
            if name in self.columns:
                raise self.error(self._header_line, f"two columns are {name}. Remove one.")
            if name:
                self.columns[name] = index
            elif heading.strip():
                self.ignored.append(heading.strip())

    def batches(self) -> Iterator[pl.DataFrame]:
        """The rows, with `line`, `cells` (a list of all that the row has, as written) and each
        column that is read, trimmed and null where empty."""
        line, found = self._header_line + 1, False
        for piece in self._pieces:
            split = self._split_quoted if '"' in piece else self._split_plain
            rows, line = split(piece, line)
            batch = self._named(rows)
            if batch.height:
                found = True
                self._check_shape(batch, ends_abruptly=not piece.endswith("\n"))
                yield batch
        if not found:
            raise InputError(f"{self.path}: there are no rows below the header")

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {problem}")

    def cell_error(self, line: int, column: str, value: object, problem: str) -> InputError:
        shown = "the empty cell" if value is None else quoted(str(value))
        return InputError(f"{self.path}, line {line}, column {column}: {shown} {problem}")

    def refuse(self, batch: pl.DataFrame, column: str, wrong: pl.Series, problem: str) -> None:
        """Raise an error about the first wrong cell, if there is one."""
        if wrong.any():
            line, value = batch.filter(wrong).select(LINE, column).row(0)
            raise self.cell_error(line, column, value, problem)

    def _split_plain(self, piece: str, line: int) -> tuple[pl.DataFrame, int]:
        """Without quotes a line is a row, and splitting is several times as fast as parsing."""
        lines = pl.Series("cells", piece.removesuffix("\n").split("\n"), pl.String)
        rows = lines.str.split(self.separator).to_frame().with_row_index(LINE, line)
        return rows, line + len(lines)

    def _split_quoted(self, piece: str, line: int) -> tuple[pl.DataFrame, int]:
        lines = _lines(piece)

        def feed() -> Iterator[str]:
            yield from lines
            for more in map(_lines, self._pieces):  # A quoted cell runs on into the next piece.
                lines.extend(more)
                yield from more
            raise csv.Error

        reader = csv.reader(feed(), delimiter=self.separator, skipinitialspace=True)
        starts, rows = [], []
        try:
            while reader.line_num < len(lines):
                starts.append(line + reader.line_num)
                rows.append(next(reader))
                spanned = lines[starts[-1] - line : reader.line_num]
                if len(spanned) > 1:  # A stray quote would swallow the rows up to the next one.
                    next(csv.reader(spanned, reader.dialect, strict=True))
        except csv.Error:
            raise self.error(starts[-1], 'a quote (") is never closed. Close it.') from None
        cells = pl.Series([cell for row in rows for cell in row], dtype=pl.String)
        owners = pl.Series(np.repeat(starts, [len(row) for row in rows]), dtype=pl.UInt32)
        frame = pl.DataFrame({LINE: owners, "cells": cells})
        return frame.group_by(LINE, maintain_order=True).agg("cells"), line + len(lines)

    def _named(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Drop rows that say nothing, and headers that joining files has left among the rows."""
        trimmed = {
            name: pl.col("cells").list.get(index, null_on_oob=True).str.strip_chars()
            for name, index in self.columns.items()
        }
        is_header = pl.all_horizontal(
            pl.col(name).str.strip_prefix("\ufeff").eq_missing(heading)
            for name in self._layout.required
            for heading in [self.headings[self.columns[name]].strip()]
        )
        return (
            rows.with_columns(**trimmed)
            .with_columns(pl.when(pl.col(name) != "").then(name) for name in self.columns)
            .filter(pl.any_horizontal(pl.col(*self.columns).is_not_null()) & ~is_header)
        )

    def _check_shape(self, batch: pl.DataFrame, *, ends_abruptly: bool) -> None:
        """Empty cells at the end of a row may be missing or surplus. No others may."""

        def refuse(rows: pl.DataFrame, problem: str) -> None:
            if rows.height:
                line, row = rows.select(LINE, "cells").row(0)
                raise self.error(line, f"{quoted(self.separator.join(row))} {problem}")

        cells, count, width = pl.col("cells"), pl.col("cells").list.len(), len(self.headings)
        surplus = cells.list.slice(width).list.join("").str.strip_chars() != ""
        refuse(
            batch.filter(count > width).filter(surplus),
            f"has more cells than the header's {width}. "
            f"Put quotes around a value that contains {self.separator!r}.",
        )
        needed = max(self.columns[name] for name in self._layout.required)
        refuse(
            batch.filter(count <= needed),
            f"ends before the column {self.headings[needed].strip()}. Complete or remove the row.",
        )
        refuse(
            batch.tail(1).filter(cells.list.first().str.contains(_TOTALS)),
            "looks like a row of totals. Remove it.",
        )
        if ends_abruptly and self._layout.logged:
            refuse(batch.tail(1).filter(count < width), "is cut short. Remove the row.")


def once_each(table: Table, column: str, found: Iterable[tuple[int, str, Item]]) -> list[Item]:
    """From (line, name, item), the first item of each name. A repeat must say the same."""
    firsts: dict[str, tuple[int, Item]] = {}
    for line, name, item in found:
        first_line, first = firsts.setdefault(name, (line, item))
        if item != first:
            problem = f"is also on line {first_line}, with other values. Remove or rename one."
            raise table.cell_error(line, column, name, problem)
    return [item for _, item in firsts.values()]


def _lines(piece: str) -> list[str]:
    return [line + "\n" for line in piece.removesuffix("\n").split("\n")]


def _find_header(path: Path, lines: list[str], layout: Layout) -> tuple[int, str, list[str]]:
    """The first line that names every required column: its number, separator and headings."""
    closest: tuple[tuple[int, int], int, set[str | None]] | None = None
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        for separator in _SEPARATORS if line.strip() else "":
            start = line[:MAX_LINE_CHARACTERS]
            headings = next(csv.reader([start], delimiter=separator, skipinitialspace=True))
            names = {layout.column_for(heading) for heading in headings[:_MAX_COLUMNS]}
            if names.issuperset(layout.required):
                return number, separator, headings
            likeness = len(names - {None}), -number
            if closest is None or likeness > closest[0]:
                closest = likeness, number, names
    if closest is None:
        raise InputError(f"{path}: the file is empty")
    _, number, names = closest
    missing = " or ".join(name for name in layout.required if name not in names)
    raise InputError(
        f"{path}, line {number}: the header {quoted(lines[number - 1])} has no column {missing}. "
        f"The columns are {', '.join((*layout.required, *layout.optional))}."
    )
