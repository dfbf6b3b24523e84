"""The columns that a power model reads."""

from dataclasses import dataclass

import numpy as np

from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import COUNTER_PREFIX, USAGE_FIELDS
from coldaisle_models.support.arrays import Flags, Floats, Indexes

_CPU = "cpu_utilization"
_GPU = "gpu_utilization"

_TRACKING_CORRELATION = 0.9
_GLITCH_FACTOR = 100.0
"""A rate this far above a counter's 99th percentile comes from a wrap or a reset."""


@dataclass(frozen=True)
class Inputs:
    names: tuple[str, ...]
    columns: tuple[Floats, ...]
    """A [time, node] array for each name."""
    scale: Floats
    """Brings each input to about 0 to 1."""
    typical: Floats
    """[node, input]: the node's mean, else the zone's."""
    known: Flags
    """[time, node]: where enough is known to work out the power."""

    @property
    def cpu_first(self) -> bool:
        """Whether the first input is CPU utilisation, which is the one that placement varies."""
        return self.names[0] == _CPU

    @property
    def personal(self) -> Flags:
        """The inputs whose weight may differ between nodes of one hardware type.

        The others cost few watts and change with each job, so on one node their weight would
        learn which jobs happened to run there.
        """
        return np.array([name in (_CPU, _GPU) or name not in USAGE_FIELDS for name in self.names])

    @property
    def load(self) -> Floats:
        """[time, node]: how busy each node is, from 0 to about 1."""
        if self.cpu_first:
            return self.columns[0]
        shares = (np.nan_to_num(c) / s for c, s in zip(self.columns, self.scale, strict=True))
        return np.where(self.known, sum(shares) / len(self.names), np.nan)

    def at(self, steps: Indexes) -> Floats:
        """[step, node, input], with typical values in the gaps, as the runtime fills them."""
        values = np.stack([column[steps] for column in self.columns], axis=2)
        return np.where(np.isnan(values), self.typical, values)


def usage_inputs(history: History) -> Inputs | None:
    """CPU utilisation, then the other kinds, but for those that merely follow it.

    Such a one would take a part of the CPU's slope, and a pod would look cheaper than it is. A
    GPU always stays, since it draws more than the CPU that feeds it.
    """
    cpu = history.columns.get(_CPU)
    if cpu is None or np.isnan(cpu).all():
        return None
    columns = {_CPU: cpu}
    for name in USAGE_FIELDS:
        values = history.columns.get(name)
        if name == _CPU or values is None or not _varies(values):
            continue
        if name == _GPU or not _tracks(values, cpu):
            columns[name] = values
    return _inputs(columns, np.ones(len(columns)), ~np.isnan(cpu))


def counter_inputs(history: History) -> Inputs | None:
    """Every counter that varies. A step counts where a node has all that it usually has."""
    columns = {
        name: _without_glitches(values)
        for name, values in sorted(history.columns.items())
        if name.startswith(COUNTER_PREFIX) and _varies(values)
    }
    if not columns:
        return None
    present = np.array([~np.isnan(values) for values in columns.values()])
    counts = present.sum(axis=1, keepdims=True)
    usual = 2 * counts > counts.max(axis=0)
    known = present.any(axis=0) & (present | ~usual).all(axis=0)
    scale = np.array([np.nanmax(np.abs(values)) for values in columns.values()])
    return _inputs(columns, scale, known)


def _inputs(columns: dict[str, Floats], scale: Floats, known: Flags) -> Inputs:
    typical = np.stack([_node_means(values) for values in columns.values()], axis=1)
    return Inputs(tuple(columns), tuple(columns.values()), scale, typical, known)


def _node_means(values: Floats) -> Floats:
    counts, totals = (~np.isnan(values)).sum(axis=0), np.nansum(values, axis=0, dtype=float)
    return np.where(counts > 0, totals / counts.clip(min=1), totals.sum() / max(counts.sum(), 1))


def _varies(values: Floats) -> bool:
    return bool(np.fmax.reduce(values, None) > np.fmin.reduce(values, None))


def _tracks(values: Floats, cpu: Floats) -> bool:
    """Whether the two rise and fall together on each node."""
    unpaired = np.isnan(values) | np.isnan(cpu)
    paired = (np.where(unpaired, np.nan, each) for each in (values, cpu))
    ours, cpus = (np.nan_to_num(each - _node_means(each)).ravel() for each in paired)
    return bool(abs(ours @ cpus) > _TRACKING_CORRELATION * np.sqrt((ours @ ours) * (cpus @ cpus)))


def _without_glitches(rates: Floats) -> Floats:
    sizes = np.abs(rates)
    limit = _GLITCH_FACTOR * np.quantile(sizes[sizes > 0], 0.99, method="lower")
    return np.where(sizes > limit, np.nan, rates)
