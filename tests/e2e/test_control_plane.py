"""The lab's own parts, on the real programs."""

import time
from collections import Counter
from contextlib import aclosing

from coldaisle_cluster.objects.annotations import read_annotations
from coldaisle_cluster.resources import NodeTelemetry
from coldaisle_lab.cluster.lab import open_lab
from coldaisle_lab.cluster.objects import NODES, PODS, STOCK, deployment, pod
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location

NODE = Location(node="n1", rack="a", slot=3, cpus=8)
NAMESPACES = "/api/v1/namespaces"


async def test_a_deployment_runs_and_a_deleted_pod_is_replaced(lab):
    await lab.add_nodes([NODE])
    await lab.start_stock_scheduler()
    await lab.create(deployment("web", 2, cores=3, scheduler=STOCK))
    await lab.wait_for(lambda: lab.kubelets.busy_cores() == {"n1": 6}, "both pods to run")

    victim = min(lab.bindings())
    await lab.api.delete(f"{PODS}/{victim}")

    await lab.wait_for(lambda: victim not in lab.bindings(), "the pod to go")
    assert len(await lab.wait_until_bound(2)) == 2
    assert read_annotations(await lab.api.get(f"{NODES}/n1")).location == NODE


async def test_controllers_that_lag_replace_nothing_that_the_lab_deletes(lab):
    await lab.create(*(deployment(f"web-{n}", 1) for n in range(20)))
    await lab.wait_for(lambda: len(lab.kubelets.pods) == 20, "a pod of each")
    version = (await lab.api.get(PODS))["metadata"]["resourceVersion"]

    # They would hear of all the deletions at once, and so in any order.
    with lab.plane.controller_manager.frozen():
        await lab.delete_workloads()

    await lab.create(deployment("next", 1))
    async with aclosing(lab.api.events(PODS, version)) as events:
        made = await anext(each["object"] async for each in events if each["type"] == "ADDED")
    assert made["metadata"]["labels"]["app"] == "next"


async def test_a_reading_replaces_the_one_before_it_whole(lab):
    await lab.write_telemetry({"n1": Reading(1000, inlet_celsius=20, power_watts=300)})
    await lab.write_telemetry({"n1": Reading(2000, inlet_celsius=21)})

    written = NodeTelemetry.model_validate(await lab.api.get(NodeTelemetry.path("n1")))
    assert written.status.to_reading() == Reading(2000, inlet_celsius=21)


async def test_the_next_lab_is_empty_even_after_the_api_server_was_killed(control_plane):
    async with open_lab(control_plane) as lab:
        await lab.add_nodes([NODE])
        await lab.create(deployment("web", 3), pod("bare", nodeName="n1"))
        await lab.write_telemetry({"n1": Reading(1000)})
        labels = {"coldaisle.dev/scheduling": "enabled"}
        await lab.api.patch(f"{NAMESPACES}/default", {"metadata": {"labels": labels}})
        control_plane.api_server.kill()

    async with open_lab(control_plane) as lab:
        for path in (NODES, PODS, NodeTelemetry.path()):
            assert await lab.api.items(path) == []
        assert await lab.api.items(NAMESPACES, labelSelector="coldaisle.dev/scheduling") == []
        # The controllers are back at work before another test needs them.
        await lab.create(deployment("again", 1))
        await lab.wait_for(lambda: lab.kubelets.pods, "the controllers")


async def test_prometheus_takes_days_of_history_and_then_live_samples(lab):
    prometheus = await lab.start_prometheus()
    days_ago = [round((time.time() - days * 86400) * 1000) for days in (5, 2)]

    await prometheus.backfill(f"inlet 20 {milliseconds}" for milliseconds in days_ago)
    await prometheus.export(lambda: "inlet 26")

    (series,) = await prometheus.query("inlet[6d]")
    assert [value for _, value in series["values"]][:3] == ["20", "20", "26"]


async def test_the_charts_scheduler_spreads_pods_evenly_while_the_extender_is_down(lab):
    await lab.add_nodes(Location(node=f"n{number}", cpus=8) for number in range(4))
    await lab.start_scheduler()

    await lab.create(deployment("web", 12))

    assert set(Counter((await lab.wait_until_bound(12)).values()).values()) == {3}
