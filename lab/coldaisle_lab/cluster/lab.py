"""One experiment on a control plane: its nodes, pods, readings and running components."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TypeVar

from coldaisle_cluster.api.client import Api, ApiError, Json, connect
from coldaisle_cluster.resources import Metadata, NodeTelemetry, NodeTelemetryStatus
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import apply, path_of
from coldaisle_lab.cluster.control_plane import ControlPlane
from coldaisle_lab.cluster.kubelets import Kubelets
from coldaisle_lab.cluster.monitoring.prometheus import PrometheusServer
from coldaisle_lab.cluster.processes.components import Components
from coldaisle_lab.cluster.processes.programs import install_programs
from coldaisle_lab.cluster.processes.workspace import Workspace, open_workspace
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location

T = TypeVar("T")

_WRITERS = 8


class Lab(Components):
    def __init__(
        self, plane: ControlPlane, workspace: Workspace, api: Api, cleanup: AsyncExitStack
    ) -> None:
        super().__init__(plane, workspace, api)
        self.kubelets = Kubelets(api)
        self.wait_for = workspace.wait_for
        self._cleanup = cleanup

    async def start_prometheus(self) -> PrometheusServer:
        """An operator that starts after this reads from it."""
        prometheus = PrometheusServer(self.plane.programs, self.workspace)
        await self._cleanup.enter_async_context(prometheus.running())
        await self.configure({"prometheus": {"url": prometheus.url}})
        return prometheus

    async def create(self, *items: Json) -> None:
        await _for_each(items, lambda item: self.api.create(path_of(item).rpartition("/")[0], item))

    async def add_nodes(self, locations: Iterable[Location]) -> None:
        await self.create(*map(objects.node, locations))

    async def write_telemetry(self, readings: Mapping[str, Reading]) -> None:
        """Replace the nodes' NodeTelemetry, as a writer other than the operator would."""

        async def write(node: str) -> None:
            status = NodeTelemetryStatus.from_reading(readings[node])
            item = NodeTelemetry(metadata=Metadata(name=node), status=status).to_object()
            await apply(self.api, item)
            whole = {"status": status.model_dump(mode="json")}
            await self.api.patch(f"{NodeTelemetry.path(node)}/status", whole)

        await _for_each(readings, write)

    async def find(self, path: str) -> Json | None:
        """The object, or None while it does not exist: a condition for `wait_for`."""
        with suppress(ApiError):
            return await self.api.get(path)
        return None

    def bindings(self) -> dict[str, str]:
        """The node of each bound pod, by the pod's name."""
        specs = {name: pod["spec"] for name, pod in self.kubelets.pods.items()}
        return {name: spec["nodeName"] for name, spec in specs.items() if "nodeName" in spec}

    def refusals(self) -> dict[str, str]:
        """The scheduler's message for each pod that it found no node for."""
        return {
            name: condition["message"]
            for name, pod in self.kubelets.pods.items()
            for condition in pod["status"].get("conditions", ())
            if condition.get("reason") == "Unschedulable"
        }

    async def wait_until_bound(self, pods: int) -> dict[str, str]:
        await self.wait_for(lambda: len(self.bindings()) >= pods, f"{pods} pods to be bound")
        return self.bindings()

    async def delete_workloads(self) -> None:
        await self.plane.delete_workloads(self.api)
        await self.wait_for(lambda: not self.kubelets.pods, "the kubelets to see the pods go")


@asynccontextmanager
async def open_control_plane() -> AsyncIterator[ControlPlane]:
    programs = await install_programs()
    with open_workspace() as workspace:
        plane = ControlPlane(programs, workspace)
        await plane.start()
        yield plane


@asynccontextmanager
async def open_lab(plane: ControlPlane) -> AsyncIterator[Lab]:
    """An empty cluster with the chart's RBAC and working kubelets, and nothing else started."""
    await plane.reset()
    async with AsyncExitStack() as cleanup:
        workspace = cleanup.enter_context(open_workspace(outer=plane.workspace))
        api = await cleanup.enter_async_context(connect(plane.kubeconfig))
        lab = Lab(plane, workspace, api, cleanup)
        await lab.configure({})
        cleanup.push_async_callback(_cancel, asyncio.create_task(lab.kubelets.run()))
        yield lab


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def _for_each(items: Iterable[T], action: Callable[[T], Awaitable[object]]) -> None:
    """Roughly in order, a few at a time."""
    queue = iter(items)

    async def work() -> None:
        for item in queue:
            await action(item)

    await asyncio.gather(*(work() for _ in range(_WRITERS)))
