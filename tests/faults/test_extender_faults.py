"""The scheduler says nothing when it does without the extender, so the operator must."""

from coldaisle_cluster.process.heartbeat import Role, read_roll
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from tests.e2e.operator_support import metric, wait_for_metric
from tests.faults.site import BRISK


async def counted(site):
    """How many pods were answered and bypassed, once every bound pod has been judged."""

    async def judged():
        counts = [
            await metric(site.operator, "coldaisle_bound_pods_total", extender=each)
            for each in ("answered", "bypassed")
        ]
        return sum(counts) == len(site.lab.bindings()) and counts

    return await site.lab.wait_for(judged, "every pod to be judged")


async def test_a_killed_extender_shows_beside_a_standby_and_so_does_one_that_times_out(site):
    lab = site.lab
    lab.extender_timeout = None
    await site.start()
    # It has no scheduler beside it, so a takeover would leave pods waiting.
    await lab.start_extender(BRISK, "--name=standby", replica=lab.add_replica("standby-"))
    await site.shows(site.operator, "extenders_standing_by", 1)

    async with site.burst():
        await site.grows(site.operator, "bound_pods_total", extender="answered")
        assert await metric(site.operator, "coldaisle_bound_pods_total", extender="bypassed") == 0
        site.extender.process.kill()
        await site.shows(site.operator, "extenders_ready", 0)
    await site.shows(site.operator, "bypassed", 1)
    roll = await read_roll(lab.api, NAMESPACE)
    assert (roll.count(Role.DOWN), roll.count(Role.STANDBY), roll.is_placing) == (1, 1, False)

    site.extender.process.start()
    await site.is_well()
    answered, bypassed = await counted(site)

    # It wakes to find the calls that the scheduler gave up on, and its answers must not count.
    with site.extender.process.frozen():
        await site.place()
    await site.is_well()
    assert await counted(site) == [answered + 1, bypassed + 1]
    await site.is_well()


async def test_a_ready_extender_that_the_default_scheduler_never_calls_is_bypassed(site):
    lab = site.lab
    await lab.start_stock_scheduler()
    await lab.start_extender(BRISK, "--scheduler-lease=")
    operator = await lab.start_operator(BRISK, "--scheduler-name=default-scheduler")
    await wait_for_metric(lab, operator, "coldaisle_extenders_ready", 1)
    pinned = objects.pod("pinned", 1, objects.STOCK, nodeName="a")
    await lab.create(pinned, *(objects.pod(f"p{n}", 1, objects.STOCK) for n in range(5)))
    await lab.wait_until_bound(6)

    await site.shows(operator, "bound_pods_total", 5, extender="bypassed")
    await site.shows(operator, "bypassed", 1)

    async def verdict():
        roll = await read_roll(lab.api, NAMESPACE)
        return not roll.is_placing and roll.count(Role.SERVING) and roll.verdict

    assert (await lab.wait_for(verdict, "the verdict")).last_bypassed_pod.startswith("default/p")
