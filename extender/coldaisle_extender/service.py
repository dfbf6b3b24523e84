"""The extender process: watches, background work and servers."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial

from coldaisle_cluster.api.client import Api, connect
from coldaisle_cluster.api.timing import DEFAULT_TIMING, Timing
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.bundles.loader import ModelLoader
from coldaisle_cluster.objects.annotations import annotation_key
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.process.health import Address, health_routes, serving, stalls
from coldaisle_cluster.process.heartbeat import Role
from coldaisle_cluster.process.interpreter import tune_interpreter
from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_extender.exemptions import keeps_the_cluster_up
from coldaisle_extender.failover.answered_pods import AnsweredPods
from coldaisle_extender.failover.heartbeat import HeartbeatWriter
from coldaisle_extender.failover.takeover import Takeover
from coldaisle_extender.journal import PAUSE_SECONDS
from coldaisle_extender.metrics import Metrics
from coldaisle_extender.server.bodies import MAX_BODY_BYTES
from coldaisle_extender.server.routes import SchedulerRoutes
from coldaisle_extender.server.tls import RELOAD_SECONDS, MutualTls
from coldaisle_extender.shadow.recorder import EVENT_PAUSE_SECONDS, Shadow
from coldaisle_extender.verbs import Verbs
from coldaisle_extender.waking.refused import WaitingRoom
from coldaisle_models.bundle.runtime import ZoneModel

logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.25
_WAKE_SECONDS = 2.0


@dataclass(frozen=True)
class Settings:
    port: int
    """Serves everything, on loopback."""
    health_address: Address | None
    """Also serves health and metrics, and nothing else."""
    models: Sequence[ZoneModel] | None
    """Replaces the ThermalModels."""
    namespace: str
    """Where the heartbeat and the records of decisions go, and the learned usage comes from."""
    name: str
    """Tells this extender's heartbeat from the others'."""
    pod_uid: str | None
    """That of the pod with this name, which then owns the heartbeat."""
    shadow: bool
    """Record what would have been chosen, and let every node pass with the same score."""
    scheduler_lease: str | None = None
    """The Lease for which the scheduler in the same pod competes."""
    scheduler_health_url: str | None = None
    """Where that scheduler says whether it could lead."""
    tls: MutualTls | None = None
    """Also answers the cluster's own scheduler, from outside the pod."""
    timing: Timing = DEFAULT_TIMING


class Extender:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._api, self._settings = api, settings
        self._store = ClusterStore(api.clock)
        self._metrics = Metrics(self._store)
        self._waiting = WaitingRoom()
        self._is_informed = False
        """Once true it stays so: in an outage, what was last known beats knowing nothing."""
        self._verbs = Verbs(self._store, self._waiting, self._metrics)
        self._watches = [*self._store.watches(), self._verbs.answers.claim_watch()]
        # Requests stand in for usage, so this watch holds nothing up.
        self._usage_watch = self._store.usage_watch(settings.namespace)
        self._loader = None
        if settings.models is None:
            self._loader = ModelLoader(self._store)
            self._watches.append(self._loader.watch)
        for model in settings.models or ():
            self._store.use_model(model.manifest.zone, model)
        from_folder = [model.manifest.zone for model in settings.models or ()]
        self._metrics.follow_models(self._loader, from_folder)
        self._shadow = self._attach_shadow() if settings.shadow else None
        self._answered_pods = AnsweredPods()
        self._routes = SchedulerRoutes(
            self._verbs, self._is_deciding, self._metrics, self._answered_pods, self._is_exempt
        )
        self._watch_of("pods").tell_first(self._answered_pods.put_pod, self._answered_pods.drop_pod)
        self._all_watches = (*self._watches, self._usage_watch)
        self._metrics.health.follow(self._all_watches, api.clock)
        self._heartbeat = HeartbeatWriter(
            api,
            self._answered_pods,
            settings.namespace,
            settings.name,
            settings.pod_uid,
            settings.scheduler_lease,
        )
        self._loops = [
            Loop("refresh", self._refresh, _REFRESH_SECONDS),
            Loop("models", self._load_models, _REFRESH_SECONDS),
            Loop("wake", self._wake, _WAKE_SECONDS),
            Loop("heartbeat", self._beat, _REFRESH_SECONDS),
        ]
        if self._shadow:
            post = partial(self._shadow.outbox.post, api)
            self._loops.append(Loop("shadow", post, EVENT_PAUSE_SECONDS))
        else:
            journal, answers = self._verbs.journal, self._verbs.answers
            self._watch_of("pods").tell_first(answers.put_pod, answers.drop_pod)
            self._watch_of("pods").tell_first(journal.put_pod, journal.drop_pod)
            write = partial(journal.write_unless_busy, api, settings.namespace)
            self._loops.append(Loop("journal", write, PAUSE_SECONDS))
        if lease := settings.scheduler_lease:
            url = settings.scheduler_health_url
            takeover = Takeover(api, settings.namespace, settings.name, lease, url)
            self._loops.append(Loop("takeover", takeover.step, api.timing.renew_seconds / 2))
        if settings.tls:
            self._loops.append(Loop("tls", settings.tls.reload, RELOAD_SECONDS))

    async def run(self) -> None:
        """Until cancelled, or until a part fails."""
        settings = self._settings
        health = health_routes(
            self._metrics.registry, self._problems, partial(stalls, self._all_watches, self._loops)
        )
        calls = self._routes.routes()
        async with AsyncExitStack() as stack:
            loopback = Address("127.0.0.1", settings.port)
            await stack.enter_async_context(serving(loopback, calls + health, MAX_BODY_BYTES))
            if tls := settings.tls:
                guarded = serving(tls.address, tls.guard(calls), MAX_BODY_BYTES, tls.context)
                await stack.enter_async_context(guarded)
            if settings.health_address:
                await stack.enter_async_context(serving(settings.health_address, health))
            logger.info("Listening on %s:%d", *loopback)
            stack.push_async_callback(self._heartbeat.stop)
            async with asyncio.TaskGroup() as tasks:
                for watch in self._all_watches:
                    tasks.create_task(watch.run(self._api))
                for loop in self._loops:
                    tasks.create_task(loop.run(self._metrics.errors))
                if settings.models:
                    tasks.create_task(self._report_unused_models())

    def _attach_shadow(self) -> Shadow:
        shadow = Shadow(self._store, lambda: self._is_informed, self._metrics)
        self._watch_of("pods").tell_first(shadow.put_pod, shadow.drop_pod)
        return shadow

    def _watch_of(self, kind: str) -> Watch:
        return next(watch for watch in self._watches if watch.kind == kind)

    def _is_deciding(self) -> bool:
        return self._shadow is None and self._is_informed

    def _is_exempt(self, pod: PodInfo) -> bool:
        settings = self._settings
        return settings.tls is not None and keeps_the_cluster_up(pod, settings.namespace)

    def _problems(self) -> list[str]:
        problems = [f"{watch.kind}: {watch.problem}" for watch in self._watches if watch.problem]
        return problems if problems or self._is_informed else ["models: not loaded yet"]

    async def _refresh(self) -> None:
        has_models = self._loader is None or self._loader.has_tried
        if self._is_informed:
            await self._routes.lull()
            self._store.refresh_in_part()
            self._verbs.prepare()
        elif has_models and all(watch.has_listed for watch in self._watches):
            self._store.refresh()
            self._is_informed = True
        elif any(watch.has_failed for watch in self._watches):
            # Without its CRDs it is never informed, and the ledger would grow for good.
            self._store.refresh()

    async def _load_models(self) -> None:
        if self._loader:
            await self._loader.load(self._api)

    async def _report_unused_models(self) -> None:
        """A folder's zones are named by a file, which the Nodes' annotations may not match."""
        while not self._is_informed:  # noqa: ASYNC110
            await asyncio.sleep(_REFRESH_SECONDS)
        for zone in self._store.zones_without_nodes():
            key = annotation_key("zone")
            logger.warning("The model of zone %s is not used: no Node has %s=%s", zone, key, zone)

    async def _wake(self) -> None:
        if self._is_deciding():
            await self._waiting.wake(self._api, self._store.fleet_as_refreshed())
            await self._verbs.preemptors.wake(self._api, self._store.fleet_as_refreshed())

    async def _beat(self) -> None:
        role = Role.SHADOW if self._shadow else Role.SERVING
        await self._heartbeat.beat(Role.UNREADY if self._problems() else role)


async def serve(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT."""
    tune_interpreter()
    async with connect(timing=settings.timing) as api:
        running = asyncio.create_task(Extender(api, settings).run())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running
