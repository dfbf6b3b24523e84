"""A zone's trained models as files: a manifest and the ONNX graphs that it describes."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import ValidationError

from coldaisle_models.bundle.manifest import FORMAT_VERSION, Manifest
from coldaisle_models.support.errors import BundleError

MANIFEST_FILE = "manifest.json"
GRAPHS = ("power", "counters", "inlet", "policy")
MAX_BUNDLE_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    graphs: Mapping[str, bytes]
    """Serialised ONNX, by the name of the manifest's field that describes it."""

    def to_files(self) -> dict[str, bytes]:
        manifest = self.manifest.model_dump_json(exclude_none=True).encode()
        graphs = {f"{name}.onnx": graph for name, graph in self.graphs.items()}
        return {MANIFEST_FILE: manifest, **graphs}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "Bundle":
        try:
            manifest = _parse_manifest(files[MANIFEST_FILE])
            names = [name for name in GRAPHS if getattr(manifest, name)]
            return cls(manifest, {name: files[f"{name}.onnx"] for name in names})
        except KeyError as missing:
            raise BundleError(f"{missing.args[0]} is missing") from None

    def to_archive(self) -> bytes:
        """A zip file. Equal bundles give equal bytes, so their digest can name them."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in sorted(self.to_files().items()):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    @classmethod
    def from_archive(cls, content: bytes) -> "Bundle":
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                check_size(sum(entry.file_size for entry in archive.infolist()))
                return cls.from_files({name: archive.read(name) for name in archive.namelist()})
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise BundleError(f"the archive is damaged: {error}") from None


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_BUNDLE_BYTES:
        raise BundleError(f"the bundle is larger than the limit of {MAX_BUNDLE_BYTES >> 20} MiB")


def _parse_manifest(content: bytes) -> Manifest:
    try:
        return Manifest.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("formatVersion",):
            raise BundleError(
                f"{MANIFEST_FILE} has format version {first['input']}, and this release reads "
                f"versions up to {FORMAT_VERSION}: upgrade Coldaisle"
            ) from None
        place = ".".join(map(str, first["loc"])) or "the file"
        raise BundleError(f"{MANIFEST_FILE} is damaged at {place}: {first['msg']}") from None
