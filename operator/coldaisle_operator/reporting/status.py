"""Writes the status of a resource that the operator alone reports on."""

from coldaisle_cluster.api.client import OPERATOR_MANAGER, Api, Json
from coldaisle_cluster.resources import Resource
from coldaisle_models.support.schema import Schema


async def write_status(api: Api, resource: Resource, status: Schema) -> Json:
    """The object as stored. Fails with a conflict if it has changed since `resource` was read."""
    metadata = resource.metadata
    item = resource.to_object()
    body = {
        "apiVersion": item["apiVersion"],
        "kind": item["kind"],
        "metadata": {"name": metadata.name, "resourceVersion": metadata.resource_version},
        "status": status.model_dump(mode="json", exclude_none=True),
    }
    return await api.apply(f"{resource.path(metadata.name)}/status", body, OPERATOR_MANAGER)
