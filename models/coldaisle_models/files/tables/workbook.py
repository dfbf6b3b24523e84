"""An .xlsx workbook as CSV text, so that it is read like any other table."""

import csv
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from coldaisle_models.support.errors import InputError

WORKBOOK_MEBIBYTES = 512
"""Unpacked. A full sheet of a million rows and ten columns takes about 400."""


def sheets_as_csv(path: Path, content: bytes) -> Iterator[tuple[str, Iterator[str]]]:
    """The name and the lines of each sheet that is not hidden. A line's number is its row's."""
    from openpyxl import load_workbook  # It takes a fifth of a second.

    with _workbook_errors(path), warnings.catch_warnings(action="ignore"):
        limit = WORKBOOK_MEBIBYTES << 20
        if len(content) > limit or _unpacked_bytes(content) > limit:
            raise InputError(
                f"{path}: the workbook is larger than the limit of {WORKBOOK_MEBIBYTES} MiB, "
                "unpacked. Save it as CSV in UTF-8."
            )
        workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            yield sheet.title, _lines(path, sheet)


def _unpacked_bytes(content: bytes) -> int:
    return sum(member.file_size for member in ZipFile(io.BytesIO(content)).infolist())


def _lines(path: Path, sheet: Any) -> Iterator[str]:
    sheet.reset_dimensions()  # Some programs state too small a size, which would cut rows off.
    width = 0
    with _workbook_errors(path):
        for row in sheet.iter_rows():
            # A sheet does not store the empty cells at the end of a row.
            width = max(width, len(row))
            line = io.StringIO()
            cells = [*map(_text, row), *[""] * (width - len(row))]
            csv.writer(line, lineterminator="\n").writerow(cells)
            yield line.getvalue()


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, int | float) and cell.number_format.endswith("%"):
        return f"{100 * value:.12g}%"
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return f"{value:0{len(cell.number_format)}}"  # Rack 007 is stored as 7.
    return "" if value is None else " ".join(str(value).splitlines())


@contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception:  # openpyxl passes on whatever zipfile, XML and its own parsing raise.
        raise InputError(
            f"{path}: this is a zip archive, but no sound .xlsx workbook. "
            "Unpack it, or save it as .xlsx or as CSV in UTF-8."
        ) from None
