"""What a pod costs in work and memory must not grow with pods that have no bearing on it."""

import pytest

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.scheduling import pod_index
from coldaisle_cluster.state.scheduling.cache import SchedulerCache
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_cluster.state.scheduling.node_table import NodeTable
from tests.builders import NOW
from tests.cluster.test_fit import APART, store_with
from tests.operator.rebalancing.builders import pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

# A selector, and the namespace of a hundred pods that it does not select.
BYSTANDERS = {
    "no label is named": ({"matchExpressions": [{"key": "app", "operator": "Exists"}]}, "other"),
    "a label is common elsewhere": ({"matchLabels": {"role": "server"}}, "other"),
    "one of its labels is common": ({"matchLabels": {"app": "db", "role": "server"}}, "default"),
    "there is no selector": (None, "default"),
}


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or function(*args))
    return calls


@pytest.mark.parametrize(("selector", "namespace"), BYSTANDERS.values(), ids=BYSTANDERS)
def test_the_fit_check_looks_only_at_pods_that_may_be_selected(selector, namespace, monkeypatch):
    store = store_with({}, {"metadata": {"labels": {"app": "db", "role": "server"}}})
    for number in range(100):
        labels = {"app": "set", "index": str(number), "role": "server"}
        store.put_pod(
            pod(f"set-{number}", "b", 0, metadata={"namespace": namespace, "labels": labels})
        )
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}
    new = PodInfo.of(pod("web-1", None, affinity={"podAntiAffinity": {REQUIRED: [term]}}), NOW)
    cache, tried = store.scheduler_cache(), count_calls(monkeypatch, SchedulerCache, "covers")
    matched = count_calls(monkeypatch, pod_index, "selects")

    assert check_fit(cache, new).passed["pod anti-affinity"].tolist() == [selector is None, True]
    assert len(tried) + len(matched) <= 2


def test_placement_leaves_required_anti_affinity_to_the_scheduler(monkeypatch):
    store = store_with({}, {"affinity": APART})
    counted = count_calls(monkeypatch, NodeTable, "count")

    store.to_place(PodInfo.of(pod("web-1", None), NOW), ["a", "b"])

    assert not counted


def test_the_pods_of_a_daemon_set_share_what_is_not_about_their_node():
    def agent(node):
        on_it = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [on_it]}}}
        spec = {"affinity": affinity, "tolerations": [{"key": "k", "operator": "Exists"}]}
        return PodInfo.of(pod(f"agent-{node}", node, kind="DaemonSet", **spec), NOW)

    first, second = agent("a"), agent("b")

    assert first.needs != second.needs
    assert first.needs.tolerations is second.needs.tolerations
    assert first.needs.requests is second.needs.requests
    assert first.demand is second.demand
