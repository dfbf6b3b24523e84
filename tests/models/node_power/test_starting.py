import pytest

from coldaisle_models.node_power.plan import plan_power
from coldaisle_models.node_power.snapshot import PowerSnapshot, Spread
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.snapshot import NodeState
from tests.builders import NOW
from tests.models.node_power.halls import DAY, Hall, off, on, pod, policy, started, waiting

TWO_OFF = {"a": on(8), "b": off(), "c": off()}


def booting(**fields):
    return on(**{"state": NodeState.STARTING, "since": NOW - 60, "is_usable": False} | fields)


def test_a_pod_that_fits_only_on_stopped_nodes_starts_the_cheapest_of_them():
    hall = Hall({**TWO_OFF, "d": off()}, busy_watts={"b": 800, "d": 100})
    assert hall.plan(waiting=waiting(4, ["b", "c"])).starts == (("c", "PendingPod", "p0"),)


def test_no_hold_delays_a_start():
    hall = Hall(TWO_OFF, policy(paused=True)).read(NOW - 3600)
    hall.in_incident = True
    assert list(started(hall.plan(waiting=waiting(4, ["b"])))) == ["b"]


@pytest.mark.parametrize(("count", "nodes"), [(2, 1), (3, 2), (5, 3)])
def test_a_burst_starts_as_many_nodes_as_it_fills(count, nodes):
    hall = Hall({"a": on(8)} | dict.fromkeys("bcde", off()))
    assert len(hall.plan(waiting=waiting(4, list("bcde"), count)).starts) == nodes


def test_replicas_that_must_be_apart_start_a_node_each():
    pods = waiting(1, ["b", "c"], 2, owner="db", spread=Spread.ONE_PER_NODE)
    assert len(Hall(TWO_OFF).plan(waiting=pods).starts) == 2


def test_a_pod_larger_than_the_ceiling_still_starts_a_node():
    assert len(Hall(TWO_OFF).plan(waiting=waiting(9.5, ["b", "c"])).starts) == 1


def test_a_pod_starts_no_second_node_while_the_first_boots_but_does_once_that_has_failed():
    hall, pods = Hall({**TWO_OFF, "b": booting()}), waiting(4, ["b", "c"])
    assert hall.plan(waiting=pods).starts == ()
    hall.nodes["b"] = on(state=NodeState.FAILED, is_usable=False)
    assert started(hall.plan(waiting=pods)) == {"c": "PendingPod"}


def test_a_node_is_not_started_while_it_shuts_down_or_if_it_may_not_be():
    hall = Hall({"a": on(8), "b": on(state=NodeState.STOPPING), "c": off(is_usable=False)})
    assert hall.plan(waiting=waiting(4, ["b", "c"])).starts == ()


def test_a_pod_that_fits_in_two_zones_starts_one_node():
    halls = [Hall({name: off()}, zone=name) for name in "ab"]
    fleet = Fleet.of(hall.state() for hall in halls)
    snapshot = PowerSnapshot(NOW, fleet, dict.fromkeys("ab", off()), waiting(4, ["a", "b"]))
    assert sum(len(plan.starts) for plan in plan_power(snapshot, {}).values()) == 1


def test_a_short_reserve_is_made_up_by_a_draining_node_before_a_stopped_one():
    assert started(Hall(TWO_OFF, policy(0.3)).plan()) == {"b": "Reserve"}
    plan = Hall({**TWO_OFF, "c": on(state=NodeState.DRAINING)}, policy(0.3)).plan()
    assert (plan.starts, plan.draining, plan.staying["c"]) == ((), (), "Reserve")


def test_nothing_is_stopped_on_the_promise_of_a_node_that_still_boots():
    plan = Hall({"a": on(8), "b": on(), "c": booting()}, policy(0.3)).plan()
    assert (plan.starts, plan.stops) == ((), ())


@pytest.mark.parametrize(("minutes", "count"), [(5, 4), (60, 1)])
def test_nodes_start_ahead_of_a_rise_that_comes_every_day(minutes, count):
    hall = Hall({"a": on(3, 3, 3)} | dict.fromkeys("bcdefg", off()))
    plan = hall.learn(lambda at: 9 + 25 * ((at - NOW - 60 * minutes) % DAY < 3600)).plan()
    assert len(plan.starts) == count


def test_starts_in_a_rack_keep_within_its_cap_at_full_power():
    racks = dict.fromkeys("bcde", "r")
    hall = Hall(dict.fromkeys("bcde", off()), racks=racks, heats={})
    hall.policy = policy(1.0, rack_power_caps_watts={"r": 1100})
    assert len(hall.plan().starts) == 2
    hall.nodes |= {"b": booting(), "c": booting()}
    assert hall.plan().starts == ()
    hall.nodes |= {"b": on(), "c": on()}
    assert len(hall.plan().starts) == 1


@pytest.mark.parametrize(("strict", "count"), [(False, 1), (True, 0)])
def test_only_a_strict_cap_keeps_a_pod_waiting(strict, count):
    rules = policy(rack_power_caps_watts={"r": 300}, strict=strict)
    hall = Hall(dict.fromkeys("bc", off()), rules, racks=dict.fromkeys("bc", "r"), heats={})
    assert len(hall.plan(waiting=waiting(8, ["b", "c"], 2)).starts) == count


def test_a_rack_without_a_cap_starts_a_few_nodes_at_a_time():
    names = "abcdefgh"
    hall = Hall(dict.fromkeys(names, off()), policy(1.0), racks=dict.fromkeys(names, "r"))
    first = started(hall.plan())
    hall.nodes |= dict.fromkeys(first, booting(since=NOW))
    assert [len(first), len(hall.plan(NOW + 5).starts), len(hall.plan(NOW + 30).starts)] == [
        4,
        0,
        4,
    ]


def test_nodes_that_have_been_off_for_a_week_take_turns_the_longest_first():
    hall = Hall({**TWO_OFF, "c": off(since=NOW - 8 * DAY), "d": off(since=NOW - 9 * DAY)})
    assert started(hall.plan()) == {"d": "Turn"}
    hall.nodes["d"] = booting()
    assert hall.plan().starts == ()


def test_nodes_start_so_that_a_workload_that_has_grown_can_spread():
    replicas = [pod(0.5, owner="web", spread=Spread.SOFT)] * 2
    assert started(Hall({**TWO_OFF, "a": on(*replicas)}).plan()) == {"b": "Spreading"}


@pytest.mark.parametrize(("busy_watts", "starts"), [(800, {"c": "Cheaper"}), (450, {})])
def test_a_much_cheaper_node_starts_to_take_the_place_of_a_dear_one(busy_watts, starts):
    hall = Hall({"a": on(3, 3), "b": on(), "c": off()}, busy_watts={"a": busy_watts})
    assert started(hall.learn(lambda _: 6).plan()) == starts


def test_a_pod_that_a_strict_zone_refuses_on_its_hot_nodes_starts_a_cool_one():
    hall = Hall({"a": on(1), "b": off()}, policy(strict=True), heats={}).read(a=30)
    assert started(hall.plan(waiting=waiting(1, ["a", "b"]))) == {"b": "PendingPod"}


def test_a_pod_that_running_nodes_refuse_for_no_visible_cause_has_ever_more_nodes_tried():
    hall = Hall({"a": on(1)} | dict.fromkeys("bcdefgh", off()))
    pods, rounds, now = waiting(1, list(hall.nodes), 2, refused_at=NOW), [], NOW + 60
    assert hall.plan(NOW + 10, waiting=pods).starts == ()
    while new := started(hall.plan(now, waiting=pods)):
        rounds.append(len(new))
        for node, at in ((booting(since=now), 299), (on(since=now + 300), 400)):
            hall.nodes |= dict.fromkeys(new, node)
            plan = hall.plan(now + at, waiting=pods)
            assert (plan.starts, plan.hold) == ((), "PendingPods")
        now += 500
    assert rounds == [1, 1, 2, 3]

    plan = hall.plan(now + 3600, waiting=pods)
    assert (plan.hold, len(plan.stops)) == (None, 1)
    hall.nodes |= dict.fromkeys("bcdefgh", off(since=now + 3600))
    assert hall.plan(now + 7200, waiting=pods).starts == ()


def test_a_node_that_has_refused_a_pod_still_starts_once_the_pod_lacks_room():
    hall = Hall({"a": on(8), "b": off()})
    assert list(started(hall.plan(waiting=waiting(4, ["a", "b"], refused_at=NOW - DAY)))) == ["b"]
