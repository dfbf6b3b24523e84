"""The operator reads a real Prometheus, under the chart's service account."""

import time

import numpy as np
import pytest

from coldaisle_cluster.bundles.store import fetch_bundle
from coldaisle_cluster.resources import CoolingZone, Metadata, NodeTelemetry, ThermalModel
from coldaisle_cluster.resources.source_report import read_report
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.cluster.monitoring.bmcs import SUPPLY_METRIC, Bmcs
from coldaisle_lab.cluster.monitoring.fleet import mixed_fleet
from coldaisle_lab.halls import Air
from coldaisle_lab.halls.generate import Shape, generate_hall
from coldaisle_lab.halls.history import simulate_history
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import POSSIBLE, Reading
from coldaisle_operator.service import assemble, fill_store
from coldaisle_operator.settings import Settings
from coldaisle_operator.sources.queries.source import Source
from coldaisle_operator.telemetry.collector import Collector
from coldaisle_operator.telemetry.metrics import TelemetryMetrics
from tests.builders import locations
from tests.e2e.operator_support import (
    QUICK,
    conditions,
    has_reason,
    metric,
    wait_for_metric,
    wait_for_object,
)


async def test_the_collector_writes_what_can_be_believed_and_nothing_else(lab):
    await lab.add_nodes(locations(["good", "broken", "foreign"]))
    await lab.create(CoolingZone(metadata=Metadata(name="default")).to_object())
    await lab.write_telemetry({"foreign": Reading(time.time(), inlet_celsius=30)})
    foreign = await lab.api.get(NodeTelemetry.path("foreign"))
    server = await lab.start_prometheus()
    page = {
        'ipmi_temperature_celsius{node="good",name="Inlet Temp"}': 21,
        'ipmi_temperature_celsius{node="good",name="PSU1 Inlet"}': 22,
        'ipmi_dcmi_power_consumption_watts{node="good"}': 300,
        'ipmi_temperature_celsius{node="broken",name="Ambient Temp"}': 127,
        'ipmi_dcmi_power_consumption_watts{node="broken"}': 200,
        'ipmi_dcmi_power_consumption_watts{node="elsewhere"}': 200,
        "supply": 16,
    }
    await server.export(lambda: "\n".join(f"{series} {value}" for series, value in page.items()))
    operator = await lab.start_operator(
        "--collect-interval-seconds=0.3", "--query=supply_celsius=supply"
    )

    zone = await wait_for_object(
        lab, CoolingZone, "default", lambda z: z.status.server_watts == 500
    )
    good = await wait_for_object(lab, NodeTelemetry, "good")
    broken = await wait_for_object(lab, NodeTelemetry, "broken")
    assert good.status.model_dump(exclude_none=True, exclude={"observed_at"}) == {
        "inletCelsius": 21,
        "powerWatts": 300,
        "supplyCelsius": 16,
    }
    assert broken.status.inlet_celsius is None
    assert (zone.status.hottest_node, zone.status.reporting_inlets) == ("foreign", 2)
    assert "foreign" in conditions(zone)["OverRedline"].message
    assert "broken" in conditions(zone)["ImpossibleReadings"].message
    assert await metric(operator, "coldaisle_samples_set_aside_total", field="inlet_celsius") > 0
    assert await metric(operator, "coldaisle_unmatched_series", field="power_watts") == 1
    report = await lab.wait_for(lambda: read_report(lab.api, NAMESPACE), "the report")
    inlets, power = report.fields["inlet_celsius"], report.fields["power_watts"]
    assert (inlets.exporters, inlets.set_aside.first) == ({"ipmi_exporter": 1}, ("broken",))
    assert power.unmatched_series.first == ("elsewhere",)
    assert power.nodes_without_series.first == ("foreign",)

    page['ipmi_dcmi_power_consumption_watts{node="broken"}'] = 201
    del page['ipmi_dcmi_power_consumption_watts{node="good"}']
    await wait_for_object(lab, NodeTelemetry, "good", lambda t: t.status.power_watts is None)

    await server.process.stop()
    for field in ("inlet_celsius", "power_watts"):
        await wait_for_metric(lab, operator, "coldaisle_query_up", 0, field=field)
    assert (await wait_for_object(lab, NodeTelemetry, "good")).status.inlet_celsius == 21
    assert await wait_for_object(lab, NodeTelemetry, "broken") == broken
    assert await lab.api.get(NodeTelemetry.path("foreign")) == foreign

    node = await lab.api.get(f"{objects.NODES}/good")
    assert "finalizers" not in node["metadata"]
    assert not [key for key in node["metadata"]["annotations"] if "kopf" in key]
    await lab.api.delete(f"{objects.NODES}/good")

    async def is_gone():
        return await lab.find(NodeTelemetry.path("good")) is None

    await lab.wait_for(is_gone, "the NodeTelemetry to go with its Node")
    assert await operator.process.stop() == 0


async def test_a_frozen_meter_is_reported_and_no_longer_written(lab):
    await lab.add_nodes(locations("a"))
    server = await lab.start_prometheus()
    operator = assemble(lab.api, Settings(namespace=NAMESPACE))
    await fill_store(operator)
    values = {"power_watts": "300", "cpu_utilization": "time() * 317 % 1"}
    queries = dict.fromkeys(POSSIBLE, "") | {
        field: f'label_replace(vector({value}), "node", "a", "", "")'
        for field, value in values.items()
    }
    collector = Collector(
        operator, Source(server.url, queries=queries), TelemetryMetrics(operator.metrics)
    )

    await collector.collect()
    assert (await wait_for_object(lab, NodeTelemetry, "a")).status.power_watts == 300
    for _ in range(200):
        await collector.collect()
        if operator.set_aside:
            break

    assert (await wait_for_object(lab, NodeTelemetry, "a")).status.power_watts is None
    assert (await read_report(lab.api, NAMESPACE)).fields["power_watts"].frozen.first == ("a",)


async def test_a_mixed_fleets_history_becomes_a_model_of_the_true_power(lab):
    hall = generate_hall(shape=Shape(racks=(2,), slots=3))
    fleet = mixed_fleet(hall, dead_share=0)
    await lab.create(*fleet.nodes)
    server = await lab.start_prometheus()
    bmcs = Bmcs(Air(hall), dict, exporters=fleet.exporters)
    await server.backfill(bmcs.past(simulate_history(hall, hours=12)))
    await lab.start_operator(*QUICK, f"--query=supply_celsius={SUPPLY_METRIC}")

    published = await wait_for_object(lab, ThermalModel, "hall", has_reason("Trained", "Published"))

    model = ZoneModel(await fetch_bundle(lab.api, published.in_use))
    assert model.manifest.trained_until - model.manifest.trained_from > 12 * 3600
    assert all(model.inlet.manifest.sensed)
    half_load = np.full(len(hall.nodes), 0.5)
    assert model.power.watts(half_load[None, :, None])[0] == pytest.approx(
        hall.power_watts(half_load), rel=0.05
    )
