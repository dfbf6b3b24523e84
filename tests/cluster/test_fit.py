"""The fit check on the live store. tests/operator/rebalancing has each filter's finer points."""

import pytest

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_lab.cluster import objects
from tests.builders import NOW, locations
from tests.operator.rebalancing.builders import pod, requesting

APART = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {
                "topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": {"app": "web"}},
            }
        ]
    }
}
PORT = requesting({"cpu": "1"}, ports=[{"hostPort": 80}])

# The reason, the spec of node a, that of a pod on it, and that of the new pod.
REFUSALS = [
    ("cordoned", {"unschedulable": True}, {}, {}),
    ("untolerated taint", {"taints": [{"key": "k", "effect": "NoSchedule"}]}, {}, {}),
    ("node affinity or selector", {}, {}, {"nodeSelector": {"kubernetes.io/hostname": "b"}}),
    ("insufficient cpu", {}, {"cores": 9.5}, {}),
    ("host port in use", {}, PORT, PORT),
    ("pod anti-affinity", {}, {"affinity": APART}, {}),
]


def store_with(spec, other):
    store = ClusterStore(lambda: NOW)
    first, second = map(objects.node, locations("ab"))
    store.put_node(first | {"spec": spec})
    store.put_node(second)
    store.put_pod(pod("db-1", **other))
    return store


@pytest.mark.parametrize(("reason", "node", "other", "new"), REFUSALS)
def test_a_refusal_has_its_reason(reason, node, other, new):
    cache = store_with(node, other).scheduler_cache()
    fit = check_fit(cache, PodInfo.of(pod("web-1", None, **new), NOW))

    assert (fit.nodes, fit.reason("a"), fit.reason("b")) == (["b"], reason, None)


def test_room_comes_back_when_a_pod_goes():
    store, new = store_with({}, {"cores": 9.5}), PodInfo.of(pod("web-1", None), NOW)
    assert check_fit(store.scheduler_cache(), new).nodes == ["b"]

    store.drop_pod("db-1")
    assert check_fit(store.scheduler_cache(), new).nodes == ["a", "b"]
