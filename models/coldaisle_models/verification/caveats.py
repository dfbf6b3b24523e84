"""What a reader must know before trusting a saving."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from coldaisle_models.support.text import counted, some_of
from coldaisle_models.verification.comparison import Comparison
from coldaisle_models.verification.findings import Caveat, CaveatCode
from coldaisle_models.verification.totals import HOUR_SECONDS

_WEEK_HOURS = 0.95 * 7 * 24
"""A week's readings may have a few gaps."""
_POOR_FIT_SHARE = 0.2
"""ASHRAE Guideline 14 asks for a CV(RMSE) of 20 to 30%."""
_NEAR_SHARE, _NEAR_KELVIN = 0.1, 2.0
"""Conditions this far outside those of the baseline still count as covered."""
_RARE_SHARE = 0.05
_NOTABLE_SHARE = 0.01
_DRIVERS = {
    "busy_cores": ("the work", "busy cores"),
    "busy_gpus": ("the GPUs' work", "busy GPUs"),
    "server_watts": ("the servers' heat", "W"),
    "outdoor_celsius": ("the weather", "°C"),
}
_ABOUT_NODES: dict[str, tuple[CaveatCode, str]] = {
    "unmetered": (
        "unmetered-nodes",
        "worked without a working meter. Power curves stand in, so that is no saving",
    ),
    "off": (
        "silent-nodes-off",
        "fell silent once emptied of work. That counts as switched off, at an assumed standby "
        "power. Leave out the readings of any that were removed for another reason",
    ),
    "unexplained": (
        "silent-nodes-running",
        "fell silent with no sign of being switched off. That counts as running, and the range "
        "allows for either",
    ),
    "absent": (
        "fleet-changed",
        "came late, or left before the change. The baseline is adjusted by their idle power",
    ),
}


def about_readings(
    comparison: Comparison, missing_hours: float, scatter_share: float, unsized_share: float
) -> Iterator[Caveat]:
    hours, after = comparison.hours, comparison.after
    if comparison.scope == "servers":
        yield Caveat(
            code="no-cooling-meter",
            message="This covers the servers alone, as there is no usable cooling meter "
            "on both sides of the change. That takes cooling_watts, in watts, with one figure "
            "for all the nodes of a zone.",
        )
    elif comparison.scope == "cooling":
        yield Caveat(
            code="no-work",
            message="This covers the cooling alone, for the same heat. The servers' work "
            "(cpu_utilization) is not known, so their own power cannot be judged.",
        )
    if comparison.scope != "servers" and "outdoor_celsius" not in comparison.drivers:
        yield Caveat(
            code="no-weather",
            message="The weather (outdoor_celsius) is not known on both sides of the change, so "
            "cooler days may pass for a saving.",
        )
    if (baseline_hours := hours["seconds"][~after].sum() / HOUR_SECONDS) < _WEEK_HOURS:
        yield Caveat(
            code="short-baseline",
            message=f"The baseline is too short to rely on: it has {baseline_hours:,.0f} hours of "
            "readings, and needs a week to show the weekly pattern. Two weeks are best.",
        )
    if comparison.reported_hours < _WEEK_HOURS:
        yield Caveat(
            code="short-reporting-period",
            message="There is less than a week of readings since the change.",
        )
    yield from _uncovered(comparison)
    if scatter_share > _POOR_FIT_SHARE:
        yield Caveat(
            code="poor-fit",
            message=f"The baseline fits poorly: a typical hour is {scatter_share:.0%} off.",
        )
    if unsized_share > _NOTABLE_SHARE:
        yield Caveat(
            code="unknown-sizes",
            message="Work moved between nodes whose sizes had to be learned, which widens the "
            "range. Give their cpus and gpus in the topology.",
        )
    if missing_hours >= 1:
        yield Caveat(
            code="gaps",
            message=f"No saving is counted for {counted(round(missing_hours), 'hour')} without "
            "readings since the change. The range allows for that time.",
        )


def about_nodes(nodes: Mapping[str, Sequence[str]]) -> Iterator[Caveat]:
    for kind, (code, words) in _ABOUT_NODES.items():
        if names := nodes.get(kind):
            message = f"{counted(len(names), 'node')} ({some_of(names)}) {words}."
            yield Caveat(code=code, message=message)


def _uncovered(comparison: Comparison) -> Iterator[Caveat]:
    for name in comparison.drivers:
        before, after = (comparison.hours[name][s] for s in (~comparison.after, comparison.after))
        low, high = before.min(), before.max()
        near = _NEAR_KELVIN if name == "outdoor_celsius" else _NEAR_SHARE * before.mean()
        if (share := np.mean((after < low - near) | (after > high + near))) > _RARE_SHARE:
            what, unit = _DRIVERS[name]
            yield Caveat(
                code="outside-baseline",
                message=f"The baseline does not cover {what} in {share:.0%} of the later hours: "
                f"it had {low:z,.0f} to {high:z,.0f} {unit}, and they had {after.min():z,.0f} to "
                f"{after.max():z,.0f}. Those hours are extrapolated, which widens the range.",
            )
