"""The PersistentVolumes: where each can be used, and how many a node can attach."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.selectors import NodeSelector, NodeTerm, Requirement, node_selectors

_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")

ATTACHMENTS = "volumes of "
"""With a CSI driver's name, this is a resource that a pod requests like any other."""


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
            for key in _ZONE_LABELS
            if key in labels
        )
        return cls(
            node_selectors((spec.get("nodeAffinity") or {}).get("required")) + in_zones,
            (spec.get("csi") or {}).get("driver"),
            any(mode.endswith("Many") for mode in spec.get("accessModes") or ()),
            "local" in spec or "hostPath" in spec,
        )


@dataclass(frozen=True)
class Volumes:
    by_claim: Mapping[str, Volume] = field(default_factory=dict)
    """By the claim's namespace/name."""
    limits: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By CSI driver, how many volumes each node that runs it can attach."""
    unbound: tuple[Volume, ...] = ()

    def of(self, pod: PodInfo) -> list[Volume]:
        return [self.by_claim[claim] for claim in pod.claims if claim in self.by_claim]

    def with_attachments(self, pod: PodInfo) -> PodInfo:
        """The pod with its volumes among its requests."""
        if not pod.claims:
            return pod
        drivers = Counter(ATTACHMENTS + each.driver for each in self.of(pod) if each.driver)
        requests = (*pod.needs.requests, *drivers.items())
        return replace(pod, needs=replace(pod.needs, requests=requests))


async def list_volumes(api: Api) -> Volumes:
    """List the volumes, their claims and the nodes' limits on attachments.

    A claim that is being deleted goes with its last pod, so its volume counts as unbound.
    """
    leaving = {
        _claim_name(item["metadata"])
        async for item in api.each("/api/v1/persistentvolumeclaims")
        if "deletionTimestamp" in item["metadata"]
    }
    bound, unbound = {}, []
    async for item in api.each("/api/v1/persistentvolumes"):
        claim = item["spec"].get("claimRef")
        if claim and item["status"].get("phase") == "Bound" and _claim_name(claim) not in leaving:
            bound[_claim_name(claim)] = Volume.of(item)
        else:
            unbound.append(Volume.of(item))
    limits: dict[str, dict[str, float]] = {}
    async for item in api.each("/apis/storage.k8s.io/v1/csinodes"):
        for driver in item["spec"].get("drivers") or ():
            count = (driver.get("allocatable") or {}).get("count", math.inf)
            limits.setdefault(driver["name"], {})[item["metadata"]["name"]] = count
    return Volumes(bound, limits, tuple(unbound))


def _claim_name(reference: Json) -> str:
    return f"{reference['namespace']}/{reference['name']}"
