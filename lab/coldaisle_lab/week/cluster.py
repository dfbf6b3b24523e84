"""The clock, the kubelets, the BMCs and the air of a hall whose nodes can be switched."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from coldaisle_lab.churn.simulation import START, STEP_SECONDS
from coldaisle_lab.halls import Air, Hall
from coldaisle_lab.halls.switched import measure_switched, switched_load
from coldaisle_lab.week.workload import WeekPod
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.arrays import Flags, Floats

BOOT_SECONDS = 300.0
SHUTDOWN_SECONDS = 60.0
MEMORY_BYTES_PER_CPU = 5.0 * 2**30
"""About that of the nodes in Alibaba's trace."""
POD_SLOTS = 110


class Controller(ABC):
    """A scheduler, and whatever switches its nodes. It never reads the cluster's `air`."""

    @abstractmethod
    def place(self, cluster: "Cluster", pod: WeekPod, fits: Flags) -> int:
        """One of the nodes that it `fits` on."""

    def step(self, cluster: "Cluster") -> None:  # noqa: B027
        """Start, stop and evict."""

    def changed(self, cluster: "Cluster", pod: WeekPod, node: int, *, arrives: bool) -> None:  # noqa: B027
        """What a watch of the pods would show."""


@dataclass
class Log:
    """Times are seconds from the start."""

    waited: set[WeekPod] = field(default_factory=set)
    """The pods that found no room at some time."""
    stops: list[tuple[float, int]] = field(default_factory=list)
    evictions: list[tuple[float, WeekPod]] = field(default_factory=list)


class Cluster:
    def __init__(self, hall: Hall, controller: Controller, seed: int = 0) -> None:
        count = len(hall.locations)
        self.air, self.log, self.seconds = Air(hall, seed=seed), Log(), 0.0
        self.states = [NodeState.RUNNING] * count
        self.since = np.full(count, -np.inf)
        self.takes_pods = np.ones(count, bool)
        self.capacity = np.outer(hall.cpus, [1.0, MEMORY_BYTES_PER_CPU])
        self.requested = np.zeros((count, 2))
        """Cores and memory, [node, 2], as is `capacity`."""
        self.pods: list[dict[WeekPod, float]] = [{} for _ in range(count)]
        """Those on each node, with the time at which they started."""
        self.waiting: list[WeekPod] = []
        self.busy_cores = np.zeros(count)
        self._node_of: dict[WeekPod, int] = {}
        self._controller = controller

    @property
    def now(self) -> float:
        return START + self.seconds

    def are(self, *states: NodeState) -> Flags:
        return np.array([each in states for each in self.states])

    def fits(self, pod: WeekPod) -> Flags:
        """Whether each node would have room, if it were on."""
        free = self.capacity - self.requested + 1e-6
        return (free[:, 0] >= pod.requested_cores) & (free[:, 1] >= pod.memory_bytes)

    def run(self, pods: Iterable[WeekPod], seconds: float) -> Iterator[Air]:
        """Pause after each step. A pod that has to wait leaves at its time all the same."""
        events = [(pod.arrives_at, False, pod) for pod in pods]
        events += [(pod.leaves_at, True, pod) for _, _, pod in events]
        queue = deque(sorted(events, key=lambda event: event[:2]))
        for end in STEP_SECONDS * np.arange(1, round(seconds / STEP_SECONDS) + 1):
            retried, self.waiting = self.waiting, []
            for pod in retried:
                self._schedule(pod)
            while queue and queue[0][0] < end:
                self.seconds, leaves, pod = queue.popleft()
                (self._remove if leaves else self._schedule)(pod)
            self.seconds = float(end)
            self._finish_step()
            yield self.air
            self._controller.step(self)

    def switch(self, node: int, state: NodeState) -> None:
        if state is NodeState.STOPPING:
            assert not self.pods[node], "a node with pods was stopped"
            self.log.stops.append((self.seconds, node))
        if not (self.takes_pods[node] and state in (NodeState.RUNNING, NodeState.DRAINING)):
            self.since[node] = self.seconds
        self.states[node] = state
        self.takes_pods[node] = state in (NodeState.RUNNING, NodeState.DRAINING)

    def evict(self, pod: WeekPod) -> None:
        """Its replacement keeps its name, and is scheduled at once."""
        self.log.evictions.append((self.seconds, pod))
        self._remove(pod)
        self._schedule(pod)

    def measure(self) -> dict[str, Floats]:
        return measure_switched(self.air, self.are(NodeState.STOPPED), self.takes_pods)

    def _schedule(self, pod: WeekPod) -> None:
        fits = self.fits(pod) & self.takes_pods
        if not fits.any():
            self.waiting.append(pod)
            self.log.waited.add(pod)
            return
        node = self._node_of[pod] = self._controller.place(self, pod, fits)
        self.pods[node][pod] = self.seconds
        self.requested[node] += pod.requested_cores, pod.memory_bytes
        self._controller.changed(self, pod, node, arrives=True)

    def _remove(self, pod: WeekPod) -> None:
        if (node := self._node_of.pop(pod, None)) is None:
            self.waiting.remove(pod)
            return
        del self.pods[node][pod]
        self.requested[node] -= pod.requested_cores, pod.memory_bytes
        self._controller.changed(self, pod, node, arrives=False)

    def _finish_step(self) -> None:
        at, booting = self.seconds, self.are(NodeState.STARTING)
        self.busy_cores = np.array([sum(p.used_cores(at) for p in each) for each in self.pods])
        load, stopped = self.busy_cores / self.capacity[:, 0], self.are(NodeState.STOPPED)
        self.air.step(switched_load(self.air.hall, load, stopped, booting), STEP_SECONDS)
        for node in np.flatnonzero(booting & (at - self.since >= BOOT_SECONDS)).tolist():
            self.switch(node, NodeState.RUNNING)
        stopping = self.are(NodeState.STOPPING)
        for node in np.flatnonzero(stopping & (at - self.since >= SHUTDOWN_SECONDS)).tolist():
            self.switch(node, NodeState.STOPPED)
