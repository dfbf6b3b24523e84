"""Trains the zones that are due, one at a time, and publishes their models."""

import asyncio
import logging
import time
from collections.abc import Callable, Set
from http import HTTPStatus

from pydantic import ValidationError

from coldaisle_cluster.api.client import ApiError, OutageError, unless_absent
from coldaisle_cluster.bundles.store import delete_bundles, fetch_bundle, store_bundle
from coldaisle_cluster.bundles.trial import try_archive
from coldaisle_cluster.resources import (
    Metadata,
    ModelVersion,
    ThermalModel,
    ThermalModelStatus,
    TrainingInputs,
)
from coldaisle_cluster.resources.base import is_object_name
from coldaisle_models.hall.topology import Location, fingerprint
from coldaisle_models.support.errors import BundleError
from coldaisle_models.support.schema import moment
from coldaisle_models.training.drift import DriftCheck
from coldaisle_models.training.online import Kept
from coldaisle_operator.context import Operator
from coldaisle_operator.reporting.events import post_event
from coldaisle_operator.reporting.status import write_status
from coldaisle_operator.telemetry.machines import machines_of
from coldaisle_operator.training import model_status
from coldaisle_operator.training.job import Job, Result, run_job
from coldaisle_operator.training.metrics import TrainingMetrics
from coldaisle_operator.training.model_status import Outcome
from coldaisle_operator.training.schedule import Cause, cause_to_train, inputs_of, may_reuse

logger = logging.getLogger(__name__)

_SWEEP_SECONDS = 600.0
_CONFLICT_TRIES = 5


class Trainer:
    def __init__(self, operator: Operator, unreadable: Set[str], metrics: TrainingMetrics) -> None:
        """`unreadable` names the ThermalModels that are malformed. Its owner keeps it current."""
        self._api, self._store, self._models = operator.api, operator.store, operator.models
        self._settings, self._metrics, self._errors = operator.settings, metrics, operator.errors
        self._unreadable, self._worker_turn = unreadable, operator.worker_turn
        self._first_seen: dict[tuple[str, str], float] = {}
        """When each zone's present topology appeared, by zone and fingerprint."""
        self._zones: dict[str, tuple[Location, ...]] = {}
        self._topologies: list[tuple[str, str]] = []
        self._invalid_zones: set[str] = set()
        self._sweep_at = 0.0

    async def train_due(self) -> None:
        # Here no run is between storing its chunks and publishing them. It comes first, or an
        # operator that is killed in each run would leave more chunks each time.
        if time.monotonic() >= self._sweep_at:
            # Set first, since a version that is withdrawn meanwhile calls for another sweep.
            self._sweep_at = time.monotonic() + _SWEEP_SECONDS
            try:
                await self._delete_orphans()
            except OutageError:
                self._sweep_at = 0.0
                raise
        zones = self._trainable_zones()
        if zones != self._zones:
            self._topologies = [(zone, fingerprint(members)) for zone, members in zones.items()]
        self._zones, topologies = zones, self._topologies
        self._first_seen = {key: self._first_seen.get(key, self._api.clock()) for key in topologies}
        for zone, topology_hash in topologies:
            try:
                await self._train_if_due(zone, zones[zone], topology_hash)
            except (OutageError, ValidationError) as error:
                self._failed(zone, error)

    async def describe_models(self) -> None:
        """Keep each ThermalModel's status true to the version in use.

        This answers a pin at once, also while some zone trains.
        """
        models = {z: m for z, m in self._models.published.items() if z not in self._unreadable}
        self._metrics.trained_at.clear()
        for zone, model in models.items():
            if model.in_use:
                self._metrics.trained_at.labels(zone).set(model.in_use.trained_at.timestamp())
        for (zone, version), why in list(self._models.refused.items()):
            await self._withdraw(zone, version, why)
        for zone, model in models.items():
            if self._described(model) != model.status:
                try:
                    await self._update(zone, self._described)
                except (ApiError, ValidationError) as error:
                    self._failed(zone, error)

    async def report_fit(self, zone: str, version: str, fit: DriftCheck) -> None:
        def checked(model: ThermalModel) -> ThermalModelStatus:
            return model_status.checked(model, version, fit, self._api.clock())

        model = None if zone in self._unreadable else self._models.published.get(zone)
        if model and checked(model) != model.status:
            try:
                await self._update(zone, checked)
            except (ApiError, ValidationError) as error:
                self._failed(zone, error)

    def _trainable_zones(self) -> dict[str, tuple[Location, ...]]:
        zones = self._store.topology()
        invalid = {zone for zone in zones if not is_object_name(zone)}
        for zone in invalid - self._invalid_zones:
            logger.warning(
                "Zone %r of %s is not trained: a zone's name must be a valid object name, "
                "in lower-case letters, digits, '-' and '.'",
                zone,
                zones[zone][0].node,
            )
        self._invalid_zones = invalid
        self._metrics.invalid_zones.set(len(invalid))
        skipped = invalid | self._unreadable
        return {zone: locations for zone, locations in zones.items() if zone not in skipped}

    async def _train_if_due(
        self, zone: str, locations: tuple[Location, ...], topology_hash: str
    ) -> None:
        def cause_for(model: ThermalModel) -> Cause | None:
            since = self._first_seen[zone, topology_hash]
            return cause_to_train(
                model, topology_hash, since, self._settings.training, self._api.clock()
            )

        watched = self._models.published.get(zone)
        if watched and not cause_for(watched):
            return
        # The watch may not show the end of the last run yet.
        model = await self._get_or_create(zone)
        if cause := cause_for(model):
            await self._train(model, locations, inputs_of(model, topology_hash), cause)

    async def _train(
        self,
        model: ThermalModel,
        locations: tuple[Location, ...],
        inputs: TrainingInputs,
        cause: Cause,
    ) -> None:
        zone, now = model.metadata.name, self._api.clock()
        try:
            version = model.status.current
            current = await self._fetch(zone, version) if version else None
            outdated = {
                each.version: kept
                for each in model.status.earlier
                if may_reuse(each, inputs) and (kept := await self._fetch(zone, each))
            }
        except BundleError:
            return  # The zone is still due, and the next run starts from the version before.
        logger.info("Training zone %s: %s", zone, cause)
        await self._update(zone, lambda latest: model_status.started(latest, inputs, cause, now))
        machines = machines_of(self._store)
        incidents = self._store.incidents(zone)
        job = Job(self._settings, locations, inputs, current, machines, now, incidents, outdated)
        async with self._worker_turn:
            result = await run_job(job)
        await self._publish(model, result)

    async def _publish(self, model: ThermalModel, result: Result) -> None:
        """The chunks go first, so that a ThermalModel never names any that are missing."""
        zone, now = model.metadata.name, self._api.clock()
        outcome, message = result.outcome, result.message
        version = next((each for each in model.versions if each.version == result.reused), None)
        self._sweep_at = 0.0
        if result.bundle:
            try:
                await try_archive(await asyncio.to_thread(result.bundle.to_archive))
                namespace = self._settings.namespace
                version = await store_bundle(self._api, namespace, result.bundle, moment(now))
            except BundleError as error:
                outcome, message = Outcome.FAILED, f"No extender would load the model: {error}"
            except OutageError as error:
                outcome, message = Outcome.FAILED, f"The model could not be stored: {error}"
        if version:
            version = version.model_copy(update={"stale": result.stale, "outdated": False})
        await self._update(
            zone,
            lambda latest: model_status.finished(
                latest, outcome, message, version, now, has_changed=result.has_changed
            ),
        )
        self._metrics.training_runs.labels(zone, outcome).inc()
        level = logging.WARNING if outcome is Outcome.FAILED else logging.INFO
        logger.log(level, "Zone %s: %s: %s", zone, outcome, message)

    async def _fetch(self, zone: str, version: ModelVersion) -> Kept | None:
        """None if it is out of reach, as after a move to another namespace."""
        try:
            return Kept(await fetch_bundle(self._api, version), version.stale)
        except BundleError as error:
            await self._withdraw(zone, version, str(error))
            raise
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            logger.warning("Zone %s: version %s is unusable: %s", zone, version.version, error)
            return None

    async def _withdraw(self, zone: str, version: ModelVersion, why: str) -> None:
        """So that the ThermalModel names what is really in use, and the zone is trained again."""
        message = f"Version {version.version} cannot be loaded, and is withdrawn: {why}"
        try:
            model = await self._get(zone)
            if version not in model.versions:
                return
            last_good = self._models.loaded.get(zone)
            status = model_status.withdrawn(model, version, last_good, message, self._api.clock())
            await write_status(self._api, model, status)
        except (ApiError, ValidationError) as error:
            self._failed(zone, error)
            return
        self._sweep_at = 0.0
        self._metrics.withdrawn_models.labels(zone).inc()
        await post_event(self._api, model, "Warning", "ModelWithdrawn", message)

    async def _get(self, zone: str) -> ThermalModel:
        return ThermalModel.model_validate(await self._api.get(ThermalModel.path(zone)))

    async def _get_or_create(self, zone: str) -> ThermalModel:
        if model := await unless_absent(self._get(zone)):
            return model
        new = ThermalModel(metadata=Metadata(name=zone)).to_object()
        return ThermalModel.model_validate(await self._api.create(ThermalModel.path(), new))

    async def _update(
        self, zone: str, change: Callable[[ThermalModel], ThermalModelStatus]
    ) -> None:
        """Always from the newest object, so that a version pinned a moment ago is kept."""
        for tries_left in reversed(range(_CONFLICT_TRIES)):
            model = await self._get(zone)
            try:
                await write_status(self._api, model, change(model))
                return
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT or not tries_left:
                    raise

    async def _delete_orphans(self) -> None:
        """From a fresh list, read as it is: a ThermalModel that is unreadable keeps its chunks."""
        statuses = [item.get("status", {}) for item in await self._api.items(ThermalModel.path())]
        keep = {
            kept["version"]
            for status in statuses
            for kept in (status.get("current"), *status.get("earlier", ()))
            if kept
        }
        # A withdrawal goes back to the loaded version, even if no ThermalModel names that now.
        keep |= {version.version for version in self._models.loaded.values()}
        await delete_bundles(self._api, self._settings.namespace, keep)

    def _failed(self, zone: str, error: Exception) -> None:
        logger.warning("ThermalModel %s is not up to date: %s", zone, error)
        self._errors.labels("train").inc()

    def _described(self, model: ThermalModel) -> ThermalModelStatus:
        return model_status.described(model, model.status, self._api.clock())
