"""What is not known of a node must not make it look like the best one."""

from collections import Counter

import pytest

from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.placement.batch import place_in_order, settled_fleet
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.placement.scores import scores
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from tests.builders import NOW, locations, model

CORE = Demand.requesting(1)


def fleet_of(trained, **cpu):
    readings = {node: Reading(NOW, 20.0, cpu_utilization=busy) for node, busy in cpu.items()}
    return settled_fleet([trained], readings, ZonePolicy())


def scores_of(fleet, siblings=()):
    decision = decide(fleet, Pod(CORE, Counter(siblings)), list(fleet.numbers))
    return scores(decision, decision.best(decision.passes))


def test_a_node_without_capacity_is_no_free_ride():
    trained = model((*locations("ab"), Location(node="c")), busy_watts={"a": 300})
    assert scores_of(fleet_of(trained, a=0, b=0, c=0)) == [10, 1, 5]


def test_a_node_without_capacity_still_takes_a_pod_that_has_no_other():
    assert scores_of(fleet_of(model((Location(node="a"),)), a=0)) == [10]


@pytest.mark.parametrize(
    ("load_of_b", "expected"),
    [
        pytest.param(0.7, "bba", id="it is used last"),
        pytest.param(None, "aaa", id="unless no node's load is known"),
    ],
)
def test_a_state_without_a_nodes_load_does_not_make_it_idle(load_of_b, expected):
    fleet = fleet_of(model(locations("ab"), busy_watts={"a": 300}), a=None, b=load_of_b)
    assert "".join(each.node for each in place_in_order(fleet, [CORE] * 3)) == expected


def test_a_new_server_borrows_no_curve_from_other_equipment():
    places = (*locations("a"), Location(node="switch"))
    trained = model(places, busy_watts={"a": 400, "switch": 1})
    curves = ZonePhysics((*places, *locations("n")), trained).power_curves({})
    assert curves[2, [0, -1]] == pytest.approx([100, 500])


def test_a_siblings_node_loses_to_every_other_in_case_affinity_rules_out_the_best():
    trained = model(locations("abc"), busy_watts={"a": 200, "b": 250})
    assert scores_of(fleet_of(trained, a=0, b=0, c=0), siblings=["b"]) == [10, 0, 1]
