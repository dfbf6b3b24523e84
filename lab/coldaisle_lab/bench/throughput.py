"""Pods per second through the real kube-scheduler. Run it on a quiet machine.

The pods wait in the queue before the scheduler starts and the kubelets stand still, so that
nothing but scheduling sets the pace.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import accumulate, takewhile
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from coldaisle_lab.bench.idle_extender import start_idle_extender
from coldaisle_lab.bench.large_halls import TrainedZone, build_zones, mixed_cores, trained_zones
from coldaisle_lab.bench.row import Row, at_least, need_control_plane
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.cluster.workspace import LONG_WAIT_SECONDS
from coldaisle_lab.halls import Air, Hall, share
from coldaisle_models.arrays import Floats

ROUNDS = 3
_LOAD = 0.5

Scheduler = Callable[[], AbstractAsyncContextManager[None]]


class _Burst(NamedTuple):
    pods_per_second: float
    load: Floats


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    (zone,) = trained_zones(1)
    stock, idle, ours = asyncio.run(_race(zone))

    def rate(bursts: Sequence[_Burst]) -> str:
        return " ".join(f"{burst.pods_per_second:.0f}" for burst in bursts)

    name = f"{len(zone.hall.nodes):,} nodes, mixed pods"
    yield at_least(
        f"{name}: pods/s over the idle extender's",
        median(a.pods_per_second / b.pods_per_second for a, b in zip(ours, idle, strict=True)),
        0.85,
        "{:.2f}",
        f"pods/s: Coldaisle {rate(ours)}, idle extender {rate(idle)}, stock {rate([stock])}",
    )
    yield at_least(
        f"{name}: share of the optimum",
        min(share(zone.hall, burst.load) for burst in ours),
        0.85,
        "{:.3f}",
        f"stock {share(zone.hall, stock.load):z.2f}, optimum 1",
    )


async def _race(zone: TrainedZone) -> tuple[_Burst, list[_Burst], list[_Burst]]:
    async with open_control_plane() as plane, open_lab(plane) as lab:
        model = await build_zones(lab, [zone], load=0)

        async def burst(scheduler: Scheduler, name: str = objects.COLDAISLE) -> _Burst:
            return await _burst(lab, zone.hall, scheduler, name)

        idle, ours = [], []
        with lab.kubelets.paused():
            stock = await burst(lambda: steps.stock_scheduler(lab), objects.STOCK)
            for _ in range(ROUNDS):
                idle.append(await burst(lambda: _idle_scheduler(lab)))
                await lab.write_telemetry(Air(zone.hall).readings(time.time()))
                ours.append(await burst(lambda: _coldaisle_scheduler(lab, model)))
        return stock, idle, ours


async def _burst(lab: Lab, hall: Hall, scheduler: Scheduler, name: str) -> _Burst:
    filled = takewhile(lambda cores: cores <= _LOAD * hall.cpus.sum(), accumulate(mixed_cores()))
    sizes = np.diff([0, *filled])
    await lab.create(*(objects.pod(f"p{n}", cores, name) for n, cores in enumerate(sizes)))
    async with scheduler():
        await lab.wait_for(lab.bindings, "the first binding")
        started, before = time.perf_counter(), len(lab.bindings())
        await lab.wait_for(
            lambda: len(lab.bindings()) == len(sizes), "the last binding", LONG_WAIT_SECONDS
        )
        pods_per_second = (len(sizes) - before) / (time.perf_counter() - started)
    load = steps.bound_load(lab, hall.locations)
    await lab.delete_workloads()
    return _Burst(pods_per_second, load)


@asynccontextmanager
async def _idle_scheduler(lab: Lab) -> AsyncIterator[None]:
    extender = await start_idle_extender(lab.workspace, lab.extender_url)
    scheduler = await lab.start_scheduler()
    yield
    await scheduler.process.stop()
    await extender.stop()


@asynccontextmanager
async def _coldaisle_scheduler(lab: Lab, model: str) -> AsyncIterator[None]:
    extender = await lab.start_extender(model)
    scheduler = await lab.start_scheduler()
    yield
    await scheduler.process.stop()
    await extender.process.stop()
