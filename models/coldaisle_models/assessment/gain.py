"""What placement would gain, and how sure that is.

A plan looks good to the model that made it, errors included. So each half of the time also makes
a plan, which the other half judges. That alone is too harsh, as those models have had half the
data. On generated halls, what is really gained lies midway between it and the whole time's claim.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from coldaisle_models.assessment.findings import Inlet, ModelError, Verdict
from coldaisle_models.assessment.load import Load
from coldaisle_models.assessment.what_if import WhatIf
from coldaisle_models.assessment.zone_rise import zone_rise
from coldaisle_models.hall.history import History
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.support.series import held, lagged
from coldaisle_models.training.inlet.score import AHEAD_SECONDS, Trial

NO_INLETS = "no node reports inlet_celsius"

_SHARED_ERROR_KELVIN = 0.05
_SHARED_ERROR_SHARE = 0.1
"""The halves share their sensors and their assumptions, so they agree more than they should."""
_NEGLIGIBLE_KELVIN = 0.2
"""No cooling unit can be set this finely."""
_ENOUGH_HOURS = 24.0
_UNSEEN_KELVIN = 0.4
_UNSEEN_SHARE = 0.6
"""On little data a model claims little, which is not the same as finding nothing. So the range
reaches higher by up to this much, in proportion to the hours that are lacking."""
_GAIN_PER_MISSED_KELVIN = 0.6
"""The gain on generated halls, for each kelvin that full load adds to the mean inlet."""
_UNEVEN_COOLING_SHARE = 0.25
"""Where the cooling answers load with colder air, some inlets get this much less of it than the
others, which a model takes for exhaust."""
_ORDINARY_EXCESS_KELVIN = 1.0
"""How far rounding, noise and the model's error can lift one of many inlets' highest readings."""


@dataclass(frozen=True)
class PlacementGain:
    model: WhatIf
    """Of the whole time."""
    kelvin: float
    range_kelvin: tuple[float, float]
    hottest_at_peak_celsius: float
    server_share_saved: float | None
    """None without meters."""
    model_error: ModelError | None
    """Of the first half's model on the second half. None if no load changed in that."""

    @property
    def verdict(self) -> Verdict:
        low, high = self.range_kelvin
        if low > 0 and self.kelvin >= _NEGLIGIBLE_KELVIN:
            return "gain"
        if high < _NEGLIGIBLE_KELVIN:
            return "nothing-to-gain"
        return "unclear"


def placement_gain(load: Load, inlets: Sequence[Inlet], policy: ZonePolicy) -> PlacementGain:
    """`inlets` has the hottest first. Too little data for either half is an error."""
    if not inlets:
        raise TooLittleDataError(NO_INLETS)
    history, watts, power = load.history, load.watts, load.power
    whole = WhatIf(history, watts, power, policy)
    middle = len(history.times) // 2
    try:
        halves = [
            WhatIf(history.during(steps), watts[steps], power, policy)
            for steps in (slice(middle), slice(middle, None))
        ]
    except TooLittleDataError as reason:
        raise TooLittleDataError(f"in one half of the time {reason}") from None

    at_mean, at_peak = whole.placed([load.mean, load.peak])
    claimed = whole.gain_kelvin(at_mean, load.mean)
    judged = [
        judge.gain_kelvin(planner.placed([load.mean])[0], load.mean)
        for planner, judge in permutations(halves)
    ]
    figures = [claimed, *judged]
    kelvin = (claimed + float(np.mean(judged))) / 2
    doubt = _SHARED_ERROR_KELVIN + _SHARED_ERROR_SHARE * abs(kelvin)
    low, high = min(figures) - doubt, max(figures) + doubt
    lacking = max(1 - len(history.times) * history.step_seconds / 3600 / _ENOUGH_HOURS, 0)
    high += lacking * (_UNSEEN_KELVIN + _UNSEEN_SHARE * max(kelvin, 0))
    mistaken, missed = _blind_spots_kelvin(whole, load)
    low, high = low - mistaken, high + missed
    # Efficient nodes can be worth a hotter inlet, but a loss within the noise is none.
    reported = kelvin if high < 0 else max(kelvin, 0.0)

    hottest = _hottest_celsius(whole, history, watts, inlets, at_peak) + max(claimed - reported, 0)
    saved = 1 - whole.watts(at_mean).sum() / whole.watts(whole.even(load.mean)).sum()
    return PlacementGain(
        model=whole,
        kelvin=reported,
        range_kelvin=(low, high),
        hottest_at_peak_celsius=hottest,
        server_share_saved=float(saved) if power else None,
        model_error=_model_error(halves[0], Trial(history, watts, middle)),
    )


def _blind_spots_kelvin(model: WhatIf, load: Load) -> tuple[float, float]:
    """How much of the gain may be the cooling's answer to load, and how much more there may be in
    heat that is too faint for the model."""
    measured = zone_rise(load.history, model.physics.lag_seconds)
    idle, full = (np.nanmean(model.rise_kelvin(model.even(share))) for share in (0.0, 1.0))
    cooled = max(-measured.kelvin - 2 * measured.error_kelvin, 0)
    faint = max(measured.kelvin + measured.error_kelvin - float(full - idle), 0)
    return (
        _UNEVEN_COOLING_SHARE * cooled * load.mean,
        min(_GAIN_PER_MISSED_KELVIN * faint, _UNSEEN_KELVIN),
    )


def _model_error(model: WhatIf, trial: Trial) -> ModelError | None:
    if not trial.cases.any():
        return None
    return ModelError(
        ahead_seconds=AHEAD_SECONDS,
        readings=int(trial.cases.sum()),
        model_kelvin=trial.error_kelvin(model.inlet),
        without_load_kelvin=trial.error_without_load_kelvin(model.inlet),
        last_reading_kelvin=trial.last_reading_error_kelvin(),
    )


def _hottest_celsius(
    model: WhatIf, history: History, watts: Floats, inlets: Sequence[Inlet], utilization: Floats
) -> float:
    """The highest reading, moved by what the model says that this load would change.

    Whatever else was in that reading, such as warm supply air or a fault, stays in the answer.
    So does a fault at another inlet, if that would then be clearly the hottest.
    """
    columns = {location.node: column for column, location in enumerate(history.locations)}
    placed = model.rise_kelvin(utilization)
    unlearned = [each.today_celsius for each in inlets if np.isnan(placed[columns[each.node]])]
    learned = [each for each in inlets if not np.isnan(placed[columns[each.node]])]
    celsius = np.array([each.today_celsius for each in learned])
    is_highest = celsius == celsius[0]

    known = held(watts)
    known = np.where(np.isnan(known), model.watts(utilization), known)
    felt = lagged(history.times, known, model.physics.lag_seconds)
    steps = np.searchsorted(history.times, [each.highest_at for each in learned])
    steps, when = np.unique(steps.clip(max=len(felt) - 1), return_inverse=True)
    then = model.physics.rise_kelvin(felt[steps])
    nodes = [columns[each.node] for each in learned]
    own_change = placed[nodes] - then[when, nodes]
    peak_change = np.nanmax(placed) - np.nanmax(then[np.unique(when[is_highest])])
    moved = celsius + own_change - _ORDINARY_EXCESS_KELVIN * ~is_highest
    return float(max(moved.max(), celsius[0] + peak_change, *unlearned))
