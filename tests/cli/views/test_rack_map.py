import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from coldaisle.views.rack_map.elevation import elevation
from coldaisle.views.rack_map.picture import draw_zone
from coldaisle.views.rack_map.power import PowerStep
from coldaisle.views.rack_map.records import map_zone
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy
from tests.builders import NOW


def at(node, rack=None, slot=None, **fields):
    return Location(node=node, rack=rack, slot=slot, **fields)


def laid_out(places, width=80):
    cells = {place.node: Text(f"{place.node:3}") for place in places}
    return [line.rstrip() for line in elevation(places, cells, width).plain.splitlines()]


def drawn(zone, by="inlet", in_colour=False):
    console = Console(file=io.StringIO(), width=80, color_system="256" if in_colour else None)
    console.print(draw_zone(zone, by, in_colour=in_colour))
    return console.file.getvalue()


LAYOUTS = {
    "slots grow upward, and an empty one stays empty": (
        [at("a", "r1", 1), at("b", "r1", 10), at("c", "r2", 10)],
        ["   r1 r2", "10 b  c", " 1 a"],
    ),
    "racks follow their positions, with a gap for a missing one": (
        [at("a", "x", position=4), at("b", "y", position=1), at("c", "z", position=2)],
        ["y  z     x", "b  c     a"],
    ),
    "racks without a position are in the order of their numbers": (
        [at("a", "10"), at("b", "9")],
        ["9  10", "b  a"],
    ),
    "rows stand side by side, and name what their racks' names share": (
        [at("a", "A01", row="A"), at("b", "dc-r1", row="B"), at("c", "dc-r2", row="B")],
        ["row A  row B, racks dc-…", "01     r1 r2", "a      b  c"],
    ),
    "the blades of a chassis are bracketed": (
        [*(at(n, "r", 5, chassis="x") for n in "abcde"), at("f", "r", 1, chassis="y")],
        ["   r", "5 ┌a  b  c  d", "  └e", "1 [f"],
    ),
    "nodes without a slot or a rack come last": (
        [at("a", "r", 1), at("b", "r"), at("c"), at("d")],
        ["  r", "1 a", "- b", "", "no rack", "c  d"],
    ),
}


@pytest.mark.parametrize(("places", "lines"), LAYOUTS.values(), ids=LAYOUTS)
def test_racks_are_drawn_as_they_stand(places, lines):
    assert laid_out(places) == lines


_NAMES = st.none() | st.sampled_from(
    ["A", "A1", "r-10", "r-11", "機架" * 20, "[b]\x1b[2J\n", "x" * 99]
)
_PLACES = st.tuples(
    _NAMES, _NAMES, st.none() | st.integers(0, 9), st.sampled_from([None, 1, 2, 10.5]), _NAMES
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(_PLACES, st.integers(1, 40)), min_size=1, max_size=12), st.integers(30, 120)
)
def test_any_topology_shows_each_node_once_within_the_width_and_as_text(groups, width):
    fields = ("row", "rack", "position", "slot", "chassis")
    spots = [dict(zip(fields, place, strict=True)) for place, count in groups for _ in range(count)]
    places = [Location(node=f"n{number}", **spot) for number, spot in enumerate(spots)]
    picture = elevation(places, {place.node: Text("@@ ") for place in places}, width).plain
    assert picture.count("@@") == len(places)
    assert all(cell_len(line) <= width and line.isprintable() for line in picture.split("\n"))


def test_500_nodes_fit_80_columns_and_40_lines():
    places = [at(f"n{n}", f"rack-{n // 50}", n % 50 // 2 + 1, row="1") for n in range(500)]
    readings = {place.node: Reading(NOW, 23) for place in places}
    lines = drawn(map_zone(places, readings, ZonePolicy(), NOW)).splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 80
    assert len(re.findall("23[·*]", "".join(lines[4:-2]))) == 500


@pytest.fixture
def zone():
    places = [at(name, "r", slot) for slot, name in enumerate("abcde")]
    readings = {
        "a": Reading(NOW, 21, 18, 200, 0.0),
        "b": Reading(NOW, 26, 18, 640, 1.0),
        "c": Reading(NOW, 30, cpu_utilization=0.5),
        "d": Reading(NOW - 3600, 40, power_watts=900),
    }
    return map_zone(places, readings, ZonePolicy(), NOW, {"c": 35})


def column(text):
    return re.findall(r"^\d (..\S?)", text, re.MULTILINE)


def test_the_headroom_is_that_of_the_fresh_inlet_nearest_to_its_own_redline(zone):
    assert (zone.hottest_node, zone.headroom_kelvin, zone.server_watts) == ("b", -1, 840)
    text = drawn(zone)
    assert "5 nodes in 1 rack, 0.8 kW from 2 of them" in text
    assert "Hottest inlet: 26.0 °C at b (rack r)\nHeadroom: -1.0 K" in text
    assert "Stale: d (last read 2027-01-15 07:00 UTC)\nNo inlet reading: e" in text


@pytest.mark.parametrize(
    ("by", "cells", "legend"),
    [
        ("inlet", ["--", "??", "30█", "26*", "21"], "Inlet in °C: 21  22  23· 24░ 25▒ 26▓ 27█"),
        ("load", ["--", "??", "50░", "99*", " 0"], "CPU load in %"),
        ("power", ["--", "??", "--", "64*", "20"], "Power in units of 10 W"),
    ],
)
def test_without_colour_shades_and_marks_tell_it_all(zone, by, cells, legend):
    text = drawn(zone, by)
    assert column(text) == cells
    assert legend in text
    assert "* hottest inlet   ?? stale   -- not measured" in text


def test_with_colour_cells_are_painted_instead_of_shaded(zone):
    text = drawn(zone, in_colour=True)
    assert "48;5;124m30 " in text
    assert "█" not in text


def test_inlets_over_their_redline_are_marked_and_named_worst_first():
    readings = {"a": Reading(NOW, 27.2), "b": Reading(NOW, 31), "c": Reading(NOW, 27)}
    places = [at(name, "r", slot) for slot, name in enumerate(readings)]
    text = drawn(map_zone(places, readings, ZonePolicy(), NOW))
    assert column(text) == ["27█", "31!", "27!"]
    assert "Over the redline: b (+4.0 K), a (+0.2 K)" in text


def test_a_shared_meter_counts_once():
    places = [at(name, "r", 1, chassis="x") for name in "ab"]
    zone = map_zone(places, dict.fromkeys("ab", Reading(NOW, power_watts=900)), ZonePolicy(), NOW)
    assert (zone.server_watts, zone.nodes[0].power_watts, zone.headroom_kelvin) == (900, 450, None)


@pytest.mark.parametrize("by", ["inlet", "load", "power"])
def test_a_node_that_is_switched_off_is_neither_hot_nor_stale_nor_silent(by):
    steps = {
        "warm": PowerStep(state="Stopped", reason="ShutDown", is_out=True),
        "old": PowerStep(state="Stopped", reason="ShutDown", is_out=True),
        "mute": PowerStep(state="Starting", is_out=True),
        "dead": PowerStep(state="Failed", reason="BootTimedOut", has_failed=True, is_out=True),
        "on": PowerStep(state="Draining", reason="NotNeeded"),
    }
    readings = {
        "warm": Reading(NOW, inlet_celsius=35, power_watts=10),
        "old": Reading(NOW - 9000, inlet_celsius=35),
        "on": Reading(NOW, inlet_celsius=21, power_watts=190, cpu_utilization=0.1),
    }
    places = [at(name, "r", slot) for slot, name in enumerate(steps, 1)]

    zone = map_zone(places, readings, ZonePolicy(), NOW, steps=steps)

    assert (zone.hottest_node, zone.over_redline, zone.server_watts) == ("on", [], 200)
    text = drawn(zone, by)
    assert re.findall(r"^[1-4] (\S+)", text, re.MULTILINE) == ["xx", "~~", "··", "··"]
    assert text.splitlines()[3:7] == [
        "Failed (BootTimedOut): dead",
        "Draining (NotNeeded): on",
        "Starting: mute",
        "Stopped (ShutDown): warm, old",
    ]
    assert "stale" not in text.lower()
