"""Times without an offset, which repeat an hour when the clocks go back.

Here `time` is what the clock on the wall showed, in seconds as if it were UTC.
"""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from coldaisle_models.files.tables.table import LINE, Table
from coldaisle_models.files.telemetry.grid import fields_of

IS_LOCAL = "is_local"
"""The column that says whether a row's time was written without an offset."""

_HOUR_SECONDS = 3600
_QUARTER_SECONDS = 900
"""Clocks change only at multiples of this."""
_MOST_CHANGES = 3
"""A file that turns back in more hours than this is merely out of order."""


def in_utc(table: Table, rows: pl.DataFrame, zone: ZoneInfo) -> pl.DataFrame:
    """The rows with their local times in Unix seconds."""
    quarter = (pl.col("time") // _QUARTER_SECONDS).cast(pl.Int64)
    quarters = rows.filter(IS_LOCAL).select(quarter.unique()).to_series()
    offsets = [_offsets(each * _QUARTER_SECONDS, zone) for each in quarters]
    before, after = (
        quarter.replace_strict(quarters, list(each), default=0.0) * pl.col(IS_LOCAL)
        for each in zip(*offsets, strict=True)
    )
    marked = rows.with_columns(before=before, after=after).with_row_index("row")
    if (skipped := marked.filter(pl.col("before") < pl.col("after"))).height:
        line, time = skipped.select(LINE, "time").row(0)
        problem = f"does not exist in {zone.key}, whose clocks skipped it. Check --timezone."
        raise table.cell_error(line, "time", _shown(time), problem)
    repeated = marked.filter(pl.col("before") > pl.col("after"))
    if _is_newest_first(rows):
        repeated = repeated.reverse()
    late = pl.col("row").is_in(repeated.filter(_is_second_time(repeated))["row"].implode())
    offset = pl.when(late).then("after").otherwise("before")
    utc = marked.with_columns(pl.col("time") - offset, pl.lit(False).alias(IS_LOCAL))
    return utc.select(rows.columns)


def steps_back(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows at which a node's time turns back by less than an hour."""
    change = pl.col("time").diff().over("node") * (-1 if _is_newest_first(rows) else 1)
    return rows.filter(change.is_between(-_HOUR_SECONDS, 0, closed="none"))


def refuse_clock_change(table: Table, suspects: pl.DataFrame) -> None:
    """Raise an error if all these rows lie in an hour that the clocks repeated somewhere."""
    hours = (suspects["time"] // _HOUR_SECONDS).unique()
    if not 0 < len(hours) <= _MOST_CHANGES or not suspects[IS_LOCAL].all():
        return
    times = suspects.unique(pl.col("time") // _HOUR_SECONDS)["time"]
    for zone in map(ZoneInfo, available_timezones()):
        if all(before > after for before, after in (_offsets(time, zone) for time in times)):
            line, time = suspects.select(LINE, "time").row(0)
            problem = (
                "is in an hour that the file has twice, as local time does at the clock change "
                "when summer time ends. Name its time zone, as in --timezone Europe/Berlin."
            )
            raise table.cell_error(line, "time", _shown(time), problem)


def _offsets(seconds: float, zone: ZoneInfo) -> tuple[float, float]:
    """Seconds east of UTC before and after a change of the clocks at this time, if there is one."""
    wall = datetime.fromtimestamp(seconds, UTC)
    before, after = (seconds - wall.replace(tzinfo=zone, fold=f).timestamp() for f in (0, 1))
    return before, after


def _is_newest_first(rows: pl.DataFrame) -> bool:
    span = rows.group_by("node").agg(pl.col("time").last() - pl.col("time").first())
    return bool(span["time"].sum() < -_HOUR_SECONDS)


def _is_second_time(repeated: pl.DataFrame) -> pl.Expr:
    """In a log, a node's time turns back once. In a sorted file, each time has two rows."""
    night = [pl.col("node"), pl.from_epoch(pl.col("time").cast(pl.Int64)).dt.year()]
    turns = (pl.col("time").diff() < 0).fill_null(False)
    same_cells = pl.struct("time", *(pl.col(field).is_null() for field in fields_of(repeated)))
    return (
        pl.when(turns.sum().over(night) == 1)
        .then(turns.cum_max().over(night))
        .otherwise(~same_cells.is_first_distinct().over(night))
    )


def _shown(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"
