"""The one record of a node."""

import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.annotations import (
    KEEP_ON_ANNOTATION,
    Annotated,
    read_annotations,
    user_annotations,
)
from coldaisle_cluster.objects.needs import CORDON, Taint, taints_of
from coldaisle_cluster.objects.power_marks import (
    has_our_cordon,
    is_marked,
    is_power_taint,
    marked_state,
)
from coldaisle_cluster.objects.quantities import parse_amount
from coldaisle_cluster.objects.selectors import Labels
from coldaisle_models.state.fleet import Traits
from coldaisle_models.state.snapshot import NodeState

AVAILABILITY_ZONE_LABEL = "topology.kubernetes.io/zone"
HOSTNAME_LABEL = "kubernetes.io/hostname"

_FEW = 1 / 3
"""Of the nodes. What more of them have is not scarce."""

_MUCH_LARGER = 1.4

_DRAIN_TAINTS = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "kubevirt.io/drain")
_CONTROL_PLANE = re.compile(r"(?i)(?<![a-z])(control.?plane|master|etcd|api.?server|arbiter)s?\b")
_ROLE_KEY = re.compile(r"(?i)role|node.?type|juju-application")
_KEEP_ANNOTATIONS = (
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter.sh/do-not-disrupt",
)
_TAINT_OF_AN_ABSENT_NODE = re.compile(
    r"not-?ready|readiness|startup|unreachable|unavailable|/shutdown$|lost-quorum|force-io-error"
)
"""Besides Kubernetes, the operators of networks, meshes and storage taint a node whose agent is
gone, as with node.cilium.io/agent-not-ready."""


@dataclass(frozen=True, slots=True)
class NodeInfo:
    name: str
    uid: str | None
    annotated: Annotated
    """Its place in the hall."""
    annotations: Mapping[str, str]
    """Only those that a user set for Coldaisle, as written."""
    labels: Labels
    taints: tuple[Taint, ...]
    allocatable: Mapping[str, float]
    is_unschedulable: bool
    is_ready: bool
    is_down: bool
    """Its kubelet is gone or not ready. A node that has not reported yet is neither."""
    must_stay_on: bool
    """It has a control-plane role, or an annotation that protects it."""
    is_control_plane: bool = False
    system_uuid: str = ""
    ready_changed_at: float = -math.inf
    power_state: NodeState = NodeState.RUNNING
    """As its taint shows."""
    has_our_cordon: bool = False
    is_marked: bool = False
    """It carries something that switching has put on it."""

    @classmethod
    def of(cls, node: Json) -> "NodeInfo":
        metadata, status, taints = node["metadata"], node.get("status") or {}, taints_of(node)
        labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
        conditions = status.get("conditions") or ()
        ready: Json = next((each for each in conditions if each["type"] == "Ready"), {})
        changed_at = ready.get("lastTransitionTime")
        has_role = is_control_plane([*labels.items(), *(taint[:2] for taint in taints)])
        allocatable, power_state = status.get("allocatable") or {}, marked_state(node)
        if power_state in (NodeState.STOPPING, NodeState.STOPPED):
            # A kubelet that outlives its device plugins reports that no device is allocatable.
            capacity = status.get("capacity") or {}
            allocatable = allocatable | {name: n for name, n in capacity.items() if "/" in name}
        return cls(
            name=metadata["name"],
            uid=metadata.get("uid"),
            annotated=read_annotations(node),
            annotations=user_annotations(node),
            labels={sys.intern(key): sys.intern(value) for key, value in labels.items()},
            taints=taints,
            allocatable={name: parse_amount(amount) for name, amount in allocatable.items()},
            is_unschedulable=bool((node.get("spec") or {}).get("unschedulable")),
            is_ready=ready.get("status") == "True",
            is_down=ready.get("status", "True") != "True",
            # A mistyped value of ours counts as a yes.
            must_stay_on=has_role
            or annotations.get(KEEP_ON_ANNOTATION, "false") != "false"
            or any(annotations.get(key) == "true" for key in _KEEP_ANNOTATIONS),
            is_control_plane=has_role,
            system_uuid=((status.get("nodeInfo") or {}).get("systemUUID") or "").lower(),
            ready_changed_at=datetime.fromisoformat(changed_at).timestamp()
            if changed_at
            else -math.inf,
            power_state=power_state,
            has_our_cordon=has_our_cordon(node),
            is_marked=is_marked(node),
        )

    def as_if_running(self) -> "NodeInfo":
        """The node without what being switched has put on it, by Coldaisle or by others."""
        if not self.is_marked:
            return self

        def is_passing(taint: Taint) -> bool:
            is_ours = is_power_taint(taint.key, taint.value)
            is_cordon = self.has_our_cordon and taint.key == CORDON.key
            return is_ours or is_cordon or bool(_TAINT_OF_AN_ABSENT_NODE.search(taint.key))

        return replace(
            self,
            taints=tuple(each for each in self.taints if not is_passing(each)),
            is_unschedulable=self.is_unschedulable and not self.has_our_cordon,
        )

    @property
    def is_cordoned(self) -> bool:
        """Whether a person, Coldaisle or another tool that drains nodes has cordoned it."""
        return self.is_unschedulable or any(taint.key in _DRAIN_TAINTS for taint in self.taints)

    @property
    def is_cordoned_by_others(self) -> bool:
        return self.as_if_running().is_cordoned

    @property
    def is_schedulable(self) -> bool:
        return self.is_ready and not self.is_cordoned

    @property
    def takes_any_pod(self) -> bool:
        return self.is_schedulable and not self.taints

    @property
    def availability_zone(self) -> str:
        return self.labels.get(AVAILABILITY_ZONE_LABEL, "")

    @property
    def devices(self) -> set[str]:
        """Its extended resources and huge pages."""
        had = (name for name, amount in self.allocatable.items() if amount)
        return {name for name in had if "/" in name or name.startswith("hugepages-")}


def is_control_plane(marks: Iterable[tuple[str, str]]) -> bool:
    """Whether a node's labels and taints, as keys and values, give it such a role.

    Distributions put the role in a key, as in node-role.kubernetes.io/etcd or
    node.kubernetes.io/microk8s-controlplane, or in a value, as in kubernetes.io/role=master.
    """
    return any(
        _CONTROL_PLANE.search(key) or (_ROLE_KEY.search(key) and _CONTROL_PLANE.search(value))
        for key, value in marks
    )


def traits(nodes: Mapping[str, NodeInfo]) -> dict[str, Traits]:
    """What sets each node apart from most of the others."""
    if not nodes:
        return {}
    devices = [each.devices for each in nodes.values()]
    holders = Counter(name for names in devices for name in names)
    scarce = {name for name, count in holders.items() if count <= _FEW * len(nodes)}
    sizes = np.array(
        [[each.allocatable.get(name, 0.0) for name in ("cpu", "memory")] for each in nodes.values()]
    )
    usual = np.quantile(sizes, 1 - _FEW, axis=0, method="inverted_cdf")
    is_large = (sizes > _MUCH_LARGER * usual).any(axis=1).tolist()
    return {
        name: Traits(node.availability_zone, large, not scarce.isdisjoint(names))
        for (name, node), large, names in zip(nodes.items(), is_large, devices, strict=True)
    }
