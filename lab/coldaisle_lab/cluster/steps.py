"""The steps of the whole path, which the demo and the benchmarks share."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import aiohttp
import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.quantities import requested_cores
from coldaisle_cluster.resources import ModelVersion, NodeTelemetry, ThermalModel
from coldaisle_lab.cluster.lab import Lab
from coldaisle_lab.cluster.monitoring.bmcs import SUPPLY_METRIC, Bmcs
from coldaisle_lab.cluster.processes.workspace import LONG_WAIT_SECONDS
from coldaisle_lab.halls import Air
from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Floats


async def build_hall(lab: Lab, air: Air, history: History) -> Bmcs:
    """Idle nodes, and a Prometheus that holds their history and goes on scraping them."""
    await lab.add_nodes(air.hall.locations)
    return await export_hall(lab, air, history)


async def export_hall(lab: Lab, air: Air, history: History) -> Bmcs:
    """`build_hall`, for nodes that exist."""
    bmcs = Bmcs(air, lab.kubelets.busy_cores)
    prometheus = await lab.start_prometheus()
    await prometheus.backfill(bmcs.past(history))
    await prometheus.export(bmcs.scrape)
    await lab.configure({"prometheus": {"queries": {"supply_celsius": SUPPLY_METRIC}}})
    return bmcs


async def learn(lab: Lab, locations: Sequence[Location]) -> ModelVersion:
    """Start the operator, and wait for its first model of the zone and for every node's reading."""
    await lab.start_operator()

    async def published() -> ModelVersion | None:
        found = await lab.find(ThermalModel.path(locations[0].zone))
        return ThermalModel.model_validate(found).in_use if found else None

    async def collected() -> bool:
        items = await lab.api.items(NodeTelemetry.path())
        return sum("status" in item for item in items) == len(locations)

    await lab.wait_for(collected, "every node's reading")
    return await lab.wait_for(published, "the operator to publish a model", LONG_WAIT_SECONDS)


@asynccontextmanager
async def coldaisle_scheduler(
    lab: Lab, version: ModelVersion | None, *extender_args: str, **settings: object
) -> AsyncIterator[None]:
    """The chart's scheduler and its extender, once that uses the version.

    `settings` replace those of the scheduler's configuration.
    """
    extender = await lab.start_extender(*extender_args)

    async def loaded() -> bool:
        async with aiohttp.request("GET", f"{extender.health_url}/metrics") as reply:
            return version is None or version.version in await reply.text()

    await lab.wait_for(loaded, "the extender to load the model")
    scheduler = await lab.start_scheduler(None, **settings)
    yield
    await scheduler.process.stop()
    await extender.process.stop()


@asynccontextmanager
async def stock_scheduler(lab: Lab, **settings: object) -> AsyncIterator[None]:
    scheduler = await lab.start_stock_scheduler(**settings)
    yield
    await scheduler.process.stop()


async def offer(lab: Lab, workloads: Sequence[Json], pods: int | None = None) -> None:
    """Create workloads at once, and wait until each pod is bound or refused.

    Give their number of `pods`, unless they are all pods or have `replicas`.
    """
    pods = pods or sum(item["spec"].get("replicas", 1) for item in workloads)
    pods += len(lab.kubelets.pods)
    await lab.create(*workloads)
    await lab.wait_for(
        lambda: len(lab.bindings()) + len(lab.refusals()) >= pods,
        f"a decision on {pods} pods",
        LONG_WAIT_SECONDS,
    )


def bound_load(lab: Lab, locations: Sequence[Location]) -> Floats:
    """The share of each node's CPUs that its pods request."""
    cores = {location.node: 0.0 for location in locations}
    for pod, node in lab.bindings().items():
        cores[node] += requested_cores(lab.kubelets.pods[pod])
    # Kubernetes counts millicores, and a sum of them must not pass a limit by its rounding.
    return np.round(list(cores.values()), 3) / np.array([each.cpus for each in locations], float)
