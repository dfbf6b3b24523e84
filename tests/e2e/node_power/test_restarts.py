"""An operator that ends at any point, or for good."""

import asyncio
import os
import re
import sys
from pathlib import Path

import orjson
import pytest

from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.node_power.by_hand import start_nodes
from coldaisle_cluster.node_power.records import Goal, Intent
from coldaisle_cluster.node_power.switch import Switch
from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.resources import CoolingZone, NodePower
from coldaisle_cluster.resources.helm_holds import POWER_HOLD
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.power.machine import Machine
from coldaisle_lab.power.machines import open_machines
from tests.builders import locations
from tests.e2e.node_power.site import LINGERING_SECONDS, SWITCHING, Site, open_site
from tests.e2e.operator_support import wait_for_object
from tests.e2e.plugin_support import kubectl, plugin

HOLD = config_map_path(NAMESPACE, POWER_HOLD.name)


class KilledError(Exception):
    pass


class Mortal:
    """A client whose program ends the first time that it comes to each kind of write."""

    def __init__(self, api, ends_after_writing):
        self._api, self._ends_after_writing, self.ends = api, ends_after_writing, set()

    def __getattr__(self, name):
        return getattr(self._api, name)

    async def patch(self, path, body, **query):
        kind = re.sub(r"[0-9]", "", f"{path} {body}")
        if kind in self.ends:
            return await self._api.patch(path, body, **query)
        self.ends.add(kind)
        if self._ends_after_writing:
            await self._api.patch(path, body, **query)
        raise KilledError


async def ignore(_):
    pass


async def test_a_stop_and_a_start_survive_an_end_at_every_write(lab, monkeypatch):
    monkeypatch.setattr("coldaisle_cluster.node_power.steps.SETTLE_SECONDS", 0)
    monkeypatch.setattr("coldaisle_cluster.node_power.steps.REPEAT_SECONDS", 2)
    machines = [Machine("before", "redfish"), Machine("after", "redfish")]
    async with open_site(lab, machines, spares=0) as site:
        await lab.create(*map(site.machines.node_power, site.machines))

        async def cycle(name):
            api = Mortal(lab.api, ends_after_writing=name == "after")
            for goal, state in ((Goal.STOP, "Stopped"), (Goal.RUN, "Running")):

                async def has_arrived(goal=goal, state=state):
                    # A command that shows no effect yet would be sent again.
                    await site.machines.catch_up()
                    switch = Switch(api, NAMESPACE, ignore)
                    try:
                        power = await switch.step(name, lambda _: Intent(goal, "Test", ""))
                    except KilledError:
                        return False
                    return power.state == state

                await lab.wait_for(has_arrived, f"{name} to be {state}")
                assert site.machines[name].is_on == (goal is Goal.RUN)
            await site.until_back(name)
            assert not (await site.until(name, "Running")).metadata.finalizers
            assert len(api.ends) >= 12

        await asyncio.gather(*map(cycle, site.machines))


@pytest.fixture
async def switching(lab):
    await lab.configure(SWITCHING)
    machines = [Machine("a", "redfish"), Machine("b", "ipmi"), Machine("c", "bareMetalHost")]
    async with open_site(lab, machines) as site:
        await lab.create(*map(site.machines.node_power, site.machines))
        await site.add_zones(site.machines)
        yield site


async def test_a_killed_operator_resumes_and_the_plugin_and_the_hook_need_none(lab, switching):
    site = switching
    site.machines["a"].bmc_delay_seconds = LINGERING_SECONDS
    operator = (await lab.start_operator()).process
    await site.until("a", "Stopping")
    operator.kill()
    site.machines["a"].bmc_delay_seconds = 0
    assert site.machines["a"].commands == []
    operator.start()
    for name in site.machines:
        await site.until_stopped(name)
    await wait_for_object(lab, CoolingZone, "a", lambda zone: zone.status.power.stopped_nodes == 1)
    await lab.wait_for(lambda: lab.find(HOLD), "the operator to hold upgrades")
    operator.kill()

    shown = await plugin(lab, "power")
    assert shown.returncode == 0
    assert "Zone a (Switch): 1 stopped, saving about" in shown.stdout
    refused = await plugin(lab, "power", "start", "a", "a-spare-0")
    assert (refused.returncode, site.machines["a"].is_on) == (1, False)
    assert "there is no NodePower for 'a-spare-0'" in refused.stderr
    started = await plugin(lab, "power", "start", "a")
    assert started.returncode == 0, started.stderr
    await site.until_back("a")
    nodes = orjson.loads((await plugin(lab, "power", "-o", "json")).stdout)["nodes"]
    states = [(each["state"], each["keptOn"]) for each in nodes]
    assert states == [("Running", True), ("Stopped", False), ("Stopped", False)]

    assert (await lab.api.get(HOLD))["metadata"]["finalizers"]
    site.machines["b"].bmc_refuses = True
    assert await run_uninstall_hook(lab) == 3
    site.machines["b"].bmc_refuses = False
    assert await run_uninstall_hook(lab) == 0
    for name in site.machines:
        await site.until_back(name)
    assert not any(e["metadata"].get("finalizers") for e in await lab.api.items(NodePower.path()))
    assert "finalizers" not in (await lab.api.get(HOLD))["metadata"]

    assert (await plugin(lab, "power", "release", "--all")).returncode == 0
    status = (await site.until("a", "Running")).status
    assert (status.kept_on, status.stays_on_until) == (None, None)


async def run_uninstall_hook(lab):
    """The chart's own command, with the account that the chart gives it."""
    job = lab.chart.find("Job", "start-nodes")
    pod = job["spec"]["template"]["spec"]
    assert job["metadata"]["annotations"]["helm.sh/hook"] == "pre-delete"
    assert pod["serviceAccountName"] == lab.chart.pod_of("operator")["spec"]["serviceAccountName"]
    checked = lab.workspace.write("hook.json", orjson.dumps(job).decode())
    assert (await kubectl(lab, "create", "--dry-run=server", "-f", checked)).returncode == 0
    (program,), arguments = pod["containers"][0]["command"], pod["containers"][0]["args"]
    env = {"KUBECONFIG": str(await lab.kubeconfig_of("operator")), "PATH": os.defpath}
    program = Path(sys.executable).with_name(program)
    return await (await asyncio.create_subprocess_exec(program, *arguments, env=env)).wait()


async def test_the_starts_of_one_rack_are_staggered(lab):
    machines = [Machine(name, "redfish", is_on=False, is_up=False) for name in "abc"]
    await lab.add_nodes(locations("abc", a="r", b="r", c="r"))
    async with open_machines(lab, machines) as opened:
        await lab.create(*map(opened.node_power, opened))
        for name in opened:
            await Site(lab, opened).until_node(name, lambda node: NodeInfo.of(node).is_down)
        switch = Switch(lab.api, NAMESPACE, ignore)
        ended = await start_nodes(lab.api, switch, "abc", until=None, waits=True, forces=True)
    assert [power.state for power in ended] == ["Running"] * 3
    pressed = sorted(machine.powered_on_at for machine in machines)
    assert pressed[2] - pressed[0] > 1
