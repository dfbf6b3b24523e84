"""The ConfigMaps in which the operator publishes."""

from collections.abc import Mapping

from coldaisle_cluster.api.client import OPERATOR_MANAGER, Api, unless_absent


def config_map_path(namespace: str, name: str = "") -> str:
    """The API path of the collection, or of one object in it."""
    return f"/api/v1/namespaces/{namespace}/configmaps/{name}".rstrip("/")


async def read_config_map(api: Api, namespace: str, name: str) -> dict[str, str] | None:
    """Its data, or None if it does not exist."""
    item = await unless_absent(api.get(config_map_path(namespace, name)))
    return item and item.get("data", {})


async def write_config_map(api: Api, namespace: str, name: str, data: Mapping[str, str]) -> None:
    item = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}
    await api.apply(config_map_path(namespace, name), item, OPERATOR_MANAGER)
