"""The contest between power methods."""

from collections.abc import Sequence

import numpy as np

from coldaisle_models.bundle.manifest import Contest, Score
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.training.power.fit import Fitter
from coldaisle_models.training.power.methods import LINEAR, METHODS
from coldaisle_models.training.power.samples import Samples
from coldaisle_models.training.power.shrink import medians

_CLEAR_LEAD = 0.05
"""The share of its error by which a method must be beaten to lose to a less simple one."""
_NEGLIGIBLE_ERROR_SHARE = 1e-3
_WILD_READING_FACTOR = 10.0
"""A reading this far above its meter's median would add one large error to every method's."""
_BLOCKS = 20
_FOLDS = 4


def hold_contest(samples: Samples, later: Flags, forced: str | None) -> Contest:
    """Score every method on steps that it was not fitted to: the `later` ones, if they can tell."""
    folds = _block_folds(len(later)) if _mostly_new(samples, later) else [later]
    trials = [trial for fold in folds if (trial := _trial(samples, fold)) is not None]
    if not trials:
        return Contest(method=forced or LINEAR)
    measured, baseline, *answers = np.concatenate(trials, axis=1)
    scores = [_score(*entry, measured) for entry in zip(METHODS, answers, strict=True)]
    return Contest(
        method=forced or _simplest_good(scores, float(measured.mean())),
        scores=tuple(scores),
        baseline=_score("median power", baseline, measured),
    )


def _score(method: str, predicted_watts: Floats, measured_watts: Floats) -> Score:
    errors = np.abs(predicted_watts - measured_watts)
    relative = errors / measured_watts.clip(min=1)
    return Score(method=method, error=float(errors.mean()), relative_error=float(relative.mean()))


def _trial(samples: Samples, held_out: Flags) -> Floats | None:
    """Rows of watts for the held-out samples: the meter's, the baseline's, then each method's."""
    taught, unseen = samples.during(~held_out), samples.during(held_out)
    judged = unseen.known & taught.known.any(axis=1, keepdims=True)
    judged &= unseen.watts <= _WILD_READING_FACTOR * medians(samples, samples.watts)[:, None]
    if not judged.any():
        return None
    baseline = np.broadcast_to(medians(taught, taught.watts)[:, None], judged.shape)
    fitter, inputs = Fitter(taught), unseen.inputs.transpose(1, 0, 2)
    answers = (unseen.per_meter(fitter.fit(method).watts(inputs).T) for method in METHODS)
    return np.array([watts[judged] for watts in (unseen.watts, baseline, *answers)])


def _mostly_new(samples: Samples, later: Flags) -> bool:
    """Whether most later loads are outside the earlier range, as in a calibration run.

    There all methods go on along the same straight line, so that time cannot tell them apart.
    """
    taught, unseen = samples.during(~later), samples.during(later)
    if not (taught.known.any() and unseen.known.any()):
        return False
    low, high = taught.input_range()
    inputs = unseen.known_inputs()
    outside = ((inputs < low) | (inputs > high)) & samples.personal
    return bool(outside.any(axis=1).mean() > 0.5)


def _block_folds(count: int) -> list[Flags]:
    """Blocks of time that take turns. The two end steps are never held out: they span the range."""
    steps = np.arange(count)
    inner = (steps > 0) & (steps < count - 1)
    blocks = steps * min(_BLOCKS, count) // count
    return [inner & (blocks % _FOLDS == fold) for fold in range(_FOLDS)]


def _simplest_good(scores: Sequence[Score], usual_watts: float) -> str:
    """A needless bend in a curve misleads placement more than it shows in the error."""
    best = min(each.error for each in scores)
    good = max(best / (1 - _CLEAR_LEAD), best + _NEGLIGIBLE_ERROR_SHARE * usual_watts)
    return next(each.method for each in scores if each.error <= good)
