"""Which meters and conditions the two sides of a change have in common."""

from dataclasses import dataclass

import numpy as np

from coldaisle_models.hall.meters import LEAST_COOLING_SHARE
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.verification.findings import Scope
from coldaisle_models.verification.totals import HOUR_SECONDS, Hours

_LEAST_BASELINE_HOURS = 12
_LEAST_KNOWN_SHARE = 0.5


@dataclass(frozen=True)
class Comparison:
    """The hours in which all that is compared is known. Arrays follow them."""

    scope: Scope
    hours: Hours
    after: Flags
    drivers: tuple[str, ...]
    """The fields of `hours` that the baseline is adjusted for."""

    @property
    def watts(self) -> Floats:
        """[hour, servers and cooling]. A part outside the scope is 0."""
        servers = self.hours["server_watts"] * (self.scope != "cooling")
        return np.c_[
            servers, np.nan_to_num(self.hours["cooling_watts"]) * (self.scope != "servers")
        ]

    @property
    def reported_hours(self) -> float:
        return float(self.hours["seconds"][self.after].sum()) / HOUR_SECONDS

    def means(self, values: Floats) -> tuple[float, float]:
        """Over the time before the change, and over that after it."""
        before, after = (
            float(np.average(values[side], weights=self.hours["seconds"][side]))
            for side in (~self.after, self.after)
        )
        return before, after


def compare(hours: Hours, changed_at: float) -> Comparison:
    """The widest scope that the readings allow. Raises TooLittleDataError if there is none."""
    if not len(hours):
        raise TooLittleDataError("There are no readings of power or load.")
    hours = hours[hours["metered_watts"] > 0]
    if not len(hours):
        raise TooLittleDataError("No server has a working power meter.")
    # A stored hour may straddle a time of change that has since been moved.
    hours = hours[
        (hours["start"] >= changed_at) | (hours["start"] + hours["seconds"] <= changed_at)
    ]
    after = hours["start"] >= changed_at
    _check_length(after)

    def is_usual(flags: Flags) -> bool:
        return all(flags[side].mean() >= _LEAST_KNOWN_SHARE for side in (after, ~after))

    with_work = hours["share_with_load"] >= _LEAST_KNOWN_SHARE
    with_cooling = hours["cooling_watts"] > LEAST_COOLING_SHARE * hours["server_watts"]
    scope: Scope
    if is_usual(with_work & with_cooling):
        scope, kept, drivers = "facility", with_work & with_cooling, ["busy_cores"]
    elif is_usual(with_work):
        scope, kept, drivers = "servers", with_work, ["busy_cores"]
    elif is_usual(with_cooling):
        scope, kept, drivers = "cooling", with_cooling, ["server_watts"]
    else:
        raise TooLittleDataError(
            "Most servers lack cpu_utilization on one side of the change or both, so a saving "
            "cannot be told from less work."
        )
    if scope != "cooling" and hours["busy_gpus"].any():
        drivers.append("busy_gpus")
    if is_usual(with_weather := kept & ~np.isnan(hours["outdoor_celsius"])):
        kept = with_weather
        drivers.append("outdoor_celsius")
    _check_length(after[kept])
    return Comparison(scope, hours[kept], after[kept], tuple(drivers))


def _check_length(after: Flags) -> None:
    if (count := int((~after).sum())) < _LEAST_BASELINE_HOURS:
        raise TooLittleDataError(
            f"The baseline is too short: it needs readings in at least {_LEAST_BASELINE_HOURS} "
            f"different hours before the change, and has {count}. Two weeks are best."
        )
    if not after.any():
        raise TooLittleDataError("There are no readings after the change.")
