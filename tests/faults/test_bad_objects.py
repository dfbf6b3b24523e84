"""Objects that the API server accepts, and that no sensible writer would make."""

import time

from coldaisle_cluster.resources import NodeTelemetry
from coldaisle_lab.cluster import objects
from tests.builders import locations, timestamp
from tests.faults.site import CONFIG_MAPS, FAVOURED, MODEL

ODD_ANNOTATIONS = [
    {"rack": "\U0001f525\x7f\u2028" * 33, "position": "1e308", "slot": "-1e308"},
    {"position": "nan", "slot": "inf", "redline-celsius": "hot"},
    {"position": "9" * 400, "rack": "\u202e\n" * 1000},
    {"zone": "../../a b"},
]
ODD_CPUS = ["0", "1e30", "1n", "9E"]


def odd_nodes():
    for place, annotations, cpus in zip(locations("wxyz"), ODD_ANNOTATIONS, ODD_CPUS, strict=True):
        node = objects.node(place) | {"spec": {"unschedulable": True}}
        node["metadata"]["annotations"] |= {f"coldaisle.dev/{k}": v for k, v in annotations.items()}
        node["status"]["capacity"] |= {"cpu": cpus, objects.GPU: "9E"}
        yield node


def odd_pods():
    for name, cpu in {"huge": "1e400", "large": "9E", "tiny": "1n"}.items():
        pod = objects.pod(name, nodeName="d")
        pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": cpu}}
        yield pod
    # 1.2 MB in etcd, and six times that in a watch's one line of JSON.
    wordy = objects.pod("wordy", nodeName="d")
    wordy["spec"]["containers"][0]["args"] = ["<" * 1_200_000]
    yield wordy


async def test_one_bad_object_never_stops_the_rest(site):
    lab, now = site.lab, timestamp(time.time())

    async def write(name, **status):
        await lab.api.patch(f"{NodeTelemetry.path(name)}/status", {"status": status})

    async def unreadable(kind, count):
        await site.shows(site.extender, "extender_unreadable_objects", count, resource=kind)
        await site.shows(site.operator, "unreadable_objects", count, resource=kind)

    await site.start()
    async with site.burst():
        await lab.create(*odd_nodes(), *odd_pods())
        await site.read(w=20, x=20, y=20, z=20)
        await write("w", observedAt=now, inletCelsius=1e308, powerWatts=-1e308, cpuUtilization=7)
        await write("x", observedAt="9999-12-31T23:59:59-23:59")
        await write("y", observedAt="0001-01-01T00:00:00+23:59")
        usage = {"metadata": {"name": "coldaisle-usage"}, "data": {"usage.json": "{"}}
        await lab.api.create(CONFIG_MAPS, usage)
        await unreadable("configmaps", 1)

        # A reading that turns malformed is unknown, and its old value bars nothing.
        await site.read(c=23)
        await site.zone_where(lambda status: status.hottest_node == "c")
        await write("c", observedAt="0000-01-01T00:00:00Z")
        await unreadable("nodetelemetries", 1)
        await site.zone_where(lambda status: status.hottest_node != "c")
        await site.shows(
            site.extender, "extender_predicted_hottest_inlet_celsius", 20, zone="default"
        )

        await lab.api.patch(
            f"{MODEL}/status", {"status": {"lastAttemptAt": "0000-01-01T00:00:00Z"}}
        )
        await unreadable("thermalmodels", 1)
        assert await site.place() == FAVOURED
        await site.publish(site.version)
        await site.read(c=20)
        await unreadable("thermalmodels", 0)
        await unreadable("nodetelemetries", 0)
        await site.is_well()

    for each in site.programs:
        each.process.kill()
        each.process.start()
    await site.is_well()
    await site.read(a=23)
    await site.zone_where(lambda status: status.hottest_node == "a")
