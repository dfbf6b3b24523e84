"""The one place that evicts."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus

from coldaisle_cluster.api import Api, ApiError, Json
from coldaisle_cluster.pods import PodFacts, controller
from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.resources.rebalancing import MoveStatus, Phase
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.placement.judge import Limit
from coldaisle_models.rebalancing.draft import is_hot
from coldaisle_operator.rebalancing.census import KUBEVIRT, Census, take_small_census
from coldaisle_operator.rebalancing.evictable import can_migrate
from coldaisle_operator.rebalancing.feasibility import Replacement
from coldaisle_operator.rebalancing.holds import Scene, hold_on_leaving, hold_on_moving
from coldaisle_operator.rebalancing.records import PodRecord
from coldaisle_operator.rebalancing.reports import Reports

_MIGRATION_STARTED = "Eviction triggered evacuation"
"""KubeVirt's webhook refuses with this, and a 429, when it migrates the machine instead."""

_NO_ANSWER = (0, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
"""A proxy or a timeout has answered, and the request may still have been carried out."""


class Gateway:
    def __init__(
        self,
        api: Api,
        look: Callable[[], Awaitable[Scene]],
        expected: Callable[[PodFacts], PodFacts],
        reports: Reports,
    ) -> None:
        self._api, self._look, self._expected, self._reports = api, look, expected, reports

    async def is_permitted(self) -> bool:
        attributes = {"verb": "create", "resource": "pods", "subresource": "eviction"}
        review = await self._api.create(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            {"spec": {"resourceAttributes": attributes}},
        )
        return review["status"]["allowed"]

    async def evict(self, zone: CoolingZone, batch: Sequence[MoveStatus]) -> list[MoveStatus]:
        """Raises only if the API server gave no answer, when a pod may or may not be evicted."""
        moves = []
        evicted: dict[MoveStatus, PodRecord] = {}
        for move in batch:
            try:
                pod = await self._check(zone.metadata.name, move, evicted)
                await self._ask(move)
                evicted[move], phase, why = pod, Phase.EVICTED, ""
            except (_ChangedError, ApiError) as error:
                if isinstance(error, ApiError) and error.status in _NO_ANSWER:
                    raise
                phase, why = Phase.REFUSED, str(error)
            moves.append(move.model_copy(update={"phase": phase}))
            await self._reports.move(zone, moves[-1], why)
        return moves

    async def _ask(self, move: MoveStatus) -> None:
        try:
            await self._api.create(f"{_path(move)}/eviction", _eviction(move))
        except ApiError as error:
            if error.status != HTTPStatus.TOO_MANY_REQUESTS or _MIGRATION_STARTED not in str(error):
                raise

    async def _check(
        self, zone: str, move: MoveStatus, evicted: Mapping[MoveStatus, PodRecord]
    ) -> PodRecord:
        """What may have changed since the plan. The API server itself checks the budgets."""
        scene = await self._look()
        _refuse(_objection_in(scene, zone, move))
        node = scene.nodes[move.destination]
        census = await take_small_census(self._api, move.namespace, node, scene.now)
        # The pod is read last, as nothing but its UID is checked again when it is evicted.
        item = await self._api.get(_path(move))
        pod = PodRecord.of(item, scene.now, {})
        if pod.facts.uid != move.uid:
            raise _ChangedError("another pod has its name now.")
        if pod.objections:
            raise _ChangedError(f"{', '.join(pod.objections)}.")
        if pod.is_virtual_machine:
            instances = f"{KUBEVIRT}/namespaces/{move.namespace}/virtualmachineinstances"
            if not can_migrate(await self._api.get(f"{instances}/{controller(item)['name']}")):
                raise _ChangedError("CannotMigrate.")
        pods = {**census.pods, move.uid: pod, **_promised(census, evicted)}
        _refuse(_objection_among(replace(census, pods=pods), pod))
        _refuse(_limit_at(scene, move.destination, Pod(self._expected(pod.facts).demand)))
        return pod


class _ChangedError(Exception):
    """The move is no longer one that a plan would make."""


def _refuse(objection: str | None) -> None:
    if objection:
        raise _ChangedError(objection)


def _promised(census: Census, evicted: Mapping[MoveStatus, PodRecord]) -> dict[str, PodRecord]:
    """Stand-ins for the batch's replacements that are expected on the node, and not there yet."""
    return {
        f"replacement of {move.uid}": replace(pod, node=move.destination)
        for move, pod in evicted.items()
        if move.destination in census.nodes
        and not any(
            each.node and each.created_at > move.newest_replica_at.timestamp()
            for each in census.replicas(pod)
        )
    }


def _objection_among(census: Census, pod: PodRecord) -> str | None:
    """`census` is of the destination alone."""
    if census.is_short_of_a_pod(pod):
        return "another pod of its workload is not ready."
    if census.is_alone(pod):
        return "SingleReplica."
    if not Replacement(census, pod, (), lingering=True).room().all():
        return f"{next(iter(census.nodes))} no longer has room for it."
    return None


def _limit_at(scene: Scene, node: str, pod: Pod) -> str | None:
    """As in a plan, a node that only heats a hot inlet may still be the least bad."""
    decision = decide(scene.fleet, pod, [node])
    if is_hot(scene.fleet, node) or decision.broken[0] > Limit.REDLINE or not decision.fresh[0]:
        return f"{node} is too hot or too full by now, or has no fresh reading."
    return None


def _objection_in(scene: Scene, name: str, move: MoveStatus) -> str | None:
    zone, fleet = scene.zones.get(name), scene.fleet
    if zone is None or zone.spec.rebalancing.mode != "Evict":
        return "the zone's mode is no longer Evict."
    node, number = scene.nodes.get(move.destination), fleet.numbers.get(move.destination)
    if node is None or number is None or not node.is_schedulable:
        return f"{move.destination} no longer takes pods."
    there = fleet.zones[fleet.zone_of[number]].zone
    hold = hold_on_leaving(scene, zone) or hold_on_moving(scene, there)
    return f"{hold.reason}. {hold.message}" if hold else None


def _path(move: MoveStatus) -> str:
    return f"/api/v1/namespaces/{move.namespace}/pods/{move.pod}"


def _eviction(move: MoveStatus) -> Json:
    return {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": move.namespace, "name": move.pod},
        "deleteOptions": {"preconditions": {"uid": move.uid}},
    }
