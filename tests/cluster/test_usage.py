"""Learned use in the store, and what leaves a node with a pod."""

import pytest

from coldaisle_cluster.objects.annotations import read_annotations
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.quantities import requested_gpus
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_cluster.state.usage import STALE_SECONDS, UsageTable, Use
from coldaisle_models.state.demand import Demand
from tests.builders import NOW, node_object, owned_pod, telemetry_object

LONG_AGO = NOW - 9000


def table(**cores):
    uses = {f"shop/StatefulSet/{name}": Use(busy, None, int(NOW)) for name, busy in cores.items()}
    return UsageTable(checked_at=NOW, workloads=uses)


@pytest.fixture
def store():
    store = ClusterStore(lambda: NOW)
    store.put_node(node_object("a"))
    store.put_telemetry(telemetry_object("a"))
    return store


def cores(store):
    """Busy and requested."""
    state = store.states()["default"]
    return pytest.approx((state.utilization[0] * 10, state.requested[0] * 10))


@pytest.mark.parametrize(
    ("kind", "owner", "revision", "workload"),
    [
        ("ReplicaSet", "web-5d9c7b6f4", "5d9c7b6f4", "shop/Deployment/web"),
        ("ReplicaSet", "web-2", None, "shop/ReplicaSet/web-2"),
        ("Job", "report-29876543", None, "shop/CronJob/report"),
        ("Job", "migrate-42", None, "shop/Job/migrate-42"),
        ("RayCluster", "train", None, "shop/RayCluster/train/2"),
    ],
)
def test_a_workload_outlives_its_rollouts_and_runs(kind, owner, revision, workload):
    pod = owned_pod("p", owner, "2", kind=kind)
    pod["metadata"]["labels"] = {"pod-template-hash": revision} if revision else {}
    assert PodInfo.of(pod, NOW).workload == workload


@pytest.mark.parametrize(
    ("owner", "cpu", "expected"),
    [
        pytest.param("light", "4", (0.5, 4), id="uses less"),
        pytest.param("heavy", "1", (3, 1), id="uses more"),
        pytest.param("heavy", None, (3, 0.1), id="requests nothing"),
        pytest.param("unknown", "4", (4, 4), id="not learned"),
    ],
)
@pytest.mark.parametrize("learned_first", [True, False])
def test_a_pending_pod_counts_as_what_its_workload_uses(store, owner, cpu, expected, learned_first):
    if learned_first:
        store.put_usage(table(light=0.5, heavy=3))
    store.put_pod(owned_pod("p", owner, cpu, "a"))
    if not learned_first:
        store.put_usage(table(light=0.5, heavy=3))
    assert cores(store) == expected


def test_learning_about_a_running_pod_moves_no_load(store):
    pod = owned_pod("p", "db", "4", "a", LONG_AGO)
    store.put_telemetry(telemetry_object("a", cpu=0.1))
    store.put_pod(pod)
    store.put_usage(table(db=1))
    store.put_pod(pod)
    assert cores(store) == (1, 4)


def test_a_table_that_goes_stale_is_ignored(store):
    store.put_usage(table(db=1))
    store.put_pod(owned_pod("p", "db", "4", "a"))
    store.clock = lambda: NOW + STALE_SECONDS + 1
    assert cores(store) == (4, 4)
    store.put_usage(table(db=1))
    assert cores(store) == (4, 4)


@pytest.mark.parametrize(
    ("learned", "measured", "started_at", "left"),
    [
        pytest.param({}, 2, LONG_AGO, 1, id="by requests, a share of what is measured"),
        pytest.param({}, 9, LONG_AGO, 5, id="never more than expected"),
        pytest.param({"going": 1}, 5, LONG_AGO, 4, id="its learned use"),
        pytest.param({"going": 6}, 7, LONG_AGO, 1, id="learned use over its request"),
        pytest.param({"staying": 3}, 4, LONG_AGO, 3, id="what the learned neighbour leaves"),
        pytest.param({}, 1, NOW, 1, id="all that the ledger added for it"),
    ],
)
def test_a_departure_takes_what_the_pod_used(store, learned, measured, started_at, left):
    store.put_usage(table(**learned))
    store.put_telemetry(telemetry_object("a", cpu=measured / 10))
    store.put_pod(owned_pod("staying", "staying", "4", "a", LONG_AGO))
    store.put_pod(owned_pod("going", "going", "4", "a", started_at))
    store.refresh()
    store.drop_pod("going")
    assert store.fleet().zones[0].utilization[0] * 10 == pytest.approx(left)
    assert cores(store) == (left, 4)


def test_pods_that_leave_together_share_one_reading(store):
    store.put_telemetry(telemetry_object("a", cpu=0.3))
    for name in "pqr":
        store.put_pod(owned_pod(name, "db", "3", "a", LONG_AGO))
    store.drop_pod("p")
    store.drop_pod("q")
    assert cores(store) == (1, 3)


def test_learned_gpu_use_is_a_share_of_the_pods_gpus(store):
    store.put_usage(UsageTable(checked_at=NOW, workloads={"shop/StatefulSet/ai": (None, 0.25, 0)}))
    store.put_pod(owned_pod("p", "ai", "1", "a", gpus=2))
    assert store.occupancy.get("p").demand == Demand(1, 1, 2, 0.5, pods=1)


@pytest.mark.parametrize(
    "text",
    [
        '{"formatVersion": 2, "checkedAt": 0, "workloads": {}}',
        '{"checkedAt": 0, "workloads": {"w": [-1, null, 0]}}',
        '{"checkedAt": 0, "workloads": {"w": [1, 42, 0]}}',
    ],
)
def test_a_foreign_table_is_refused(text):
    with pytest.raises(ValueError, match="UsageTable"):
        UsageTable.model_validate_json(text)


@pytest.mark.parametrize(
    ("capacity", "labels", "expected"),
    [
        pytest.param({}, {}, (None, 1), id="none"),
        pytest.param({"amd.com/gpu": "8"}, {}, (8, 1), id="whole"),
        pytest.param({"nvidia.com/gpu": "8"}, {"gpu.replicas": "4"}, (2, 4), id="time-sliced"),
        pytest.param(
            {"nvidia.com/gpu": "14"},
            {"mig.strategy": "single", "gpu.slices.gi": "1"},
            (2, 7),
            id="MIG as GPUs",
        ),
        pytest.param(
            {"nvidia.com/gpu": "1", "nvidia.com/mig-3g.40gb": "1", "nvidia.com/mig-2g.20gb": "2"},
            {"mig.strategy": "mixed"},
            (2, 1),
            id="MIG by profile",
        ),
    ],
)
def test_a_node_has_its_physical_gpus(capacity, labels, expected):
    node = node_object("a")
    node["status"]["capacity"] |= capacity
    node["metadata"]["labels"] = {f"nvidia.com/{key}": value for key, value in labels.items()}
    location = read_annotations(node).location
    assert (location.gpus, location.shares_per_gpu) == pytest.approx(expected)


def test_a_pods_gpus_come_from_limits_or_requests():
    containers = [
        {"resources": {"limits": {"nvidia.com/gpu": "2"}, "requests": {"nvidia.com/gpu": "2"}}},
        {"resources": {"requests": {"nvidia.com/mig-1g.10gb": "7"}}},
    ]
    spec = {"containers": containers, "initContainers": containers[:1]}
    assert requested_gpus({"spec": spec}) == 3
