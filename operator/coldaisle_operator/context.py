"""What the concerns share: the API server, the store, and the handlers and the metrics."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any

import kopf

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.bundles.loader import ModelLoader
from coldaisle_cluster.process.health import HealthMetrics, stalls
from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.process.metrics import Registry
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_operator.advice.controller import Controller
from coldaisle_operator.settings import Settings
from coldaisle_operator.watching import KopfWatch

TICK_SECONDS = 1.0
"""The interval of a step that answers changes at once."""

_CANCEL_SECONDS = 2.0
"""A task that is slower to end must not keep the advice from being withdrawn."""


class Operator:
    def __init__(self, api: Api, settings: Settings) -> None:
        self.api, self.settings = api, settings
        self.registry = kopf.OperatorRegistry()
        self.metrics = Registry("operator")
        self.errors = self.metrics.counter(
            "operator_errors", "Steps that failed, and are repeated.", "loop"
        )
        self.store = store = ClusterStore(api.clock)
        """The same as an extender's, but for Services and for answers that are not bound yet."""
        self.models = ModelLoader(store)
        self.is_informed = False
        """The store has every pod, and each zone's model has been tried. It stays true."""
        self.is_placing = False
        """Pods that opt in are placed by an extender."""
        self.set_aside: set[str] = set()
        """The nodes with an impossible value that never reached their NodeTelemetry."""
        self.blocked_pods: dict[str, set[str]] = {}
        """By zone, the UIDs of the pods that budgets, volumes or failed moves keep in place."""
        self.controllers: list[Controller] = []
        """What acts on the advice."""
        self.worker_turn = asyncio.Lock()
        """Held while a worker process runs. The pod's memory is sized for one."""
        self.watches: list[Watch] = []
        self.loops: list[Loop] = []
        self.failure: BaseException | None = None
        """What ended the operator, if not a signal."""
        self._needed: list[Watch] = []
        self._tasks: list[asyncio.Task[None]] = []
        HealthMetrics(self.metrics).follow(self.watches, api.clock)
        self.metrics.zones = lambda: {*store.zones, *store.topology()}
        self.on_cleanup("stop", self._stop_tasks)
        # Kopf holds a whole list in memory, which for these two would take hundreds of MiB.
        self.node_watch, self.pod_watch = store.node_watch(), store.pod_watch()
        self.listed_first = [self.node_watch]
        """These are listed before any step is taken, as Kopf's are, unless their CRD is missing."""
        self.follow(self.node_watch)
        self.follow(self.pod_watch)
        # A pod's affinity may select other namespaces by their labels.
        self.follow(store.namespace_watch(), is_needed=False)

    def follow(self, watch: Watch, *, is_needed: bool = True) -> None:
        """Keep the watch running. The operator is not ready while a needed one has a problem."""
        self.watches.append(watch)
        self._needed += [watch] * is_needed
        self.spawn(f"watch {watch.kind}", partial(watch.run, self.api))
        if isinstance(watch, KopfWatch):
            self.repeat(Loop("relist", partial(watch.resync, self.api), TICK_SECONDS))

    def repeat(self, loop: Loop) -> None:
        """This stands in for `kopf.timer`, whose finalizer would keep a CoolingZone from being
        deleted while the operator is down or uninstalled."""
        self.loops.append(loop)
        self.spawn(f"loop {len(self.loops)}: {loop.name}", partial(loop.run, self.errors))

    def spawn(self, name: str, run: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Run it from Kopf's startup until the first step of its cleanup."""

        @kopf.on.startup(id=name, registry=self.registry)
        async def start(**_: Any) -> None:
            self._tasks.append(self.supervise(run()))

    def supervise(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """A task whose failure ends the operator."""
        task = asyncio.create_task(work)
        task.add_done_callback(self._end_if_failed)
        return task

    def on_cleanup(self, name: str, step: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Kopf would repeat a step that fails, for as long as the process may take to end."""

        @kopf.on.cleanup(id=name, errors=kopf.ErrorsMode.PERMANENT, registry=self.registry)
        async def clean_up(**_: Any) -> None:
            await step()

    def watch_problems(self) -> list[str]:
        return [f"{watch.kind}: {watch.problem}" for watch in self._needed if watch.problem]

    def problems(self) -> Sequence[str]:
        """Why the operator is not ready. It still serves other writers without Prometheus."""
        failing = (f"{loop.name}: {loop.problem}" for loop in self.loops if loop.problem)
        return [*self.watch_problems(), *failing]

    def stalls(self) -> Sequence[str]:
        return stalls(self.watches, self.loops)

    def _end_if_failed(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and task.exception() and not self.failure:
            self.failure = task.exception()
            signal.raise_signal(signal.SIGTERM)  # Kopf then cleans up as for any other stop.

    async def _stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks, timeout=_CANCEL_SECONDS)
