"""Holds an uninstall back until the cooling units are restored, and only where some are not.

The chart has a pre-delete hook that is a ConfigMap. Before Helm creates a hook, it deletes any
object of the same name. With a finalizer on such a ConfigMap, that tells the operator of an
uninstall while it still has its rights. Helm 3 then waits until the object is gone. Helm 4 does
not, but stops at a conflict over the one key, and shows its name to the user.
"""

from http import HTTPStatus

from coldaisle_cluster.api.client import OPERATOR_MANAGER, Api, ApiError, Json
from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.resources.cooling_unit import RESTORE_FINALIZER

HOLD_NAME = "coldaisle-cooling-hold"

_KEY = "cooling-units-are-being-restored-so-run-this-again"
_NOTE = "If no operator is running, run: kubectl coldaisle restore-cooling --all"


async def hold_uninstall(api: Api, namespace: str) -> bool:
    """Put the hold in place. Returns whether an uninstall is waiting for it."""
    metadata = await _metadata(api, namespace)
    if RESTORE_FINALIZER in metadata.get("finalizers", ()):
        return "deletionTimestamp" in metadata
    head = {"name": HOLD_NAME, "finalizers": [RESTORE_FINALIZER]}
    item = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": head, "data": {_KEY: _NOTE}}
    await api.apply(config_map_path(namespace, HOLD_NAME), item, OPERATOR_MANAGER)
    return False


async def release_uninstall(api: Api, namespace: str) -> None:
    finalizers = (await _metadata(api, namespace)).get("finalizers", ())
    if RESTORE_FINALIZER in finalizers:
        others = [each for each in finalizers if each != RESTORE_FINALIZER]
        await api.patch(config_map_path(namespace, HOLD_NAME), {"metadata": {"finalizers": others}})


async def _metadata(api: Api, namespace: str) -> Json:
    """Empty if there is no hold."""
    try:
        metadata: Json = (await api.get(config_map_path(namespace, HOLD_NAME)))["metadata"]
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return {}
    return metadata
