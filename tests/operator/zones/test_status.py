from dataclasses import replace

import pytest

from coldaisle_cluster.objects.annotations import read_annotations
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.cooling import Cooling
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_operator.reporting.conditions import find
from coldaisle_operator.zones.status import Member, is_real_change, zone_status
from tests.builders import NOW, node_object

ZONE = CoolingZone(metadata=Metadata(name="default"))


def member(name, inlet=20.0, watts=None, supply=None, age=0, impossible=False, **annotations):
    reading = Reading(NOW - age, inlet_celsius=inlet, power_watts=watts, supply_celsius=supply)
    return Member(read_annotations(node_object(name, **annotations)), reading, impossible)


PROBLEMS = {
    "all is well": ([member("a", inlet=27)], {}),
    "a hot inlet": ([member("a"), member("hot", inlet=28)], {"OverRedline": "hot"}),
    "a stopped node's inlet": ([member("a"), replace(member("b", 35), is_switched_off=True)], {}),
    "its own redline": ([member("a", inlet=30, redline_celsius="35")], {}),
    "a stale hot inlet": ([member("a"), member("old", 40, age=900)], {"StaleReadings": "old"}),
    "a broken sensor": ([member("bad", impossible=True)], {"ImpossibleReadings": "bad"}),
    "no rack": ([member("loose", rack="")], {"IncompleteTopology": "No rack: loose"}),
    "a mistyped slot": ([member("a", slot="top")], {"IncompleteTopology": "slot='top'"}),
    "no nodes": ([], {"IncompleteTopology": "No node"}),
    "many": ([member(f"n{n}", 30) for n in range(9)], {"OverRedline": "n4 and 4 more"}),
}


@pytest.mark.parametrize(("members", "expected"), PROBLEMS.values(), ids=PROBLEMS)
def test_conditions_name_what_needs_attention(members, expected):
    conditions = zone_status(ZONE, members, NOW).conditions
    found = {each.type: each.message for each in conditions if each.status == "True"}

    assert found.keys() == expected.keys()
    assert all(text in found[type_] for type_, text in expected.items())


def test_a_zone_without_fresh_readings_is_unknown_and_not_cool():
    status = zone_status(ZONE, [member("a", watts=300, age=900)], NOW)

    assert (status.hottest_inlet_celsius, status.server_watts, status.cooling_watts) == (None,) * 3
    assert (status.conditions[0].type, status.conditions[0].status) == ("OverRedline", "Unknown")


def test_the_hottest_node_is_the_one_nearest_its_own_redline():
    status = zone_status(ZONE, [member("a", 25), member("switch", 31, redline_celsius="40")], NOW)

    assert (status.hottest_node, status.hottest_inlet_celsius) == ("a", 25)


def test_a_node_that_is_switched_off_is_not_stale():
    status = zone_status(ZONE, [member("a"), replace(member("off", age=900), is_down=True)], NOW)

    assert find(status.conditions, "StaleReadings").status == "False"


def test_the_status_and_the_advice_have_one_supply_figure():
    members = [member(f"n{n}", supply=each) for n, each in enumerate([16] * 6 + [20] * 4)]
    places = [each.annotated.location for each in members]
    nodes = [NodeSnapshot(each.reading) for each in members]
    state = estimate(ZonePhysics(places, None), ZONE.spec, nodes, NOW)

    assert zone_status(ZONE, members, NOW).supply_celsius == state.supply_celsius == 17.5


METERED = member("a", watts=1000, rack="r")
UNMETERED = replace(member("b", rack="r"), modelled_watts=600)
DRAWS = {
    "over": ([member("a", watts=1501, rack="r")], "True", 1501),
    "at the cap": ([member("a", watts=1500, rack="r"), member("b", watts=9000)], "False", 1500),
    "a shared meter": ([member(n, watts=900, rack="r", chassis="c") for n in "ab"], "False", 900),
    "a node without a meter": ([METERED, UNMETERED], "True", 1600),
    "which is off": ([METERED, replace(UNMETERED, is_down=True)], "False", 1000),
    "a stale meter": ([member("a", watts=2000, rack="r", age=900)], "Unknown", None),
}


@pytest.mark.parametrize(("members", "holds", "watts"), DRAWS.values(), ids=DRAWS)
def test_a_rack_over_its_power_cap_is_named(members, holds, watts):
    spec = ZonePolicy(rack_power_caps_watts={"r": 1500})
    zone = CoolingZone(metadata=ZONE.metadata, spec=spec, status={"rack_watts": {"r": 1500}})
    status = zone_status(zone, members, NOW)

    over = find(status.conditions, "OverPowerCap")
    assert (over.status, status.rack_watts) == (holds, watts and {"r": watts})
    assert ("r (cap 1,500 W)" in over.message) == (holds == "True")


def test_a_shared_meter_counts_once():
    blades = [member(name, watts=2000, supply=18, rack="r", chassis="c") for name in "ab"]
    status = zone_status(ZONE, [*blades, member("c", watts=300)], NOW)

    assert status.server_watts == 2300


@pytest.mark.parametrize(("metered", "expected"), [(None, 2300 / 2.6756), (700, 700)])
def test_cooling_power_is_the_meters_or_else_the_stated_plants(metered, expected):
    zone = ZONE.model_copy(update={"spec": ZonePolicy(cooling=Cooling(plant="Paper"))})
    reading = Reading(NOW, supply_celsius=18, power_watts=2300, cooling_watts=metered)
    status = zone_status(zone, [replace(member("a"), reading=reading)], NOW)

    assert status.cooling_watts == round(expected)


@pytest.mark.parametrize(
    ("inlet", "watts", "expected"), [(20, 1004, False), (21, 1000, True), (20, 1100, True)]
)
def test_only_a_real_change_is_written(inlet, watts, expected):
    zone = ZONE.model_copy(update={"status": zone_status(ZONE, [member("a", 20, 1000)], NOW)})
    later = zone_status(zone, [member("a", inlet, watts)], NOW + 60)

    assert is_real_change(zone.status, later) == expected


def test_cooling_power_is_not_guessed():
    assert zone_status(ZONE, [member("a", watts=2000, supply=18)], NOW).cooling_watts is None


def test_cooling_power_follows_the_fans_speed():
    zone = ZONE.model_copy(
        update={"spec": ZonePolicy(cooling=Cooling(plant="Paper", fan_watts=1000))}
    )

    def cooling_watts(speed):
        reading = Reading(NOW, supply_celsius=20, power_watts=300, cooling_fan_speed=speed)
        return zone_status(zone, [replace(member("a"), reading=reading)], NOW).cooling_watts

    assert cooling_watts(None) - cooling_watts(0.4) == 600


def test_a_derived_rack_cap_stands_until_it_really_changes():
    before = zone_status(ZONE, [member("a")], NOW, {"a": 5000.2, "b": 5000.2, "gone": 1.0})
    zone = ZONE.model_copy(update={"status": before})

    after = zone_status(zone, [member("a")], NOW, {"a": 5050.0, "b": 4000.0})

    assert after.derived_rack_caps_watts == {"a": 5000, "b": 4000}
