"""From rows of readings, each at its own time, to what training and placement work on.

A frame has `time` in Unix seconds, `node`, and any telemetry fields. Null and NaN are unknown.
"""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import (
    COUNTER_PREFIX,
    HEARTBEAT_SECONDS,
    POSSIBLE,
    RECORDED,
    UNIT_PREFIX,
    Reading,
)
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.support.series import known_median

MAX_CELLS = 10_000_000
"""The most steps × nodes in a history. A longer one gets a coarser step."""

_USUAL_STEPS_SECONDS = np.array([1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600])
_JITTER = 0.1
"""How far a step may be from a usual one, as a share of it, and still be taken for it."""
_LATENESS = 1.25
"""How much longer than its period a writer may take before its silence is a gap."""
TICK_SECONDS = 1e-3
"""Times closer than this are the same, whatever floating point made of them."""


class _Track(NamedTuple):
    """One node's rows, in time order. What follows from them is worked out each time, since for
    all rows at once it would take as much memory as the frame."""

    column: int
    rows: Indexes
    all_times: Floats

    @property
    def times(self) -> Floats:
        return self.all_times[self.rows]


def fields_of(frame: pl.DataFrame) -> list[str]:
    prefixes = (COUNTER_PREFIX, UNIT_PREFIX)
    return [name for name in frame.columns if name in RECORDED or name.startswith(prefixes)]


def kind_of(field: str) -> str:
    """`supply_celsius` for a cooling unit's own column, and otherwise the field itself."""
    return "supply_celsius" if field.startswith(UNIT_PREFIX) else field


def possible_range(field: str) -> tuple[float, float]:
    return RECORDED.get(kind_of(field), (0.0, sys.float_info.max))


def latest_readings(frame: pl.DataFrame) -> dict[str, Reading]:
    """Each node's newest row. What that row lacks is unknown, not taken from an older one."""
    fields = [field for field in POSSIBLE if field in frame.columns]
    newest = (
        frame.filter(pl.col("time") == pl.col("time").max().over("node"))
        .with_columns(
            pl.when(pl.col(field).is_between(*POSSIBLE[field])).then(field) for field in fields
        )
        .group_by("node", maintain_order=True)
        .agg(pl.col(fields).drop_nulls().last(), observed_at=pl.col("time").last())
    )
    return {row.pop("node"): Reading(**row) for row in newest.iter_rows(named=True)}


def coarsening(steps: int, nodes: int) -> int:
    """How many steps must become one for a history to stay within `MAX_CELLS`."""
    return max(math.ceil(steps * nodes / MAX_CELLS), 1)


def to_history(frame: pl.DataFrame, locations: Sequence[Location]) -> History:
    """Put one zone's rows on a common clock, whose step is the nodes' usual interval.

    A reading counts from the first step that is not before it. It stands until the node's next
    row, but no longer than that node usually stays silent. Rows of other nodes are ignored.
    """
    tracks = tracks_of(frame, locations)
    step = _usual_step(tracks)
    while True:
        origin = _origin(tracks, step)
        steps = _covered(_spans(track.times - origin, step) for track in tracks)
        factor = coarsening(len(steps), len(locations))
        if factor == 1 or len(steps) <= 2:
            break
        step *= factor

    columns, units = {}, {}
    for field in fields_of(frame):
        values = frame[field].cast(pl.Float64).to_numpy()
        low, high = possible_range(field)
        grid = np.full((len(steps), len(locations)), np.nan)
        for track in tracks:
            own, span = values[track.rows], _spans(track.times - origin, step)
            grid[:, track.column] = _sample(own, (own >= low) & (own <= high), span, steps)
        if np.isnan(grid).all():
            continue
        if field.startswith(UNIT_PREFIX):
            units[field.removeprefix(UNIT_PREFIX)] = known_median(grid)
        else:
            columns[field] = grid

    heard = np.zeros(len(steps), bool)
    for grid in columns.values():
        heard |= ~np.isnan(grid).all(axis=1)
    history = History(tuple(locations), origin + steps * step, step, columns, {}, units)
    return history if heard.all() else history.during(heard)


def tracks_of(frame: pl.DataFrame, locations: Sequence[Location]) -> list[_Track]:
    """The rows of each of these nodes that has any."""
    columns = {location.node: column for column, location in enumerate(locations)}
    times = frame["time"].cast(pl.Float64).to_numpy()
    by_node = frame.select("node").with_row_index("row").group_by("node").agg("row")
    tracks = []
    for node, listed in zip(by_node["node"], by_node["row"], strict=True):
        if node in columns:
            rows = listed.to_numpy()
            rows = rows[np.argsort(times[rows], kind="stable")]
            tracks.append(_Track(columns[node], rows, times))
    return tracks


def _intervals(times: Floats) -> Floats:
    intervals = np.diff(times)
    return intervals[intervals > TICK_SECONDS]


def _usual_step(tracks: Iterable[_Track]) -> float:
    """Each node has one vote, so that a single chatty one does not set the clock."""
    intervals = (_intervals(track.times) for track in tracks)
    usual = [np.quantile(each, 0.5, method="lower") for each in intervals if len(each)]
    if not usual:
        return HEARTBEAT_SECONDS
    step = float(np.quantile(usual, 0.5, method="lower"))
    nearest = float(_USUAL_STEPS_SECONDS[np.abs(_USUAL_STEPS_SECONDS - step).argmin()])
    return nearest if abs(step - nearest) <= _JITTER * nearest else float(max(round(step), 1))


def _origin(tracks: Iterable[_Track], step: float) -> float:
    """Start the clock where the longest lull in a step begins: just after a round of readings."""
    phases = [np.unique((track.times % step).round(3)) for track in tracks]
    if not phases:
        return 0.0
    phase = np.unique(np.concatenate(phases))
    return float(phase[np.diff(phase, append=phase[0] + step).argmax()])


def _spans(times: Floats, step: float) -> tuple[Indexes, Indexes]:
    """The first step at which each of a node's rows counts, and the first at which it is old."""
    intervals = _intervals(times)
    routine = intervals[intervals <= _LATENESS * max(HEARTBEAT_SECONDS, step)]
    silence = np.quantile(routine, 0.99, method="nearest") if len(routine) else step
    first, old = (
        np.ceil((times + seconds - TICK_SECONDS) / step).astype(np.intp)
        for seconds in (0.0, silence)
    )
    return first, np.maximum(old, first + 1)


def _covered(spans: Iterable[tuple[Indexes, Indexes]]) -> Indexes:
    """The steps at which any row counts, up to the last row. A gap costs nothing, however long."""
    found = [(_runs(first, old), first[-1]) for first, old in spans]
    if not found:
        return np.zeros(0, np.intp)
    runs = np.concatenate([each for each, _ in found])
    runs = runs[runs[:, 0].argsort()]
    steps = np.concatenate([np.arange(*run) for run in _runs(runs[:, 0], runs[:, 1])])
    return steps[steps <= max(last for _, last in found)]


def _runs(starts: Indexes, ends: Indexes) -> Indexes:
    """Merge ranges, sorted by start, that touch. Gives [run, (start, end)]."""
    reach = np.maximum.accumulate(ends)
    apart = starts[1:] > reach[:-1]
    return np.stack([starts[np.r_[True, apart]], reach[np.r_[apart, True]]], axis=1)


def _sample(values: Floats, known: Flags, span: tuple[Indexes, Indexes], steps: Indexes) -> Floats:
    """At each step, the last known value among the rows of the node's latest step with any."""
    first, old = span
    latest = np.searchsorted(first, steps, side="right") - 1
    source = np.maximum.accumulate(np.where(known, np.arange(len(values)), -1))[latest]
    stands = (latest >= 0) & (source >= 0) & (first[source] == first[latest])
    return np.where(stands & (steps < old[latest]), values[source], np.nan)
