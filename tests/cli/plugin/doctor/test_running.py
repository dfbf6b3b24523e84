"""A release whose operator, extender and kube-scheduler really run, and then fail in turn."""

import asyncio
import json
import time
from datetime import UTC, datetime

import pytest

from coldaisle.plugin.doctor.findings import ERROR, WARNING
from coldaisle_cluster.bundles.store import store_bundle
from coldaisle_cluster.resources import CoolingZone, Metadata, ThermalModel
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE, RELEASE
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.training.drift import Drift, DriftCheck
from coldaisle_operator.settings import Settings
from coldaisle_operator.training import model_status
from coldaisle_operator.training.schedule import Cause, cause_to_train
from tests.builders import bundle, locations
from tests.e2e.operator_support import wait_for_metric
from tests.e2e.plugin_support import plugin

PLACES = locations(["n1", "n2", "n3"])
MODEL = ThermalModel.path("default")
QUICK = "--renew-seconds=1"
QUERIES = ("--query=cpu_utilization=busy", "--query=supply_celsius=supply")


def page():
    """The BMC of n3 is known only by its address."""
    lines = ["supply 16"]
    for number, label in enumerate(['node="n1"', 'node="n2"', 'instance="10.9.0.3:623"'], 1):
        lines.append(f'ipmi_temperature_celsius{{{label},name="Inlet Temp"}} 2{number}')
        lines.append(f"ipmi_dcmi_power_consumption_watts{{{label}}} 150")
        lines.append(f'busy{{node="n{number}"}} 0.1')
    return "\n".join(lines)


async def set_status(lab, change):
    status = change(ThermalModel.model_validate(await lab.api.get(MODEL)))
    await lab.api.patch(f"{MODEL}/status", {"status": status.model_dump(mode="json")})


@pytest.fixture
async def prometheus(lab, doctor):
    server = await lab.start_prometheus()
    # The lab has made the release's accounts already.
    flags = ("--take-ownership", "--force-conflicts", f"--set=prometheus.url={server.url}")
    async with doctor.installed(RELEASE, NAMESPACE, *flags):
        yield server


async def test_a_new_release_is_led_to_health_and_each_failure_is_seen(lab, doctor, prometheus):
    await lab.add_nodes(PLACES)
    await lab.create(CoolingZone(metadata=Metadata(name="default")).to_object())
    await lab.create(objects.deployment("web", 1, scheduler=objects.STOCK))
    operator, extender, scheduler, _ = await asyncio.gather(
        lab.start_operator(
            QUICK, *QUERIES, "--collect-interval-seconds=0.5", "--train-retry-seconds=3600"
        ),
        lab.start_extender(QUICK),
        lab.start_scheduler(),
        prometheus.export(page),
    )

    await doctor.shows("NotCalledYet")
    await doctor.fix("NoPodOptedIn", DEPLOYMENT="web", NAMESPACE="default")
    # A round of queries that straddles a scrape can leave every node without an inlet for a time.
    await doctor.shows("NoInlet", objects=["n3"])
    assert (await doctor.fix("UnmatchedSeries", BMC="10.9.0.3")).objects == ["10.9.0.3:623"]
    assert "no model yet: " in (await doctor.shows("TooLittleData")).message
    version = await store_bundle(lab.api, NAMESPACE, bundle(PLACES), datetime.now(UTC))
    published = model_status.Outcome.PUBLISHED
    await set_status(lab, lambda m: model_status.finished(m, published, "", version, time.time()))
    await doctor.is_rid_of("NotCalledYet", "NoInlet")

    healthy = await plugin(lab, "doctor")
    assert (healthy.returncode, healthy.stderr) == (0, ""), healthy.stdout
    assert healthy.stdout.endswith("Nothing is wrong.\n")

    strict = ZonePolicy(strict=True, redline_celsius=15).model_dump(mode="json")
    await lab.api.patch(CoolingZone.path("default"), {"spec": strict})
    await doctor.shows("OverRedline")
    await wait_for_metric(lab, extender, "coldaisle_extender_hot_inlets", 3, zone="default")
    await lab.create(objects.pod("refused"))
    assert (await doctor.fix("PodsRefused")).objects == ["default/refused"]

    await extender.process.stop()
    await prometheus.process.stop()
    await doctor.shows("ExtenderDown")
    assert prometheus.url in (await doctor.shows("PrometheusUnreachable")).message

    # A ready extender on a port that the scheduler does not call.
    await lab.start_extender(QUICK, f"--port={lab.workspace.free_port()}")
    await doctor.is_rid_of("ExtenderDown")
    await asyncio.sleep(1)  # Bindings are stamped in whole seconds.
    await lab.create(objects.pod("unseen"))
    assert "default/unseen" in (await doctor.shows("ExtenderBypassed")).message

    await asyncio.gather(operator.process.stop(), scheduler.process.stop())
    await lab.create(objects.pod("waiting"))
    fit = DriftCheck({"n1": 2.0, "n2": 0.0}, {"n1": Drift(kelvin=2.0, since=0.0)})
    await set_status(lab, lambda m: model_status.checked(m, version.version, fit, time.time()))
    await lab.api.delete(f"/api/v1/namespaces/{NAMESPACE}/configmaps/{version.config_maps[0]}")
    await doctor.shows("OperatorDown")
    found = await doctor.findings(seconds_later=3600)
    expected = {
        "SchedulerDown": ERROR,
        "PodsIgnored": ERROR,
        "StaleReading": ERROR,
        "UnloadableModel": ERROR,
        "Drifted": WARNING,
    }
    assert {reason: found[reason].severity for reason in expected} == expected
    assert "n1 +2.0 K" in found["Drifted"].message

    await doctor.paste(*found["UnloadableModel"].commands)
    model = ThermalModel.model_validate(await lab.api.get(MODEL))
    assert cause_to_train(model, "", 0.0, Settings(), time.time()) == Cause.FIRST_RUN
    broken = await plugin(lab, "doctor", "-o", "json")
    assert (broken.returncode, json.loads(broken.stdout)["severity"]) == (3, "error")
