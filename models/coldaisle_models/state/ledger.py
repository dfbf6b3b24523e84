"""The load that readings do not show yet.

A pod counts in full until its containers start. It then fades from the CPU reading over two minutes
and from the inlets with their learned lag, by the time at which each reading was sampled. A pod
that leaves fades out in the same way.
"""

import math
from dataclasses import dataclass

from coldaisle_models.hall.readings import Reading
from coldaisle_models.state.demand import Demand

CPU_CATCH_UP_SECONDS = 120.0
"""CPU use is a rate over a window, so a change takes about this long to show in full."""

_FORGOTTEN_AFTER_LAGS = 6


@dataclass(frozen=True, slots=True)
class Change:
    """Load that came to a node, or left it."""

    demand: Demand
    """Negative for load that left."""
    at: float | None = None
    """When the containers started or stopped. None until they have started."""

    def unseen_by_use(self, observed_at: float) -> float:
        """The share of it that a CPU or GPU reading sampled at that time lacks."""
        return max(0.0, 1 - self._age(observed_at) / CPU_CATCH_UP_SECONDS)

    def unseen_by_inlets(self, observed_at: float, lag_seconds: float) -> float:
        """The share of its heat that an inlet reading sampled at that time lacks."""
        return math.exp(-self._age(observed_at) / lag_seconds)

    def has_faded(self, observed_at: float, lag_seconds: float) -> bool:
        return self._age(observed_at) > max(
            CPU_CATCH_UP_SECONDS, _FORGOTTEN_AFTER_LAGS * lag_seconds
        )

    def _age(self, observed_at: float) -> float:
        return 0.0 if self.at is None else max(0.0, observed_at - self.at)


def seen_until(reading: Reading | None, now: float) -> float:
    """The time against which a node's changes fade. Without a fresh reading, that is now."""
    return min(reading.observed_at, now) if reading and reading.is_fresh(now) else now
