"""Compares each zone's model with its latest readings, between training runs."""

import asyncio
from dataclasses import replace

from coldaisle_cluster.process.metrics import show
from coldaisle_models.advice.incident import without_incidents
from coldaisle_models.advice.records import Incident
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.training.drift import WINDOW_SECONDS, DriftCheck, check_fit
from coldaisle_operator.context import Operator
from coldaisle_operator.telemetry.zone_history import load_history
from coldaisle_operator.training.metrics import TrainingMetrics
from coldaisle_operator.training.trainer import Trainer


class DriftWatch:
    def __init__(self, operator: Operator, trainer: Trainer, metrics: TrainingMetrics) -> None:
        self._store, self._models = operator.store, operator.models
        self._trainer, self._metrics = trainer, metrics
        # The history store has every watched reading, so a check asks nothing of Prometheus.
        hours = WINDOW_SECONDS / 3600
        self._settings = replace(operator.settings.telemetry, source=None, history_hours=hours)

    async def check_zones(self) -> None:
        store, loaded = self._store, self._models.loaded
        in_use = [(zone, version, store.model_of(zone)) for zone, version in loaded.items()]
        counts = {}
        for zone, version, model in in_use:
            fit = await asyncio.to_thread(self._check, model, store.incidents(zone))
            counts[zone] = len(fit.drifted) if fit.error_kelvin else None
            await self._trainer.report_fit(zone, version.version, fit)
        show(self._metrics.drifted_inlets, counts)

    def _check(self, model: ZoneModel, incidents: tuple[Incident, ...]) -> DriftCheck:
        try:
            now = self._store.clock()
            history = load_history(self._settings, model.manifest.locations, (), now)
            return check_fit(model, without_incidents(history, incidents))
        except TooLittleDataError:
            return DriftCheck({}, {})
