"""A figure as a cell of three characters: two digits, then a mark or a shade."""

import math
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

# Lightness differs as well as hue.
_STYLES = (
    "color(231) on color(25)",
    "color(231) on color(31)",
    "color(16) on color(116)",
    "color(16) on color(229)",
    "color(16) on color(215)",
    "color(231) on color(166)",
    "bold color(231) on color(124)",
)
_SHADES = "  ·░▒▓█"
_TOP = len(_STYLES) - 1
_LARGEST = 99


def shows_colour(console: Console) -> bool:
    return console.color_system is not None and not console.no_color


@dataclass(frozen=True)
class Scale:
    """A colour scale of seven steps. The last begins at `top`."""

    top: int
    step: int
    in_colour: bool

    @classmethod
    def spanning(cls, low: float, top: float, *, in_colour: bool) -> "Scale":
        return cls(round(top), max(math.ceil((round(top) - round(low)) / _TOP), 1), in_colour)

    def cell(self, value: float, mark: str = "") -> Text:
        figure = min(round(value), _LARGEST)
        level = min(max(_TOP + (figure - self.top) // self.step, 0), _TOP)
        shade = " " if self.in_colour else _SHADES[level]
        return Text(f"{figure:2}{mark or shade}", _STYLES[level] if self.in_colour else "")

    def legend(self) -> Text:
        """The least figure of each step."""
        starts = (self.top - self.step * below for below in range(_TOP, -1, -1))
        cells = (self.cell(start) for start in starts if start >= 0)
        return Text("" if self.in_colour else " ").join(cells)
