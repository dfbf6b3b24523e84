"""From the command line's words to one pod or one node."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Literal, NamedTuple

import typer

from coldaisle.plugin.reader import NODES
from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.objects.annotations import is_annotated
from coldaisle_cluster.resources import NodeTelemetry
from coldaisle_cluster.resources.base import is_object_name
from coldaisle_models.support.errors import InputError

Kind = Literal["pod", "node"]

_KINDS: dict[str, Kind] = {
    "po": "pod",
    "pod": "pod",
    "pods": "pod",
    "no": "node",
    "node": "node",
    "nodes": "node",
}


class Target(NamedTuple):
    kind: Kind | None
    name: str
    namespace: str


def parse_target(words: Sequence[str], namespace: str) -> Target:
    """The target, as kubectl reads it: NAME, KIND/NAME or KIND NAME."""
    *kinds, name = "/".join(words).split("/")
    if len(kinds) > 1 or (kinds and kinds[0].lower() not in _KINDS):
        raise typer.BadParameter("name one pod or one node, as NAME, pod/NAME or node/NAME")
    for each in (name, namespace):
        if not is_object_name(each):
            raise typer.BadParameter(f"{each!r} is not a Kubernetes name")
    return Target(_KINDS[kinds[0].lower()] if kinds else None, name, namespace)


async def find(api: Api, target: Target) -> tuple[Kind, Json]:
    """The kind and the object that is meant. A sensor on other equipment counts as a node."""
    kind, name, namespace = target
    forbidden = []

    async def get(path: str, what: str) -> Json | None:
        try:
            return await api.get(path)
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                forbidden.append(what)
            elif error.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    pod = node = None
    if kind != "node":
        path = f"/api/v1/namespaces/{namespace}/pods/{name}"
        pod = await get(path, f"pods in namespace {namespace}")
    if kind != "pod":
        node = await get(f"{NODES}/{name}", "nodes")
    if pod and node:
        raise InputError(f"both a pod and a node are named {name}: say pod/{name} or node/{name}")
    if pod:
        return "pod", pod
    if kind != "pod" and not node and "nodes" not in forbidden:
        sensor = await get(NodeTelemetry.path(name), NodeTelemetry.plural)
        node = sensor if sensor and is_annotated(sensor) else None
    if node:
        return "node", node
    absent = {
        "pod": f"no pod {name} in namespace {namespace}",
        "node": f"no node {name}",
        None: f"no node {name}, and no such pod in namespace {namespace}",
    }[kind]
    rights = f". You may not get {' or '.join(forbidden)}" if forbidden else ""
    raise InputError(f"found {absent}{rights}")
