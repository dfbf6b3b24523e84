import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from coldaisle.arguments.options import PlantName
from coldaisle.commands.assess import assess
from coldaisle_lab.halls import Shape, generate_hall, simulate_history, write_telemetry
from coldaisle_lab.halls.files import as_rows
from coldaisle_models.support.errors import InputError

SEDUCE = Path(__file__).parents[4] / "shared/data/seduce-ecotype/servers.csv.gz"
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


def test_a_node_without_a_zone_is_in_that_of_its_rack(assessed):
    printed = assessed("0,a,20\n0,b,23\n0,c,21\n", "a,one,R\nb,,R\nc,two,S\n", as_json=True)
    assert headrooms(printed) == {"one": 2, "two": 4}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": ["inlet"]}, "'inlet' should be FIELD=HEADING"),
        ({"column": ["inlet=x"]}, "no file of this command has a field 'inlet'"),
        ({"column": ["power_watts[MW]=x"]}, "power_watts cannot be in 'MW'"),
        ({"timezone": "CEST"}, "'CEST' is no IANA time zone"),
        ({"timezone": "../x"}, "is no IANA time zone"),
    ],
)
def test_a_wrong_option_for_reading_is_refused(assessed, options, message):
    with pytest.raises(InputError, match=message):
        assessed("0,a,20\n", **options)


@pytest.mark.skipif(not SEDUCE.exists(), reason="the public data are absent")
def test_measured_servers_that_are_often_off_draw_what_their_meters_add_up_to(capsys):
    columns = ["time=timestamp", "inlet_celsius=inlet_c", "power_watts=power_w"]
    assess(SEDUCE, column=columns, as_json=True)
    (zone,) = json.loads(capsys.readouterr().out)["zones"]
    rows = pl.read_csv(SEDUCE, infer_schema_length=None)
    totals = rows.group_by("timestamp").agg(pl.col("power_w").sum())["power_w"]
    assert zone["yearly_energy"]["servers"]["metered_watts"] == pytest.approx(totals.mean(), abs=1)
    assert zone["coverage"]["glitch_count"] == 0
    assert (zone["load_source"], {each["basis"] for each in zone["levers"]}) == (
        "power",
        {"typical"},
    )


@pytest.mark.skipif(not SEDUCE.exists(), reason="the public data are absent")
def test_a_measured_cooler_that_answers_load_does_not_pass_for_a_gain(capsys):
    columns = ["time=timestamp", "inlet_celsius=inlet_c", "power_watts=power_w", "slot=position"]
    assess(SEDUCE, topology=SEDUCE, column=columns, as_json=True)
    (zone,) = json.loads(capsys.readouterr().out)["zones"]
    assert zone["placement_verdict"] == "unclear"


def test_the_answer_is_printed_in_any_locale(tmp_path):
    (tmp_path / "t.csv").write_text("time,node,inlet_celsius\n0,a,20\n")
    command = [sys.executable, "-m", "coldaisle", "assess", tmp_path / "t.csv"]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.run(command, env=ascii_only, capture_output=True, check=True).stdout
    assert "27 °C redline − 2 K margin" in printed.decode()


def test_the_limits_can_be_set(assessed):
    assert headrooms(assessed("0,a,20\n", redline=32, margin=0, as_json=True)) == {"default": 12}
    with pytest.raises(InputError, match="--margin: -1 should be"):
        assessed("0,a,20\n", margin=-1)


@pytest.mark.parametrize(
    ("inlet", "answer"),
    [
        ("21.5", "Too early to say"),
        ("25", "Too early to say"),
        ("26", "Keeping the margin needs it 1.0 K colder"),
        ("31", "1 of its inlets went over the redline of 27 °C"),
        ("", "Nothing can be said of the air, as no node reports inlet_celsius"),
    ],
)
def test_the_second_line_says_how_warm_the_air_may_be(assessed, inlet, answer):
    assert answer in assessed(f"0,a,{inlet}\n").splitlines()[1]


def test_a_whole_day_at_the_limit_is_as_warm_as_it_can_be(assessed):
    day = "".join(f"{3600 * hour},a,{25 - hour % 2}\n" for hour in range(25))
    assert "as warm as it can be" in assessed(day).splitlines()[1]


@pytest.mark.parametrize(
    ("recirculation_kelvin", "hours", "answer"),
    [
        (5, 24, "It would take"),
        (0, 24, "nothing to gain"),
        (0, 4, "cannot tell"),
        (5, 1, "too little data"),
    ],
)
def test_it_says_what_placement_would_do(tmp_path, capsys, recirculation_kelvin, hours, answer):
    hall = generate_hall(3, replace(SMALL, recirculation_kelvin=recirculation_kelvin))
    write_telemetry(simulate_history(hall, hours, step_seconds=300), tmp_path / "t.csv")
    assess(tmp_path / "t.csv")
    assert answer in capsys.readouterr().out.partition("With placement")[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"price": -1}, "--price: -1 should be greater"),
        ({"price": float("nan")}, "--price: nan should be"),
        ({"currency": "JPY"}, "--currency needs --price"),
        ({"cop_curve": "3.5"}, "--cop-curve: '3.5' should be three numbers"),
        ({"cop_curve": "0,x,1"}, "--cop-curve: 'x' should be a valid number"),
        ({"cop_curve": "0,0,0"}, "--cop-curve: '0' should be greater"),
        ({"cop_curve": "0,0,4", "plant": PlantName.CHILLER}, "either --plant or --cop-curve"),
        ({"supply": 65}, "--supply: 65 should be less"),
    ],
)
def test_an_impossible_assumption_is_refused(assessed, options, message):
    with pytest.raises(InputError, match=message):
        assessed("0,a,20\n", **options)


def test_a_stated_plant_gives_a_headline_and_an_unknown_one_only_a_range(assessed):
    day = "".join(f"{3600 * hour},a,10\n" for hour in range(25))
    given = {"redline": 17, "supply": 10, "node_watts": 10_000, "price": 0.2}
    stated, unknown = assessed(day, cop_curve="0,0.1,1", **given), assessed(day, **given)
    # Of 131,400 kWh, cooling saves 8,760, and servers that draw 0.75% more take back about 900.
    assert "Setting the supply air would save 5.4 to 6.5% of the facility's" in stated
    assert re.search(r"supply air +7,100 to 8,600 +1,400 to 1,700 +5.4 to 6.5% +stated", stated)
    assert "raise it from 10.0 °C to 15.0 °C" in stated
    assert not re.search(r"\d", unknown.splitlines()[0])
    assert re.search(r"supply air +−[\d,]+ to [\d,]+ .* typical", unknown)


def test_unknown_cpu_use_is_called_unknown_and_is_given_no_figure(tmp_path, capsys):
    history = simulate_history(generate_hall(3, SMALL), 24, step_seconds=300)
    as_rows(history).drop("cpu_utilization").write_csv(tmp_path / "t.csv")
    assess(tmp_path / "t.csv", html=tmp_path / "page.html")
    for shown in (capsys.readouterr().out, (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert "CPU use is unknown" in shown
        assert not re.search(r"load of \d|[ >]0%[<,\n]", shown)


def test_requests_are_read_from_any_column_and_make_the_saving_firm(tmp_path, capsys):
    history = simulate_history(generate_hall(3, Shape(racks=(4,), slots=4)), 24, step_seconds=900)
    use = pl.col("cpu_utilization")
    rows = as_rows(history).select("time", "node", "power_watts", use, asked=110 * use.clip(0, 0.9))
    rows.write_csv(tmp_path / "t.csv")
    assess(tmp_path / "t.csv", column=["cpu_requested[%]=asked"], plant=PlantName.CHILLER)
    printed = capsys.readouterr().out
    assert re.match(r"Zone 'default': Switching idle nodes off would save \S+ to \S+%", printed)
    assert "The supply air is not assessed, as no inlet was read" in " ".join(printed.split())
    assess(tmp_path / "t.csv", column=["cpu_requested[%]=asked"])
    assert re.match(r".*may save the most: \d+ more of 16 could rest", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("plant", "best"),
    [(None, None), (PlantName.PAPER, 25), (PlantName.CHILLER, 21)],
)
def test_the_best_supply_air_needs_a_plant(assessed, plant, best):
    rows = "".join(f"{3600 * hour},a,21\n" for hour in range(25))
    printed = assessed(rows, node_watts=400, plant=plant, supply=21, as_json=True)
    (zone,) = json.loads(printed)["zones"]

    assert (zone["supply_headroom_kelvin"], zone["best_supply_celsius"]) == (4, best)
    assert (zone["yearly_energy"]["with_headroom"]["saved_kwh"] is None) == (plant is None)


@pytest.mark.parametrize(
    ("celsius", "words"), [(21, "raise it by 4.0 K"), (26, "lowered by 1.0 K")]
)
def test_no_set_point_is_worked_out_from_the_coolest_inlet(assessed, celsius, words):
    rows = "".join(f"{3600 * hour},a,{celsius}\n" for hour in range(25))
    options = {"node_watts": 400, "plant": PlantName.PAPER}
    (zone,) = json.loads(assessed(rows, as_json=True, **options))["zones"]

    assert zone["best_supply_celsius"] is zone["yearly_energy"]["at_best"] is None
    assert words in assessed(rows, **options)


def test_a_price_that_equals_the_placeholder_is_still_given(assessed):
    assert "0.15 EUR, as given" in assessed("0,a,21\n", node_watts=400, price=0.15, currency="EUR")
