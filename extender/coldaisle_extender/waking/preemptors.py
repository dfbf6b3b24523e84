"""Wakes the pods for which strict mode vetoed every preemption, once one would help.

Such a pod was refused for lack of CPU or memory, so no change to a Node's annotations wakes it, but
only a pod that leaves. From Kubernetes 1.34 on, a nomination that is withdrawn counts as one.
"""

from collections import deque
from collections.abc import Mapping
from http import HTTPStatus
from itertools import islice
from typing import NamedTuple

from coldaisle_cluster.api.client import Api, ApiError
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_models.placement.preemption import worth_preempting
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet

_MAX_PODS = 64
_CANDIDATES_AT_A_TIME = 50
_RETRY_SECONDS = 330.0
"""By then the scheduler has tried the pod again by itself."""

_NO_LONGER_PENDING = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY)


class _Vetoed(NamedTuple):
    pod: PodInfo
    candidates: deque[tuple[str, Demand]]
    """Each node with the demand of its victims, in the order in which they are tried again."""
    at: float


class Preemptors:
    """The pods whose preemption was vetoed.

    Waking one pod wakes all of its priority or less, so one stands for its owner's others.
    """

    def __init__(self) -> None:
        self._vetoed: dict[str, _Vetoed] = {}

    def add(self, pod: PodInfo, victims: Mapping[str, Demand], now: float) -> None:
        self._vetoed[pod.owner or pod.uid] = _Vetoed(pod, deque(victims.items()), now)
        if len(self._vetoed) > _MAX_PODS:
            del self._vetoed[next(iter(self._vetoed))]

    def discard(self, pod: PodInfo) -> None:
        self._vetoed.pop(pod.owner or pod.uid, None)

    def with_room(self, fleet: Fleet, now: float) -> tuple[PodInfo, str] | None:
        """A pod, and a node on which it could now preempt. Each call tries the next few nodes."""
        left = _CANDIDATES_AT_A_TIME
        for key in list(self._vetoed):
            pod, candidates, at = vetoed = self._vetoed.pop(key)
            if not 0 <= now - at < _RETRY_SECONDS:
                continue
            self._vetoed[key] = vetoed
            tried = dict(islice(candidates, left))
            if nodes := worth_preempting(fleet, pod.demand, tried):
                return pod, nodes[0]
            candidates.rotate(-len(tried))
            if not (left := left - len(tried)):
                break
        return None

    async def wake(self, api: Api, fleet: Fleet) -> None:
        if not (found := self.with_room(fleet, api.clock())):
            return
        pod, node = found
        namespace, _, name = pod.name.partition("/")
        path = f"/api/v1/namespaces/{namespace}/pods/{name}/status"
        try:
            for nominated in (node, None):
                status = {"nominatedNodeName": nominated}
                await api.patch(path, {"metadata": {"uid": pod.uid}, "status": status})
        except ApiError as error:
            if error.status not in _NO_LONGER_PENDING:
                raise
        self.discard(pod)
