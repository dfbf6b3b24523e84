"""A zone's history: from Prometheus, and from the store wherever Prometheus has no series.

A history of over ten million values for each field is read in coarser steps.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np
import polars as pl

from coldaisle_models.files.telemetry.grid import coarsening, fields_of, to_history
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import (
    HEARTBEAT_SECONDS,
    INTERNAL_FIELDS,
    POSSIBLE,
    STALE_SECONDS,
    ZONE_FIELDS,
)
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.support.groups import grouped
from coldaisle_operator.sources.history import HistoryReader, steps_between, survey
from coldaisle_operator.sources.matching.names import Directory, Machine
from coldaisle_operator.sources.queries.feeds import build_feeds
from coldaisle_operator.sources.queries.prometheus import Prometheus
from coldaisle_operator.sources.queries.source import Source
from coldaisle_operator.telemetry.history_store import COLUMNS, HistoryStore
from coldaisle_operator.telemetry.settings import TelemetrySettings

_LEARNED_FIELDS = tuple(name for name in POSSIBLE if name not in INTERNAL_FIELDS)
_SCHEMA = pl.Schema({name: pl.String if name == "node" else pl.Float64 for name in COLUMNS})
_AIR_SCHEMA = pl.Schema(dict.fromkeys(("time", *ZONE_FIELDS), pl.Float64))


def load_history(
    settings: TelemetrySettings,
    locations: Sequence[Location],
    machines: Sequence[Machine],
    now: float,
    fields: Collection[str] = _LEARNED_FIELDS,
) -> History:
    """The history of those nodes. Each of `fields` takes up to 80 MB in a large zone."""
    unwanted = [name for name in POSSIBLE if name not in fields]
    store = HistoryStore(settings.history_dir, settings.history_seconds)
    nodes = [location.node for location in locations]
    stored = (
        pl.DataFrame(rows, _SCHEMA, orient="row").drop(unwanted) for rows in store.read(nodes, now)
    )
    frames: Iterable[pl.DataFrame] = (_compact(frame, nodes) for frame in stored)
    if settings.source and (steps := query_steps(settings, len(nodes), now)):
        queried = _query(_without(settings.source, unwanted), machines, nodes, steps)
        air = pl.DataFrame(store.read_zone(nodes, now), _AIR_SCHEMA, orient="row")
        queried = (with_zone_air(frame, air) for frame in queried)
        frames = fill_in((_compact(frame, nodes) for frame in queried), frames, steps, nodes)
    empty = _compact(_SCHEMA.to_frame(), nodes)
    history = to_history(pl.concat([empty, *frames], how="diagonal"), locations)
    if not history.columns:
        raise TooLittleDataError(f"There is no reading from the last {settings.history_hours:g} h.")
    return with_stored_units(history, store.read_units(locations[0].zone, now))


def with_stored_units(history: History, rows: Iterable[tuple[float, str, float]]) -> History:
    """With the cooling units' stored supply air, unless Prometheus has the same units or more."""
    units = {}
    for unit, own in grouped(rows, itemgetter(1)).items():
        times, celsius = np.array([(at, value) for at, _, value in own]).T
        latest = np.searchsorted(times, history.times, side="right") - 1
        is_fresh = (latest >= 0) & (history.times - times[latest] <= HEARTBEAT_SECONDS)
        units[unit] = np.where(is_fresh, celsius[latest], np.nan)
    queried = history.unit_supply_celsius
    if len(units) < len(queried) or units.keys() == queried.keys():
        return history
    return replace(history, unit_supply_celsius=units)


def query_steps(settings: TelemetrySettings, nodes: int, now: float) -> range:
    """The times to ask Prometheus for: no more than the history of so many nodes would keep."""
    start, step = now - settings.history_seconds, settings.history_step_seconds
    factor = coarsening(len(steps_between(start, now, step)), nodes)
    return steps_between(start, now, step * factor)


def fill_in(
    queried: Iterable[pl.DataFrame],
    stored: Iterable[pl.DataFrame],
    steps: range,
    nodes: Sequence[str],
) -> Iterator[pl.DataFrame]:
    """Add the stored rows of nodes that had no series at the step that follows the row."""
    following = ((pl.col("time") - steps.start) / steps.step).ceil().clip(0, len(steps) - 1)
    column = pl.col("node").cast(pl.Enum(nodes)).to_physical()
    cell = following.cast(pl.Int64) * len(nodes) + column
    has_series = np.zeros(len(steps) * len(nodes), bool)
    for frame in queried:
        has_series[frame.select(cell).to_series()] = True
        yield frame
    for frame in stored:
        yield frame.filter(~has_series[frame.select(cell).to_series()])


def with_zone_air(queried: pl.DataFrame, air: pl.DataFrame) -> pl.DataFrame:
    """With the stored fields of the zone that Prometheus lacks, such as the CoolingUnits'."""
    if air.is_empty():
        return queried
    times = queried.select(pl.col("time").cast(pl.Float64).unique().sort())
    then = times.join_asof(air, on="time", tolerance=STALE_SECONDS)
    rows = queried.select(pl.col("time").cast(pl.Float64))
    stored = rows.join(then, on="time", how="left", maintain_order="left")
    return queried.with_columns(
        pl.col(field).fill_null(stored[field]) if field in queried.columns else stored[field]
        for field in ZONE_FIELDS
    )


def _compact(frame: pl.DataFrame, nodes: Sequence[str]) -> pl.DataFrame:
    """Nodes as numbers, and no field without a value: a large zone has many millions of rows."""
    empty = [name for name in fields_of(frame) if frame[name].null_count() == frame.height]
    return frame.drop(empty).cast({"node": pl.Enum(nodes)})


def _without(source: Source, fields: Collection[str]) -> Source:
    kept = {key: query for key, query in source.queries.items() if key.split("/")[0] not in fields}
    return replace(source, queries=kept | dict.fromkeys(fields, ""))


def _query(
    source: Source, machines: Sequence[Machine], nodes: Sequence[str], steps: range
) -> Iterator[pl.DataFrame]:
    prometheus = Prometheus(source)
    found = survey(prometheus, build_feeds(source, machines), steps)
    reader = HistoryReader(prometheus, found, Directory(machines, source.node_label), nodes)
    return map(reader.read, reader.stretches(steps))
