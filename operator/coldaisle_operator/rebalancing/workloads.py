"""The pods with all that bears on evicting them. They are listed when a plan is due.

An eviction cannot be undone, so it goes by a fresh list rather than by a watch that may lag.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.objects.evictable import can_migrate
from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.objects.pods import UNFINISHED
from coldaisle_cluster.objects.selectors import Labels, selects
from coldaisle_cluster.state.scheduling.cache import SchedulerCache
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from coldaisle_cluster.state.scheduling.pod_index import PodIndex
from coldaisle_cluster.state.scheduling.preferences import preferences
from coldaisle_cluster.state.scheduling.services import Services
from coldaisle_cluster.state.scheduling.volumes import Volumes, list_volumes
from coldaisle_models.rebalancing.moves import Move, Offer
from coldaisle_models.support.arrays import Flags
from coldaisle_models.support.groups import grouped
from coldaisle_operator.rebalancing.records import Budget, Candidate
from coldaisle_operator.rebalancing.replacement.templates import read_templates

KUBEVIRT = "/apis/kubevirt.io/v1"


@dataclass(frozen=True)
class Workloads:
    nodes: Mapping[str, NodeInfo]
    pods: Mapping[str, Candidate]
    """By UID."""
    budgets: Sequence[Budget] = ()
    namespaces: Mapping[str, Labels] = field(default_factory=dict)
    volumes: Volumes = field(default_factory=Volumes)
    migratable: Collection[str] = ()
    """The UIDs of the virtual machines that can migrate."""
    services: Services = field(default_factory=Services)
    _budgets: dict[Hashable, list[Budget]] = field(default_factory=dict, init=False)

    def replicas(self, pod: Candidate) -> Sequence[Candidate]:
        """The pods of its owner, itself among them."""
        return self._by_owner.get(pod.info.owner, ()) if pod.info.owner else [pod]

    def is_alone(self, pod: Candidate) -> bool:
        """Whether nothing would serve while it is replaced, and it has not agreed to that."""
        return len(self.replicas(pod)) == 1 and not (
            pod.info.opts_into_eviction or pod.is_virtual_machine
        )

    def is_short_of_a_pod(self, pod: Candidate) -> bool:
        """Whether its workload has a pod that is not ready, even under another owner."""
        return (pod.info.workload or pod.info.owner) in self._unsettled

    def budgets_of(self, pod: Candidate) -> list[Budget]:
        """The disruption budgets that bind the pod.

        KubeVirt turns an eviction into a migration before any budget is asked.
        """
        if pod.is_virtual_machine:
            return []
        if (key := (pod.info.namespace, pod.info.labels)) not in self._budgets:
            budgets = self._budgets_by_namespace.get(pod.info.namespace, ())
            labels = dict(pod.info.labels)
            self._budgets[key] = [each for each in budgets if selects(each.selector, labels)]
        return self._budgets[key]

    def volume_objections(self, pod: Candidate) -> Iterator[str]:
        for claim in pod.replacement.claims:
            volume = self.volumes.by_claim.get(claim)
            others = self._claim_users[claim] - (claim in pod.info.claims)
            if volume is None:
                yield "UnknownConstraint"
            elif others and not volume.is_shareable:
                yield "SharedVolume"
            elif volume.is_local and not pod.info.opts_into_eviction:
                yield "LocalStorage"

    def after(self, pod: Candidate, earlier: Sequence[Move], *, lingering: bool) -> SchedulerCache:
        """The cluster that the pod's replacement meets, once the earlier moves have been made.

        With `lingering`, the evicted pods are still shutting down. They then hold their resources
        and count for affinity, but not for spreading.
        """
        moved = [(self.pods[move.pod.uid], move.destination) for move in earlier]
        gone = [pod.info, *(each.info for each, _ in moved)]
        added = [replace(each.replacement, node=node) for each, node in moved]
        if lingering:
            added += [replace(each, is_terminating=True) for each in gone]
        return self.scheduler_cache.supposing(added, gone)

    def offer(self, pod: Candidate, earlier: Sequence[Move], *, lingering: bool) -> Offer:
        """What kube-scheduler would tell the extender of that replacement."""
        cache, new = self.after(pod, earlier, lingering=lingering), pod.replacement
        nodes = cache.nodes.names(check_fit(cache, new).feasible & self._schedulable)
        wishes, company = preferences(cache, new, nodes)
        return Offer(nodes, wishes, cache.siblings(new), company)

    @cached_property
    def scheduler_cache(self) -> SchedulerCache:
        pods = PodIndex(self.volumes.with_attachments(each.info) for each in self.pods.values())
        nodes = NodeTable(self.nodes)
        return SchedulerCache(nodes, pods, self.namespaces, self.services, self.volumes)

    @cached_property
    def _schedulable(self) -> Flags:
        """A pod may tolerate a node that is cordoned or down, but none is moved there."""
        return np.array([node.is_schedulable for node in self.nodes.values()], bool)

    @cached_property
    def _claim_users(self) -> Counter[str]:
        return Counter(claim for pod in self.pods.values() for claim in pod.info.claims)

    @cached_property
    def _unsettled(self) -> Collection[str | None]:
        pods = (each.info for each in self.pods.values())
        return {pod.workload or pod.owner for pod in pods if not pod.is_ready}

    @cached_property
    def _by_owner(self) -> Mapping[str | None, list[Candidate]]:
        return grouped(self.pods.values(), lambda pod: pod.info.owner)

    @cached_property
    def _budgets_by_namespace(self) -> Mapping[str, list[Budget]]:
        return grouped(self.budgets, lambda budget: budget.namespace)


async def list_workloads(api: Api, nodes: Mapping[str, NodeInfo], now: float) -> Workloads:
    templates = await read_templates(api)
    pods = await _pods(api, "/api/v1/pods", templates.record, now)
    has_claims = any(pod.replacement.claims for pod in pods.values())
    has_machines = any(pod.is_virtual_machine for pod in pods.values())
    budgets = api.each("/apis/policy/v1/poddisruptionbudgets")
    admission = templates.admission
    services = Services()
    async for item in api.each("/api/v1/services"):
        services.put(item)
    return Workloads(
        nodes=nodes,
        services=services,
        pods=pods,
        budgets=[Budget.of(item) async for item in budgets],
        namespaces={name: admission.labels_of(name) for name in admission.namespaces},
        volumes=await list_volumes(api) if has_claims else Volumes(),
        migratable=await _migratable(api) if has_machines else (),
    )


async def pods_read_again(
    api: Api, workloads: Workloads, namespace: str, node: str, now: float
) -> dict[str, Candidate]:
    """The listed pods, with those of one namespace and of one node as they are now."""
    pods = workloads.pods.items()
    return (
        {uid: p for uid, p in pods if p.info.namespace != namespace and p.info.node != node}
        | await _pods(api, f"/api/v1/namespaces/{namespace}/pods", Candidate.of, now)
        | await _pods(api, "/api/v1/pods", Candidate.of, now, f"spec.nodeName={node},{UNFINISHED}")
    )


async def _pods(
    api: Api,
    path: str,
    record: Callable[[Json, float], Candidate],
    now: float,
    selector: str = UNFINISHED,
) -> dict[str, Candidate]:
    items = api.each(path, fieldSelector=selector)
    return {item["metadata"]["uid"]: record(item, now) async for item in items}


async def _migratable(api: Api) -> set[str]:
    instances = api.each(f"{KUBEVIRT}/virtualmachineinstances")
    return {item["metadata"]["uid"] async for item in instances if can_migrate(item)}
