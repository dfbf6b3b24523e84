"""Whether Coldaisle finds the supply air of least total power, on physics that it is not told."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from coldaisle_lab import datasets
from coldaisle_lab.bench.savings.plants import STATED
from coldaisle_lab.bench.support.row import Row, UnavailableError, at_most, need
from coldaisle_lab.facility import energyplus
from coldaisle_lab.facility.energyplus import SAN_FRANCISCO, EnergyPlusSite
from coldaisle_lab.facility.learner import Learner
from coldaisle_lab.facility.site import STEP_SECONDS, LabSite, Measured, Site, as_history, times_of
from coldaisle_lab.halls import (
    PLANTS,
    SERVERS,
    Plant,
    Servers,
    Shape,
    generate_hall,
    varied_set_points,
)
from coldaisle_lab.halls.files import as_rows
from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.findings import ZoneAssessment
from coldaisle_models.assessment.zone import assess_zone
from coldaisle_models.policy.advice import AdvicePolicy
from coldaisle_models.policy.cooling import Cooling
from coldaisle_models.policy.cooling import Plant as Stated
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.training.zone import train_zone

_FIXED_CELSIUS = 18.0
_POLICY = ZonePolicy(fixed_supply_celsius=_FIXED_CELSIUS)
_VARIED_DAYS, _PROBE_DAYS, _ADVISED_DAYS = 12, 14, 4
_SHAPE = Shape(racks=(4,), recirculation_kelvin=2.5)
_WITHIN, _MOST_EXTRA = 0.003, 0.001
_UNTUNED_SEED, _UNTUNED_SITES = 4400, 6
_QUANAH_WATTS_PER_KELVIN = (0.35, 0.56)
"""From spells in which a busy node's load and memory stood still."""

_RANGES = {
    "fixed-water": ((0.05, 0.3), (2.4, 6), (0, 0.005), (0, 0.03)),
    "chiller": ((0.05, 0.2), (3, 6), (0.005, 0.04), (0, 0.04)),
    "economiser": ((0.03, 0.06), (3.5, 12), (0.08, 0.15), (0.02, 0.1)),
}
"""Of each plant's first four fields."""

Case = tuple[str, Site, Stated]


def run(shared: Path) -> Iterator[Row]:
    yield from measured_rows(shared)
    for case in [*lab_cases(), *untuned_cases()]:
        yield from rows(*case)
    if not energyplus.FOLDER.is_dir():
        raise UnavailableError("EnergyPlus is missing: run `make energyplus`")
    yield referee_row()
    for case in energyplus_cases():
        yield from rows(*case)


def lab_cases() -> Iterator[Case]:
    for seed, (name, plant) in enumerate(PLANTS.items()):
        hall = replace(generate_hall(seed, _SHAPE), servers=SERVERS["typical"], plant=plant)
        yield name, LabSite(hall, seed), STATED[name]


def untuned_cases(first_seed: int = _UNTUNED_SEED) -> Iterator[Case]:
    for number in range(_UNTUNED_SITES):
        seed, name = first_seed + number, list(_RANGES)[number % len(_RANGES)]
        uniform = np.random.default_rng(seed).uniform
        plant = replace(
            Plant(*(uniform(*each) for each in _RANGES[name])),
            flat_above_celsius=PLANTS[name].flat_above_celsius,
        )
        servers = Servers(uniform(0.001, 0.002), uniform(0.02, 0.06), uniform(20, 25))
        hall = replace(generate_hall(seed, _SHAPE), servers=servers, plant=plant)
        yield f"random {name} {seed}", LabSite(hall, seed), STATED[name]


def energyplus_cases() -> Iterator[Case]:
    for site, stated in (
        (EnergyPlusSite("fixed water", 4), Stated.FIXED_WATER),
        (EnergyPlusSite("reset water", 7), Stated.CHILLER),
        (EnergyPlusSite("economiser", 5), Stated.ECONOMISER),
        (EnergyPlusSite("direct expansion", 10, seed=1), Stated.FIXED_WATER),
        (EnergyPlusSite("economiser", 9, SAN_FRANCISCO, seed=2), Stated.ECONOMISER),
        (EnergyPlusSite("economiser", 1, seed=3), Stated.ECONOMISER),
    ):
        yield f"EnergyPlus, {site.kind}, month {site.month}", site, stated


def referee_row() -> Row:
    """The other rows mean nothing unless EnergyPlus obeys a set point in the middle of a run."""
    noon, step_kelvin = times_of(1).mean(), 5.0
    site = EnergyPlusSite("economiser", 5)
    inlets = site.run(1, 16.0, lambda now, _: 16.0 + step_kelvin * (now > noon)).hottest_celsius
    error_kelvin = abs(inlets[-1] - inlets[len(inlets) // 2 - 1] - step_kelvin)
    return at_most("EnergyPlus: inlets off a step of the set point", error_kelvin, 0.5, "{:.2f} K")


def rows(name: str, site: Site, stated: Stated) -> Iterator[Row]:
    yield assessed_row(name, site)
    yield from probed_rows(name, site)
    yield from advised_rows(name, site, stated)


def assessed(site: Site) -> ZoneAssessment:
    """After days of set points between 15 and 21 °C."""
    times, recorded = times_of(_VARIED_DAYS), list[tuple[float, Measured]]()
    set_points = varied_set_points(15, 21)(times)

    def control(now: float, measured: Measured) -> float:
        recorded.append((now, measured))
        return float(set_points[len(recorded) - 1])

    site.run(_VARIED_DAYS, set_points[0], control)
    frame = as_rows(as_history(site.locations, recorded))
    return assess_zone(frame, site.locations, ZonePolicy(), Assumptions())


def assessed_row(name: str, site: Site) -> Row:
    zone = assessed(site)
    assert zone.supply_celsius
    best, limit = zone.best_supply_celsius, zone.supply_celsius + (zone.supply_headroom_kelvin or 0)
    if best:
        # This is as the supply sensor reads, which need not be as the set point is.
        offset = _sensor_offset_kelvin(site)
        best, limit = best - offset, limit - offset
    return _regret_row(f"{name}: assess, over the least", site, _VARIED_DAYS, best, limit)


def probed_rows(name: str, site: Site) -> Iterator[Row]:
    learner = Learner(
        site.locations, _POLICY.model_copy(update={"advice": AdvicePolicy(probe=True)})
    )
    trace = site.run(_PROBE_DAYS, _FIXED_CELSIUS, learner)
    advice = learner.advice_state.advice
    last_day = float(np.mean(learner.set_points[-len(times_of(1)) :]))
    limit = advice.safe_supply_celsius if advice else _FIXED_CELSIUS
    yield _regret_row(f"{name}: probe, over the least", site, _PROBE_DAYS, last_day, limit)
    minutes = (trace.hottest_celsius > _POLICY.redline_celsius).sum() * STEP_SECONDS / 60
    saved = (
        1 - trace.total_watts.sum() / site.held_at(_PROBE_DAYS, _FIXED_CELSIUS).total_watts.sum()
    )
    ended = learner.advice_state
    beside = (
        f"hottest {trace.hottest_celsius.max():.1f} °C; the two weeks saved {saved:z.2%}; "
        f"ends {ended.reason}, after {len(ended.memory.incidents)} incidents"
    )
    yield at_most(f"{name}: probe, over the redline", minutes, 0, "{:.0f} min", beside)


def advised_rows(name: str, site: Site, stated: Stated) -> Iterator[Row]:
    none = site.run(_ADVISED_DAYS, _FIXED_CELSIUS, lambda *_: _FIXED_CELSIUS).total_watts.sum()
    for case, plant in (("nothing", None), ("the plant", stated)):
        learner = Learner(
            site.locations, _POLICY.model_copy(update={"cooling": Cooling(plant=plant)})
        )
        extra = site.run(_ADVISED_DAYS, _FIXED_CELSIUS, learner).total_watts.sum() / none - 1
        measure = f"{name}: advice against none, {case} stated"
        yield at_most(
            measure, extra, _MOST_EXTRA, "{:+z.2%}", f"ends at {learner.set_points[-1]} °C"
        )


def _sensor_offset_kelvin(site: Site) -> float:
    read = []

    def control(now: float, measured: Measured) -> float:
        read.append(measured["supply_celsius"][0])
        return _FIXED_CELSIUS

    site.run(1, _FIXED_CELSIUS, control)
    return float(np.median(read)) - _FIXED_CELSIUS


def _regret_row(measure: str, site: Site, days: int, chosen: float | None, limit: float) -> Row:
    """The least is of the set points that truly keep the margin. Beside it stands that of the
    set points that Coldaisle can show to be safe, up to its `limit`."""
    if chosen is None:
        return at_most(measure, np.nan, _WITHIN, "{:.2%}", "no set point")
    set_points = np.arange(_POLICY.min_supply_celsius, _POLICY.redline_celsius, 2.0)
    traces = [site.held_at(days, float(each)) for each in set_points]
    hottest = [each.hottest_celsius.max() for each in traces]
    true_limit = np.interp(_POLICY.redline_celsius - _POLICY.margin_kelvin, hottest, set_points)
    watts = {float(c): each.total_watts.mean() for c, each in zip(set_points, traces, strict=True)}
    for celsius in {round(float(each), 1) for each in (chosen, true_limit, limit)}:
        watts[celsius] = site.held_at(days, celsius).total_watts.mean()

    def least(warmest: float) -> float:
        return min((c for c in watts if c <= max(warmest, chosen) + 0.05), key=watts.__getitem__)

    truly, shown = (
        watts[round(chosen, 1)] / watts[least(each)] - 1 for each in (true_limit, limit)
    )
    beside = f"{chosen:.1f} °C for {least(true_limit):.1f}; {shown:.2%} within its {limit:.1f}"
    return at_most(measure, truly, _WITHIN, "{:.2%}", beside)


def measured_rows(shared: Path) -> Iterator[Row]:
    (servers,) = train_zone(datasets.quanah(need(shared / "data/ttu-quanah"))).manifest.servers
    found, (low, high) = servers.summary.busy_watts_per_kelvin, _QUANAH_WATTS_PER_KELVIN
    yield Row(
        "Quanah, measured: a busy node's watts per kelvin",
        f"{found.low} to {found.high}" if found else "cannot tell",
        f"{low} to {high}, or cannot tell",
        not found or (found.low <= high and found.high >= low),
    )
    plant = train_zone(datasets.seduce(need(shared / "data/seduce-ecotype"))).manifest.plant
    assert plant
    fixed, per_watt = plant.summary.fixed_watts, plant.summary.watts_per_server_watt
    reason = plant.summary.no_slope_reason
    beside = (
        f"cooling is {fixed.value:,.0f} W ({fixed.low:,.0f} to {fixed.high:,.0f}) "
        f"+ {per_watt.value} ({per_watt.low} to {per_watt.high}) × servers"
    )
    yield Row("SeDuCe, measured: the plant's slope", str(reason), "none", bool(reason), beside)
