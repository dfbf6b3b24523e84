import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx.external_data_helper import set_external_data

from coldaisle_models.bundle import archive as bundle_module
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.support.errors import BundleError
from tests.builders import bundle, locations

GOOD = bundle(locations("ab"), heats={("a", "b"): 2})


def with_inlet(graph):
    return replace(GOOD, graphs={**GOOD.graphs, "inlet": graph})


def test_an_archive_opens_to_the_same_predictions():
    loaded = ZoneModel(Bundle.from_archive(GOOD.to_archive()))
    rise = loaded.inlet.rise_kelvin(np.array([[500.0, np.nan]]))
    assert rise[0] == pytest.approx([0, 2])


@pytest.mark.parametrize("content", [b"", b"not a zip", GOOD.to_archive()[:-40]])
def test_a_damaged_archive_is_refused(content):
    with pytest.raises(BundleError, match="damaged"):
        Bundle.from_archive(content)


def test_an_archive_is_refused_by_its_unpacked_size(monkeypatch):
    monkeypatch.setattr(bundle_module, "MAX_BUNDLE_BYTES", 2**20)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inlet.onnx", bytes(2**21))
    with pytest.raises(BundleError, match="limit of 1 MiB"):
        Bundle.from_archive(buffer.getvalue())


def test_a_later_format_asks_for_an_upgrade():
    files = GOOD.to_files()
    files["manifest.json"] = json.dumps(json.loads(files["manifest.json"]) | {"formatVersion": 3})
    with pytest.raises(BundleError, match=r"format version 3.*upgrade"):
        Bundle.from_files(files)


@pytest.mark.parametrize(
    "graph",
    [
        b"",
        GOOD.graphs["inlet"][:50],
        GOOD.graphs["power"],
        bundle(locations("abc")).graphs["inlet"],
    ],
    ids=["empty", "truncated", "another kind", "another size"],
)
def test_a_foreign_graph_is_refused_when_it_is_loaded(graph):
    with pytest.raises(BundleError, match=r"inlet\.onnx"):
        ZoneModel(with_inlet(graph))


def test_a_graph_may_not_read_files(tmp_path, monkeypatch):
    graph = onnx.load_from_string(GOOD.graphs["inlet"])
    weights = graph.graph.initializer[0]
    (tmp_path / "weights").write_bytes(weights.raw_data)
    set_external_data(weights, "weights")
    weights.ClearField("raw_data")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BundleError, match="external data"):
        ZoneModel(with_inlet(graph.SerializeToString()))


def test_onnxruntime_is_told_to_send_no_telemetry_before_it_is_imported():
    script = """
import os, sys
seen = []
sys.addaudithook(
    lambda event, args: event == "import" and args[0] == "onnxruntime"
    and seen.append(os.environ.get("ORT_DISABLE_TELEMETRY"))
)
import coldaisle_extender.service
print(seen[0])
"""
    result = subprocess.run([sys.executable, "-c", script], env={}, capture_output=True, text=True)
    assert result.stdout.strip() == "1", result.stderr
