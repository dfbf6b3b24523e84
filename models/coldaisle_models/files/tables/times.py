"""Times as people write them.

Whether 01/02/2026 is in January shows only in the file's other dates. So each batch is split into
the date as written and the seconds after its midnight, and the dates are read at the end.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl

from coldaisle_models.files.tables.local_time import (
    IS_LOCAL,
    in_utc,
    refuse_clock_change,
    steps_back,
)
from coldaisle_models.files.tables.numbers import to_floats
from coldaisle_models.files.tables.table import LINE, Table

_ADVICE = "Write Unix seconds, or ISO 8601 such as 2026-01-31T14:05:00Z."
_LATEST_SECONDS = datetime(2200, 1, 1, tzinfo=UTC).timestamp()
_UNIX_UNITS = ((1e17, 1e9), (1e14, 1e6), (1e11, 1e3))
"""From what size a Unix time is in nano-, micro- and milliseconds, and how many make a second."""
_SPREADSHEET_DAYS = (36_526, 73_051)
"""The years 2000 to 2099, as spreadsheets count days."""

_COMPACT = r"^(20\d\d[01]\d[0-3]\d)T?([0-2]\d)([0-5]\d)([0-5]\d)"
_DATE_AND_CLOCK = r"""(?xi)^
    (?<date>.+?)
    (?:
        (?:T|_|,?\s+(?:at\s+)?)
        (?<hour>[01]?\d|2[0-3]) : (?<minute>[0-5]\d) (?: : (?<second>[0-5]\d(?:[.,]\d+)?) )?
        \s* (?: (?<half>[ap])\.?m\.? )?
        \s* (?<utc>Z|UTC|GMT)?
        (?: (?<sign>[-+]) (?<zone_hour>[01]?\d) :? (?<zone_minute>[0-5]\d)? (?:\s+[a-z]{3,5})? )?
    )?$"""
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_CLEAR_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")


def split_times(table: Table, batch: pl.DataFrame) -> pl.DataFrame:
    """`date`, which is null for a Unix time, `time`: the seconds after that date began, and
    `is_local`."""
    text = batch["time"]
    table.refuse(batch, "time", text.is_null(), f"needs a time. {_ADVICE}")
    distinct = text.unique()
    spelled = distinct.str.replace(_COMPACT + r"(\D|$)", "$1 $2:$3:$4$5")
    parts = pl.DataFrame({"text": distinct, "unix": to_floats(spelled), "spelled": spelled})
    is_date = pl.col("unix").is_null() | pl.col("text").str.contains(r"^20\d\d[01]\d[0-3]\d$")
    clock = pl.when(is_date).then("spelled").str.extract_groups(_DATE_AND_CLOCK)
    parts = parts.with_columns(clock.alias("clock")).unnest("clock")
    parts = parts.select(
        "text",
        pl.col("date").cast(pl.Categorical),
        time=pl.when(is_date).then(_clock_seconds()).otherwise(_unix_seconds()),
        **{IS_LOCAL: is_date & pl.col("utc").is_null() & pl.col("sign").is_null()},
    )
    times = text.to_frame("text").join(parts, on="text", how="left", maintain_order="left")
    sound = times["date"].is_not_null() | times["time"].is_between(0, _LATEST_SECONDS)
    sound &= ~text.str.contains("\n", literal=True)
    table.refuse(batch, "time", ~sound, f"is not a time. {_ADVICE}")
    return times.drop("text")


def join_times(table: Table, rows: pl.DataFrame, zone: ZoneInfo | None) -> pl.DataFrame:
    """Turn the `date` and `time` of the whole file into `time` in Unix seconds."""
    dated = rows.select(LINE, "date").drop_nulls().unique("date", keep="first").sort(LINE)
    if dated.is_empty():
        if rows["time"].is_between(*_SPREADSHEET_DAYS).all():
            line, value = rows.select(LINE, "time").row(0)
            problem = f"looks like a spreadsheet's count of days. {_ADVICE}"
            raise table.cell_error(line, "time", value, problem)
        return rows.drop("date")
    midnights = _midnights(table, dict(zip(dated["date"], dated[LINE], strict=True)))
    midnight = pl.col("date").replace_strict(midnights, default=0.0, return_dtype=pl.Float64)
    rows = rows.with_columns(pl.col("time") + midnight).drop("date")
    if not rows[IS_LOCAL].any():
        return rows
    if zone:
        return in_utc(table, rows, zone)
    refuse_clock_change(table, steps_back(rows))
    return rows


def _unix_seconds() -> pl.Expr:
    unix = pl.col("unix")
    return pl.coalesce(*(pl.when(unix >= size).then(unix / per) for size, per in _UNIX_UNITS), unix)


def _clock_seconds() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.coalesce(number("hour") % 12 + 12 * (half == "p"), number("hour"))
    offset = 3600 * number("zone_hour") + 60 * number("zone_minute")
    east = pl.when(pl.col("sign") == "-").then(-offset).otherwise(offset)
    return 3600 * hour + 60 * number("minute") + number("second") - east


def _midnights(table: Table, lines: dict[str, int]) -> dict[str, float]:
    """When each date began. Day and month are in the one order that fits all of them."""
    day_first: dict[str, float] = {}
    month_first: dict[str, float] = {}
    for date, line in lines.items():
        # Nobody who writes dates with points puts the month first.
        other_order = _DAY_FIRST if "." in date else _MONTH_FIRST
        for found, formats in ((day_first, _DAY_FIRST), (month_first, other_order)):
            if (midnight := _parse_date(date, (*_CLEAR_DATES, *formats))) is not None:
                found[date] = midnight
        if date not in day_first and date not in month_first:
            raise table.cell_error(line, "time", date, f"is not a time. {_ADVICE}")
    fitting = [found for found in (day_first, month_first) if len(found) == len(lines)]
    if len(fitting) == 1 or day_first == month_first:
        return fitting[0]
    date = next(date for date in lines if day_first.get(date) != month_first.get(date))
    problem = f"is in a file that does not show whether the day or the month is first. {_ADVICE}"
    raise table.cell_error(lines[date], "time", date, problem)


def _parse_date(date: str, formats: tuple[str, ...]) -> float | None:
    if re.fullmatch(r"\d\d-\d\d-\d\d", date):  # The year may be at either end.
        return None
    words = re.sub(r"[-/.,\s]+", " ", re.sub(_WEEKDAY, "", date)).strip()
    for form in formats:
        with suppress(ValueError):
            midnight = datetime.strptime(words, form).replace(tzinfo=UTC).timestamp()
            if 0 <= midnight <= _LATEST_SECONDS:
                return midnight
    return None
