"""Writing names into CSV so that they stay text, in a terminal and in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

from coldaisle_models.support.text import printable

_FORMULA = re.compile(r"^(?=['\s]*[-=+@])")
"""Where a spreadsheet would see a formula, an apostrophe before the cell keeps it text."""
KEPT_AS_TEXT = r"^'(['\s]*[-=+@])"
"""Replacing this with its group takes that apostrophe off again."""


def as_csv(rows: Iterable[Iterable[str | float | None]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return _FORMULA.sub("'", printable(value))
    return "" if value is None else f"{value:g}"
