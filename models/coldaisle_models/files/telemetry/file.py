"""The telemetry file: one row for each node and time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from coldaisle_models.files.tables.local_time import IS_LOCAL, refuse_clock_change
from coldaisle_models.files.tables.numbers import Numbers
from coldaisle_models.files.tables.options import DEFAULT_OPTIONS, ReadOptions
from coldaisle_models.files.tables.source import SizeLimit
from coldaisle_models.files.tables.table import LINE, Layout, Table
from coldaisle_models.files.tables.times import join_times, split_times
from coldaisle_models.files.telemetry.grid import fields_of, possible_range
from coldaisle_models.files.telemetry.shapes import LONG_FIELDS, TelemetryTable
from coldaisle_models.files.telemetry.units import (
    LIKE_FAHRENHEIT,
    in_own_unit,
    in_percent,
    is_load_average,
    is_named_load_average,
    refuse_wrong_unit,
    without_fahrenheit,
)
from coldaisle_models.hall.readings import COUNTER_PREFIX, POSSIBLE, RECORDED, UNIT_PREFIX
from coldaisle_models.support.text import quoted, some_of

LAYOUT = Layout(
    required=("time", "node"),
    optional=(*RECORDED, *LONG_FIELDS),
    prefix=COUNTER_PREFIX,
    qualified="supply_celsius",
    logged=True,
    limit=SizeLimit(lines=60_000_000, mebibytes=8192),
)


@dataclass(frozen=True)
class Telemetry:
    frame: pl.DataFrame
    """`time` in Unix seconds, `node` (categorical) and the file's fields as floats, null where
    unknown. One row for each node and time, in file order. Where `is_unpowered` holds,
    `power_watts` is kept, though it is below the possible range."""
    rows: pl.DataFrame
    """The same with `line`, and with repeats: row for row what `TelemetryTable.batches` gives."""
    set_aside: Mapping[str, int]
    """How many impossible values each field had."""
    fahrenheit_nodes: Sequence[str]
    """The temperatures that they gave in Fahrenheit are left out."""

    def notes(self) -> Iterator[str]:
        """What the user should know about how the file was read."""
        if repeats := self.rows.height - self.frame.height:
            yield f"Rows that repeat a node and a time, counted once: {repeats:,}"
        for field, count in self.set_aside.items():
            yield f"Impossible values of {field}, set aside: {count:,}"
        if self.fahrenheit_nodes:
            yield f"Nodes that report Fahrenheit, left out: {some_of(self.fahrenheit_nodes)}"
        if "inlet_celsius" in self.frame:
            coolest = self.frame.select("node", "inlet_celsius").group_by("node").min()
            hot = coolest.filter(pl.col("inlet_celsius") >= LIKE_FAHRENHEIT[0])["node"]
            if len(hot):
                yield (
                    f"Nodes whose inlet is never below {LIKE_FAHRENHEIT[0]:g} °C (believed, as it "
                    f"would not fit the others in Fahrenheit either): {some_of(sorted(hot))}"
                )


def read_telemetry(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> Telemetry:
    table = TelemetryTable(path, LAYOUT, options)
    rows = pl.concat(_parse(table, batch) for batch in table.batches())
    rows = join_times(table, rows, options.timezone)
    _refuse_twins(table, rows)
    for field in fields_of(rows):
        if is_named_load_average(table, field):
            options.note(f"Left out, as a load average is no share: {quoted(table.heading(field))}")
            rows = rows.with_columns(pl.lit(None, pl.Float64).alias(field))
        refuse_wrong_unit(table, rows, field)
        if is_load_average(rows, field):
            options.note(f"Left out, as it often passes 1 and so is no share: {field}")
            rows = rows.with_columns(pl.lit(None, pl.Float64).alias(field))
    rows, fahrenheit_nodes = without_fahrenheit(rows)
    set_aside: Counter[str] = Counter()
    for field in fields_of(rows):
        believed = _believed(rows, field)
        set_aside[field] = believed.null_count() - rows[field].null_count()
        rows = rows.with_columns(believed)
    frame = _with_mean_supply(_once_each(table, rows).drop(LINE, IS_LOCAL))
    return Telemetry(frame, rows.drop(IS_LOCAL), dict(+set_aside), fahrenheit_nodes)


def is_unpowered(rows: pl.DataFrame) -> pl.Expr:
    """Whether a row has no power and no work. With work, 0 W is a meter that has no figure."""
    no_power = pl.col("power_watts").is_between(0, POSSIBLE["power_watts"][0], closed="left")
    if "cpu_utilization" not in rows:
        return no_power
    return no_power & (pl.col("cpu_utilization").fill_nan(0).fill_null(0) == 0)


def _with_mean_supply(frame: pl.DataFrame) -> pl.DataFrame:
    """Where the zone's supply air is not given, it is the mean of its cooling units'."""
    units = [field for field in frame.columns if field.startswith(UNIT_PREFIX)]
    if not units:
        return frame
    given = ["supply_celsius"] if "supply_celsius" in frame else []
    return frame.with_columns(supply_celsius=pl.coalesce(*given, pl.mean_horizontal(units)))


def _parse(table: Table, batch: pl.DataFrame) -> pl.DataFrame:
    times = split_times(table, batch)
    table.refuse(batch, "node", batch["node"].is_null(), "needs the name of a node.")
    fields = fields_of(batch)
    numbers = Numbers(table, batch, fields)
    values = [in_own_unit(numbers, batch[field], table.unit(field)) for field in fields]
    return pl.DataFrame([batch[LINE], *times, batch["node"].cast(pl.Categorical), *values])


def _refuse_twins(table: Table, rows: pl.DataFrame) -> None:
    """One server under two spellings would count twice."""
    firsts: dict[str, tuple[str, int]] = {}
    for node, line in rows.group_by("node").agg(pl.col(LINE).min()).sort(LINE, "node").iter_rows():
        first, first_line = firsts.setdefault(node.casefold(), (node, line))
        if first != node:
            problem = f"is spelt {quoted(first)} on line {first_line}. Use one spelling."
            raise table.cell_error(line, "node", node, problem)


def _believed(rows: pl.DataFrame, field: str) -> pl.Series:
    """The field without its impossible values."""
    believed = pl.col(field).is_between(*possible_range(field)) & ~in_percent(rows, field)
    if field == "power_watts":
        believed |= is_unpowered(rows)
    if rows.select(believed.all()).item():
        return rows[field]
    return rows.select(pl.when(believed).then(field)).to_series()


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
            refuse_clock_change(table, repeats.filter(pl.col(LINE).is_in(clashes[LINE].implode())))
            line, node, _, value, first_line, first_value = clashes.row(0)
            problem = (
                f"contradicts line {first_line}, which has {first_value} for {quoted(node)} at "
                "the same time. Remove one of the rows, or write the times more exactly."
            )
            raise table.cell_error(line, field, value, problem)
    merged = repeats.group_by(key).agg(pl.col(LINE, IS_LOCAL, *fields).min()).select(rows.columns)
    return pl.concat([rows.filter(~repeated), merged]).sort(LINE)
