"""Fan power, exploration and derived rack caps, on zones that can be worked out by hand."""

from collections import Counter

import pytest

from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.placement.explore import explore
from coldaisle_models.placement.rack_caps import derived_caps_watts
from coldaisle_models.policy.cooling import Cooling
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet
from tests.builders import locations, model
from tests.models.placement.test_placement import counts, node, passing, zone

FANS = {
    "no speed is reported": (0.0, None, 1000),
    "half speed": (0.0, 0.5, 500),
    "half speed with a fixed part": (0.2, 0.5, 600),
    "standing still": (0.2, 0.0, 200),
}


@pytest.mark.parametrize(("fixed", "speed", "watts"), FANS.values(), ids=FANS)
def test_fan_power_is_linear_in_speed(fixed, speed, watts):
    cooling = Cooling(fan_watts=1000, fan_fixed_share=fixed)
    assert cooling.fan_watts_at(speed) == pytest.approx(watts)


def explored(*states, siblings=(), order=1):
    """Where each of 400 pods is sent instead of the best node."""
    fleet = Fleet.of(states)
    made = decide(fleet, Pod(Demand.requesting(1), Counter(siblings)), list(fleet.numbers)[::order])
    drawn = (explore(fleet, made, made.best(made.passes), f"uid-{n}") for n in range(400))
    return [None if index is None else made.nodes[index] for index in drawn]


class TestExploration:
    def test_it_is_off_by_default(self):
        assert set(explored(zone())) == {None}

    def test_that_share_of_pods_is_spread_evenly(self):
        sent = Counter(explored(zone(policy={"exploration_rate": 0.3})))
        assert [sent[name] for name in "abc"] == pytest.approx([40] * 3, abs=15)

    def test_the_order_of_the_offer_changes_nothing(self):
        state = zone(policy={"exploration_rate": 0.5})
        assert explored(state) == explored(state, order=-1)

    def test_it_avoids_hot_and_full_nodes_siblings_and_other_zones(self):
        places = locations("abcde")
        state = zone(places, model(places), {"exploration_rate": 1}, a=node(28), b=node(cpu=0.85))
        elsewhere = locations("z", zone="other")
        other = zone(elsewhere, model(elsewhere, busy_watts={"z": 900}))
        assert set(explored(state, other, siblings=["c"])) == {"d", "e"}

    def test_it_stops_when_every_node_is_over_a_limit(self):
        state = zone(policy={"exploration_rate": 1}, **dict.fromkeys("abc", node(28)))
        assert set(explored(state)) == {None}


PAIRS = locations("abcd", a="left", b="left", c="right", d="right")


def pairs(c_rise, cpu=0.0):
    """Full load on the left rack, 1,000 W against 200 W idle, adds 4 K to the inlet of c."""
    trained = model(PAIRS, heats={("a", "c"): 4}, idle_rise={"c": c_rise})
    inlets = {"c": 18 + c_rise + 4 * cpu}
    nodes = {name: node(inlets.get(name, 18), cpu, supply=18) for name in "abcd"}
    return zone(PAIRS, trained, **nodes)


CAPS = {
    "a quarter of the rack's heat fits": (8, 0.0, 400),
    "present load changes nothing": (6, 0.5, 800),
    "the rack is over its cap already": (8, 0.5, 400),
    "even idle is too hot": (10, 0.0, 200),
    "full load fits": (2, 0.0, 1000),
}


class TestDerivedRackCaps:
    @pytest.mark.parametrize(("c_rise", "cpu", "left"), CAPS.values(), ids=CAPS)
    def test_a_cap_is_the_draw_at_which_an_inlet_reaches_its_redline(self, c_rise, cpu, left):
        caps = derived_caps_watts(pairs(c_rise, cpu))
        assert caps == pytest.approx({"left": left, "right": 1000}, rel=1e-3)

    def test_there_are_none_without_a_model_or_a_fresh_inlet(self):
        stale = dict.fromkeys("abcd", node(age=3600))
        assert derived_caps_watts(zone(PAIRS)) == {}
        assert derived_caps_watts(zone(PAIRS, model(PAIRS), **stale)) == {}

    def test_they_refuse_no_load_that_the_redline_allows(self):
        state = pairs(8)
        assert "b" in passing(state, cores=8)
        assert state.power_watts[:2].sum() + 320 > derived_caps_watts(state)["left"]


def test_within_a_capped_rack_load_goes_to_the_node_that_heats_least():
    trained = model(PAIRS, heats={("a", "c"): 2, ("c", "c"): 3, ("d", "c"): 3}, idle_rise={"c": 4})
    policy = {"rack_power_caps_watts": {"left": 410}}
    placed = counts(zone(PAIRS, trained, policy, c=node(24)), 12)
    assert (placed["a"], placed["b"]) == (0, 5)
