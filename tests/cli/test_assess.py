import json
from dataclasses import replace

import pytest

from coldaisle.assess import assess
from coldaisle_lab.halls import Shape, generate_hall, simulate_history, write_telemetry
from coldaisle_models.errors import InputError

SMALL = Shape(racks=(2,), slots=4)


@pytest.fixture
def assessed(tmp_path, capsys):
    def assessed(rows, topology=None, **options):
        (tmp_path / "t.csv").write_text("time,node,inlet_celsius\n" + rows)
        (tmp_path / "topology.csv").write_text(f"node,zone,rack\n{topology}")
        assess(tmp_path / "t.csv", topology and tmp_path / "topology.csv", **options)
        return capsys.readouterr().out

    return assessed


def headrooms(printed):
    return {zone["zone"]: zone["supply_headroom_kelvin"] for zone in json.loads(printed)["zones"]}


def test_json_has_a_version_and_null_for_what_is_unknown(assessed):
    printed = assessed("0,a,21\n60,a,127\n0,b,\n", "a,one,R\nb,two,R\n", as_json=True)
    found = json.loads(printed)
    assert (found["format_version"], found["impossible_values"]) == (1, {"inlet_celsius": 1})
    assert headrooms(printed) == {"one": 4, "two": None}
    for zone in found["zones"]:
        assert zone["placement_gain_kelvin"] is zone["headroom_with_placement_kelvin"] is None


@pytest.mark.parametrize(
    ("topology", "expected"),
    [("a,one,R\n", {"one": -1}), ("a,one,R\nb,two,R\n", {"default": -1, "one": 5, "two": 4})],
)
def test_a_hot_node_that_the_topology_lacks_still_counts(assessed, topology, expected):
    assert headrooms(assessed("0,a,20\n0,b,21\n0,c,26\n", topology, as_json=True)) == expected


def test_the_limits_can_be_set(assessed):
    assert headrooms(assessed("0,a,20\n", redline=32, margin=0, as_json=True)) == {"default": 12}
    with pytest.raises(InputError, match="--margin: -1 should be"):
        assessed("0,a,20\n", margin=-1)


@pytest.mark.parametrize(
    ("inlet", "answer"),
    [
        ("21.5", "could be 3.5 K warmer today. But less than a day of data may have missed"),
        ("25", "as warm as it can be"),
        ("26", "Keeping the margin needs it 1.0 K colder"),
        ("31", "1 of its inlets went over the redline of 27 °C"),
        ("", "nothing can be said, as no node reports inlet_celsius"),
    ],
)
def test_the_answer_is_the_first_line(assessed, inlet, answer):
    assert answer in assessed(f"0,a,{inlet}\n").splitlines()[0]


@pytest.mark.parametrize(
    ("recirculation_kelvin", "hours", "answer"),
    [
        (5, 24, "Placement would take"),
        (0, 24, "nothing to gain"),
        (0, 4, "cannot tell"),
        (5, 1, "too little data"),
    ],
)
def test_the_second_line_is_about_placement(tmp_path, capsys, recirculation_kelvin, hours, answer):
    hall = generate_hall(3, replace(SMALL, recirculation_kelvin=recirculation_kelvin))
    write_telemetry(simulate_history(hall, hours, step_seconds=300), tmp_path / "t.csv")
    assess(tmp_path / "t.csv")
    assert answer in capsys.readouterr().out.splitlines()[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"price": -1}, "--price: -1 should be greater"),
        ({"price": float("nan")}, "--price: nan should be"),
        ({"currency": "JPY"}, "--currency needs --price"),
        ({"cop_curve": "3.5"}, "--cop-curve: '3.5' should be three numbers"),
        ({"cop_curve": "0,x,1"}, "--cop-curve: 'x' should be a valid number"),
        ({"cop_curve": "0,0,0"}, "--cop-curve: '0' should be greater"),
        ({"supply": 65}, "--supply: 65 should be less"),
    ],
)
def test_an_impossible_assumption_is_refused(assessed, options, message):
    with pytest.raises(InputError, match=message):
        assessed("0,a,20\n", **options)


def test_the_year_is_given_in_words_too(assessed):
    printed = assessed("0,a,10\n", redline=17, cop_curve="0,0.1,1", node_watts=10_000, price=0.2)
    assert "Today: supply 10.0 °C, 131.4 MWh, 26,280 USD\n" in printed
    assert "At the limit: supply 15.0 °C, 122.6 MWh, 24,528 USD (1,752 less)" in printed
