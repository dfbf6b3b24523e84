"""Kubernetes Events."""

import logging
from typing import Literal

from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.resources import Resource
from coldaisle_models.support.schema import moment

logger = logging.getLogger(__name__)

_MAX_MESSAGE_CHARACTERS = 1000


async def post_event(
    api: Api,
    about: Resource | Json,
    type_: Literal["Normal", "Warning"],
    reason: str,
    message: str,
) -> None:
    """An Event that cannot be stored is logged, and holds nothing up."""
    item = about.to_object() if isinstance(about, Resource) else about
    metadata = item["metadata"]
    now = moment(api.clock()).isoformat()
    event = {
        "metadata": {"generateName": f"{metadata['name']}."[:200].rstrip(".") + "-"},
        "involvedObject": {"apiVersion": item["apiVersion"], "kind": item["kind"]}
        | {key: metadata[key] for key in ("namespace", "name", "uid") if key in metadata},
        "type": type_,
        "reason": reason,
        "message": message[:_MAX_MESSAGE_CHARACTERS],
        "source": {"component": "coldaisle-operator"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    logger.info("%s %s: %s: %s", item["kind"], metadata["name"], reason, message)
    try:
        await api.create(f"/api/v1/namespaces/{metadata.get('namespace', 'default')}/events", event)
    except ApiError as error:
        logger.warning("The Event is not stored: %s", error)
