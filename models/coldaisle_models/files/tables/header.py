"""A table's header: which line it is, which heading is which field, and what to try if none is."""

import csv
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from coldaisle_models.files.tables.options import Column
from coldaisle_models.files.tables.source import MAX_LINE_CHARACTERS, SizeLimit
from coldaisle_models.support.text import printable

_SEPARATORS = "\t;|,"
"""The comma is last, as headings often contain one."""
_SNIFFED_CHARACTERS = 500
_MAX_COLUMNS = 50_000
_OWN_UNIT = re.compile(r"[(\[](%|°?c|w|utc|u|cores)[)\]]$")
_OTHER_NAMES = {
    "time": r"time|date|^ts$|^step$",
    "node": r"^(node|host|server|machine|instance|device|series)(.?(name|id))?$|^name$",
    "inlet_celsius": r"^(?!.*(water|psu|p/s|cpu|dimm|outdoor|outside)).*(inlet|intake|ambient)",
    "supply_celsius": r"supply(?!.*set.?point)",
    "power_watts": r"^((sys(tem)?|node|server|platform|total).?)?(power|pwr|watts)(?!.?(sup|cap))",
    "cpu_celsius": r"^(?!.*(inlet|dts|margin))(cpu|proc).*temp",
    "gpu_celsius": r"^(?!.*(inlet|mem|limit)).*gpu.*temp",
    "fan_rpm": r"fan.*rpm",
    "cooling_watts": r"(cooling|chiller|cra[ch]|hvac).*(power|watts|kw\b)",
    "outdoor_celsius": r"outdoor|outside|^oat$",
    "cpu_utilization": r"^cpu$|^cpu.?(usage|use|util|load|busy|pct|percent|%)",
    "cpu_requested": r"cpu.?req",
    "memory_requested": r"mem(ory)?.?req",
    "sensor": r"^(sensor.?name|metric|_field|item)$",
    "reading": r"^_?value$",
    "zone": r"zone|^(room|hall)$",
    "rack": r"rack(.?(name|id|no))?$|cabinet",
    "slot": r"^(u|ru|unit|elevation|rack.?unit|u.?position)$",
    "cpus": r"^(v?cpus?|cores|threads|cpu.?(count|cores))$",
    "bmc": r"bmc|ipmi|idrac|^ilo|^oob",
    "pod": r"^(pod.?)?name$",
    "cpu": r"cpu|^cores$",
    "gpu": r"^(num.?)?gpus?$",
}
"""What other programs call each field. A match is only ever suggested: `cpu_usage` may be a load
average, and `power` that of one supply."""


@dataclass(frozen=True)
class Layout:
    """What one kind of file holds."""

    required: Sequence[str]
    optional: Sequence[str]
    limit: SizeLimit
    prefix: str | None = None
    """Every column whose name starts with this is read too."""
    qualified: str | None = None
    """This field may have several columns, each with a colon and a name after it."""
    logged: bool = False
    """A program writes it, so a short last row with no line break may end in half a number."""

    @property
    def fields(self) -> tuple[str, ...]:
        return (*self.required, *self.optional)

    def has(self, field: str) -> bool:
        return self.column_for(field) == field

    def column_for(self, heading: str) -> str | None:
        """Letter case, spaces and punctuation do not matter, nor does a unit in brackets."""
        heading = heading.strip().lower()
        field, _, name = heading.partition(":")
        name = _OWN_UNIT.sub("", name).strip()
        if name and self.qualified and self.column_for(field) == self.qualified:
            return f"{self.qualified}:{name}"
        if self.prefix and re.match(rf"{self.prefix.rstrip('_')}[_ -].", heading):
            return self.prefix + heading[len(self.prefix) :]
        return self._by_letters.get(re.sub(r"[\W_]", "", _OWN_UNIT.sub("", heading)))

    @cached_property
    def _by_letters(self) -> dict[str, str]:
        return {name.replace("_", ""): name for name in self.fields}


@dataclass(frozen=True)
class Header:
    """One line of a file, taken as its header."""

    line: int
    separator: str
    headings: Sequence[str]
    fields: Sequence[str | None]
    """What each heading stands for."""

    def has(self, fields: Iterable[str]) -> bool:
        return set(self.fields).issuperset(fields)

    def likeness(self, layout: Layout) -> tuple[bool, int, bool]:
        """Greater for a line that is more like this layout's header than a title or a row is."""
        known = len({*self.fields} - {None}) + len(suggestions(self, layout.fields))
        return self.has(layout.required), known, sum(map(bool, self.headings)) > 1

    @property
    def ignored(self) -> list[str]:
        pairs = zip(self.headings, self.fields, strict=True)
        return [heading.strip() for heading, field in pairs if heading.strip() and not field]


def find_header(lines: Sequence[str], layout: Layout, chosen: Sequence[Column]) -> Header | None:
    """The first line that names every required field, or else the line that is most like it."""
    given = {plain(column.heading): column.field for column in chosen if column.heading}
    candidates = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        separator = _separator(line)
        rows = csv.reader([line[:MAX_LINE_CHARACTERS]], delimiter=separator, skipinitialspace=True)
        try:
            headings = next(rows)[:_MAX_COLUMNS]
        except csv.Error:  # A cell is too long.
            headings = [line]
        named = [given.get(plain(heading)) for heading in headings]
        taken = set(named)
        own = (field if field not in taken else None for field in map(layout.column_for, headings))
        header = Header(
            number, separator, headings, [a or b for a, b in zip(named, own, strict=True)]
        )
        if header.has(layout.required):
            return header
        candidates.append(header)
    return max(candidates, key=lambda header: header.likeness(layout), default=None)


def plain(heading: str) -> str:
    """As headings are compared with what the user types."""
    return " ".join(heading.casefold().split())


def suggestions(header: Header, fields: Iterable[str]) -> dict[str, str]:
    """For each field that the header lacks, the unused heading that most likely holds it."""
    unused = sorted(header.ignored, key=len)
    found: dict[str, str] = {}
    for field in fields:
        if field not in header.fields and (heading := likeliest(field, unused)):
            found[field] = heading
            unused.remove(heading)
    return found


def likeliest(field: str, names: Iterable[str]) -> str | None:
    """The first of the names that other programs would give this field."""
    if field not in _OTHER_NAMES:
        return None
    pattern = re.compile(_OTHER_NAMES[field], re.IGNORECASE)
    return next((name for name in names if len(name) <= 60 and pattern.search(name)), None)


def as_options(headings: dict[str, str]) -> str:
    """The options that choose these headings, ready to paste into a shell."""
    pairs = (printable(f"{field}={heading}") for field, heading in headings.items())
    return " ".join(f"--column {shlex.quote(pair)}" for pair in pairs)


def _separator(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(line[:_SNIFFED_CHARACTERS], _SEPARATORS).delimiter
    except csv.Error:  # The line has one cell.
        return ","
