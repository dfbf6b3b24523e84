"""kube-scheduler's two ways to score, alone or with cluster-autoscaler's rule, as by default."""

import numpy as np

from coldaisle_lab.week.cluster import Cluster, Controller
from coldaisle_lab.week.workload import Sort, WeekPod
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.arrays import Flags

_UTILIZATION_THRESHOLD = 0.5
_UNNEEDED_SECONDS = _DELAY_AFTER_ADD_SECONDS = 600.0
_MOST_EMPTY_AT_ONCE = 10


class Scheduler(Controller):
    """LeastAllocated, or MostAllocated if it `packs`, with BalancedAllocation. No ceiling holds."""

    def __init__(self, *, packs: bool, seed: int = 0) -> None:
        self._packs, self._random = packs, np.random.default_rng(seed)

    def place(self, cluster: Cluster, pod: WeekPod, fits: Flags) -> int:
        wants = np.array([pod.requested_cores, pod.memory_bytes])
        cpu, memory = ((cluster.requested + wants) / cluster.capacity).T
        allocated = (cpu + memory) / 2
        score = np.floor(100 * (allocated if self._packs else 1 - allocated))
        score = np.where(fits, score + np.floor(100 * (1 - abs(cpu - memory) / 2)), -1)
        # The autoscaler's taint on the nodes that it finds unneeded outweighs both.
        score += 300 * (fits & ~cluster.are(NodeState.DRAINING))
        return int(self._random.choice(np.flatnonzero(score == score.max())))


class Autoscaled(Scheduler):
    """Starts nodes for waiting pods. Stops a node whose requests have been under half for ten
    minutes and whose pods fit elsewhere. It evicts Jobs too, which here lose no work by that."""

    def __init__(self, *, packs: bool, taints: bool = True, seed: int = 0) -> None:
        super().__init__(packs=packs, seed=seed)
        self._taints = taints
        self._unneeded_since: dict[int, float] = {}
        self._added_at = -np.inf

    def step(self, cluster: Cluster) -> None:
        self._scale_up(cluster)
        now, before = cluster.seconds, self._unneeded_since
        self._unneeded_since = {node: before.get(node, now) for node in self._unneeded(cluster)}
        is_resting = now - self._added_at < _DELAY_AFTER_ADD_SECONDS
        for node in np.flatnonzero(cluster.takes_pods).tolist():
            is_marked = self._taints and not is_resting and node in self._unneeded_since
            cluster.switch(node, NodeState.DRAINING if is_marked else NodeState.RUNNING)
        if is_resting:
            return
        due = [n for n, at in self._unneeded_since.items() if now - at >= _UNNEEDED_SECONDS]
        empty = [node for node in due if not cluster.pods[node]]
        for node in empty[:_MOST_EMPTY_AT_ONCE] or due[:1]:
            cluster.takes_pods[node] = False
            for pod in list(cluster.pods[node]):
                cluster.evict(pod)
            cluster.switch(node, NodeState.STOPPING)

    def _scale_up(self, cluster: Cluster) -> None:
        free = cluster.capacity * cluster.are(NodeState.STARTING)[:, None]
        for pod in sorted(cluster.waiting, key=lambda pod: -pod.requested_cores):
            if _take(free, pod) or not (stopped := cluster.are(NodeState.STOPPED)).any():
                continue
            node = int(self._random.choice(np.flatnonzero(stopped)))
            cluster.switch(node, NodeState.STARTING)
            free[node], self._added_at = cluster.capacity[node], cluster.seconds
            _take(free, pod)

    def _unneeded(self, cluster: Cluster) -> list[int]:
        utilization = (cluster.requested / cluster.capacity).max(axis=1)
        low = np.flatnonzero(cluster.takes_pods & (utilization < _UTILIZATION_THRESHOLD)).tolist()
        free = (cluster.capacity - cluster.requested) * cluster.takes_pods[:, None]
        unneeded, taken = [], np.zeros(len(free), bool)
        for node in sorted(low, key=lambda n: (n not in self._unneeded_since, utilization[n])):
            pods = cluster.pods[node]
            if taken[node] or any(pod.sort is Sort.PINNED for pod in pods):
                continue
            after = free.copy()
            after[node] = 0
            if all(_take(after, pod) for pod in pods):
                taken |= (after != free).any(axis=1)
                free = after
                unneeded.append(node)
        return unneeded


def _take(free: np.ndarray, pod: WeekPod) -> bool:
    """Take its room from the node that has least to spare, if any has enough."""
    wants = np.array([pod.requested_cores, pod.memory_bytes])
    fits = (free >= wants - 1e-6).all(axis=1)
    if fits.any():
        free[np.where(fits, free[:, 0], np.inf).argmin()] -= wants
    return bool(fits.any())
