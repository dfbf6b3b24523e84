"""The telemetry file: one row for each node and time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from coldaisle_models.files.grid import fields_of, possible_range
from coldaisle_models.files.numbers import Numbers
from coldaisle_models.files.source import SizeLimit
from coldaisle_models.files.table import LINE, Layout, Table
from coldaisle_models.files.times import join_times, split_times
from coldaisle_models.readings import COUNTER_PREFIX, POSSIBLE, USAGE_FIELDS
from coldaisle_models.text import quoted, some_of

LAYOUT = Layout(
    required=("time", "node"),
    optional=tuple(POSSIBLE),
    prefix=COUNTER_PREFIX,
    logged=True,
    limit=SizeLimit(lines=60_000_000, mebibytes=8192),
)

_TEMPERATURES = ("inlet_celsius", "supply_celsius")
_UNITS = {
    **dict.fromkeys(USAGE_FIELDS, "%"),
    **dict.fromkeys(_TEMPERATURES, r"°?\s?C|℃"),
    "power_watts": "W",
}
_LIKE_PERCENT = (1.5, 100.0)
"""A share can overshoot 1 a little, and a broken counter by far, but rarely lands in between."""
_LIKE_FAHRENHEIT = (48.0, 120.0)
"""9 to 49 °C. As Celsius, no hall runs for long with most of its air this hot."""


@dataclass(frozen=True)
class Telemetry:
    frame: pl.DataFrame
    """`time` in Unix seconds, `node` (categorical) and the file's fields as floats, null where
    unknown. One row for each node and time, in file order."""
    rows: pl.DataFrame
    """The same with `line`, and with repeats: row for row what `Table.batches` gives."""
    set_aside: Mapping[str, int]
    """How many impossible values each field had."""
    ignored_columns: Sequence[str]

    def notes(self) -> Iterator[str]:
        """What the user should know about how the file was read."""
        if self.ignored_columns:
            yield f"Ignored columns: {some_of(self.ignored_columns)}"
        if repeats := self.rows.height - self.frame.height:
            yield f"Repeated rows, counted once: {repeats:,}"
        for field, count in self.set_aside.items():
            yield f"Impossible values of {field}, set aside: {count:,}"
        for field in (name for name in _TEMPERATURES if name in self.frame.columns):
            coolest = self.frame.select("node", field).group_by("node").min()
            hot = coolest.filter(pl.col(field) >= _LIKE_FAHRENHEIT[0])["node"]
            if len(hot):
                yield (
                    f"Nodes whose {field} is never below {_LIKE_FAHRENHEIT[0]:g} °C (believed, "
                    f"but check that it is not Fahrenheit): {some_of(sorted(hot))}"
                )


def read_telemetry(path: Path) -> Telemetry:
    table = Table(path, LAYOUT)
    rows = join_times(table, pl.concat(_parse(table, batch) for batch in table.batches()))
    set_aside: Counter[str] = Counter()
    for field in fields_of(rows):
        believed = _believed(table, rows, field)
        set_aside[field] = believed.null_count() - rows[field].null_count()
        rows = rows.with_columns(believed)
    return Telemetry(_once_each(table, rows).drop(LINE), rows, dict(+set_aside), table.ignored)


def _parse(table: Table, batch: pl.DataFrame) -> pl.DataFrame:
    times = split_times(table, batch)
    table.refuse(batch, "node", batch["node"].is_null(), "needs the name of a node.")
    fields = fields_of(batch)
    numbers = Numbers(table, batch, fields)

    def read(field: str) -> pl.Series:
        thousands = possible_range(field)[1] >= 1000
        values = numbers.read(field, unit=_UNITS.get(field, ""), thousands=thousands)
        if field not in USAGE_FIELDS:
            return values
        percent = batch[field].str.ends_with("%") | ("%" in table.headings[table.columns[field]])
        # Rounding makes 42.1% the very same float as 0.421.
        return (values / 100).round(12).zip_with(percent, values) if percent.any() else values

    nodes = batch["node"].cast(pl.Categorical)
    return pl.DataFrame([batch[LINE], *times, nodes, *map(read, fields)])


def _believed(table: Table, rows: pl.DataFrame, field: str) -> pl.Series:
    """The field without its impossible values. A column in the wrong unit is an error."""
    value = pl.col(field)
    believed = value.is_between(*possible_range(field))

    def refuse_unit(like: tuple[float, float], most: float, problem: str) -> pl.Expr:
        suspect = value.is_between(*like)
        telling = suspect | (believed & (value > 0))
        if rows.select(suspect.sum() > most * telling.sum()).item():
            table.refuse(rows, field, rows.select(suspect).to_series(), problem)
        return suspect

    if field in _TEMPERATURES:
        problem = "looks like Fahrenheit, as does most of the column. Convert it to Celsius."
        refuse_unit(_LIKE_FAHRENHEIT, 0.5, problem)
    if field in USAGE_FIELDS:
        problem = "looks like a percentage. Write a share from 0 to 1, or add the % sign."
        suspect = refuse_unit(_LIKE_PERCENT, 0.1, problem)
        if rows.select(suspect.any()).item():
            # From a node that reports percentages, 0.8 is no more a share than 80 is.
            believed &= (suspect.mean() <= 0.5).over("node")
    if rows.select(believed.all()).item():
        return rows[field]
    return rows.select(pl.when(believed).then(value)).to_series()


def _once_each(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Merge the rows that have the same node and time, unless they disagree."""
    key = ["node", "time"]
    # Sorting hashes finds the repeats in a fraction of the memory that grouping all rows takes.
    hashes = rows.select(key).hash_rows()
    ordered = np.sort(hashes.to_numpy())
    shared = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(shared):
        return rows
    repeated = hashes.is_in(pl.Series(shared).implode())
    repeats, fields = rows.filter(repeated), fields_of(rows)
    for field in fields:
        known = repeats.select(LINE, *key, field).drop_nulls()
        clashes = known.with_columns(pl.col(LINE, field).first().over(key).name.prefix("first_"))
        clashes = clashes.filter(pl.col(field) != pl.col(f"first_{field}"))
        if clashes.height:
            line, node, _, value, first_line, first_value = clashes.row(0)
            problem = (
                f"contradicts line {first_line}, which has {first_value} for {quoted(node)} at "
                "the same time. Remove one of the rows, or write the times more exactly."
            )
            raise table.cell_error(line, field, value, problem)
    merged = repeats.group_by(key).agg(pl.col(LINE, *fields).min()).select(rows.columns)
    return pl.concat([rows.filter(~repeated), merged]).sort(LINE)
