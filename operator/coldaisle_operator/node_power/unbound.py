"""The pods of every scheduler that have no node, and the nodes that could take them."""

from collections.abc import Hashable, Iterator

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.nodes import HOSTNAME_LABEL
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.scheduling.cache import SchedulerCache
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_models.node_power.snapshot import Spread, WaitingPod
from coldaisle_models.support.arrays import Flags


class UnboundPods:
    def __init__(self) -> None:
        self.pods: dict[str, PodInfo] = {}
        self.refused: set[str] = set()
        """The UIDs of those that their scheduler has found unschedulable."""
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
        is_refused = any(each.get("reason") == "Unschedulable" for each in conditions)
        self.news += uid not in self.pods or (is_refused and uid not in self.refused)
        self.pods[uid] = pod
        if is_refused:
            self.refused.add(uid)
        return None

    def drop(self, uid: str) -> None:
        self.pods.pop(uid, None)
        self.refused.discard(uid)

    def waiting(self, cache: SchedulerCache, is_on: Flags) -> Iterator[WaitingPod]:
        """Those that lack room. `cache` has every node as if it ran, and `is_on` follows it.

        Not every scheduler marks a pod as unschedulable, so one that fits on no running node
        counts too. One that fits on some is left out if what it lacks is a volume.
        """
        fits: dict[Hashable, tuple[list[str], bool]] = {}
        for uid, pod in self.pods.items():
            if (alike := (pod.needs, pod.namespace, pod.labels, pod.claims)) not in fits:
                feasible = check_fit(cache, pod).feasible
                fits[alike] = cache.nodes.names(feasible), bool(np.any(feasible & is_on))
            nodes, has_room = fits[alike]
            lacks_volume = len(cache.volumes.of(pod)) < len(pod.claims)
            if nodes and (not has_room or (uid in self.refused and not lacks_volume)):
                yield WaitingPod(pod.name, pod.demand, nodes, pod.owner, spread_of(pod))


def spread_of(pod: PodInfo) -> Spread:
    needs = pod.needs
    keys = [term.topology_key for term in needs.pod_terms if term.is_required and term.weight < 0]
    keys += [each.topology_key for each in needs.spreads if each.is_required]
    if needs.host_ports or HOSTNAME_LABEL in keys:
        return Spread.ONE_PER_NODE
    return Spread.SOFT if pod.is_replica and not pod.waives_spreading else Spread.NONE
