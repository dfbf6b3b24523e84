"""From what several feeds say of a node to one value. Live readings and history share this.

In every array, NaN is no sample, and infinity is a sample that is set aside.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from coldaisle_models.hall.readings import RECORDED, USAGE_FIELDS
from coldaisle_models.support.arrays import Flags, Floats, Indexes

SET_ASIDE = np.inf
NO_POWER = -np.inf
"""0 W. It is set aside too, but an export keeps it for a node that does no work: that is off."""

_AGREEMENT = 0.1
"""Two reports of one thing differ by less than this share of it, or of a whole utilisation."""


class Series(NamedTuple):
    """One Prometheus series, with a value for each step."""

    labels: Mapping[str, str]
    values: Floats
    sampled_at: float = np.nan
    """Of a live value."""


class FeedValues(NamedTuple):
    """What one feed says of one node."""

    rank: int
    values: Floats
    sampled_at: float
    exporter: str
    is_shared: bool
    """It is about the node's zone, and no sign of the node itself."""


class BestValues(NamedTuple):
    values: Floats
    """NaN where unknown."""
    candidate: Indexes
    """Which candidate each step has its value from, else the first that has a sample."""
    heard: Flags
    set_aside: Flags
    """The best sample was bad, whether or not another stood in."""


def best_values(candidates: Sequence[FeedValues]) -> BestValues:
    """At each step, the best candidate that has a possible value."""
    order = np.array(sorted(range(len(candidates)), key=lambda index: candidates[index].rank))
    chosen = _first_possible(np.array([candidates[index].values for index in order]))
    return chosen._replace(candidate=order[chosen.candidate])


def best_value_of_each(
    cases: Sequence[Sequence[FeedValues]],
) -> list[tuple[float, FeedValues, bool]]:
    """`best_values` for many cases of one step: the value, candidate and `set_aside` of each."""
    ranked = [sorted(candidates, key=attrgetter("rank")) for candidates in cases]
    values = np.full((max(map(len, ranked), default=1), len(ranked)), np.nan)
    for case, candidates in enumerate(ranked):
        for place, candidate in enumerate(candidates):
            values[place, case] = candidate.values[0]
    chosen = _first_possible(values)
    used = (
        candidates[place]
        for candidates, place in zip(ranked, chosen.candidate.tolist(), strict=True)
    )
    return list(zip(chosen.values.tolist(), used, chosen.set_aside.tolist(), strict=True))


def _first_possible(values: Floats) -> BestValues:
    """Of [candidate, step], with the best candidate first."""
    steps = np.arange(values.shape[1])
    sampled, possible = ~np.isnan(values), np.isfinite(values)
    first = sampled.argmax(axis=0)
    used = np.where(possible.any(axis=0), possible.argmax(axis=0), first)
    believed = np.where(possible[used, steps], values[used, steps], np.nan)
    return BestValues(believed, used, sampled[first, steps], np.isinf(values[first, steps]))


def agreed(field: str, values: Floats) -> Floats:
    """[report, time] to [time]: the highest possible value, unless the reports disagree."""
    low, high = RECORDED[field]
    if len(values) == 1:
        return np.where((values[0] < low) | (values[0] > high), SET_ASIDE, values[0])
    possible = np.where((low <= values) & (values <= high), values, np.nan)
    highest, lowest = np.fmax.reduce(possible), np.fmin.reduce(possible)
    agree = highest - lowest <= _AGREEMENT * (1 if field in USAGE_FIELDS else highest)
    return np.where(agree, highest, np.where(np.isnan(values).all(axis=0), np.nan, SET_ASIDE))


def agreed_offer(field: str, values: Floats) -> Floats:
    """As `agreed`, with `NO_POWER` where every report is 0 W."""
    if field != "power_watts" or values.all():
        return agreed(field, values)
    return np.where(np.fmax.reduce(np.abs(values)) == 0, NO_POWER, agreed(field, values))


def to_samples(texts: Iterable[str]) -> Floats:
    """Prometheus' values as numbers, with `SET_ASIDE` for those that are not finite.

    Exporters send NaN for a sensor that has no reading.
    """
    values = np.fromiter(map(float, texts), float)
    return np.where(np.isfinite(values), values, SET_ASIDE)
