"""Starts that come when the operator cannot tell which nodes are needed."""

import asyncio
import math

from coldaisle_cluster.node_power.records import Goal, Intent
from coldaisle_cluster.node_power.switch import Switch
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.power.machine import Machine
from coldaisle_operator.service import assemble, fill_store
from coldaisle_operator.settings import Settings
from tests.e2e.node_power.site import open_site
from tests.e2e.node_power.test_restarts import ignore

WAITING = "coldaisle_models.node_power.choice.waiting"
CONTROLLER = "coldaisle_operator.node_power.controller"


async def claim_on(lab, node):
    """Of a class that makes volumes on that node alone, once a pod has been placed."""
    term = {"matchLabelExpressions": [{"key": "kubernetes.io/hostname", "values": [node]}]}
    storage = {
        "metadata": {"generateName": "disks-"},
        "provisioner": "disks.example",
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowedTopologies": [term],
    }
    made = await lab.api.create("/apis/storage.k8s.io/v1/storageclasses", storage)
    spec = {
        "storageClassName": made["metadata"]["name"],
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    claim = {"metadata": {"generateName": "data-"}, "spec": spec}
    return await lab.api.create(f"{objects.CORE}/persistentvolumeclaims", claim)


async def test_a_need_that_only_the_scheduler_sees_and_a_broken_planner_start_nodes(
    lab, monkeypatch
):
    monkeypatch.setattr("coldaisle_cluster.node_power.steps.SETTLE_SECONDS", 0)
    monkeypatch.setattr(f"{WAITING}._PATIENCE_SECONDS", 0)
    monkeypatch.setattr(f"{WAITING}.WARM_UP_SECONDS", 0)
    # They never boot, so that each is still Starting when it is looked at.
    machines = [Machine(name, "redfish", boot_seconds=math.inf) for name in "ab"]
    async with open_site(lab, machines) as site:
        await lab.create(*map(site.machines.node_power, "ab"))
        await site.add_zones("ab")
        await lab.start_stock_scheduler()

        async def start_with(name, operator):
            await fill_store(operator)
            operator.is_informed, steps = True, asyncio.TaskGroup()
            # None may outlive the test.
            operator.supervise = steps.create_task

            async def is_started():
                for watch in (operator.node_watch, operator.pod_watch, power_watch):
                    await watch.list(lab.api)
                for loop in operator.loops:
                    if loop.name in ("power", "switch"):
                        await loop.step()
                return site.machines[name].is_on

            power_watch = next(each for each in operator.watches if each.kind == "nodepowers")
            async with steps:
                await lab.wait_for(is_started, f"{name} to start")
            return (await site.until(name, "Starting")).status.reason

        async def stop(name):
            async def is_stopped():
                power = await switch.step(name, lambda _: Intent(Goal.STOP, "Test", ""))
                return power.state == "Stopped"

            switch = Switch(lab.api, NAMESPACE, ignore)
            await lab.wait_for(is_stopped, f"{name} to stop")

        await stop("a")
        claim = {"claimName": (await claim_on(lab, "a"))["metadata"]["name"]}
        volumes = [{"name": "data", "persistentVolumeClaim": claim}]
        await lab.create(objects.pod("p", scheduler=objects.STOCK, volumes=volumes))
        settings = Settings(namespace=NAMESPACE)
        assert await start_with("a", assemble(lab.api, settings)) == "PendingPod"

        await stop("b")
        monkeypatch.setattr(f"{CONTROLLER}.plan_power", lambda *_: 1 / 0)
        assert await start_with("b", assemble(lab.api, settings)) == "PlanFailed"
