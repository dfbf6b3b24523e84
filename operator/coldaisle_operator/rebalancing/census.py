"""The cluster as the scheduler sees it. It is listed when a plan is due, and then let go."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.objects.needs import PodTerm
from coldaisle_cluster.objects.pods import UNFINISHED
from coldaisle_cluster.objects.selectors import Labels, Selector, selects
from coldaisle_cluster.state.node_table import NodeTable
from coldaisle_cluster.state.services import Services
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_operator.rebalancing.evictable import can_migrate
from coldaisle_operator.rebalancing.records import Budget, NodeRecord, PodRecord, Volume
from coldaisle_operator.rebalancing.replacement.templates import read_templates

KUBEVIRT = "/apis/kubevirt.io/v1"

Claim = tuple[str, str]
"""A namespace and a name."""

TermWithPods = tuple[PodTerm, Sequence[PodRecord]]


@dataclass(frozen=True)
class Census:
    nodes: Mapping[str, NodeRecord]
    pods: Mapping[str, PodRecord]
    """By UID."""
    budgets: Sequence[Budget] = ()
    namespaces: Mapping[str, Labels] = field(default_factory=dict)
    volumes: Mapping[Claim, Volume] = field(default_factory=dict)
    volume_limits: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """How many volumes each node can attach, by the CSI drivers that it runs."""
    migratable: Collection[str] = ()
    """The UIDs of the virtual machines that can migrate."""
    services: Services = field(default_factory=Services)
    _selected: dict[Hashable, list[PodRecord]] = field(default_factory=dict, init=False)
    _budgets: dict[Hashable, list[Budget]] = field(default_factory=dict, init=False)
    _terms: dict[str, list[TermWithPods]] = field(default_factory=dict, init=False)

    def replicas(self, pod: PodRecord) -> Sequence[PodRecord]:
        """The pods of its owner, itself among them."""
        return self._by_owner[pod.facts.owner] if pod.facts.owner else [pod]

    def siblings(self, pod: PodRecord) -> Sequence[PodRecord]:
        """The pods that the extender keeps apart from its replacement."""
        if pod.facts.waives_spreading:
            return ()
        if pod.facts.is_replica:
            return self.replicas(pod)
        return self.selected(pod.namespace, self.services.selector_of(pod.facts))

    def is_alone(self, pod: PodRecord) -> bool:
        """Nothing would serve while it is replaced, and it has not agreed to that."""
        return len(self.replicas(pod)) == 1 and not (pod.opts_in or pod.is_virtual_machine)

    def is_short_of_a_pod(self, pod: PodRecord) -> bool:
        """Its workload has a pod that is not ready. In a rollout, that has another owner."""
        return (pod.facts.workload or pod.facts.owner) in self._unsettled

    def budgets_of(self, pod: PodRecord) -> list[Budget]:
        """KubeVirt turns an eviction into a migration before any budget is asked."""
        if pod.is_virtual_machine:
            return []
        if (key := (pod.namespace, *pod.labels.items())) not in self._budgets:
            budgets = self._budgets_by_namespace[pod.namespace]
            self._budgets[key] = [each for each in budgets if selects(each.selector, pod.labels)]
        return self._budgets[key]

    def selected(self, namespace: str, selector: Selector) -> Sequence[PodRecord]:
        if (key := (namespace, selector)) not in self._selected:
            pods = self._by_namespace[namespace]
            self._selected[key] = [pod for pod in pods if selects(selector, pod.labels)]
        return self._selected[key]

    def selected_by(self, term: PodTerm) -> list[PodRecord]:
        namespaces = [each for each in self._by_namespace if self.covers(term, each)]
        return [pod for each in namespaces for pod in self.selected(each, term.selector)]

    def terms_about(self, pod: PodRecord) -> list[TermWithPods]:
        """The terms of affinity that select the pod, and so bind it, each with its holders."""
        if (namespace := pod.namespace) not in self._terms:
            held = self._holders.items()
            self._terms[namespace] = [each for each in held if self.covers(each[0], namespace)]
        return [each for each in self._terms[namespace] if selects(each[0].selector, pod.labels)]

    def covers(self, term: PodTerm, namespace: str) -> bool:
        return term.covers(namespace, self.namespaces.get(namespace, {}))

    def volumes_of(self, pod: PodRecord) -> list[Volume | None]:
        return [self.volumes.get((pod.namespace, claim)) for claim in pod.claims]

    def volume_objections(self, pod: PodRecord) -> Iterator[str]:
        new = pod.replacement
        for claim, volume in zip(new.claims, self.volumes_of(new), strict=True):
            others = self.claim_users[pod.namespace, claim] - (claim in pod.claims)
            if volume is None:
                yield "UnknownConstraint"
            elif others and not volume.is_shareable:
                yield "SharedVolume"
            elif volume.is_local and not pod.opts_in:
                yield "LocalStorage"

    def requests(self, pod: PodRecord) -> Mapping[str, float]:
        """An attached volume counts like any other resource."""
        if not pod.claims:
            return dict(pod.needs.requests)
        drivers = (each.driver for each in self.volumes_of(pod) if each and each.driver)
        return dict(pod.needs.requests) | Counter(map(_attachments, drivers))

    @cached_property
    def table(self) -> NodeTable:
        return NodeTable(self.nodes)

    @cached_property
    def schedulable(self) -> Flags:
        return np.array([node.is_schedulable for node in self.nodes.values()], bool)

    @cached_property
    def free(self) -> Mapping[str, Floats]:
        """By resource, for the nodes of `table`."""
        free: dict[str, Floats] = defaultdict(partial(np.zeros, len(self.nodes)))
        for number, (name, node) in enumerate(self.nodes.items()):
            for resource, amount in node.allocatable.items():
                free[resource][number] = amount
            for driver, count in self.volume_limits.get(name, {}).items():
                free[_attachments(driver)][number] = count
        for pod in self.pods.values():
            if pod.node and pod.node in self.nodes:
                for resource, amount in self.requests(pod).items():
                    free[resource][self.table.numbers[pod.node]] -= amount
        return free

    @cached_property
    def with_host_ports(self) -> Sequence[PodRecord]:
        return [pod for pod in self.pods.values() if pod.needs.host_ports]

    @cached_property
    def claim_users(self) -> Counter[Claim]:
        return Counter((pod.namespace, claim) for pod in self.pods.values() for claim in pod.claims)

    @cached_property
    def _holders(self) -> Mapping[PodTerm, Sequence[PodRecord]]:
        return _group((term, pod) for pod in self.pods.values() for term in pod.needs.pod_terms)

    @cached_property
    def _unsettled(self) -> Collection[str | None]:
        return {
            pod.facts.workload or pod.facts.owner for pod in self.pods.values() if not pod.is_ready
        }

    @cached_property
    def _by_owner(self) -> Mapping[str, list[PodRecord]]:
        return _group((pod.facts.owner, pod) for pod in self.pods.values())

    @cached_property
    def _by_namespace(self) -> Mapping[str, list[PodRecord]]:
        return _group((pod.namespace, pod) for pod in self.pods.values())

    @cached_property
    def _budgets_by_namespace(self) -> Mapping[str, list[Budget]]:
        return _group((budget.namespace, budget) for budget in self.budgets)


def _attachments(driver: str) -> str:
    return f"volumes of {driver}"


def _group(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


async def take_census(api: Api, nodes: Mapping[str, NodeRecord], now: float) -> Census:
    templates = await read_templates(api)
    pods = await _pods(api, "/api/v1/pods", partial(templates.record, now=now, shared={}))
    has_claims = any(pod.replacement.claims for pod in pods.values())
    has_machines = any(pod.is_virtual_machine for pod in pods.values())
    budgets = api.each("/apis/policy/v1/poddisruptionbudgets")
    admission = templates.admission
    services = Services()
    async for item in api.each("/api/v1/services"):
        services.put(item)
    return Census(
        nodes=nodes,
        services=services,
        pods=pods,
        budgets=[Budget.of(item) async for item in budgets],
        namespaces={name: admission.labels_of(name) for name in admission.namespaces},
        volumes=await list_volumes(api) if has_claims else {},
        volume_limits=await _volume_limits(api) if has_claims else {},
        migratable=await _migratable(api) if has_machines else (),
    )


async def pods_read_again(
    api: Api, census: Census, namespace: str, node: str, now: float
) -> dict[str, PodRecord]:
    """The census's pods, with those of one namespace and of one node as they are now."""
    record = partial(PodRecord.of, now=now, shared={})
    return (
        {u: e for u, e in census.pods.items() if e.namespace != namespace and e.node != node}
        | await _pods(api, f"/api/v1/namespaces/{namespace}/pods", record)
        | await _pods(api, "/api/v1/pods", record, f"spec.nodeName={node},{UNFINISHED}")
    )


async def _pods(
    api: Api, path: str, record: Callable[[Json], PodRecord], selector: str = UNFINISHED
) -> dict[str, PodRecord]:
    items = api.each(path, fieldSelector=selector)
    return {item["metadata"]["uid"]: record(item) async for item in items}


async def list_volumes(api: Api) -> dict[Claim, Volume]:
    """A claim that is being deleted goes with its last pod, so it is left out."""
    leaving = {
        (item["metadata"]["namespace"], item["metadata"]["name"])
        async for item in api.each("/api/v1/persistentvolumeclaims")
        if "deletionTimestamp" in item["metadata"]
    }
    bound = {
        (claim["namespace"], claim["name"]): Volume.of(item)
        async for item in api.each("/api/v1/persistentvolumes")
        if (claim := item["spec"].get("claimRef")) and item["status"].get("phase") == "Bound"
    }
    return {claim: volume for claim, volume in bound.items() if claim not in leaving}


async def _volume_limits(api: Api) -> dict[str, dict[str, float]]:
    return {
        item["metadata"]["name"]: {
            driver["name"]: (driver.get("allocatable") or {}).get("count", math.inf)
            for driver in item["spec"].get("drivers") or ()
        }
        async for item in api.each("/apis/storage.k8s.io/v1/csinodes")
    }


async def _migratable(api: Api) -> set[str]:
    instances = api.each(f"{KUBEVIRT}/virtualmachineinstances")
    return {item["metadata"]["uid"] async for item in instances if can_migrate(item)}
