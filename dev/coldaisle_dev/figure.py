"""The README's picture: the demo's night as `kubectl coldaisle map` draws it, as an SVG."""

import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, indent, tostring

from rich.console import Console
from rich.style import Style
from rich.text import Text

from coldaisle.views.demo import rack_map
from coldaisle.views.rack_map.picture import OFF
from coldaisle.views.rack_map.scale import Scale
from coldaisle_cluster.api.client import Json
from coldaisle_lab.demo.in_process import in_process
from coldaisle_lab.demo.script import demo_hall
from coldaisle_lab.demo.summary import summarize
from coldaisle_models.policy.zone import ZonePolicy

_FILE = Path("docs/images/hall.svg")
_TITLES = {"stock": "The stock scheduler", "coldaisle": "Coldaisle"}

_COLUMNS = 34
"""Of characters, in one map."""
_COLUMN_PIXELS, _LINE_PIXELS, _MARGIN_PIXELS = 11, 26, 28
_MAP_PIXELS = _COLUMNS * _COLUMN_PIXELS
_MAPS_TOP = 82

# It brings its own background, as an image cannot know the theme of the page around it.
_PAPER, _EDGE, _INK, _FAINT = "#151b23", "#3d444d", "#f0f6fc", "#9ea7b3"


def as_svg(summary: Json) -> str:
    """`summary` is what `coldaisle demo --json` prints."""
    night = summary["switching"]["night"]
    placements = [night[name] for name in _TITLES]
    policy = ZonePolicy()
    scale = Scale(top=round(policy.redline_celsius - policy.margin_kelvin), step=1, in_colour=True)
    maps = [
        rack_map(each["nodes"], lambda node: scale.cell(node["inlet_celsius"]))
        for each in placements
    ]
    foot = _MAPS_TOP + _LINE_PIXELS * len(maps[0].split()) + 20
    width, height = 2 * _MAP_PIXELS + 3 * _MARGIN_PIXELS, foot + _LINE_PIXELS + _MARGIN_PIXELS

    svg = _element("svg", xmlns="http://www.w3.org/2000/svg", width=width, height=height)
    svg.attrib |= {
        "viewBox": f"0 0 {width} {height}",
        "font-family": "system-ui, Helvetica, Arial, sans-serif",
        "font-size": "14",
    }
    card = {"x": 0.5, "y": 0.5, "width": width - 1, "height": height - 1, "rx": 10}
    svg.append(_element("rect", **card, fill=_PAPER, stroke=_EDGE))
    for number, (title, hall) in enumerate(zip(_TITLES.values(), placements, strict=True)):
        left = _MARGIN_PIXELS + number * (_MAP_PIXELS + _MARGIN_PIXELS)
        said = f"{hall['nodes_on']} nodes on, {hall['facility_watts'] / 1000:.1f} kW with cooling"
        if number:
            said += f" (−{night['saved_share']:.0%})"
        svg.append(_element("text", title, x=left, y=44, fill=_INK, font_size=21, font_weight=600))
        svg.append(_element("text", said, x=left, y=68, fill=_INK, font_size=16))
        svg.extend(_drawn(maps[number], left, _MAPS_TOP))

    svg.extend(_drawn(scale.legend(), _MARGIN_PIXELS + 2 * _COLUMN_PIXELS, foot))
    caption = (
        f"Inlets in °C. A column is a rack, and {OFF} a node that is off.",
        f"Simulated: {len(placements[0]['nodes'])} nodes at {night['load']:.0%} load, "
        f"{summary['switching']['supply_celsius']:g} °C supply air.",
    )
    left = _MAP_PIXELS + 2 * _MARGIN_PIXELS
    for number, line in enumerate(caption):
        y = foot + 9 + 17 * number
        svg.append(_element("text", line, x=left, y=y, fill=_FAINT, font_size=12))
    indent(svg)
    return tostring(svg, encoding="unicode") + "\n"


def _drawn(picture: Text, left: int, top: int) -> Iterator[Element]:
    """Each run of one style is centred on its own characters, so that any font will do."""
    for number, line in enumerate(Console(width=2 * _COLUMNS).render_lines(picture, pad=False)):
        x, y = left, top + number * _LINE_PIXELS
        for text, style, _ in line:
            style = style or Style()
            for run in [text] if style.bgcolor or style.bold else re.findall(r"\S+| ", text):
                width = len(run) * _COLUMN_PIXELS
                if style.bgcolor:
                    box = {"width": width - 2, "height": _LINE_PIXELS - 2, "rx": 3}
                    fill = style.bgcolor.get_truecolor().hex
                    yield _element("rect", x=x + 1, y=y + 1, **box, fill=fill)
                if run.strip():
                    ink = style.color.get_truecolor().hex if style.color else _FAINT
                    # A label's trailing space is not in its run, as a cell's is.
                    middle = x + (width + _COLUMN_PIXELS * (not style.bgcolor)) / 2
                    at = {"x": middle, "y": y + 18}
                    yield _element("text", run.strip(), **at, text_anchor="middle", fill=ink)
                x += width


def _element(tag: str, text: str | None = None, /, **attributes: str | float) -> Element:
    element = Element(tag, {key.replace("_", "-"): str(each) for key, each in attributes.items()})
    element.text = text
    return element


def main() -> None:
    summary = summarize(in_process(demo_hall(), partial(print, file=sys.stderr)))
    _FILE.parent.mkdir(parents=True, exist_ok=True)
    _FILE.write_text(as_svg(summary), encoding="utf-8")


if __name__ == "__main__":
    main()
