"""Model bundles in immutable ConfigMaps, named by digest and cut into chunks."""

import asyncio
import base64
import hashlib
import re
from collections.abc import Collection
from datetime import datetime
from http import HTTPStatus

from coldaisle_cluster.api.client import Api, ApiError, unless_absent
from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.bundles.trial import try_archive
from coldaisle_cluster.resources import ModelVersion
from coldaisle_cluster.resources.base import GROUP, is_object_name
from coldaisle_models.bundle.archive import Bundle, check_size
from coldaisle_models.hall.topology import fingerprint
from coldaisle_models.support.errors import BundleError

_CHUNK_BYTES = 900_000  # A ConfigMap holds 1 MiB.
_VERSION_LABEL = f"{GROUP}/model-version"
_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_KEY = "bundle"


async def store_bundle(api: Api, namespace: str, bundle: Bundle, now: datetime) -> ModelVersion:
    """Write the chunks. Nothing reads them until a ThermalModel holds the result."""
    archive = await asyncio.to_thread(bundle.to_archive)
    sha256 = hashlib.sha256(archive).hexdigest()
    version = sha256[:12]
    names = []
    for number, start in enumerate(range(0, len(archive), _CHUNK_BYTES)):
        names.append(f"coldaisle-model-{version}-{number}")
        chunk = {
            "metadata": {"name": names[-1], "labels": {_VERSION_LABEL: version}},
            "immutable": True,
            "binaryData": {_KEY: base64.b64encode(archive[start : start + _CHUNK_BYTES]).decode()},
        }
        try:
            await api.create(config_map_path(namespace), chunk)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
    manifest = bundle.manifest
    return ModelVersion(
        version=version,
        sha256=sha256,
        namespace=namespace,
        config_maps=tuple(names),
        trained_at=now,
        topology_fingerprint=fingerprint(manifest.locations),
        power=manifest.power.contest if manifest.power else None,
        inlet=manifest.inlet.contest if manifest.inlet else None,
        policy=manifest.policy.contest if manifest.policy else None,
        servers=tuple(fit.summary for fit in manifest.servers),
        plant=manifest.plant.summary if manifest.plant else None,
    )


async def fetch_bundle(api: Api, version: ModelVersion) -> Bundle:
    """One that has passed its trial. A `BundleError` means that this version never will."""
    archive = await _fetch_archive(api, version)
    await try_archive(archive)
    return await asyncio.to_thread(Bundle.from_archive, archive)


async def _fetch_archive(api: Api, version: ModelVersion) -> bytes:
    if not all(map(is_object_name, (version.namespace, *version.config_maps))):
        raise BundleError("no ConfigMap can have the names that it gives")
    archive = bytearray()
    for name in version.config_maps:
        if not (chunk := await unless_absent(api.get(config_map_path(version.namespace, name)))):
            raise BundleError(f"the ConfigMap {name} is missing")
        archive += base64.b64decode(chunk.get("binaryData", {}).get(_KEY, ""))
        check_size(len(archive))
    if hashlib.sha256(archive).hexdigest() != version.sha256:
        raise BundleError(f"the ConfigMaps of version {version.version} do not match its digest")
    return bytes(archive)


async def delete_bundles(api: Api, namespace: str, keep: Collection[str]) -> None:
    """Delete the chunks of every version but those to keep."""
    selector = _VERSION_LABEL
    # One version that no label could hold would have the whole selector refused.
    if kept := sorted(filter(_LABEL_VALUE.fullmatch, keep)):
        selector += f",{_VERSION_LABEL} notin ({','.join(kept)})"
    await api.delete(config_map_path(namespace), labelSelector=selector)
