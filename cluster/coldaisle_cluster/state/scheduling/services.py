"""The Services' selectors. kube-scheduler spreads the pods behind a Service as one workload."""

from collections import defaultdict

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.selectors import Labels, Selector, equal_to


class Services:
    def __init__(self) -> None:
        self._selectors: dict[str, dict[str, Labels]] = defaultdict(dict)
        """By namespace and UID."""
        self._namespaces: dict[str, str] = {}

    def watch(self) -> Watch:
        return Watch("/api/v1/services", self.put, self.drop, "uid")

    def put(self, item: Json) -> None:
        uid, namespace = item["metadata"]["uid"], item["metadata"]["namespace"]
        self.drop(uid)
        if selector := item["spec"].get("selector"):
            self._namespaces[uid], self._selectors[namespace][uid] = namespace, selector

    def drop(self, uid: str) -> None:
        if namespace := self._namespaces.pop(uid, None):
            del self._selectors[namespace][uid]
            if not self._selectors[namespace]:
                del self._selectors[namespace]

    def selector_of(self, pod: PodInfo) -> Selector:
        """The joint selector of all the Services that select the pod. None if there are none."""
        labels, merged = dict(pod.labels).items(), dict[str, str]()
        for selector in self._selectors.get(pod.namespace, {}).values():
            if selector.items() <= labels:
                merged |= selector
        return equal_to(merged) or None
