"""The operator without Prometheus, under the chart's service account."""

import time
from dataclasses import replace
from datetime import UTC, datetime

from coldaisle_cluster.bundles.store import fetch_bundle, store_bundle
from coldaisle_cluster.objects.annotations import to_annotations
from coldaisle_cluster.process.heartbeat import Heartbeat, Role, renew
from coldaisle_cluster.resources import Metadata, NodeTelemetry, ThermalModel
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_models.hall.topology import Location
from coldaisle_operator.telemetry.history_store import HistoryStore
from tests import builders
from tests.e2e.operator_support import (
    QUICK,
    conditions,
    has_reason,
    wait_for_metric,
    wait_for_object,
)
from tests.operator.rounds import HALL, rounds

HALL_MODEL = ThermalModel.path("hall")


async def stored_versions(lab):
    chunks = await lab.api.items(
        f"/api/v1/namespaces/{NAMESPACE}/configmaps", labelSelector="coldaisle.dev/model-version"
    )
    return {chunk["metadata"]["labels"]["coldaisle.dev/model-version"] for chunk in chunks}


async def test_replayed_readings_outlive_a_restart_and_become_a_model(lab):
    *nodes, sensor = HALL.locations
    await lab.add_nodes([*nodes, Location(node="misnamed", zone="Hall B")])
    metadata = Metadata(name=sensor.node, annotations=to_annotations(sensor))
    await lab.create(NodeTelemetry(metadata=metadata).to_object())
    operator = await lab.start_operator("--train-retry-seconds=3600")
    await wait_for_object(lab, ThermalModel, "hall", has_reason("Trained", "TooLittleData"))
    await wait_for_metric(lab, operator, "coldaisle_invalid_zone_names", 1)
    await wait_for_metric(lab, operator, "coldaisle_extenders_ready", 0)

    history = rounds(hours=4)
    for readings in history:
        await lab.write_telemetry(readings)
    rows = len(history) * len(HALL.nodes)
    store = HistoryStore(lab.history_folder, keep_seconds=72 * 3600)
    await lab.wait_for(
        lambda: sum(map(len, store.read(HALL.nodes, time.time()))) == rows, "every reading"
    )
    assert await operator.process.stop() == 0

    operator = await lab.start_operator(*QUICK)
    for holder, at in {"alive": time.time(), "dead": time.time() - 60}.items():
        heartbeat = Heartbeat(holder=holder, role=Role.SERVING, started_at=0, renewed_at=at)
        await renew(lab.api, NAMESPACE, heartbeat)
    await wait_for_metric(lab, operator, "coldaisle_extenders_ready", 1)
    model = await wait_for_object(lab, ThermalModel, "hall", has_reason("Trained", "Published"))
    manifest = (await fetch_bundle(lab.api, model.in_use)).manifest
    assert [location.node for location in manifest.locations] == sorted(HALL.nodes)
    assert all(manifest.inlet.sensed)
    assert manifest.trained_from == history[0][sensor.node].observed_at


async def test_a_pinned_version_outlasts_new_failed_and_worse_runs(lab, tmp_path):
    async def ask(holds, **spec):
        await lab.api.patch(HALL_MODEL, {"spec": spec})
        return await wait_for_object(lab, ThermalModel, "hall", holds)

    def fill(folder, **overrides):
        readings = [(n, replace(r, **overrides)) for each in rounds() for n, r in each.items()]
        store = HistoryStore(folder, keep_seconds=72 * 3600)
        store.prepare()
        store.add(readings, time.time())

    await lab.add_nodes(HALL.locations)
    fill(lab.history_folder)
    previous, pinned, dropped, orphan = [
        await store_bundle(
            lab.api,
            NAMESPACE,
            builders.bundle(builders.locations([name], zone="hall")),
            datetime.now(UTC),
        )
        for name in "abcd"
    ]
    await lab.create(ThermalModel(metadata=Metadata(name="hall")).to_object())
    await lab.api.patch(HALL_MODEL, {"spec": {"pinnedVersion": pinned.version}})
    current, *earlier = (each.model_dump(mode="json") for each in (previous, dropped, pinned))
    await lab.api.patch(
        f"{HALL_MODEL}/status", {"status": {"current": current, "earlier": earlier}}
    )
    operator = await lab.start_operator()

    model = await wait_for_object(lab, ThermalModel, "hall", has_reason("Trained", "Published"))
    new = model.status.current
    assert (model.in_use.version, model.status.earlier) == (pinned.version, (previous, pinned))
    assert orphan.version not in {each.version for each in model.versions}

    async def is_swept():
        return await stored_versions(lab) == {new.version, previous.version, pinned.version}

    await lab.wait_for(is_swept, "the other versions' ConfigMaps to go")

    model = await ask(has_reason("Pinned", "UnknownVersion"), pinnedVersion=dropped.version)
    assert model.in_use == new
    model = await ask(has_reason("Pinned", "VersionKept"), pinnedVersion=previous.version)
    assert previous.version in conditions(model)["Ready"].message

    model = await ask(has_reason("Trained", "Failed"), pinnedVersion=None, inletMethod="tarot")
    assert "tarot" in conditions(model)["Trained"].message
    assert model.in_use == new

    await operator.process.stop()
    fill(tmp_path, inlet_celsius=None)
    await lab.start_operator(f"--history-dir={tmp_path}")
    model = await ask(has_reason("Trained", "Worse"), inletMethod=None)
    assert model.in_use == new
    assert await fetch_bundle(lab.api, new)
