"""`coldaisle assess --html`."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import escape, unescape
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from coldaisle.arguments.options import PlantName
from coldaisle.commands.assess import assess
from coldaisle_lab.halls import (
    Shape,
    generate_hall,
    simulate_history,
    write_telemetry,
    write_topology,
)
from coldaisle_models.support.errors import InputError

MARKUP = "\"'></title></style><img src=x onerror=alert(1)>{{7*7}}&amp;"
PHONE_PIXELS = 360


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.elements = html, []
        self.feed(html)
        text = unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", html, flags=re.DOTALL))
        self.text = " ".join(text.split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def with_class(self, name):
        return [each for _, each in self.elements if name in each.get("class", "").split()]


def all_day(cells):
    return "".join(f"{3600 * hour},{cells}\n" for hour in range(24))


@pytest.fixture
def page_of(tmp_path):
    def page_of(rows, columns="inlet_celsius", topology=None, **options):
        (tmp_path / "t.csv").write_text(f"time,node,{columns}\n{rows}")
        (tmp_path / "topology.csv").write_text(topology or "")
        out = options.pop("html", tmp_path / "page.html")
        assess(tmp_path / "t.csv", topology and tmp_path / "topology.csv", html=out, **options)
        return Page(out.read_text(encoding="utf-8"))

    return page_of


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """The page of a hall with something to gain, in which every name is full of markup."""
    folder = tmp_path_factory.mktemp("page")
    hall = generate_hall(3, Shape(racks=(3,), slots=4))
    names = ("node", "zone", "row", "rack")
    locations = tuple(
        each.model_copy(update={name: MARKUP + getattr(each, name) for name in names})
        for each in hall.locations
    )
    hall, telemetry = replace(hall, locations=locations), folder / "<img src=y>.csv"
    write_telemetry(simulate_history(hall, 24, step_seconds=300), telemetry)
    write_topology(hall, folder / "topology.csv")
    with (folder / "topology.csv").open("a") as topology:
        topology.write("lone,other<img>,,R\n")
    assess(telemetry, folder / "topology.csv", html=folder / "page.html", price=1, currency="<img>")
    return Page((folder / "page.html").read_text(encoding="utf-8"))


def test_the_answer_comes_first_and_then_its_reasons(marked_up):
    parts = [
        "Switching idle nodes off",
        "Headroom today",
        "Where it is hot",
        "Inlets over time",
        "Who heats whom",
    ]
    parts += ["the last reading", "How good the data are", "Today\u2019s energy", "Assumptions"]
    places = [marked_up.text.index(part) for part in parts]
    assert places == sorted(places)
    assert "It replaces today\u2019s headroom, and is not added" in marked_up.text


def test_names_stay_text_and_nothing_is_fetched_or_run(marked_up):
    assert not {tag for tag, _ in marked_up.elements} & {"img", "script", "link", "iframe"}
    for _, attributes in marked_up.elements:
        assert not {"src", "onerror"} & attributes.keys()
        assert attributes.get("href", "#").startswith("#")
    assert not re.search(r"url\(|@import|//", marked_up.html)
    assert f"Zone {MARKUP}hall" in marked_up.text
    titles = [cell["title"] for cell in marked_up.with_class("cell") if "title" in cell]
    assert len(titles) == 12
    assert all(title.startswith(MARKUP) for title in titles)


@pytest.fixture
def chromium():
    found = shutil.which("chromium")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    return found


def test_a_browser_draws_the_page_within_the_width_of_a_phone(chromium, marked_up, tmp_path):
    # The sandbox lets the outer page measure the report, and lets the report run no script.
    (tmp_path / "phone.html").write_text(
        f"""<meta charset="utf-8"><script>
        function measure(frame) {{
          const page = frame.contentDocument, all = (what) => [...page.querySelectorAll(what)];
          const cells = all(".rack:first-child .cell").map((cell) => cell.getBoundingClientRect());
          document.body.textContent = JSON.stringify({{
            width: page.documentElement.scrollWidth,
            images: page.images.length,
            tops: cells.map((box) => box.top),
            line: all(".chart .hottest")[0].getBoundingClientRect().width,
            shades: new Set(all(".key .cell").map((c) => getComputedStyle(c).background)).size,
          }});
        }}</script><body><iframe sandbox="allow-same-origin" onload="measure(this)"
          style="width: {PHONE_PIXELS}px; border: 0" srcdoc="{escape(marked_up.html)}"></iframe>""",
        encoding="utf-8",
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    command = [chromium, *flags, (tmp_path / "phone.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(re.search(r"<body>(.*)</body>", shown, re.DOTALL)[1])

    assert seen["width"] <= PHONE_PIXELS
    assert (seen["images"], seen["shades"]) == (0, 6)
    assert len(seen["tops"]) == 4
    assert (np.diff(seen["tops"]) > 10).all()
    assert seen["line"] > PHONE_PIXELS / 2


@pytest.mark.parametrize(
    ("inlet", "said"),
    [
        ("21.5", ["Yes, by up to 3.5 K", "depends on the cooling plant"]),
        ("25", ["No. The supply air is as warm as it can be"]),
        ("26", ["already over its limit", "1.0 K colder", "Do not raise"]),
        ("31", ["already too hot", "1 inlet went over the redline", "Do not raise"]),
        ("45", ["already too hot", "No supply air is cold enough"]),
        ("", ["Nothing can be said"]),
    ],
)
def test_the_page_says_where_the_hall_stands(page_of, inlet, said):
    text = page_of(all_day(f"a,{inlet},18,400"), "inlet_celsius,supply_celsius,power_watts").text
    assert [phrase for phrase in said if phrase not in text] == []
    assert ("is not known to pay" in text) == (inlet == "21.5")
    assert not re.search("would save|in small steps", text)


@pytest.mark.parametrize(
    ("columns", "values", "said"),
    [
        ("inlet_celsius", "20", "no server reports its power or its load"),
        ("inlet_celsius,cpu_utilization", "20,0.5", "without a working meter, 352 W is assumed"),
        ("inlet_celsius,power_watts", "20,400", "is a guess: it is what the coolest inlet"),
        ("power_watts", "400", "Nothing can be said"),
    ],
)
def test_the_page_says_what_a_missing_column_costs(page_of, columns, values, said):
    assert said in page_of(f"0,a,{values}\n60,a,{values}\n", columns).text


def test_the_page_and_the_json_give_the_same_year_from_the_options(page_of, capsys):
    plant = {"cop_curve": "0,0.1,1", "fan_watts": 1000, "supply": 10, "max_supply": 15}
    costs = {"node_watts": 10_000, "price": 0.2, "currency": "EUR"}
    text = page_of(all_day("a,12"), as_json=True, **plant, **costs).text
    (zone,) = json.loads(capsys.readouterr().out)["zones"]
    assert zone["yearly_energy"]["with_headroom"]["saved_cost"] == pytest.approx(1752 - 185, abs=1)
    (lever,) = zone["levers"]
    assert lever["saved_cost_range"] == pytest.approx((1400, 1700), abs=50)
    assert "Setting the supply air 7,100 to 8,600 1,400 to 1,700 5.1 to 6.1% Stated" in text
    assert "Change the supply air in small steps" in text
    assert "raise it from 10.0 °C to 15.0 °C" in text
    assert "placeholder" not in text


def test_less_than_a_day_is_too_early_for_a_yes(page_of):
    text = page_of("0,a,21,400\n3600,a,21,400\n", "inlet_celsius,power_watts").text
    assert "Too early to say" in text
    assert "At most 4.0 K" in text
    assert not re.search("Yes|would save|in small steps", text)


@pytest.mark.parametrize("inlet", [24, 25], ids=["has headroom", "at the limit"])
def test_the_page_says_to_lower_the_air_where_the_levers_do(page_of, inlet):
    options = {"supply": 23, "node_watts": 400, "plant": PlantName.FIXED_WATER}
    steps = page_of(all_day(f"a,{inlet}"), **options).text.partition("What to do")[2]
    assert "lower it from 23.0 °C" in steps
    assert "Leave the supply air" not in steps


@pytest.mark.parametrize(("cpu", "answer"), [(88, "Yes, by up to 2.0"), (93, "No. The supply air")])
def test_processors_near_throttling_limit_the_answer(page_of, capsys, cpu, answer):
    text = page_of(all_day(f"a,20,{cpu}"), "inlet_celsius,cpu_celsius").text
    assert answer in text
    for each in (text, capsys.readouterr().out):
        assert f"near throttling, and allow {max(90 - cpu, 0):.1f} K" in each


def test_the_page_names_a_glitch_a_raise_and_a_node_in_fahrenheit(page_of):
    rows = [(hour, "a", 22, 18) for hour in range(48)] + [(48 + h, "a", 23, 21) for h in range(9)]
    rows += [(0.5, "a", 79, 18), (0, "b", 70, 18)]
    cells = "".join(f"{3600 * hour},{node},{inlet},{air}\n" for hour, node, inlet, air in rows)
    text = page_of(cells, "inlet_celsius,supply_celsius").text
    assert "as warm as it can be today" in text
    assert "has since become 3.0 K warmer, so today that would be 25 °C" in text
    assert "a with 79 °C on 1 Jan 1970, 00:30 UTC" in text
    assert "report Fahrenheit: b" in text


def test_the_hottest_zone_comes_first(page_of):
    topology = "node,zone,rack\na,calm,R\nb,hot,R\nc,dark,R\n"
    text = page_of("0,a,20\n0,b,30\n", topology=topology).text
    assert re.findall(r"Zone (\w+)", text) == ["hot", "calm", "dark"]


def test_racks_stand_by_position_with_the_highest_slot_on_top(page_of):
    topology = "node,rack,position,slot\nlow,A,2,1\nhigh,A,2,10\nlost,A,2,\nfirst,B,1,1\nloose,,,\n"
    page = page_of("0,low,20\n0,high,26\n0,lost,21\n0,loose,28\n", topology=topology)
    cells = [cell for cell in page.with_class("cell") if "title" in cell]
    assert [(cell["title"].split(":")[0], cell["class"].split()[1]) for cell in cells] == [
        ("first", "silent"),
        ("high", "margin"),
        ("low", "cold"),
        ("lost", "cold"),
        ("loose", "over"),
    ]


def test_a_gap_in_the_readings_is_a_gap_in_the_line(page_of):
    page = page_of("".join(f"{60 * minute},a,20\n" for minute in (0, 1, 2, 60, 61)))
    assert re.findall("[ML]", page.with_class("hottest")[-1]["d"]) == list("MLLML")


def test_a_thousand_nodes_and_a_month_make_a_small_page(page_of):
    nodes = pl.DataFrame({"node": [f"node-{number}" for number in range(1000)]})
    rows = pl.DataFrame({"time": range(0, 30 * 86_400, 3600)}).join(nodes, how="cross")
    inlets = np.random.default_rng(0).uniform(15, 30, rows.height).round(1)
    topology = nodes.with_row_index().select("node", rack=pl.col("index") // 40, slot="index")
    readings = rows.with_columns(inlet=inlets).write_csv(include_header=False)
    assert len(page_of(readings, topology=topology.write_csv()).html) < 250_000


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("absent/page.html", "cannot write: No such file"),
        (".", "this is a folder"),
        ("--json", "needs the name of a file"),
        ("t.html", "which is an input"),
        ("link.html", "which is an input"),
        ("topology.csv", "which is an input"),
        ("other.csv", "which is not a page"),
    ],
)
def test_a_bad_path_is_refused_before_anything_is_read(tmp_path, monkeypatch, out, message):
    monkeypatch.chdir(tmp_path)
    for name in ("t.html", "topology.csv", "other.csv"):
        Path(name).write_text("not a table")
    Path("link.html").symlink_to("t.html")
    with pytest.raises(InputError, match=message):
        assess(Path("t.html"), Path("topology.csv"), html=Path(out))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["not a table"] * 4


def test_an_earlier_page_outlives_a_failure_and_gives_way_to_a_success(page_of, tmp_path):
    out = tmp_path / "report"
    first = page_of("0,a,20\n", html=out)
    out.chmod(0o600)
    with pytest.raises(InputError, match="column inlet_celsius"):
        page_of("0,a,warm\n", html=out)
    assert out.read_text(encoding="utf-8") == first.html
    assert "Yes, by up to 4.0 K" in page_of(all_day("a,21"), html=out).text
    assert out.stat().st_mode & 0o777 == 0o600
