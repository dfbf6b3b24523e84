"""A zone's saving since a change: the adjusted baseline, less what the meters show."""

import math

import numpy as np

from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.support.schema import moment
from coldaisle_models.support.series import known_mean
from coldaisle_models.verification.baseline import fit_baseline
from coldaisle_models.verification.caveats import about_nodes, about_readings
from coldaisle_models.verification.comparison import Comparison, compare
from coldaisle_models.verification.findings import Caveat, Period, Point, ZoneSaving
from coldaisle_models.verification.totals import HOUR_SECONDS, Totals

_MOST_POINTS = 240
_MOST_WARMING_PER_KELVIN = 0.005
"""The share of their power that servers were seen to gain for each kelvin at their inlets."""


def zone_saving(zone: str, totals: Totals, changed_at: float) -> ZoneSaving:
    try:
        comparison = compare(totals.hours, changed_at)
    except TooLittleDataError as error:
        return without_figures(zone, str(error))
    hours, after, watts = comparison.hours, comparison.after, comparison.watts
    fleet_watts = _fleet_change_watts(comparison)
    fleet = np.outer(fleet_watts, [1, 0])
    baseline = fit_baseline(hours, after, watts - fleet, {n: hours[n] for n in comparison.drivers})
    expected = baseline.watts + fleet

    to_kwh = hours["seconds"] * after / HOUR_SECONDS / 1000
    server_kwh, cooling_kwh = to_kwh @ (expected - watts)
    saved_kwh = server_kwh + cooling_kwh
    doubt_watts = baseline.error_watts + abs(comparison.means(fleet_watts)[1])
    server_watts = comparison.means(hours["server_watts"])[1]
    unsized_shares = np.divide(totals.unsized_watts, server_watts) * (comparison.scope != "cooling")
    bounds = saved_kwh + to_kwh.sum() * (
        _assumed_watts(comparison)
        + unsized_shares * comparison.means(watts.sum(axis=1))[1]
        + np.array([-1, 1]) * doubt_watts
    )
    last = totals.hours[-1]
    all_hours = (last["start"] + last["seconds"] - changed_at) / HOUR_SECONDS
    with_gaps = bounds * all_hours / comparison.reported_hours
    missing_hours = all_hours - comparison.reported_hours
    return ZoneSaving(
        zone=zone,
        scope=comparison.scope,
        saved_kwh=saved_kwh,
        saved_kwh_range=(min(bounds[0], with_gaps[0]), max(bounds[1], with_gaps[1])),
        saved_server_kwh=None if comparison.scope == "cooling" else server_kwh,
        saved_cooling_kwh=None if comparison.scope == "servers" else cooling_kwh,
        baseline_kwh=to_kwh @ expected.sum(axis=1),
        measured_kwh=to_kwh @ watts.sum(axis=1),
        metered_share=to_kwh @ hours["metered_watts"] / (to_kwh @ hours["server_watts"]),
        baseline_error_share=baseline.scatter_share,
        before=_period(comparison, ~after),
        after=_period(comparison, after),
        caveats=(
            *about_readings(
                comparison, missing_hours, baseline.scatter_share, np.ptp(unsized_shares)
            ),
            *(about_nodes(totals.nodes) if comparison.scope != "cooling" else ()),
        ),
        points=_points(comparison, expected.sum(axis=1), changed_at),
    )


def without_figures(zone: str, reason: str) -> ZoneSaving:
    return ZoneSaving(zone=zone, caveats=(Caveat(code="too-little-data", message=reason),))


def _fleet_change_watts(comparison: Comparison) -> Floats:
    """The idle power of the servers that each hour has over the baseline's usual fleet.

    This is IPMVP's non-routine adjustment: new servers are no loss, and scrapped ones no saving.
    """
    cpus = comparison.hours["installed_cpus"]
    usual_cpus = comparison.means(cpus)[0]
    if comparison.scope == "cooling" or not usual_cpus:
        return np.zeros(len(cpus))
    return (cpus / usual_cpus - 1) * comparison.means(comparison.hours["idle_watts"])[0]


def _assumed_watts(comparison: Comparison) -> Floats:
    """How much lower and higher the saving may be for what no meter showed."""
    hours, after = comparison.hours, comparison.after
    if comparison.scope == "cooling":
        # Warmer air saves cooling, but the servers pay for it out of sight.
        before, since = (known_mean(hours["inlet_celsius"][s], axis=0) for s in (~after, after))
        share = _MOST_WARMING_PER_KELVIN * np.fmax(since - before, 0.0)
        return np.array([-share * comparison.means(hours["server_watts"])[1], 0.0])
    excess, missed = (comparison.means(hours[name]) for name in ("excess_watts", "missed_watts"))
    return np.array([-excess[0] - missed[1], missed[0] + excess[1]])


def _period(comparison: Comparison, side: Flags) -> Period:
    hours = comparison.hours[side]
    conditions = {
        name: np.average(hours[name], weights=hours["seconds"])
        if name in comparison.drivers
        else None
        for name in ("busy_cores", "busy_gpus", "outdoor_celsius")
    }
    return Period(
        start=moment(hours["start"][0]),
        end=moment(hours["start"][-1] + hours["seconds"][-1]),
        hours=hours["seconds"].sum() / HOUR_SECONDS,
        mean_watts=np.average(comparison.watts[side].sum(axis=1), weights=hours["seconds"]),
        **conditions,
    )


def _points(comparison: Comparison, expected_watts: Floats, changed_at: float) -> tuple[Point, ...]:
    hours = comparison.hours
    seconds = hours["seconds"].max() * math.ceil(len(hours) / _MOST_POINTS)
    numbers, point = np.unique((hours["start"] - changed_at) // seconds, return_inverse=True)
    measured, expected = (
        np.bincount(point, watts) / np.bincount(point)
        for watts in (comparison.watts.sum(axis=1), expected_watts)
    )
    return tuple(
        Point(
            start=moment(changed_at + n * seconds),
            seconds=seconds,
            measured_watts=m,
            baseline_watts=e,
        )
        for n, m, e in zip(numbers, measured, expected, strict=True)
    )
