"""The reference hall through Prometheus, the operator and the real kube-scheduler."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import brentq

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_lab.bench.support.fill import POD_CORES, pod_count, share_row
from coldaisle_lab.bench.support.row import (
    Row,
    at_least,
    at_most,
    need,
    need_control_plane,
)
from coldaisle_lab.bench.support.shared_halls import load_with_history
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.halls import Air, Hall, coolest_inlet_first, even_spread, optimum
from coldaisle_models.hall.history import History
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

Experiment = Callable[[Lab, Hall, History], Awaitable[list[Row]]]

_POLICY = ZonePolicy(strict=True)
_REPLICAS = 96
_WARM_SUPPLY_CELSIUS = 22.5
_OFFERED_LOAD = 0.85


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    folder = need(shared / "halls" / "reference")
    hall, history = load_with_history(folder)

    async def on_new_cluster(experiment: Experiment) -> list[Row]:
        async with open_control_plane() as plane, open_lab(plane) as lab:
            return await experiment(lab, hall, history)

    for experiment in (
        partial(_burst, "bare pods", _bare_pods),
        partial(_burst, f"{_REPLICAS}-replica Deployments", _deployments),
        _strict,
    ):
        yield from asyncio.run(on_new_cluster(experiment))


def _bare_pods(count: int, scheduler: str) -> list[Json]:
    return [objects.pod(f"p{number}", POD_CORES, scheduler) for number in range(count)]


def _deployments(count: int, scheduler: str) -> list[Json]:
    names = (f"d{number}" for number in range(count // _REPLICAS))
    return [objects.deployment(name, _REPLICAS, POD_CORES, scheduler) for name in names]


async def _burst(
    name: str, workloads: Callable[[int, str], list[Json]], lab: Lab, hall: Hall, history: History
) -> list[Row]:
    count = pod_count(hall)
    bmcs = await steps.build_hall(lab, Air(hall), history)
    async with steps.coldaisle_scheduler(lab, await steps.learn(lab, hall.locations)):
        with bmcs.held():
            await steps.offer(lab, workloads(count, objects.COLDAISLE))
    placed, bound = steps.bound_load(lab, hall.locations), len(lab.bindings())

    await lab.delete_workloads()
    async with steps.stock_scheduler(lab):
        await steps.offer(lab, workloads(count, objects.STOCK))
    stock = steps.bound_load(lab, hall.locations)
    return [
        at_least(f"{name}: pods bound", bound, count, "{}"),
        share_row(f"{name}: share of the optimum", hall, placed, stock, 0.93),
        at_most(f"{name}: fullest node", placed.max(), _POLICY.utilization_ceiling, "{:.1%}"),
    ]


async def _strict(lab: Lab, hall: Hall, history: History) -> list[Row]:
    await steps.build_hall(lab, Air(hall, supply_celsius=_WARM_SUPPLY_CELSIUS), history)
    zone = CoolingZone(metadata=Metadata(name=hall.locations[0].zone), spec=_POLICY)
    await lab.create(zone.to_object())
    count = pod_count(hall, _OFFERED_LOAD)
    async with steps.coldaisle_scheduler(lab, await steps.learn(lab, hall.locations)):
        await steps.offer(lab, _bare_pods(count, objects.COLDAISLE))
    placed = steps.bound_load(lab, hall.locations)
    too_hot = sum("hot" in message for message in lab.refusals().values())

    def hottest_celsius(utilization: Floats) -> float:
        return _WARM_SUPPLY_CELSIUS + hall.rise_kelvin(utilization).max()

    def safe_load(spread: Callable[[float], Floats]) -> float:
        return brentq(
            lambda load: hottest_celsius(spread(load)) - _POLICY.redline_celsius,
            0.0,
            _OFFERED_LOAD,
            xtol=1e-3,
        )

    stock, coolest, best = (
        safe_load(partial(spread, hall)) for spread in (even_spread, _coolest_first, optimum)
    )
    name = f"strict, {_WARM_SUPPLY_CELSIUS} °C supply, {_OFFERED_LOAD:.0%} offered"
    return [
        at_least(
            f"{name}: load placed",
            float(np.average(placed, weights=hall.cpus)),
            0.48,
            "{:.1%}",
            f"safe load: stock {stock:.0%}, coolest first {coolest:.0%}, optimum {best:.0%}",
        ),
        at_least(f"{name}: refused as too hot", too_hot, count - len(lab.bindings()), "{}"),
        at_most(
            f"{name}: hottest true inlet",
            hottest_celsius(placed),
            27.5,
            "{:.2f} °C",
            f"stock, which takes all: {hottest_celsius(even_spread(hall, _OFFERED_LOAD)):.1f} °C",
        ),
    ]


def _coolest_first(hall: Hall, load: float) -> Floats:
    return coolest_inlet_first(hall, [POD_CORES] * pod_count(hall, load))
