"""What the cooling draws, from its meter: a fixed part, and heat by supply air and weather.

Heat that the room stores after a raise is not taken for a saving.
"""

import numpy as np

from coldaisle_models.bundle.energy import (
    PLANT_PARAMETERS,
    RECENT_HOURS,
    NoSlope,
    PlantFit,
    PlantSummary,
)
from coldaisle_models.hall.history import History
from coldaisle_models.physics.plant import exponent_terms
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.series import equal_runs, lagged
from coldaisle_models.training.energy.regression import (
    HOUR_SECONDS,
    daily_cycle,
    estimate,
    hourly,
    posterior,
    regress,
)
from coldaisle_models.training.energy.set_points import why_not_set_freely

_KEPT_HOURS = 45 * 24
_FROZEN_HOURS = 6
_LEAST_COOLING_SHARE = 0.003
"""Of the heat. Less is a meter in kilowatts, or a plant that has stopped."""
_LEAST_HOURS = 12
_LEAST_HOURS_FOR_A_SLOPE = 36

_STORAGE_HOURS = (1.5, 4.0, 12.0)
"""After a raise, walls and floor soak up heat for hours. That passes, and is no saving."""

_PRIOR = np.array(
    [
        (0.1, 0.3),  # The fixed part, as a share of the usual heat.
        (-1.6, 1.0),  # The logarithm of the cost per watt, and then its other `exponent_terms`.
        (-0.03, 0.07),
        (0.001, 0.002),  # Gains diminish.
        (0.0, 0.0002),
        (0.0, 0.004),
        (0.03, 0.05),
        (0.0, 0.002),
        (0.0, 0.2),  # The daily cycle, where the weather is not measured.
        (0.0, 0.2),
        (0.0, 0.3),  # The curvature in heat, as of fans that draw the cube of their speed.
        *[(0.0, 0.05)] * 2,  # The heat that a kelvin's step releases around its own hour.
        *[(0.0, 0.03)] * len(_STORAGE_HOURS),
    ]
)
"""Each parameter's mean and deviation."""
_HOURS_PER_BAND, _MOST_BANDS = 10, 30
_BAND_SHARE = 0.08
"""How far cooling in one band of weather may be from the smooth curve."""
_LEAST_ERROR = 0.005
"""As a share of the cooling."""

_MOST_SLOPE_ERROR = 0.003
"""As a share of the total per kelvin. A vaguer slope says less than the name of the plant."""


def fit_plant(history: History, watts: Floats, earlier: PlantFit | None = None) -> PlantFit | None:
    """`watts` is each node's own, [time, node]. None with too few hours of `cooling_watts`."""
    hours = _hours(history, watts, earlier)
    if len(hours) < _LEAST_HOURS:
        return None
    rows = hours
    for column in (2, 3):
        is_known = ~np.isnan(rows[:, column])
        rows = rows[is_known] if is_known.sum() >= max(len(rows) / 2, _LEAST_HOURS) else rows
    fit = _fit(rows, _why_no_slope(rows))
    slope = fit.summary.saved_watts_per_kelvin
    total_watts = rows[:, 1].mean() + rows[:, 4].mean()
    if slope and (slope.high - slope.low) / 4 > _MOST_SLOPE_ERROR * total_watts:
        fit = _fit(rows, NoSlope.TOO_NOISY)
    kept = [tuple(None if np.isnan(v) else round(v, 2) for v in row) for row in hours.tolist()]
    return fit.model_copy(update={"hours": tuple(kept[-_KEPT_HOURS:])})


def _hours(history: History, watts: Floats, earlier: PlantFit | None) -> Floats:
    """[hour, column], with the columns of `Hour`."""
    rows = np.array(earlier.hours if earlier else (), float).reshape(-1, 5)
    if not len(history.times):
        return rows
    rows = rows[rows[:, 0] > history.times[-1] - _KEPT_HOURS * HOUR_SECONDS]
    if "cooling_watts" not in history.columns:
        return rows
    fields = ("supply_celsius", "outdoor_celsius", "cooling_watts")
    times, series = hourly(history.times, np.column_stack([*map(history.zone_series, fields)]))
    by_node = hourly(history.times, watts)[1]
    heat, counts = np.nansum(by_node, axis=1), (~np.isnan(by_node)).sum(axis=1)
    cooling = series[:, 2]
    is_usable = (counts >= np.median(counts) / 2) & (heat > 0) & ~_is_frozen(cooling)
    is_usable &= cooling > _LEAST_COOLING_SHARE * heat
    return np.vstack(
        [rows[rows[:, 0] < times[0]], np.column_stack([times, heat, series])[is_usable]]
    )


def _is_frozen(cooling_watts: Floats) -> Flags:
    """A meter that stands still would pass for a plant in which cold air is free."""
    frozen, lengths = np.zeros(len(cooling_watts), bool), equal_runs(cooling_watts.round(3))[2]
    frozen[~np.isnan(cooling_watts)] = np.repeat(lengths >= _FROZEN_HOURS, lengths)
    return frozen


def _why_no_slope(rows: Floats) -> NoSlope | None:
    times, heat, supply, outdoor, _ = rows.T
    too_few = NoSlope.TOO_NOISY if len(rows) < _LEAST_HOURS_FOR_A_SLOPE else None
    return why_not_set_freely(times, heat, supply, outdoor) or too_few


def _fit(rows: Floats, no_slope: NoSlope | None) -> PlantFit:
    times, heat, supply, outdoor, cooling = rows.T
    usual_heat, has_weather = heat.mean(), not np.isnan(outdoor).any()
    warmer = np.zeros(len(rows)) if no_slope else supply - supply.mean()
    weather = np.nan_to_num(outdoor - outdoor.mean())
    load = heat / usual_heat
    curvature = (load - 1) ** 2 - load.var()
    cycle = daily_cycle(times) * (not has_weather)
    terms = np.column_stack([exponent_terms(warmer, weather), cycle, curvature])
    stored, bands = _stored_kelvin(times, warmer), _weather_bands(weather)
    ends = [1, 1 + terms.shape[1], len(_PRIOR)]

    def predict(parameters: Floats) -> Floats:
        fixed, weights, conductances, levels = np.split(parameters, ends)
        return fixed + (load + stored @ conductances) * np.exp(terms @ weights) + bands @ levels

    observed = cooling / usual_heat
    beliefs = np.vstack([_PRIOR, *[(0.0, _BAND_SHARE * observed.mean())] * bands.shape[1]])
    prior = beliefs[:, 0], np.diag(beliefs[:, 1] ** 2)
    least_error = _LEAST_ERROR * float(np.median(observed))
    mean, covariance = regress(times, observed, predict, prior, least_error)
    belief = posterior(mean, covariance, PLANT_PARAMETERS)
    recent = np.quantile(weather[-RECENT_HOURS:], np.linspace(0.02, 0.98, 25))
    usual_supply = None if np.isnan(supply).any() else float(supply.mean())
    return PlantFit(
        summary=_summary(mean, covariance, rows, recent, no_slope),
        posterior=belief,
        usual_heat_watts=usual_heat,
        usual_supply_celsius=usual_supply,
        weather_kelvin=recent.round(2).tolist(),
    )


def _stored_kelvin(times: Floats, supply: Floats) -> Floats:
    """How much warmer than the air the room's masses are, [hour, mass]."""
    masses = [lagged(times, supply, hours * HOUR_SECONDS) - supply for hours in _STORAGE_HOURS]
    around = [np.diff(supply, prepend=supply[0]), np.diff(supply, append=supply[-1])]
    return np.column_stack([*around, *masses])


def _weather_bands(weather: Floats) -> Floats:
    """A piecewise linear basis [hour, knot] whose mean is 0, for towers and chillers that cut in
    at some outdoor temperature."""
    count = min(len(weather) // _HOURS_PER_BAND, _MOST_BANDS)
    knots = np.unique(np.quantile(weather, np.linspace(0, 1, count + 1)))
    bands = np.column_stack([np.interp(weather, knots, each) for each in np.eye(len(knots))])
    return bands - bands.mean(axis=0)


def _summary(
    mean: Floats, covariance: Floats, rows: Floats, weather: Floats, no_slope: NoSlope | None
) -> PlantSummary:
    usual_heat, weights = rows[:, 1].mean(), slice(1, PLANT_PARAMETERS)

    def per_watt(warmer_kelvin: float) -> Floats:
        """Its value, and then its gradient."""
        terms = exponent_terms(np.array(warmer_kelvin), weather)
        each = np.exp(terms @ mean[weights])
        return np.append(each.mean(), each @ terms / len(each))

    def spread(figure: Floats) -> tuple[float, float]:
        return figure[0], float(np.sqrt(figure[1:] @ covariance[weights, weights] @ figure[1:]))

    saved = estimate(*spread(usual_heat * (per_watt(-0.5) - per_watt(0.5))), 0)
    return PlantSummary(
        hours=len(rows),
        fixed_watts=estimate(usual_heat * mean[0], usual_heat * np.sqrt(covariance[0, 0]), 0),
        watts_per_server_watt=estimate(*spread(per_watt(0.0)), 3),
        saved_watts_per_kelvin=None if no_slope else saved,
        no_slope_reason=no_slope,
    )
