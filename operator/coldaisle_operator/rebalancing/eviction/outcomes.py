"""Finds out what became of the moves in flight, from the pods alone, so also after a restart."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.resources.rebalancing import BatchStatus, MoveStatus, Phase
from coldaisle_operator.rebalancing.eviction.progress import IN_FLIGHT, LANDING_SECONDS, landed
from coldaisle_operator.rebalancing.holds import Snapshot


async def list_replicas(api: Api, batch: BatchStatus, now: float) -> dict[str, list[PodInfo]]:
    """The pods of each owner that has a move in flight."""
    moves = [move for move in batch.moves if move.phase in IN_FLIGHT]
    owners = {move.owner_uid for move in moves}
    replicas = defaultdict(list)
    for namespace in sorted({move.namespace for move in moves}):
        async for item in api.each(f"/api/v1/namespaces/{namespace}/pods"):
            if (pod := PodInfo.of(item, now)).owner in owners:
                replicas[pod.owner].append(pod)
    return replicas


def follow(
    batch: BatchStatus, replicas: Mapping[str, Sequence[PodInfo]], snapshot: Snapshot
) -> list[MoveStatus]:
    """The moves with their new phases. Each move advances by one phase at most."""
    is_overdue = snapshot.now - batch.started_at.timestamp() > LANDING_SECONDS
    return [
        _follow(move, replicas.get(move.owner_uid, ()), snapshot, is_overdue)
        for move in batch.moves
    ]


def _follow(
    move: MoveStatus, replicas: Sequence[PodInfo], snapshot: Snapshot, is_overdue: bool
) -> MoveStatus:
    if move.phase == Phase.PLANNED:
        # The plan is old by now, so an eviction that did not happen is not made up for.
        stays = any(pod.uid == move.uid and not pod.is_terminating for pod in replicas)
        return move.model_copy(update={"phase": Phase.ABANDONED if stays else Phase.EVICTED})
    if move.phase != Phase.EVICTED:
        return move
    newer = [each for each in replicas if each.created_at > move.newest_replica_at.timestamp()]
    first = min(newer, key=lambda each: each.created_at, default=None)
    if first and first.node:
        return landed(move, first.node, first.demand, snapshot)
    return move.model_copy(update={"phase": Phase.NOT_REPLACED}) if is_overdue else move
