"""Small zones side by side, so that one run of the operator meets many cases at once."""

from contextlib import asynccontextmanager

from coldaisle_cluster.objects.power_marks import is_marked
from coldaisle_cluster.resources import CoolingZone, NodePower, ThermalModel
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.objects import NODES, STOCK
from coldaisle_lab.power.machines import open_machines
from coldaisle_models.hall.topology import Location
from tests.e2e.operator_support import as_if_trained, wait_for_object

SWITCHING = {"power": {"allowSwitching": True}}
EAGER = {"idleSeconds": 0, "minOnSeconds": 0, "maxStopsPerDay": 1}
LINGERING_SECONDS = 4
"""A BMC this slow leaves a test twice as long to act between a cordon and the shutdown."""


class Site:
    """A zone has the name of its one machine, and two more nodes that have no NodePower."""

    def __init__(self, lab, machines):
        self.lab, self.api, self.machines = lab, lab.api, machines

    async def add_zones(self, names, mode="Switch"):
        spec = {"consolidate": True, "power": EAGER | {"mode": mode}}
        zones = (CoolingZone(metadata={"name": name}, spec=spec) for name in names)
        await self.lab.create(*(zone.to_object() for zone in zones))

    async def set_power(self, zone, **policy):
        await self.api.patch(CoolingZone.path(zone), {"spec": {"power": policy}})

    async def until(self, name, state, reason=None):
        def holds(power):
            return power.status.state == state and reason in (None, power.status.reason)

        return await wait_for_object(self.lab, NodePower, name, holds)

    async def until_stopped(self, name):
        await self.until(name, "Stopped")
        await self.until_node(name, lambda node: "out-of-service" in str(node["spec"]))
        assert not self.machines[name].is_on
        # It would stop again as soon as it is back.
        await self.set_power(name, minOnSeconds=3600)

    async def until_node(self, name, holds):
        async def found():
            node = await self.api.get(f"{NODES}/{name}")
            return holds(node) and node

        return await self.lab.wait_for(found, f"the Node {name}")

    async def until_handed_back(self, name):
        return await self.until_node(
            name, lambda node: not is_marked(node) and not node["spec"].get("unschedulable")
        )

    async def until_back(self, name):
        await self.lab.wait_for(lambda: self.machines[name].is_up, f"{name} to be up")
        await self.until_handed_back(name)
        assert self.machines[name].commands == ["GracefulShutdown", "On"], name

    async def want(self, name):
        """Make a pod of the stock scheduler that fits on this node alone."""
        selector = {"kubernetes.io/hostname": name}
        await self.lab.create(objects.pod(f"for-{name}", scheduler=STOCK, nodeSelector=selector))

    async def events(self, name):
        selector = f"involvedObject.kind=Node,involvedObject.name={name}"
        found = await self.api.items(f"{objects.CORE}/events", fieldSelector=selector)
        found.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return [f"{event['reason']} {event['message'].partition(':')[0]}" for event in found]


@asynccontextmanager
async def open_site(lab, machines, spares=2):
    """Whatever happens in it, no pod may be lost and no power cut."""
    await lab.add_nodes(
        Location(node=f"{each.name}{suffix}", zone=each.name, rack=f"{each.name}{suffix}", cpus=8)
        for each in machines
        for suffix in ("", *(f"-spare-{number}" for number in range(spares)))
    )
    await lab.create(*(ThermalModel(metadata={"name": each.name}).to_object() for each in machines))
    for each in machines:
        await as_if_trained(lab, each.name)
    async with open_machines(lab, machines) as opened:
        yield Site(lab, opened)
    assert [pod for each in machines for pod in each.lost_pods] == []
    assert {command for each in machines for command in each.commands} <= {"GracefulShutdown", "On"}
