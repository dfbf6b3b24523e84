"""Puts the operator together. It ends when Kopf or any of its loops does."""

import asyncio
import logging
import math
import os
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack

from coldaisle_cluster.api.client import Api, ApiError, connect
from coldaisle_cluster.process.health import Address, health_routes, serving, stalls
from coldaisle_cluster.process.interpreter import tune_interpreter
from coldaisle_cluster.process.loops import Loop
from coldaisle_models.support.errors import InputError
from coldaisle_operator.advice.adviser import INTERVAL_SECONDS, Adviser
from coldaisle_operator.advice.webhook import Webhook
from coldaisle_operator.inventory import Inventory
from coldaisle_operator.metrics import Metrics
from coldaisle_operator.rebalancing.rebalancer import Rebalancer
from coldaisle_operator.reporting.bypass import Audit, BypassWatch
from coldaisle_operator.settings import Settings
from coldaisle_operator.telemetry.collector import Collector
from coldaisle_operator.telemetry.history_store import HistoryStore
from coldaisle_operator.telemetry.recorder import Recorder
from coldaisle_operator.training.drift_watch import DriftWatch
from coldaisle_operator.training.trainer import Trainer
from coldaisle_operator.usage.learner import UsageLearner
from coldaisle_operator.watching import relist, watch
from coldaisle_operator.zones.reporter import report_zones

logger = logging.getLogger(__name__)

_RELIST_SECONDS = 300.0
_TICK_SECONDS = 1.0
_STOP_SECONDS = 10.0


class Operator:
    def __init__(self, api: Api, settings: Settings, store: HistoryStore) -> None:
        self.metrics = Metrics()
        self._api, self._settings = api, settings
        self._inventory = inventory = Inventory(api.clock)
        self.metrics.follow(inventory)
        self._recorder = Recorder(store, self.metrics, api.clock)
        self._trainer = Trainer(api, inventory, settings, self.metrics)
        drift_watch = DriftWatch(inventory, self._trainer, settings, self.metrics)
        self._usage_watch = inventory.view.usage_watch(settings.namespace)
        self._collector: Collector | None = None
        self._rebalancer = Rebalancer(
            api, inventory, settings.namespace, self.metrics, settings.chart_zones
        )
        folder = settings.webhook_dir
        self._webhook = Webhook(folder, self.metrics, api.clock) if folder else None
        self._adviser = Adviser(api, inventory, self.metrics, self._webhook)
        audit = Audit(settings.scheduler_name, api.timing)
        inventory.pod_watch.tell_first(audit.put_pod, audit.drop_pod)
        self.metrics.shadow_mode.set(not settings.scheduler_name)
        self._bypass = BypassWatch(api, settings.namespace, audit, self.metrics)
        self._feeds = (*inventory.caches, inventory.pod_watch, self._usage_watch)
        self.metrics.health.follow(self._feeds, api.clock)
        self._loops = [
            Loop("relist", self._relist, _TICK_SECONDS),
            Loop("view", self._update_view, _TICK_SECONDS),
            Loop("record", self._recorder.flush, _TICK_SECONDS),
            # Each training run has a limit of its own.
            Loop("train", self._trainer.train_due, _TICK_SECONDS, math.inf),
            Loop("models", self._trainer.describe_models, _TICK_SECONDS),
            Loop("drift", drift_watch.check_zones, settings.drift_interval_seconds),
            Loop("zones", self._report_zones, settings.collect_interval_seconds),
            Loop("rebalance", self._rebalance, settings.collect_interval_seconds),
            Loop("advice", self._advise, INTERVAL_SECONDS),
            Loop("archive", self._archive_advice, INTERVAL_SECONDS),
            Loop("extenders", self._bypass.step, api.timing.renew_seconds),
        ]
        if settings.source:
            self._collector = Collector(api, settings.source, inventory, settings, self.metrics)
            interval = settings.collect_interval_seconds
            self._loops.append(Loop("collect", self._collector.collect, interval))
            learner = UsageLearner(
                api, settings.source, inventory.view, self._usage_watch, settings, self.metrics
            )
            self._loops.append(Loop("usage", learner.step, settings.usage_interval_seconds))
        self._relist_at = 0.0

    def problems(self) -> Sequence[str]:
        """Why the operator is not ready. It still serves other writers without Prometheus."""
        return [
            *self._watch_problems(),
            *(f"{loop.name}: {loop.problem}" for loop in self._loops if loop.problem),
        ]

    def stalls(self) -> Sequence[str]:
        return stalls(self._feeds, self._loops)

    async def start(self) -> None:
        """Kopf would wait in silence for a resource that is missing or forbidden."""
        try:
            await self._relist()
            await self._adviser.archive.load(self._api, self._settings.namespace)
        except ApiError as error:
            raise InputError(
                f"cannot read the cluster; are the chart's CRDs and RBAC installed? {error}"
            ) from None

    async def run(self) -> None:
        stop = asyncio.Event()
        tasks = [asyncio.create_task(loop.run(self.metrics.errors)) for loop in self._loops]
        tasks.append(asyncio.create_task(self._inventory.pod_watch.run(self._api)))
        tasks.append(asyncio.create_task(self._usage_watch.run(self._api)))
        senders = [asyncio.create_task(self._webhook.run())] if self._webhook else []
        tasks.append(asyncio.create_task(_wait_for(stop)))
        kopf = asyncio.create_task(watch(self._api, self._inventory, self._recorder.record, stop))
        everything = [kopf, *tasks, *senders]
        ended, _ = await asyncio.wait(everything, return_when=asyncio.FIRST_COMPLETED)
        stop.set()
        for task in tasks:
            task.cancel()
        await self._leave_cooling()
        for task in senders:
            task.cancel()
        _, stuck = await asyncio.wait(everything, timeout=_STOP_SECONDS)
        try:
            await self._recorder.flush()
        finally:
            # When one of Kopf's watches dies, the others can outlive their cancellation, and
            # asyncio would wait for them for ever.
            if stuck:
                logger.error("Exiting without waiting any longer for Kopf to stop")
                os._exit(1)
        for task in (*ended, kopf):
            task.result()

    def _watch_problems(self) -> list[str]:
        feeds = (*self._inventory.caches, self._inventory.pod_watch)
        return [f"{feed.kind}: {feed.problem}" for feed in feeds if feed.problem]

    async def _relist(self) -> None:
        is_due = time.monotonic() >= self._relist_at
        await relist(self._api, self._inventory, only_gaps=not is_due)
        if is_due:
            self._relist_at = time.monotonic() + _RELIST_SECONDS

    async def _update_view(self) -> None:
        await self._inventory.loader.load(self._api)
        self._inventory.is_informed = self._inventory.pod_watch.has_listed

    async def _report_zones(self) -> None:
        set_aside = self._collector.set_aside if self._collector else ()
        await report_zones(self._api, self._inventory, set_aside, self.metrics)

    async def _advise(self) -> None:
        await self._adviser.advise_zones(is_placing=self._bypass.is_placing)

    async def _archive_advice(self) -> None:
        await self._adviser.archive.save(self._api, self._settings.namespace)

    async def _leave_cooling(self) -> None:
        """An uninstall looks like any other stop, so every stop withdraws the advice."""
        await self._adviser.withdraw()
        if self._webhook:
            await self._webhook.flush()

    async def _rebalance(self) -> None:
        if not self._watch_problems():
            await self._rebalancer.step()


async def serve(settings: Settings) -> None:
    tune_interpreter()
    address = Address.parse(settings.health_address) if settings.health_address else None
    store = HistoryStore(settings.history_dir, settings.history_seconds)
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(connect(timing=settings.timing))
        operator = Operator(api, settings, store)
        await operator.start()
        store.prepare()
        if address:
            routes = health_routes(operator.metrics.registry, operator.problems, operator.stalls)
            await stack.enter_async_context(serving(address, routes))
        logger.info("Started, with history in %s", store.file)
        await operator.run()
    logger.info("Stopped")


async def _wait_for(event: asyncio.Event) -> None:
    await event.wait()
