"""Advises every zone, tells the controllers, and withdraws the advice at the end."""

import asyncio
from functools import partial
from typing import Any

import kopf

from coldaisle_cluster.process.loops import Loop
from coldaisle_operator.advice.adviser import Adviser
from coldaisle_operator.advice.metrics import AdviceMetrics
from coldaisle_operator.advice.webhook import Webhook
from coldaisle_operator.context import Operator

_INTERVAL_SECONDS = 2.0


def register(operator: Operator) -> None:
    store, folder = operator.store, operator.settings.advice.webhook_dir
    metrics = AdviceMetrics(operator.metrics)
    adviser = Adviser(operator)
    operator.metrics.on_scrape(lambda: metrics.show(adviser.states, store.zones, store.clock()))
    save = partial(adviser.archive.save, operator.api, operator.settings.namespace)
    operator.repeat(Loop("advice", adviser.advise_zones, _INTERVAL_SECONDS))
    operator.repeat(Loop("archive", save, _INTERVAL_SECONDS))
    # An uninstall looks like any other stop, so every stop withdraws the advice.
    operator.on_cleanup("withdraw advice", adviser.withdraw)

    async def close_controllers() -> None:
        await asyncio.gather(*(each.close() for each in operator.controllers))

    operator.on_cleanup("close controllers", close_controllers)
    if not folder:
        return
    webhook = Webhook(folder, metrics, store.clock)
    operator.controllers.append(webhook)

    @kopf.on.startup(registry=operator.registry)
    async def start_webhook(**_: Any) -> None:
        operator.supervise(webhook.run())
