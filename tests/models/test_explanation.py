"""Each node has 10 CPUs, and draws 100 W idle and 40 W more for each busy core."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.explanation import words
from coldaisle_models.explanation.node import explain_node
from coldaisle_models.explanation.pod import explain_decision
from coldaisle_models.explanation.records import Placement
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.state.demand import Demand
from tests.builders import NOW, locations, model, node_object, telemetry_object, timestamp

NODES = list("abcd")


def view_of(inlets=None, cpu=None, spec=None, ages=None, has_model=True, **physics):
    store = ClusterStore(lambda: NOW)
    inlets = dict.fromkeys(NODES, 20) | (inlets or {})
    if has_model:
        rise = {name: inlet - 20 for name, inlet in inlets.items()}
        store.use_model("default", model(locations(NODES), idle_rise=rise, **physics))
    store.put_zone({"metadata": {"name": "default"}, "spec": spec or {}})
    for name, inlet in inlets.items():
        store.put_node(node_object(name))
        at = NOW - (ages or {}).get(name, 0)
        store.put_telemetry(telemetry_object(name, inlet, (cpu or {}).get(name, 0.0), at))
    return store


def fleet_of(*arguments, **options):
    return view_of(*arguments, **options).fleet()


def explained(fleet, cores=5, siblings=(), nodes=NODES, gpus=0, **options):
    pod = Pod(Demand.requesting(cores, gpus), Counter(siblings))
    decision = decide(fleet, pod, nodes)
    return explain_decision(fleet, pod.demand, decision, uid="u", decided_at=NOW, **options)


def names(candidates):
    return [each.node for each in candidates]


def test_the_cost_is_split_into_server_and_cooling_watts():
    spec = {"cooling": {"plant": "Paper"}}
    placement = explained(fleet_of(spec=spec, busy_watts={"b": 200, "d": 300}))
    favourite = placement.favourite
    assert (placement.basis, favourite.node, favourite.server_watts) == ("LowestCost", "b", 100)
    # No inlet warms, so the supply air stays at 27 °C.
    assert favourite.cooling_watts == pytest.approx(100 / 5.4368, abs=0.01)
    assert favourite.cost_watts == pytest.approx(100 + favourite.cooling_watts)
    assert names(placement.runners_up) == ["d", "a", "c"]
    assert Placement.model_validate_json(placement.model_dump_json(exclude_none=True)) == placement


@pytest.mark.parametrize("plant", [None, "FixedWater"])
def test_the_price_of_headroom_is_not_shown_as_cooling(plant):
    fleet = fleet_of(spec={"cooling": {"plant": plant}}, heats={("a", "a"): 6})
    placement = explained(fleet, nodes="ab")
    cool, (warm,) = placement.favourite, placement.runners_up

    assert warm.cost_watts > cool.cost_watts + 1
    assert warm.cooling_watts == cool.cooling_watts
    assert warm.has_plant == bool(plant)


BARRED = {
    "pushes another inlet over": (
        {"inlets": {"d": 26}, "heats": {("a", "d"): 3}},
        "the pod would add 1.50 K to the inlet of d, and put it 0.50 K over its 27 °C redline",
    ),
    "heats a hot inlet": (
        {"inlets": {"d": 28}, "heats": {("a", "d"): 1}},
        "the pod would add 0.50 K to the inlet of d, which is 1.00 K over its 27 °C redline",
    ),
    "is hot itself": ({"inlets": {"a": 29}}, "its own inlet is 2.00 K over its 27 °C redline"),
    "was hot when it went silent": (
        {"inlets": {"a": 29}, "ages": {"a": 1000}},
        "its inlet was over its 27 °C redline when its sensor went silent",
    ),
    "overloads its rack": (
        {"spec": {"rackPowerCapsWatts": {"a": 270}}},
        "rack a would be 30 W over its 270 W cap",
    ),
    "is too busy": ({"cpu": {"a": 0.45}}, "its CPUs would be 95.0% taken, over the 90% ceiling"),
}


@pytest.mark.parametrize(("hall", "reason"), BARRED.values(), ids=BARRED)
def test_a_barred_node_says_by_how_much(hall, reason):
    barred = {each.node: each for each in explained(fleet_of(**hall)).barred}
    assert words.breaches(barred["a"]) == [reason]


def test_a_node_that_hysteresis_still_bars_says_that_it_was_over():
    store = view_of(
        {"a": 29}, {"a": 1.0}, {"rackPowerCapsWatts": {"a": 460}}, busy_watts={"a": 400}
    )
    store.refresh()
    store.put_telemetry(telemetry_object("a", 26.7, 0.87))
    store.refresh()
    (barred,) = explained(store.fleet(), cores=0.1).barred
    assert words.breaches(barred) == [
        "its own inlet was over its 27 °C redline and is only 0.20 K under it",
        "rack a was over its 460 W cap and would be only 8 W under",
        "it was over the 90% ceiling and would still be 88.0% taken",
    ]


def test_a_zone_whose_cooling_failed_is_set_back_and_a_borrowed_cost_is_not_split():
    store = view_of()
    store.put_node(node_object("e", zone="other"))
    store.put_telemetry(telemetry_object("e"))
    incident = {"type": "CoolingIncident", "status": "True", "reason": "InletsRose"}
    status = {"conditions": [incident | {"lastTransitionTime": timestamp(NOW)}]}
    store.put_zone({"metadata": {"name": "default"}, "status": status})
    placement = explained(store.fleet(), nodes=["a", "e"])
    assert placement.runners_up[0].setback == "CoolingIncident"
    assert "e ranks first of 2 nodes within limits. There the pod adds an assumed" in words.choice(
        placement
    )


def test_a_node_without_the_gpus_says_so():
    assert words.breaches(explained(fleet_of(), gpus=2).favourite) == ["it is 2 GPUs short"]


def test_a_node_counts_once_under_its_firmest_limit_and_names_every_limit():
    placement = explained(fleet_of(inlets={"a": 29, "b": 29}, cpu={"a": 0.8}))
    assert words.barred(placement.barred_nodes) == "1 by the redline, 1 by the ceiling"
    assert [len(words.breaches(each)) for each in placement.barred] == [1, 2]


BASES = {
    "OnlyNode": ({"inlets": {"a": 29, "b": 29, "d": 29}}, NODES, "c is the only node within"),
    "LeastBad": ({"inlets": {"a": 33, "b": 31, "c": 29, "d": 32}}, NODES, "c is the least bad"),
    "Refused": ({"inlets": {"a": 29}, "spec": {"strict": True}}, ["a"], "lets the pod wait"),
    "NoNode": ({}, [], "No node has room"),
    "Exploration": ({"spec": {"explorationRate": 1}}, NODES, "drawn at random from 4"),
}


@pytest.mark.parametrize("basis", BASES)
def test_the_basis_of_the_choice_is_named(basis):
    hall, nodes, said = BASES[basis]
    placement = explained(fleet_of(**hall), nodes=nodes)
    assert placement.basis == basis
    assert said in words.choice(placement)


def test_a_cheaper_node_that_lost_is_listed_with_what_held_it_back():
    fleet = fleet_of(busy_watts={"a": 100, "b": 200, "c": 300}, ages={"b": 1000})
    placement = explained(fleet, siblings=["a"])
    assert placement.favourite.node == "c"
    setbacks = {each.node: each.setback for each in placement.runners_up}
    assert setbacks == {"d": "Cost", "b": "NoReading", "a": "Replicas"}
    assert names(explained(fleet, siblings=["a"], shown=1).runners_up) == ["d", "a"]


@pytest.mark.parametrize(
    ("status", "favourite"),
    [({"cpuCelsius": 89}, "a"), ({"cpuCelsius": 92}, "b"), ({"gpuCelsius": 85}, "b")],
)
def test_load_is_steered_from_a_processor_near_throttling_but_no_pod_waits(status, favourite):
    view, telemetry = view_of(busy_watts={"a": 100, "b": 200}), telemetry_object("a")
    view.put_telemetry(telemetry | {"status": telemetry["status"] | status})
    placement = explained(view.fleet())
    assert placement.favourite.node == favourite
    held_back = [each.node for each in placement.runners_up if each.setback == "Throttling"]
    assert held_back == ([] if favourite == "a" else ["a"])
    assert explained(view.fleet(), nodes=["a"]).favourite.node == "a"


def test_the_pods_own_node_wins_a_tie_unless_the_extender_named_another():
    assert explained(fleet_of(), actual="c").favourite.node == "c"
    named = explained(fleet_of(), actual="c", favourite="a")
    assert (named.favourite.node, named.actual.node, named.actual.setback) == ("a", "c", "Tie")


def test_a_node_that_was_not_offered_or_is_unknown_still_gets_its_figures():
    fleet = fleet_of(inlets={"d": 29})
    assert explained(fleet, nodes=["a"], actual="d").actual.redline.cause == "OwnInletHot"
    stranger = explained(fleet, nodes=["a", "new"]).runners_up[0]
    assert (stranger.node, stranger.server_watts, stranger.setback) == ("new", None, "NoReading")


_EACH = st.sampled_from(NODES)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    inlets=st.dictionaries(_EACH, st.integers(20, 29)),
    cpu=st.dictionaries(_EACH, st.sampled_from([0.3, 0.7, 1.0])),
    heats=st.dictionaries(st.tuples(_EACH, _EACH), st.sampled_from([0.02, 1, 4]), max_size=6),
    cap_watts=st.integers(100, 500),
    cores=st.sampled_from([0.1, 2, 7]),
)
def test_every_barred_node_has_a_breach_whose_figure_is_over_its_limit(
    inlets, cpu, heats, cap_watts, cores
):
    fleet = fleet_of(inlets, cpu, {"rackPowerCapsWatts": {"b": cap_watts}}, heats=heats)
    placement = explained(fleet, cores, shown=len(NODES))
    assert len(placement.barred) == placement.barred_nodes.total
    assert sorted(names([placement.favourite, *placement.runners_up, *placement.barred])) == NODES
    for each in placement.barred:
        assert each.breaks_a_limit
        assert each.redline is None or each.redline.over_kelvin >= 0
        assert each.rack_cap is None or each.rack_cap.over_watts >= 0
        assert each.ceiling is None or each.ceiling.utilization > each.ceiling.ceiling


def test_a_node_is_told_who_heats_its_inlet_and_whose_it_heats():
    heats = {("a", "c"): 2, ("b", "c"): 3, ("d", "c"): 1, ("c", "d"): 0.5}
    standing = explain_node(fleet_of(cpu={"a": 0.5, "c": 0.2}, heats=heats), "c", shown=2)

    def rows(influence):
        return [(each.node, each.now_kelvin, each.full_load_kelvin) for each in influence.strongest]

    assert (rows(standing.heated_by), standing.heated_by.others) == ([("b", 0, 3), ("a", 1, 2)], 1)
    assert rows(standing.heats) == [("d", 0.1, 0.5)]
    assert (standing.one_core.server_watts, standing.rank, standing.servers) == (40, 1, 4)
    assert standing.limits.rack_watts == 180


def test_without_a_model_no_node_is_said_to_heat_another():
    standing = explain_node(fleet_of(has_model=False), "a")
    assert (standing.heated_by, standing.heats, standing.one_core.peak_rise_kelvin) == (None,) * 3
    assert not standing.prediction.has_power_model
