"""Opting in costs no capacity."""

import pytest

from tests.extender.hall import Hall

both_objectives = pytest.mark.parametrize("consolidate", [False, True])


@both_objectives
@pytest.mark.parametrize("memory", ["4Gi", "16Gi"])
def test_pods_that_want_memory_leave_the_cpus_usable(consolidate, memory):
    hall = Hall(20, consolidate=consolidate)
    assert None not in hall.place_many(80, cores=1, memory="32Gi")
    assert None not in hall.place_many(100, cores=8, memory=memory)


@both_objectives
def test_pods_without_gpus_leave_the_gpus_usable(consolidate):
    hall = Hall(12, gpu_nodes=3, consolidate=consolidate)
    assert None not in hall.place_many(200, cores=2, memory="8Gi")
    assert None not in hall.place_many(19, cores=4, memory="16Gi", gpus=1)


def test_pods_without_requests_spread_out():
    placed = Hall(60).place_many(240, cores=0)
    assert max(placed.values()) <= 20


def test_consolidation_gathers_pods_without_requests_but_leaves_slots():
    placed = Hall(60, consolidate=True).place_many(240, cores=0)
    assert len(placed) == 4
    assert max(placed.values()) < 80


@both_objectives
@pytest.mark.parametrize(
    ("pods", "shape"), [(300, {"cores": 0.6}), (45, {"cores": 3.5, "memory": "16Gi"})]
)
def test_every_node_keeps_room_for_a_new_daemon_set(consolidate, pods, shape):
    hall = Hall(4, consolidate=consolidate, utilizationCeiling=1)
    hall.place_many(pods, **shape)
    for name in hall.names:
        on_it = {"kubernetes.io/hostname": name}
        assert hall.place(hall.pod(1, "4Gi", nodeSelector=on_it)) == name


def test_pods_in_the_nodes_own_proportions_fill_the_best_nodes_to_the_ceiling():
    assert Hall().place_many(56, cores=2, memory="8Gi") == {"n00": 28, "n01": 28}


def test_the_reserve_yields_and_no_pod_waits_for_it_in_a_strict_zone():
    assert Hall(2, strict=True).place_many(17, cores=1, memory="32Gi") == {
        "n00": 8,
        "n01": 8,
        None: 1,
    }


def test_a_hall_that_is_hot_all_over_strands_no_memory():
    hall = Hall(20)
    hall.read(**{name: 28 + number / 7 for number, name in enumerate(hall.names)})
    assert None not in hall.place_many(80, cores=1, memory="32Gi")
    assert None not in hall.place_many(100, cores=8, memory="12Gi")


@pytest.mark.parametrize("resource", ["gpu.intel.com/xe", "hugepages-1Gi"])
def test_other_scarce_devices_stay_usable(resource):
    hall = Hall(12)
    for name in hall.names[:3]:
        hall.change_node(name, allocatable={resource: "8"})
    hall.store.refresh()
    hall.place_many(150, cores=2)
    for _ in range(19):
        pod = hall.pod(4)
        pod["spec"]["containers"][0]["resources"]["requests"][resource] = "1"
        assert hall.place(pod)


def test_a_device_that_most_nodes_have_holds_no_load_back():
    hall = Hall(12)
    for name in hall.names[:10]:
        hall.change_node(name, allocatable={"devices.kubevirt.io/kvm": "1k"})
    hall.store.refresh()
    assert hall.place_many(28, cores=2) == {"n00": 28}


def test_a_few_large_nodes_keep_room_for_large_pods():
    hall = Hall(20)
    for name in hall.names[4:]:
        hall.change_node(name, allocatable={"cpu": "16", "memory": "64Gi"})
    hall.store.refresh()
    hall.place_many(120, cores=2, memory="8Gi")
    assert None not in hall.place_many(2, cores=32, memory="128Gi")


@pytest.mark.parametrize(("strict", "node"), [(False, "n00"), (True, "n01")])
def test_the_ceiling_yields_before_a_node_loses_its_last_room(strict, node):
    hall = Hall(2, strict=strict)
    hall.bind(hall.pod(57), "n00")
    hall.bind(hall.pod(1, "224Gi"), "n01")
    assert hall.place(hall.pod(1, "32Gi")) == node
