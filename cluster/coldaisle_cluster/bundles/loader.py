"""Keeps each zone's model in step with its ThermalModel, without a restart."""

import asyncio
import logging
from collections import Counter

from coldaisle_cluster.api.client import Api, Json, OutageError
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.bundles.store import fetch_bundle
from coldaisle_cluster.resources import ModelVersion, ThermalModel
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.support.errors import BundleError

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 5.0
_REFUSED_RETRY_SECONDS = 300.0
"""A bundle never changes, but a ConfigMap that was lost may be restored."""


async def load_model(api: Api, zone: str, version: ModelVersion) -> ZoneModel:
    bundle = await fetch_bundle(api, version)
    if bundle.manifest.zone != zone:
        raise BundleError(f"it was trained for zone {bundle.manifest.zone}")
    return await asyncio.to_thread(ZoneModel, bundle)


class ModelLoader:
    """A version that cannot be loaded leaves the last good one in use."""

    def __init__(self, store: ClusterStore) -> None:
        self.watch = Watch(ThermalModel.path(), self.put, self.drop, keeps_last_good=True)
        """For an owner that does not call `put` and `drop` itself."""
        self.has_tried = False
        """Whether every model that existed at the start has been tried."""
        self.loaded: dict[str, ModelVersion] = {}
        """The version that each zone uses."""
        self.failures: Counter[str] = Counter()
        """By zone."""
        self.refused: dict[tuple[str, ModelVersion], str] = {}
        """Why a published version can never be used in a zone."""
        self.published: dict[str, ThermalModel] = {}
        """By zone."""
        self._store = store
        self._retry_at: dict[tuple[str, ModelVersion], float] = {}

    async def load(self, api: Api) -> None:
        has_listed = self.watch.has_listed
        for zone, published in list(self.published.items()):
            wanted = published.in_use
            if wanted is None or await self._use(api, zone, wanted):
                continue
            for version in published.versions:
                if zone in self.loaded or await self._use(api, zone, version):
                    break
        for zone in list(self.loaded):
            if zone not in self.published or self.published[zone].in_use is None:
                self._record(zone, None, None)
        for zone, version in list(self.refused):
            if zone not in self.published or version not in self.published[zone].versions:
                del self.refused[zone, version]
                self._retry_at.pop((zone, version), None)
        self.has_tried = has_listed

    async def _use(self, api: Api, zone: str, version: ModelVersion) -> bool:
        if zone in self.loaded and self.loaded[zone].sha256 == version.sha256:
            return True
        now, key = self._store.clock(), (zone, version)
        self._retry_at = {each: at for each, at in self._retry_at.items() if at > now}
        if key in self._retry_at:
            return False
        try:
            model = await load_model(api, zone, version)
        except (OutageError, BundleError) as error:
            logger.error("Cannot load version %s of zone %s: %s", version.version, zone, error)
            self.failures[zone] += 1
            self._retry_at[key] = now + _RETRY_SECONDS
            if isinstance(error, BundleError):
                self.refused[key], self._retry_at[key] = str(error), now + _REFUSED_RETRY_SECONDS
            return False
        self.refused.pop(key, None)
        logger.info("Zone %s now uses version %s", zone, version.version)
        self._record(zone, version, model)
        return True

    def _record(self, zone: str, version: ModelVersion | None, model: ZoneModel | None) -> None:
        self._store.use_model(zone, model)
        if version:
            self.loaded[zone] = version
        else:
            del self.loaded[zone]

    def put(self, item: Json) -> None:
        self.published[item["metadata"]["name"]] = ThermalModel.model_validate(item)

    def drop(self, zone: str) -> None:
        self.published.pop(zone, None)
