"""kubectl's `-o`, and the exit codes."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console

from coldaisle.console import warn
from coldaisle.plugin.cluster import inherited

if TYPE_CHECKING:
    from rich.console import RenderableType

    from coldaisle.plugin.report import Report

Format = Literal["json", "yaml"]
Output = Annotated[
    Format | None,
    typer.Option("--output", "-o", callback=inherited, help="Print data instead of text."),
]


class ExitCode(IntEnum):
    """The plugin's exit codes. 1 is any error, and 2 a mistake on the command line."""

    OK = 0
    PROBLEM = 3
    """The command worked, and found something that needs attention."""
    PARTIAL = 4
    """It found nothing wrong, but could not read all that it needs."""


def stdout() -> Console:
    return Console(markup=False, emoji=False, highlight=False)


def serialized(report: Report, output: Format) -> str:
    import json

    import yaml

    fields = report.to_object()
    if output == "json":
        return json.dumps(fields, indent=4) + "\n"
    # PyYAML escapes control characters, but would pass on one that reverses the text after it.
    is_printable = json.dumps(fields, ensure_ascii=False).isprintable()
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=is_printable)


def show(report: Report, output: Format | None, text: RenderableType) -> None:
    """Print the report as data or as text. Its warnings go to standard error in either form."""
    if output:
        print(serialized(report, output), end="", flush=True)
    else:
        stdout().print(text)
    for warning in report.warnings:
        warn(warning)


def finish(report: Report, *, has_problem: bool) -> None:
    partial = ExitCode.PARTIAL if report.warnings else ExitCode.OK
    raise typer.Exit(ExitCode.PROBLEM if has_problem else partial)
