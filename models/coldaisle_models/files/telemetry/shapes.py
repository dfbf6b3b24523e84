"""Telemetry in the shapes that exports have, as one row for each node and time.

- Wide, as from Grafana: a column for each node. A `*` in a chosen heading is the node's name.
- Long, as from ipmitool or InfluxDB: a row for each sensor. A chosen heading is a sensor's name.
- One machine: no column for the node, which is named after the file.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from coldaisle_models.files.tables.header import Layout, as_options, likeliest, plain, suggestions
from coldaisle_models.files.tables.options import Column, ReadOptions
from coldaisle_models.files.tables.source import too_large
from coldaisle_models.files.tables.table import LINE, Table
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import quoted, some_of

LONG_FIELDS = ("sensor", "reading")
_KEY = ("time", "node")
_MAIN_FIELDS = ("inlet_celsius", "power_watts")


class TelemetryTable(Table):
    """A file of any shape. Its batches have `time`, `node` and the fields, as text."""

    def __init__(self, path: Path, layout: Layout, options: ReadOptions) -> None:
        self._measures = [
            column
            for column in options.columns
            if layout.has(column.field) and column.field not in (*_KEY, *LONG_FIELDS)
        ]
        self._patterns = [column for column in self._measures if "*" in column.heading]
        self._machine = path.name.partition(".")[0] if Column("node", "") in options.columns else ""
        if self._patterns or self._machine:
            layout = replace(layout, required=("time",))
        super().__init__(path, layout, options)

    @property
    def is_reshaped(self) -> bool:
        """Whether a batch has other rows than the file, and so no `cells`."""
        return bool(self._patterns) or self._is_long

    def batches(self) -> Iterator[pl.DataFrame]:
        batches: Iterator[pl.DataFrame] = map(self._dated, super().batches())
        if self._patterns:
            return self._from_wide(batches)
        if self._machine:
            batches = (batch.with_columns(node=pl.lit(self._machine)) for batch in batches)
        return self._from_long(batches) if self._is_long else batches

    @property
    def _is_long(self) -> bool:
        return not self._patterns and self.columns.keys() - set(_KEY) == set(LONG_FIELDS)

    def _check_columns(self) -> None:
        unused = {plain(self.headings[at]): at for at in self._unused()}
        if "node" in unused and (self._patterns or self._machine):
            problem = "there is a column for the node, so --column needs no * and no empty heading."
            raise self.error(self.header.line, problem)
        self._date = unused.get("date")
        """Where the day stands, if the column for the time has only the hour."""
        self._places = self._match_patterns()
        found_elsewhere = self._measures if self._is_long else self._patterns
        self._check_chosen([column for column in self._chosen if column not in found_elsewhere])

    def _ignored(self) -> list[str]:
        used = {plain(self.headings[at]) for at in self._used_places()} | {"date"}
        return [heading for heading in self.header.ignored if plain(heading) not in used]

    def _advice(self, missing: Sequence[str]) -> str:
        likely = suggestions(self.header, self._layout.fields)
        if "node" not in missing or "node" in likely or not {*likely, *self.columns} >= {"time"}:
            return super()._advice(missing)
        time = {field: heading for field, heading in likely.items() if field == "time"}
        return (
            "If it has a column for each node, as Grafana's export does, name what the columns "
            f"hold, with * for the node's name: {as_options(time | {'inlet_celsius': '*'})}. "
            "If the nodes are in one column, name that with --column node=HEADING. "
            f"If the file is of one machine, add: {as_options(likely | {'node': ''})}"
        )

    def _match_patterns(self) -> dict[tuple[str, int], dict[str, int]]:
        """Where each field stands, by node and by how many earlier columns have the same name."""
        places: dict[tuple[str, int], dict[str, int]] = {}
        free = self._unused() - {self._date}
        # `* power` goes before `*`, which takes the rest.
        for field, pattern, _ in sorted(self._patterns, key=lambda each: -len(each.heading)):
            start, _, end = map(re.escape, pattern.partition("*"))
            matcher = re.compile(f"{start}(.+){end}", re.IGNORECASE)
            seen: Counter[str] = Counter()
            for at in sorted(free):
                if match := matcher.fullmatch(self.headings[at].strip()):
                    node = match[1].strip()
                    places.setdefault((node, seen[node]), {})[field] = at
                    seen[node] += 1
                    free.remove(at)
            if not seen and "time" in self.columns:
                raise self._lacks(f"like {quoted(pattern)}, which --column gives for {field}.")
        return places

    def _unused(self) -> set[int]:
        return {at for at, field in enumerate(self.header.fields) if not field}

    def _dated(self, batch: pl.DataFrame) -> pl.DataFrame:
        if self._date is None:
            return batch
        date, time = pl.col("cells").list.get(self._date, null_on_oob=True), pl.col("time")
        whole = pl.concat_str(
            date.str.strip_chars().str.strip_suffix(" 00:00:00"), time, separator=" "
        )
        return batch.with_columns(
            time=pl.when(time.str.contains(r"^\d\d?:")).then(whole).otherwise(time)
        )

    def _used_places(self) -> Iterator[int]:
        return (at for fields in self._places.values() for at in fields.values())

    def _from_wide(self, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        nodes, rows = pl.Series("node", [node for node, _ in self._places]), 0
        for batch in batches:
            rows += batch.height * len(nodes)
            if rows > self._layout.limit.lines:
                raise too_large(self.path, self._layout.limit)
            cells = pl.col("cells").list
            fields = {
                field: cells.gather(
                    [each.get(field, len(self.headings)) for each in self._places.values()],
                    null_on_oob=True,
                )
                for field, _, _ in self._patterns
            }
            yield (
                batch.with_columns(**fields)
                .drop("cells")
                .explode(*fields)
                .with_columns(
                    pl.col(*fields).str.strip_chars().replace("", None),
                    pl.concat([nodes] * batch.height),
                )
            )

    def _from_long(self, batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        sensor = pl.col("sensor").str.to_lowercase()
        seen: set[str] = set()
        names: dict[str, list[str]] = {}
        for field, heading, _ in self._measures:
            names.setdefault(field, []).append(heading.lower())
        for batch in batches:
            seen.update(batch["sensor"].drop_nulls().unique())
            fields = {f: pl.when(sensor.is_in(each)).then("reading") for f, each in names.items()}
            wanted = sensor.is_in([name for each in names.values() for name in each])
            if (rows := batch.filter(wanted)).height:
                yield rows.select(LINE, *_KEY, **fields)
        self._check_sensors(sorted(seen))

    def _check_sensors(self, seen: Sequence[str]) -> None:
        known = {name.lower() for name in seen}
        unknown = [each.heading for each in self._measures if each.heading.lower() not in known]
        if unknown or not self._measures:
            likely = {field: name for field in _MAIN_FIELDS if (name := likeliest(field, seen))}
            problem = f", and none is {quoted(unknown[0])}" if unknown else ""
            raise InputError(
                f"{self.path}: there is a row for each sensor{problem}. Name each field's sensors, "
                f"as in {as_options(likely or {'inlet_celsius': 'Inlet Temp'})}. "
                f"The sensors are {some_of(seen, 10)}."
            )
