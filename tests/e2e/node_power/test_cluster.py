"""What stopped nodes do to the rest of a cluster, with Kubernetes' own node controller."""

import asyncio
import time
from contextlib import suppress

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.objects.nodes import AVAILABILITY_ZONE_LABEL
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.objects import NODES, STOCK
from coldaisle_lab.power.machine import Machine
from tests.e2e.node_power.site import SWITCHING, open_site

DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"
EVERYTHING = [{"operator": "Exists"}]


def start_node_controller(lab):
    lab.workspace.start(
        "node-controller",
        [
            lab.plane.programs / "kube-controller-manager",
            f"--kubeconfig={lab.plane.kubeconfig}",
            "--controllers=node-lifecycle-controller,taint-eviction-controller",
            "--leader-elect=false",
            "--secure-port=0",
            "--node-monitor-period=1s",
            "--node-monitor-grace-period=5s",
            "--node-eviction-rate=10",
        ],
    )


async def beat(machines, nodes, silent):
    while True:
        for name in {node["metadata"]["name"] for node in nodes} - silent:
            if name not in machines or machines[name].is_up:
                with suppress(ApiError):
                    await machines.beat(name)
        await asyncio.sleep(1)


def daemon_pods(lab, name):
    pods = lab.kubelets.pods.values()
    return [pod for pod in pods if pod["metadata"].get("labels", {}).get("app") == name]


async def test_stopped_nodes_neither_slow_eviction_nor_stall_a_rollout(lab):
    """Three of an availability zone's five nodes are off and a fourth fails, which would end all
    eviction in a zone this small."""
    await lab.configure(SWITCHING)
    stopped = ["a", "b", "c"]
    async with open_site(lab, [Machine(name, "redfish") for name in stopped]) as site:
        opened, nodes = site.machines, await lab.api.items(NODES)
        opened.plays_node_controller, silent = False, set()
        for name in (*stopped, "a-spare-0", "b-spare-0"):
            labels = {AVAILABILITY_ZONE_LABEL: "east"}
            await lab.api.patch(f"{NODES}/{name}", {"metadata": {"labels": labels}})
        beating = asyncio.create_task(beat(opened, nodes, silent))
        start_node_controller(lab)
        await lab.create(
            objects.workload("DaemonSet", "network", 0, 0.1, STOCK, tolerations=EVERYTHING),
            objects.workload("DaemonSet", "logs", 0, 0.1, STOCK),
        )
        await asyncio.gather(lab.start_operator(), lab.start_stock_scheduler())
        await lab.wait_until_bound(2 * len(nodes))
        for name in stopped:
            await lab.create(opened.node_power(name))
        await site.add_zones(stopped)
        await asyncio.gather(*map(site.until_stopped, stopped))

        silent.add("a-spare-0")
        await site.until_node("a-spare-0", lambda node: "NoExecute" in str(node["spec"]))
        silent.clear()

        def is_off_the_stopped_nodes():
            return not any(
                pod["spec"].get("nodeName") in stopped for pod in daemon_pods(lab, "logs")
            )

        await lab.wait_for(is_off_the_stopped_nodes, "the ordinary DaemonSet to leave them")

        async def roll_out(name):
            template = {"metadata": {"annotations": {"restarted": str(time.time())}}}
            await lab.api.patch(f"{DAEMON_SETS}/{name}", {"spec": {"template": template}})

            async def is_done():
                item = await lab.api.get(f"{DAEMON_SETS}/{name}")
                status = item["status"]
                return status["observedGeneration"] == item["metadata"]["generation"] and (
                    status.get("updatedNumberScheduled")
                    == status.get("numberAvailable")
                    == status["desiredNumberScheduled"]
                )

            await lab.wait_for(is_done, f"{name} to roll out")

        await roll_out("logs")
        # "a" may stand in for its neighbour.
        assert not any(opened[name].is_on for name in "bc")
        await roll_out("network")
        for name in stopped:
            await site.until_back(name)
        beating.cancel()
