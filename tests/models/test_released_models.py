"""What commit 1f31ca4 wrote for two generated zones, and what it predicted from that."""

import json
from pathlib import Path

import numpy as np
import pytest

from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.files.model_dir import read_model_dir
from coldaisle_models.physics.zone import ZonePhysics
from tests.models.training.changing_halls import train

RELEASED = Path(__file__).with_name("released")
PREDICTIONS = json.loads((RELEASED / "predictions.json").read_text())
ARCHIVE = (RELEASED / "bundle.zip").read_bytes()


@pytest.mark.parametrize(
    "read",
    [
        pytest.param(lambda: Bundle.from_archive(ARCHIVE), id="archive"),
        pytest.param(lambda: read_model_dir(RELEASED / "model")[0], id="folder, physical"),
        pytest.param(lambda: read_model_dir(RELEASED / "model")[1], id="folder, network"),
    ],
)
def test_a_released_model_predicts_what_it_did(read):
    bundle = read()
    physics = ZonePhysics(bundle.manifest.locations, ZoneModel(bundle))
    predicted = {
        "watts": physics.power_curves({})[:, ::10],
        "rise_kelvin": physics.rise_kelvin(np.linspace(200, 600, 6)[None])[0],
        "full_kelvin": physics.full_kelvin,
    }
    for name, expected in PREDICTIONS[bundle.manifest.zone].items():
        assert predicted[name] == pytest.approx(np.array(expected), rel=1e-5), name


def test_training_goes_on_from_a_released_model_and_a_small_zone_keeps_its_format():
    history = simulate_history(generate_hall(5, Shape(racks=(2,), slots=3), "physical"), 4)
    warm, cold = train(history, Bundle.from_archive(ARCHIVE)), train(history)

    assert warm.graphs["inlet"] != cold.graphs["inlet"]
    assert warm.manifest.format_version == 1
    assert b"tiles" not in warm.to_files()["manifest.json"]
