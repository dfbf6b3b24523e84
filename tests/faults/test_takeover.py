"""Two replicas of the real kube-scheduler, each with its own extender."""

import asyncio
import socket
from contextlib import ExitStack

import pytest

from coldaisle_cluster.process.heartbeat import Role, leases_path, read_roll
from coldaisle_extender.failover.takeover import Pause
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from tests.faults.site import BRISK, FAVOURED

QUICK_ELECTION = [
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=4s",
    "--leader-elect-retry-period=500ms",
]


async def holder(lab):
    lease = await lab.find(f"{leases_path(NAMESPACE)}/coldaisle-scheduler")
    return lease and lease["spec"]["holderIdentity"]


async def has_taken_over(site):
    await site.place(cores=0.005)
    roll = await read_roll(site.lab.api, NAMESPACE)
    return any(each.holder == "standby" and each.placed_pods for each in roll.extenders)


async def start_replicas(lab):
    """The leader's extender and scheduler, and then the standby's."""
    await lab.configure({"scheduler": {"extraArgs": QUICK_ELECTION}})
    replica = lab.add_replica("standby-")
    extender, scheduler, spare = await asyncio.gather(
        lab.start_extender(BRISK),
        lab.start_scheduler(),
        lab.start_extender(BRISK, "--name=standby", replica=replica),
    )
    await lab.wait_for(lambda: holder(lab), "a leader")
    return extender, scheduler, spare, await lab.start_scheduler(replica)


@pytest.mark.parametrize("fault", ["dies", "hangs"])
async def test_the_standby_takes_over_when_the_leaders_extender(site, fault):
    lab = site.lab
    if fault == "hangs":
        lab.extender_timeout = None
    extender, scheduler, spare, _ = await start_replicas(lab)
    assert await site.place() == FAVOURED
    await site.read(a=35, b=20, c=35, d=35)
    scheduler.process.is_restarted = True

    with ExitStack() as stack:
        if fault == "dies":
            extender.process.kill()
        else:
            stack.enter_context(extender.process.frozen())
        await lab.wait_for(lambda: has_taken_over(site), "the standby to place a pod")
        assert [await site.place() for _ in range(8)] == [FAVOURED] * 8
    assert scheduler.process.restarts == 1
    assert spare.process.log().count("Taking over") == 1
    # The new leader's writes keep the pause, for the replica that now stands by.
    assert Pause.of(await lab.find(f"{leases_path(NAMESPACE)}/coldaisle-scheduler")).seconds > 0


async def test_the_standby_takes_over_from_a_pod_whose_extender_never_starts(site):
    lab = site.lab
    await lab.configure({"scheduler": {"extraArgs": QUICK_ELECTION}})
    pod = objects.pod("leader", scheduler="nobody")
    await lab.create(pod | {"metadata": {"name": socket.gethostname(), "namespace": NAMESPACE}})
    scheduler = await lab.start_scheduler()
    scheduler.process.is_restarted = True
    await lab.wait_for(lambda: holder(lab), "a leader")
    replica = lab.add_replica("standby-")
    await asyncio.gather(
        lab.start_extender(BRISK, "--name=standby", replica=replica), lab.start_scheduler(replica)
    )
    try:
        await lab.wait_for(lambda: has_taken_over(site), "the standby to place a pod")
    finally:
        await lab.api.delete(f"/api/v1/namespaces/{NAMESPACE}/pods/{socket.gethostname()}")


async def test_the_leader_goes_on_binding_pods_while_no_extender_is_well(site):
    lab = site.lab
    extender, _, spare, _ = await start_replicas(lab)
    leader = await holder(lab)

    async def both_are_down():
        return (await read_roll(lab.api, NAMESPACE)).count(Role.DOWN) == 2

    async with site.burst():
        spare.process.kill()
        extender.process.kill()
        await lab.wait_for(both_are_down, "both Leases to lapse")
        await site.place()
    assert await holder(lab) == leader
