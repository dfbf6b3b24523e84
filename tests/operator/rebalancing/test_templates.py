"""A replacement is sized and constrained by its owner's template, and must pass admission."""

import pytest

from coldaisle_operator.rebalancing.replacement.admission import Admission
from coldaisle_operator.rebalancing.replacement.owners import Owner, index_owners
from coldaisle_operator.rebalancing.replacement.templates import Templates
from tests.builders import NOW, timestamp
from tests.operator.rebalancing.builders import Cluster, nodes, owner_of, pair, pod, requesting
from tests.operator.rebalancing.test_feasibility import (
    PREFERRED,
    REQUIRED,
    apart,
    expression,
    on_nodes,
)

RESIZED = {"metadata": {"managedFields": [{"subresource": "resize"}]}}
TOLERANT = {"tolerations": [{"key": "team", "operator": "Exists"}]}
TAINTED = nodes(**{name: {"taints": [{"key": "team", "effect": "NoSchedule"}]} for name in "bcd"})
OPT_IN = {"annotations": {"coldaisle.dev/evict": "true"}}
SECURITY = "pod-security.kubernetes.io/enforce"


def plan(running=None, template=None, owner=None, others=(), records=None, **admission):
    """For web-1 on a and web-2 on d. `owner` changes the controller's other parts."""
    pods = pair("web", **running or {})
    item = owner_of(pods[0], **template or {})
    for part, changes in (owner or {}).items():
        item[part] |= changes
    kind = (running or {}).get("kind", "ReplicaSet")
    templates = Templates({"web": Owner.of(kind, item)}, Admission(**admission))
    return Cluster([*pods, *others], node_records=records).plan(templates.record)


def outcome(plan):
    """Where web-1 would go, or else why not."""
    found = [move.destination for move in plan.next_batch]
    of_others = ("NoController", "SingleReplica")
    return " ".join(found or [e.reason for e in plan.obstacles if e.reason not in of_others])


def containers(**cpus):
    return {
        "containers": [
            {"name": name, "resources": {"requests": {"cpu": cpu} if cpu else {}}}
            for name, cpu in cpus.items()
        ]
    }


def quota(hard, used, **spec):
    item = {"metadata": {"name": "q"}, "spec": {"hard": hard, **spec}, "status": {"used": used}}
    return {"quotas": {"default": [item]}}


def limit_range(type_="Container", **bounds):
    return {"limit_ranges": {"default": [{"spec": {"limits": [{"type": type_, **bounds}]}}]}}


def namespace(labels=None, **metadata):
    return {"namespaces": {"default": {"labels": labels, **metadata}}}


def secured(at):
    fields = {"f:metadata": {"f:labels": {f"f:{SECURITY}": {}}}}
    entry = {"time": timestamp(at), "fieldsV1": fields}
    return namespace({SECURITY: "restricted"}, managedFields=[entry])


def job(**spec):
    return {"running": {"kind": "Job", "metadata": OPT_IN}, "owner": {"spec": spec}}


def stateful(pods, current, update, strategy="RollingUpdate"):
    labels = {"app": "web", "controller-revision-hash": pods}
    return {
        "running": {"kind": "StatefulSet", "metadata": {"labels": labels}},
        "owner": {
            "spec": {"updateStrategy": {"type": strategy}},
            "status": {"currentRevision": current, "updateRevision": update},
        },
    }


SEVEN_FREE = [pod(f"other{node}", node, 3, kind=None) for node in "bcd"]
IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
EDITED = {"managedFields": [{"fieldsV1": {"f:spec": {"f:tolerations": {}}}}]}
PREFERS_WEST = {"weight": 1, "preference": expression("number", "In", str(ord("a")))}
THRICE = {"maxLimitRequestRatio": {"memory": "3"}}
NO_CROSSING = quota({"pods": "0"}, {"pods": "0"}, scopes=["CrossNamespacePodAffinity"])
ANYWHERE = {"labelSelector": {"matchLabels": {"app": "db"}}, "namespaceSelector": {}}
CROSSING = {"affinity": {"podAntiAffinity": {REQUIRED: [ANYWHERE | {"topologyKey": "half"}]}}}

CASES = {
    "nothing differs": ("b", {}),
    "shrunk in place": (
        "",
        {"running": RESIZED, "template": containers(work="8"), "others": SEVEN_FREE},
    ),
    "shrunk in place, with room for its first size": (
        "b",
        {"running": RESIZED, "template": containers(work="1100m"), "others": SEVEN_FREE},
    ),
    "more memory": ("", {"template": requesting({"memory": "2Ti"}, name="work")}),
    "a limit that implies a request": (
        "",
        {"template": {"containers": [{"name": "work", "resources": {"limits": {"cpu": "11"}}}]}},
    ),
    "a new init container": (
        "",
        {"template": {"initContainers": containers(i="11")["containers"]}},
    ),
    "pod-level requests": ("", {"template": {"resources": {"requests": {"cpu": "11"}}}}),
    "an injected sidecar comes on top": (
        "",
        {"running": containers(work="1", mesh="2"), "template": containers(work="9")},
    ),
    "an injected sidecar was resized": (
        "UnknownTemplate",
        {"running": RESIZED | containers(work="1", mesh="1"), "template": containers(work="1")},
    ),
    "a boost at its start was undone": ("UnknownTemplate", {"running": RESIZED}),
    "a new selector": ("c", {"template": {"nodeSelector": {"half": "east"}}}),
    "a selector for its own node": ("", {"template": {"nodeSelector": {"number": "97"}}}),
    "a selector that admission added": (
        "c",
        {"running": {"nodeSelector": {"half": "east"}}, "template": {"nodeSelector": None}},
    ),
    "a selector that admission overrides": (
        "c",
        {
            "running": {"nodeSelector": {"half": "east"}},
            "template": {"nodeSelector": {"half": "west"}},
            "owner": {"metadata": {"generation": 1}},
        },
    ),
    "a new image": ("RollingOut", {"template": {"containers": [{"name": "work", "image": "v2"}]}}),
    "node affinity on both": (
        "c",
        {
            "running": on_nodes(expression("number", "In", "97", "99")),
            "template": on_nodes(expression("number", "In", "98", "99")),
        },
    ),
    "a new preference": (
        "",
        {"template": {"affinity": {"nodeAffinity": {PREFERRED: [PREFERS_WEST]}}}},
    ),
    "new anti-affinity": ("c", {"template": apart("db"), "others": [pod("db", kind=None)]}),
    "a toleration": ("b", {"running": TOLERANT, "records": TAINTED}),
    "a toleration was removed": (
        "",
        {"running": TOLERANT, "template": {"tolerations": []}, "records": TAINTED},
    ),
    "admission added a toleration": (
        "b",
        {
            "running": TOLERANT,
            "template": {"tolerations": []},
            "owner": {"metadata": {"generation": 1}},
            "records": TAINTED,
        },
    ),
    "a person added a toleration": (
        "",
        {
            "running": TOLERANT | {"metadata": EDITED},
            "template": {"tolerations": []},
            "owner": {"metadata": {"generation": 1}},
            "records": TAINTED,
        },
    ),
    "another scheduler": ("OtherScheduler", {"template": {"schedulerName": "default-scheduler"}}),
    "its namespace opts it in": (
        "b",
        {"template": {"schedulerName": "default-scheduler"}}
        | namespace({"coldaisle.dev/scheduling": "enabled"}),
    ),
    "a node's name": ("NamesItsNode", {"template": {"nodeName": "a"}}),
    "a gate": ("UnknownConstraint", {"template": {"schedulingGates": [{"name": "wait"}]}}),
    "a new claim": (
        "UnknownConstraint",
        {"template": {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "v"}}]}},
    ),
    "its owner is short of a pod": ("Scaling", {"owner": {"spec": {"replicas": 3}}}),
    "its owner has one too many": ("Scaling", {"owner": {"spec": {"replicas": 1}}}),
    "its owner has not seen a change": ("Scaling", {"owner": {"metadata": {"generation": 5}}}),
    "a settled StatefulSet": ("b", stateful("1", "1", "1")),
    "below a partition": ("RollingOut", stateful("1", "1", "2")),
    "a partition was raised over it": ("RollingOut", stateful("2", "1", "2")),
    "OnDelete would upgrade it": ("RollingOut", stateful("1", "1", "2", "OnDelete")),
    "OnDelete has upgraded it": ("b", stateful("2", "1", "2", "OnDelete")),
    "a Job with retries": ("b", job(backoffLimit=6)),
    "a Job that would fail": ("NoReplacement", job(backoffLimit=0)),
    "a Job that ignores it": ("b", job(backoffLimit=0, podFailurePolicy={"rules": [IGNORE]})),
    "a new default request": (
        "",
        {"running": containers(work="1", log=None)} | limit_range(defaultRequest={"cpu": "10"}),
    ),
    "under a minimum": ("NotAdmitted", limit_range(min={"cpu": "2"})),
    "no limit under a maximum": ("NotAdmitted", limit_range("Pod", max={"memory": "1Gi"})),
    "within a range": ("b", limit_range(max={"cpu": "2"}, default={"cpu": "2"})),
    "at the very ratio": (
        "b",
        limit_range(default={"memory": "900m"}, defaultRequest={"memory": "300m"}, **THRICE),
    ),
    "a range that is no quantity": ("NotAdmitted", limit_range(min={"cpu": "-1"})),
    "its account is gone": ("NotAdmitted", {"running": {"serviceAccountName": "web"}}),
    "its priority class is gone": ("NotAdmitted", {"running": {"priorityClassName": "high"}}),
    "its runtime class is gone": ("NotAdmitted", {"running": {"runtimeClassName": "kata"}}),
    "its runtime class has more overhead": (
        "",
        {
            "running": {"runtimeClassName": "kata"},
            "runtime_classes": {"kata": {"overhead": {"podFixed": {"cpu": "10"}}}},
        },
    ),
    "its runtime class selects nodes": (
        "c",
        {
            "running": {"runtimeClassName": "kata"},
            "runtime_classes": {"kata": {"scheduling": {"nodeSelector": {"half": "east"}}}},
        },
    ),
    "security was tightened since": ("NotAdmitted", secured(NOW - 60)),
    "security is as it was": ("b", secured(NOW - 100_000)),
    "a quota with room": ("b", quota({"cpu": "3"}, {"cpu": "2"})),
    "a full quota": ("Quota", quota({"requests.cpu": "2"}, {"requests.cpu": "2"})),
    "a full count of pods": ("Quota", quota({"pods": "2"}, {"pods": "2"})),
    "a quota with just enough room": ("b", quota({"cpu": "2300m"}, {"cpu": "1300m"})),
    "a ban on affinity across namespaces": ("b", {"running": apart("db")} | NO_CROSSING),
    "affinity that it bans": ("Quota", {"running": CROSSING} | NO_CROSSING),
    "a quota that is not counted yet": ("Quota", quota({"pods": "9"}, {})),
    "a quota that demands limits": ("Quota", quota({"limits.cpu": "9"}, {"limits.cpu": "0"})),
    "a full quota for others": ("b", quota({"pods": "0"}, {"pods": "0"}, scopes=["BestEffort"])),
    "a StatefulSet frees its quota first": (
        "b",
        stateful("1", "1", "1") | quota({"cpu": "2"}, {"cpu": "2"}),
    ),
    "but not one that was lowered": (
        "Quota",
        stateful("1", "1", "1") | quota({"cpu": "1"}, {"cpu": "2"}),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_pod_moves_only_where_its_replacement_would_run(case):
    expected, fields = CASES[case]
    assert outcome(plan(**fields)) == expected


@pytest.mark.parametrize(
    ("kind", "version", "metadata", "expected"),
    [
        ("ReplicaSet", "apps/v1", OPT_IN, "NoReplacement"),
        ("StatefulSet", "apps.kruise.io/v1beta1", {}, "UnknownTemplate"),
        ("CloneSet", "apps.kruise.io/v1alpha1", OPT_IN, "b"),
        ("CloneSet", "apps.kruise.io/v1alpha1", OPT_IN | RESIZED["metadata"], "UnknownTemplate"),
    ],
)
def test_without_a_template_a_pod_stands_for_itself_only_if_it_opts_in(
    kind, version, metadata, expected
):
    pods = pair("web", kind=kind, metadata=metadata)
    for each in pods:
        each["metadata"]["ownerReferences"][0]["apiVersion"] = version
    assert outcome(Cluster(pods).plan(Templates({}, Admission()).record)) == expected


@pytest.mark.parametrize(
    "unused", [{"emptyDir": {}}, {"persistentVolumeClaim": {"claimName": "v"}}]
)
def test_a_stateful_sets_claim_takes_the_place_of_its_templates_volume(unused):
    claim = {"name": "v", "persistentVolumeClaim": {"claimName": "v-web-1"}}
    running = pod("web-1", kind="StatefulSet", volumes=[claim])
    owner = Owner.of("StatefulSet", owner_of(running, volumes=[{"name": "v"} | unused]))
    record = Templates({"web": owner}, Admission()).record(running, NOW)
    assert (record.replacement.claims, record.objections) == (("default/v-web-1",), ())


def test_a_batch_does_not_spend_a_quota_or_a_place_twice():
    pods = [*pair("web"), *pair("api")]

    def batch(template, records=None, **admission):
        owners = index_owners(
            (each["metadata"]["labels"]["app"], Owner.of("ReplicaSet", owner_of(each, **template)))
            for each in pods
        )
        record = Templates(owners, Admission(**admission)).record
        return Cluster(pods, node_records=records).plan(record).next_batch

    assert len(batch({}, **quota({"pods": "6"}, {"pods": "4"}))) == 2
    assert len(batch({}, **quota({"pods": "5"}, {"pods": "4"}))) == 1
    assert len(batch({}, **quota({"cpu": "6100m"}, {"cpu": "4100m"}))) == 2
    only_b = nodes(**{name: {"allocatable": {"memory": "1Gi"}} for name in "acd"})
    for memory, moves in (("400Gi", 2), ("600Gi", 1)):
        assert len(batch(requesting({"memory": memory}, name="work"), only_b)) == moves
