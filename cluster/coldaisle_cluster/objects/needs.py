"""What a pod's spec asks of a node. Replicas have equal needs, so they can share one value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.quantities import requested_resources
from coldaisle_cluster.objects.selectors import (
    Labels,
    NodeSelector,
    NodeTerm,
    Selector,
    equal_to,
    label_selector,
    node_selectors,
    node_selectors_by_label,
    selects,
)

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_ANY_ADDRESS = "0.0.0.0"


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


def taints_of(node: Json) -> tuple[Taint, ...]:
    taints = (node.get("spec") or {}).get("taints") or ()
    return tuple(Taint(*(each.get(field, "") for field in Taint._fields)) for each in taints)


CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Toleration(NamedTuple):
    key: str
    operator: str
    value: str
    effect: str

    def tolerates(self, taint: Taint) -> bool:
        same_value = self.operator in ("", "Equal") and self.value == taint.value
        return (
            self.key in ("", taint.key)
            and self.effect in ("", taint.effect)
            and (self.operator == "Exists" or same_value)
        )


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        addresses = {self.address, other.address}
        return self[:2] == other[:2] and (len(addresses) == 1 or _ANY_ADDRESS in addresses)


class PodTerm(NamedTuple):
    """Affinity for other pods or, with a negative weight, against them."""

    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector
    topology_key: str
    weight: int
    is_required: bool

    def covers(self, namespace: str, labels: Labels) -> bool:
        """Whether it reaches the pods of a namespace with those labels."""
        return namespace in self.namespaces or selects(self.namespace_selector, labels)

    @property
    def is_scored(self) -> bool:
        """It also counts in the scores of the pods that it selects."""
        return self.weight > 0 or not self.is_required


class Spread(NamedTuple):
    selector: Selector
    topology_key: str
    max_skew: int
    min_domains: int
    is_required: bool
    honours_affinity: bool
    honours_taints: bool


@dataclass(frozen=True, slots=True)
class Needs:
    requests: tuple[tuple[str, float], ...] = ()
    """By resource, with a 1 for `pods`."""
    host_ports: tuple[HostPort, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    node_selectors: tuple[NodeSelector, ...] = ()
    """A node must match each."""
    preferred_nodes: tuple[tuple[int, NodeTerm], ...] = ()
    pod_terms: tuple[PodTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()

    @property
    def tolerates_cordon(self) -> bool:
        return any(each.tolerates(CORDON) for each in self.tolerations)

    @classmethod
    def of(cls, pod: Json) -> "Needs":
        spec = pod["spec"]
        for_nodes = (spec.get("affinity") or {}).get("nodeAffinity") or {}
        return cls(
            requests=(*sorted(requested_resources(pod).items()), ("pods", 1.0)),
            host_ports=tuple(_host_ports(spec)),
            tolerations=tuple(
                Toleration(*(each.get(field, "") for field in Toleration._fields))
                for each in spec.get("tolerations") or ()
            ),
            node_selectors=node_selectors_by_label(spec.get("nodeSelector"))
            + node_selectors(for_nodes.get(_REQUIRED)),
            preferred_nodes=tuple(
                (each["weight"], NodeTerm.of(each["preference"]))
                for each in for_nodes.get(_PREFERRED) or ()
            ),
            pod_terms=tuple(pod_terms(pod)),
            spreads=tuple(
                _spread(pod, each) for each in spec.get("topologySpreadConstraints") or ()
            ),
        )


def _host_ports(spec: Json) -> Iterator[HostPort]:
    for container in (*spec["containers"], *(spec.get("initContainers") or ())):
        for port in container.get("ports") or ():
            if number := port.get("hostPort"):
                yield HostPort(
                    number, port.get("protocol", "TCP"), port.get("hostIP") or _ANY_ADDRESS
                )


def pod_terms(pod: Json) -> Iterator[PodTerm]:
    """The pod's terms of affinity and anti-affinity.

    The API server has already merged a term's `matchLabelKeys` into its selector.
    """
    for kind, sign in (("podAffinity", 1), ("podAntiAffinity", -1)):
        if not (affinity := (pod["spec"].get("affinity") or {}).get(kind)):
            continue
        terms = [(each, 1, True) for each in affinity.get(_REQUIRED) or ()]
        terms += [
            (each["podAffinityTerm"], each["weight"], False)
            for each in affinity.get(_PREFERRED) or ()
        ]
        for term, weight, is_required in terms:
            by_label = label_selector(term.get("namespaceSelector"))
            own = [pod["metadata"]["namespace"]] if by_label is None else []
            yield PodTerm(
                selector=label_selector(term.get("labelSelector")),
                namespaces=frozenset(term.get("namespaces") or own),
                namespace_selector=by_label,
                topology_key=term["topologyKey"],
                weight=sign * weight,
                is_required=is_required,
            )


def _spread(pod: Json, item: Json) -> Spread:
    labels = pod["metadata"].get("labels") or {}
    shared = {key: labels[key] for key in item.get("matchLabelKeys") or () if key in labels}
    selector = label_selector(item.get("labelSelector"))
    return Spread(
        selector=None if selector is None else selector + equal_to(shared),
        topology_key=item["topologyKey"],
        max_skew=item["maxSkew"],
        min_domains=item.get("minDomains") or 1,
        is_required=item["whenUnsatisfiable"] == "DoNotSchedule",
        honours_affinity=item.get("nodeAffinityPolicy") != "Ignore",
        honours_taints=item.get("nodeTaintsPolicy") == "Honor",
    )
