"""Planner, rebalancer, extender and BMCs together."""

import asyncio
import math
import time

from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.resources import CoolingZone, NodePower
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.power.machine import Machine
from coldaisle_lab.power.machines import open_machines
from coldaisle_models.hall.readings import Reading
from coldaisle_operator.node_power.memories import CONFIG_MAP, load_memories
from tests.builders import locations
from tests.e2e.node_power.site import EAGER, SWITCHING, Site
from tests.e2e.operator_support import has_reason, publish_model, wait_for_object

PLACES = locations(["a", "b", "c", "d", "e", "f"])


async def test_nodes_are_emptied_and_stopped_and_another_starts_for_one_that_never_boots(lab):
    await lab.configure({"rebalancing": {"allowEviction": True}})
    await publish_model(lab, PLACES)
    await lab.add_nodes(PLACES)
    await lab.write_telemetry({each.node: Reading(time.time(), 20.0) for each in PLACES})
    lab.kubelets.backdate_seconds = 2 * 86_400
    async with open_machines(lab, [Machine(each.node, "redfish") for each in PLACES]) as machines:
        site = Site(lab, machines)
        await asyncio.gather(lab.start_extender(), lab.start_scheduler())
        # In turn, so that the first two nodes to drain hold replicas that may not move together.
        for count, name in enumerate(("web", "api", "db"), 1):
            await lab.create(objects.deployment(name, 2))
            assert len(set((await lab.wait_until_bound(2 * count)).values())) == 2 * count
        spec = {
            "consolidate": True,
            "power": EAGER | {"mode": "Switch"},
            "rebalancing": {"mode": "Evict", "reserveShare": 0},
            "advice": {"coolingLagSeconds": 1},
        }
        await lab.create(
            CoolingZone(metadata={"name": "default"}, spec=spec).to_object(),
            *(machines.node_power(name, bootTimeoutSeconds=3) for name in machines),
        )
        operator = await lab.start_operator("--collect-interval-seconds=0.3")
        refused = has_reason("Switching", "SwitchingNotPermitted")
        recommended = (await wait_for_object(lab, CoolingZone, "default", refused)).status.power
        assert len(recommended.draining) >= 2
        assert not any("status" in each for each in await lab.api.items(NodePower.path()))

        await lab.configure(SWITCHING)

        async def stopped():
            items = await lab.api.items(NodePower.path())
            names = [
                e["metadata"]["name"]
                for e in items
                if e.get("status", {}).get("state") == "Stopped"
            ]
            return len(names) >= 2 and names

        off = await lab.wait_for(stopped, "two nodes to stop")
        await site.set_power("default", minOnSeconds=3600)
        assert {*off} <= {*recommended.draining}
        await lab.wait_until_bound(6)

        def stay_for_their_pods(zone):
            staying = {each.reason: {*each.nodes} for each in zone.status.power.staying}
            return staying.get("UnmovablePods", set()) >= {*lab.bindings().values()}

        budget = {"metadata": {"name": "all"}, "spec": {"selector": {}, "maxUnavailable": 0}}
        await lab.api.create("/apis/policy/v1/namespaces/default/poddisruptionbudgets", budget)
        await wait_for_object(lab, CoolingZone, "default", stay_for_their_pods)

        for name in off:
            machines[name].boot_seconds = math.inf
        term = {"key": "kubernetes.io/hostname", "operator": "In", "values": off}
        required = {"nodeSelectorTerms": [{"matchExpressions": [term]}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
        await lab.create(objects.pod("choosy", affinity=affinity))
        (dead,) = await lab.wait_for(lambda: [n for n in off if machines[n].is_on], "a start")
        for name in {*off} - {dead}:
            machines[name].boot_seconds = 1
        await site.until(dead, "Failed", "BootTimedOut")
        node = await lab.wait_for(lambda: lab.bindings().get("choosy"), "the pod to bind")
        assert node != dead
        await site.until_handed_back(dead)
        assert [pod for machine in machines.values() for pod in machine.lost_pods] == []

        await operator.process.stop()
        assert await lab.find(config_map_path(NAMESPACE, CONFIG_MAP))
        memory = (await load_memories(lab.api, NAMESPACE))["default"]
        assert memory.stopped_at.keys() >= {*off}
