"""One figure from the series of a server's power supplies, of its GPUs, or of a zone's units."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from coldaisle_models.hall.readings import POSSIBLE
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.groups import grouped
from coldaisle_models.support.series import known_mean
from coldaisle_operator.sources.best_values import SET_ASIDE, Series

_TAKEN_OVER_SHARE = 0.85
"""The supplies that are left carry this much of what all did, if one was really taken out."""


class Supplies:
    """Sums supplies, and remembers how many each server has."""

    def __init__(self) -> None:
        self._last_whole: dict[Hashable, tuple[int, float]] = {}
        """How many supplies there were, and their sum."""

    def total(self, server: Hashable, supplies: Sequence[Series], least: int = 1) -> Series:
        """A supply that stands by draws nothing, and one that says NaN leaves the sum unknown.

        So does one whose series has vanished, unless the others have taken over its load.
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
