"""The one reader of CSV files and workbooks. It finds the rows, and leaves cells as text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from coldaisle_models.files.tables.header import Header, as_options, find_header, plain, suggestions
from coldaisle_models.files.tables.header import Layout as Layout
from coldaisle_models.files.tables.options import DEFAULT_OPTIONS, Column, ReadOptions
from coldaisle_models.files.tables.source import SizeLimit, read_sheets
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import quoted, some_of

LINE = "line"
"""The column that has each row's line number."""

INVENTORY_LIMIT = SizeLimit(lines=1_000_000, mebibytes=256)
"""For files with one row for each node or pod."""

_TITLE_LINES = 50
_TOTALS = r"^\s*(Grand )?(Totals?|TOTALS?|Sum|SUM):?\s*$"
"""No Kubernetes name has a capital letter."""

_INVISIBLE = r"\x1b\[[\d;]*m|[\x00\u00ad\u200b\u200e\u200f\u2060\ufeff]"
"""Colour codes, padding, and marks that copying from a web page brings along."""

Item = TypeVar("Item")


class Table:
    """An open file. Its rows can be gone through once."""

    def __init__(self, path: Path, layout: Layout, options: ReadOptions = DEFAULT_OPTIONS) -> None:
        self.path = path
        self._layout = layout
        self._chosen = [column for column in options.columns if layout.has(column.field)]
        self._sheets = read_sheets(path, layout.limit)
        self.header, self._pieces = _open_sheet(path, self._sheets, layout, self._chosen)
        self.separator, self.headings = self.header.separator, self.header.headings

        self.columns: dict[str, int] = {}
        """Where each column that is read stands among the headings."""
        for index, name in enumerate(self.header.fields):
            if name in self.columns:
                raise self.error(self.header.line, f"two columns are {name}. Remove one.")
            if name:
                self.columns[name] = index
        self._check_columns()
        if ignored := self._ignored():
            unread = set(layout.fields).difference(column.field for column in self._chosen)
            likely = as_options(suggestions(self.header, sorted(unread)))
            advice = f". To read one, name it: {likely}" if likely else ""
            options.note(f"Ignored columns of {path.name}: {some_of(ignored, 10)}{advice}")

    def unit(self, field: str) -> str:
        """What the user or the end of the heading gives as a column's unit, if it is one."""
        _, heading, unit = self._column(field)
        return unit or ("%" if "%" in heading else re.split(r"[\s_(\[]", heading.strip(" )]"))[-1])

    def heading(self, field: str) -> str:
        return self._column(field).heading

    def option_for(self, field: str, unit: str) -> str:
        """The option that states a column's unit."""
        return as_options({f"{field}[{unit}]": self.heading(field)})

    def batches(self) -> Iterator[pl.DataFrame]:
        """The rows, with `line`, `cells` (a list of all that the row has, as written) and each
        column that is read, trimmed and null where empty."""
        line, found = self.header.line + 1, False
        for piece in self._pieces:
            split = self._split_quoted if '"' in piece else self._split_plain
            rows, line = split(piece, line)
            batch = self._named(
                rows, is_plain=piece.isascii() and not ("\0" in piece or "\x1b" in piece)
            )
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

    def _column(self, field: str) -> Column:
        own = Column(field, self.headings[self.columns[field]] if field in self.columns else "")
        return next((column for column in self._chosen if column.field == field), own)

    def _check_columns(self) -> None:
        self._check_chosen(self._chosen)

    def _check_chosen(self, chosen: Iterable[Column]) -> None:
        """The header must have these headings, and all required fields."""
        headings = set(map(plain, self.headings))
        for field, heading, _ in chosen:
            # Each kind of file has nodes, and the heading may be meant for another.
            if plain(heading) not in headings and field != "node":
                raise self._lacks(f"{quoted(heading)}, which --column gives for {field}.")
        if missing := [name for name in self._layout.required if name not in self.columns]:
            raise self._lacks(f"{' or '.join(missing)}. {self._advice(missing)}")

    def _advice(self, missing: Sequence[str]) -> str:
        likely = suggestions(self.header, self._layout.fields)
        if likely.keys() >= set(missing):
            return f"If these are the columns, add: {as_options(likely)}"
        return (
            "Name a column that has another heading with --column FIELD=HEADING. "
            f"The fields are {', '.join(self._layout.fields)}."
        )

    def _lacks(self, what: str) -> InputError:
        shown = quoted(self.separator.join(self.headings))
        return self.error(self.header.line, f"the header {shown} has no column {what}")

    def _ignored(self) -> list[str]:
        return self.header.ignored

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

    def _named(self, rows: pl.DataFrame, *, is_plain: bool) -> pl.DataFrame:
        """Drop rows that say nothing, and headers that joining files has left among the rows."""
        cells = {
            name: pl.col("cells").list.get(index, null_on_oob=True)
            for name, index in self.columns.items()
        }
        trimmed = {
            name: (cell if is_plain else _as_seen(cell)).str.strip_chars()
            for name, cell in cells.items()
        }
        is_header = pl.all_horizontal(
            pl.col(name).eq_missing(heading)
            for name in self._layout.required
            for heading in [self.headings[self.columns[name]].strip()]
        )
        rows = rows.with_columns(**trimmed)
        for line, again in rows.filter(is_header).select(LINE, "cells").iter_rows():
            if _bare(again) != _bare(self.headings):
                problem = f"this header differs from that on line {self.header.line}."
                raise self.error(line, f"{problem} Give all rows the same columns, in one order.")
        return rows.with_columns(
            pl.when(pl.col(name) != "").then(name) for name in self.columns
        ).filter(pl.any_horizontal(pl.col(*self.columns).is_not_null()) & ~is_header)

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


def header_of(path: Path, layout: Layout, options: ReadOptions) -> Header:
    """The line that is most like this layout's header, whether or not it has what that requires."""
    chosen = [column for column in options.columns if layout.has(column.field)]
    return _open_sheet(path, read_sheets(path, layout.limit), layout, chosen)[0]


def _open_sheet(
    path: Path,
    sheets: Iterator[tuple[str, Iterator[str]]],
    layout: Layout,
    chosen: Sequence[Column],
) -> tuple[Header, Iterator[str]]:
    """The sheet that has the required columns, or else the likeliest: its header and its rows."""
    opened = {}
    for name, pieces in sheets:
        lines = next(pieces, "").split("\n", _TITLE_LINES)
        if header := find_header(lines[:_TITLE_LINES], layout, chosen):
            opened[name] = header, chain(["\n".join(lines[header.line :])], pieces)
        if not name:  # Going on would close the file.
            break
    if not opened:
        raise InputError(f"{path}: the file is empty")
    fitting = [name for name, (header, _) in opened.items() if header.has(layout.required)]
    if len(fitting) > 1:
        raise InputError(
            f"{path}: the sheets {some_of(fitting)} all have the columns "
            f"{' and '.join(layout.required)}. Join them, or hide all but one."
        )
    return max(opened.values(), key=lambda sheet: sheet[0].likeness(layout))


def _as_seen(text: pl.Expr) -> pl.Expr:
    """Names that look the same are the same."""
    visible = text.str.replace_all(_INVISIBLE, "").str.replace_all(r"\p{Zs}", " ")
    return visible.str.normalize("NFC")


def _lines(piece: str) -> list[str]:
    return [line + "\n" for line in piece.removesuffix("\n").split("\n")]


def _bare(headings: Sequence[str]) -> str:
    return "\n".join(heading.strip('\ufeff" ') for heading in headings).rstrip()
