"""Keeping a zone's models in step with a hall that changes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.history import History, StaleSpan
from coldaisle_models.hall.topology import fingerprint
from coldaisle_models.training.drift import check_fit

_FITS_AGAIN_SHARE = 0.5
"""On the changed inlets, an earlier model's error must be below this share of the current one's."""


@dataclass(frozen=True)
class Kept:
    """A published version."""

    bundle: Bundle
    stale: tuple[StaleSpan, ...] = ()


def find_changes(current: Kept, history: History) -> dict[str, float]:
    """The inlets that `current` no longer describes, and since when."""
    before = {each.node: each for each in current.bundle.manifest.locations}
    moved = [
        each.node
        for each in history.locations
        if each.node in before and each.has_moved_from(before[each.node])
    ]
    if 2 * len(moved) > len(history.locations):
        moved = []  # Most of a zone is renamed, not carried about.
    # A move that the readings do not show yet may have happened a moment ago.
    changes = dict.fromkeys(moved, float(history.times[-1]))
    # Readings from before the last change do not fit either, and would date this one too early.
    drifted = check_fit(ZoneModel(current.bundle), without_stale(history, current.stale)).drifted
    return changes | {node: drift.since for node, drift in drifted.items()}


def find_reusable(
    current: Bundle, earlier: Mapping[str, Kept], changes: Mapping[str, float], history: History
) -> tuple[str, tuple[StaleSpan, ...]] | None:
    """The earlier version that best fits the hall as it is now, and what is stale for it."""
    if not (changes and earlier):
        return None

    def error_kelvin(errors: Mapping[str, float]) -> float:
        return sum(errors.get(node, np.inf) for node in changes)

    bar = _FITS_AGAIN_SHARE * error_kelvin(check_fit(ZoneModel(current), history).error_kelvin)
    fitting = []
    for version, kept in earlier.items():
        if fingerprint(kept.bundle.manifest.locations) == fingerprint(history.locations):
            fit = check_fit(ZoneModel(kept.bundle), history)
            if not fit.drifted and (error := error_kelvin(fit.error_kelvin)) < bar:
                fitting.append((error, version))
    if not fitting:
        return None
    _, version = min(fitting)
    kept = earlier[version]
    # What it learned from is good again. Only the time in between is not.
    between = StaleSpan(
        inlets=tuple(sorted(changes)),
        since=kept.bundle.manifest.trained_until,
        until=max(changes.values()),
    )
    return version, (*_unexpired(kept.stale, history), between)


def with_changes(
    stale: Sequence[StaleSpan], changes: Mapping[str, float], history: History
) -> tuple[StaleSpan, ...]:
    """Everything that an inlet read before it changed is stale."""
    rest = (
        span.model_copy(update={"inlets": tuple(n for n in span.inlets if n not in changes)})
        for span in _unexpired(stale, history)
    )
    added = (
        StaleSpan(inlets=tuple(sorted(n for n in changes if changes[n] == at)), until=at)
        for at in sorted(set(changes.values()))
    )
    return (*(span for span in rest if span.inlets), *added)


def without_stale(history: History, stale: Iterable[StaleSpan]) -> History:
    """Only inlet readings go. The nodes' power still teaches what heats the other inlets."""
    if "inlet_celsius" not in history.columns:
        return history
    inlets = history.columns["inlet_celsius"].copy()
    names = [location.node for location in history.locations]
    for span in stale:
        steps = (history.times > (span.since or -np.inf)) & (history.times <= span.until)
        inlets[np.ix_(steps, np.isin(names, span.inlets))] = np.nan
    return history.with_column("inlet_celsius", inlets)


def _unexpired(stale: Iterable[StaleSpan], history: History) -> list[StaleSpan]:
    return [span for span in stale if span.until >= history.times[0]]
