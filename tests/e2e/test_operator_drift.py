"""A fan tile fails and is repaired, under the real operator."""

import time

import numpy as np

from coldaisle_cluster.bundles.store import fetch_bundle
from coldaisle_cluster.resources import ThermalModel
from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_operator.telemetry.history_store import HistoryStore
from tests.e2e.operator_support import conditions, has_reason, wait_for_metric, wait_for_object
from tests.models.training.changing_halls import in_rack, with_failed_tile
from tests.operator.rounds import rounds_until

HALL = generate_hall(shape=Shape(racks=(4,), slots=2))
RACK = in_rack(HALL, "A02")
FAILED = with_failed_tile(HALL, "A02", kelvin=3)


async def test_drift_is_reported_learned_and_undone(lab):
    store = HistoryStore(lab.history_folder, keep_seconds=72 * 3600)
    store.prepare()
    end = time.time() // 120 * 120

    def record(hall, hours):
        """A test cannot wait for hours, so it writes the latest ones anew."""
        rounds = rounds_until(end, simulate_history(hall, hours, step_seconds=120))
        store.add([each for readings in rounds for each in readings.items()], time.time())

    def model_when(holds):
        return wait_for_object(lab, ThermalModel, "hall", holds)

    await lab.add_nodes(HALL.locations)
    record(HALL, 12)
    operator = await lab.start_operator("--drift-interval-seconds=0.3")
    first = (await model_when(has_reason("Drifted", "ModelFits"))).status.current

    await lab.api.patch(ThermalModel.path("hall"), {"spec": {"pinnedVersion": first.version}})
    await model_when(has_reason("Pinned", "VersionKept"))
    record(FAILED, 1.5)
    model = await model_when(has_reason("Drifted", "InletsChanged"))
    assert [node for node in HALL.nodes if node in conditions(model)["Drifted"].message] == RACK
    await wait_for_metric(lab, operator, "coldaisle_drifted_inlets", 2, zone="hall")
    assert model.versions == (first,)

    await lab.api.patch(ThermalModel.path("hall"), {"spec": {"pinnedVersion": None}})
    model = await model_when(
        lambda model: model.in_use != first and has_reason("Drifted", "ModelFits")(model)
    )
    adapted = model.status.current
    assert sorted(node for span in adapted.stale for node in span.inlets) == RACK
    inlet = ZoneModel(await fetch_bundle(lab.api, adapted)).inlet
    half = np.full((1, len(HALL.nodes)), 0.5)
    assert np.abs(inlet.rise_kelvin(HALL.power_watts(half)) - FAILED.rise_kelvin(half)).max() < 1

    record(HALL, 1.5)
    model = await model_when(has_reason("Trained", "Reused"))
    assert [each.version for each in model.versions] == [first.version, adapted.version]
    await wait_for_metric(lab, operator, "coldaisle_drifted_inlets", 0, zone="hall")
