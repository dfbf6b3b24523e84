"""What it gains and costs to offer the extender only kube-scheduler's default sample of nodes."""

import asyncio
import time
from collections.abc import Iterator
from pathlib import Path

from coldaisle_lab.bench.speed.throughput import OURS, STOCK, race
from coldaisle_lab.bench.support.large_halls import TrainedZone, trained_zones
from coldaisle_lab.bench.support.row import Row, need_control_plane
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import open_control_plane, open_lab
from coldaisle_lab.halls import share
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy

_SAMPLES = {"the default sample": 0, "a sample of 10%": 10}
"""0 is kube-scheduler's default, which is 42% of 1,000 nodes."""

_PODS = 200


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    (zone,) = trained_zones(1)
    for name, percentage in {"every node": 100, **_SAMPLES}.items():
        too_hot = asyncio.run(_pods_on_hot_nodes(zone, percentage))
        yield Row(f"{name}: of {_PODS} pods, those on the hot half of a hall", f"{too_hot}")
    for name, percentage in _SAMPLES.items():
        found = asyncio.run(race(zone, with_rivals=False, percentageOfNodesToScore=percentage))
        ratio, beside = found.over(OURS, STOCK)
        yield Row(f"{name}: pods/s over stock's", f"{ratio:.2f}", beside=beside)
        yield Row(f"{name}: share of the optimum", f"{share(zone.hall, found.load):.3f}")
        over = (found.load > ZonePolicy().utilization_ceiling + 1e-9).sum()
        yield Row(f"{name}: nodes over the ceiling", f"{over}")


async def _pods_on_hot_nodes(zone: TrainedZone, percentage: int) -> int:
    """The first half of the nodes by name are over their redline, and the rest are idle."""
    nodes = sorted(zone.hall.nodes)
    hot = set(nodes[: len(nodes) // 2])
    async with open_control_plane() as plane, open_lab(plane) as lab:
        await lab.add_nodes(zone.hall.locations)
        now = time.time()
        await lab.write_telemetry(
            {node: Reading(now, 35 if node in hot else 20, cpu_utilization=0) for node in nodes}
        )
        async with steps.coldaisle_scheduler(lab, None, percentageOfNodesToScore=percentage):
            await steps.offer(lab, [objects.pod(f"p{number}") for number in range(_PODS)])
        return sum(node in hot for node in lab.bindings().values())
