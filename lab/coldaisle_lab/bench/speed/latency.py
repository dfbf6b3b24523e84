"""Filter over HTTP, while readings and pods churn. Run it on a quiet machine."""

import asyncio
import multiprocessing
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.resources import NodeTelemetry, NodeTelemetryStatus
from coldaisle_lab.bench.support.caller import time_cycles
from coldaisle_lab.bench.support.idle_extender import start_idle_extender
from coldaisle_lab.bench.support.large_halls import (
    HUNDRED_NODES,
    THOUSAND_NODES,
    TrainedZone,
    build_zones,
    mixed_cores,
    trained_zones,
)
from coldaisle_lab.bench.support.row import Row, at_most, need_control_plane
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.cluster.processes.workspace import LOOPBACK
from coldaisle_lab.halls import Air, even_spread
from coldaisle_models.support.arrays import Floats

_LOAD = 0.4
_PODS_FOR_A_MEAN = 500
_PODS_FOR_A_TAIL = 2000
_ASKED_CORES_PER_NODE = 16
"""All that is asked for in one run, which leaves room on the nodes until its end."""
_READING_SECONDS = 60
_POD_SECONDS = 250
"""Each node has a new reading, and a pod that starts and one that goes, this often."""
_CHURNING_PODS = 20


class _Timing(NamedTuple):
    nodes: int
    ours: Floats
    idle: Floats
    churn: str


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    for zones, name in ((5, "5 zones"), (1, "one zone")):
        asked = _PODS_FOR_A_TAIL if zones > 1 else _PODS_FOR_A_MEAN
        large = asyncio.run(_measure(trained_zones(zones, THOUSAND_NODES), asked))
        small = asyncio.run(_measure(trained_zones(zones, HUNDRED_NODES), _PODS_FOR_A_MEAN))
        if zones > 1:
            ours, idle = (1000 * np.percentile(each, [50, 99]) for each in (large.ours, large.idle))
            yield at_most(
                f"{large.nodes:,} nodes in {name}: p99 over the idle extender's",
                ours[1] / idle[1],
                2,
                "{:.2f}",
                f"median and p99 in ms: {ours.round(1)} against {idle.round(1)}; {large.churn}",
            )
        yield at_most(
            f"{name}: time per pod at {large.nodes:,} nodes over that at {small.nodes}",
            large.ours.mean() / small.ours.mean(),
            12,
            "{:.1f}",
            f"{1000 * large.ours.mean():.2f} ms against {1000 * small.ours.mean():.2f} ms",
        )


async def _measure(zones: Sequence[TrainedZone], asked: int) -> _Timing:
    nodes = [node for zone in zones for node in zone.hall.nodes]
    # A pod that is asked about again gives its room back, so names are used in rotation.
    at_once = _ASKED_CORES_PER_NODE * len(nodes) // 8
    sizes = enumerate(islice(mixed_cores(), asked))
    pods = [
        objects.pod(f"asked-{number % at_once}", cores, memory=f"{round(cores * 4096)}Mi")
        for number, cores in sizes
    ]
    async with open_control_plane() as plane, open_lab(plane) as lab:
        await lab.start_extender(await build_zones(lab, zones, _LOAD))
        idle_url = f"http://{LOOPBACK}:{lab.workspace.free_port()}"
        await start_idle_extender(lab.workspace, idle_url)
        urls = [lab.extender_url, idle_url]
        # In a process of its own, where the churn cannot hold up its clock.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            calls = asyncio.wrap_future(pool.submit(time_cycles, urls, pods, nodes))
            readings, starts = await asyncio.gather(
                _keep_up(_reader(lab, zones), len(nodes) / _READING_SECONDS, calls.done),
                _keep_up(_starter(lab, nodes), len(nodes) / _POD_SECONDS, calls.done),
            )
        ours, idle = map(np.array, await calls)
    return _Timing(len(nodes), ours, idle, f"{readings:.0f} readings/s, {starts:.0f} pods/s")


async def _keep_up(
    step: Callable[[int], Awaitable[None]], per_second: float, is_over: Callable[[], bool]
) -> float:
    """Returns the rate that was reached."""
    started, steps = time.perf_counter(), count()
    while not is_over():
        number = next(steps)
        await step(number)
        await asyncio.sleep(started + (number + 1) / per_second - time.perf_counter())
    return next(steps) / (time.perf_counter() - started)


def _reader(lab: Lab, zones: Sequence[TrainedZone]) -> Callable[[int], Awaitable[None]]:
    airs = (Air(zone.hall, even_spread(zone.hall, _LOAD), seed=1) for zone in zones)
    readings = [each for air in airs for each in air.readings(0).items()]
    random.Random(0).shuffle(readings)

    async def write(number: int) -> None:
        node, reading = readings[number % len(readings)]
        status = NodeTelemetryStatus.from_reading(replace(reading, observed_at=time.time()))
        body = {"status": status.model_dump(mode="json")}
        await lab.api.patch(f"{NodeTelemetry.path(node)}/status", body)

    return write


def _starter(lab: Lab, nodes: Sequence[str]) -> Callable[[int], Awaitable[None]]:
    choose = random.Random(0).choice

    async def replace_a_pod(number: int) -> None:
        await lab.create(objects.pod(f"churn-{number}", 2, nodeName=choose(nodes)))
        if number >= _CHURNING_PODS:
            oldest = f"{objects.PODS}/churn-{number - _CHURNING_PODS}"
            await lab.api.delete(oldest, gracePeriodSeconds=0)

    return replace_a_pod
