"""No pod is evicted toward a node on which placement's rules would have to yield."""

import pytest

from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.state.scheduling.services import Services
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_lab.cluster import objects
from coldaisle_models.hall.readings import Reading
from coldaisle_operator.rebalancing.holds import Snapshot
from coldaisle_operator.rebalancing.recommend import recommend, running_pods
from tests.builders import NOW, locations, model
from tests.operator.rebalancing.builders import Cluster, pod, workloads

WAIVED = {"annotations": {"coldaisle.dev/spread": "false"}}
OPTED_IN = {"annotations": {"coldaisle.dev/evict": "true"}}
ZONE = Cluster([]).zone


def destinations(pods, racks=None, rooms=None, full="", **fields):
    """On nodes a, b and c, of which a draws twice as much. The `full` ones take no other pod."""
    places, store, records = locations("abc", **racks or {}), ClusterStore(lambda: NOW), {}
    store.use_model("default", model(places, busy_watts={"a": 800}))
    readings = dict.fromkeys("abc", Reading(NOW, 20.0))
    for place in places:
        item = objects.node(place, rooms and {"topology.kubernetes.io/zone": rooms[place.node]})
        item["spec"] = {"taints": [{"key": "full", "effect": "NoSchedule"}] * (place.node in full)}
        store.put_node(item)
        store.put_reading(place.node, readings[place.node])
        records[place.node] = NodeInfo.of(item)
    for each in pods:
        store.put_pod(each)
    state = store.states()["default"]
    snapshot = Snapshot(store.fleet(), {"default": ZONE}, records, readings, True, NOW)
    plan = recommend(
        snapshot, workloads(pods, records, **fields), state, running_pods(store, state)
    )
    return "".join(move.destination for move in plan.next_batch)


def web(nodes, **fields):
    return [pod(f"web-{n}", node, **fields) for n, node in enumerate(nodes)]


CASES = {
    "a free node": ("c", web("ab"), {}),
    "only its sibling's node": ("", web("ab"), {"full": "c"}),
    "even where it cannot come back": ("", web("ab"), {"full": "ac"}),
    "it waives the rules": ("b", web("ab", metadata=WAIVED), {"full": "c"}),
    "only its sibling's rack": ("", web("ab"), {"racks": {"c": "b"}, "full": "a"}),
    "all in one rack anyway": ("c", web("ab"), {"racks": dict.fromkeys("abc", "r")}),
    "only its sibling's room": ("", web("ab"), {"rooms": {"a": "1", "b": "2", "c": "2"}}),
    "its room has no other node": (
        "",
        web("ab"),
        {"rooms": {"a": "1", "b": "2", "c": "2"}, "full": "a"},
    ),
    "its own room": ("c", web("ab"), {"rooms": {"a": "1", "b": "2", "c": "1"}}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_move_leaves_a_workload_no_less_spread_out(case):
    expected, pods, fields = CASES[case]
    assert destinations(pods, **fields) == expected


def test_a_jobs_pods_are_kept_apart_only_behind_a_service():
    pods, services = web("ab", kind="Job", metadata=OPTED_IN), Services()
    assert destinations(pods, full="c") == "b"
    metadata = {"uid": "web", "namespace": "default"}
    services.put({"metadata": metadata, "spec": {"selector": {"app": "web"}}})
    assert destinations(pods, full="c", services=services) == ""


@pytest.mark.parametrize(("memory", "expected"), [("900Gi", "c"), ("1000Gi", "")])
def test_a_move_leaves_room_for_a_daemon_set(memory, expected):
    container = {"name": "work", "resources": {"requests": {"cpu": "5", "memory": memory}}}
    assert destinations(web("ab", containers=[container]), full="a") == expected
