"""Pods per second through the real kube-scheduler. Run it on a quiet machine.

Coldaisle fills a zone in several bursts. Before each, its rivals get the same pods on the same
cluster, and theirs are deleted again. A burst waits in the queue before its scheduler starts, and
the kubelets stand still, so that nothing but scheduling sets the pace.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import accumulate, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.nodes import AVAILABILITY_ZONE_LABEL
from coldaisle_lab.bench.support.idle_extender import start_idle_extender
from coldaisle_lab.bench.support.large_halls import (
    TrainedZone,
    build_zones,
    mixed_cores,
    trained_zones,
)
from coldaisle_lab.bench.support.row import Row, at_least, at_most, need_control_plane
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.halls import Air, share
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

_BURSTS = 5
_LOAD = 0.5
_UNTIMED_SHARE = 0.1
"""Of a burst, at each end."""

_REPLICAS = 96
_SPREAD_KEYS = (AVAILABILITY_ZONE_LABEL, "kubernetes.io/hostname")

STOCK, OURS, _FIRST = "stock", "Coldaisle", "first-node extender"
_SOFT = ", soft spreading"


class Race(NamedTuple):
    rates: dict[str, list[float]]
    """Each scheduler's pods per second in each burst."""
    load: Floats
    """As Coldaisle placed it."""

    def over(self, ours: str, theirs: str) -> tuple[float, str]:
        """The median ratio, and what to read beside it."""
        ratios = np.divide(self.rates[ours], self.rates[theirs])
        medians = " against ".join(f"{np.median(self.rates[each]):.0f}" for each in (ours, theirs))
        return float(np.median(ratios)), f"{ratios.min():.2f} to {ratios.max():.2f}; {medians}"


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    (zone,) = trained_zones(1)
    found = asyncio.run(race(zone, with_rivals=True))
    name = f"{len(zone.hall.nodes):,} nodes"
    ratio, beside = found.over(OURS, STOCK)
    yield at_least(f"{name}: pods/s over stock's", ratio, 0.55, "{:.2f}", beside)
    ratio, beside = found.over(OURS + _SOFT, STOCK + _SOFT)
    yield Row(f"{name}{_SOFT}: pods/s over stock's", f"{ratio:.2f}", beside=beside)
    ratio, beside = found.over(_FIRST, STOCK)
    yield Row(f"{name}: a {_FIRST}'s pods/s over stock's", f"{ratio:.2f}", beside=beside)
    yield at_least(f"{name}: share of the optimum", share(zone.hall, found.load), 0.85, "{:.3f}")
    yield at_most(
        f"{name}: fullest node", found.load.max(), ZonePolicy().utilization_ceiling, "{:.1%}"
    )


async def race(zone: TrainedZone, *, with_rivals: bool, **settings: object) -> Race:
    """Stock always runs. `settings` replace those of the chart's scheduler."""
    hall = zone.hall
    filled = takewhile(lambda cores: cores <= _LOAD * hall.cpus.sum(), accumulate(mixed_cores()))
    rates = defaultdict(list)
    async with open_control_plane() as plane, open_lab(plane) as lab:
        model = await build_zones(lab, [zone], load=0)
        with lab.kubelets.paused():
            for sizes in np.array_split(np.diff([0, *filled]), _BURSTS):
                await lab.write_telemetry(Air(hall).readings(time.time()))
                if with_rivals:
                    for name, scheduler, is_soft in (
                        (STOCK + _SOFT, steps.stock_scheduler(lab), True),
                        (OURS + _SOFT, steps.coldaisle_scheduler(lab, None, model), True),
                        (_FIRST, _first_node_scheduler(lab), False),
                    ):
                        pods = _pods(lab, sizes, name, is_soft=is_soft)
                        rates[name].append(await _trial(lab, pods, scheduler))
                stock = steps.stock_scheduler(lab)
                rates[STOCK].append(await _trial(lab, _pods(lab, sizes, STOCK), stock))
                ours = steps.coldaisle_scheduler(lab, None, model, **settings)
                rates[OURS].append(await _burst(lab, _pods(lab, sizes, OURS), ours))
        return Race(rates, steps.bound_load(lab, hall.locations))


def _pods(lab: Lab, sizes: Floats, rival: str, *, is_soft: bool = False) -> list[Json]:
    """Each asks for memory too. With soft spreading, groups of them spread over rooms and nodes."""
    scheduler = objects.STOCK if rival.startswith(STOCK) else objects.COLDAISLE
    before, pods = len(lab.kubelets.pods), []
    for number, cores in enumerate(sizes, before):
        pod = objects.pod(f"p{number}", cores, scheduler, memory=f"{round(cores * 4096)}Mi")
        app = {"app": f"a{number // _REPLICAS}-{before}-{is_soft}"}
        pod["metadata"]["labels"] = app | {"fate": "kept" if rival == OURS else "trial"}
        if is_soft:
            soft = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
            pod["spec"]["topologySpreadConstraints"] = [
                soft | {"topologyKey": key, "labelSelector": {"matchLabels": app}}
                for key in _SPREAD_KEYS
            ]
        pods.append(pod)
    return pods


async def _trial(
    lab: Lab, pods: Sequence[Json], scheduler: AbstractAsyncContextManager[None]
) -> float:
    before = len(lab.kubelets.pods)
    pods_per_second = await _burst(lab, pods, scheduler)
    await lab.api.delete(objects.PODS, labelSelector="fate=trial", gracePeriodSeconds=0)
    await lab.wait_for(lambda: len(lab.kubelets.pods) == before, "the pods to go")
    return pods_per_second


async def _burst(
    lab: Lab, pods: Sequence[Json], scheduler: AbstractAsyncContextManager[None]
) -> float:
    """By the times at which the watch showed the bindings, as a poll would miss the first ones."""
    before = len(lab.bindings())
    await lab.create(*pods)
    async with scheduler:
        await lab.wait_until_bound(before + len(pods))
    times = sorted(lab.kubelets.bound_at[pod["metadata"]["name"]] for pod in pods)
    untimed = round(_UNTIMED_SHARE * len(pods))
    return (len(pods) - 1 - 2 * untimed) / (times[-1 - untimed] - times[untimed])


@asynccontextmanager
async def _first_node_scheduler(lab: Lab) -> AsyncIterator[None]:
    extender = await start_idle_extender(lab.workspace, lab.extender_url, decides=True)
    scheduler = await lab.start_scheduler()
    yield
    await scheduler.process.stop()
    await extender.stop()
