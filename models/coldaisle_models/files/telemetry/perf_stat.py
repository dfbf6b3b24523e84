"""The output of `TZ=UTC LC_ALL=C perf stat -a -x, -I 1000 -o FILE`, as telemetry rows."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from coldaisle_models.files.tables.source import SizeLimit, read_pieces
from coldaisle_models.hall.readings import COUNTER_PREFIX
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import quoted

_LIMIT = SizeLimit(lines=5_000_000, mebibytes=512)
_MAX_EVENTS = 100
_STARTED = "# started on "
_ELAPSED_TIME_EVENT = "duration_time"

_COUNT = re.compile(
    r"""
    (?P<seconds>\d{1,9}\.\d+),
    (?:(?P<part>CPU\d+|[SN]\d+(?:-[A-Z0-9]+)*,\d+),)?  # With -A, --per-socket and the like.
    (?:(?P<count>\d{1,20}(?:\.\d+)?)|<not\ counted>|<not\ supported>),
    [^,\d]*,                                           # The unit.
    (?P<event>[^,/]+(?:/[^/]*/[^,/]*)?),               # pmu/a=1,b=2/ has commas of its own.
    \d+,\d+\.\d+(?:,|$)                                # For how long it was counted.
    """,
    re.VERBOSE | re.ASCII,
)
_NO_COUNT = re.compile(r"$|#|summary,|\d+\.\d+,(?:[A-Z][\w-]*,(?:\d+,)?)?,,")
"""Blank lines, comments, totals, and the further metrics that perf derives from a count."""


class _Rate(NamedTuple):
    time: float
    field: str
    part: str | None
    per_second: float | None


def read_perf_stat(path: Path, node: str) -> pl.DataFrame:
    """`time`, `node` and a `perf_<event>` for each event counted: its rate over all CPUs.

    A row's time is the end of its interval. perf counts seconds from its "# started on" line,
    which names no time zone and is taken as UTC.
    """
    schema = {"time": pl.Float64, "field": pl.String, "part": pl.String, "rate": pl.Float64}
    rates = pl.DataFrame(_rates(path), pl.Schema(schema), orient="row")
    rate = pl.col("rate")
    totals = (
        rates.filter(rate.is_not_null().any().over("field"))
        .group_by("time", "field", "part")
        .agg(rate.mean())  # An event that is in several groups is counted in each.
        .group_by("time", "field")
        .agg(pl.when(rate.is_not_null().all()).then(rate.sum()))
    )
    if totals.is_empty():
        raise InputError(f"{path}: no event was counted. See `perf list` for this machine's.")
    if totals["field"].n_unique() > _MAX_EVENTS:
        raise InputError(f"{path}: there are more events than the limit of {_MAX_EVENTS}")
    frame = totals.pivot("field", index="time", values="rate", sort_columns=True).sort("time")
    return frame.select("time", pl.lit(node, pl.Categorical).alias("node"), pl.exclude("time"))


def join_perf_stat(telemetry: pl.DataFrame, path: Path, node: str) -> pl.DataFrame:
    """Give each of the node's telemetry rows the mean rates over the step that ends at it."""
    counters = read_perf_stat(path, node).drop("node")
    own = telemetry.filter(pl.col("node") == node).select("node", row_time="time").sort("row_time")
    if own.is_empty():
        raise InputError(f"{path}: the telemetry has no rows of node {quoted(node)}")
    step_seconds = own.select(pl.col("row_time").diff().median()).item()
    means = (
        counters.join_asof(
            own, left_on="time", right_on="row_time", strategy="forward", tolerance=step_seconds
        )
        .drop("time")
        .drop_nulls("row_time")
        .group_by("node", time="row_time")
        .agg(pl.col(counters.drop("time").columns).mean())
    )
    if means.is_empty():
        raise InputError(
            f"{path}: the telemetry has no rows of node {quoted(node)} from the time of these "
            "counts. perf writes its start in local time: run it with TZ=UTC."
        )
    new = [pl.lit(None, pl.Float64).alias(name) for name in means.columns if name not in telemetry]
    return telemetry.with_columns(new).update(means, on=["node", "time"])


def _rates(path: Path) -> Iterator[_Rate]:
    origin = None
    began = ended = 0.0
    lines = (line for piece in read_pieces(path, _LIMIT) for line in piece.split("\n")[:-1])
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            if line.startswith(_STARTED):  # With --append, each run has one.
                origin, began, ended = _started(line), 0.0, 0.0
            elif match := _COUNT.match(line):
                seconds = float(match["seconds"])
                if seconds != ended:
                    began, ended = ended, seconds
                if origin is None:
                    raise ValueError(f'no "{_STARTED}..." line comes first. Run perf with -o FILE.')
                if ended <= began:
                    raise ValueError("the time does not advance. Give each run its own file.")
                if match["event"] != _ELAPSED_TIME_EVENT:
                    rate = float(match["count"]) / (ended - began) if match["count"] else None
                    field = COUNTER_PREFIX + match["event"].lower()
                    yield _Rate(origin + ended, field, match["part"], rate)
            elif not _NO_COUNT.match(line):
                raise ValueError(
                    f"{quoted(line)} is not a count for the whole machine. Record with "
                    "`LC_ALL=C perf stat -a -x, -I 1000`, without --cgroup or --per-thread."
                )
        except ValueError as problem:
            raise InputError(f"{path}, line {number}: {problem}") from None


def _started(line: str) -> float:
    text = line.removeprefix(_STARTED)
    try:
        return datetime.strptime(text, "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC).timestamp()
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a time as perf writes it") from None
