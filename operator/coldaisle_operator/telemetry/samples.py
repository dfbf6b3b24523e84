"""From a node's samples to its reading, and which readings are worth a write."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from coldaisle_models.hall.readings import (
    HEARTBEAT_SECONDS,
    INTERNAL_FIELDS,
    USAGE_FIELDS,
    ZONE_FIELDS,
    Reading,
)
from coldaisle_models.hall.throttling import NEAR_THROTTLING_CELSIUS
from coldaisle_operator.sources.latest import Sample

LASTING_SAMPLES = 3


class _Tolerance(NamedTuple):
    lasting: float
    """A larger change is real once it has lasted."""
    sudden: float
    """A larger change is no noise, so it is real at once."""
    is_relative: bool = False


_AIR = _Tolerance(0.25, 1.0)  # A whole-degree sensor flickers between two values.
_LOAD = _Tolerance(0.04, 0.1)
_TOLERANCES = {
    # Memory, disk and network use jump about, and only refine a power model.
    **dict.fromkeys(USAGE_FIELDS, _Tolerance(0.1, 0.3)),
    "cpu_utilization": _LOAD,
    "gpu_utilization": _LOAD,
    "cooling_fan_speed": _LOAD,
    "inlet_celsius": _AIR,
    "supply_celsius": _AIR,
    "power_watts": _Tolerance(0.05, 0.15, is_relative=True),
}
"""Other fields wait for the next write. A cooling meter would otherwise rewrite a whole zone."""


class Due(Enum):
    """How soon a reading is to be written."""

    NOW = auto()
    IN_TURN = auto()


def to_reading(samples: Mapping[str, Sample]) -> Reading:
    """One node's samples as a Reading.

    A reading is as old as its oldest part, among those that show load or its heat.
    """
    own = [
        sample for field, sample in samples.items() if field not in (*ZONE_FIELDS, *INTERNAL_FIELDS)
    ] or samples.values()
    observed_at = min(sample.sampled_at for sample in own)
    return Reading(observed_at, **{field: sample.value for field, sample in samples.items()})


@dataclass(slots=True)
class Changes:
    """Tells one node's real changes from its sensors' noise."""

    _written: Reading | None = None
    _seen_at: float = math.nan
    _runs: dict[str, int] = field(default_factory=dict)
    """The samples in a row that were above what is written or, if negative, below it."""

    def due(self, reading: Reading, written: Reading | None, redline_celsius: float) -> Due | None:
        """How soon the reading is to be written, if at all. Call it with every reading."""
        if written is None:
            return Due.IN_TURN
        if written != self._written:
            self._written, self._runs = written, {}
        is_new, self._seen_at = reading.observed_at != self._seen_at, reading.observed_at
        is_sudden = _is_hotter(reading, written, redline_celsius)
        is_due = abs(reading.observed_at - written.observed_at) >= HEARTBEAT_SECONDS
        is_due |= _has_neared_throttling(reading, written)
        for name, tolerance in _TOLERANCES.items():
            before, after, run = getattr(written, name), getattr(reading, name), 0
            if before is None or after is None:
                is_due |= before != after
            else:
                change = round((after - before) / (before if tolerance.is_relative else 1), 6)
                is_sudden |= abs(change) > tolerance.sudden
                if abs(change) > tolerance.lasting:
                    side = 1 if change > 0 else -1
                    run = side * (max(side * self._runs.get(name, 0), 0) + is_new)
            self._runs[name] = run
            is_due |= abs(run) >= LASTING_SAMPLES
        return Due.NOW if is_sudden else Due.IN_TURN if is_due else None


def _is_hotter(reading: Reading, written: Reading, redline_celsius: float) -> bool:
    """An inlet that reaches its redline, or goes on rising there, is not taken for noise."""
    now, before = reading.inlet_celsius, written.inlet_celsius
    if now is None or now < redline_celsius:
        return False
    return before is None or before < redline_celsius or now - before > _AIR.lasting


def _has_neared_throttling(reading: Reading, written: Reading) -> bool:
    """Cooling down again waits for the next write, so a flicker costs one write more at most."""
    return any(
        (getattr(written, name) or 0) < limit <= (getattr(reading, name) or 0)
        for name, limit in NEAR_THROTTLING_CELSIUS.items()
    )
