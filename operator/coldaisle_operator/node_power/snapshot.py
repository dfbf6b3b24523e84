"""The store as the planner takes it."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from coldaisle_cluster.node_power.steps import SHUT_DOWN
from coldaisle_cluster.objects.nodes import HOSTNAME_LABEL, NodeInfo
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.power_marks import AWAY
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from coldaisle_cluster.state.scheduling.volumes import Volumes
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.node_power.snapshot import (
    WARM_UP_SECONDS,
    PowerNode,
    PowerPod,
    PowerSnapshot,
    WaitingPod,
)
from coldaisle_models.state.demand import NO_DEMAND
from coldaisle_models.state.snapshot import NodeState
from coldaisle_operator.node_power.obstacles import obstacle, peculiarities
from coldaisle_operator.node_power.unbound import UnboundPods, spread_of


class Snapshots:
    def __init__(
        self, store: ClusterStore, powers: Mapping[str, NodePower], unbound: UnboundPods
    ) -> None:
        self.volumes = Volumes()
        self._store, self._powers, self._unbound = store, powers, unbound
        self.blocked: Collection[str] = ()
        """The UIDs of the pods that rebalancing cannot evict as the cluster stands."""
        self._selected_keys = {"kubernetes.io/arch", "kubernetes.io/os"}
        """The labels that pods have selected by. None is forgotten, so that kinds stay put."""
        self._as_stopped: dict[str, NodeInfo] = {}

    def recall(self, kinds: Iterable[str]) -> None:
        """Go on telling nodes apart as in these kinds, under whose names the forecast is kept."""
        marks = (each for kind in kinds for each in kind.split(","))
        self._selected_keys.update(each.partition("=")[0] for each in marks if "=" in each)

    def take(self, holds: Mapping[str, str], evicting_zones: Collection[str]) -> PowerSnapshot:
        store, nodes = self._store, self._nodes_as_if_running()
        store.refresh()
        now, workload = store.clock(), [pod for pod in store.occupancy.pods if pod.is_workload]
        replicas = Counter(pod.owner for pod in workload)
        self._selected_keys.update(_selected_keys([*workload, *self._unbound.pods.values()]))
        telling = [
            key
            for key in sorted(self._selected_keys)
            if 1 < len({node.labels.get(key) for node in nodes.values()}) < max(len(nodes), 3)
        ]
        spread_keys = sorted(_spread_keys(workload))
        peculiar = peculiarities(self.volumes, nodes)

        def is_evictable(pod: PodInfo) -> bool:
            has_stand_in = replicas[pod.owner] > 1 or pod.opts_into_eviction
            return has_stand_in and pod.uid not in self.blocked

        def describe(node: NodeInfo) -> PowerNode:
            power, load = self._powers.get(node.name), store.occupancy.nodes.get(node.name)
            pods = list(load.pods.values()) if load else []
            evicts = node.annotated.location.zone in evicting_zones
            return replace(
                _power_node(store.nodes[node.name], power),
                obstacle=obstacle(store.nodes[node.name], power, pods, peculiar, now),
                kind=_kind(node, telling),
                domains=[f"{key}={node.labels[key]}" for key in spread_keys if key in node.labels],
                pods=[
                    _power_pod(pod, evicts and is_evictable(pod), now)
                    for pod in pods
                    if pod.is_workload
                ],
            )

        described = {name: describe(node) for name, node in nodes.items()}
        return PowerSnapshot(now, store.fleet(), described, self._waiting(nodes), holds)

    def is_wanted_by_a_pod(self) -> bool:
        """Whether some pod lacks room. This is much cheaper than a snapshot."""
        return bool(self._waiting(self._nodes_as_if_running()))

    def _waiting(self, nodes: Mapping[str, NodeInfo]) -> list[WaitingPod]:
        if not self._unbound.pods:
            return []
        cache = replace(self._store.scheduler_cache(), nodes=NodeTable(nodes), volumes=self.volumes)
        is_on = np.fromiter((self._store.nodes[name].is_schedulable for name in nodes), bool)
        return list(self._unbound.waiting(cache, is_on))

    def _nodes_as_if_running(self) -> dict[str, NodeInfo]:
        """A node that has just booted counts with the devices and taints that it stopped with.
        Else a pod that waits for its GPU would start one node after another."""
        now, nodes = self._store.clock(), {}
        before, self._as_stopped = self._as_stopped, {}
        for name, node in self._store.nodes.items():
            nodes[name], old = node.as_if_running(), before.get(name)
            is_warming = not node.is_ready or now - node.ready_changed_at < WARM_UP_SECONDS
            if node.power_state is NodeState.STOPPED:
                self._as_stopped[name] = nodes[name]
            elif old and is_warming and (node.is_ready or node.power_state in AWAY):
                self._as_stopped[name] = old
                taints = tuple(each for each in nodes[name].taints if each in old.taints)
                nodes[name] = replace(nodes[name], allocatable=old.allocatable, taints=taints)
        return nodes


def _power_node(node: NodeInfo, power: NodePower | None) -> PowerNode:
    state = power.state if power else NodeState.RUNNING
    status = power.status if power else None
    stored = status and (status.since if state is NodeState.STARTING else status.switched_at)
    ready_at = node.ready_changed_at if node.is_ready else 0.0
    since = max(stored.timestamp() if stored else 0.0, ready_at, 0.0)
    if state is NodeState.STOPPED:
        is_usable = status is not None and status.reason == SHUT_DOWN
    else:
        is_usable = node.is_ready or state in AWAY
    # One that never came back went down when it was stopped, but has failed only now.
    failed_at = (
        status.since.timestamp()
        if status and status.since and state is NodeState.FAILED
        else -math.inf
    )
    has_failed = node.is_down and state not in AWAY
    return PowerNode(
        state=state,
        since=since,
        is_usable=is_usable and not node.is_cordoned_by_others,
        unready_since=max(node.ready_changed_at, failed_at) if has_failed else None,
        boot_seconds=status.boot_seconds if status else None,
    )


def _power_pod(pod: PodInfo, is_evicted: bool, now: float) -> PowerPod:
    if pod.is_terminating:
        # It is about to go, and its replacement already counts.
        return PowerPod(NO_DEMAND, now, will_finish=True)
    return PowerPod(
        demand=pod.demand,
        started_at=now if pod.started_at is None else pod.started_at,
        may_move=is_evicted and pod.may_move,
        will_finish=pod.will_finish,
        owner=pod.owner,
        spread=spread_of(pod),
    )


def _kind(node: NodeInfo, keys: Iterable[str]) -> str:
    taints = (":".join(each) for each in node.taints if each.effect != "PreferNoSchedule")
    lasting = (each for each in taints if not each.startswith("node.kubernetes.io/"))
    labels = (f"{key}={node.labels[key]}" for key in keys if key in node.labels)
    return ",".join([*labels, *sorted(node.devices), *sorted(lasting)])


def _selected_keys(pods: Iterable[PodInfo]) -> set[str]:
    selectors = {selector for pod in pods for selector in pod.needs.node_selectors}
    keys = {each.key for selector in selectors for term in selector for each in term.labels}
    return keys - {HOSTNAME_LABEL}


def _spread_keys(pods: Collection[PodInfo]) -> set[str]:
    spreads = {each.topology_key for pod in pods for each in pod.needs.spreads}
    terms = {each.topology_key for pod in pods for each in pod.needs.pod_terms if each.weight < 0}
    return (spreads | terms) - {HOSTNAME_LABEL}
