"""Inlet sensors that answered throughout a history, but did not measure."""

import numpy as np

from coldaisle_models.history import History

_MOVED_KELVIN = 2.0
"""Rounding alone moves a whole-degree reading by 1 K, and in calm air it may not move at all."""


def frozen_inlets(history: History) -> tuple[str, ...]:
    """The nodes whose inlet never changed while most others did."""
    celsius = history.columns.get("inlet_celsius")
    if celsius is None or not len(celsius):
        return ()
    enough = np.flatnonzero(np.isfinite(celsius).sum(axis=0) >= len(celsius) / 2)
    spans = (np.fmax.reduce(celsius) - np.fmin.reduce(celsius))[enough]
    if not len(enough) or np.median(spans) < _MOVED_KELVIN:
        return ()
    return tuple(sorted(history.locations[node].node for node in enough[spans == 0]))


def without_frozen_inlets(history: History) -> History:
    """From those, a model would learn that no load can warm them."""
    frozen = set(frozen_inlets(history))
    if not frozen:
        return history
    is_frozen = [location.node in frozen for location in history.locations]
    celsius = np.where(is_frozen, np.nan, history.columns["inlet_celsius"])
    return history.with_column("inlet_celsius", celsius)
