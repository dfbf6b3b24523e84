"""The operator with the chart's rights, against machines and BMCs that misbehave."""

import asyncio
import math
import time
from uuid import UUID

from coldaisle_cluster.resources import CoolingZone, NodePower
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.objects import NODES
from coldaisle_lab.power.machine import Machine
from tests.e2e.node_power.site import LINGERING_SECONDS, SWITCHING, open_site
from tests.e2e.operator_support import metric, wait_for_object

BMC_TIMEOUT_SECONDS = 10
"""Each IPMI request starts a process, which takes seconds on a busy machine."""


async def wakes_for_a_pod(site, name):
    await site.until_stopped(name)
    await site.want(name)
    await site.until_back(name)
    await site.lab.wait_for(lambda: site.lab.bindings().get(f"for-{name}"), "its pod to bind")
    assert (await site.events(name))[-4:] == [
        "PowerStopping NotNeeded",
        "PowerStopped ShutDown",
        "PowerStarting PendingPod",
        "PowerRunning Started",
    ]


def is_never_asked(reason):
    async def case(site, name):
        await site.until(name, "Failed", reason)
        await site.until_handed_back(name)
        assert site.machines[name].commands == []

    return case


async def recovers_with_the_right_password(site, name):
    await is_never_asked("BadCredentials")(site, name)
    secret = site.machines.secret("wrong")
    await site.api.patch(
        f"/api/v1/namespaces/{secret['metadata']['namespace']}/secrets/wrong", secret
    )
    await site.until_stopped(name)
    await site.api.delete(NodePower.path(name))
    await site.until_back(name)


async def times_out_and_keeps_its_power(site, name):
    await site.until(name, "Failed", "ShutdownTimedOut")
    await site.until_handed_back(name)
    assert site.machines[name].is_on


async def is_started_whatever_its_bmc_says(site, name):
    await site.until(name, "Running", "Started")
    await site.until_back(name)


async def stays_cordoned_while_the_command_is_in_doubt(site, name):
    await site.until_stopped(name)
    assert "PowerFailed" not in str(await site.events(name))
    site.machines[name].bmc_command_delay_seconds = 0
    await site.set_power(name, mode="Recommend")
    await site.until_back(name)


async def never_boots(site, name):
    await site.until_stopped(name)
    await site.want(name)
    await site.until(name, "Failed", "BootTimedOut")
    await site.until_handed_back(name)
    assert site.machines[name].commands == ["GracefulShutdown", "On"]


async def is_spared_by_a_pod_that_binds_late(site, name):
    await site.until_node(name, lambda node: node["spec"].get("unschedulable"))
    await site.lab.create(objects.pod("late", nodeName=name))
    await site.until(name, "Running", "PodArrived")
    await site.until_handed_back(name)
    assert site.machines[name].commands == []


async def stays_on_once_a_person_starts_it(site, name):
    await site.until_stopped(name)
    await site.set_power(name, minOnSeconds=0, maxStopsPerDay=9)
    site.machines[name].press_power_button(time.monotonic())
    assert (await site.until(name, "Running")).status.kept_on
    await site.until_handed_back(name)

    def says_so(zone):
        return any(each.reason == "StartedByHand" for each in zone.status.power.staying)

    await wait_for_object(site.lab, CoolingZone, name, says_so)


async def starts_when_its_node_power_goes(site, name):
    await site.until_stopped(name)
    theirs = {"key": "theirs", "effect": "NoSchedule"}
    taints = (await site.api.get(f"{NODES}/{name}"))["spec"]["taints"]
    await site.api.patch(f"{NODES}/{name}", {"spec": {"taints": [*taints, theirs]}})
    await site.api.delete(NodePower.path(name))
    await site.until_back(name)

    async def is_gone():
        return not await site.lab.find(NodePower.path(name))

    await site.lab.wait_for(is_gone, "the finalizer to go")
    await site.until_node(name, lambda node: node["spec"]["taints"] == [theirs])


async def starts_when_its_zone_goes(site, name):
    await site.until_stopped(name)
    await site.api.delete(CoolingZone.path(name))
    await site.until_back(name)


CASES = [
    (Machine("redfish", "redfish"), wakes_for_a_pod),
    (Machine("ipmi", "ipmi"), wakes_for_a_pod),
    (Machine("metal3", "bareMetalHost"), wakes_for_a_pod),
    (Machine("slow", "redfish", bmc_delay_seconds=1), wakes_for_a_pod),
    (Machine("too-slow", "redfish", bmc_delay_seconds=30), is_never_asked("BMCUnreachable")),
    (Machine("down", "ipmi", bmc_is_down=True), is_never_asked("BMCUnreachable")),
    (Machine("foreign", "redfish", bmc_uuid=UUID(int=7)), is_never_asked("WrongMachine")),
    (Machine("claims-off", "redfish", bmc_claims_on=False), is_never_asked("BMCDisagrees")),
    (Machine("refuses", "redfish", bmc_refuses=True), is_never_asked("ShutdownRefused")),
    (Machine("password", "redfish"), recovers_with_the_right_password),
    (Machine("deaf", "bareMetalHost", ignores_shutdown=True), times_out_and_keeps_its_power),
    (Machine("hangs", "redfish", shutdown_seconds=math.inf), times_out_and_keeps_its_power),
    (Machine("claims-on", "redfish", bmc_claims_on=True), is_started_whatever_its_bmc_says),
    (
        Machine("late-answer", "redfish", bmc_command_delay_seconds=BMC_TIMEOUT_SECONDS + 2),
        stays_cordoned_while_the_command_is_in_doubt,
    ),
    (Machine("dead", "redfish", boot_seconds=math.inf), never_boots),
    (
        Machine("raced", "redfish", bmc_delay_seconds=LINGERING_SECONDS),
        is_spared_by_a_pod_that_binds_late,
    ),
    (Machine("by-hand", "redfish"), stays_on_once_a_person_starts_it),
    (Machine("deleted", "redfish"), starts_when_its_node_power_goes),
    (Machine("zoneless", "redfish"), starts_when_its_zone_goes),
]
IMPATIENT = {
    "deaf": {"shutdownTimeoutSeconds": 3},
    "hangs": {"shutdownTimeoutSeconds": 3},
    "claims-on": {"shutdownTimeoutSeconds": 3},
    "dead": {"bootTimeoutSeconds": 3},
}


async def test_no_fault_loses_a_pod_or_leaves_a_node_off_or_cordoned(lab):
    await lab.configure(SWITCHING)
    async with open_site(lab, [machine for machine, _ in CASES]) as site:
        powers = {n: site.machines.node_power(n, **IMPATIENT.get(n, {})) for n in site.machines}
        powers["password"]["spec"]["redfish"]["secretName"] = "wrong"
        await lab.create(site.machines.secret("wrong", password="hunter2"), *powers.values())
        await site.add_zones(site.machines, mode="Recommend")
        operator, _ = await asyncio.gather(
            lab.start_operator(f"--bmc-timeout-seconds={BMC_TIMEOUT_SECONDS}"),
            lab.start_stock_scheduler(),
        )

        for name in site.machines:
            zone = await wait_for_object(
                lab, CoolingZone, name, lambda zone: zone.status.power and zone.status.power.stops
            )
            assert zone.status.power.stops == (name,)
            assert zone.status.power.further_watts > 0 == zone.status.power.saved_watts
        assert not any(machine.commands for machine in site.machines.values())

        async def switched(machine, case):
            await site.set_power(machine.name, mode="Switch")
            await case(site, machine.name)

        async with asyncio.TaskGroup() as cases:
            for each in CASES:
                cases.create_task(switched(*each))

        assert [name for name, each in site.machines.items() if not each.is_on] == []
        assert await metric(operator, "coldaisle_power_saved_kwh_total", zone="redfish") > 0
        failure = {"node": "foreign", "reason": "WrongMachine"}
        assert await metric(operator, "coldaisle_node_power_failure_info", **failure) == 1
        told = [await lab.api.get(path) for path in (NodePower.path(), f"{objects.CORE}/events")]
        for password in ("hunter2", site.machines.password):
            assert password not in f"{told} {operator.process.log()}"
