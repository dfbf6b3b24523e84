"""The answers that no binding has confirmed yet.

The scheduler never says what it did with one. A pod that it asks about again has failed to bind,
and a pod that was given several nodes is on an unknown one until a watch shows which.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.occupancy import ASSUMPTION_SECONDS
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.state.demand import Demand

BINDING_WAIT_SECONDS = 0.25
"""How long after an open answer the next pod waits to learn its outcome. The scheduler gives up on
a call after a second."""

_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_MAX_PODS = 20_000


class _Open(NamedTuple):
    pod: PodInfo
    at: float


class Answers:
    def __init__(self, store: ClusterStore) -> None:
        self._store = store
        self._given: dict[str, Counter[str]] = {}
        """By the pod's UID, how often each node was named."""
        self._open: dict[str, _Open] = {}
        """Those that left the scheduler a choice, the latest last."""
        self._bound_claims: dict[str, str] = {}
        self._bound_claim_names: set[str] = set()
        self._closed = asyncio.Event()

    def record(self, pod: PodInfo, node: str, *, is_open: bool) -> None:
        """Note that the pod was sent to that node or, if the answer is open, probably will be."""
        uid = pod.uid
        self._given.setdefault(uid, Counter())[node] += 1
        if len(self._given) > _MAX_PODS:
            self.drop_pod(next(iter(self._given)))
        if is_open:
            self._open[uid] = _Open(pod, self._store.clock())

    def failures(self, uid: str) -> Mapping[str, int]:
        """For a pod that is asked about again, how often it has failed on each node."""
        self._close(uid)
        return self._given.get(uid, {})

    def unsettled(self) -> Demand:
        """The demand of the pods which may be on any of several nodes."""
        now = self._store.clock()
        for uid, each in list(self._open.items()):
            if not 0 <= now - each.at < ASSUMPTION_SECONDS:
                self._close(uid)
        expected = self._store.occupancy.expected
        return Demand.total(expected(each.pod).demand for each in self._open.values())

    def needs_new_volume(self, pod: PodInfo) -> bool:
        return not self._bound_claim_names.issuperset(pod.claims)

    async def settle(self) -> None:
        """Wait a moment for the outcome of the last open answer, so that the ledger is exact."""
        if not self._open:
            return
        uid, last = next(reversed(self._open.items()))
        with suppress(TimeoutError):
            async with asyncio.timeout(BINDING_WAIT_SECONDS - abs(self._store.clock() - last.at)):
                while uid in self._open:
                    self._closed.clear()
                    await self._closed.wait()

    def put_pod(self, item: Json) -> None:
        if item["spec"].get("nodeName"):
            self.drop_pod(item["metadata"]["uid"])

    def drop_pod(self, uid: str) -> None:
        self._given.pop(uid, None)
        self._close(uid)

    def claim_watch(self) -> Watch:
        return Watch("/api/v1/persistentvolumeclaims", self.put_claim, self.drop_claim, "uid")

    def put_claim(self, item: Json) -> None:
        metadata = item["metadata"]
        name = f"{metadata['namespace']}/{metadata['name']}"
        self.drop_claim(metadata["uid"])
        if item["spec"].get("volumeName"):
            self._bound_claims[metadata["uid"]] = name
            self._bound_claim_names.add(name)
        # The scheduler names its choice on the claim at once, but binds once the volume is made.
        elif node := (metadata.get("annotations") or {}).get(_SELECTED_NODE):
            for uid, (pod, _) in list(self._open.items()):
                if name in pod.claims:
                    self._store.occupancy.assume(pod, node, self._store.clock())
                    self._close(uid)

    def drop_claim(self, uid: str) -> None:
        self._bound_claim_names.discard(self._bound_claims.pop(uid, ""))

    def _close(self, uid: str) -> None:
        if self._open.pop(uid, None):
            self._closed.set()
