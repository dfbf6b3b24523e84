"""Every node's kubelet: bound pods run at once, and deleted pods go at once."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.objects.quantities import requested_cores
from coldaisle_lab.cluster.objects import PODS

NODE_LOST = "NodeLost"

_WORKERS = 4
_RETRY_SECONDS = 0.2


def busy_cores(pods: Iterable[Json]) -> dict[str, float]:
    """By node. A running pod uses what it requests."""
    cores: dict[str, float] = defaultdict(float)
    for pod in pods:
        if pod["status"]["phase"] == "Running":
            cores[pod["spec"]["nodeName"]] += requested_cores(pod)
    return cores


class Kubelets:
    def __init__(self, api: Api) -> None:
        self.pods: dict[str, Json] = {}
        """Every pod of the workload namespace by name, as last watched."""
        self.bound_at: dict[str, float] = {}
        """When the watch first showed each of them on a node, by the performance counter."""
        self.backdate_seconds = 0.0
        """Pods that start now claim to have run for this long, so that readings count them."""
        self._down: set[str] = set()
        self._api = api
        self._due: asyncio.Queue[str] = asyncio.Queue()
        self._working = asyncio.Event()
        self._working.set()

    def busy_cores(self) -> dict[str, float]:
        return busy_cores(self.pods.values())

    def stop(self, node: str) -> None:
        """Its pods neither start nor go from now on."""
        self._down.add(node)

    def start(self, node: str) -> None:
        self._down.discard(node)
        for name, pod in self.pods.items():
            if pod["spec"].get("nodeName") == node:
                self._due.put_nowait(name)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Bound pods stay Pending, as during an image pull, and deleted ones linger."""
        self._working.clear()
        try:
            yield
        finally:
            self._working.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(_WORKERS):
                tasks.create_task(self._work())
            while True:
                # The API server may be down on purpose.
                with suppress(ApiError):
                    await self._watch()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _watch(self) -> None:
        listed = await self._api.get(PODS)
        self.pods.clear()
        for pod in listed["items"]:
            self._see(pod)
        async for event in self._api.events(PODS, listed["metadata"]["resourceVersion"]):
            if event["type"] == "DELETED":
                self.pods.pop(event["object"]["metadata"]["name"], None)
                self.bound_at.pop(event["object"]["metadata"]["name"], None)
            elif event["type"] != "BOOKMARK":
                self._see(event["object"])

    def _see(self, pod: Json) -> None:
        self.pods[pod["metadata"]["name"]] = pod
        if "nodeName" in pod["spec"]:
            self.bound_at.setdefault(pod["metadata"]["name"], time.perf_counter())
            self._due.put_nowait(pod["metadata"]["name"])

    async def _work(self) -> None:
        while True:
            name = await self._due.get()
            await self._working.wait()
            try:
                await self._sync(name)
            except ApiError as error:
                # After these two, the watch brings the pod's next state.
                if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                    await asyncio.sleep(_RETRY_SECONDS)
                    self._due.put_nowait(name)

    async def _sync(self, name: str) -> None:
        pod = self.pods.get(name)
        if pod is None or pod["spec"].get("nodeName") in (None, *self._down):
            return
        metadata = pod["metadata"]
        if metadata.get("deletionGracePeriodSeconds"):
            await self._api.delete(f"{PODS}/{name}", gracePeriodSeconds=0)
        elif pod["status"]["phase"] == "Pending" or _is_marked_unready(pod):
            unchanged = {"resourceVersion": metadata["resourceVersion"]}
            started = datetime.now(UTC) - timedelta(seconds=self.backdate_seconds)
            running = {"metadata": unchanged, "status": _running(pod, started)}
            await self._api.patch(f"{PODS}/{name}/status", running)


def _is_marked_unready(pod: Json) -> bool:
    """By the control plane, while its node was away."""
    conditions = pod["status"].get("conditions") or ()
    return any(each.get("reason") == NODE_LOST for each in conditions)


def _running(pod: Json, started: datetime) -> Json:
    since = started.isoformat(timespec="seconds")
    return {
        "phase": "Running",
        "startTime": since,
        "conditions": [
            {"type": condition, "status": "True", "lastTransitionTime": since}
            for condition in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
        ],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "ready": True,
                "started": True,
                "state": {"running": {"startedAt": since}},
            }
            for container in pod["spec"]["containers"]
        ],
    }
