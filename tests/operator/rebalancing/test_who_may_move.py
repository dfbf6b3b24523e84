import pytest

from coldaisle_cluster.objects.evictable import can_migrate, objections
from coldaisle_cluster.objects.selectors import label_selector
from coldaisle_cluster.state.scheduling.volumes import Volume, Volumes
from coldaisle_operator.rebalancing.recommend import blocked_pods
from coldaisle_operator.rebalancing.records import Budget
from tests.builders import NOW
from tests.operator.rebalancing.builders import (
    Cluster,
    names,
    nodes,
    pair,
    pod,
    requesting,
    workloads,
)

OPT_IN = {"coldaisle.dev/evict": "true"}


def annotated(annotations):
    return {"metadata": {"annotations": annotations}}


def opted_in(fields):
    annotations = OPT_IN | fields.get("metadata", {}).get("annotations", {})
    return fields | {"metadata": fields.get("metadata", {}) | {"annotations": annotations}}


def obstacles(plan):
    return {each.reason for each in plan.obstacles}


def budget(allowed, name="budget", namespace="default", **labels):
    return Budget(namespace, name, label_selector({"matchLabels": labels}), allowed)


NEVER = [
    ("OtherScheduler", {"scheduler": "default-scheduler"}),
    ("NoController", {"kind": None}),
    ("DaemonSet", {"kind": "DaemonSet"}),
    ("MirrorPod", {"kind": "Node"} | annotated({"kubernetes.io/config.mirror": "x"})),
    ("Critical", {"priority": 2_000_000_000}),
    ("OptedOut", annotated({"coldaisle.dev/evict": "false"})),
    ("OptedOut", annotated({"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""})),
    ("OptedOut", annotated({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"})),
    ("OptedOut", annotated({"karpenter.sh/do-not-disrupt": "true"})),
    ("OptedOut", annotated({"karpenter.sh/do-not-disrupt": "24h30m"})),
    ("OptedOut", annotated({"karpenter.sh/do-not-disrupt": "2 hours"})),
    ("NotReady", {"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}}),
    (
        "NamesItsNode",
        {"metadata": {"managedFields": [{"fieldsV1": {"f:spec": {"f:nodeName": {}}}}]}},
    ),
    ("UnknownConstraint", {"resourceClaims": [{"name": "device"}]}),
    ("UnknownConstraint", {"volumes": [{"name": "disk", "iscsi": {}}]}),
]
UNLESS_OPTED_IN = [
    ("Job", {"kind": "Job"}),
    ("UnknownController", {"kind": "Workflow"}),
    ("GPU", requesting({"nvidia.com/mig-1g.5gb": "1"})),
    ("GPU", requesting({"amd.com/gpu": "1"})),
    ("LocalStorage", {"volumes": [{"name": "scratch", "emptyDir": {}}]}),
    ("LocalStorage", {"volumes": [{"name": "host", "hostPath": {"path": "/data"}}]}),
]


@pytest.mark.parametrize(("reason", "fields"), NEVER)
def test_some_pods_never_move_even_if_they_opt_in(reason, fields):
    assert objections(pod("web", **opted_in(fields)), NOW) == (reason,)
    assert names(Cluster(pair("web", **opted_in(fields))).plan()) == []


@pytest.mark.parametrize(("reason", "fields"), UNLESS_OPTED_IN)
def test_some_pods_move_only_if_they_opt_in(reason, fields):
    assert objections(pod("web", **fields), NOW) == (reason,)
    assert objections(pod("web", **opted_in(fields)), NOW) == ()


def test_karpenters_protection_ends_when_its_duration_has_passed():
    protected = pod("web", since=NOW - 5000, **annotated({"karpenter.sh/do-not-disrupt": "1.5h"}))
    assert [objections(protected, at) for at in (NOW, NOW + 400)] == [("OptedOut",), ()]


def test_every_reason_is_collected():
    assert objections(pod("web", kind="Job", scheduler="other"), NOW) == ("OtherScheduler", "Job")


def test_a_replica_of_a_plain_deployment_moves_away_from_its_sibling():
    (move,) = Cluster([pod("web-1"), pod("web-2", "b")]).plan().next_batch
    assert (move.pod, move.source, move.destination) == ("web-1", "a", "c")


@pytest.mark.parametrize("key", ["coldaisle.dev/evict", "descheduler.alpha.kubernetes.io/evict"])
def test_a_single_replica_moves_only_if_it_opts_in(key):
    plan = Cluster([pod("alone"), pod("willing", **annotated({key: "true"}))]).plan()
    assert (names(plan), obstacles(plan)) == (["willing"], {"SingleReplica"})


def test_a_pod_that_the_readings_do_not_show_yet_stays():
    plan = Cluster(pair("web", since=NOW - 600)).plan()
    assert (names(plan), obstacles(plan)) == ([], {"TooYoung"})


def test_a_virtual_machine_moves_only_if_it_can_migrate_whatever_its_own_budget_says():
    launcher = {"kind": "VirtualMachineInstance", "volumes": [{"name": "x", "emptyDir": {}}]}
    cluster = Cluster([pod("free", **launcher), pod("tied", **opted_in(launcher))])
    plan = cluster.plan(migratable={"free"}, budgets=[budget(0, app="free")])
    assert (names(plan), obstacles(plan)) == (["free"], {"CannotMigrate"})


@pytest.mark.parametrize(
    ("strategy", "migratable", "expected"),
    [
        ("LiveMigrate", "True", True),
        ("LiveMigrateIfPossible", "True", True),
        ("LiveMigrateIfPossible", "False", False),
        ("None", "True", False),
        (None, "True", False),
    ],
)
def test_a_machine_can_migrate_only_if_an_eviction_would_not_stop_it(
    strategy, migratable, expected
):
    status = {"conditions": [{"type": "LiveMigratable", "status": migratable}]}
    assert can_migrate({"spec": {"evictionStrategy": strategy}, "status": status}) == expected


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (None, "UnknownConstraint"),
        ({"accessModes": ["ReadWriteOnce"]}, "SharedVolume"),
        ({"accessModes": ["ReadWriteMany"], "hostPath": {}}, "LocalStorage"),
        ({"accessModes": ["ReadWriteMany"]}, None),
    ],
)
def test_a_claim_holds_its_pod_unless_the_volume_can_follow(spec, reason):
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    volumes = {"default/data": Volume.of({"metadata": {}, "spec": spec})} if spec else {}
    plan = Cluster(pair("web", volumes=[claim])).plan(volumes=Volumes(volumes))
    assert (names(plan), obstacles(plan)) == (([], {reason}) if reason else (["web-1"], set()))


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [
        pytest.param([], 3, id="none"),
        pytest.param([budget(2)], 2, id="one over all workloads"),
        pytest.param([budget(0, app="web")], 2, id="one is spent"),
        pytest.param([budget(0, namespace="other")], 3, id="another namespace"),
        pytest.param([budget(9), budget(9, "second", app="web")], 2, id="two select a pod"),
    ],
)
def test_a_batch_stays_within_the_disruption_budgets(budgets, expected):
    cluster = Cluster([*pair("web"), *pair("api"), *pair("db")])
    assert len(cluster.plan(budgets=budgets).next_batch) == expected


def test_a_budget_whose_status_is_behind_its_spec_allows_nothing():
    metadata = {"namespace": "default", "name": "budget", "generation": 2}
    status = {"observedGeneration": 1, "disruptionsAllowed": 5}
    assert Budget.of({"metadata": metadata, "spec": {}, "status": status}).allowed == 0


def test_a_batch_is_small_and_has_one_pod_of_an_owner():
    plan = Cluster([pod(f"app{n // 2}-{n}", cores=0.5) for n in range(14)]).plan()
    assert len({move.owner_uid for move in plan.next_batch}) == len(plan.next_batch) == 5
    assert plan.moves == 14


def test_an_owner_that_is_short_of_a_ready_pod_loses_no_other():
    starting = pod("web-3", "d") | {"status": {"phase": "Pending"}}
    assert names(Cluster([*pair("web"), starting]).plan()) == []


def test_a_place_is_not_promised_twice():
    room = nodes(b={"allocatable": {"pods": "1"}}, c={"allocatable": {"pods": "0"}})
    pods = [pod(f"{app}-{n}") for app in ("web", "api") for n in (1, 2)]
    plan = Cluster([*pods, pod("full", "d", 9, kind=None)], node_records=room).plan()
    assert [move.destination for move in plan.next_batch] == ["b"]


def test_node_power_hears_of_the_pods_that_a_budget_blocks_but_not_of_young_ones():
    cluster = Cluster([*pair("db"), *pair("web"), *pair("new", since=NOW)])
    counted = workloads(cluster.pods, budgets=[budget(0, app="db")])
    blocked = blocked_pods(cluster.snapshot, counted, cluster.state)
    assert blocked == {each["metadata"]["uid"] for each in pair("db")}
