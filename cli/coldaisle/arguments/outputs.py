"""Writing a command's file whole or not at all, and never over one of its inputs."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from coldaisle_models.files.draft import drafted
from coldaisle_models.support.errors import InputError

_DOCTYPE = b"<!doctype html"


@contextmanager
def whole_file(out: Path | None, option: str, inputs: Iterable[Path | None]) -> Iterator[IO[bytes]]:
    """A file that reaches `out`, or standard output, only if the block ends well.

    A path that cannot be written is refused before the block starts.
    """
    try:
        if out is None or out.is_char_device() or out.is_fifo():
            with _spooled(out) as file:
                yield file
            return
        if out.is_dir():
            raise InputError(f"{out}: this is a folder, and {option} needs a file")
        target = _real(out)
        for given in filter(None, inputs):
            if target == _real(given) or (out.exists() and given.exists() and out.samefile(given)):
                raise InputError(f"{option} would replace {given}, which is an input")
        with drafted(target) as file:
            if target.exists():
                shutil.copymode(target, file.name)
            yield file
    except BrokenPipeError:
        raise  # Typer ends quietly when the reader has had enough.
    except OSError as error:
        raise InputError(f"{out or 'standard output'}: cannot write: {error.strerror}") from None


@contextmanager
def page_file(out: Path | None, inputs: Iterable[Path | None]) -> Iterator[IO[bytes] | None]:
    """The file of --html, if that is given.

    `--html --json` and `--html *.csv` are easy slips, and the second would destroy readings.
    """
    with whole_file(out, "--html", inputs) if out else nullcontext() as page:
        if out and str(out).startswith("-"):
            raise InputError(f"--html needs the name of a file, not {out}")
        if out and out.is_file() and out.suffix.lower() not in (".html", ".htm"):
            with out.open("rb") as file:
                if file.read(len(_DOCTYPE)).lower() not in (b"", _DOCTYPE):
                    raise InputError(f"--html would replace {out}, which is not a page")
        yield page


def _real(path: Path) -> Path:
    """The path without links. Unlike `resolve`, this does not raise on a loop of them."""
    return Path(os.path.realpath(path))


@contextmanager
def _spooled(out: Path | None) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        with out.open("wb") if out else nullcontext(sys.stdout.buffer) as stream:
            shutil.copyfileobj(spool, stream)
