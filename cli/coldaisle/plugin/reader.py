"""Lists collections once, as a user who may lack the right to some of them."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.support.errors import InputError

NODES = "/api/v1/nodes"


class ReadFailure(NamedTuple):
    """Something that could not be read, and what that does to the answer."""

    resource: str
    """As RBAC names it, such as `nodetelemetries`."""
    cause: str
    consequence: str
    status: int | None = None
    """403 without the right, 404 without the CRD, and None if the content was at fault."""

    def __str__(self) -> str:
        return f"{self.cause}, so {self.consequence}"


class Reader:
    """Fills a store with what the user may read, and keeps a list of what they may not."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.store = ClusterStore(api.clock)
        self.powers: dict[str, NodePower] = {}
        self.failures: list[ReadFailure] = []

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(sorted(map(str, self.failures)))

    def lacks(self, resource: str) -> bool:
        return any(each.status and each.resource == resource for each in self.failures)

    def require(self, *resources: str) -> None:
        """Refuse to go on without those collections."""
        refused = (each for each in self.failures if each.status and each.resource in resources)
        if causes := sorted(each.cause for each in refused):
            raise InputError(", and ".join(causes))

    async def read_zones(self) -> list[Watch]:
        """List nodes, readings, zones and, where they are in use, NodePowers.

        Returns the watches that could go on from there.
        """
        watches = {
            self.store.node_watch(): "no node is known",
            self.store.telemetry_watch(): "no reading is known",
            self.store.zone_watch(): "the default limits are assumed",
        }
        await asyncio.gather(*(self.read(*each) for each in watches.items()))
        powers, zones, nodes = self.power_watch(), self.store.zones, self.store.nodes
        if any(z.spec.power for z in zones.values()) or any(n.is_marked for n in nodes.values()):
            await self.read(powers, "a node's power state is as its taint shows, with no reason")
        return [watch for watch in (*watches, powers) if watch.has_listed]

    def power_watch(self) -> Watch:
        def put(item: Json) -> None:
            self.powers[item["metadata"]["name"]] = NodePower.model_validate(item)

        def drop(name: str) -> None:
            self.powers.pop(name, None)

        return Watch(NodePower.path(), put, drop)

    async def each(
        self, path: str, put: Callable[[Json], None], consequence: str, field_selector: str = ""
    ) -> None:
        """Pass `put` each object of a collection that the store has no watch for."""
        await self.read(Watch(path, put, lambda _: None, "uid", field_selector), consequence)

    async def read(self, watch: Watch, consequence: str) -> None:
        """List a watch's collection. `consequence` says what follows if that is refused."""

        def leave_out(item: Json, _: Exception) -> None:
            cause = f"{watch.kind}/{item['metadata']['name']} is malformed"
            self.failures.append(ReadFailure(watch.kind, cause, "it is left out"))

        watch.report_unreadable = leave_out
        try:
            await watch.list(self.api)
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                cause = f"you may not list {watch.kind} {scope_of(watch.path)}"
            elif error.status == HTTPStatus.NOT_FOUND:
                cause = f"the cluster has no {watch.kind} (is the chart installed?)"
            else:
                raise
            self.failures.append(ReadFailure(watch.kind, cause, consequence, error.status))


def scope_of(path: str) -> str:
    """Where a collection is, in words."""
    namespace = path.partition("/namespaces/")[2].partition("/")[0]
    return f"in namespace {namespace}" if namespace else "across the cluster"
