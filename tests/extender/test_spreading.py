"""Opting in costs no availability."""

import math
from collections import Counter

import pytest

from coldaisle_cluster.objects.nodes import AVAILABILITY_ZONE_LABEL
from tests.extender.hall import Hall


@pytest.mark.parametrize("consolidate", [False, True])
@pytest.mark.parametrize("replicas", [2, 7, 20, 50, 101])
def test_a_node_holds_a_tenth_and_a_rack_half_but_no_more(replicas, consolidate):
    hall = Hall(consolidate=consolidate)
    placed = hall.place_many(replicas, owner="web")
    assert placed["n00"] == max(placed.values()) == math.ceil(replicas / 10)
    assert max(hall.by_rack(placed).values()) == math.ceil(replicas / 2)


@pytest.mark.parametrize(
    ("replicas", "rooms"), [(2, [1, 1]), (3, [2, 1]), (6, [3, 3]), (60, [33, 27])]
)
def test_the_cheaper_room_leads_by_one_or_by_a_tenth(replicas, rooms):
    hall = Hall(40, rooms=2)
    placed = hall.by_room(hall.place_many(replicas, owner="web"))
    assert [placed["room0"], placed["room1"]] == rooms


def test_a_room_that_the_pod_cannot_use_does_not_hold_the_others_back():
    hall = Hall(rooms=3)
    for name in hall.names[20:]:
        hall.change_node(name, taints=[{"key": "other", "effect": "NoSchedule"}])
    assert hall.by_room(hall.place_many(6, owner="web")) == {"room0": 3, "room1": 3}


def test_rooms_that_are_labelled_later_count():
    hall = Hall(40)
    for name in hall.names:
        hall.change_node(name, **{AVAILABILITY_ZONE_LABEL: "near" if name < "n20" else "far"})
    hall.store.refresh()
    assert hall.by_room(hall.place_many(2, owner="web")) == {"near": 1, "far": 1}


@pytest.mark.parametrize("strict", [False, True])
def test_with_too_few_nodes_the_rules_yield_evenly_and_no_pod_waits(strict):
    assert Hall(4, strict=strict).place_many(24, owner="web") == dict.fromkeys(Hall(4).names, 6)


def test_spreading_takes_no_pod_to_a_hot_node():
    hall = Hall(3)
    hall.read(n02=30)
    assert hall.place_many(6, owner="web") == {"n00": 3, "n01": 3}


def test_a_hall_that_is_hot_all_over_still_spreads():
    hall = Hall(inlet=33)
    hall.read(n05=28)
    placed = hall.place_many(20, owner="web")
    assert placed["n05"] == max(placed.values()) == 2


def test_a_replica_that_shuts_down_frees_its_place():
    hall = Hall()
    first = hall.pod(owner="web")
    assert hall.place(first) == "n00"
    first["metadata"]["deletionTimestamp"] = "2027-01-15T08:00:00Z"
    hall.store.put_pod(first)
    assert hall.place(hall.pod(owner="web")) == "n00"


def test_a_pod_can_waive_the_rules():
    hall = Hall()
    pods = [hall.pod(owner="web") for _ in range(5)]
    for pod in pods:
        pod["metadata"]["annotations"] = {"coldaisle.dev/spread": "false"}
    assert Counter(map(hall.place, pods)) == {"n00": 5}


@pytest.mark.parametrize(
    ("kind", "selected", "nodes"),
    [
        ("StatefulSet", None, 5),
        ("ReplicationController", None, 5),
        ("Job", None, 1),
        ("Job", "other", 1),
        ("Job", "web", 5),
        ("PostgresCluster", "web", 5),
    ],
)
def test_what_the_stock_scheduler_would_spread_is_spread(kind, selected, nodes):
    hall = Hall()
    service = {"metadata": {"namespace": "default", "uid": "s"}}
    hall.store.services.put(service | {"spec": {"selector": selected and {"app": selected}}})
    assert len(hall.place_many(5, owner="web", kind=kind)) == nodes


def test_a_room_that_is_too_hot_does_not_set_the_level():
    hall = Hall(rooms=3)
    hall.read(**dict.fromkeys(hall.names[20:], 30))
    placed = hall.place_many(60, owner="web")
    assert hall.by_room(placed) == {"room0": 30, "room1": 30}
    assert placed["n00"] == 6


def test_the_racks_rule_yields_before_the_nodes():
    assert max(Hall(11).place_many(10, owner="web").values()) == 1


def test_other_load_leaves_room_for_replicas_in_the_cheaper_room():
    hall = Hall(20, rooms=2)
    hall.place_many(140, cores=4, memory="16Gi")
    assert hall.by_room(hall.place_many(6, cores=10, owner="web")) == {"room0": 3, "room1": 3}


def test_another_pods_affinity_does_not_gather_the_replicas():
    hall = Hall()
    term = {
        "labelSelector": {"matchLabels": {"app": "web"}},
        "topologyKey": "kubernetes.io/hostname",
    }
    required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    hall.bind(hall.pod(affinity={"podAffinity": required}), "n20")
    placed = hall.place_many(50, owner="web")
    assert placed["n20"] == max(placed.values()) == 5


def test_nodes_that_are_not_laid_out_yet_come_last_and_share_the_replicas():
    hall = Hall(2)
    for name in ("new1", "new2"):
        hall.places[name] = hall.places["n00"].model_copy(update={"node": name})
        hall.change_node(name, age="new")
    assert hall.place_many(6, owner="web") == {"n00": 3, "n01": 3}
    assert hall.place_many(6, owner="db", nodeSelector={"age": "new"}) == {"new1": 3, "new2": 3}
