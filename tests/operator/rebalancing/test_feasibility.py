from itertools import compress

import pytest

from coldaisle_cluster.state.scheduling.volumes import Volume, Volumes
from coldaisle_models.rebalancing.moves import Move, Purpose, RunningPod
from tests.operator.rebalancing.builders import nodes, pod, requesting, workloads

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def offer(spec, others=(), changes=None, earlier=(), lingering=False, **fields):
    """For the replacement of web-1, which runs on a."""
    counted = workloads([pod("web-1", **spec), *others], nodes(**changes or {}), **fields)
    return counted.offer(counted.pods["web-1"], earlier, lingering=lingering)


def expression(key, operator, *values, of="matchExpressions"):
    return {of: [{"key": key, "operator": operator, "values": values}]}


def on_nodes(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def term(app, key, **fields):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **fields}


def near(app, key="half", kind="podAffinity", weight=None, **fields):
    wanted = term(app, key, **fields)
    terms = {PREFERRED: [{"weight": weight, "podAffinityTerm": wanted}]}
    return {"affinity": {kind: terms if weight else {REQUIRED: [wanted]}}}


def apart(app, key="half", **fields):
    return near(app, key, "podAntiAffinity", **fields)


def spread(key="half", when="DoNotSchedule", **fields):
    return {
        "topologySpreadConstraints": [term("web", key, maxSkew=1, whenUnsatisfiable=when, **fields)]
    }


def tainted(effect="NoSchedule"):
    return {"b": {"taints": [{"key": "team", "value": "x", "effect": effect}]}}


def port(**fields):
    return requesting({}, ports=[{"hostPort": 80, **fields}])


ELSEWHERE = pod("db", "c", metadata={"namespace": "other"})
EAST = {"nodeSelector": {"half": "east"}}

FEASIBLE = {
    "no constraint": ("abcd", {}),
    "cpu": ("acd", {"cores": 2}, [pod("db", "b", 9)]),
    "memory": (
        "acd",
        requesting({"memory": "600Gi"}),
        [pod("db", "b", **requesting({"memory": "500Gi"}))],
    ),
    "an init container": (
        "acd",
        {"initContainers": requesting({"memory": "2Gi"})["containers"]},
        [],
        {"b": {"allocatable": {"memory": "1Gi"}}},
    ),
    "pod count": ("acd", {}, [pod("db", "b")], {"b": {"allocatable": {"pods": "1"}}}),
    "an extended resource": (
        "c",
        requesting({"x.io/card": "1"}),
        [],
        {"c": {"allocatable": {"x.io/card": "1"}}},
    ),
    "a cordon": ("acd", {}, [], {"b": {"unschedulable": True}}),
    "a taint": ("acd", {}, [], tainted()),
    "a tolerated taint": ("abcd", {"tolerations": [{"key": "team", "value": "x"}]}, [], tainted()),
    "all taints tolerated": ("abcd", {"tolerations": [{"operator": "Exists"}]}, [], tainted()),
    "another value tolerated": (
        "acd",
        {"tolerations": [{"key": "team", "value": "y"}]},
        [],
        tainted(),
    ),
    "a node selector": ("cd", EAST),
    "either term": (
        "ad",
        on_nodes(expression("number", "Lt", "98"), expression("number", "Gt", "99")),
    ),
    "selector and affinity": ("d", EAST | on_nodes(expression(HOST, "NotIn", "c"))),
    "a node's name": ("b", on_nodes(expression("metadata.name", "In", "b", of="matchFields"))),
    "an empty term": ("", on_nodes({})),
    "a host port": ("acd", port(), [pod("db", "b", **port(hostIP="10.0.0.1"))]),
    "another protocol": ("abcd", port(), [pod("db", "b", **port(protocol="UDP"))]),
    "affinity": ("cd", near("db"), [pod("db", "c")]),
    "affinity for no pod": ("", near("db"), [ELSEWHERE]),
    "affinity across namespaces": ("cd", near("db", namespaceSelector={}), [ELSEWHERE]),
    "affinity for its own kind, as the first": ("abcd", near("web")),
    "anti-affinity": ("ab", apart("db"), [pod("db", "c")]),
    "another pod's anti-affinity": ("abd", {}, [pod("db", "c", **apart("web", HOST))]),
    "spreading": ("ab", spread(), [pod("web-2", "c")]),
    "spreading over the selected nodes": ("cd", spread() | EAST, [pod("web-2", "c")]),
    "spreading over too few domains": ("", spread(minDomains=2) | EAST, [pod("web-2", "c")]),
    "spreading by a missing label": ("", spread("aisle")),
}


@pytest.mark.parametrize("case", FEASIBLE)
def test_a_replacement_is_offered_the_nodes_that_keep_its_constraints(case):
    expected, *arguments = FEASIBLE[case]
    assert "".join(offer(*arguments).nodes) == expected


WISH_FOR_EAST = {"weight": 1, "preference": expression("half", "In", "east")}
PREFERS_EAST = {"affinity": {"nodeAffinity": {PREFERRED: [WISH_FOR_EAST]}}}
FAVOURED = {
    "a soft taint": ("acd", {}, [], tainted("PreferNoSchedule")),
    "preferred nodes": ("cd", PREFERS_EAST),
    "preferred distance": ("abd", apart("web", HOST, weight=9), [pod("web-2", "c")]),
    "another pod's required affinity": ("cd", {}, [pod("db", "c", **near("web"))]),
    "soft spreading": ("ab", spread(when="ScheduleAnyway"), [pod("web-2", "c")]),
    "wishes that disagree": ("", PREFERS_EAST | spread(when="ScheduleAnyway"), [pod("web-2", "c")]),
}


@pytest.mark.parametrize("case", FAVOURED)
def test_its_preferences_favour_some_of_them(case):
    expected, *arguments = FAVOURED[case]
    found = offer(*arguments)
    best = (
        all(
            each[n] == each.max()
            for each in filter(lambda each: each is not None, [*found.preferences, found.company])
        )
        for n in range(4)
    )
    assert ("".join(found.nodes), "".join(compress(found.nodes, best))) == ("abcd", expected)


def test_a_volume_needs_its_topology_its_driver_and_a_free_attachment():
    def claiming(name):
        return {"volumes": [{"name": name, "persistentVolumeClaim": {"claimName": name}}]}

    affinity = {"required": {"nodeSelectorTerms": [expression(HOST, "NotIn", "b")]}}
    volume = Volume.of(
        {"metadata": {}, "spec": {"csi": {"driver": "san"}, "nodeAffinity": affinity}}
    )
    found = offer(
        claiming("ours"),
        [pod("db", "c", **claiming("theirs"))],
        volumes=Volumes(
            {"default/ours": volume, "default/theirs": volume}, {"san": dict.fromkeys("abc", 1)}
        ),
    )
    assert found.nodes == ["a"]


@pytest.mark.parametrize(("lingering", "expected"), [(False, "abd"), (True, "d")])
def test_earlier_moves_take_room_and_give_it_back_only_once_their_pods_are_gone(
    lingering, expected
):
    earlier = [Move(RunningPod("db", "b", None, None), "c", Purpose.SAVE)]
    found = offer({"cores": 6}, [pod("db", "b", 6)], earlier=earlier, lingering=lingering)
    assert "".join(found.nodes) == expected
