"""A folder of trained zones: one sub-folder for each, and an index that lists them.

Sub-folders are named after their content and the index is replaced last, in one step, so it lists
either all of the earlier model or all of the new one. Other files in the folder are left alone.
"""

import hashlib
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from coldaisle_models.bundle.archive import GRAPHS, MANIFEST_FILE, Bundle, check_size
from coldaisle_models.files.draft import drafted
from coldaisle_models.support.errors import BundleError, InputError
from coldaisle_models.support.schema import Schema

INDEX_FILE = "coldaisle-model.json"
_INDEX_VERSION = 1
_BUNDLE_FILES = (MANIFEST_FILE, *(f"{name}.onnx" for name in GRAPHS))


class _Index(Schema):
    format_version: int
    folders: tuple[Annotated[str, Field(pattern=r"^[a-z0-9-]+$")], ...] = ()


def read_model_dir(path: Path) -> list[Bundle]:
    return [_read_bundle(path / folder) for folder in _read_index(path)]


def write_model_dir(path: Path, bundles: Iterable[Bundle]) -> None:
    """Replace the model in the folder, or leave everything as it was."""
    zones = {_folder_name(bundle): bundle.to_files() for bundle in bundles}
    index = _Index(format_version=_INDEX_VERSION, folders=tuple(zones))
    with _writing(path):
        earlier = _listed(path)
        try:
            for folder, files in zones.items():
                (path / folder).mkdir(exist_ok=True)
                _write_files(path / folder, files)
            _write_files(path, {INDEX_FILE: index.model_dump_json(indent=2).encode()})
        finally:
            for folder in {*earlier, *zones} - _listed(path):
                _remove_bundle(path / folder)


def check_writable(path: Path) -> None:
    """Fail now if `write_model_dir` would, and leave no trace."""
    with _writing(path):
        tempfile.TemporaryFile(dir=path).close()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Make the folder and its parents, and take back those that stay empty."""
    made = []
    try:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path}: this is a file, and a model needs a folder")
        made = [folder for folder in (path, *path.parents) if not folder.exists()]
        path.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write the model: {error.strerror}") from None
    finally:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()


def _folder_name(bundle: Bundle) -> str:
    hint = re.findall(r"[a-z0-9]+", bundle.manifest.zone.lower()[:40])
    return "-".join([*hint, hashlib.sha256(bundle.to_archive()).hexdigest()[:12]])


def _write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        with drafted(folder / name) as file:
            file.write(content)


def _remove_bundle(folder: Path) -> None:
    if folder.is_symlink():
        return
    with suppress(OSError):
        for name in _BUNDLE_FILES:
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()


def _listed(path: Path) -> set[str]:
    try:
        return set(_read_index(path))
    except BundleError:
        return set()


def _read_index(path: Path) -> tuple[str, ...]:
    file = path / INDEX_FILE
    try:
        check_size(file.stat().st_size)
        index = _Index.model_validate_json(file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise BundleError(
            f"{path}: not a model folder, as it has no {INDEX_FILE}. "
            "Give the folder that `coldaisle train --out` wrote."
        ) from None
    except OSError as error:
        raise BundleError(f"{file}: {error.strerror}") from None
    except (BundleError, ValidationError):
        raise BundleError(f"{file}: the file is damaged. Train again.") from None
    if index.format_version != _INDEX_VERSION:
        raise BundleError(
            f"{file}: the format version is {index.format_version}, and this release reads "
            f"version {_INDEX_VERSION}: upgrade Coldaisle"
        )
    if not index.folders:
        raise BundleError(f"{file}: it lists no zone. Train again.")
    return index.folders


def _read_bundle(folder: Path) -> Bundle:
    try:
        files = [folder / name for name in _BUNDLE_FILES if (folder / name).is_file()]
        check_size(sum(file.stat().st_size for file in files))
        return Bundle.from_files({file.name: file.read_bytes() for file in files})
    except OSError as error:
        raise BundleError(f"{error.filename}: {error.strerror}") from None
    except BundleError as error:
        raise BundleError(f"{folder}: {error}") from None
