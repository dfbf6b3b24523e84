"""The nodes that are never stopped."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.node_power.steps import is_kept_on
from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.selectors import Label, NodeTerm, all_select
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.state.scheduling.volumes import Volumes
from coldaisle_models.state.snapshot import NodeState

_OWN_LABEL = ("app.kubernetes.io/name", "coldaisle")
_CONTROL_PLANE_POD = re.compile(r"[^/]+/(etcd|kube-apiserver)-")
_STORAGE_DAEMON = re.compile(
    r"ceph-(osd|mon)|longhorn-manager|instance-manager|portworx|linstor-satellite|piraeus"
    r"|io-engine|mayastor(?!-csi)|cstor-(disk-)?pool|gluster|minio|seaweedfs-volume|storageos-node"
    r"|datanode|garage|vitastor-osd"
)
"""Their data is on the node's disks, though no PersistentVolume says so."""

_STORAGE_LABEL = re.compile(r"node-role\..*/storage|openshift-storage|openebs\.io/engine")


def obstacle(
    node: NodeInfo,
    power: NodePower | None,
    pods: Collection[PodInfo],
    peculiar: Mapping[str, str],
    now: float,
) -> str | None:
    """Why the node must stay on however much room there is, in one word.

    `peculiar` has what `peculiarities` found.
    """
    daemons = [pod.name for pod in pods if not pod.is_workload]
    if node.is_control_plane or any(map(_CONTROL_PLANE_POD.match, daemons)):
        return "ControlPlane"
    if power is None:
        return "NoNodePower"
    reasons = {
        "OptedOut": node.must_stay_on,
        "Cordoned": node.is_cordoned_by_others,
        "RunsColdaisle": any(_OWN_LABEL in pod.labels for pod in pods),
        peculiar.get(node.name): node.name in peculiar,
        "StorageDaemon": any(_STORAGE_DAEMON.search(pod.name) for pod in pods)
        or any(map(_STORAGE_LABEL.search, node.labels)),
        "StartedByHand": power.status.kept_on,
        "KeptOn": is_kept_on(power, now),
        "Failed": power.state is NodeState.FAILED,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def peculiarities(volumes: Volumes, nodes: Mapping[str, NodeInfo]) -> dict[str, str]:
    """By node, the obstacles that take all the nodes to see.

    Where machines share a UUID, it cannot show that a BMC is the right one.
    """
    owners = Counter(node.system_uuid for node in nodes.values())
    clones = (n for n, node in nodes.items() if node.system_uuid and owners[node.system_uuid] > 1)
    holders = _nodes_with_local_volumes(volumes, nodes)
    return dict.fromkeys(clones, "SharedUUID") | dict.fromkeys(holders, "LocalVolume")


def _nodes_with_local_volumes(volumes: Volumes, nodes: Mapping[str, NodeInfo]) -> set[str]:
    """Those that hold a local volume, or one that no other node can use, whether in use or not."""
    labelled: dict[Label, set[str]] = defaultdict(set)
    for node in nodes.values():
        for label in node.labels.items():
            labelled[label].add(node.name)

    def candidates(term: NodeTerm) -> Iterable[str]:
        """Few, so that a volume on every node does not cost the square of their number."""
        sets = [
            {name for value in each.values for name in labelled.get((each.key, value), ())}
            for each in term.labels
            if each.operator == "In"
        ]
        sets += [nodes.keys() & each.values for each in term.fields if each.operator == "In"]
        return set.intersection(*sets) if sets else nodes

    holders: set[str] = set()
    every = (*volumes.by_claim.values(), *volumes.unbound)
    for selectors, is_local in {(each.node_selectors, each.is_local) for each in every}:
        names = {name for term in next(iter(selectors), ()) for name in candidates(term)}
        usable = {name for name in names if all_select(selectors, name, nodes[name].labels)}
        if is_local or len(usable) == 1:
            holders |= usable
    return holders


async def rolling_daemon_sets(api: Api) -> list[str]:
    """A node that stopped now would count against their `maxUnavailable`."""
    items = api.each("/apis/apps/v1/daemonsets")
    return [
        f"{item['metadata']['namespace']}/{item['metadata']['name']}"
        async for item in items
        if is_rolling_out(item)
    ]


def is_rolling_out(daemon_set: Json) -> bool:
    status = daemon_set.get("status") or {}
    is_behind = status.get("updatedNumberScheduled", 0) < status.get("desiredNumberScheduled", 0)
    is_unseen = status.get("observedGeneration", 0) < daemon_set["metadata"]["generation"]
    return daemon_set["spec"]["updateStrategy"]["type"] != "OnDelete" and (is_behind or is_unseen)
