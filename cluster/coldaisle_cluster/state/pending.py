"""A pod that waits for a node, and what the rest of the cluster means for its placement."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.needs import Needs, PodTerm, Spread
from coldaisle_cluster.objects.pods import PodFacts
from coldaisle_cluster.objects.selectors import Labels
from coldaisle_cluster.state.node_table import NodeTable
from coldaisle_cluster.state.pod_index import PodIndex
from coldaisle_cluster.state.preferences import company_points, preference_points
from coldaisle_models.placement.decide import Amounts
from coldaisle_models.support.arrays import Indexes

_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True, slots=True)
class PendingPod:
    facts: PodFacts
    needs: Needs
    claims: tuple[str, ...]
    """Its PersistentVolumeClaims, as namespace/name."""
    has_device_claims: bool
    nominated_node: str | None

    @classmethod
    def of(cls, pod: Json) -> "PendingPod":
        facts, spec = PodFacts.of(pod | {"status": {}}, now=0.0), pod["spec"]
        return cls(
            facts=facts,
            needs=Needs.of(pod),
            claims=tuple(_claims(facts, spec.get("volumes") or ())),
            has_device_claims=bool(spec.get("resourceClaims")),
            nominated_node=(pod.get("status") or {}).get("nominatedNodeName"),
        )


def _claims(pod: PodFacts, volumes: Iterable[Json]) -> Iterator[str]:
    for volume in volumes:
        if claim := volume.get("persistentVolumeClaim"):
            yield f"{pod.namespace}/{claim['claimName']}"
        elif "ephemeral" in volume:
            yield f"{pod.name}-{volume['name']}"


@dataclass(frozen=True, slots=True)
class _Namespaces:
    """Those that a term of affinity covers."""

    term: PodTerm
    labels: Mapping[str, Labels]

    def __contains__(self, name: object) -> bool:
        return self.term.covers(str(name), self.labels.get(str(name)) or {_NAME_LABEL: str(name)})


def preferences(
    pod: PendingPod,
    nodes: Sequence[str],
    table: NodeTable,
    index: PodIndex,
    namespaces: Mapping[str, Labels],
) -> tuple[list[Amounts], Amounts | None]:
    """The points of those nodes by each of the pod's soft wishes, and by others' wish for it.

    A node that the table does not have yet gets the fewest.
    """
    namespace = pod.facts.namespace

    def by_node(parts: Iterable[Counter[str]]) -> Indexes:
        return table.count(node for part in parts for node in part.elements())

    def spread_pods(spread: Spread) -> Indexes:
        # An empty selector counts no pod here, unlike anywhere else.
        return by_node(index.selected(spread.selector or None, [namespace], live=True))

    own = [
        (term, by_node(index.selected(term.selector, _Namespaces(term, namespaces), live=False)))
        for term in pod.needs.pod_terms
        if not term.is_required
    ]
    held = [
        (term, by_node([holders]))
        for term, holders in index.terms_about(pod.facts)
        if namespace in _Namespaces(term, namespaces)
    ]
    wishes = list(preference_points(table, pod.needs, own, held, spread_pods))
    company = company_points(table, held)
    if not wishes and company is None:
        return [], None
    numbers = table.numbers_of(nodes)

    def offered(points: Amounts) -> Amounts:
        return np.append(points, points.min(initial=0)).take(numbers)

    return [*map(offered, wishes)], None if company is None else offered(company)
