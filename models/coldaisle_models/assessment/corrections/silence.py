"""What a node was doing while it reported neither power nor load.

Silence alone does not show that a node is off, and a failed exporter must not pass for a saving. A
node that is switched off is emptied first, whereas an outage takes busy nodes with their work.
"""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation

from coldaisle_models.assessment.corrections.nodes import NodeRecords
from coldaisle_models.hall.history import History
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.groups import grouped

_LONGEST_HICCUP_SECONDS = 900.0
_DRAINED_LOAD = 0.1
_MOST_OFF_AT_ONCE = 0.9
"""Where a larger share of a zone falls silent at once, its monitoring has failed."""
_RETIRED_SECONDS = 6 * 3600.0
"""A node that was last heard this long before the change did not go because of it."""
_CLEAR_DEVIATIONS = 2.0


class Silence(IntEnum):
    NONE = 0
    HICCUP = 1
    """Too short for the node to have been switched off and on."""
    OFF = 2
    UNEXPLAINED = 3
    """It counts as running, though it may be off."""
    ABSENT = 4
    """It was not yet part of the zone, or had left it before the change."""


def silences(
    history: History, nodes: NodeRecords, changed_at: float | None, stopped: Flags
) -> NDArray[np.int8]:
    """A `Silence` for each [time, node]. The `stopped` nodes are known to be off at the end.

    Without `changed_at`, the history is a window on a longer one, and lists only existing servers.
    """
    times, steps = history.times, len(history.times)
    is_silent = np.isnan(nodes.watts)
    found = np.zeros(is_silent.shape, np.int8)
    work = _Work(nodes)
    for start, spells in grouped(_spells(is_silent), lambda spell: spell[1]).items():
        was_emptied = start > 0 and work.was_emptied([node for node, *_ in spells], start)
        for node, _, end in spells:
            seconds = times[end - 1] - times[start] + history.step_seconds
            beside = nodes.is_off[max(start - 1, 0) : end + 1, node]
            if end == steps and stopped[node]:
                kind = Silence.OFF
            elif end - start == steps:
                # In a whole history it is a sensor. In a window, it may have been heard before.
                kind = Silence.ABSENT if changed_at else Silence.UNEXPLAINED
            elif end == steps and changed_at and times[start] < changed_at - _RETIRED_SECONDS:
                kind = Silence.ABSENT
            elif beside[0] or beside[-1]:
                kind = Silence.OFF
            elif seconds <= _LONGEST_HICCUP_SECONDS:
                kind = Silence.HICCUP
            elif start == 0 and changed_at:
                kind = Silence.ABSENT
            elif start == 0:
                # A node that has just been started comes back idle.
                is_idle = max(nodes.cpu[end, node], nodes.gpu[end, node]) <= _DRAINED_LOAD
                kind = Silence.OFF if is_idle else Silence.UNEXPLAINED
            else:
                kind = Silence.OFF if was_emptied and nodes.cpus[node] else Silence.UNEXPLAINED
            found[start:end, node] = kind
    for node in np.flatnonzero((found == Silence.UNEXPLAINED).any(axis=0)).tolist():
        if work.hands_over(node):
            found[found[:, node] == Silence.UNEXPLAINED, node] = Silence.OFF
    return found


def _spells(is_silent: Flags) -> Iterator[tuple[int, int, int]]:
    """The node, the first step and the step after the last of each spell of silence."""
    nodes, edges = np.diff(is_silent.T, prepend=False, append=False).nonzero()
    return zip(nodes[::2].tolist(), edges[::2].tolist(), edges[1::2].tolist(), strict=True)


class _Work:
    """The zone's work, as the watts that it adds to idle nodes, so that CPUs and GPUs add up."""

    def __init__(self, nodes: NodeRecords) -> None:
        self._span_watts = nodes.curves[1:].sum(axis=0)
        self._watts: Floats = nodes.watts_at(nodes.cpu, nodes.gpu) - nodes.curves[0]
        self._watts[nodes.is_off] = np.nan
        self._total_watts = np.nansum(self._watts, axis=1)
        changes = np.diff(self._total_watts)
        self._jitter_watts = median_abs_deviation(changes, scale="normal") if len(changes) else 0.0

    def was_emptied(self, silent: list[int], step: int) -> bool:
        """Whether nodes that fell silent together were idle, or the rest took over their work."""
        before, after = self._watts[step - 1], self._watts[step]
        theirs, their_span = np.nansum(before[silent]), self._span_watts[silent].sum()
        whole_span = self._span_watts[~np.isnan(before)].sum()
        if their_span >= _MOST_OFF_AT_ONCE * whole_span:
            return False
        others_load = (self._total_watts[step - 1] - theirs) / (whole_span - their_span)
        is_idle = theirs <= their_span * min(_DRAINED_LOAD, others_load / 2)
        return bool(is_idle) or self._is_handover(np.nansum(after - before), theirs, 1)

    def hands_over(self, node: int) -> bool:
        """Whether the rest take over a node's work when it goes, and give it back when it comes.

        One such move is lost in the zone's own changes, but many together are not.
        """
        is_working = ~np.isnan(self._watts[:, node])
        edges = np.flatnonzero(np.diff(is_working))
        with_it, without = edges + is_working[edges + 1], edges + is_working[edges]
        taken_watts = np.nansum(self._watts[without] - self._watts[with_it])
        return self._is_handover(taken_watts, self._watts[with_it, node].sum(), len(edges))

    def _is_handover(self, taken_watts: float, their_watts: float, moves: int) -> bool:
        clear_watts = _CLEAR_DEVIATIONS * self._jitter_watts * np.sqrt(moves)
        return bool(taken_watts > max(their_watts / 2, clear_watts))
