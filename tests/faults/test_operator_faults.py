"""The operator, and the Prometheus that it reads."""

import asyncio
import time

from coldaisle_cluster.process.heartbeat import read_roll
from coldaisle_cluster.resources import NodeTelemetry, ThermalModel
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_models.hall.readings import Reading
from tests.e2e.operator_support import has_reason, wait_for_object
from tests.faults.site import FAVOURED, MODEL, PLACES, probe


def metered_hours():
    """Each node's power follows its load, and is far from what the model in use says."""
    loads = [(time.time() - 120 * step, step * 7 % 11 / 10) for step in range(1, 120)]
    return [
        (each.node, Reading(at, power_watts=watts * (1 + load), cpu_utilization=load))
        for at, load in loads
        for each in PLACES
        for watts in [200 if each.node == FAVOURED else 900]
    ]


async def test_an_operator_killed_between_storing_and_publishing_loses_nothing(site, relay):
    lab, has_stored, is_publishing = site.lab, asyncio.Event(), asyncio.Event()

    async def hold_back_the_publication(request):
        if (request.method, request.path.rpartition("/")[2]) == ("POST", "configmaps"):
            has_stored.set()
        elif has_stored.is_set() and request.path == f"{MODEL}/status":
            is_publishing.set()
            await asyncio.Event().wait()

    site.store.add(metered_hours(), time.time())
    await site.start()
    relay.rule = hold_back_the_publication
    await lab.api.patch(MODEL, {"spec": {"powerMethod": "piecewise", "policyMethod": "greedy"}})
    await lab.wait_for(is_publishing.is_set, "a model to be stored")

    async with site.burst():
        site.operator.process.kill()
        relay.rule = None
        (orphan,) = await site.stored_versions() - {site.version.version}
        assert await site.place() == FAVOURED
        assert await probe(site.extender, "/readyz") == (200, "ok")
        await site.read(c=23)

        async def is_missed():
            return (await read_roll(lab.api, NAMESPACE)).verdict is None

        await lab.wait_for(is_missed, "the operator's Lease to lapse")
        site.operator.process.start()
    await site.zone_where(lambda status: status.hottest_node == "c")
    model = await wait_for_object(lab, ThermalModel, "default", has_reason("Training", "Idle"))

    assert model.status.earlier == (site.version,)
    assert await site.stored_versions() == {model.in_use.version, site.version.version}
    assert model.in_use.version != orphan
    site.version = model.in_use
    await site.is_well()


async def test_readings_outlast_prometheus_and_come_back_to_a_node_that_is_made_again(site):
    lab, inlets = site.lab, dict.fromkeys("abcd", 21)
    await lab.api.delete(NodeTelemetry.path())
    prometheus = await lab.start_prometheus()
    series = 'ipmi_temperature_celsius{node="%s",name="Inlet Temp"} %s\n'
    await prometheus.export(lambda: "".join(series % each for each in inlets.items()))

    async def is_read_and_well():
        # The operator writes readings one by one, and a node without one is never the best.
        await site.zone_where(lambda status: status.reporting_inlets == 4)
        await site.shows(site.extender, "extender_nodes_without_reading", 0, zone="default")
        await site.is_well()

    await site.launch()
    await is_read_and_well()
    await site.shows(site.operator, "query_up", 1, field="inlet_celsius")

    async with site.burst():
        prometheus.process.kill()
        await site.shows(site.operator, "query_up", 0, field="inlet_celsius")
        await site.is_well()
        await site.shows(site.extender, "extender_nodes_without_reading", 0, zone="default")
        inlets["c"] = 23
        prometheus.process.start()
        await site.shows(site.operator, "query_up", 1, field="inlet_celsius")
        await site.zone_where(lambda status: status.hottest_node == "c")

    async with site.burst():
        await lab.api.delete(f"{objects.NODES}/{FAVOURED}")
        await site.zone_where(lambda status: status.reporting_inlets == 3)
        assert await site.place() != FAVOURED
        await lab.add_nodes(each for each in PLACES if each.node == FAVOURED)
        uid = (await lab.api.get(f"{objects.NODES}/{FAVOURED}"))["metadata"]["uid"]

        async def is_read_again():
            item = await lab.find(NodeTelemetry.path(FAVOURED))
            return (
                item and "status" in item and item["metadata"]["ownerReferences"][0]["uid"] == uid
            )

        await lab.wait_for(is_read_again, "the new Node's NodeTelemetry")
        await is_read_and_well()
