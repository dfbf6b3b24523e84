from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import STALE_SECONDS, Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.placement.batch import Placed, place_in_order
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.placement.judge import Limit
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.estimate import HOLD_SECONDS, estimate
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.ledger import Change
from coldaisle_models.state.snapshot import NodeSnapshot
from tests.builders import NOW, bundle, locations, model

ABC = locations("abc")
ABCD = locations("abcd")
using = Demand.requesting


def node(inlet=20.0, cpu=0.0, age=0.0, supply=None, watts=None, **rest):
    return NodeSnapshot(Reading(NOW - age, inlet, supply, watts, cpu), **rest)


def zone(places=ABC, trained=None, policy=None, latches=None, now=NOW, **nodes):
    snapshots = [nodes.get(place.node, node()) for place in places]
    return estimate(
        ZonePhysics(places, trained), ZonePolicy(**policy or {}), snapshots, now, latches
    )


def decision(*states, cores=1.0, siblings=()):
    fleet = Fleet.of(states)
    return decide(fleet, Pod(using(cores), Counter(siblings)), list(fleet.numbers))


def passing(*states, **pod):
    made = decision(*states, **pod)
    return "".join(name for name, passes in zip(made.nodes, made.passes, strict=True) if passes)


def best(*states, **pod):
    made = decision(*states, **pod)
    return made.nodes[made.best(made.passes)]


def counts(state, pods):
    return Counter(placed.node for placed in place_in_order(Fleet.of([state]), [using(1)] * pods))


def test_each_inlet_follows_the_supply_air_as_closely_as_it_was_seen_to():
    plain = bundle(ABC)
    learned = {"typical_supply_celsius": 18, "supply_gain": (0.8, 1, 1.2)}
    inlet = plain.manifest.inlet.model_copy(update=learned)
    trained = ZoneModel(Bundle(plain.manifest.model_copy(update={"inlet": inlet}), plain.graphs))
    state = zone(trained=trained, **{name: node(20, supply=20) for name in "abc"})
    assert state.inlet_celsius == pytest.approx([19.6, 20, 20.4])


class TestCost:
    def test_a_cool_node_that_heats_the_hottest_inlet_loses_to_a_warm_one_that_does_not(self):
        trained = model(ABC, heats={("a", "c"): 2, ("c", "c"): 2}, idle_rise={"b": 2, "c": 5})
        assert best(zone(trained=trained, a=node(18), b=node(20), c=node(23))) == "b"

    def test_the_cost_is_server_watts_plus_cooling_watts_at_the_warmest_safe_supply(self):
        trained = model(ABC, heats={("a", "c"): 2}, idle_rise={"c": 5})
        state = zone(
            trained=trained,
            **{n: node(t, supply=18) for n, t in zip("abc", (18, 18, 23), strict=True)},
        )

        def facility(watts, supply):
            return watts * (1 + 1 / (0.0068 * supply**2 + 0.0008 * supply + 0.458))

        expected = [facility(340, supply) - facility(300, 22) for supply in (21.8, 22)]
        assert decision(state).cost_watts[:2] == pytest.approx(expected, rel=2e-3)

    def test_a_frugal_server_wins(self):
        assert best(zone(trained=model(ABC, busy_watts={"c": 300}))) == "c"

    def test_where_the_model_sees_no_difference_pods_spread(self):
        assert counts(zone(trained=model(ABC)), 12) == {"a": 4, "b": 4, "c": 4}

    def test_consolidation_fills_one_node_before_it_wakes_the_next(self):
        state = zone(trained=model(ABC), policy={"consolidate": True})
        assert counts(state, 12) == {"a": 9, "b": 3}

    @pytest.mark.parametrize(
        "policy", [{}, {"max_supply_celsius": 20}, {"cooling": {"plant": "FixedWater"}}]
    )
    def test_headroom_has_a_price_where_warmer_air_saves_nothing(self, policy):
        trained = model(ABC, heats={("a", "c"): 1})
        assert counts(zone(trained=trained, policy=policy), 6)["a"] == 0

    @pytest.mark.parametrize(("plant", "nodes"), [("FixedWater", "a"), ("Paper", "bc")])
    def test_the_plant_decides_between_a_frugal_node_and_a_cool_one(self, plant, nodes):
        trained = model(ABC, heats={("a", "c"): 4}, idle_rise={"c": 5}, busy_watts={"a": 390})
        assert best(zone(trained=trained, policy={"cooling": {"plant": plant}})) in nodes

    def test_without_a_model_cooler_inlets_cost_less(self):
        cost = decision(zone(a=node(24), b=node(18), c=node(19))).cost_watts
        assert list(np.argsort(cost)) == [1, 2, 0]

    def test_without_a_model_a_burst_does_not_herd(self):
        assert counts(zone(a=node(20.4), b=node(20.2), c=node(20.4)), 9).keys() == set("abc")

    def test_without_models_the_cooler_zone_wins(self):
        assert best(zone(a=node(25), b=node(25), c=node(25)), zone(locations("xy", "cool"))) == "x"

    def test_a_zone_is_not_favoured_for_lacking_a_model(self):
        made = decision(zone(trained=model(ABC)), zone(locations("xy", "new")))
        assert made.cost_watts[3] == pytest.approx(made.cost_watts[0])


class TestEstimate:
    @pytest.mark.parametrize(
        ("reading", "expected"),
        [(20.0, 20.3), (21.0, 20.5), (19.0, 19.5), (35.0, 34.5), (20.7, 20.6)],
    )
    def test_the_model_refines_a_reading_only_within_its_rounding(self, reading, expected):
        places = locations("abcde")
        state = zone(places, model(places, idle_rise={"a": 0.3}), a=node(reading))
        assert state.inlet_celsius[0] == pytest.approx(expected)

    @pytest.mark.parametrize(("hours", "expected"), [(7, 20.5), (72, 20.7)])
    def test_only_a_seasoned_model_outvotes_a_reading_that_noise_tipped_down(self, hours, expected):
        places = locations("abcde")
        made = bundle(places, idle_rise={"a": 0.7})
        manifest = made.manifest.model_copy(update={"trained_from": NOW - hours * 3600})
        state = zone(places, ZoneModel(replace(made, manifest=manifest)))
        assert state.inlet_celsius[0] == pytest.approx(expected)

    @pytest.mark.parametrize(
        ("change", "cpu", "inlet", "utilization", "settled"),
        [
            pytest.param(Change(using(5)), 0, 20.0, 0.5, 22, id="not started"),
            pytest.param(
                Change(using(5), NOW + 9), 0, 20.0, 0.5, 22, id="started after the reading"
            ),
            pytest.param(
                Change(using(5), NOW - 300), 0.5, 21.264, 0.5, 22, id="only the CPU shows it"
            ),
            pytest.param(
                Change(using(5), NOW - 9000), 0.5, 22.0, 0.5, 22, id="all readings show it"
            ),
            pytest.param(Change(-using(5), NOW), 0.5, 22.0, 0, 20, id="just left"),
        ],
    )
    def test_load_counts_exactly_once(self, change, cpu, inlet, utilization, settled):
        trained = model(ABC, heats={("a", "b"): 4})
        state = zone(trained=trained, a=node(cpu=cpu, changes=[change]), b=node(inlet))
        assert state.utilization[0] == pytest.approx(utilization)
        assert state.inlet_celsius[1] == pytest.approx(settled, abs=0.01)

    def test_adding_a_pod_to_a_state_agrees_with_estimating_it_from_the_ledger(self):
        trained = model(ABC, heats={("a", "b"): 4, ("a", "c"): 1})
        added = zone(trained=trained).with_pod(0, using(3))
        estimated = zone(trained=trained, a=node(demand=using(3), changes=[Change(using(3))]))
        for field in ("inlet_celsius", "power_watts", "utilization", "requested"):
            assert getattr(added, field) == pytest.approx(getattr(estimated, field))

    def test_a_shared_chassis_meter_counts_once(self):
        blades = tuple(Location(node=name, rack="r", chassis="x", cpus=10) for name in "ab")
        assert zone(blades, a=node(watts=900), b=node(watts=900)).power_watts.sum() == 900

    def test_a_model_is_not_used_for_a_node_that_moved(self):
        trained = model(ABC, heats={("a", "b"): 4, ("c", "b"): 1})
        heat = ZonePhysics(locations("abc", a="elsewhere"), trained).heat
        assert heat.to_inlets([1])[:, 0] * 400 == pytest.approx([0.5, 0, 1])

    def test_adding_an_annotation_is_not_a_move(self):
        slotted = tuple(place.model_copy(update={"slot": 3}) for place in ABC)
        heat = ZonePhysics(slotted, model(ABC, heats={("a", "b"): 4})).heat
        assert heat.from_node(0)[1] * 400 == pytest.approx(4)

    @pytest.mark.parametrize(("hardware", "watts"), [("old", 900), (None, 1300)])
    def test_a_new_node_borrows_from_its_hardware_else_its_zone(self, hardware, watts):
        old, new = (Location(node=name, hardware=name, cpus=10) for name in ("old", "new"))
        trained = model((old, new), busy_watts={"old": 800, "new": 300})
        added = Location(node="added", hardware=hardware, cpus=20)
        curves = ZonePhysics((old, new, added), trained).power_curves({})
        assert curves[2, -1] == pytest.approx(watts)


class TestLimits:
    def test_a_node_is_barred_if_the_pod_would_push_another_inlet_over(self):
        trained = model(ABC, heats={("a", "c"): 5}, idle_rise={"c": 6})
        state = zone(trained=trained, c=node(26))
        assert passing(state, cores=1) == "abc"
        assert passing(state, cores=3) == "bc"

    def test_the_margin_bars_nothing(self):
        assert passing(zone(c=node(26), policy={"margin_kelvin": 5})) == "abc"

    @pytest.mark.parametrize(("inlet", "own", "expected"), [(30, 35, "abc"), (22, 21, "ab")])
    def test_a_node_may_have_its_own_redline(self, inlet, own, expected):
        assert passing(zone(c=node(inlet, redline_celsius=own))) == expected

    def test_a_hot_inlet_bars_only_its_node_and_those_that_heat_it_materially(self):
        trained = model(ABCD, heats={("a", "d"): 1, ("b", "d"): 0.01})
        assert passing(zone(ABCD, trained, d=node(29))) == "bc"

    def test_a_lone_inlet_that_nothing_can_cool_is_left_out_of_the_ranking(self):
        heats = {("a", "c"): 2, ("b", "d"): 0.04, ("c", "c"): 2}
        trained = model(ABCD, heats=heats, idle_rise={"c": 3, "d": 20})
        state = zone(ABCD, trained, c=node(23), d=node(40))
        assert best(state) == "b"
        assert state.hot[3]

    @pytest.mark.parametrize(
        ("snapshot", "expected"),
        [
            pytest.param(node(demand=using(8)), "abc", id="requests reach it exactly"),
            pytest.param(node(demand=using(8.5)), "bc", id="requests"),
            pytest.param(node(cpu=0.85), "bc", id="measured use"),
            pytest.param(
                node(cpu=0.5, changes=[Change(using(3.5))]), "bc", id="measured plus pending"
            ),
            pytest.param(node(cpu=0.6, demand=using(6)), "abc", id="not their sum"),
        ],
    )
    def test_the_ceiling_applies_to_the_larger_of_requests_and_use(self, snapshot, expected):
        assert passing(zone(a=snapshot)) == expected

    def test_a_rack_cap_bars_the_whole_rack(self):
        places = locations("abc", a="r", b="r")
        state = zone(places, model(places), {"rack_power_caps_watts": {"r": 250}})
        assert passing(state, cores=1) == "abc"
        assert passing(state, cores=2) == "c"

    @pytest.mark.parametrize(
        ("over", "just_under", "well_under"),
        [
            pytest.param(node(27.3), node(26.7), node(26.3), id="redline"),
            pytest.param(node(cpu=0.95), node(cpu=0.87), node(cpu=0.8), id="ceiling"),
            pytest.param(node(watts=510), node(watts=490), node(watts=450), id="rack cap"),
        ],
    )
    def test_a_limit_lets_go_only_well_below_where_it_caught(self, over, just_under, well_under):
        policy = {"rack_power_caps_watts": {"a": 500}}
        latches = zone(policy=policy, a=over).latches
        assert passing(zone(policy=policy, a=just_under), cores=0.1) == "abc"
        assert passing(zone(policy=policy, a=just_under, latches=latches), cores=0.1) == "bc"
        assert passing(zone(policy=policy, a=well_under, latches=latches), cores=0.1) == "abc"

    @pytest.mark.parametrize(
        ("nodes", "expected"),
        [
            pytest.param((node(33), node(28), node(30)), "b", id="all too hot"),
            pytest.param((node(cpu=1), node(cpu=0.97), node(cpu=0.9)), "c", id="all full"),
            pytest.param((node(cpu=1), node(28), node(cpu=1)), "b", id="the ceiling is firmer"),
        ],
    )
    def test_when_every_node_is_over_the_least_bad_pass_unless_strict(self, nodes, expected):
        named = dict(zip("abc", nodes, strict=True))
        assert passing(zone(**named)) == expected
        assert passing(zone(policy={"strict": True}, **named)) == ""

    def test_a_batch_passes_the_redline_but_never_the_ceiling(self):
        fleet = Fleet.of([zone(locations("a"), a=node(30))])
        assert list(place_in_order(fleet, map(using, [8, 2, 0]))) == [
            Placed("a", Limit.REDLINE),
            Placed(None, Limit.CEILING),
            Placed("a", Limit.REDLINE),
        ]


class TestSilentNodes:
    @pytest.mark.parametrize("trained", [None, model(ABC, busy_watts={"a": 100})])
    @pytest.mark.parametrize(
        "silent",
        [NodeSnapshot(), node(10, age=STALE_SECONDS + 1), node(10, age=-STALE_SECONDS - 1)],
        ids=["never reported", "stale", "from the future"],
    )
    def test_a_node_without_a_fresh_reading_is_neither_best_nor_barred(self, trained, silent):
        state = zone(trained=trained, a=silent, b=node(22, cpu=0.5), c=node(24, cpu=0.5))
        assert passing(state) == "abc"
        assert best(state) == "b"

    def test_an_absent_inlet_is_not_taken_for_a_cold_one(self):
        assert best(zone(a=node(None), b=node(22), c=node(24))) == "b"

    def test_with_no_readings_at_all_the_model_still_guides(self):
        silent = dict.fromkeys("abc", NodeSnapshot())
        assert best(zone(trained=model(ABC, busy_watts={"c": 300}), **silent)) == "c"

    def test_a_node_that_was_hot_when_it_went_silent_stays_barred_for_the_hold(self):
        assert passing(zone(a=node(30, age=STALE_SECONDS + 1))) == "bc"
        assert passing(zone(a=node(30, age=STALE_SECONDS + HOLD_SECONDS + 1))) == "abc"

    def test_the_hold_also_covers_a_dead_sensor_on_a_node_that_still_reports(self):
        latches = zone(a=node(30)).latches
        for seconds, expected in ((60, "bc"), (STALE_SECONDS + HOLD_SECONDS + 1, "abc")):
            nodes = {
                "a": node(None, age=-seconds),
                "b": node(age=-seconds),
                "c": node(age=-seconds),
            }
            state = zone(latches=latches, now=NOW + seconds, **nodes)
            latches = state.latches
            assert passing(state) == expected

    def test_a_dead_sensor_is_estimated_from_its_rack(self):
        state = zone(locations("abc", a="r", b="r"), a=node(None), b=node(25), c=node(18))
        assert state.inlet_celsius[0] == 25

    def test_a_node_that_the_fleet_does_not_know_passes_but_is_not_best(self):
        made = decide(Fleet.of([zone()]), Pod(using(1)), ["0-new", "b"])
        assert list(made.passes) == [True, True]
        assert made.best(made.passes) == 1
