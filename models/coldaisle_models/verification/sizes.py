"""How many CPUs and GPUs nodes have where the topology does not say.

A node that draws more for its load is larger, or less efficient, and its meter cannot tell which.
But work that moves stays the same work. So sizes are taken to be linear in that power, with the
slope that leaves the least jump in the zone's work at the change: a regression discontinuity.
"""

from collections.abc import Sequence

import numpy as np

from coldaisle_models.assessment.corrections.nodes import NodeRecords
from coldaisle_models.hall.history import History
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.series import weekly_cycles

_PRIOR_SLOPE, _PRIOR_DEVIATION = 0.5, 1.5
"""At 0 all nodes are of one size, and at 1 all are equally efficient."""
_USUAL_SLOPES = 0.0, 2.0
"""The range always allows for these, since the work may have changed at the same moment."""
_MOST_SLOPE, _CLEAR_DEVIATIONS = 4.0, 2.0
_WINDOWS_HOURS = (
    (0.0, 0.0),
    (0.5, 1.0),
    (2.0, 6.0),
    (2.0, 24.0),
    (24.0, 24.0),
    (24.0, 48.0),
    (72.0, 96.0),
)
"""The length of the windows that are compared, and how much later the second begins. Short ones
suit a sudden move, and distant ones a gradual one."""
_LEAST_BASELINE_SPANS = 2
_LEAST_JUMP_SHARE = 1e-3
_LEAST_SIZE_SHARE, _LEAST_CYCLE_SHARE = 0.05, 0.2


def learn_sizes(
    history: History, nodes: NodeRecords, loads: Sequence[Floats], changed_at: float
) -> tuple[NodeRecords, tuple[float, float]]:
    """The nodes with those sizes, and how many watts lower and higher a saving may be for them.

    `loads` are those of the CPUs and of the GPUs, each [time, node].
    """
    doubt_watts, after = np.zeros(2), history.times >= changed_at
    for field, load, span_watts in zip(("cpus", "gpus"), loads, nodes.curves[1:], strict=True):
        sizes: Floats = getattr(nodes, field)
        is_given = np.array([bool(getattr(each, field)) for each in history.locations])
        is_given, is_unsized = is_given & (sizes > 0), ~is_given & (sizes > 0)
        # The curve of a node without a meter says nothing of its size.
        is_learned = is_unsized & nodes.is_metered.any(axis=0)
        if not is_unsized.any() or after.all() or not after.any():
            continue
        usual_size = sizes[is_given if is_given.any() else is_unsized].mean()
        usual_watts = span_watts[is_given if is_given.any() else is_learned]
        sizes = np.where(is_unsized, usual_size, sizes)
        if usual_watts.any():
            watts_each = usual_watts.mean() / usual_size
            extra = np.where(is_learned, span_watts / watts_each - usual_size, 0.0)
            moved = load @ extra
            slope, others = _slope(history, load @ sizes, moved, after)
            sizes = np.maximum(sizes + slope * extra, _LEAST_SIZE_SHARE * sizes)
            moved_watts = watts_each * (moved[after].mean() - moved[~after].mean())
            doubt_watts += np.sort((others - slope) * moved_watts)
        nodes = nodes._replace(cpus=sizes) if field == "cpus" else nodes._replace(gpus=sizes)
    return nodes, (doubt_watts[0], doubt_watts[1])


def _slope(history: History, work: Floats, moved: Floats, after: Flags) -> tuple[float, Floats]:
    """The likeliest slope for which `work + slope * moved` [time] has no jump, and its range."""
    change, evidence = int(after.argmax()), [(0.0, 0.0)]
    cycle = _usual_cycle(history.times, work, after)
    work, moved = work / cycle, moved / cycle
    for hours in _WINDOWS_HOURS:
        steps, lag = (max(round(3600 * each / history.step_seconds), 1) for each in hours)
        if _LEAST_BASELINE_SPANS * (steps + lag) <= change <= len(after) - lag:
            jumps, moves = (_jumps(each, steps, lag) for each in (work, moved))
            # The baseline shows how far the work jumps by itself.
            usual = np.sqrt(np.mean(jumps[: change - steps - lag + 1] ** 2))
            usual = max(usual, _LEAST_JUMP_SHARE * work.mean(), 1e-9)
            jump, move = jumps[change - steps] / usual, moves[change - steps] / usual
            # A jump that no sizes explain is a real change in the work.
            if abs(jump) <= _MOST_SLOPE * abs(move) + _CLEAR_DEVIATIONS:
                evidence.append((move**2, -jump * move))
    precision, weighted = np.add(max(evidence), np.divide([1, _PRIOR_SLOPE], _PRIOR_DEVIATION**2))
    slope = float(np.clip(weighted / precision, -_MOST_SLOPE, _MOST_SLOPE))
    ends = slope + np.array([-1, 1]) * _CLEAR_DEVIATIONS / np.sqrt(precision)
    return slope, np.array([min(ends[0], _USUAL_SLOPES[0]), max(ends[1], _USUAL_SLOPES[1])])


def _usual_cycle(times: Floats, work: Floats, after: Flags) -> Floats:
    """The baseline's work by time of week, over its mean, [time]."""
    mean, cycles = max(work[~after].mean(), 1e-9), weekly_cycles(times).T
    cycles -= cycles[~after].mean(axis=0)
    weights = np.linalg.lstsq(cycles[~after], work[~after] / mean - 1)[0]
    return (1 + cycles @ weights).clip(min=_LEAST_CYCLE_SHARE)


def _jumps(values: Floats, steps: int, lag: int) -> Floats:
    """For each window of that many steps, the mean of the one `lag` steps on, less its own."""
    sums = np.r_[0.0, values.cumsum()]
    means = (sums[steps:] - sums[:-steps]) / steps
    return means[lag:] - means[:-lag]
