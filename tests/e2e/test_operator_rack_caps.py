"""A CoolingZone's status on a real API server, with a model whose caps are known."""

import time
from datetime import UTC, datetime

import pytest

from coldaisle_cluster.bundles.store import store_bundle
from coldaisle_cluster.resources import CoolingZone, Metadata, ThermalModel
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_models.hall.readings import Reading
from tests import builders
from tests.e2e.operator_support import wait_for_object


async def test_the_status_has_the_caps_of_the_model_in_use(lab):
    places = builders.locations("ab", zone="hall")
    bundle = builders.bundle(places, heats={("a", "b"): 4}, idle_rise={"b": 8})
    version = await store_bundle(lab.api, NAMESPACE, bundle, datetime.now(UTC))
    await lab.add_nodes(places)
    for kind in (CoolingZone, ThermalModel):
        await lab.create(kind(metadata=Metadata(name="hall")).to_object())
    status = {"current": version.model_dump(mode="json", exclude_none=True)}
    await lab.api.patch(f"{ThermalModel.path('hall')}/status", {"status": status})
    now = time.time()
    await lab.write_telemetry(
        {"a": Reading(now, 18, 18, cpu_utilization=0), "b": Reading(now, 26, 18, cpu_utilization=0)}
    )

    await lab.start_operator("--collect-interval-seconds=1")

    zone = await wait_for_object(
        lab, CoolingZone, "hall", lambda zone: zone.status.derived_rack_caps_watts
    )
    assert zone.status.derived_rack_caps_watts == pytest.approx({"a": 200, "b": 500})
