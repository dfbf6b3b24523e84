from collections import Counter

import numpy as np
import pytest

from coldaisle_models.hall.readings import Reading
from coldaisle_models.placement.batch import place_in_order, settled_fleet
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.rebalancing import consolidate
from coldaisle_models.rebalancing.idle import idle_nodes
from coldaisle_models.rebalancing.moves import Offer, Purpose, Rules, RunningPod
from coldaisle_models.rebalancing.plan import plan_moves
from coldaisle_models.state.demand import Demand
from tests.builders import CPUS, NOW, locations, model

PLACES = locations("abcd")
PAPER = {"cooling": {"plant": "Paper"}}
A_IS_HUNGRY = {"busy_watts": {"a": 800}}
A_HEATS_ITSELF = {"heats": {("a", "a"): 10}}


def hall(cores, policy=None, use=None, silent="", supply=18.0, **physics):
    """A settled fleet and its pods, from the cores of each pod on each node."""
    load = {node: sum(cores.get(node, ())) / CPUS for node in "abcd"} | (use or {})
    inlets = {node: supply + physics.get("idle_rise", {}).get(node, 0) for node in load}
    for (source, inlet), kelvin in physics.get("heats", {}).items():
        inlets[inlet] += kelvin * load[source]
    readings = {
        node: Reading(NOW, inlets[node], cpu_utilization=load[node], supply_celsius=supply)
        for node in load
        if node not in silent
    }
    running = [(node, Demand.requesting(each)) for node in cores for each in cores[node]]
    fleet = settled_fleet([model(PLACES, **physics)], readings, ZonePolicy(**policy or {}), running)
    return fleet, [RunningPod.on(fleet, f"p{n}", *each) for n, each in enumerate(running)]


def rules(fleet, **fields):
    made = Rules(fleet)
    vars(made).update(fields)
    return made


def wishes(*points):
    return list(np.array(points))


def routes(plan):
    return [move.pod.node + move.destination for move in plan.moves]


def test_the_pods_that_save_most_move_first_and_no_more_than_allowed():
    plan = plan_moves(*hall({"a": [1, 3, 2], "b": [1]}, **A_IS_HUNGRY), 2)
    assert [move.pod.demand.requested_cores for move in plan.moves] == [3, 2]
    assert 200 < plan.gain.watts < 260
    assert 0 < plan.gain.uncertainty_watts < plan.gain.watts


def test_each_destination_is_where_placement_would_put_the_replacement():
    fleet, pods = hall({"a": [2, 2, 2], "b": [1]}, busy_watts={"a": 800, "d": 500})
    plan = plan_moves(fleet, pods, 9)
    assert len({move.pod.uid for move in plan.moves}) == len(plan.moves) == 3
    for move in plan.moves:
        fleet = fleet.with_pod("a", -move.pod.demand)
        assert next(place_in_order(fleet, [move.pod.demand])).node == move.destination
        fleet = fleet.with_pod(move.destination, move.pod.demand)


@pytest.mark.parametrize("plant", [None, "FixedWater", "Chiller", "Paper"])
def test_pods_move_for_cooler_inlets_only_where_warmer_air_surely_pays(plant):
    fleet, pods = hall({"a": [2, 2, 2]}, {"cooling": {"plant": plant}}, **A_HEATS_ITSELF)
    assert bool(plan_moves(fleet, pods, 9).moves) == (plant == "Paper")

    asked_for = plan_moves(fleet, pods, 9, rules(fleet, prices_headroom=True))
    assert plant or (len(asked_for.moves), asked_for.gain.watts) == (3, pytest.approx(0))


STAYS = {
    "nodes are alike": hall({"a": [2, 2, 2]}),
    "the gain is within the curves' error": hall({"a": [2, 2]}, busy_watts={"a": 435}),
    "any inlet may be the hottest": hall(
        {"a": [0.1], "b": [5]}, PAPER, heats={("a", "a"): 10}, idle_rise={"a": 3, "c": 3, "d": 3}
    ),
    "too large for a better node": hall({"a": [5], "b": [5], "c": [5], "d": [5]}, **A_IS_HUNGRY),
    "the pod is idle": hall({"a": [4]}, use={"a": 0.0}, **A_IS_HUNGRY),
    "the source is silent": hall({"a": [4]}, silent="a", **A_IS_HUNGRY),
    "the others are silent": hall({"a": [4]}, silent="bcd", **A_IS_HUNGRY),
    "the others would overheat": hall(
        {"a": [4]}, heats={(n, n): 30 for n in "bcd"}, busy_watts={"a": 8000}
    ),
}


@pytest.mark.parametrize("case", STAYS)
def test_nothing_moves_without_a_sure_gain(case):
    assert plan_moves(*STAYS[case], 9).moves == ()


def test_a_plan_is_judged_whole_where_one_move_is_lost_in_the_error():
    physics = {"heats": {("a", "a"): 4, ("b", "b"): 4}, "idle_rise": dict.fromkeys("abcd", 15)}
    fleet, pods = hall({"a": [0.25] * 20, "b": [0.25] * 20}, PAPER, supply=5, **physics)
    assert plan_moves(fleet, pods, 1).moves == ()
    assert Counter(route[0] for route in routes(plan_moves(fleet, pods, 10))) == {"a": 5, "b": 5}


def test_an_inlet_is_brought_under_its_redline_even_at_a_cost_and_from_a_resting_node():
    fleet, pods = hall({"a": [1] * 8}, supply=21, busy_watts={"a": 100}, **A_HEATS_ITSELF)
    plan = plan_moves(fleet, pods, 9, rules(fleet, resting_nodes="a"))
    assert [move.purpose for move in plan.moves] == [Purpose.RELIEVE] * 3
    assert plan.after.zones[0].inlet_celsius.max() < 27
    assert plan.gain.watts < 0


def test_a_hot_inlet_is_relieved_where_every_node_heats_it():
    heats = {("a", "a"): 10} | {(node, "a"): 1 for node in "bcd"}
    plan = plan_moves(*hall({"a": [2] * 4}, supply=20, heats=heats), 1)
    assert plan.after.zones[0].inlet_celsius.max() < 27


def test_no_pod_leaves_a_resting_node_to_save_power():
    fleet, pods = hall({"a": [2]}, **A_IS_HUNGRY)
    assert plan_moves(fleet, pods, 9, rules(fleet, resting_nodes="a")).moves == ()


def test_a_marginal_plan_is_carried_on_but_not_started():
    fleet, pods = hall({"a": [2]}, busy_watts={"a": 460})
    assert routes(plan_moves(fleet, pods, 9)) == ["ab"]
    assert routes(plan_moves(fleet, pods, 9, rules(fleet, is_at_rest=True))) == []


class Offering(Rules):
    batch_size = 2

    def __init__(self, gone, lingering=None, barred=()):
        self.offers, self.barred = (gone, lingering or gone), barred

    def offer(self, pod, earlier, *, lingering):
        return self.offers[lingering]

    def admits(self, pod, batch):
        return pod.uid not in self.barred


@pytest.mark.parametrize(
    ("offering", "expected"),
    [
        pytest.param(Offering(Offer(["a", "c"])), ["ac"], id="the one feasible node"),
        pytest.param(Offering(Offer(["a"])), [], id="it would land back"),
        pytest.param(Offering(Offer([])), [], id="no feasible node"),
        pytest.param(
            Offering(Offer(["a", "b", "c"], wishes([0, 0, 1]))), ["ac"], id="its wish wins"
        ),
        pytest.param(Offering(Offer(["a", "b"], wishes([1, 0]))), [], id="it wishes to stay"),
        pytest.param(
            Offering(Offer(["a", "b"], wishes([1, 0], [0, 1]))), [], id="its wishes disagree"
        ),
        pytest.param(Offering(Offer(["b"]), Offer(["d"])), [], id="worse if the old pod lingers"),
    ],
)
def test_a_move_needs_every_possible_landing_to_be_better(offering, expected):
    fleet, pods = hall({"a": [2]}, busy_watts={"a": 800, "d": 900})
    assert routes(plan_moves(fleet, pods, 9, offering)) == expected


def test_the_batch_takes_the_best_pods_that_may_leave_now():
    fleet, pods = hall({"a": [3, 2, 1, 1]}, **A_IS_HUNGRY)
    plan = plan_moves(fleet, pods, 9, Offering(Offer(list("abcd")), barred={"p0"}))
    assert [move.pod.uid for move in plan.batch] == ["p1", "p2"]
    assert len(plan.moves) == 4


def packing(cores, reserve_share=0.25):
    return hall(cores, {"consolidate": True, "rebalancing": {"reserve_share": reserve_share}})


def test_consolidation_empties_only_nodes_whose_every_pod_may_move():
    fleet, pods = packing({"a": [1, 1], "b": [1, 1], "c": [4]})
    assert (
        routes(plan_moves(fleet, [p for p in pods if p.uid not in ("p0", "p4")], 9)) == ["bc"] * 2
    )


@pytest.mark.parametrize(
    ("cores", "reserve_share", "most_moves"),
    [
        pytest.param({"a": [3, 3], "b": [3, 3]}, 0, 9, id="the rest has no room for all"),
        pytest.param({"a": [1], "b": [4]}, 0.75, 9, id="the node would only join the reserve"),
        pytest.param({"a": [1, 1], "b": [3, 3]}, 0, 1, id="too few moves are allowed"),
    ],
)
def test_consolidation_starts_nothing_that_frees_no_node(cores, reserve_share, most_moves):
    assert plan_moves(*packing(cores, reserve_share), most_moves).moves == ()


def test_a_node_with_more_pods_than_the_plan_is_long_can_still_be_emptied():
    fleet, pods = packing({"a": [1, 1], "b": [2, 2, 2]})
    assert routes(plan_moves(fleet, pods, 1, rules(fleet, finishes_nodes=True))) == ["ab"] * 2


@pytest.mark.parametrize(
    ("busy", "allowed", "usable", "before", "expected"),
    [
        pytest.param("a", "abcd", "abcd", "", "cd", id="one is the reserve"),
        pytest.param("a", "abc", "abcd", "", "c", id="one must stay on"),
        pytest.param("a", "abcd", "abc", "", "c", id="a broken node is not ours to switch"),
        pytest.param("a", "abcd", "ad", "bc", "bc", id="nodes that are off stay listed"),
        pytest.param("ad", "abcd", "ad", "bc", "c", id="one is wanted back for the reserve"),
    ],
)
def test_idle_nodes_are_the_empty_ones_beyond_the_reserve(busy, allowed, usable, before, expected):
    fleet, _ = packing({node: [1] for node in busy})
    assert idle_nodes(fleet.zones[0], set(allowed), set(usable), set(before)) == list(expected)


@pytest.mark.parametrize(("reserve_share", "moves"), [(0.5, 1), (0.75, 0)])
def test_where_the_reserve_takes_too_long_to_plan_spare_capacity_decides(
    monkeypatch, reserve_share, moves
):
    monkeypatch.setattr(consolidate, "_MOST_MOVES_TO_FILL_RESERVE", 0)
    fleet, pods = packing({"a": [1], "b": [1], "c": [1], "d": [4]}, reserve_share)
    assert len(plan_moves(fleet, pods, 1, rules(fleet, finishes_nodes=True)).moves) == moves
