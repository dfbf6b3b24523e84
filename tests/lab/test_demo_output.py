import io
import json
import platform
import re
import sys
import time
from contextlib import closing
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.console import Console

from coldaisle.commands.demo import demo
from coldaisle.views.demo import Progress, draw
from coldaisle_dev.figure import as_svg
from coldaisle_lab.demo.script import Result, Scene, demo_hall
from coldaisle_lab.demo.summary import describe, summarize
from coldaisle_lab.halls import even_spread, optimum
from coldaisle_models.support.errors import InputError

HALL = demo_hall()


@pytest.fixture(scope="module")
def summary():
    """At night the lower half of each rack is half loaded, and the upper half is off."""
    is_off = np.array([each.slot > 3 for each in HALL.locations])
    night = Scene(np.where(is_off, 0.0, 0.5), is_off, np.zeros(60, bool))
    stock = even_spread(HALL), even_spread(HALL, 0.25)
    morning = Scene.all_on(even_spread(HALL))
    return summarize(Result(HALL, *stock, optimum(HALL), night, morning, 7, True))


def drawn(summary, **options):
    console = Console(file=io.StringIO(), width=200, **options)
    draw(summary, console)
    return console.file.getvalue()


def test_the_summary_scores_each_placement_on_the_truth(summary):
    stock, ours, best = summary["placements"].values()
    assert [each["share_of_optimum"] for each in (stock, ours, best)] == [0, 1, 1]
    assert stock["hottest_inlet_celsius"] == 27
    gain = ours["supply_celsius"] - stock["supply_celsius"]
    assert ours["hottest_inlet_celsius"] == pytest.approx(27 - gain, abs=0.02)


def test_the_saving_is_a_share_of_the_whole_facility_whose_plant_has_a_fixed_part(summary):
    night, morning = (summary["switching"][name] for name in ("night", "morning"))
    stock_watts, our_watts = 60 * (160 + 520 / 4), 30 * (160 + 520 / 2) + 30 * 0.03 * 680
    fixed_watts = 0.12 * 60 * (160 + 520 / 2)
    assert night["coldaisle"]["facility_watts"] == round(1.25 * our_watts + fixed_watts)
    saved_share = 1.25 * (stock_watts - our_watts) / (1.25 * stock_watts + fixed_watts)
    assert [night["saved_share"], morning["saved_share"]] == [round(saved_share, 3), 0]


def test_the_maps_fit_80_columns_and_show_the_nodes_that_are_off(summary):
    text = drawn(summary, color_system=None)

    assert max(map(len, text.splitlines())) <= 80
    assert text.partition("Morning")[0].count("··") == 30
    assert "7 of 420 pods waited" in text
    assert "simulated" in text


@pytest.mark.parametrize("is_terminal", [True, False])
def test_while_nodes_switch_a_terminal_has_the_map_and_a_log_a_line(is_terminal):
    console = Console(file=io.StringIO(), force_terminal=is_terminal, force_interactive=is_terminal)
    scene = Scene(np.zeros(60), np.arange(60) < 10, np.arange(60) >= 57)
    with closing(Progress(console, partial(describe, HALL), time.monotonic())) as progress:
        progress.show(scene)
    text = console.file.getvalue()
    assert "50 of 60 nodes are on, and the simulated facility draws" in text
    assert ("row A" in text, "\x1b" in text) == (is_terminal, is_terminal)


def test_the_figure_shows_each_inlet_of_the_nodes_that_are_on_and_fetches_nothing(summary):
    svg = as_svg(summary)
    texts = [each.text for each in ElementTree.fromstring(svg) if each.text]
    night = summary["switching"]["night"]
    nodes = [node for name in ("stock", "coldaisle") for node in night[name]["nodes"]]
    inlets = [round(node["inlet_celsius"]) for node in nodes if node["state"] == "on"]
    cells = [int(text) for text in texts if re.fullmatch(r"[12]\d", text)]
    assert sorted(cells) == sorted([*inlets, *range(19, 26)])
    assert texts.count("··") == 30
    assert "30 nodes on, 19.5 kW with cooling (−21%)" in texts
    assert re.findall(r"http[^\"]*|url|href", svg) == ["http://www.w3.org/2000/svg"]


def test_on_a_mac_the_demo_says_so_and_decides_in_process(monkeypatch, capsys):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")

    demo(as_json=True)

    printed = capsys.readouterr()
    summary = json.loads(printed.out)
    assert "not Darwin" in printed.err
    assert not summary["real_control_plane"]
    assert summary["placements"]["coldaisle"]["share_of_optimum"] >= 0.9
    night, morning = (summary["switching"][name] for name in ("night", "morning"))
    assert night["coldaisle"]["nodes_on"] < morning["coldaisle"]["nodes_on"] < 60
    assert (night["load"], morning["load"]) == (0.25, 0.5)
    assert night["saved_share"] >= 0.2


def test_without_the_extra_the_demo_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(InputError, match=r"pip install '\.\[lab\]'"):
        demo()
