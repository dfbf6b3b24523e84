"""A pod's soft wishes win, and take no node past a limit."""

import asyncio

import pytest

from coldaisle_cluster.objects.nodes import AVAILABILITY_ZONE_LABEL
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_extender import answers
from tests.extender.hall import Hall

HOSTNAME = "kubernetes.io/hostname"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def prefers(*nodes):
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": nodes}]}
    return {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": term}]}}


def term(app, **more):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOSTNAME, **more}


def leaning(kind, app, **more):
    return {kind: {PREFERRED: [{"weight": 1, "podAffinityTerm": term(app, **more)}]}}


def spread(app, key):
    return term(app, topologyKey=key, maxSkew=1, whenUnsatisfiable="ScheduleAnyway")


def test_a_burst_fills_the_preferred_nodes_to_the_ceiling_and_no_further():
    placed = Hall().place_many(40, cores=4, owner="web", affinity=prefers("n28", "n29"))
    assert placed["n28"] == placed["n29"] == max(placed.values()) == 14


def test_a_preference_leaves_the_reserve_alone():
    placed = Hall().place_many(10, memory="32Gi", affinity=prefers("n29"))
    assert placed["n29"] == 7


def test_replicas_are_spread_among_the_preferred_nodes():
    hall = Hall()
    placed = hall.place_many(20, owner="web", affinity=prefers(*hall.names[15:]))
    assert min(placed) == "n15"
    assert max(placed.values()) == 2


def test_soft_spreading_is_even_among_the_nodes_within_limits():
    hall = Hall(6, rooms=3)
    hall.read(n05=30)
    constraints = [spread("web", AVAILABILITY_ZONE_LABEL)]
    placed = hall.place_many(30, owner="web", kind="Job", topologySpreadConstraints=constraints)
    assert placed == {"n00": 10, "n02": 10, "n04": 10}


@pytest.mark.parametrize(("tolerations", "node"), [([], "n01"), ([{"operator": "Exists"}], "n00")])
def test_a_soft_taint_is_avoided_unless_tolerated(tolerations, node):
    hall = Hall()
    hall.change_node("n00", taints=[{"key": "leaving", "effect": "PreferNoSchedule"}])
    assert hall.place(hall.pod(tolerations=tolerations)) == node


@pytest.mark.parametrize(
    ("kind", "holder", "node"), [("podAffinity", "n20", "n20"), ("podAntiAffinity", "n00", "n01")]
)
@pytest.mark.parametrize("is_own", [True, False], ids=["its own", "another pod's"])
def test_a_preference_about_pods_counts_both_ways(kind, holder, node, is_own):
    hall = Hall()
    hall.bind(hall.pod(owner="db", affinity=None if is_own else leaning(kind, "web")), holder)
    assert (
        hall.place(hall.pod(owner="web", affinity=leaning(kind, "db") if is_own else None)) == node
    )


def test_another_pods_required_affinity_attracts_until_that_pod_has_left():
    hall = Hall()
    holder = hall.pod(affinity={"podAffinity": {REQUIRED: [term("web")]}})
    hall.bind(holder, "n20")
    assert hall.place(hall.pod(owner="web", kind="Job")) == "n20"
    hall.store.drop_pod(holder["metadata"]["uid"])
    assert hall.place(hall.pod(owner="web", kind="Job")) == "n00"


@pytest.mark.parametrize(
    ("reach", "node"),
    [
        ({}, "n00"),
        ({"namespaces": ["data"]}, "n20"),
        ({"namespaceSelector": {}}, "n20"),
        ({"namespaceSelector": {"matchLabels": {"team": "data"}}}, "n20"),
        ({"namespaceSelector": {"matchLabels": {"team": "web"}}}, "n00"),
    ],
)
def test_a_preference_reaches_only_its_namespaces(reach, node):
    hall = Hall()
    hall.store.put_namespace({"metadata": {"name": "data", "labels": {"team": "data"}}})
    other = hall.pod(owner="db")
    other["metadata"]["namespace"] = "data"
    hall.bind(other, "n20")
    assert hall.place(hall.pod(affinity=leaning("podAffinity", "db", **reach))) == node


def test_soft_spreading_counts_only_pods_on_nodes_that_the_pod_could_use():
    hall = Hall(4, rooms=2)
    for name in ("n00", "n02", "n03"):
        hall.change_node(name, disk="ssd")
    for node in ("n01", "n01", "n02"):
        hall.bind(hall.pod(owner="web", kind="Job"), node)
    spec = {"topologySpreadConstraints": [spread("web", AVAILABILITY_ZONE_LABEL)]}
    assert (
        hall.place(hall.pod(owner="web", kind="Job", nodeSelector={"disk": "ssd"}, **spec)) == "n00"
    )


def test_soft_spreading_puts_nodes_without_the_label_last():
    hall = Hall(4)
    hall.change_node("n03", shelf="top")
    constraints = [spread("web", "shelf")]
    assert hall.place_many(3, owner="web", topologySpreadConstraints=constraints) == {"n03": 3}


def test_a_pod_that_is_over_the_ceiling_anywhere_keeps_its_wish_and_shuns_the_hottest():
    hall = Hall(3)
    for node in ("n01", "n02"):
        hall.bind(hall.pod(), node)
    assert hall.ask(hall.pod(60, affinity=prefers("n02"))) == ["n02"]
    hall.read(n00=40, n01=28, n02=28)
    assert hall.ask(hall.pod(60)) == ["n01"]


def claim(volume=None, **annotations):
    metadata = {"namespace": "default", "name": "data", "uid": "c", "annotations": annotations}
    return {"metadata": metadata, "spec": {"volumeName": volume}}


VOLUME = {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}
DEVICE = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "any"}]}
EPHEMERAL = {"volumes": [{"name": "v", "ephemeral": {}}]}
RIVALS = {"affinity": prefers("n01") | leaning("podAffinity", "db")}


class TestLeftToTheScheduler:
    @pytest.fixture
    def hall(self):
        hall = Hall(4)
        hall.read(n03=30)
        hall.bind(hall.pod(owner="db"), "n02")
        return hall

    @pytest.mark.parametrize("spec", [VOLUME, DEVICE, EPHEMERAL, RIVALS])
    def test_it_weighs_what_the_extender_cannot_among_the_nodes_within_limits(self, hall, spec):
        assert hall.ask(hall.pod(**spec)) == ["n00", "n01", "n02"]

    @pytest.mark.parametrize("spec", [VOLUME, DEVICE])
    def test_it_gets_no_node_whose_cooling_has_failed(self, hall, spec):
        hall.places["n00"] = hall.places["n00"].model_copy(update={"zone": "failed"})
        hall.change_node("n00")
        condition = {"type": "CoolingIncident", "status": "True", "reason": "Rising", "message": ""}
        status = {"conditions": [condition | {"lastTransitionTime": "2027-01-15T08:00:00Z"}]}
        hall.store.put_zone({"metadata": {"name": "failed"}, "status": status})
        hall.store.refresh()
        assert hall.ask(hall.pod(**spec)) == ["n01", "n02"]

    def test_a_new_volume_takes_no_replica_past_the_spreading_rules(self, hall):
        assert hall.ask(hall.pod(owner="db", **VOLUME)) == ["n00", "n01"]

    def test_many_slow_pods_do_not_lift_the_reserve(self, hall):
        hall.bind(hall.pod(memory="224Gi"), "n02")
        for _ in range(3):
            hall.ask(hall.pod(20, **DEVICE))
        assert hall.ask(hall.pod(memory="30Gi", affinity=prefers("n02"))) != ["n02"]

    def test_a_bound_volume_leaves_nothing_to_weigh(self, hall):
        hall.verbs.answers.put_claim(claim("disk"))
        assert hall.ask(hall.pod(**VOLUME)) == ["n00"]

    def test_prioritize_favours_the_node_that_the_ledger_has(self, hall):
        pod = hall.pod(**DEVICE)
        passed = hall.ask(pod)
        assert hall.verbs.prioritize(PodInfo.of(pod), passed) == [10, 5, 1]
        assert hall.store.occupancy.get(pod["metadata"]["uid"]).node == "n00"

    async def test_the_next_pod_waits_for_the_binding(self, hall, monkeypatch):
        monkeypatch.setattr(answers, "BINDING_WAIT_SECONDS", 600)
        hall.ask(pod := hall.pod(**DEVICE))
        waiting = asyncio.create_task(hall.verbs.answers.settle())
        await asyncio.sleep(0)
        assert not waiting.done()
        hall.bind(pod, "n01")
        await asyncio.wait_for(waiting, 10)

    async def test_a_pod_that_is_slow_to_bind_keeps_its_room_on_every_node(self, hall):
        hall.bind(hall.pod(30), "n01")
        hall.ask(slow := hall.pod(20, **DEVICE))
        hall.now += answers.BINDING_WAIT_SECONDS
        await asyncio.wait_for(hall.verbs.answers.settle(), 10)
        assert hall.place(hall.pod(20, affinity=prefers("n01"))) != "n01"
        hall.bind(slow, "n00")
        assert hall.place(hall.pod(20, affinity=prefers("n01"))) == "n01"

    def test_a_claim_shows_the_choice_before_its_volume_is_made(self, hall):
        hall.ask(pod := hall.pod(**VOLUME))
        hall.verbs.answers.put_claim(claim(**{"volume.kubernetes.io/selected-node": "n02"}))
        assert hall.store.occupancy.get(pod["metadata"]["uid"]).node == "n02"
        assert hall.verbs.answers.unsettled().pods == 0
