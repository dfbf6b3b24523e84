"""A day of churn on a simulated hall, in virtual time: facility energy by scheduler.

Schedulers see lagged, rounded readings. Energy is reckoned on the true inlets, with the supply air
as warm as the redline allows at every minute.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coldaisle_lab.bench.support.row import Row, need
from coldaisle_lab.churn.product import Coldaisle
from coldaisle_lab.churn.published import Published
from coldaisle_lab.churn.rivals import BinPacking, CoolestFirst, Stock
from coldaisle_lab.churn.simulation import STEP_SECONDS, Placer, Simulation
from coldaisle_lab.churn.workload import DAY_SECONDS, Job, alibaba_day, planetlab_usage
from coldaisle_lab.halls import Air, Hall, generate_hall, optimum, outcome, simulate_history
from coldaisle_lab.halls.plants import PAPER
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.manifest import GREEDY, Q_NETWORK, Contest, PolicyManifest
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.inlet.train import NETWORK
from coldaisle_models.training.zone import train_zone

_SEED = 7101
_REQUESTED_SHARE = 0.5
_USAGES = {"as measured": None, "scaled up": 0.75}
"""PlanetLab's machines are mostly idle, so the day also runs with pods that use what they ask."""

_OPTIMUM_LOADS = 12
_POLICY = ZonePolicy()


class Day(NamedTuple):
    kilowatt_hours: float
    hottest_rise_kelvin: float
    """The mean over the day."""
    load: Floats
    """The busy share of the hall's CPUs at each step."""
    waited_minutes: float


def run(shared: Path) -> Iterator[Row]:
    planetlab, alibaba = (need(shared / "data" / name) for name in ("planetlab", "alibaba-openb"))
    hall = generate_hall(_SEED)
    history = simulate_history(hall, seed=_SEED)
    ours = train_zone(history, policy_method=Q_NETWORK)
    published = Published(ZoneModel(train_zone(history, NETWORK)))
    assert ours.manifest.policy
    contest = ours.manifest.policy.contest
    scores = ", ".join(f"{score.method} {score.error:.0f} W" for score in contest.scores)
    yield Row("the Q network, as training scored it", "", beside=f"held out: {scores}")

    for name, mean in _USAGES.items():
        usage = planetlab_usage(planetlab, mean)
        jobs = alibaba_day(alibaba, usage, _REQUESTED_SHARE * hall.cpus.sum())
        placers = {
            "stock": Stock(hall.locations),
            "bin-packing": BinPacking(hall.locations),
            "coolest first": CoolestFirst(hall.locations),
            "the paper's method": published,
            "Coldaisle, greedy": Coldaisle(hall.locations, placing_by(GREEDY, ours)),
            "Coldaisle, Q network": Coldaisle(hall.locations, placing_by(Q_NETWORK, ours)),
        }
        days = {placer: live_a_day(hall, jobs, each) for placer, each in placers.items()}
        stock = days["stock"]
        days["optimum, with free moves"] = best = best_day(hall, stock.load)
        yield Row(f"use {name}: pods", f"{len(jobs):,}", beside=f"{stock.load.mean():.0%} busy")
        for placer, day in days.items():
            yield _row(f"use {name}: {placer}", day, stock, best)


def placing_by(method: str, bundle: Bundle) -> ZoneModel:
    """The bundle's models with that policy."""
    policy = PolicyManifest(contest=Contest(method=method))
    manifest = bundle.manifest.model_copy(update={"policy": policy})
    return ZoneModel(replace(bundle, manifest=manifest))


def live_a_day(hall: Hall, jobs: Sequence[Job], placer: Placer) -> Day:
    simulation = Simulation(Air(hall), placer)
    steps = [
        (
            hall.power_watts(air.utilization).sum(),
            air.inlet_celsius.max() - air.supply_celsius,
            np.average(air.utilization, weights=hall.cpus),
            len(simulation.waiting),
        )
        for air in simulation.run(jobs, DAY_SECONDS)
    ]
    watts, rise, load, waiting = np.array(steps).T
    return Day(_kilowatt_hours(watts, rise), rise.mean(), load, waiting.sum() * STEP_SECONDS / 60)


def best_day(hall: Hall, load: Floats) -> Day:
    """A bound that no scheduler reaches: load is divisible, moves freely and has no requests."""
    levels = np.linspace(load.min(), load.max(), _OPTIMUM_LOADS)
    outcomes = [outcome(hall, optimum(hall, level)) for level in levels]
    watts = np.interp(load, levels, [each.server_watts for each in outcomes])
    rise = np.interp(load, levels, [each.hottest_rise_kelvin for each in outcomes])
    return Day(_kilowatt_hours(watts, rise), float(rise.mean()), load, 0.0)


def _kilowatt_hours(server_watts: Floats, rise_kelvin: Floats) -> float:
    watts = server_watts + PAPER.watts(server_watts, 0.0, _POLICY.redline_celsius - rise_kelvin)
    return float(watts.sum()) * STEP_SECONDS / 3.6e6


def _row(measure: str, day: Day, stock: Day, best: Day) -> Row:
    saved = stock.kilowatt_hours - day.kilowatt_hours
    share = saved / (stock.kilowatt_hours - best.kilowatt_hours)
    beside = f"share {share:z.2f}, hottest rise {day.hottest_rise_kelvin:.2f} K"
    if day.waited_minutes:
        beside += f", but pods waited {day.waited_minutes:.0f} minutes in all"
    return Row(measure, f"{day.kilowatt_hours:.1f} kWh", beside=beside)
