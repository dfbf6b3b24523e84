"""Inlet readings that no air explains: a jump up and back, briefly, that no neighbour saw."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from coldaisle_models.assessment.findings import Glitch
from coldaisle_models.files.telemetry.grid import to_history, tracks_of
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import POSSIBLE
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.support.series import held

_INLET = "inlet_celsius"
_BRIEF_SECONDS = 150.0
"""From a spike's first reading to its last. A scrape or two may repeat a bad value."""
_WILD_KELVIN = 10.0
_SUDDEN_KELVIN = 3.0
_SUDDEN_SECONDS = 900.0
_RARE_SHARE = 0.01
"""A jump that is sudden, but not wild, could be air. It is taken for air if the readings around it
are far apart, or if more than this share of the node's readings jump."""
_LEAST_READINGS = 10
"""With fewer, nothing shows which readings are the usual ones."""
_SHARED_KELVIN = 2.0
_SHARED_PART = 0.25
"""A neighbour shares a spike if it rises by that much, and by this part of the spike."""
_CALM_SECONDS = 600.0
"""How long before and after a spike a neighbour's usual reading is taken."""


class _Spike(NamedTuple):
    column: int
    rows: Indexes
    since: float
    until: float
    celsius: float
    jump_kelvin: float


def without_glitches(
    frame: pl.DataFrame, locations: Sequence[Location]
) -> tuple[pl.DataFrame, list[Glitch]]:
    """The rows with each glitch made unknown, and the glitches, the highest first."""
    if _INLET not in frame:
        return frame, []
    inlets = (
        frame.select("time", "node", _INLET)
        .with_row_index("row")
        .filter(pl.col(_INLET).is_between(*POSSIBLE[_INLET]))
    )
    celsius, rows = inlets[_INLET].to_numpy(), inlets["row"].to_numpy()
    spikes = [
        spike
        for track in tracks_of(inlets, locations)
        for spike in _spikes(track.column, rows[track.rows], track.times, celsius[track.rows])
    ]
    if not spikes:
        return frame, []
    neighbours = _Neighbours(to_history(inlets, locations), spikes)
    lone = [spike for spike in spikes if not neighbours.share(spike)]
    if not lone:
        return frame, []
    kept = frame[_INLET].clone().scatter(np.concatenate([spike.rows for spike in lone]), None)
    glitches = [
        Glitch(node=locations[spike.column].node, at=spike.since, celsius=spike.celsius)
        for spike in sorted(lone, key=lambda spike: (-spike.celsius, spike.since, spike.column))
    ]
    return frame.with_columns(kept), glitches


def _spikes(column: int, rows: Indexes, times: Floats, celsius: Floats) -> Iterator[_Spike]:
    """The brief runs of one node's readings that stand far above those on both sides."""
    if len(celsius) < _LEAST_READINGS:
        return
    # Nothing is known beyond the ends, so there only the other side counts.
    around = np.r_[-np.inf, celsius, -np.inf]
    around_times = np.r_[-np.inf, times, np.inf]
    change = np.diff(around)
    ups, downs = np.flatnonzero(change >= _SUDDEN_KELVIN), np.flatnonzero(change <= -_SUDDEN_KELVIN)
    is_rare = len(ups) - 1 <= max(_RARE_SHARE * len(celsius), 1)
    latest = np.searchsorted(times, times[ups] + _BRIEF_SECONDS, side="right")
    firsts, lasts = (np.searchsorted(downs, each, side="right") for each in (ups, latest))
    done = 0
    for start, first, last in zip(ups, firsts, lasts, strict=True):
        # The longest run wins, so that two different bad values in a row go together.
        for end in downs[first:last][::-1]:
            jump = celsius[start:end].min() - max(around[start], around[end + 1])
            seconds = around_times[end + 1] - around_times[start]
            is_sudden = is_rare and jump >= _SUDDEN_KELVIN and seconds <= _SUDDEN_SECONDS
            if start >= done and (_WILD_KELVIN <= jump < np.inf or is_sudden):
                highest = celsius[start:end].max()
                yield _Spike(column, rows[start:end], times[start], times[end - 1], highest, jump)
                done = end


class _Neighbours:
    """What the other inlets read around a spike."""

    def __init__(self, history: History, spikes: Sequence[_Spike]) -> None:
        self._times, self._racks = history.times, history.racks
        self._celsius = held(history.column(_INLET))
        for spike in spikes:  # A history keeps one reading for each step, and may have lost it.
            step = min(int(np.searchsorted(self._times, spike.since)), len(self._times) - 1)
            self._celsius[step, spike.column] = spike.celsius
        self._chassis = np.array([each.chassis or "" for each in history.locations])
        self._calm_steps = max(math.ceil(_CALM_SECONDS / history.step_seconds), 2)

    def share(self, spike: _Spike) -> bool:
        """Whether another inlet of its rack rose with it, or two elsewhere in the zone."""
        first, last = np.searchsorted(self._times, [spike.since, spike.until])
        during = np.fmax.reduce(self._celsius[max(first - 1, 0) : last + 2])
        calm = np.clip([first - self._calm_steps, last + self._calm_steps], 0, len(self._times) - 1)
        rise = during - np.fmin.reduce(self._celsius[calm])
        rose = rise >= max(_SHARED_KELVIN, _SHARED_PART * spike.jump_kelvin)
        in_rack = self._racks == self._racks[spike.column]
        if chassis := self._chassis[spike.column]:  # Its blades repeat one sensor.
            rose &= ~(in_rack & (self._chassis == chassis) & (during == spike.celsius))
        rose[spike.column] = False
        return bool((rose & in_rack).any() or rose.sum() > 1)
