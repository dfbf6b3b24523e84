"""The extender behind the chart's real kube-scheduler."""

import asyncio
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import aiohttp
import pytest

from coldaisle_cluster.bundles.store import store_bundle
from coldaisle_cluster.process.heartbeat import Role, read_roll
from coldaisle_cluster.resources import CoolingZone, Metadata, ThermalModel, ThermalModelStatus
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE, apply
from coldaisle_models.files.model_dir import write_model_dir
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy
from tests.builders import bundle, locations
from tests.e2e.operator_support import wait_for_metric

PLACES = locations("abcd")


def favouring(node):
    return bundle(PLACES, busy_watts={node: 200})


async def read(lab, **inlets):
    now = time.time()
    await lab.write_telemetry(
        {node: Reading(now, inlet, cpu_utilization=0.0) for node, inlet in inlets.items()}
    )


async def publish(lab, *bundles):
    """The first is current. Returns their versions."""
    versions = [await store_bundle(lab.api, NAMESPACE, each, datetime.now(UTC)) for each in bundles]
    status = ThermalModelStatus(current=versions[0], earlier=versions[1:])
    item = ThermalModel(metadata=Metadata(name="default"), status=status).to_object()
    await apply(lab.api, item)
    await lab.api.patch(f"{ThermalModel.path('default')}/status", {"status": item["status"]})
    return [each.version for each in versions]


async def wait_for_model(lab, extender, version):
    name = "coldaisle_extender_model_info"
    await wait_for_metric(lab, extender, name, 1, zone="default", version=version)


async def node_of(lab, pod):
    await lab.create(pod)
    name = pod["metadata"]["name"]
    return await lab.wait_for(lambda: lab.bindings().get(name), f"{name} to be bound")


@pytest.fixture
async def hall(lab):
    await lab.add_nodes(PLACES)
    await read(lab, a=20, b=20, c=20, d=20)
    return lab


async def start(lab, *extender_args):
    extender, _ = await asyncio.gather(lab.start_extender(*extender_args), lab.start_scheduler())
    return extender


async def test_models_change_without_a_restart_and_a_bad_one_leaves_the_last_good(hall):
    await read(hall, d=17)
    extender = await start(hall)
    assert await node_of(hall, objects.pod("by-inlet", 0.1)) == "d"

    (first,) = await publish(hall, favouring("b"))
    await wait_for_model(hall, extender, first)
    assert await node_of(hall, objects.pod("by-first")) == "b"

    second, _ = await publish(hall, favouring("c"), favouring("b"))
    await wait_for_model(hall, extender, second)
    assert await node_of(hall, objects.pod("by-second")) == "c"

    good = favouring("a")
    truncated = replace(good, graphs={**good.graphs, "inlet": good.graphs["inlet"][:60]})
    await publish(hall, truncated, favouring("c"), favouring("b"))
    failures = "coldaisle_extender_model_load_failures_total"
    await wait_for_metric(hall, extender, failures, 1, zone="default")
    assert await node_of(hall, objects.pod("by-last-good")) == "c"

    await extender.process.stop()
    extender = await hall.start_extender()
    assert await node_of(hall, objects.pod("after-restart")) == "c"

    await hall.api.patch(ThermalModel.path("default"), {"spec": {"pinnedVersion": first}})
    await wait_for_model(hall, extender, first)
    assert await node_of(hall, objects.pod("by-pinned")) == "b"


async def test_a_burst_fills_the_best_nodes_to_the_ceiling_counting_other_schedulers(
    hall, tmp_path
):
    write_model_dir(tmp_path / "m", [bundle(PLACES, busy_watts={"a": 100, "b": 200, "c": 300})])
    await hall.create(objects.pod("foreign", 4, objects.STOCK, nodeName="a"))
    extender = await start(hall, f"--model={tmp_path / 'm'}")
    await hall.create(*(objects.pod(f"p{n}", 0.5) for n in range(32)))
    assert Counter((await hall.wait_until_bound(33)).values()) == {"a": 11, "b": 18, "c": 4}

    await hall.wait_for(lambda: sum(hall.kubelets.busy_cores().values()) == 20, "every pod to run")
    await hall.delete_workloads()
    await wait_for_metric(hall, extender, "coldaisle_extender_ledger_entries", 2 * 33)
    assert await node_of(hall, objects.pod("after-they-left", 8)) == "a"


async def test_the_users_wishes_win_and_workloads_spread(hall):
    await publish(hall, favouring("b"))
    await start(hall)

    on_d = {
        "matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["d"]}]
    }
    preference = [{"weight": 1, "preference": on_d}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preference}}
    assert await node_of(hall, objects.pod("prefers-d", 0.1, affinity=affinity)) == "d"

    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"app": "spread"}},
    }
    waiving = objects.deployment("waiving", 24, 0.1)
    waiving["spec"]["template"]["metadata"]["annotations"] = {"coldaisle.dev/spread": "false"}
    await hall.create(
        objects.deployment("small", 4, 0.1),
        objects.deployment("large", 24, 0.1),
        waiving,
        objects.deployment("spread", 24, 0.1, topologySpreadConstraints=[spread]),
    )
    bound = await hall.wait_until_bound(77)

    def per_node(workload):
        return Counter(node for pod, node in bound.items() if pod.startswith(workload))

    assert per_node("small") == dict.fromkeys("abcd", 1)
    assert per_node("large") == dict.fromkeys("abcd", 6)
    assert per_node("waiving") == {"b": 24}
    assert per_node("spread") == dict.fromkeys("abcd", 6)


async def test_a_hot_hall_takes_pods_unless_strict_and_then_wakes_them_when_it_cools(hall):
    await read(hall, a=33, b=31, c=29, d=32)
    await start(hall)
    assert await node_of(hall, objects.pod("least-bad")) == "c"

    zone = CoolingZone(metadata=Metadata(name="default"), spec=ZonePolicy(strict=True))
    await hall.create(zone.to_object())

    async def is_strict():
        body = {"Pod": objects.pod("probe", 0), "NodeNames": list("abcd")}
        async with aiohttp.request("POST", f"{hall.extender_url}/filter", json=body) as reply:
            return (await reply.json())["NodeNames"] == []

    await hall.wait_for(is_strict, "strict mode")
    await hall.create(objects.pod("waits"))
    message = await hall.wait_for(lambda: hall.refusals().get("waits"), "the refusal")
    assert "4 node(s) were too hot" in message

    # Left alone, the scheduler would not try again for five minutes, far beyond this wait.
    await read(hall, b=20)
    assert (await hall.wait_until_bound(2))["waits"] == "b"


async def test_without_the_extender_pods_still_bind_evenly_and_its_heartbeat_is_gone(hall):
    extender = await start(hall)

    async def ready_extenders():
        return (await read_roll(hall.api, NAMESPACE)).count(Role.SERVING)

    await hall.wait_for(ready_extenders, "the heartbeat")
    await extender.process.stop()
    assert await ready_extenders() == 0
    await hall.create(*(objects.pod(f"p{n}") for n in range(8)))
    assert Counter((await hall.wait_until_bound(8)).values()) == dict.fromkeys("abcd", 2)


async def test_the_health_address_does_not_answer_for_the_scheduler(hall):
    extender = await hall.start_extender()
    async with aiohttp.request("POST", f"{extender.health_url}/filter", json={}) as reply:
        assert reply.status == 404
