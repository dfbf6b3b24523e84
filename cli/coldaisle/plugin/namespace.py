"""Finds Coldaisle's own namespace, with whichever rights the user has."""

from http import HTTPStatus

from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.process.heartbeat import LABEL
from coldaisle_cluster.resources import ThermalModel

USUAL_NAMESPACE = "coldaisle-system"

_LEASES = "/apis/coordination.k8s.io/v1/leases"


async def release_namespace(api: Api) -> str:
    """The namespace in which the models are kept or, before the first model, the Leases."""
    for model in await _visible(api, ThermalModel.path()):
        if current := model.get("status", {}).get("current"):
            return current["namespace"]
    beating = [
        lease["metadata"]["namespace"]
        for lease in await _visible(api, _LEASES, labelSelector=LABEL)
    ]
    return beating[0] if beating and USUAL_NAMESPACE not in beating else USUAL_NAMESPACE


async def _visible(api: Api, path: str, **query: str) -> list[Json]:
    try:
        return await api.items(path, **query)
    except ApiError as error:
        if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            raise
        return []
