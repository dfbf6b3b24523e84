"""A text file, gzipped or not, or a workbook, read in pieces and within a size limit."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TextIO

from coldaisle_models.files.tables.workbook import WORKBOOK_MEBIBYTES, sheets_as_csv
from coldaisle_models.support.errors import InputError

PIECE_CHARACTERS = 2**21
MAX_LINE_CHARACTERS = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_ZIP_MAGIC = b"PK\x03\x04"
_OLD_OFFICE_MAGIC = b"\xd0\xcf\x11\xe0"


class SizeLimit(NamedTuple):
    lines: int
    mebibytes: int
    """Of text, so after decompression."""


def read_pieces(path: Path, limit: SizeLimit) -> Iterator[str]:
    """The text, in pieces of whole lines. Every line break is a line feed."""
    with _opened(path) as file:
        yield from _text(path, file, limit)


def read_sheets(path: Path, limit: SizeLimit) -> Iterator[tuple[str, Iterator[str]]]:
    """The name and the CSV text, in pieces, of each sheet. A text file is one without a name."""
    with _opened(path) as file:
        if not file.peek().startswith(_ZIP_MAGIC):
            yield "", _text(path, file, limit)
            return
        content = file.read((WORKBOOK_MEBIBYTES << 20) + 1)
    for name, lines in sheets_as_csv(path, content):
        yield name, _batched(path, lines, limit)


@contextmanager
def readable_twice(path: Path, limit: SizeLimit) -> Iterator[Path]:
    """The file itself, or a copy of what comes through a pipe."""
    if path.is_file():
        yield path
        return
    with TemporaryDirectory(prefix="coldaisle-") as folder:
        copy = Path(folder, path.name)
        with _opened(path) as file, copy.open("wb") as out:
            while chunk := file.read(PIECE_CHARACTERS):
                out.write(chunk)
                if out.tell() > limit.mebibytes << 20:
                    raise too_large(path, limit)
        try:
            yield copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(path))) from None


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    with _read_errors(path), path.open("rb") as file:
        if file.peek().startswith(_OLD_OFFICE_MAGIC):
            raise InputError(
                f"{path}: this is an .xls workbook, or has a password. "
                "Save it as .xlsx without one, or as CSV in UTF-8."
            )
        yield file


@contextmanager
def _read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise _not_utf8(path) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: the gzip is damaged or cut short: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _text(path: Path, file: io.BufferedReader, limit: SizeLimit) -> Iterator[str]:
    with _read_errors(path):
        content = gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
        with io.TextIOWrapper(content, encoding="utf-8-sig") as text:
            # Measuring is far quicker than parsing and takes no memory, but a pipe is read once.
            if path.is_file():
                if path.stat().st_size > limit.mebibytes << 20:
                    raise too_large(path, limit)
                for _ in _pieces(path, text, limit):
                    pass
                text.seek(0)
            yield from _pieces(path, text, limit)


def _batched(path: Path, lines: Iterator[str], limit: SizeLimit) -> Iterator[str]:
    """A workbook stores a repeated text once, so its size does not bound that of its rows."""
    piece, characters = io.StringIO(), 0
    for count, line in enumerate(lines, 1):
        characters += piece.write(line)
        if count > limit.lines or characters > limit.mebibytes << 20:
            raise too_large(path, limit)
        if piece.tell() >= PIECE_CHARACTERS:
            yield piece.getvalue()
            piece = io.StringIO()
    yield piece.getvalue()


def _pieces(path: Path, text: TextIO, limit: SizeLimit) -> Iterator[str]:
    lines = characters = 0
    while piece := text.read(PIECE_CHARACTERS):
        if not lines and piece.count("\0", 0, 8) > 1:  # UTF-16 without a byte order mark.
            raise _not_utf8(path)
        rest_of_line = text.readline(MAX_LINE_CHARACTERS)
        piece += rest_of_line
        lines += piece.count("\n")
        characters += len(piece)
        if len(rest_of_line) == MAX_LINE_CHARACTERS and not piece.endswith("\n"):
            raise InputError(
                f"{path}, line {lines + 1}: the line is longer than the limit of "
                f"{MAX_LINE_CHARACTERS:,} characters. Is this a CSV file?"
            )
        if lines > limit.lines or characters > limit.mebibytes << 20:
            raise too_large(path, limit)
        yield piece


def _not_utf8(path: Path) -> InputError:
    return InputError(f"{path}: this is not UTF-8 text. Save it as CSV in UTF-8.")


def too_large(path: Path, limit: SizeLimit) -> InputError:
    return InputError(
        f"{path}: the file is larger than the limit of {limit.lines:,} lines and "
        f"{limit.mebibytes:,} MiB of text. Split it, or keep fewer rows."
    )
