"""The little that rebalancing keeps of pods, nodes, disruption budgets and volumes."""

import re
import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, NamedTuple

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.needs import Needs
from coldaisle_cluster.objects.nodes import NodeFacts
from coldaisle_cluster.objects.pods import PodFacts
from coldaisle_cluster.objects.selectors import (
    Labels,
    NodeSelector,
    NodeTerm,
    Requirement,
    Selector,
    label_selector,
    node_selectors,
)
from coldaisle_operator.rebalancing import evictable
from coldaisle_operator.rebalancing.replacement.admission import Charge

_DRAIN_TAINTS = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "kubevirt.io/drain")
_CONTROL_PLANE = re.compile(r"(?i)(?<![a-z])(control.?plane|master|etcd|api.?server|arbiter)s?\b")
_ROLE_KEY = re.compile(r"(?i)role|node.?type|juju-application")
_KEEP_ANNOTATIONS = (
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter.sh/do-not-disrupt",
)
_VOLUME_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


@dataclass(frozen=True, slots=True, eq=False)
class PodRecord:
    facts: PodFacts
    namespace: str
    name: str
    node: str | None
    """Where it runs, or where preemption has made room for it."""
    labels: Labels
    needs: Needs
    claims: tuple[str, ...]
    created_at: float
    is_ready: bool
    is_virtual_machine: bool
    opts_in: bool
    objections: tuple[str, ...]
    successor: "PodRecord | None" = None
    """Its replacement, if that would be placed differently."""
    charges: tuple[Charge, ...] = ()
    """What its replacement takes of its namespace's quotas."""

    @property
    def replacement(self) -> "PodRecord":
        return self.successor or self

    def is_placed_like(self, other: "PodRecord") -> bool:
        ours, theirs = (
            (each.needs, each.labels, each.claims, each.facts.waives_spreading)
            for each in (self, other)
        )
        return ours == theirs

    @classmethod
    def of(cls, pod: Json, now: float, shared: dict[Hashable, Any]) -> "PodRecord":
        """`shared` lets equal labels and needs be kept once, however many replicas have them."""
        metadata, facts = pod["metadata"], PodFacts.of(pod, now)
        labels, needs = metadata.get("labels") or {}, Needs.of(pod)
        volumes = pod["spec"].get("volumes") or ()
        claims = filter(None, (each.get("persistentVolumeClaim") for each in volumes))
        return cls(
            facts=facts,
            namespace=sys.intern(metadata["namespace"]),
            name=metadata["name"],
            node=facts.node or (pod.get("status") or {}).get("nominatedNodeName"),
            labels=shared.setdefault(tuple(labels.items()), labels),
            needs=shared.setdefault(needs, needs),
            claims=tuple(each["claimName"] for each in claims),
            created_at=created_at(pod),
            is_ready=evictable.is_ready(pod),
            is_virtual_machine=evictable.is_virtual_machine(pod),
            opts_in=evictable.opts_in(pod),
            objections=evictable.objections(pod, now),
        )


def created_at(item: Json) -> float:
    return datetime.fromisoformat(item["metadata"]["creationTimestamp"]).timestamp()


def is_control_plane(marks: Iterable[tuple[str, str]]) -> bool:
    """Whether a node's labels and taints, as keys and values, give it such a role.

    Distributions put the role in a key, as in node-role.kubernetes.io/etcd or
    node.kubernetes.io/microk8s-controlplane, or in a value, as in kubernetes.io/role=master.
    """
    return any(
        _CONTROL_PLANE.search(key) or (_ROLE_KEY.search(key) and _CONTROL_PLANE.search(value))
        for key, value in marks
    )


@dataclass(frozen=True, slots=True)
class NodeRecord(NodeFacts):
    is_ready: bool
    is_cordoned: bool
    must_stay_on: bool

    @classmethod
    def of(cls, node: Json) -> "NodeRecord":
        facts, annotations = NodeFacts.of(node), node["metadata"].get("annotations") or {}
        labels, taints = facts.labels, facts.taints
        return cls(
            **{each.name: getattr(facts, each.name) for each in fields(facts)},
            is_ready=evictable.has_condition(node, "Ready"),
            is_cordoned=facts.is_unschedulable
            or any(taint.key in _DRAIN_TAINTS for taint in taints),
            must_stay_on=is_control_plane([*labels.items(), *(taint[:2] for taint in taints)])
            or any(annotations.get(key) == "true" for key in _KEEP_ANNOTATIONS),
        )

    @property
    def is_schedulable(self) -> bool:
        return self.is_ready and not self.is_cordoned

    @property
    def takes_any_pod(self) -> bool:
        return self.is_schedulable and not self.taints


class Budget(NamedTuple):
    namespace: str
    name: str
    selector: Selector
    allowed: int

    @classmethod
    def of(cls, item: Json) -> "Budget":
        metadata, status = item["metadata"], item.get("status") or {}
        is_current = status.get("observedGeneration", 0) >= metadata["generation"]
        return cls(
            metadata["namespace"],
            metadata["name"],
            label_selector(item["spec"].get("selector")),
            status.get("disruptionsAllowed", 0) if is_current else 0,
        )


class Volume(NamedTuple):
    node_selectors: tuple[NodeSelector, ...]
    driver: str | None
    is_shareable: bool
    """It can be attached to several nodes at once."""
    is_local: bool

    @classmethod
    def of(cls, item: Json) -> "Volume":
        spec, labels = item["spec"], item["metadata"].get("labels") or {}
        in_zones = tuple(
            (NodeTerm((Requirement(key, "In", frozenset(labels[key].split("__"))),)),)
            for key in _VOLUME_ZONE_LABELS
            if key in labels
        )
        return cls(
            node_selectors((spec.get("nodeAffinity") or {}).get("required")) + in_zones,
            (spec.get("csi") or {}).get("driver"),
            any(mode.endswith("Many") for mode in spec.get("accessModes") or ()),
            "local" in spec or "hostPath" in spec,
        )
