"""Watches the ThermalModels, loads their versions, and trains each zone when it is due."""

import math
from typing import Any

import kopf

from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.process.metrics import start_at_zero
from coldaisle_cluster.resources import ThermalModel
from coldaisle_cluster.resources.base import GROUP, VERSION
from coldaisle_operator.context import TICK_SECONDS, Operator
from coldaisle_operator.training.drift_watch import DriftWatch
from coldaisle_operator.training.metrics import TrainingMetrics
from coldaisle_operator.training.model_status import Outcome
from coldaisle_operator.training.trainer import Trainer
from coldaisle_operator.watching import KopfWatch


def register(operator: Operator) -> None:
    models, metrics = operator.models, TrainingMetrics(operator.metrics)
    watch = KopfWatch(ThermalModel.path(), models.put, models.drop, keeps_last_good=True)
    operator.follow(watch)

    @kopf.on.event(GROUP, VERSION, ThermalModel.plural, registry=operator.registry)
    async def model_changed(event: kopf.RawEvent, **_: Any) -> None:
        watch.observe(event)

    @operator.metrics.on_scrape
    def start_counting_runs() -> None:
        for zone in models.published:
            start_at_zero(metrics.training_runs, Outcome, zone)

    async def load_models() -> None:
        await models.load(operator.api)
        operator.is_informed = operator.pod_watch.has_listed

    trainer = Trainer(operator, watch.unreadable, metrics)
    drift_watch = DriftWatch(operator, trainer, metrics)
    drift_seconds = operator.settings.training.drift_interval_seconds
    operator.repeat(Loop("view", load_models, TICK_SECONDS))
    # Each training run has a limit of its own.
    operator.repeat(Loop("train", trainer.train_due, TICK_SECONDS, stall_seconds=math.inf))
    operator.repeat(Loop("models", trainer.describe_models, TICK_SECONDS))
    operator.repeat(Loop("drift", drift_watch.check_zones, drift_seconds))
