"""What the planner is told: which nodes must stay on, and which pods wait for which nodes."""

import pytest

from coldaisle_cluster.objects.power_marks import marks_patch
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.state.scheduling.volumes import Volume, Volumes
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_lab.cluster import objects
from coldaisle_models.hall.topology import Location
from coldaisle_models.state.snapshot import NodeState
from coldaisle_operator.node_power.obstacles import is_rolling_out
from coldaisle_operator.node_power.snapshot import Snapshots
from coldaisle_operator.node_power.unbound import UnboundPods
from tests.builders import NOW, timestamp
from tests.cluster.node_power.test_marks import merged

UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
REFUSED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


class Rig:
    """The nodes a and b, with 4 CPUs each, of which b also has a GPU."""

    def __init__(self):
        self.store, self.powers, self.unbound = ClusterStore(lambda: NOW), {}, UnboundPods()
        self.snapshots, self.nodes = Snapshots(self.store, self.powers, self.unbound), {}
        for name, gpus in (("a", None), ("b", 1)):
            node = objects.node(Location(node=name, cpus=4, gpus=gpus), {"zone": "east"})
            self.nodes[name] = merged(node, {"metadata": {"resourceVersion": "1"}})
            self.change(name)
            self.power(name)

    def change(self, name, **changes):
        self.nodes[name] = merged(self.nodes[name], changes)
        self.store.put_node(self.nodes[name])

    def power(self, name, **status):
        spec = {"ipmi": {"host": "bmc", "secret_name": "bmc"}}
        self.powers[name] = NodePower(metadata={"name": name}, spec=spec, status=status)

    def switch(self, name, state, ready, **status):
        self.change(name, spec={"taints": [UNREACHABLE] if ready != "True" else None})
        self.change(name, **marks_patch(self.nodes[name], NodeState(state)) or {})
        condition = {"type": "Ready", "status": ready, "lastTransitionTime": timestamp(NOW - 5)}
        self.change(name, status={"conditions": [condition]})
        self.power(name, **{"state": state, "reason": "ShutDown"} | status)

    def pod(self, name, node=None, kind=None, status=None, labels=None, **spec):
        owners = kind and [{"controller": True, "kind": kind, "uid": kind, "name": kind}]
        metadata = {"uid": name, "ownerReferences": owners, "labels": labels}
        pod = objects.pod(name, nodeName=node, **spec)
        pod = merged(pod, {"metadata": metadata, "status": status})
        self.unbound.put(pod)
        self.store.put_pod(pod)

    def volume(self, key, value, **spec):
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        self.snapshots.volumes = Volumes(unbound=(Volume.of({"metadata": {}, "spec": spec}),))

    def take(self, evicting=()):
        return self.snapshots.take({}, evicting)

    def waiting(self):
        return {pod.name.partition("/")[2]: list(pod.nodes) for pod in self.take().waiting}


def same_uuid(rig):
    for name in "ab":
        rig.change(name, status={"nodeInfo": {"systemUUID": "1"}})


HOST = "kubernetes.io/hostname"
OBSTACLES = [
    (None, lambda rig: rig.pod("fluent-bit-x", "a", "DaemonSet")),
    (None, lambda rig: rig.volume("zone", "east", csi={"driver": "disks"})),
    (None, lambda rig: rig.volume(HOST, "b", local={})),
    (None, lambda rig: rig.switch("a", "Stopping", "True")),
    ("NoNodePower", lambda rig: rig.powers.clear()),
    ("ControlPlane", lambda rig: rig.change("a", metadata={"labels": {"role": "etcd"}})),
    ("ControlPlane", lambda rig: rig.pod("etcd-a", "a", "Node")),
    (
        "RunsColdaisle",
        lambda rig: rig.pod("x", "a", labels={"app.kubernetes.io/name": "coldaisle"}),
    ),
    ("LocalVolume", lambda rig: rig.volume(HOST, "a", local={})),
    ("LocalVolume", lambda rig: rig.volume(HOST, "a", csi={"driver": "topolvm.io"})),
    ("StorageDaemon", lambda rig: rig.pod("longhorn-manager-x", "a", "DaemonSet")),
    ("Cordoned", lambda rig: rig.change("a", spec={"unschedulable": True})),
    ("SharedUUID", same_uuid),
    ("StartedByHand", lambda rig: rig.power("a", kept_on=True)),
    (
        "OptedOut",
        lambda rig: rig.change("a", metadata={"annotations": {"coldaisle.dev/keep-on": "yes"}}),
    ),
]


@pytest.mark.parametrize(("expected", "arrange"), OBSTACLES)
def test_what_keeps_a_node_on(expected, arrange):
    arrange(rig := Rig())
    assert rig.take().nodes["a"].obstacle == expected


def test_a_pod_waits_for_the_stopped_nodes_that_it_would_fit():
    rig = Rig()
    rig.switch("b", "Stopped", "Unknown")
    rig.pod("needs-a-gpu", gpus=1, scheduler="another")
    rig.pod("fits-nowhere", cores=5, status=REFUSED)
    rig.pod("is-about-to-bind")
    rig.pod("was-refused", status=REFUSED)
    claim = [{"name": "data", "persistentVolumeClaim": {"claimName": "missing"}}]
    rig.pod("lacks-a-volume", status=REFUSED, volumes=claim)
    rig.pod("is-gated", gpus=1, schedulingGates=[{"name": "quota"}])
    rig.pod("is-a-daemon", kind="DaemonSet", gpus=1)
    assert rig.waiting() == {"needs-a-gpu": ["b"], "was-refused": ["a", "b"]}


def test_a_node_that_has_just_booted_counts_with_the_gpu_that_it_has_yet_to_register():
    rig = Rig()
    rig.switch("b", "Stopped", "Unknown")
    rig.pod("p", gpus=1, status=REFUSED)
    rig.take()
    rig.switch("b", "Running", "True")
    rig.change("b", status={"allocatable": {objects.GPU: "0"}})
    assert rig.waiting() == {"p": ["b"]}
    assert rig.take().nodes["b"].kind == objects.GPU


@pytest.mark.parametrize(
    ("state", "ready", "status", "is_usable", "has_failed"),
    [
        ("Stopped", "Unknown", {}, True, False),
        ("Stopped", "Unknown", {"reason": "BMCUnreachable"}, False, False),
        ("Starting", "False", {}, True, False),
        ("Running", "Unknown", {}, False, True),
        ("Failed", "Unknown", {}, False, True),
        ("Failed", "True", {}, True, False),
    ],
)
def test_which_nodes_can_be_counted_on(state, ready, status, is_usable, has_failed):
    (rig := Rig()).switch("a", state, ready, **status)
    node = rig.take().nodes["a"]
    assert (node.is_usable, node.unready_since is not None) == (is_usable, has_failed)


def test_a_pod_may_move_only_where_rebalancing_would_evict_it():
    rig = Rig()
    rig.pod("alone", "a", "StatefulSet")
    rig.pod("stock", "a", "ReplicaSet", scheduler=objects.STOCK)
    rig.pod("replica", "a", "ReplicaSet")
    assert [pod.may_move for pod in rig.take(["default"]).nodes["a"].pods] == [False, False, True]
    assert not any(pod.may_move for pod in rig.take().nodes["a"].pods)


@pytest.mark.parametrize(
    ("strategy", "updated", "expected"),
    [("RollingUpdate", 2, True), ("RollingUpdate", 3, False), ("OnDelete", 2, False)],
)
def test_only_a_rollout_that_is_under_way_holds_stops(strategy, updated, expected):
    counts = {"desiredNumberScheduled": 3, "updatedNumberScheduled": updated}
    item = {
        "metadata": {"generation": 2},
        "spec": {"updateStrategy": {"type": strategy}},
        "status": counts | {"observedGeneration": 2},
    }
    assert is_rolling_out(item) == expected


@pytest.mark.parametrize(
    "claim",
    [
        {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "unbound"}}]},
        {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]},
    ],
)
@pytest.mark.parametrize(
    ("why", "refused_at"),
    [
        ("1 cannot allocate all claims, 1 node(s) were unschedulable.", [NOW - 90]),
        ("pod has unbound immediate PersistentVolumeClaims.", []),
    ],
)
def test_a_pod_with_a_claim_waits_for_a_node_if_nodes_are_what_refused_it(claim, why, refused_at):
    refusal = REFUSED["conditions"][0] | {
        "message": f"0/2 nodes are available: {why}",
        "lastTransitionTime": timestamp(NOW - 90),
    }
    (rig := Rig()).pod("p", status={"conditions": [refusal]}, **claim)
    assert [pod.refused_at for pod in rig.take().waiting] == refused_at


@pytest.mark.parametrize(
    "changes",
    [
        {"status": {"allocatable": {objects.GPU: "0"}}},
        {"taint": "node.cilium.io/agent-not-ready"},
        {"taint": "node.cloudprovider.kubernetes.io/shutdown"},
    ],
    ids=str,
)
def test_what_its_agents_leave_on_a_stopped_node_keeps_no_pod_from_starting_it(changes):
    (rig := Rig()).switch("b", "Stopped", "Unknown")
    if key := changes.get("taint"):
        taints = [*rig.nodes["b"]["spec"]["taints"], {"key": key, "effect": "NoSchedule"}]
        changes = {"spec": {"taints": taints}}
    rig.change("b", **changes)
    rig.pod("p", gpus=1, status=REFUSED)
    assert rig.waiting() == {"p": ["b"]}
    assert rig.take().nodes["b"].kind == objects.GPU


def test_kinds_keep_their_names_across_a_restart_after_the_pod_that_selected_them_is_gone():
    before, after = Rig(), Rig()
    for rig in (before, after):
        rig.change("a", metadata={"labels": {"pool": "batch"}})
    before.pod("nightly", nodeSelector={"pool": "batch"})
    kinds = [node.kind for node in before.take().nodes.values()]
    after.snapshots.recall(kinds)
    assert (
        [node.kind for node in after.take().nodes.values()] == kinds == ["pool=batch", objects.GPU]
    )


def test_a_pod_that_rebalancing_finds_blocked_may_not_move():
    rig = Rig()
    for name in "pq":
        rig.pod(name, "a", "ReplicaSet")
    rig.snapshots.blocked = {"p"}
    assert [pod.may_move for pod in rig.take(["default"]).nodes["a"].pods] == [False, True]
