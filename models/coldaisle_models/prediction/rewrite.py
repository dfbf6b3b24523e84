"""A telemetry file again, cell for cell as it was written, but with its holes filled."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

from coldaisle_models.files.tables.options import DEFAULT_OPTIONS, ReadOptions
from coldaisle_models.files.telemetry.file import LAYOUT, Telemetry
from coldaisle_models.files.telemetry.grid import fields_of
from coldaisle_models.files.telemetry.shapes import TelemetryTable
from coldaisle_models.files.telemetry.units import own_unit_suffix
from coldaisle_models.prediction.rows import PREDICTED_FIELDS

_DECIMALS = 2
"""Three would be ambiguous: 1.234 is over a thousand in some countries."""


class CellCounts(NamedTuple):
    empty: int
    filled: int


def write_filled(
    path: Path, options: ReadOptions, telemetry: Telemetry, predictions: pl.DataFrame, out: BinaryIO
) -> dict[str, CellCounts]:
    """Write UTF-8 with the file's own separator. `telemetry` is what was read from `path`.

    A file with a column for each node, or a row for each sensor, gets the usual shape instead.
    """
    key = ["time", "node"]
    predicted = telemetry.rows.select(key).join(predictions, key, "left", maintain_order="left")
    table = TelemetryTable(path, LAYOUT, replace(options, note=DEFAULT_OPTIONS.note))
    own = [*key, *fields_of(telemetry.rows)] if table.is_reshaped else table.headings
    places = {name: at for at, name in enumerate(own)} if table.is_reshaped else table.columns
    added = [field for field in PREDICTED_FIELDS if field not in places]
    headings = [*own, *added]
    places = places | {field: len(own) + at for at, field in enumerate(added)}
    header = io.StringIO()
    csv.writer(header, delimiter=table.separator, lineterminator="\n").writerow(headings)
    out.write(header.getvalue().encode())

    tallies, done = dict.fromkeys(PREDICTED_FIELDS, CellCounts(0, 0)), 0
    for batch in table.batches():
        written = batch.select(pl.concat_list(own) if table.is_reshaped else "cells").to_series()
        cells = [written.list.get(n, null_on_oob=True) for n in range(len(headings))]
        found, done = predicted.slice(done, batch.height), done + batch.height
        mark = _decimal_mark(batch)
        for field, before in tallies.items():
            unit = "" if field in added else table.unit(field)
            text = found[field].round(_DECIMALS).cast(pl.String).str.replace(r"\.", mark)
            text += own_unit_suffix(field, unit)
            # NA and the like are empty. A number is the user's, even if it is impossible.
            empty = ~cells[places[field]].str.contains(r"\d").fill_null(False)
            filled = empty & text.is_not_null()
            cells[places[field]] = text.zip_with(filled, cells[places[field]])
            tallies[field] = CellCounts(
                before.empty + int(empty.sum()), before.filled + int(filled.sum())
            )
        rows = pl.DataFrame({str(n): each.replace("", None) for n, each in enumerate(cells)})
        out.write(rows.write_csv(include_header=False, separator=table.separator).encode())
    return tallies


def _decimal_mark(batch: pl.DataFrame) -> str:
    numbers = pl.concat([batch[name] for name in ("time", *fields_of(batch))])
    return "," if numbers.str.contains(r"^\d+,(\d{1,2}|\d{4,})\b|^0,\d").any() else "."
