"""What the user says about how their files are written. `--help` imports this, so it is light."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import quoted

_COLUMN = re.compile(r"(?P<field>[\w.:/-]+)\s*(?:\[(?P<unit>[^]]+)\])?\s*=(?P<heading>.*)", re.S)


class Column(NamedTuple):
    """A file's own heading for a field."""

    field: str
    heading: str
    unit: str = ""
    """Of the values, where neither they nor the heading show it."""

    @classmethod
    def parse(cls, text: str) -> "Column":
        """From FIELD=HEADING or FIELD[UNIT]=HEADING."""
        match = _COLUMN.fullmatch(text.strip())
        if not match or not (match["heading"] or match["field"] == "node"):
            raise InputError(f"--column: {quoted(text)} should be FIELD=HEADING")
        return cls(match["field"].lower(), match["heading"].strip(), match["unit"] or "")


@dataclass(frozen=True)
class ReadOptions:
    """They hold for all of a command's files. Each file takes the columns whose field it has."""

    columns: tuple[Column, ...] = ()
    timezone: ZoneInfo | None = None
    """Of the times that have no offset. Without it, they are UTC."""
    note: Callable[[str], None] = lambda _: None
    """Is told what the user should know about how a file was read."""


DEFAULT_OPTIONS = ReadOptions()
