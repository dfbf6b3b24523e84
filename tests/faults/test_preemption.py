"""/preempt behind the real scheduler, with real PriorityClasses."""

import asyncio

import aiohttp
import pytest

from coldaisle_cluster.resources import CoolingZone
from coldaisle_lab.cluster import objects
from tests.e2e.operator_support import metric
from tests.faults.site import BRISK

CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
PRIORITIES = {"lowest": 1, "low": 10, "high": 1000}


@pytest.fixture
async def priorities(lab):
    for name, value in PRIORITIES.items():
        await lab.api.create(CLASSES, {"metadata": {"name": name}, "value": value})
    yield
    for name in PRIORITIES:
        await lab.api.delete(f"{CLASSES}/{name}")


@pytest.mark.usefixtures("priorities")
async def test_nothing_is_preempted_on_a_node_that_the_filter_would_refuse(site):
    lab = site.lab

    async def urgent(name):
        await lab.create(objects.pod(name, 8, priorityClassName="high"))

    async def node_of(name):
        return await lab.wait_for(lambda: lab.bindings().get(name), f"{name} to be bound")

    async def set_strict(is_strict):
        async def is_in_force():
            body = {"Pod": objects.pod("probe", 0), "NodeNames": ["a"]}
            async with aiohttp.request("POST", f"{lab.extender_url}/filter", json=body) as reply:
                return (await reply.json())["NodeNames"] == ([] if is_strict else ["a"])

        await lab.api.patch(CoolingZone.path("default"), {"spec": {"strict": is_strict}})
        await lab.wait_for(is_in_force, "the extender to see the change")

    # Left alone, the scheduler takes the lowest victim, which is on the hot node.
    residents = {"a": "lowest", "b": "low", "c": "low", "d": "high"}
    await lab.create(
        *(objects.pod(f"on-{n}", 8, nodeName=n, priorityClassName=p) for n, p in residents.items())
    )
    await site.read(a=35)
    extender, _ = await asyncio.gather(lab.start_extender(BRISK), lab.start_scheduler())

    async with site.burst():
        await urgent("first")
        assert await node_of("first") in "bc"

        await set_strict(True)
        await urgent("second")
        assert {await node_of("first"), await node_of("second")} == {"b", "c"}

        name = "coldaisle_extender_request_duration_seconds_count"
        calls = await metric(extender, name, verb="preempt")
        await urgent("third")
        await lab.wait_for(lambda: "third" in lab.refusals() | lab.bindings(), "a decision")
        assert "third" not in lab.bindings(), lab.bindings()["third"]
        assert await metric(extender, name, verb="preempt") > calls
        third = await lab.api.get(f"{objects.PODS}/third")
        assert "nominatedNodeName" not in third["status"]
    assert "deletionTimestamp" not in (await lab.api.get(f"{objects.PODS}/on-a"))["metadata"]

    # Unless the zone is strict, Coldaisle is never why a pod waits.
    await lab.api.delete(f"{objects.PODS}/third")
    await set_strict(False)
    await urgent("fourth")
    assert await node_of("fourth") == "a"
    assert not {"on-a", "on-b", "on-c"} & lab.bindings().keys()


@pytest.mark.usefixtures("priorities")
async def test_a_pod_whose_preemption_was_vetoed_is_woken_once_the_node_has_cooled(site):
    lab = site.lab
    await lab.api.patch(CoolingZone.path("default"), {"spec": {"strict": True}})
    await lab.create(objects.pod("on-a", 8, nodeName="a", priorityClassName="low"))
    await site.read(a=35)
    await asyncio.gather(lab.start_extender(BRISK), lab.start_scheduler())

    only_a = {"kubernetes.io/hostname": "a"}
    await lab.create(objects.pod("urgent", 8, priorityClassName="high", nodeSelector=only_a))
    await lab.wait_for(lambda: "urgent" in lab.refusals(), "the refusal")
    assert lab.bindings() == {"on-a": "a"}

    # Left alone, the scheduler would not try again for five minutes, far beyond this wait.
    await site.read(a=20)
    await lab.wait_for(lambda: lab.bindings() == {"urgent": "a"}, "the preemption")


async def test_a_nominated_node_that_is_too_hot_loses_to_a_cool_one(site):
    lab = site.lab
    await site.read(a=35)
    await lab.create(objects.pod("nominee"))
    await lab.api.patch(f"{objects.PODS}/nominee/status", {"status": {"nominatedNodeName": "a"}})
    await lab.start_extender(BRISK)
    await lab.start_scheduler()
    assert (await lab.wait_until_bound(1))["nominee"] != "a"
