"""The pods of every scheduler that have no node, and the nodes that could take them."""

import math
import re
from collections.abc import Hashable, Iterator
from datetime import datetime
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.nodes import HOSTNAME_LABEL
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.scheduling.cache import SchedulerCache
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_models.node_power.snapshot import Spread, WaitingPod
from coldaisle_models.support.arrays import Flags

_COUNTS_NODES = re.compile(r"available: \d")
"""As in "0/5 nodes are available: 3 cannot allocate all claims". A pod that is refused before any
node is looked at, such as for a missing claim, gets no count."""


class Refusal(NamedTuple):
    at: float
    is_by_nodes: bool


class UnboundPods:
    def __init__(self) -> None:
        self.pods: dict[str, PodInfo] = {}
        self.refused: dict[str, Refusal] = {}
        """By UID, those that their scheduler has found unschedulable."""
        self.news = 0
        """Grows with each pod that comes or is refused."""

    def put(self, item: Json) -> None:
        spec, uid = item["spec"], item["metadata"]["uid"]
        if spec.get("nodeName") or spec.get("schedulingGates"):
            return self.drop(uid)
        pod = PodInfo.of(item)
        # A DaemonSet makes pods for stopped nodes too, and a preemptor has its place.
        if not pod.is_workload or pod.is_terminating or pod.nominated_node:
            return self.drop(uid)
        conditions = (item.get("status") or {}).get("conditions") or ()
        refusal = next((each for each in conditions if each.get("reason") == "Unschedulable"), None)
        self.news += uid not in self.pods or (refusal is not None and uid not in self.refused)
        self.pods[uid] = pod
        if refusal:
            since = refusal.get("lastTransitionTime")
            self.refused[uid] = Refusal(
                datetime.fromisoformat(since).timestamp() if since else pod.created_at,
                is_by_nodes=bool(_COUNTS_NODES.search(refusal.get("message") or "")),
            )
        return None

    def drop(self, uid: str) -> None:
        self.pods.pop(uid, None)
        self.refused.pop(uid, None)

    def waiting(self, cache: SchedulerCache, is_on: Flags) -> Iterator[WaitingPod]:
        """Those that lack room. `cache` has every node as if it ran, and `is_on` follows it.

        Not every scheduler marks a pod as unschedulable, so one that fits on no running node
        counts too. One that fits on some is left out if a claim of its own is not ready.
        """
        fits: dict[Hashable, tuple[list[str], bool]] = {}
        for uid, pod in self.pods.items():
            if (alike := (pod.needs, pod.namespace, pod.labels, pod.claims)) not in fits:
                feasible = check_fit(cache, pod).feasible
                fits[alike] = cache.nodes.names(feasible), bool(np.any(feasible & is_on))
            nodes, has_room = fits[alike]
            refusal = self.refused.get(uid)
            has_claim = pod.has_device_claims or len(cache.volumes.of(pod)) < len(pod.claims)
            if nodes and (not has_room or (refusal and (refusal.is_by_nodes or not has_claim))):
                refused_at = refusal.at if refusal else math.inf
                yield WaitingPod(pod.name, pod.demand, nodes, pod.owner, spread_of(pod), refused_at)


def spread_of(pod: PodInfo) -> Spread:
    needs = pod.needs
    keys = [term.topology_key for term in needs.pod_terms if term.is_required and term.weight < 0]
    keys += [each.topology_key for each in needs.spreads if each.is_required]
    if needs.host_ports or HOSTNAME_LABEL in keys:
        return Spread.ONE_PER_NODE
    return Spread.SOFT if pod.is_replica and not pod.waives_spreading else Spread.NONE
