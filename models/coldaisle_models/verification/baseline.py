"""What a zone would have drawn without the change: a ridge regression on the time before it."""

from typing import NamedTuple

import numpy as np

from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.series import weekly_cycles
from coldaisle_models.verification.interval import half_width
from coldaisle_models.verification.totals import Hours

DAY_SECONDS = 86_400.0

_MOST_BLOCKS = 120, 800
"""Before and after the change. Hours are averaged into blocks, so that a year costs no more."""
_PRIOR_SHARES = {1: 0.5, 2: 0.05, 3: 0.01}
"""By a term's degree: the deviation of its coefficient, as a share of the mean power. These decide
where the baseline is silent, and so widen the interval for conditions that it never met."""
_CYCLE_PRIOR_SHARE = 0.01
_WEATHER_UNIT_KELVIN = 15.0
_HINGE_KELVIN, _HINGE_SHARE = 2.0, 0.01
"""Every so many kelvin of weather, the slope may change by this share of the power per kelvin."""
_LEAST_NOISE_SHARE = 1e-4
_FORM_ERROR_SHARE = 0.001
"""Even where it fits perfectly, a regression is no better than this."""
_WEEKLY_ERROR_SHARE = 0.02
"""How much the mix of work may differ on days of the week that a short baseline has not seen."""


class Baseline(NamedTuple):
    watts: Floats
    """[hour, part], before and after the change."""
    error_watts: float
    """Half the 95% interval of the total's mean after the change, against what was measured."""
    scatter_share: float
    """The total's root mean square error in the hours before, over its mean: CV(RMSE)."""


def fit_baseline(hours: Hours, after: Flags, watts: Floats, drivers: dict[str, Floats]) -> Baseline:
    """Regress `watts` [hour, part] on `drivers`, by field of `HOUR`, and on the time of week."""
    before, total = ~after, watts.sum(axis=1)
    mean_watts = abs(total[before].mean())
    terms = _terms(hours, after, drivers) * mean_watts
    times = hours["start"] + hours["seconds"] / 2
    seconds, averaging = _blocks(times[before], hours["seconds"][before], _MOST_BLOCKS[0])
    weight = np.sqrt(seconds / seconds.mean())[:, None]
    centre, offset = (
        seconds @ (averaging @ each[before]) / seconds.sum() for each in (terms, watts)
    )
    design, targets = averaging @ terms[before] - centre, averaging @ watts[before] - offset

    # In this basis each direction has a prior of 1, and is shrunk by how little the data show it.
    left, sizes, right = np.linalg.svd(weight * design, full_matrices=False)
    noise = max(
        _noise_watts(left, sizes, weight[:, 0] * targets.sum(axis=1)),
        _LEAST_NOISE_SHARE * mean_watts,
    )
    solver = right.T * (sizes / (sizes**2 + noise**2)) @ left.T * weight.T
    fitted = offset + (terms - centre) @ (solver @ targets)

    later_seconds, later = _blocks(times[after], hours["seconds"][after], _MOST_BLOCKS[1])
    shares = later_seconds / later_seconds.sum()
    conditions = shares @ (later @ terms[after]) - centre
    influence = seconds / seconds.sum() + conditions @ solver
    unlearned = np.linalg.norm(conditions - influence @ design)
    unseen_week = max(1 - seconds.sum() / (7 * DAY_SECONDS), 0.0)
    other_share = np.hypot(_FORM_ERROR_SHARE, _WEEKLY_ERROR_SHARE * unseen_week)
    error_watts = half_width(
        np.r_[averaging @ times[before], later @ times[after]] / DAY_SECONDS,
        np.r_[seconds, later_seconds] / DAY_SECONDS,
        np.r_[influence, -shares],
        targets.sum(axis=1),
        np.c_[np.ones(len(design)), (left / weight)[:, sizes > noise][:, : len(design) // 2]],
        float(np.hypot(unlearned, other_share * mean_watts)),
    )
    scatter = np.sqrt(np.mean((total - fitted.sum(axis=1))[before] ** 2)) / mean_watts
    return Baseline(fitted, error_watts, float(scatter))


def _terms(hours: Hours, after: Flags, drivers: dict[str, Floats]) -> Floats:
    """[hour, term], each scaled by the deviation of its coefficient."""
    scaled = []
    for name, values in drivers.items():
        usual = values[~after].mean()
        is_weather = name.endswith("celsius")
        unit = _WEATHER_UNIT_KELVIN if is_weather else max(usual, values[after].mean(), 1e-9)
        scaled.append((values - usual) / unit)
    terms = [each**degree * share for each in scaled for degree, share in _PRIOR_SHARES.items()]
    terms += [a * b * _PRIOR_SHARES[2] for n, a in enumerate(scaled) for b in scaled[:n]]
    if "outdoor_celsius" in drivers:
        terms += _weather_hinges(drivers["outdoor_celsius"])

    cycles = weekly_cycles(hours["start"] + hours["seconds"] / 2) * _CYCLE_PRIOR_SHARE
    return np.array([*terms, *cycles]).T


def _weather_hinges(celsius: Floats) -> list[Floats]:
    """Changes of slope, as where an economiser gives out or a chiller cuts in. Those that only the
    later weather reaches stay unlearned, and so widen the interval."""
    middle = np.median(celsius)
    knots = np.arange(celsius.min(), celsius.max(), _HINGE_KELVIN)
    return [_HINGE_SHARE * (np.sign(at - middle) * (celsius - at)).clip(min=0) for at in knots]


def _blocks(times: Floats, seconds: Floats, most: int) -> tuple[Floats, Floats]:
    """The seconds in each block, and the matrix [block, hour] that averages its hours."""
    period = seconds.max()
    length = period * np.ceil(len(times) / most)
    block = np.unique((times - times[0] + period / 2) // length, return_inverse=True)[1]
    total = np.bincount(block, seconds).astype(float)
    averaging = np.zeros((len(total), len(times)))
    averaging[block, np.arange(len(times))] = seconds / total[block]
    return total, averaging


def _noise_watts(left: Floats, sizes: Floats, targets: Floats) -> float:
    """The residuals' deviation, by maximum marginal likelihood."""
    along = left.T @ targets
    rest, others = max(targets @ targets - along @ along, 0.0), len(targets) - len(along) - 1
    variances = (targets.var() + 1e-12) * np.logspace(-8, 0, 65)
    spread = sizes**2 + variances[:, None]
    cost = (np.log(spread) + along**2 / spread).sum(axis=1) + others * np.log(variances)
    return float(np.sqrt(variances[(cost + rest / variances).argmin()]))
