"""Fields and tables in kubectl's manner. Every string passes `printable` here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Column, Table
from rich.text import Text

from coldaisle_models.support.text import printable


@dataclass(frozen=True)
class Trimmed:
    """Text or a table without trailing spaces, which would be copied with its lines."""

    inner: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments in console.render_lines(self.inner, options, pad=False):
            line = Text.assemble(*((each.text, each.style or "") for each in segments))
            line.rstrip()
            yield from line.render(console)
            yield Segment.line()


def heading(text: str) -> Text:
    return Text(f"\n{printable(text)}", "bold")


def paragraph(text: str) -> Text:
    return Text(f"\n{printable(text)}")


def aside(text: str) -> Text:
    return Text(printable(text), "dim")


def fields(rows: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(
        Column(style="bold", overflow="fold"), Column(overflow="fold"), padding=(0, 2)
    )
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    return grid


def table(headers: Sequence[str], figures: range, rows: Iterable[Sequence[str]]) -> Table:
    """A borderless table. The columns numbered in `figures` are aligned right."""
    drawn = Table(box=None, pad_edge=False, padding=(0, 1), header_style="dim")
    for number, header in enumerate(headers):
        is_figure = number in figures
        drawn.add_column(
            header, justify="right" if is_figure else "left", no_wrap=is_figure, overflow="fold"
        )
    for row in rows:
        drawn.add_row(*(Text(printable(cell)) for cell in row))
    return drawn
