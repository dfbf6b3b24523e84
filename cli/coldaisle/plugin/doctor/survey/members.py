"""The little that the checks need of a node, or of a sensor on other equipment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.annotations import Annotated, read_annotations
from coldaisle_cluster.objects.nodes import NodeInfo

# The taints of kubeadm, OpenShift and RKE, and the one that k3s and RKE2 advise.
_CONTROL_PLANE = {
    *(f"node-role.kubernetes.io/{r}" for r in ("control-plane", "master", "controlplane", "etcd")),
    "CriticalAddonsOnly",
}


@dataclass(frozen=True, slots=True)
class Member:
    kind: Literal["node", "nodetelemetry"]
    annotated: Annotated
    annotations: Mapping[str, str]
    labels: Mapping[str, str]
    """Of these two, only the keys that may be meant for Coldaisle."""
    is_down: bool
    is_reserved: bool
    """It is tainted for the control plane."""

    @classmethod
    def of(cls, kind: Literal["node", "nodetelemetry"], item: Json) -> "Member":
        annotations, labels = (
            {key: value for key, value in own.items() if "aisle" in key.lower()}
            for own in (item["metadata"].get(field, {}) for field in ("annotations", "labels"))
        )
        return cls(
            kind,
            read_annotations(item),
            annotations,
            labels,
            is_down=NodeInfo.of(item).is_down,
            is_reserved=any(
                taint["key"] in _CONTROL_PLANE for taint in item.get("spec", {}).get("taints", ())
            ),
        )

    @property
    def name(self) -> str:
        return self.annotated.location.node

    @property
    def zone(self) -> str:
        return self.annotated.location.zone

    @property
    def is_in_a_hall(self) -> bool:
        """A control plane often runs on virtual machines, which have neither rack nor inlet."""
        return not self.is_reserved or self.annotated.location.rack is not None
