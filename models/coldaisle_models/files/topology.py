"""The topology file: where each node stands."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from coldaisle_models.files.tables.cells import KEPT_AS_TEXT, as_csv
from coldaisle_models.files.tables.numbers import Numbers
from coldaisle_models.files.tables.options import DEFAULT_OPTIONS, ReadOptions
from coldaisle_models.files.tables.table import INVENTORY_LIMIT, LINE, Layout, Table, once_each
from coldaisle_models.hall.topology import Location, spelling_key
from coldaisle_models.support.groups import grouped
from coldaisle_models.support.text import quoted

_PLACE = ("zone", "row", "position", "slot", "chassis", "hardware")
_SIZES = ("cpus", "gpus", "shares_per_gpu")
SETTINGS = ("redline_celsius", "bmc", "inlet_sensor", "power_sensor")
"""The columns for a node's annotations that say nothing of where it stands."""
POWER_ADDRESS = ("power_url", "secret_name")
POWER_TIMEOUTS = ("shutdown_timeout_seconds", "boot_timeout_seconds")
"""These two have the columns for a node's NodePower."""
_OWN = (*SETTINGS, *POWER_ADDRESS, *POWER_TIMEOUTS)

LAYOUT = Layout(required=("node", "rack"), optional=(*_PLACE, *_SIZES), limit=INVENTORY_LIMIT)
ANNOTATIONS_LAYOUT = Layout(
    required=("node",), optional=("rack", *LAYOUT.optional, *_OWN), limit=INVENTORY_LIMIT
)
"""For importing, where a missing column leaves its annotation alone."""

Settings = Mapping[str, str | None]

_NUMERIC = ("position", "slot", *_SIZES)
_UNITS = {"redline_celsius": r"°?\s?C", **dict.fromkeys(POWER_TIMEOUTS, "s")}


def read_topology(path: Path, options: ReadOptions = DEFAULT_OPTIONS) -> list[Location]:
    """In file order. A node whose rack is empty is kept, as one whose place is unknown."""
    return [location for location, _ in read_nodes(Table(path, LAYOUT, options))]


def read_nodes(table: Table) -> list[tuple[Location, Settings]]:
    """Each node's location, and its cell in each of the table's columns of settings."""
    numeric = [name for name in _NUMERIC if name in table.columns]
    settings = [name for name in _OWN if name in table.columns]
    found = []
    for whole in table.batches():
        # Telemetry that has a column for the rack can serve as the topology too.
        batch = whole.unique(list(table.columns), keep="first", maintain_order=True)
        table.refuse(batch, "node", batch["node"].is_null(), "needs the name of a node.")
        numbers = Numbers(table, batch, numeric)
        parsed = batch.drop("cells").with_columns(numbers.read(name) for name in numeric)
        for name in _UNITS.keys() & settings:
            values = numbers.read(name, unit=_UNITS[name], thousands=name in POWER_TIMEOUTS)
            parsed = parsed.with_columns(values.cast(pl.String).str.strip_suffix(".0"))
        parsed = parsed.with_columns(pl.col(pl.String).str.replace(KEPT_AS_TEXT, "$1"))
        for index, row in enumerate(parsed.iter_rows(named=True)):
            line, own = row.pop(LINE), {name: row.pop(name) for name in settings}
            location = _location(table, row, batch.row(index, named=True))
            found.append((line, location.node, (location, own)))
    _refuse_misspelt_zones(table, ((line, location) for line, _, (location, _) in found))
    return once_each(table, "node", found)


def with_racks_zones(locations: Sequence[Location]) -> list[Location]:
    """Give a node without a zone that of the other nodes in its rack, if they all have the same."""
    zoned = (each for each in locations if each.rack and "zone" in each.model_fields_set)
    zones = {
        rack: members[0].zone
        for rack, members in grouped(zoned, lambda each: each.rack).items()
        if len({each.zone for each in members}) == 1
    }
    return [
        each.model_copy(update={"zone": zones[each.rack]}) if each.rack in zones else each
        for each in locations
    ]


def topology_csv(
    locations: Iterable[Location], settings: Mapping[str, Settings] | None = None
) -> str:
    """`settings` are by node. One that no node has gets no column."""
    own = settings or {}
    used = [name for name in _OWN if any(each.get(name) for each in own.values())]
    rows = (
        [*(value for _, value in each), *(own.get(each.node, {}).get(name) for name in used)]
        for each in locations
    )
    return as_csv([[*Location.model_fields, *used], *rows])


def _location(table: Table, fields: Mapping[str, Any], written: Mapping[str, Any]) -> Location:
    try:
        return Location(**{key: cell for key, cell in fields.items() if cell is not None})
    except ValidationError as error:
        first = error.errors()[0]
        column = str(first["loc"][0])
        problem = first["msg"].removeprefix("Input ") + "."
        raise table.cell_error(written[LINE], column, written[column], problem) from None


def _refuse_misspelt_zones(table: Table, found: Iterable[tuple[int, Location]]) -> None:
    """Part of a hall would pass for a zone of its own, and have more headroom than the hall."""
    firsts: dict[tuple[str, ...], tuple[str, int]] = {}
    for line, location in found:
        first, first_line = firsts.setdefault(spelling_key(location.zone), (location.zone, line))
        if first != location.zone:
            problem = (
                f"is spelt {quoted(first)} on line {first_line}. "
                "Use one spelling for one zone, and names that differ more for two."
            )
            raise table.cell_error(line, "zone", location.zone, problem)
