"""Runs one mix through both real schedulers."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import Lab
from coldaisle_lab.differential.audit import breaches, lopsided
from coldaisle_lab.differential.mix import Mix
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Indexes

_INLET_CELSIUS = 18.0
_FAR_REDLINE_CELSIUS = 60.0
"""Heat ranks the nodes but bars none, so that the audit can tell where there was room."""


class Outcome(NamedTuple):
    pods: int
    pending: int
    stock_pending: int
    lopsided: int
    """The workloads that are uneven across availability zones, even where they had to be."""
    stock_lopsided: int
    breaches: Sequence[str]
    stock_breaches: Sequence[str]

    @property
    def is_worse(self) -> bool:
        return self.pending > self.stock_pending


async def compare(lab: Lab, mix: Mix, *extender_args: str) -> Outcome:
    """Workloads arrive one after the other, and none ends."""
    policy = ZonePolicy(redline_celsius=_FAR_REDLINE_CELSIUS, consolidate=mix.consolidate)
    zone = CoolingZone(metadata=Metadata(name=mix.locations[0].zone), spec=policy)
    await lab.create(zone.to_object(), *mix.nodes())
    idle = Reading(time.time(), _INLET_CELSIUS, cpu_utilization=0.0)
    await lab.write_telemetry({each.node: idle for each in mix.locations})
    with lab.kubelets.paused():
        async with steps.coldaisle_scheduler(lab, None, *extender_args):
            ours = await _place(lab, mix, objects.COLDAISLE)
        await lab.delete_workloads()
        async with steps.stock_scheduler(lab):
            stock = await _place(lab, mix, objects.STOCK)
    pods = sum(each.pods for each in mix.workloads)
    pending, stock_pending = (pods - int(np.sum(each)) for each in (ours, stock))
    uneven, stock_uneven = (len(lopsided(mix, each)) for each in (ours, stock))
    return Outcome(
        pods,
        pending,
        stock_pending,
        uneven,
        stock_uneven,
        [*breaches(mix, ours)],
        [*breaches(mix, stock)],
    )


async def _place(lab: Lab, mix: Mix, scheduler: str) -> list[Indexes]:
    """For each workload, how many of its pods each node got."""
    numbers = {each.node: number for number, each in enumerate(mix.locations)}
    placed = []
    for workload in mix.workloads:
        await steps.offer(lab, [workload.to_object(scheduler)], workload.pods)
        bound = lab.bindings().items()
        nodes = [numbers[node] for pod, node in bound if pod.startswith(f"{workload.name}-")]
        placed.append(np.bincount(np.array(nodes, np.intp), minlength=len(numbers)))
    return placed
