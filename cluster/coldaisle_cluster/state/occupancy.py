"""Which pods are on which node, and the ledger entries that their comings and goings make."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.departures import Measured, really_used
from coldaisle_cluster.state.scheduling.pod_index import PodIndex
from coldaisle_cluster.state.usage import Use, expected_demand
from coldaisle_models.state.demand import NO_DEMAND, Demand
from coldaisle_models.state.ledger import Change

ASSUMPTION_SECONDS = 30.0
"""How long an answer of the extender counts without the binding that confirms it."""


@dataclass(slots=True)
class NodeLoad:
    pods: dict[str, PodInfo] = field(default_factory=dict)
    demand: Demand = NO_DEMAND
    """That of all the pods."""
    changes: list[Change] = field(default_factory=list)
    """Starts, stops and resizes that readings may not show yet."""

    def ledger(self) -> list[Change]:
        waiting = (pod for pod in self.pods.values() if pod.started_at is None)
        return [*self.changes, *(Change(pod.demand) for pod in waiting)]


class Occupancy:
    """Follows the pods of every scheduler.

    `moved` hears of load that comes to a node or leaves it, and `touched` of any change there.
    """

    def __init__(
        self,
        moved: Callable[[str, Demand], None],
        touched: Callable[[str], None],
        measure: Callable[[str], Measured],
    ) -> None:
        self.nodes: dict[str, NodeLoad] = {}
        self.uses: Mapping[str, Use] = {}
        """What is known of each workload. `expect` changes it."""
        self.index = PodIndex()
        self._moved, self._touched, self._measure = moved, touched, measure
        self._pods: dict[str, PodInfo] = {}
        self._assumed_until: dict[str, float] = {}

    def get(self, uid: str) -> PodInfo | None:
        return self._pods.get(uid)

    @property
    def pods(self) -> Collection[PodInfo]:
        return self._pods.values()

    def expected(self, pod: PodInfo) -> PodInfo:
        """The pod with the use that is expected of it."""
        use = self.uses.get(pod.workload or "")
        if use is None and not pod.is_learned:
            return pod
        return replace(pod, demand=expected_demand(pod.demand, use), is_learned=use is not None)

    def expect(self, uses: Mapping[str, Use]) -> None:
        """Take in each workload's learned use.

        Knowing more of a running pod moves no load, so the ledger gets no entry.
        """
        before, self.uses = self.uses, uses
        changed = before.keys() ^ uses.keys()
        changed.update(w for w in before.keys() & uses.keys() if before[w][:2] != uses[w][:2])
        for pod in [pod for pod in self._pods.values() if pod.workload in changed]:
            self._remove(pod)
            self._add(self.expected(pod), pod.node or "")

    def used(self, uid: str) -> Demand:
        """What would leave its node with the pod."""
        pod = self._pods.get(uid)
        if pod is None or pod.node is None:
            return NO_DEMAND
        if pod.started_at is None:
            return pod.demand
        return self.used_on(pod.node)(pod)

    def used_on(self, node: str) -> Callable[[PodInfo], Demand]:
        """The same for any pod of the node, at the cost of one pass over them."""
        load = self.nodes[node]
        return really_used(load.pods.values(), load.changes, self._measure(node))

    def observe(self, pod: PodInfo, now: float) -> None:
        """Take in what the watch says of a pod."""
        if (node := pod.node) is None:
            return
        before, pod = self._pods.get(pod.uid), self.expected(pod)
        self._assumed_until.pop(pod.uid, None)
        if before and before.started_at is not None:
            # A container that restarts is no new load.
            pod = replace(pod, started_at=before.started_at)
            change = Change(pod.demand - before.demand, now)
        else:
            if before and pod.started_at is not None:
                # A kubelet whose clock is behind would date the start too early.
                pod = replace(pod, started_at=now)
            change = Change(NO_DEMAND if pod.started_at is None else pod.demand, pod.started_at)
        if pod == before:
            return
        if before:
            self._remove(before)
        self._add(pod, node)
        if change.demand != NO_DEMAND:
            self.nodes[node].changes.append(change)
        if before and before.node and before.node != node:
            self._moved(before.node, -before.demand)
            before = None
        if not before or before.demand != pod.demand:
            self._moved(node, pod.demand - (before.demand if before else NO_DEMAND))

    def forget(self, uid: str, now: float) -> None:
        """Remove a pod that is gone, and enter its load in the ledger as leaving."""
        self._assumed_until.pop(uid, None)
        if (pod := self._pods.get(uid)) and pod.node:
            leaving = -self.used(uid)
            self._remove(pod)
            if pod.started_at is not None:
                self.nodes[pod.node].changes.append(Change(leaving, now))
            self._moved(pod.node, leaving)

    def assume(self, pod: PodInfo, node: str, now: float) -> None:
        """Count the pod on the node before it is bound, as the next pod may not wait for that."""
        self.retract(pod.uid, now)
        if pod.uid not in self._pods:
            self._assumed_until[pod.uid] = now + ASSUMPTION_SECONDS
            pod = replace(self.expected(pod), node=node, started_at=None)
            self._add(pod, node)
            self._moved(node, pod.demand)

    def retract(self, uid: str, now: float) -> None:
        """Take back an assumption, if there is one."""
        if uid in self._assumed_until:
            self.forget(uid, now)

    def expire_assumptions(self, now: float) -> None:
        """Drop the assumptions that no binding confirmed."""
        # The oldest come first. One from the future was made before the clock was set back.
        oldest = self._assumed_until.items()
        lapsed = takewhile(lambda each: not now < each[1] <= now + ASSUMPTION_SECONDS, oldest)
        for uid, _ in list(lapsed):
            self.forget(uid, now)

    def fade(self, node: str, seen_until: float, lag_seconds: float) -> NodeLoad:
        """The node's load, rid of the changes that its readings show."""
        load = self.nodes.get(node) or NodeLoad()
        load.changes = [
            each for each in load.changes if not each.has_faded(seen_until, lag_seconds)
        ]
        if not load.pods and not load.changes:
            self.nodes.pop(node, None)
        return load

    def _add(self, pod: PodInfo, node: str) -> None:
        load = self.nodes.setdefault(node, NodeLoad())
        self._pods[pod.uid] = load.pods[pod.uid] = pod
        load.demand += pod.demand
        self._touched(node)
        self.index.count(pod, 1)

    def _remove(self, pod: PodInfo) -> None:
        load = self.nodes[pod.node or ""]
        del self._pods[pod.uid], load.pods[pod.uid]
        load.demand = load.demand - pod.demand if load.pods else NO_DEMAND
        self._touched(pod.node or "")
        self.index.count(pod, -1)
