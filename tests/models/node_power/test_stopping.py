from dataclasses import replace

import pytest

from coldaisle_models.node_power.snapshot import Spread
from coldaisle_models.state.fleet import Traits
from coldaisle_models.state.snapshot import NodeState
from tests.builders import NOW
from tests.models.node_power.halls import DAY, Hall, off, on, pod, policy, unneeded, waiting

BUSY_AND_EMPTY = {"a": on(8), "b": on()}


def empty(count):
    return {f"n{number:02}": on() for number in range(count)}


def test_an_empty_node_is_stopped_without_a_model_or_any_reading():
    plan = Hall(BUSY_AND_EMPTY).plan()
    assert (plan.stops, plan.staying, plan.hold) == (("b",), {"a": "Needed"}, None)


def test_recommend_plans_what_switch_does():
    nodes = {"a": on(6), "b": on(1), **empty(4)}
    plans = [Hall(nodes, policy(0.1, {"mode": mode})).plan() for mode in ("Recommend", "Switch")]
    assert len(unneeded(plans[0])) == 4
    assert replace(plans[0], memory=None) == replace(plans[1], memory=None)


def test_the_saving_is_idle_less_standby_with_its_cooling():
    plan = Hall({**BUSY_AND_EMPTY, "c": off(), "d": off()}, heats={}).read().plan()
    # The plant is unknown, and may be an economiser with a CoP of 12.
    assert 85 * 1.05 < plan.further_watts < 85 * 1.12
    assert plan.saved_watts == pytest.approx(2 * plan.further_watts)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (on(obstacle="ControlPlane"), "ControlPlane"),
        (on(is_usable=False), "Unusable"),
        (on(state=NodeState.FAILED), "Unusable"),
        (on(pod(1, may_move=False)), "UnmovablePods"),
        (on(since=NOW - 1700), "RecentlyStarted"),
    ],
)
def test_a_node_that_must_stay_on_is_neither_emptied_nor_stopped(node, reason):
    plan = Hall({"a": on(pod(2, may_move=False)), "b": node}).plan()
    assert (unneeded(plan), plan.staying["b"]) == (set(), reason)


@pytest.mark.parametrize(
    "leaving", [pod(1), pod(1, may_move=False, will_finish=True, started_at=NOW)]
)
def test_a_node_with_pods_is_emptied_and_not_stopped(leaving):
    plan = Hall({"a": on(3, 3), "b": on(leaving)}).plan()
    assert (plan.stops, plan.draining, plan.staying["b"]) == ((), ("b",), "NotEmpty")


@pytest.mark.parametrize(
    "pods", [[pod(5)], [pod(1, memory_gib=60)], [pod(0.1)] * 11], ids=["cpu", "memory", "slots"]
)
def test_no_node_is_emptied_whose_pods_would_not_fit_elsewhere(pods):
    assert not unneeded(Hall({"a": on(*pods), "b": on(*pods)}).plan())


def test_room_in_pieces_too_small_for_the_pods_does_not_count():
    assert not unneeded(Hall({name: on(6) for name in "abcde"}).plan())


def test_room_on_another_kind_of_node_does_not_count():
    assert unneeded(Hall({"a": on(2), "b": on(2)}).plan())
    assert not unneeded(Hall({"a": on(2), "b": on(2, kind="tainted")}).plan())


def test_a_node_is_stopped_once_it_has_been_empty_for_idle_seconds():
    hall = Hall(BUSY_AND_EMPTY, policy(power={"idle_seconds": 300}))
    assert hall.plan().staying["b"] == "NotIdleYet"
    hall.nodes["b"] = on(0.5)
    hall.plan(NOW + 100)
    hall.nodes["b"] = on()
    assert [hall.plan(NOW + later).stops for later in (200, 499, 500)] == [(), (), ("b",)]


@pytest.mark.parametrize(("count", "stopping", "stops"), [(5, 0, 1), (30, 0, 3), (30, 2, 1)])
def test_at_most_a_tenth_of_a_zone_is_stopping_at_once(count, stopping, stops):
    nodes = empty(count) | dict.fromkeys(empty(stopping), on(state=NodeState.STOPPING))
    plan = Hall(nodes).plan()
    assert len(plan.stops) == stops
    assert set(plan.staying.values()) == {"OthersStopping"}


def test_a_node_is_stopped_twice_a_day_at_most():
    hall = Hall(BUSY_AND_EMPTY)
    for hour in (0, 2):
        hall.nodes["b"] = off(since=NOW + 3600 * hour)
        hall.plan(NOW + 3600 * hour)
        hall.plan(NOW + 3600 * hour + 60)
        hall.nodes["b"] = on()
        plan = hall.plan(NOW + 3600 * (hour + 1))
        assert plan.stops == (() if hour else ("b",))
    assert plan.staying["b"] == "StoppedTooOften"
    assert hall.plan(NOW + DAY).stops == ("b",)


def test_a_pod_that_was_moved_off_a_node_is_not_moved_again_that_day():
    hall = Hall({"a": on(3, 3), "b": on(pod(1, owner="web")), "c": off()})
    assert hall.plan().draining == ("b",)
    moved = pod(1, owner="web", started_at=NOW + 30)
    hall.nodes = {"a": on(moved), "b": on(), "c": on(pod(5, may_move=False))}
    assert hall.plan(NOW + 60).staying["a"] == "RecentlyMovedPods"
    assert "a" in hall.plan(NOW + DAY + 60).draining


@pytest.mark.parametrize(("share", "kept"), [(0.0, 0), (0.1, 1), (0.25, 3)])
def test_until_there_is_a_forecast_the_reserve_is_that_share_of_empty_nodes(share, kept):
    plan = Hall({"a": on(1), **empty(9)}, policy(share)).plan()
    assert not plan.has_forecast
    assert len(unneeded(plan)) == 9 - kept
    assert "a" not in unneeded(plan)


def test_with_a_forecast_the_others_can_take_the_pods_of_the_fullest_node():
    hall = Hall({"a": on(3, 3, 3), "b": on(3, 3, 3), **empty(4)}, policy(0.5))
    plan = hall.learn(lambda _: 18).plan()
    assert plan.has_forecast
    assert len(unneeded(plan)) == 3


def test_the_reserve_grows_with_how_fast_requests_have_risen():
    hall = Hall({"a": on(3, 3, 3), **empty(6)})
    assert len(unneeded(hall.learn(lambda _: 9).plan())) == 5
    assert len(unneeded(hall.learn(lambda at: 9 + 12 * (at // 300 % 2)).plan())) == 3


def test_the_whole_forecast_rise_has_room_under_the_ceiling():
    hall = Hall({"a": on(3), **empty(5)}, policy(utilization_ceiling=0.3))
    plan = hall.learn(lambda at: 3 + 11 * (at // 300 % 2)).plan()
    assert len(unneeded(plan)) == 0


@pytest.mark.parametrize(("minutes", "stops"), [(20, False), (120, True)])
def test_a_node_that_is_needed_before_it_would_repay_its_boot_stays_on(minutes, stops):
    hall = Hall({"a": on(3, 3, 3), **empty(3)})
    plan = hall.learn(lambda at: 9 + 30 * ((at - NOW - 60 * minutes) % DAY < 3600)).plan()
    assert bool(plan.stops) == stops
    assert ("NeededSoon" in plan.staying.values()) != stops


@pytest.mark.parametrize(
    ("physics", "inlets"),
    [
        ({"busy_watts": {"c": 800}}, {}),
        ({"heats": {("c", "a"): 4}}, {"a": 24}),
        ({"idle_rise": {"c": 6}}, {"c": 24}),
    ],
    ids=["hungry", "heats the hottest inlet", "is the hottest inlet"],
)
def test_the_node_that_costs_most_is_the_one_to_stop(physics, inlets):
    hall = Hall({"a": on(8), "b": on(), "c": on(), "d": on()}, policy(0.5), **physics)
    assert unneeded(hall.read(**inlets).plan()) == {"c"}


@pytest.mark.parametrize(("spread", "kept"), [(Spread.SOFT, 3), (Spread.ONE_PER_NODE, 4)])
def test_enough_nodes_stay_on_to_keep_replicas_apart(spread, kept):
    nodes = {name: on(pod(0.1, owner="web", spread=spread)) for name in "abc"} | empty(3)
    plan = Hall(nodes).plan()
    assert 6 - len(unneeded(plan)) == kept
    assert "Spreading" in plan.staying.values()


def test_two_racks_stay_on_for_a_spread_workload():
    nodes = {name: on(pod(1, owner="web", spread=Spread.SOFT)) for name in "ab"} | {"c": on()}
    assert "c" not in unneeded(Hall(nodes, racks={"a": "r1", "b": "r1"}).plan())


def test_every_availability_zone_and_every_domain_keeps_a_node():
    nodes = {"a": on(1), "b": on(), "c": on(), "d": on(domains=["room=2"]), "e": on()}
    traits = {"a": Traits("east"), "b": Traits("west"), "c": Traits("west")}
    gone = unneeded(Hall(nodes, traits=traits).plan())
    assert gone in ({"b", "e"}, {"c", "e"})


def held(how):
    hall, fields = Hall({**BUSY_AND_EMPTY, "c": off()}), {}
    match how:
        case "StaleData":
            hall.read(NOW - 3600)
        case "CoolingIncident":
            hall.in_incident = True
        case "Paused":
            hall.policy = policy(paused=True)
        case "NotConsolidating":
            hall.policy = policy(consolidate=False)
        case "PendingPods":
            fields = {"waiting": waiting(1, ["c"])}
        case "FailingNodes":
            hall.nodes["c"] = on(is_usable=False, unready_since=NOW - 60)
        case _:
            fields = {"holds": {"default": how}}
    return hall, fields


@pytest.mark.parametrize(
    "how",
    [
        "StaleData",
        "CoolingIncident",
        "Paused",
        "NotConsolidating",
        "PendingPods",
        "FailingNodes",
        "WatchDown",
    ],
)
def test_nothing_stops_while_the_zone_is_held(how):
    hall, fields = held(how)
    plan = hall.plan(**fields)
    assert (plan.hold, unneeded(plan), plan.staying["b"]) == (how, set(), how)


@pytest.mark.parametrize(("how", "draining"), [("StaleData", ("b",)), ("CoolingIncident", ())])
def test_a_cooling_incident_also_ends_the_packing(how, draining):
    hall, _ = held(how)
    hall.nodes["b"] = on(state=NodeState.DRAINING)
    assert hall.plan().draining == draining


def test_silent_stopped_nodes_a_long_dead_one_and_a_pod_that_fits_nowhere_hold_nothing():
    dead = on(is_usable=False, unready_since=NOW - DAY)
    hall = Hall({**BUSY_AND_EMPTY, "c": off(), "d": off(), "e": dead}).read(NOW - 3600)
    hall.readings |= Hall(BUSY_AND_EMPTY).read().readings
    plan = hall.plan(waiting=waiting(99, []))
    assert (plan.hold, plan.stops, plan.starts) == (None, ("b",), ())


def test_no_node_is_emptied_onto_one_that_is_over_its_redline():
    nodes = {"a": on(pod(1, may_move=False)), "b": on(1)}
    assert unneeded(Hall(nodes).read().plan()) == {"b"}
    assert not unneeded(Hall(nodes).read(a=30).plan())


def test_a_node_whose_inlet_is_too_hot_whatever_runs_is_stopped_first():
    hall = Hall({"a": on(8), "b": on(), "c": on(), "d": on()}, policy(0.5), idle_rise={"c": 14})
    assert unneeded(hall.read(c=32).plan()) == {"c"}
