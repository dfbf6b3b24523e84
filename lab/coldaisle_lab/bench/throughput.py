"""Pods per second through the real kube-scheduler. Run it on a quiet machine.

Coldaisle fills a zone in several bursts. Before each, its rivals get the same pods on the same
cluster, and theirs are deleted again. A burst waits in the queue before its scheduler starts, and
the kubelets stand still, so that nothing but scheduling sets the pace.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import accumulate, takewhile
from pathlib import Path

import numpy as np

from coldaisle_lab.bench.idle_extender import start_idle_extender
from coldaisle_lab.bench.large_halls import TrainedZone, build_zones, mixed_cores, trained_zones
from coldaisle_lab.bench.row import Row, at_least, need_control_plane
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.halls import Air, share
from coldaisle_models.arrays import Floats

_BURSTS = 5
_LOAD = 0.5
_UNTIMED_SHARE = 0.1
"""Of a burst, at each end."""


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    (zone,) = trained_zones(1)
    rates, load = asyncio.run(_race(zone))
    ratios = np.divide(rates["Coldaisle"], rates["idle extender"])
    medians = ", ".join(f"{name} {np.median(each):.0f}" for name, each in rates.items())
    name = f"{len(zone.hall.nodes):,} nodes, mixed pods"
    yield at_least(
        f"{name}: pods/s over the idle extender's",
        np.median(ratios),
        0.85,
        "{:.2f}",
        f"{ratios.min():.2f} to {ratios.max():.2f} in {len(ratios)} bursts; pods/s: {medians}",
    )
    over_mute = np.median(np.divide(rates["Coldaisle"], rates["mute extender"]))
    yield Row(f"{name}: pods/s over the mute extender's", f"{over_mute:.2f}")
    yield at_least(f"{name}: share of the optimum", share(zone.hall, load), 0.85, "{:.3f}")


async def _race(zone: TrainedZone) -> tuple[dict[str, list[float]], Floats]:
    """Each scheduler's pods per second in each burst, and the load as Coldaisle placed it."""
    hall = zone.hall
    filled = takewhile(lambda cores: cores <= _LOAD * hall.cpus.sum(), accumulate(mixed_cores()))
    rates = defaultdict(list)
    async with open_control_plane() as plane, open_lab(plane) as lab:
        model = await build_zones(lab, [zone], load=0)
        with lab.kubelets.paused():
            for sizes in np.array_split(np.diff([0, *filled]), _BURSTS):
                stock = steps.stock_scheduler(lab, percentageOfNodesToScore=100)
                rates["stock"].append(await _trial(lab, sizes[::2], stock, objects.STOCK))
                mute = _idle_scheduler(lab, mute=True)
                rates["mute extender"].append(
                    await _trial(lab, sizes[::2], mute, objects.COLDAISLE)
                )
                await lab.write_telemetry(Air(hall).readings(time.time()))
                idle = _idle_scheduler(lab)
                rates["idle extender"].append(await _trial(lab, sizes, idle, objects.COLDAISLE))
                ours = steps.coldaisle_scheduler(lab, None, model)
                rates["Coldaisle"].append(await _burst(lab, sizes, ours, objects.COLDAISLE, "kept"))
        return rates, steps.bound_load(lab, hall.locations)


async def _trial(
    lab: Lab, sizes: Floats, scheduler: AbstractAsyncContextManager[None], name: str
) -> float:
    before = len(lab.kubelets.pods)
    pods_per_second = await _burst(lab, sizes, scheduler, name, "trial")
    await lab.api.delete(objects.PODS, labelSelector="fate=trial", gracePeriodSeconds=0)
    await lab.wait_for(lambda: len(lab.kubelets.pods) == before, "the pods to go")
    return pods_per_second


async def _burst(
    lab: Lab, sizes: Floats, scheduler: AbstractAsyncContextManager[None], name: str, fate: str
) -> float:
    before = len(lab.bindings())
    pods = [objects.pod(f"p{before + number}", cores, name) for number, cores in enumerate(sizes)]
    for pod in pods:
        pod["metadata"]["labels"] = {"fate": fate}
    await lab.create(*pods)

    async def reach(share_bound: float) -> tuple[int, float]:
        bindings = await lab.wait_until_bound(before + round(share_bound * len(pods)))
        return len(bindings), time.perf_counter()

    async with scheduler:
        first, last = [await reach(each) for each in (_UNTIMED_SHARE, 1 - _UNTIMED_SHARE)]
        await reach(1)
    return (last[0] - first[0]) / (last[1] - first[1])


@asynccontextmanager
async def _idle_scheduler(lab: Lab, *, mute: bool = False) -> AsyncIterator[None]:
    extender = await start_idle_extender(lab.workspace, lab.extender_url, mute=mute)
    scheduler = await lab.start_scheduler()
    yield
    await scheduler.process.stop()
    await extender.stop()
