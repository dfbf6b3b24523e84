"""Inlet sensors that went on answering, but no longer measured.

A healthy whole-degree sensor can repeat one value for most of a day. So a run of equal readings is
judged by the zone, and by the inlet's peers: those that are usually as warm, and so take in as much
exhaust. It is frozen if they moved far meanwhile, or if they never stand still for nearly as long.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coldaisle_models.hall.history import History
from coldaisle_models.hall.meters import FROZEN_READINGS
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.support.series import equal_runs, known_mean

_MOVED_KELVIN = 2.0
"""Rounding alone moves a whole-degree reading by 1 K, and in calm air it may not move at all."""
_PEERS = 9
_BLOCK_SECONDS = 1800.0
"""Means over this long show how the air moved, without the sensors' noise."""
_SHORTEST_SECONDS = 2 * 3600.0
_UNUSUAL_FACTOR = 4.0
"""How many times as long as the others' longest runs one must be, for its length to tell."""


class FrozenRun(NamedTuple):
    node: int
    first: int
    last: int
    """The steps of its first and its last reading."""
    celsius: float
    may_be_heat: bool = False
    """It is hotter than any inlet was ever measured to be, and than this one used to be. No model
    can learn from it, but nothing shows that it is false, so it counts against the redline."""


def frozen_runs(times: Floats, celsius: Floats) -> list[FrozenRun]:
    """Of readings [time, node]."""
    if not celsius.size:
        return []
    runs = sorted({*_never_changed(celsius), *_stood_still(times, celsius)})
    measured = _without(runs, celsius)
    hottest = np.fmax.reduce(measured, None)

    def may_be_heat(run: FrozenRun) -> bool:
        own = measured[:, run.node][~np.isnan(measured[:, run.node])]
        is_as_ever = len(own) and run.celsius <= np.quantile(own, 0.9) + 1
        return bool(run.celsius > hottest and not is_as_ever)

    return [run._replace(may_be_heat=may_be_heat(run)) for run in runs]


def still_frozen(runs: Iterable[FrozenRun], celsius: Floats) -> dict[int, float]:
    """The value of each node whose latest reading is frozen, and is not to be believed."""
    return {
        run.node: run.celsius
        for run in runs
        if not run.may_be_heat and np.isnan(celsius[run.last + 1 :, run.node]).all()
    }


def runs_in(history: History) -> list[FrozenRun]:
    return frozen_runs(history.times, history.columns.get("inlet_celsius", np.zeros(0)))


def frozen_inlets(history: History) -> tuple[str, ...]:
    """The nodes whose inlet was frozen at any time."""
    return tuple(sorted({history.locations[run.node].node for run in runs_in(history)}))


def without_frozen_inlets(history: History) -> History:
    """Frozen readings become unknown, or a model would learn that no load warms those inlets."""
    if not (runs := runs_in(history)):
        return history
    celsius = history.columns["inlet_celsius"]
    stuck = {history.locations[n].node: at for n, at in still_frozen(runs, celsius).items()}
    history = history.with_column("inlet_celsius", _without(runs, celsius))
    return replace(history, frozen_celsius={**history.frozen_celsius, **stuck})


def _without(runs: Sequence[FrozenRun], celsius: Floats) -> Floats:
    celsius = celsius.copy() if runs else celsius
    for run in runs:
        celsius[run.first : run.last + 1, run.node] = np.nan
    return celsius


def _never_changed(celsius: Floats) -> Iterator[FrozenRun]:
    """These have no usual warmth to find peers by, so the whole zone is their measure."""
    enough = np.flatnonzero(np.isfinite(celsius).sum(axis=0) >= len(celsius) / 2)
    spans = _spans(celsius)[enough]
    if len(enough) and np.median(spans) >= _MOVED_KELVIN:
        for node in enough[spans == 0].tolist():
            first, last = np.flatnonzero(~np.isnan(celsius[:, node]))[[0, -1]].tolist()
            yield FrozenRun(node, first, last, float(celsius[first, node]))


def _stood_still(times: Floats, celsius: Floats) -> Iterator[FrozenRun]:
    block, means = _block_means(times, celsius)
    zone = known_mean(means, axis=1)
    warmth, longest = np.full((2, celsius.shape[1]), np.nan)
    candidates = []
    for node, own in enumerate(celsius.T):
        firsts, lasts, readings = equal_runs(own)
        if len(firsts):
            seconds = times[lasts] - times[firsts]
            # Only a reading that differs from the one before is surely a measurement.
            warmth[node] = np.mean(own[firsts] - zone[block[firsts]])
            longest[node] = seconds.max()
            long = (readings >= FROZEN_READINGS) & (seconds >= _SHORTEST_SECONDS)
            candidates.append((node, firsts[long].tolist(), lasts[long].tolist()))

    if not candidates:
        return
    rare_in_zone = np.nanquantile(longest, 0.9, method="lower")
    for node, starts, ends in candidates:
        if not (starts and len(peers := _nearest(warmth, node)) > 1):
            continue
        usual, rare = np.quantile(longest[peers], [0.5, 0.75])
        theirs = np.column_stack([zone, means[:, peers]])
        for first, last in zip(starts, ends, strict=True):
            # The blocks at either end reach beyond the run.
            spans = np.nan_to_num(_spans(theirs[block[first] + 1 : block[last]]))
            zone_moved, peers_moved = spans[0], np.median(spans[1:])
            telling_seconds = (times[last] - times[first]) / _UNUSUAL_FACTOR
            if (
                min(zone_moved, peers_moved) > _MOVED_KELVIN
                or (peers_moved >= _MOVED_KELVIN and telling_seconds > usual)
                or telling_seconds > max(rare, rare_in_zone)
            ):
                yield FrozenRun(node, first, last, float(celsius[first, node]))


def _block_means(times: Floats, celsius: Floats) -> tuple[Indexes, Floats]:
    """Each step's block, and the means [block, node]."""
    blocks = (times - times[0]) // _BLOCK_SECONDS
    _, starts, block = np.unique(blocks, return_index=True, return_inverse=True)
    return block, np.array([known_mean(part, axis=0) for part in np.split(celsius, starts[1:])])


def _nearest(warmth: Floats, node: int) -> Indexes:
    """The other nodes that are usually about as warm."""
    others = np.flatnonzero(~np.isnan(warmth) & (np.arange(len(warmth)) != node))
    if len(others) <= _PEERS:
        return others
    return others[np.argpartition(abs(warmth[others] - warmth[node]), _PEERS)[:_PEERS]]


def _spans(values: Floats) -> Floats:
    return np.fmax.reduce(values, initial=np.nan) - np.fmin.reduce(values, initial=np.nan)
