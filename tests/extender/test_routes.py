"""The extender over HTTP."""

from collections import Counter

import pytest

from coldaisle_cluster.state.occupancy import ASSUMPTION_SECONDS
from coldaisle_extender.waking.refused import WaitingRoom
from tests.builders import NOW, locations, model, node_object, pod_object, telemetry_object
from tests.extender.rig import NODES, Rig


async def test_filter_passes_the_best_node_and_refuses_with_a_reason_never_through_error(rig):
    rig.read(b=30)
    assert await rig.post("filter") == {
        "NodeNames": ["a"],
        "FailedNodes": {},
        "FailedAndUnresolvableNodes": {
            "b": "node(s) were too hot: an inlet would be over its redline"
        },
        "Error": "",
    }


async def test_filter_answers_with_whole_nodes_when_it_is_offered_them(rig):
    rig.read(a=24, b=30)
    items = [node_object(name) for name in NODES]
    reply = await rig.post("filter", NodeNames=None, Nodes={"items": items})
    assert reply["Nodes"]["items"] == [items[2]]


async def test_scores_follow_cost_and_a_barred_node_gets_none(rig):
    rig.read(a=24, b=30, c=18)
    assert await rig.scores() == {"a": 1, "b": 0, "c": 10}


async def test_a_node_without_a_reading_gets_a_middling_score(rig):
    rig.read(b=18, c=24)
    rig.store.drop_telemetry("a")
    rig.store.refresh()
    assert await rig.scores() == {"a": 5, "b": 10, "c": 1}


async def test_before_the_watches_are_in_every_node_passes(rig):
    rig.read(b=30)
    rig.informed = False
    assert (await rig.post("filter"))["NodeNames"] == NODES
    assert set((await rig.scores()).values()) == {0}


def test_a_model_of_a_zone_that_no_node_is_in_is_noticed():
    store = Rig().store
    for zone in ("default", "hall"):
        store.use_model(zone, model(locations("abc", zone)))
    assert store.zones_without_nodes() == ["hall"]


async def test_a_burst_that_outruns_the_watch_does_not_herd(rig):
    winners = Counter([await rig.winner(pod_object(f"p{n}")) for n in range(9)])
    assert winners == {"a": 3, "b": 3, "c": 3}


async def test_a_pod_that_is_asked_about_again_counts_once(rig):
    assert [await rig.winner() for _ in range(2)] == ["a"] * 2
    assert rig.cores() == [1, 0, 0]


@pytest.mark.parametrize(("is_strict", "tried"), [(False, "b"), (True, "a")])
async def test_a_pod_that_keeps_failing_to_bind_tries_every_node_and_a_hot_one_last(
    rig, is_strict, tried
):
    rig.read(b=30, c=22)
    if is_strict:
        rig.be_strict()
    assert "".join([await rig.winner() for _ in range(21)]) == "aacc" * 5 + tried


async def test_a_large_offer_gets_reasons_only_when_no_node_passes(rig):
    names = [f"n{number}" for number in range(101)]
    for name in names:
        rig.store.put_node(node_object(name))
    rig.be_strict()
    rig.read(**dict.fromkeys(names, 30))
    reply = await rig.post("filter", NodeNames=[*names, "a"])
    assert (reply["NodeNames"], reply["FailedAndUnresolvableNodes"]) == (["a"], {})
    assert list((await rig.post("filter", NodeNames=names))["FailedAndUnresolvableNodes"]) == names


class TestNominatedNode:
    pod = pod_object("urgent") | {"status": {"nominatedNodeName": "a"}}

    async def test_it_passes_within_limits_though_another_is_cheaper(self, rig):
        rig.read(a=25)
        assert await rig.passed(self.pod, "a") == ["a"]

    async def test_over_a_limit_it_must_stand_against_all_feasible_nodes(self, rig):
        rig.read(a=35)
        assert await rig.passed(self.pod, "a") == []
        assert await rig.passed(self.pod, "ab") == ["b"]

    async def test_it_is_still_the_least_bad_if_no_other_is_feasible(self, rig):
        rig.read(a=35)
        assert [await rig.passed(self.pod, "a") for _ in range(4)] == [[], ["a"], [], ["a"]]


async def test_the_binding_replaces_the_assumption(rig):
    assert await rig.winner() == "a"
    rig.store.put_pod(pod_object("new", node="c"))
    assert rig.cores() == [0, 0, 1]
    rig.wait(ASSUMPTION_SECONDS)
    assert rig.cores() == [0, 0, 1]


async def test_an_assumption_that_nothing_confirms_expires(rig):
    await rig.winner()
    rig.wait(ASSUMPTION_SECONDS)
    assert rig.cores() == [0, 0, 0]


async def test_load_that_has_left_stops_counting_before_the_readings_show_it(rig):
    rig.store.put_pod(pod_object("old", "8", "a", started_at=NOW - 9000))
    rig.store.put_telemetry(telemetry_object("a", cpu=0.8))
    rig.store.refresh()
    assert rig.cores() == [8, 0, 0]
    rig.store.drop_pod("old")
    assert rig.cores() == [0, 0, 0]
    rig.store.refresh()
    assert rig.cores() == [0, 0, 0]


async def test_a_container_that_restarts_is_no_new_load(rig):
    rig.store.put_pod(pod_object("old", "8", "a", started_at=NOW - 9000))
    rig.store.put_pod(pod_object("old", "8", "a", started_at=NOW))
    rig.store.refresh()
    assert rig.cores() == [0, 0, 0]


async def test_a_pod_without_requests_counts_as_a_tenth_of_a_core(rig):
    await rig.winner(pod_object("bare", cpu=None))
    assert rig.cores() == [0.1, 0, 0]


async def test_replicas_go_to_different_nodes_though_one_is_cheapest(rig):
    rig.store.use_model("default", model(locations(NODES), busy_watts={"b": 100}))
    rig.store.refresh()
    assert {await rig.winner(pod_object(f"r{n}", owner="web")) for n in range(3)} == set(NODES)
    assert {await rig.winner(pod_object(f"p{n}")) for n in range(3)} == {"b"}


async def test_a_sensor_on_other_equipment_bars_the_nodes_that_heat_it(rig):
    trained = model(locations([*NODES, "switch"]), heats={("a", "switch"): 1})
    rig.store.use_model("default", trained)
    rig.store.put_telemetry(telemetry_object("switch", 28, cpu=None, rack="switch"))
    rig.store.refresh()
    assert await rig.refused() == ["a"]


async def test_strict_mode_refuses_and_notices_when_there_is_room(rig):
    rig.be_strict()
    rig.read(a=30, b=30, c=30)
    assert (await rig.post("filter"))["NodeNames"] == []
    assert rig.waiting.node_with_room(rig.store.fleet()) is None
    rig.read(b=22)
    assert rig.waiting.node_with_room(rig.store.fleet()) == "b"


async def test_after_a_restart_a_strict_zone_wakes_pods_that_it_never_heard_of(rig):
    assert WaitingRoom().node_with_room(rig.store.fleet()) is None
    rig.be_strict()
    rig.read(a=30, c=30)
    assert WaitingRoom().node_with_room(rig.store.fleet()) == "b"


async def test_nothing_is_preempted_on_a_node_that_filter_would_then_refuse(rig):
    rig.be_strict()
    rig.read(a=30)
    for name in NODES:
        rig.store.put_pod(pod_object(f"on-{name}", "9", name))
    victims = {name: {"Pods": [{"UID": f"on-{name}"}], "NumPDBViolations": 1} for name in "ab"}
    reply = await rig.post("preempt", NodeNameToMetaVictims=victims)
    assert reply == {"NodeNameToMetaVictims": {"b": victims["b"]}}


async def preempt(rig, nodes):
    victims = {name: {"Pods": [{"UID": f"on-{name}"}]} for name in nodes}
    return list((await rig.post("preempt", NodeNameToMetaVictims=victims))["NodeNameToMetaVictims"])


async def test_a_candidate_gains_nothing_from_the_victims_of_another(rig):
    for name in NODES:
        rig.store.put_node(node_object(name, rack="r"))
        rig.store.put_pod(pod_object(f"on-{name}", "5", name))
    rig.store.use_model("default", model(locations(NODES, a="r", b="r", c="r")))
    # The rack draws 900 W. Without one victim and with the pod it would draw 740 W.
    for cap, kept in ((700, []), (800, NODES)):
        spec = {"strict": True, "rackPowerCapsWatts": {"r": cap}}
        rig.store.put_zone({"metadata": {"name": "default"}, "spec": spec})
        rig.store.refresh()
        assert await preempt(rig, NODES) == kept


async def test_a_strict_zone_preempts_on_a_node_that_only_its_victim_keeps_full(rig):
    rig.store.put_pod(pod_object("on-a", "10", "a", started_at=NOW - 9000))
    rig.store.put_telemetry(telemetry_object("a", cpu=0.98))
    rig.be_strict()
    assert (await rig.post("filter", NodeNames=["a"]))["NodeNames"] == []
    assert await preempt(rig, "a") == ["a"]


async def test_a_vetoed_preemption_is_due_again_once_the_node_has_cooled(rig):
    rig.be_strict()
    rig.read(a=30, b=30)
    for name in "ab":
        rig.store.put_pod(pod_object(f"on-{name}", "9", name))
    assert await preempt(rig, "ab") == []
    preemptors = rig.verbs.preemptors
    assert preemptors.with_room(rig.store.fleet(), rig.now) is None
    rig.read(b=20)
    pod, node = preemptors.with_room(rig.store.fleet(), rig.now)
    assert (pod.uid, node) == ("new", "b")
    assert await preempt(rig, "ab") == ["b"]
    assert preemptors.with_room(rig.store.fleet(), rig.now) is None


async def test_prioritize_scores_what_it_is_offered_whatever_filter_passed(rig):
    rig.read(a=18, b=22)
    assert await rig.winner() == "a"
    reply = await rig.post("prioritize", NodeNames=["c", "b"])
    assert reply == [{"Host": "c", "Score": 10}, {"Host": "b", "Score": 1}]


async def test_a_pod_that_wants_more_than_its_node_has_bars_no_other_node(rig):
    rig.store.use_model("default", model(locations(NODES), heats={("a", "b"): 2, ("c", "b"): 2}))
    rig.store.refresh()
    rig.store.put_pod(pod_object("absurd", "1E", "a"))
    for _ in range(2):
        assert await rig.refused() == ["a"]
        rig.store.drop_pod("new")
        assert rig.store.fleet().zones[0].inlet_celsius[1] == pytest.approx(22, abs=0.01)
        rig.store.refresh()


async def test_an_exploring_zone_sends_a_pod_to_the_same_random_node_and_counts_it(rig):
    rig.store.put_zone({"metadata": {"name": "default"}, "spec": {"explorationRate": 1}})
    rig.read(a=18, b=24, c=28)
    pods = [pod_object(f"pod-{number}", cpu="10m") for number in range(12)]

    winners = [await rig.winner(pod) for pod in pods]

    assert set(winners) == {"a", "b"}
    assert [await rig.winner(pod) for pod in pods] == winners
    counted = "coldaisle_extender_explorations_total"
    assert rig.metrics.registry.get_sample_value(counted, {"zone": "default"}) == 24
