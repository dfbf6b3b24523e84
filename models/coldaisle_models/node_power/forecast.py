"""The requests to come, from their daily and weekly pattern (a seasonal naive forecast).

Only changes are forecast, so a cluster that has grown since last week is not misjudged. Amounts
follow `AMOUNTS`.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from coldaisle_models.support.arrays import Floats, Indexes

AMOUNTS = ("cores", "memory_bytes", "gpus", "pods")

SLOT_SECONDS = 900
_DAY = 86_400 // SLOT_SECONDS
_WEEK = 7 * _DAY
SLOTS = 2 * _WEEK + 1

_NEAR_SLOTS = np.arange(-6, 7)
"""Rises at about the same time of day are taken to be alike."""
_USUAL_QUANTILE = 0.75
_SURGE_FACTOR = 2.0
"""A rise of this many times the usual is an event, which may recur at its time."""


def _unseen() -> Floats:
    return np.full((SLOTS, len(AMOUNTS)), np.nan)


@dataclass(frozen=True, eq=False)
class RequestHistory:
    """Two weeks of one kind of node, as [slots ago, amount]. NaN where nobody looked."""

    slot: int = 0
    """The number of the latest slot since 1970."""
    peaks: Floats = field(default_factory=_unseen)
    rises: Floats = field(default_factory=_unseen)
    """The most that requests rose within a boot time."""
    recent: tuple[tuple[float, Floats], ...] = ()
    """The times and the requests of the last boot time."""

    def with_requests(self, requests: Floats, now: float, boot_seconds: float) -> "RequestHistory":
        slot = int(now // SLOT_SECONDS)
        peaks, rises = (_aged(each, slot - self.slot) for each in (self.peaks, self.rises))
        past = [each for each in self.recent if 0 < now - each[0] <= boot_seconds + SLOT_SECONDS]
        # The look before the boot time counts too, as a rise is only noticed at the next one.
        recent = past[max(sum(now - at > boot_seconds for at, _ in past) - 1, 0) :]
        peaks[0] = np.fmax(peaks[0], requests)
        if recent:
            lowest = np.min([amounts for _, amounts in recent], axis=0)
            rises[0] = np.fmax(rises[0], np.maximum(requests - lowest, 0.0))
        return RequestHistory(slot, peaks, rises, (*recent, (now, requests)))

    @property
    def can_forecast(self) -> bool:
        """It has seen a day's worth."""
        return int(np.isfinite(self.rises[:, 0]).sum()) >= _DAY

    def usual_rise(self) -> Floats:
        """Over a boot time, at this time of day."""
        ago = (_DAY * np.arange(SLOTS // _DAY + 1)[:, None] + _NEAR_SLOTS).ravel()
        rises = _seen(self.rises, ago)
        if len(rises) < len(_NEAR_SLOTS) // 2:
            rises = _seen(self.rises, np.arange(SLOTS))
        return np.sort(rises, axis=0)[math.ceil(_USUAL_QUANTILE * (len(rises) - 1))]

    def surge(self, usual: Floats, now: float, seconds: float) -> Floats:
        """The largest rise in the next `seconds` that recurs daily or weekly, or else `usual`.

        One that has failed to recur is forgotten.
        """
        ahead = _slots_ahead(now, seconds)
        ago = np.array([[_DAY, _WEEK], [2 * _DAY, 2 * _WEEK]])
        rises = self.rises[ago[..., None] - ahead]
        # A surge that has just come is part of the requests already.
        rises[:, :, 0] -= np.nan_to_num(self.rises[0])
        largest = np.fmax.reduce(np.fmin.reduce(np.fmax.reduce(rises, axis=2)))
        return np.where(largest > _SURGE_FACTOR * usual, largest, usual)

    def growth(self, now: float, seconds: float) -> Floats:
        """How far requests will climb in the next `seconds`: the mean of how far they did a day,
        a week and two weeks ago."""
        ago = np.array([_DAY, _WEEK, 2 * _WEEK])[:, None]
        changes = self.peaks[ago - _slots_ahead(now, seconds)] - self.peaks[ago]
        days = np.maximum(np.isfinite(changes).sum(axis=0), 1)
        return (np.nansum(changes, axis=0) / days).max(axis=0)


def _slots_ahead(now: float, seconds: float) -> Indexes:
    return np.arange(min(int((now % SLOT_SECONDS + seconds) // SLOT_SECONDS) + 1, _DAY))


def _aged(values: Floats, slots: int) -> Floats:
    """A copy, that many slots later. A clock that was set back drops what now lies ahead."""
    aged, kept = _unseen(), max(SLOTS - abs(slots), 0)
    if slots >= 0:
        aged[SLOTS - kept :] = values[:kept]
    else:
        aged[:kept] = values[SLOTS - kept :]
    return aged


def _seen(values: Floats, ago: Indexes) -> Floats:
    rows = values[ago[(ago >= 0) & (ago < SLOTS)]]
    return rows[np.isfinite(rows[:, 0])]
