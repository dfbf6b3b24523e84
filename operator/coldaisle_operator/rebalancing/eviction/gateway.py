"""The one place that evicts.

Just before each eviction, the pod, its template and volumes, its namespace's quotas and pods, and
the destination's pods are read again. The destination must pass every filter and limit with the
batch's earlier replacements in place. The pod's UID is a precondition of the eviction.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus

from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.objects.evictable import can_migrate
from coldaisle_cluster.objects.fields import controller
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.resources.rebalancing import MoveStatus, Phase
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_cluster.state.scheduling.volumes import list_volumes
from coldaisle_models.rebalancing.draft import is_hot
from coldaisle_models.rebalancing.landing import is_acceptable
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_operator.rebalancing.holds import Snapshot, hold_on_leaving, hold_on_moving
from coldaisle_operator.rebalancing.records import Candidate
from coldaisle_operator.rebalancing.replacement.templates import read_templates
from coldaisle_operator.rebalancing.reports import Reports
from coldaisle_operator.rebalancing.workloads import KUBEVIRT, Workloads, pods_read_again

_MIGRATION_STARTED = "Eviction triggered evacuation"
"""KubeVirt's webhook refuses with this, and a 429, when it migrates the machine instead."""

_NO_ANSWER = (0, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
"""A proxy or a timeout has answered, and the request may still have been carried out."""


class Gateway:
    def __init__(
        self,
        api: Api,
        look: Callable[[], Awaitable[Snapshot]],
        expected: Callable[[PodInfo], PodInfo],
        reports: Reports,
    ) -> None:
        self._api, self._look, self._expected, self._reports = api, look, expected, reports

    async def is_permitted(self) -> bool:
        return await self._api.is_allowed(verb="create", resource="pods", subresource="eviction")

    async def evict(
        self, zone: CoolingZone, batch: Sequence[MoveStatus], workloads: Workloads
    ) -> list[MoveStatus]:
        """Check each move again, and make it. The batch was planned on `workloads`.

        Raises only if the API server gave no answer, when a pod may or may not be evicted.
        """
        moves = []
        evicted: dict[MoveStatus, Candidate] = {}
        for move in batch:
            try:
                pod = await self._check(zone.metadata.name, move, workloads, evicted)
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
        self,
        zone: str,
        move: MoveStatus,
        workloads: Workloads,
        evicted: Mapping[MoveStatus, Candidate],
    ) -> Candidate:
        """What may have changed since the plan. The API server itself checks the budgets."""
        api, snapshot = self._api, await self._look()
        _refuse(_objection_in(snapshot, zone, move))
        templates = await read_templates(api, move.namespace)
        if workloads.pods[move.uid].replacement.claims:
            workloads = replace(workloads, volumes=await list_volumes(api))
        pods = await pods_read_again(api, workloads, move.namespace, move.destination, snapshot.now)
        # The pod is read last, as nothing but its UID is checked again when it is evicted.
        item = await api.get(_path(move))
        pod = templates.record(item, snapshot.now)
        if pod.info.uid != move.uid:
            raise _ChangedError("another pod has its name now.")
        _refuse(_listed(pod.objections))
        if pod.is_virtual_machine:
            instances = f"{KUBEVIRT}/namespaces/{move.namespace}/virtualmachineinstances"
            if not can_migrate(await api.get(f"{instances}/{controller(item)['name']}")):
                raise _ChangedError("CannotMigrate.")
        promised, fleet = _promised(pods.values(), evicted), snapshot.fleet
        workloads = replace(workloads, nodes=snapshot.nodes, pods=pods | promised | {move.uid: pod})
        for each in (stand_in.info for stand_in in promised.values()):
            if each.node and each.node in fleet.numbers:
                fleet = fleet.with_pod(each.node, self._expected(each).demand)
        demand = self._expected(pod.replacement).demand
        _refuse(await asyncio.to_thread(_objection_among, workloads, fleet, pod, demand, move))
        return pod


class _ChangedError(Exception):
    """The move is no longer one that a plan would make."""


def _refuse(objection: str | None) -> None:
    if objection:
        raise _ChangedError(objection)


def _listed(reasons: Iterable[str]) -> str | None:
    text = ", ".join(reasons)
    return f"{text}." if text else None


def _promised(
    pods: Collection[Candidate], evicted: Mapping[MoveStatus, Candidate]
) -> dict[str, Candidate]:
    """Stand-ins for the batch's replacements that are not on a node yet."""
    stand_ins = {}
    for move, pod in evicted.items():
        since = move.newest_replica_at.timestamp()
        replicas = (each.info for each in pods if each.info.owner == pod.info.owner)
        if not any(each.node and each.created_at > since for each in replicas):
            new = replace(pod.replacement, uid=f"replacement of {move.uid}", node=move.destination)
            stand_ins[new.uid] = replace(pod, info=new, successor=None)
    return stand_ins


def _objection_among(
    workloads: Workloads, fleet: Fleet, pod: Candidate, demand: Demand, move: MoveStatus
) -> str | None:
    if workloads.is_short_of_a_pod(pod):
        return "another pod of its workload is not ready."
    if workloads.is_alone(pod):
        return "SingleReplica."
    if reasons := _listed(workloads.volume_objections(pod)):
        return reasons
    node, offer = move.destination, workloads.offer(pod, (), lingering=True)
    if node not in offer.nodes:
        fit = check_fit(workloads.after(pod, (), lingering=True), pod.replacement)
        return f"its replacement no longer fits on {node}: {fit.reason(node)}."
    if is_hot(fleet, node) or not is_acceptable(fleet, demand, offer, move.source, node):
        return f"{node} is too hot, too full or too near its replicas by now, or has no reading."
    return None


def _objection_in(snapshot: Snapshot, name: str, move: MoveStatus) -> str | None:
    zone, fleet = snapshot.zones.get(name), snapshot.fleet
    if zone is None or zone.spec.rebalancing.mode != "Evict":
        return "the zone's mode is no longer Evict."
    node, number = snapshot.nodes.get(move.destination), fleet.numbers.get(move.destination)
    if node is None or number is None or not node.is_schedulable:
        return f"{move.destination} no longer takes pods."
    there = fleet.zones[fleet.zone_of[number]].zone
    hold = hold_on_leaving(snapshot, zone) or hold_on_moving(snapshot, there)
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
