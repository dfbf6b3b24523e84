"""One figure from the series of a server's power supplies, of its GPUs, or of a zone's units.

A sum of power supplies is unknown while one says NaN, or when one vanishes and the others have not
taken over its load.
"""

import re
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from coldaisle_models.hall.readings import POSSIBLE
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.groups import grouped
from coldaisle_models.support.series import known_mean
from coldaisle_operator.sources.best_values import SET_ASIDE, Series, agreed

_TAKEN_OVER_SHARE = 0.85
"""The supplies that are left carry this much of what all did, if one was really taken out."""
_NEW_METER_STEPS = 10
"""For a shorter time, one more series is the same meter from its exporter's next pod."""


class Supplies:
    """Sums supplies, and remembers how many each server has."""

    def __init__(self) -> None:
        self._last_whole: dict[Hashable, tuple[int, float]] = {}
        """How many supplies there were, and their sum."""

    def total(self, server: Hashable, supplies: Sequence[Series], least: int = 1) -> Series:
        """The sum of a server's supplies at each step.

        A supply that stands by draws nothing, and one that says NaN leaves the sum unknown. So does
        one whose series has vanished, unless the others have taken over its load.
        """
        values = np.array([each.values for each in supplies])
        counts, totals = (~np.isnan(values)).sum(axis=0), working_total(supplies).values
        fitted, watts = self._last_whole.get(server, (0, 0.0))
        for step, (count, total) in enumerate(zip(counts.tolist(), totals.tolist(), strict=True)):
            if count >= least and (count >= fitted or SET_ASIDE > total >= watts):
                fitted = count
                watts = _TAKEN_OVER_SHARE * total if 0 < total < SET_ASIDE else watts or SET_ASIDE
            elif count:
                totals[step] = SET_ASIDE
        self._last_whole[server] = fitted, watts
        return supplies[0]._replace(values=totals)


class CoolingMeters:
    """Sums the meters of a zone's cooling, and remembers how many each zone has.

    While one is silent the sum is unknown, or a failed meter would pass for a saving.
    """

    def __init__(self) -> None:
        self._counts: dict[Hashable, tuple[int, int]] = {}
        """How many meters there are, and for how many steps more than that have answered."""

    def total(self, zone: Hashable, meters: Sequence[Series]) -> Floats:
        """The sum of a zone's meters, [time]. One that several replicas report counts once."""
        reports = grouped(meters, lambda series: without_replica(series.labels)).values()
        once = [own[0]._replace(values=np.fmax.reduce([s.values for s in own])) for own in reports]
        totals = working_total(once).values
        counts = np.sum([~np.isnan(each.values) for each in once], axis=0)
        fitted, surplus_steps = self._counts.get(zone, (0, 0))
        for step, count in enumerate(counts.tolist()):
            surplus_steps = surplus_steps + 1 if count > fitted else 0
            if not fitted or surplus_steps >= _NEW_METER_STEPS:
                fitted, surplus_steps = count, 0
            if count and count != fitted:
                totals[step] = SET_ASIDE
        self._counts[zone] = fitted, surplus_steps
        return agreed("cooling_watts", totals[None])


def without_replica(labels: Mapping[str, str]) -> frozenset[tuple[str, str]]:
    return frozenset(pair for pair in labels.items() if not pair[0].strip("_").endswith("replica"))


def working_total(supplies: Sequence[Series]) -> Series:
    """The sum of the supplies that have a sample."""
    values = np.array([each.values for each in supplies])
    total = np.nansum(np.where(values < 0, SET_ASIDE, values), axis=0)
    return supplies[0]._replace(values=np.where(np.isnan(values).all(axis=0), np.nan, total))


def gpu_mean(own: Sequence[Series]) -> Series:
    """The mean of a node's GPUs. A GPU's MIG partitions count by their compute slices."""
    gpus = []
    for parts in grouped(own, lambda series: series.labels.get("gpu", "")).values():
        values = np.array([each.values for each in parts])
        values = np.where((values < 0) | (values > 1), SET_ASIDE, values)
        slices = np.array([[_slices(each)] for each in parts])
        present = np.where(np.isnan(values), np.nan, slices)
        gpus.append(known_mean(values * slices, axis=0) / known_mean(present, axis=0))
    return own[0]._replace(values=known_mean(np.array(gpus), axis=0))


def unit_mean(field: str, values: Floats) -> Floats:
    """[cooling unit, time] to [time]: the mean of the possible values, as the units' air mixes."""
    low, high = POSSIBLE[field]
    mean = known_mean(np.where((low <= values) & (values <= high), values, np.nan), axis=0)
    return np.where(np.isnan(mean) & ~np.isnan(values).all(axis=0), SET_ASIDE, mean)


def _slices(series: Series) -> int:
    """3 for the profile `3g.40gb`."""
    found = re.search(r"([1-9])g\.", series.labels.get("GPU_I_PROFILE", ""))
    return int(found[1]) if found else 1
