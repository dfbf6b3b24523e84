import time

from coldaisle_cluster.process.heartbeat import (
    Heartbeat,
    Role,
    Verdict,
    publish_verdict,
    read_roll,
    renew,
)
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE

LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"


def heartbeat(holder, role=Role.SERVING, age_seconds=0, lease="ours"):
    at = time.time() - age_seconds
    return Heartbeat(holder=holder, role=role, scheduler_lease=lease, started_at=0, renewed_at=at)


async def test_only_a_ready_extender_that_a_scheduler_would_call_is_serving(lab):
    # The leader's host has a wrong clock.
    spec = {
        "holderIdentity": "leader_0c1d",
        "leaseDurationSeconds": 60,
        "renewTime": "2001-01-01T00:00:00.000000Z",
    }
    await lab.api.create(LEASES, {"metadata": {"name": "ours"}, "spec": spec})
    cases = [
        (heartbeat("leader"), Role.SERVING),
        (heartbeat("attached", lease=None), Role.SERVING),
        (heartbeat("follower"), Role.STANDBY),
        (heartbeat("watching", Role.SHADOW), Role.SHADOW),
        (heartbeat("starting", Role.UNREADY), Role.UNREADY),
        (heartbeat("killed", age_seconds=60), Role.DOWN),
    ]
    for said, _ in cases:
        await renew(lab.api, NAMESPACE, said)

    roll = await read_roll(lab.api, NAMESPACE)
    assert {each.holder: each.role for each in roll.extenders} == {
        said.holder: role for said, role in cases
    }
    assert (roll.verdict, roll.is_placing) == (None, True)

    await publish_verdict(lab.api, NAMESPACE, Verdict(is_bypassed=True))
    assert not (await read_roll(lab.api, NAMESPACE)).is_placing


async def test_nothing_is_placing_once_the_last_scheduler_has_died(lab):
    spec = {"holderIdentity": "leader_0c1d", "leaseDurationSeconds": 1}
    await lab.api.create(LEASES, {"metadata": {"name": "ours"}, "spec": spec})

    async def has_lapsed():
        await renew(lab.api, NAMESPACE, heartbeat("leader"))
        roll = await read_roll(lab.api, NAMESPACE)
        return roll.count(Role.STANDBY) and not roll.is_placing

    await lab.wait_for(has_lapsed, "the scheduler's Lease to lapse")


async def test_an_extenders_lease_goes_with_its_pod(lab):
    pod = objects.pod("scheduler-x", scheduler="nobody")
    pods = f"/api/v1/namespaces/{NAMESPACE}/pods"
    pod = await lab.api.create(pods, pod | {"metadata": {"name": "scheduler-x"}})
    await renew(lab.api, NAMESPACE, heartbeat("scheduler-x"), pod["metadata"]["uid"])
    assert await lab.api.items(LEASES)

    async def is_gone():
        return not await lab.api.items(LEASES)

    await lab.api.delete(f"{pods}/scheduler-x")
    await lab.wait_for(is_gone, "the Lease to go")
