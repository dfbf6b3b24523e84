"""Advice on a real API server, with a cooling controller on loopback."""

import time
from datetime import UTC, datetime

import orjson

from coldaisle_cluster.bundles.store import store_bundle
from coldaisle_cluster.process.heartbeat import read_roll
from coldaisle_cluster.resources import CoolingZone, Metadata, ThermalModel
from coldaisle_lab.churn.thermostat import Thermostat
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy
from tests import builders
from tests.e2e.operator_support import has_reason, wait_for_metric, wait_for_object
from tests.receiver import PATH, TOKEN, receiving

RISE = {"a": 0, "b": 1, "c": 2, "d": 4}
SPEC = ZonePolicy(advice={"valid_seconds": 10}, cooling={"plant": "Paper"})


async def prepare(lab):
    places = builders.locations(RISE, zone="hall")
    bundle = builders.bundle(places, heats={("a", "d"): 2}, idle_rise=RISE)
    version = await store_bundle(lab.api, NAMESPACE, bundle, datetime.now(UTC))
    await lab.add_nodes([*places, *builders.locations("z", zone="without-a-cooling-zone")])
    hall = Metadata(name="hall")
    await lab.create(ThermalModel(metadata=hall).to_object())
    await lab.create(CoolingZone(metadata=hall, spec=SPEC).to_object())
    status = {"current": version.model_dump(mode="json", exclude_none=True)}
    await lab.api.patch(f"{ThermalModel.path('hall')}/status", {"status": status})
    await blow(lab, 18)


async def blow(lab, supply):
    rises = (RISE | {"z": 0}).items()
    now = time.time()
    await lab.write_telemetry({n: Reading(now, supply + k, supply, None, 0) for n, k in rises})


async def zone_where(lab, type_, reason):
    return await wait_for_object(lab, CoolingZone, "hall", has_reason(type_, reason))


def set_point_after(bodies):
    thermostat = Thermostat(fixed_celsius=18)
    for body in bodies:
        thermostat.receive(orjson.dumps(body))
    return thermostat.set_point_celsius(time.time())


async def test_advice_is_published_paused_and_expires_with_the_operator(lab, tmp_path):
    await prepare(lab)
    await lab.api.patch(CoolingZone.path("hall"), {"spec": {"fixedSupplyCelsius": 18}})
    async with receiving(tmp_path) as receiver:
        operator = await lab.start_operator(f"--webhook-dir={tmp_path}")

        advice = (await zone_where(lab, "SupplyAdvised", "Settling")).status.advice
        assert (advice.supply_celsius, advice.safe_supply_celsius) == (18.5, 21)
        assert advice.limiting_inlet == "d"
        assert advice.estimated_saving_watts > 0
        await wait_for_metric(lab, operator, "coldaisle_advice_supply_celsius", 18.5, zone="hall")
        await lab.wait_for(lambda: len(receiver.bodies) > 1, "the advice to be renewed")
        assert set_point_after(receiver.bodies) == 18.5

        operator.process.kill()
        await lab.wait_for(lambda: set_point_after(receiver.bodies) == 18, "the advice to expire")
        assert not receiver.of_kind("Withdrawal")

        # The restarted operator knows that it raised a moment ago.
        receiver.bodies.clear()
        operator.process.start()
        await lab.wait_for(lambda: receiver.bodies, "new advice")
        assert receiver.bodies[0]["supplyCelsius"] == 18

        await lab.api.patch(CoolingZone.path("hall"), {"spec": {"paused": True}})
        paused = await zone_where(lab, "SupplyAdvised", "Paused")
        assert (paused.status.advice, paused.standstill) == (None, "Paused")
        await lab.wait_for(lambda: receiver.of_kind("Withdrawal"), "the withdrawal")
        await wait_for_metric(lab, operator, "coldaisle_advice_supply_celsius", None, zone="hall")

    assert {body["zone"] for body in receiver.bodies} == {"hall"}
    assert TOKEN not in operator.process.log()
    assert PATH not in operator.process.log()


async def test_failed_cooling_withdraws_the_raise_and_alerts(lab, tmp_path):
    await prepare(lab)
    async with receiving(tmp_path) as receiver:
        operator = await lab.start_operator(f"--webhook-dir={tmp_path}")
        await lab.wait_for(lambda: len(receiver.bodies) > 1, "the advice to be renewed")

        await blow(lab, 23)

        zone = await zone_where(lab, "CoolingIncident", "InletsRose")
        assert (zone.status.advice, zone.standstill) == (None, "CoolingIncident")
        assert zone.status.advice_memory.open_incident
        racks = "coldaisle_cooling_incident_rack_info"
        await wait_for_metric(lab, operator, racks, 1, zone="hall", rack="a")
        await wait_for_metric(lab, operator, "coldaisle_cooling_incident", 1, zone="hall")
        await lab.wait_for(lambda: receiver.of_kind("Alert"), "the alert")
        await lab.wait_for(lambda: receiver.of_kind("Withdrawal"), "the withdrawal")

    async def events():
        selector = f"involvedObject.uid={zone.metadata.uid},reason=CoolingIncident"
        return await lab.api.items("/api/v1/events", fieldSelector=selector)

    assert [event["type"] for event in await lab.wait_for(events, "the Event")] == ["Warning"]


async def test_a_stop_withdraws_and_a_zone_made_again_knows_its_fixed_set_point(lab, tmp_path):
    await prepare(lab)
    async with receiving(tmp_path) as receiver:
        operator = await lab.start_operator(f"--webhook-dir={tmp_path}")
        await lab.wait_for(lambda: len(receiver.bodies) > 1, "the advice to be renewed")

        assert await operator.process.stop() == 0
        assert receiver.bodies[-1]["kind"] == "Withdrawal"
        assert (await zone_where(lab, "SupplyAdvised", "OperatorStopped")).status.advice is None

        await blow(lab, 20)
        await lab.api.delete(CoolingZone.path("hall"))
        await lab.create(CoolingZone(metadata=Metadata(name="hall"), spec=SPEC).to_object())
        operator.process.start()
        status = (await zone_where(lab, "SupplyAdvised", "Settling")).status

    assert (status.advice_memory.first_supply_celsius, status.advice.supply_celsius) == (18, 18.5)


async def test_a_lease_that_was_never_renewed_is_no_extender(lab):
    leases = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"
    labels = {"coldaisle.dev/heartbeat": "extender"}
    await lab.api.create(leases, {"metadata": {"name": "bare", "labels": labels}})

    assert (await read_roll(lab.api, NAMESPACE)).extenders == ()
