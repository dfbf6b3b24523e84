"""Sees the pods of every scheduler being bound, and tells of each in metrics and Events.

Pods that already ran at the start are not compared. Events wait in a bounded queue with one place
for each owner, so the rest of a burst shows only in the metrics.
"""

from collections.abc import Callable

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.process.metrics import start_at_zero
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_extender.events import Outbox, pod_event
from coldaisle_extender.metrics import SHADOW_OUTCOMES, Metrics
from coldaisle_extender.shadow.comparison import compare

EVENT_REASON = "ColdaisleShadow"
EVENT_PAUSE_SECONDS = 1.0
MAX_COMPARISONS_PER_SECOND = 20
_EVENT_PREFIX = "coldaisle-shadow"


class Shadow:
    """A listener to the pod watch that compares each new binding.

    It must hear of each pod before the store does, while the fleet is still without it.
    """

    def __init__(
        self, store: ClusterStore, is_informed: Callable[[], bool], metrics: Metrics
    ) -> None:
        self.outbox = Outbox()
        self._store, self._is_informed = store, is_informed
        self._pending: set[str] = set()
        self._second = self._compared_this_second = 0
        self._pods, self._watts = metrics.shadow_pods, metrics.shadow_watts
        start_at_zero(self._pods, SHADOW_OUTCOMES)
        start_at_zero(self._watts, ("actual", "chosen"))

    def put_pod(self, item: Json) -> None:
        uid, node = item["metadata"]["uid"], item["spec"].get("nodeName")
        if not node:
            self._pending.add(uid)
        elif uid in self._pending:
            self._pending.remove(uid)
            self._pods.labels(self._record(PodInfo.of(item), node)).inc()

    def drop_pod(self, uid: str) -> None:
        self._pending.discard(uid)

    def _record(self, pod: PodInfo, node: str) -> str:
        # The store has no volumes or devices, so it cannot tell where such a pod could have gone.
        if not pod.is_workload or pod.claims or pod.has_device_claims:
            return "not_comparable"
        if not self._is_informed() or not self._may_compare():
            return "skipped"
        fleet = self._store.fleet()
        feasible = check_fit(self._store.scheduler_cache(), pod).nodes
        others = [each for each in feasible if each != node]
        if not others or node not in fleet.numbers:
            return "not_comparable"
        nodes = [node, *others]
        comparison = compare(fleet, self._store.to_place(pod, nodes), nodes)
        self._watts.labels("actual").inc(max(comparison.actual_watts, 0.0))
        self._watts.labels("chosen").inc(max(comparison.chosen_watts, 0.0))
        if comparison.chosen != node:
            event = pod_event(
                pod, _EVENT_PREFIX, EVENT_REASON, str(comparison), self._store.clock()
            )
            # By owner, so that one large Deployment does not crowd out the rest.
            self.outbox.put(pod.owner or pod.uid, event)
        return comparison.outcome

    def _may_compare(self) -> bool:
        """A burst must not hold the watch back, or later pods would be judged on old news."""
        if (second := int(self._store.clock())) != self._second:
            self._second, self._compared_this_second = second, 0
        self._compared_this_second += 1
        return self._compared_this_second <= MAX_COMPARISONS_PER_SECOND
