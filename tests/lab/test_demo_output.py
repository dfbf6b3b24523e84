import io
import json
import platform
import re
import sys
from xml.etree import ElementTree

import pytest
from rich.console import Console

from coldaisle.commands.demo import demo
from coldaisle.views.demo import draw
from coldaisle_dev.figure import as_svg
from coldaisle_lab.demo.story import Result
from coldaisle_lab.demo.summary import summarize
from coldaisle_lab.halls import even_spread, generate_hall, optimum
from coldaisle_models.support.errors import InputError


@pytest.fixture(scope="module")
def summary():
    hall = generate_hall()
    return summarize(Result(hall, even_spread(hall), optimum(hall), real_control_plane=True))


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


def test_without_colour_the_maps_fit_80_columns_and_shade_the_hot_inlets(summary):
    text = drawn(summary, color_system=None)

    assert max(map(len, text.splitlines())) <= 80
    assert len(re.findall(r"2\d[ ·░▒▓█]", text.split("in both.")[1].split("Simulated")[0])) == 120
    assert "27█" in text
    assert "simulated" in text


def test_the_figure_shows_each_inlet_of_both_placements_and_fetches_nothing(summary):
    svg = as_svg(summary)
    texts = [each.text for each in ElementTree.fromstring(svg) if each.text]
    shown = [summary["placements"][name] for name in ("stock", "coldaisle")]
    inlets = [round(node["inlet_celsius"]) for each in shown for node in each["nodes"]]
    cells = [int(text) for text in texts if re.fullmatch(r"2\d", text)]
    assert sorted(cells) == sorted([*inlets, *range(21, 28)])
    assert f"Hottest inlet {shown[1]['hottest_inlet_celsius']:.1f} °C (−2.0 K)" in texts
    assert re.findall(r"http[^\"]*|url|href", svg) == ["http://www.w3.org/2000/svg"]


def test_with_colour_the_cells_are_painted_instead(summary):
    text = drawn(summary, color_system="256", force_terminal=True, no_color=False)
    assert "\x1b[" in text
    assert "27█" not in text


def test_on_a_mac_the_demo_says_so_and_decides_in_process(monkeypatch, capsys):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")

    demo(as_json=True)

    printed = capsys.readouterr()
    summary = json.loads(printed.out)
    assert "not Darwin" in printed.err
    assert not summary["real_control_plane"]
    assert summary["placements"]["coldaisle"]["share_of_optimum"] >= 0.9


def test_without_the_extra_the_demo_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(InputError, match=r"pip install '\.\[lab\]'"):
        demo()
