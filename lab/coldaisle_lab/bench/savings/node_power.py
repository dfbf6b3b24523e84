"""A week in virtual time in which nodes are switched, after a week to learn from."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from coldaisle_lab.bench.support.row import Row, at_least, at_most, need
from coldaisle_lab.bench.support.shared_halls import load_with_history
from coldaisle_lab.churn.simulation import STEP_SECONDS
from coldaisle_lab.churn.workload import planetlab_usage
from coldaisle_lab.halls import PLANTS, SERVERS, Hall, Shape, generate_hall, simulate_history
from coldaisle_lab.week.cluster import Controller
from coldaisle_lab.week.product import SWITCHING, Coldaisle
from coldaisle_lab.week.rivals import Autoscaled, Scheduler
from coldaisle_lab.week.score import Week, clairvoyant_kilowatt_hours, facility_kilowatt_hours, live
from coldaisle_lab.week.workload import WEEK_SECONDS, alibaba_weeks
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.history import History
from coldaisle_models.node_power.replay import replay
from coldaisle_models.training.zone import train_zone

HALLS = ("reference", "mixed", "contained", "generated, 3 rows", "generated, two generations")

_GENERATED = {
    "generated, 3 rows": Shape(racks=(4, 6, 4), heat_at_floor=True),
    "generated, two generations": Shape(racks=(8,), two_generations=True),
}
_FIRST_SEED = 7401
"""Of the halls and of the pods. Nothing was tuned on these."""


def run(shared: Path) -> Iterator[Row]:
    for name in HALLS:
        yield from rows(shared, name)
    yield from plant_rows(shared)


def plant_rows(shared: Path) -> Iterator[Row]:
    """On `reference` with typical servers. The zone states no plant, so one week serves for all."""
    hall = replace(_hall(shared, HALLS[0], _FIRST_SEED)[0], servers=SERVERS["typical"])
    model, week = ZoneModel(train_zone(simulate_history(hall))), _weeks(shared, hall, _FIRST_SEED)
    weeks = week(Scheduler(packs=False)), week(Coldaisle(hall.locations, model))
    for name, plant in PLANTS.items():
        cooled = replace(hall, plant=plant)
        stock, ours = (facility_kilowatt_hours(cooled, each.server_watts) for each in weeks)
        yield Row(f"{HALLS[0]}, {name}: facility energy saved", f"{1 - ours / stock:.1%}")


def rows(shared: Path, name: str) -> Iterator[Row]:
    seed = _FIRST_SEED + HALLS.index(name)
    hall, history = _hall(shared, name, seed)
    model, week = ZoneModel(train_zone(history)), _weeks(shared, hall, seed)
    stock, ours = week(Scheduler(packs=False)), week(Coldaisle(hall.locations, model))
    spreading, packing = (week(Autoscaled(packs=packs)) for packs in (False, True))
    untainted = week(Autoscaled(packs=False, taints=False))

    def saved(each: Week) -> float:
        return 1 - each.kilowatt_hours / stock.kilowatt_hours

    def told(each: Week) -> str:
        return (
            f"saves {saved(each):.1%}, {each.waiting_share:.2%} wait, {each.most_stops} stops, "
            f"{each.most_evictions} evictions, over the ceiling {each.over_ceiling_share:.0%}"
        )

    best = 1 - clairvoyant_kilowatt_hours(hall, stock) / stock.kilowatt_hours
    beside = f"replay of the load says {_replayed_share(hall, model, stock):.1%}"
    yield at_least(f"{name}: facility energy saved", saved(ours), 0.2, "{:.1%}", beside)
    beside = f"which saves {best:.1%}"
    yield at_least(f"{name}: over a clairvoyant", saved(ours) / best, 0.85, "{:.3f}", beside)
    ratio = saved(ours) / saved(spreading)
    beside = f"which {told(spreading)}; without its soft taint it saves {saved(untainted):.1%}"
    yield at_least(f"{name}: over stock with the autoscaler", ratio, 2, "{:.2f}", beside)
    ratio, beside = saved(ours) / saved(packing), f"which {told(packing)}"
    yield at_least(f"{name}: over bin-packing with it", ratio, 1, "{:.2f}", beside)
    most = min(0.01, packing.waiting_share)
    beside = f"stock, with every node on: {stock.waiting_share:.2%}"
    yield at_most(f"{name}: pods that wait", ours.waiting_share, most, "{:.2%}", beside)
    yield at_most(f"{name}: most stops of a node in a day", ours.most_stops, 2, "{:d}")
    beside = f"{ours.evictions} in all"
    yield at_most(
        f"{name}: most evictions of a pod in a day", ours.most_evictions, 1, "{:d}", beside
    )
    yield Row(f"{name}: time that nodes are over the ceiling", f"{ours.over_ceiling_share:.1%}")
    beside = f"stock {stock.hottest_celsius:.1f}, bin-packing {packing.hottest_celsius:.1f}"
    yield Row(f"{name}: hottest inlet", f"{ours.hottest_celsius:.1f} °C", beside=beside)
    if name == HALLS[0]:
        policy = SWITCHING.model_copy(update={"utilization_ceiling": 1.0})
        full = week(Coldaisle(hall.locations, model, policy))
        measure = f"{name}: over bin-packing, both without a ceiling"
        yield Row(measure, f"{saved(full) / saved(packing):.2f}", beside=told(full))


def _weeks(shared: Path, hall: Hall, seed: int) -> Callable[[Controller], Week]:
    """Gives any controller the same two weeks of pods, and scores the second."""
    usage = planetlab_usage(need(shared / "data" / "planetlab"))
    trace = need(shared / "data" / "alibaba-openb")
    pods = alibaba_weeks(trace, usage, hall.cpus.sum(), 2 * WEEK_SECONDS, seed)
    return lambda controller: live(hall, pods, controller, WEEK_SECONDS, 2 * WEEK_SECONDS)


def _hall(shared: Path, name: str, seed: int) -> tuple[Hall, History]:
    if name not in _GENERATED:
        return load_with_history(need(shared / "halls" / name))
    hall = generate_hall(seed, _GENERATED[name])
    return hall, simulate_history(hall, seed=seed)


def _replayed_share(hall: Hall, model: ZoneModel, stock: Week) -> float:
    """Of the servers' energy, which at a fixed set point is about that of the facility's."""
    times, cpus = STEP_SECONDS * np.arange(len(stock.busy_cores)), hall.cpus.sum()
    busy = stock.busy_cores / cpus
    saved = replay(hall.locations, model, SWITCHING, times, stock.requested_cores / cpus, busy)
    spread = hall.power_watts(np.full(len(hall.nodes), busy.mean())).sum()
    return float(saved.saved_server_watts.mean() / spread)
