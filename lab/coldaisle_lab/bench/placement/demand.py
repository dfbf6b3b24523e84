"""Pods that use 10 to 100% of their requests: learned demand beside requests alone.

Two replicas of each Deployment run for a while, and the operator learns their use from
Prometheus. The Deployments are then made anew at full size, through the real scheduler.
"""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.usage import CONFIG_MAP, UsageTable, usage_table
from coldaisle_lab.bench.support.row import Row, at_most, need_control_plane
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.chart import NAMESPACE, apply
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.cluster.processes.containers import Containers
from coldaisle_lab.halls import Air, Hall, Shape, generate_hall, outcome, simulate_history
from coldaisle_models.files.model_dir import write_model_dir
from coldaisle_models.state.demand import Demand
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.zone import train_zone

_HALLS = {"CPU hall": Shape(), "GPU hall": Shape(gpus=4), "mixed hall": Shape(two_generations=True)}
_BUSY_SHARES = {f"w{n}": share for n, share in enumerate(np.linspace(0.1, 1.0, 10).tolist())}
_REQUESTED_LOAD = 0.7
_POD_CORES = 8
_WAVES = (1, 3)
_SETTLED_SECONDS = 7200.0
_USAGE = config_map_path(NAMESPACE, CONFIG_MAP)


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()

    async def on_new_cluster(name: str, hall: Hall) -> list[Row]:
        async with open_control_plane() as plane, open_lab(plane) as lab:
            return await _Experiment(lab, hall).rows(name)

    for name, shape in _HALLS.items():
        yield from asyncio.run(on_new_cluster(name, generate_hall(23, shape)))


def _truth(pod: Json) -> Demand:
    asked, share = PodInfo.of(pod).demand, _BUSY_SHARES[pod["metadata"]["labels"]["app"]]
    return replace(asked, busy_cores=share * asked.busy_cores, busy_gpus=share * asked.busy_gpus)


@dataclass
class _Experiment:
    lab: Lab
    hall: Hall

    async def rows(self, name: str) -> list[Row]:
        lab = self.lab
        model = lab.workspace.folder / "model"
        write_model_dir(model, [train_zone(simulate_history(self.hall, step_seconds=120))])
        await lab.add_nodes(self.hall.locations)
        lab.kubelets.backdate_seconds = _SETTLED_SECONDS

        async def coldaisle(waves: int) -> float:
            scheduler = partial(steps.coldaisle_scheduler, lab, None, f"--model={model}")
            return await self._fill(scheduler, objects.COLDAISLE, waves)

        stock = await self._fill(partial(steps.stock_scheduler, lab), objects.STOCK, 1)
        by_requests = [await coldaisle(waves) for waves in _WAVES]
        uses = (await self._learn()).workloads
        by_use = [await coldaisle(waves) for waves in _WAVES]

        error = max(
            abs((uses[f"default/Deployment/{app}"].busy_cores or 0.0) / _POD_CORES - share)
            for app, share in _BUSY_SHARES.items()
        )
        rows = [
            at_most(f"{name}: worst error of learned use, of the request", error, 0.05, "{:.1%}")
        ]
        for waves, requests, learned in zip(_WAVES, by_requests, by_use, strict=True):
            arrival = "in one burst" if waves == 1 else f"in {waves} settled waves"
            beside = (
                f"requests alone {requests / 1000:.2f} kW ({learned / requests - 1:+.1%}), "
                f"stock {stock / 1000:.2f} kW ({learned / stock - 1:+.1%})"
            )
            measure = f"{name}, {arrival}: power by learned use"
            rows.append(Row(measure, f"{learned / 1000:.2f} kW", beside=beside))
        return rows

    async def _learn(self) -> UsageTable:
        lab = self.lab
        async with steps.stock_scheduler(lab):
            await steps.offer(lab, self._deployments(2, objects.STOCK))
        await self._settle()
        await Containers(lab.kubelets, _truth).export(await lab.start_prometheus())
        operator = await lab.start_operator("--usage-interval-seconds=0.5")
        published = await lab.wait_for(lambda: lab.find(_USAGE), "the learned usage")
        await operator.process.stop()
        await lab.delete_workloads()
        return usage_table(published)

    async def _fill(
        self, running: Callable[[], AbstractAsyncContextManager[None]], scheduler: str, waves: int
    ) -> float:
        """Facility watts once all pods run. Between waves, the readings catch up in full."""
        lab, hall = self.lab, self.hall
        room = hall.gpus.sum() or hall.cpus.sum() / _POD_CORES
        replicas = _REQUESTED_LOAD * room / len(_BUSY_SHARES)
        await self._settle()
        for wave in range(1, waves + 1):
            # Only an extender that did not see the pods start believes their backdated start.
            with lab.kubelets.paused():
                async with running():
                    await self._scale(self._deployments(round(replicas * wave / waves), scheduler))
            await self._settle()
        watts = outcome(hall, *self._utilization()).facility_watts
        await lab.delete_workloads()
        return watts

    def _deployments(self, replicas: int, scheduler: str) -> list[Json]:
        order = np.random.default_rng(0).permutation(list(_BUSY_SHARES)).tolist()
        items = [objects.deployment(name, replicas, _POD_CORES, scheduler) for name in order]
        if self.hall.gpus.any():
            for item in items:
                (container,) = item["spec"]["template"]["spec"]["containers"]
                container["resources"]["limits"] = {objects.GPU: "1"}
        return items

    async def _scale(self, deployments: Sequence[Json]) -> None:
        """One after the other, so that every run sees the pods in the same order."""
        lab = self.lab
        for item in deployments:
            name = item["metadata"]["name"]
            others = sum(not pod.startswith(f"{name}-") for pod in lab.bindings())
            await apply(lab.api, item)
            await lab.wait_until_bound(others + item["spec"]["replicas"])

    async def _settle(self) -> None:
        lab = self.lab
        await lab.wait_for(
            lambda: all(pod["status"]["phase"] == "Running" for pod in lab.kubelets.pods.values()),
            "every pod to run",
        )
        cpu, gpu = self._utilization()
        await lab.write_telemetry(Air(self.hall, cpu, gpu_utilization=gpu).readings(time.time()))
        await asyncio.sleep(1)  # Nothing tells when an extender has taken a reading in.

    def _utilization(self) -> tuple[Floats, Floats]:
        hall = self.hall
        cores, gpus = np.zeros((2, len(hall.nodes)))
        for pod, node in self.lab.bindings().items():
            used, index = _truth(self.lab.kubelets.pods[pod]), hall.nodes.index(node)
            cores[index] += used.busy_cores
            gpus[index] += used.busy_gpus
        return cores / hall.cpus, gpus / hall.gpus.clip(min=1)
