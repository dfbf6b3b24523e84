"""What commit 1f31ca4 stored in a cluster, and on the operator's disk, opens whole.

That commit's operator, extender and scheduler ran on the lab's control plane, in three scenes:

- four nodes whose pods were moved in two batches, after which an inlet passed its redline;
- four nodes whose air was raised, and whose cooling then failed;
- a generated hall of six nodes, with six hours of readings and one pod's use in Prometheus.

`objects.json` has objects as the API server then returned them, less the metadata that it assigns.
The zone `failed` is the zone `hall` a moment later, renamed. `history.sqlite` is the second scene's
store. `expected.json` has what that commit read from the store, and predicted from the bundle.
Never write these files again: a later release gets its own. Model folders are tested in
`tests/models/test_released_models.py`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from coldaisle_cluster.bundles.store import fetch_bundle
from coldaisle_cluster.resources import CoolingZone, NodeTelemetry, ThermalModel
from coldaisle_cluster.resources.decisions import RECORD_ANNOTATION
from coldaisle_cluster.resources.source_report import read_report
from coldaisle_cluster.state.usage import Use, usage_table
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE, path_of
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.explanation import words
from coldaisle_models.explanation.records import Placement
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location, fingerprint
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_operator.telemetry.history_store import COLUMNS, HistoryStore
from tests.e2e.operator_support import QUICK, conditions, wait_for_object

HERE = Path(__file__).parent
OBJECTS = json.loads((HERE / "objects.json").read_text(encoding="utf-8"))
EXPECTED = json.loads((HERE / "expected.json").read_text())
KINDS = {kind.__name__: kind for kind in (CoolingZone, ThermalModel, NodeTelemetry)}
RESOURCES = [item for item in OBJECTS if item["kind"] in KINDS]
CONFIG_MAPS = {item["metadata"]["name"]: item for item in OBJECTS if item["kind"] == "ConfigMap"}
EVENTS = [item for item in OBJECTS if item["kind"] == "Event"]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, child in children for k, v in leaves(child, (*path, key)).items()}
    return {path: value}


def lost(stored, opened):
    """The stored values that are missing or different. A release may add others."""
    found = leaves(opened)
    return {path: value for path, value in leaves(stored).items() if found.get(path) != value}


async def restore(lab, *items):
    for item in items:
        path = path_of(item)
        await lab.create(item)
        if "status" in item:
            status = {"status": item["status"]}
            await lab.api.patch(f"{path}/status", status)


@pytest.mark.parametrize("item", RESOURCES, ids=path_of)
def test_a_resource_keeps_every_field(item):
    assert not lost(item, KINDS[item["kind"]].model_validate(item).to_object())


async def test_the_api_server_keeps_every_field_and_the_config_maps_open(lab):
    await restore(lab, *RESOURCES, *CONFIG_MAPS.values())

    for item in RESOURCES:
        assert not lost(item, await lab.api.get(path_of(item)))

    report = await read_report(lab.api, NAMESPACE)
    stored = json.loads(CONFIG_MAPS["coldaisle-sources"]["data"]["report.json"])
    assert not lost(stored, report.model_dump(mode="json"))

    version = ThermalModel.model_validate(await lab.api.get(ThermalModel.path("hall"))).in_use
    bundle = await fetch_bundle(lab.api, version)
    assert fingerprint(bundle.manifest.locations) == version.topology_fingerprint
    physics = ZonePhysics(bundle.manifest.locations, ZoneModel(bundle))
    predicted = {
        "watts": physics.power_curves({})[:, ::10],
        "rise_kelvin": physics.rise_kelvin(np.linspace(200, 600, 6)[None])[0],
        "full_kelvin": physics.full_kelvin,
    }
    for name, expected in EXPECTED["predictions"].items():
        assert predicted[name] == pytest.approx(np.array(expected), rel=1e-5), name


async def test_the_operator_goes_on_from_a_zones_memory(lab):
    (zone,) = (item for item in RESOURCES if item["metadata"]["name"] == "failed")
    await restore(lab, zone)
    await lab.create(objects.node(Location(node="a", zone="failed", rack="a", cpus=10)))
    await lab.write_telemetry({"a": Reading(lab.api.clock(), 23.0, 23.0, cpu_utilization=0.0)})
    await lab.start_operator(*QUICK)

    def is_advised_anew(zone):
        return zone.status.nodes == 1 and zone.status.advice_memory.hottest_inlets != tuple("bcd")

    found = await wait_for_object(lab, CoolingZone, "failed", is_advised_anew)
    assert found.status.advice_memory.first_supply_celsius == 18
    assert conditions(found)["CoolingIncident"].status == "True"


def test_the_usage_table_has_its_workload():
    table = usage_table(CONFIG_MAPS["coldaisle-usage"])
    assert table.workloads == {"default/Deployment/web": Use(0.5, None, 1798788307)}
    assert table.is_fresh(1798788307)


@pytest.mark.parametrize("event", EVENTS, ids=["a hot inlet", "replicas"])
def test_a_decision_keeps_every_field_and_is_told_as_it_was(event):
    record = event["metadata"]["annotations"][RECORD_ANNOTATION]
    placement = Placement.model_validate_json(record)
    assert not lost(json.loads(record), placement.model_dump(mode="json"))
    assert words.choice(placement) in event["message"]


def test_the_history_store_has_its_readings_and_takes_more(tmp_path):
    shutil.copy(HERE / "history.sqlite", tmp_path)
    store, now = HistoryStore(tmp_path, keep_seconds=3600), EXPECTED["history"][-1]["time"] + 60
    store.prepare()
    store.add([("a", Reading(now, inlet_celsius=21.0))], now)

    rows = [
        dict(zip(COLUMNS, row, strict=True)) for each in store.read("abcdz", now) for row in each
    ]
    known = [{name: value for name, value in row.items() if value is not None} for row in rows]
    assert known == [*EXPECTED["history"], {"time": now, "node": "a", "inlet_celsius": 21.0}]
