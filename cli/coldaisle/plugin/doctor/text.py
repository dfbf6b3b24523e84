"""A diagnosis for a terminal. A command stays on one line, so that it can be pasted."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from coldaisle.plugin.doctor.diagnosis import Diagnosis, Result
from coldaisle.plugin.doctor.findings import ERROR, NOTE, OK, UNKNOWN, WARNING, Finding
from coldaisle_models.support.text import counted, printable

_STYLES = {OK: "green", NOTE: "blue", UNKNOWN: "magenta", WARNING: "yellow", ERROR: "bold red"}
_SEVERITY_COLUMNS, _NAME_COLUMNS = 9, 12
_MARGIN = _SEVERITY_COLUMNS + _NAME_COLUMNS
_WIDEST, _NARROWEST = 110, 60
_SHOWN = 5
"""Of a finding's objects, of its commands, and of the findings with one reason."""


def as_text(diagnosis: Diagnosis, width: int, *, in_full: bool) -> Text:
    columns = max(min(width, _WIDEST), _NARROWEST) - _MARGIN
    most = None if in_full else _SHOWN
    lines = [line for result in diagnosis.checks for line in _result(result, columns, most)]
    return Text("\n").join([*lines, Text(), Text(_verdict(diagnosis), "bold")])


def _result(result: Result, columns: int, most: int | None) -> Iterator[Text]:
    seen, hidden = Counter[str](), 0
    for finding in result.findings:
        seen[finding.reason] += 1
        if most and seen[finding.reason] > most:
            hidden += 1
            continue
        first, *rest = _finding(finding, columns, most)
        severity = f"{finding.severity:{_SEVERITY_COLUMNS}}", _STYLES[finding.severity]
        yield Text.assemble(severity, f"{result.name:{_NAME_COLUMNS}}", first)
        yield from (Text.assemble(" " * _MARGIN, line) for line in rest)
    if hidden:
        yield Text(f"{'':{_MARGIN}}{_more(hidden)} like these")


def _finding(finding: Finding, columns: int, most: int | None) -> Iterator[Text]:
    def wrapped(text: str, indent: str = "", hanging: str = "") -> Iterator[Text]:
        wrapper = textwrap.TextWrapper(
            columns, indent, hanging, break_long_words=False, break_on_hyphens=False
        )
        return map(Text, wrapper.wrap(printable(text)))

    yield from wrapped(finding.message)
    for line in _listed(finding.objects, most):
        yield from wrapped(line, "- ", "  ")
    if finding.fix or finding.commands:
        yield from wrapped(f"Fix: {finding.fix}" if finding.severity != NOTE else finding.fix)
    for command in finding.commands[:most]:
        yield Text(f"  {printable(command)}", "cyan")
    if most and len(finding.commands) > most:
        yield Text(f"  # {_more(len(finding.commands) - most)}")


def _listed(objects: Sequence[str], most: int | None) -> list[str]:
    """Bare names share a line."""
    shown = list(objects[:most])
    if len(shown) < len(objects):
        shown.append(_more(len(objects) - len(shown)))
    return shown if not shown or any(" " in each for each in objects[:most]) else [", ".join(shown)]


def _more(count: int) -> str:
    return f"and {count:,} more (--all)"


def _verdict(diagnosis: Diagnosis) -> str:
    counts = Counter(each.severity for result in diagnosis.checks for each in result.findings)
    found = [counted(counts[each], each) for each in (ERROR, WARNING) if counts[each]]
    verdict = f"Found {' and '.join(found)}." if found else "Nothing is wrong."
    if counts[UNKNOWN]:
        start = verdict if found else "Found no fault, but cannot tell that all is well."
        return f"{start} {counted(counts[UNKNOWN], 'check')} could not be made."
    return verdict
