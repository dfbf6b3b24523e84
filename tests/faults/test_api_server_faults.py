"""The API server dies, or its watches break, hang, are refused or expire."""

import asyncio
import math

import pytest
from aiohttp import web

from coldaisle_cluster.api.client import connect
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.resources import NodeTelemetry
from coldaisle_lab.cluster import objects
from tests.builders import locations
from tests.e2e.operator_support import metric
from tests.faults.relay import is_watch
from tests.faults.site import FAVOURED

KINDS = ("nodes", "pods", "nodetelemetries", "coolingzones", "thermalmodels")


async def refuse_watches(request):
    return web.json_response({"message": "no"}, status=403) if is_watch(request) else None


async def neither_is_in_step(site):
    for each in site.programs:
        await site.says(each, *(f"{kind}: " for kind in KINDS))
    await site.shows(site.extender, "extender_watch_up", 0, resource="nodetelemetries")
    await site.shows(site.operator, "watch_up", 0, resource="nodetelemetries")


async def both_see(site, hottest_celsius):
    await site.zone_where(lambda status: status.hottest_inlet_celsius == hottest_celsius)

    async def is_predicted():
        name = "coldaisle_extender_predicted_hottest_inlet_celsius"
        return await metric(site.extender, name, zone="default") == pytest.approx(
            hottest_celsius, abs=0.6
        )

    await site.lab.wait_for(is_predicted, f"the extender to see {hottest_celsius} °C")


async def test_both_programs_wait_out_a_killed_api_server(site):
    lab = site.lab
    # kube-scheduler exits when it loses its Lease, and no kubelet would start it again.
    patience = ["--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=9m"]
    await lab.configure({"scheduler": {"extraArgs": patience}})
    await site.start()

    async with site.burst():
        lab.plane.api_server.kill()
        await neither_is_in_step(site)
        await site.says(site.operator, "extenders: ")
        assert math.isnan(await metric(site.operator, "coldaisle_extenders_ready"))
        lab.plane.api_server.start()
        await lab.workspace.wait_until_ok(f"{lab.plane.url}/readyz")
        await site.read(c=23)
        await both_see(site, 23)
    await site.is_well()
    assert set(lab.bindings().values()) == {FAVOURED}


async def test_watches_that_hang_are_refused_or_expire_show_and_catch_up(site, relay):
    lab, expired = site.lab, set()

    async def expire_each_once(request):
        key = request.path, request.headers["Authorization"]
        # The server may still have every change of its built-in kinds.
        if is_watch(request) and request.path.startswith("/apis/") and key not in expired:
            expired.add(key)
            return {"resourceVersion": "1"}
        return None

    await site.start()
    async with site.burst():
        relay.lists.clear()
        relay.is_mute = True
        await site.read(c=22)
        await neither_is_in_step(site)
        await site.shows(site.operator, "extenders_ready", 0)
        relay.is_mute = False
        await both_see(site, 22)
        await site.is_well()

        relay.rule = refuse_watches
        relay.cut_watches()
        await neither_is_in_step(site)
        await site.read(c=24)
        relay.rule = None
        await both_see(site, 24)
        await site.is_well()
        assert not {"nodes", "nodetelemetries"} & set(relay.lists)

        # No event will tell of this deletion.
        relay.rule = refuse_watches
        relay.cut_watches()
        await neither_is_in_step(site)
        await lab.api.delete(NodeTelemetry.path("c"))
        relay.rule = expire_each_once
        await site.zone_where(lambda status: status.reporting_inlets == 3)
        await site.shows(site.extender, "extender_nodes_without_reading", 1, zone="default")
        await site.is_well()
        assert "nodetelemetries" in relay.lists
    assert set(lab.bindings().values()) == {FAVOURED}


async def test_a_watch_lists_again_when_the_cluster_has_gone_back_in_time(site, relay):
    lab, seen = site.lab, {}
    backup = (await lab.api.get(objects.NODES))["metadata"]["resourceVersion"]
    watch = Watch(objects.NODES, lambda item: seen.update({item["metadata"]["name"]: 1}), seen.pop)

    async def restore(request):
        if is_watch(request):
            return {"resourceVersion": str(2**60)}
        return {"resourceVersion": backup, "resourceVersionMatch": "Exact"}

    async with connect(await lab.kubeconfig_of("extender")) as api:
        running = asyncio.create_task(watch.run(api))
        await lab.wait_for(lambda: watch.has_listed, "the list")
        await lab.add_nodes(locations(["later"]))
        await lab.wait_for(lambda: "later" in seen, "the new node")
        relay.rule = restore
        relay.cut_watches()
        await lab.wait_for(lambda: set(seen) == set("abcd"), "the new node to go")
        running.cancel()
