"""What the demo does, on a real control plane or in this process."""

import asyncio
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.cluster.programs import KUBERNETES_VERSION, install_programs
from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import Air, Hall, generate_hall, simulate_history
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.placement.batch import place_in_order, settled_fleet
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.zone import train_zone

Say = Callable[[str], None]


class Workload(NamedTuple):
    name: str
    replicas: int
    cores: float


WORKLOADS = (
    Workload("batch", 120, 4),
    Workload("search", 80, 4),
    Workload("web", 200, 2),
    Workload("api", 200, 2),
    Workload("cache", 160, 2),
)
"""Together they take half of the hall's CPUs."""

POD_CORES = [each.cores for each in WORKLOADS for _ in range(each.replicas)]

_HISTORY_HOURS = 72


@dataclass(frozen=True)
class Result:
    """Where the load went, as a utilisation per node."""

    hall: Hall
    stock: Floats
    coldaisle: Floats
    real_control_plane: bool


async def run_demo(say: Say) -> Result:
    """SIGTERM cancels it, as Ctrl-C does, so that it has cleaned up by the time it exits."""
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    hall = generate_hall()
    say(f"Getting Kubernetes {KUBERNETES_VERSION} and Prometheus (a 200 MB download, once)")
    try:
        await install_programs()
    except LabError as reason:
        say(f"No cluster: {reason}")
        say("Making the same decisions in this process instead")
        return in_process(hall, say)
    say("Starting etcd, kube-apiserver and kube-controller-manager on loopback")
    async with open_control_plane() as plane, open_lab(plane) as lab:
        return await on_cluster(lab, hall, say)


async def on_cluster(lab: Lab, hall: Hall, say: Say) -> Result:
    say(f"Adding {len(hall.nodes)} nodes, and {_HISTORY_HOURS} h of their readings to Prometheus")
    await steps.build_hall(lab, Air(hall), simulate_history(hall, _HISTORY_HOURS))

    say("The operator trains on what Prometheus holds")
    version = await steps.learn(lab, hall.locations)

    say(f"Coldaisle places {len(POD_CORES)} pods with ThermalModel version {version.version}")
    async with steps.coldaisle_scheduler(lab, version):
        await steps.offer(lab, _deployments(objects.COLDAISLE))
    coldaisle = steps.bound_load(lab, hall.locations)

    say("The stock scheduler places the same Deployments")
    await lab.delete_workloads()
    async with steps.stock_scheduler(lab):
        await steps.offer(lab, _deployments(objects.STOCK))
    return Result(hall, steps.bound_load(lab, hall.locations), coldaisle, real_control_plane=True)


def in_process(hall: Hall, say: Say) -> Result:
    say(f"Training on {_HISTORY_HOURS} h of readings from {len(hall.nodes)} nodes")
    history = simulate_history(hall, _HISTORY_HOURS)
    model = ZoneModel(train_zone(history))

    say(f"Placing {len(POD_CORES)} pods")
    fleet = settled_fleet([model], Air(hall).readings(history.times[-1]), ZonePolicy())
    stock, coldaisle = np.zeros((2, len(hall.nodes)))
    placements = place_in_order(fleet, map(Demand.requesting, POD_CORES))
    for cores, placement in zip(POD_CORES, placements, strict=True):
        # The stock scheduler's rule for equal nodes is the least allocated first.
        stock[np.argmin(stock / hall.cpus)] += cores
        if placement.node:
            coldaisle[hall.nodes.index(placement.node)] += cores
    return Result(hall, stock / hall.cpus, coldaisle / hall.cpus, real_control_plane=False)


def _deployments(scheduler: str) -> list[Json]:
    return [objects.deployment(*workload, scheduler) for workload in WORKLOADS]
