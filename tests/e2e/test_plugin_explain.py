"""`map`, `explain` and `kubectl get`, through the real kubectl."""

import asyncio
import json
import signal
import time

import pytest
import yaml

from coldaisle.plugin.namespace import USUAL_NAMESPACE, release_namespace
from coldaisle_cluster.process.heartbeat import Verdict, publish_verdict
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_cluster.resources.decisions import EVENT_REASON, RECORD_ANNOTATION
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE, apply
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy
from tests.builders import bundle, locations
from tests.e2e.plugin_support import kubectl, plugin, start_plugin
from tests.e2e.test_extender import publish, read

PLACES = locations("abcd")
EVENTS = f"/api/v1/namespaces/{NAMESPACE}/events"


@pytest.fixture
async def hall(lab):
    await lab.add_nodes(PLACES)
    await read(lab, a=20, b=20, c=20, d=26)
    return lab


def said(result):
    return " ".join(result.stdout.split())


async def as_user(lab, folder, name, cluster_wide=(), in_namespace=(), at_home=()):
    """A kubeconfig that may read only those resources."""
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1"}
    namespaced = {"name": name, "namespace": objects.WORKLOAD_NAMESPACE}
    await apply(lab.api, {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": namespaced})
    for kind, metadata, resources in (
        ("ClusterRole", {"name": name}, cluster_wide),
        ("Role", namespaced, in_namespace),
        ("Role", {"name": name, "namespace": NAMESPACE}, at_home),
    ):
        rule = {"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list", "watch"]}
        role = {"kind": kind, "metadata": metadata, "rules": [rule] if resources else []}
        binding = {
            "kind": f"{kind}Binding",
            "metadata": metadata,
            "roleRef": {"kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", **namespaced}],
        }
        await apply(lab.api, rbac | role)
        await apply(lab.api, rbac | binding)
    token = await lab.api.create(f"{objects.CORE}/serviceaccounts/{name}/token", {"spec": {}})
    (folder / name).write_text(lab.plane.kubeconfig_for(token["status"]["token"]))
    return folder / name


async def test_a_pod_is_explained_as_decided_then_as_it_would_be_now(hall, tmp_path):
    physics = {"busy_watts": {"b": 200}, "heats": {("a", "d"): 3}, "idle_rise": {"d": 6}}
    await publish(hall, bundle(PLACES, **physics))
    tenant = await as_user(hall, tmp_path, "tenant", in_namespace=["pods", "events"])
    auditor = await as_user(hall, tmp_path, "auditor", in_namespace=["pods"], at_home=["events"])
    await asyncio.gather(hall.start_extender(), hall.start_scheduler())
    await hall.create(objects.pod("web", 5))

    async def posted():
        return await hall.api.items(EVENTS, fieldSelector=f"reason={EVENT_REASON}")

    (event,) = await hall.wait_for(posted, "the decision's Event")
    assert "b ranks first of 3 nodes" in event["message"]
    assert not await hall.api.items(
        f"{objects.CORE}/events", fieldSelector="source=coldaisle-extender"
    )

    await read(hall, b=30)
    made, now = await asyncio.gather(
        plugin(hall, "explain", "web", kubeconfig=auditor),
        plugin(hall, "-o=json", "explain", "pod", "web", "--now"),
    )
    assert (made.returncode, made.stderr) == (0, "")
    assert "Decision: as made at" in said(made)
    assert "There the pod adds a predicted 100.0 W in the server" in said(made)
    assert "a the pod would add 1.50 K to the inlet of d, and put it 0.50 K over" in said(made)
    again = json.loads(now.stdout)
    assert (now.returncode, again["kind"], again["shows"]) == (
        3,
        "PodExplanation",
        "AsItWouldBeNow",
    )
    assert again["placement"]["actual"]["redline"]["cause"] == "OwnInletHot"

    newer = {"metadata": {"annotations": {RECORD_ANNOTATION: '{"formatVersion": 2}'}}}
    await hall.api.patch(f"{EVENTS}/{event['metadata']['name']}", newer)
    fallen_back, refused, node = await asyncio.gather(
        plugin(hall, "explain", "pod/web"),
        plugin(hall, "explain", "web", kubeconfig=tenant),
        plugin(hall, "explain", "d"),
    )
    assert "Decision: as it would be now" in said(fallen_back)
    assert "newer than this plugin" in fallen_back.stderr
    assert refused.returncode == 1
    assert refused.stderr == (
        f"error: you may not list events in namespace {NAMESPACE}, "
        "and you may not list nodes across the cluster\n"
    )
    assert "heated by load on NODE RACK NOW AT FULL LOAD a a +0.00 K +3.00 K" in said(node)


async def test_names_namespaces_pending_pods_and_missing_rights(hall, tmp_path):
    only_c = {"kubernetes.io/hostname": "c"}
    await hall.create(
        objects.pod("a", 1, objects.STOCK, nodeSelector=only_c), objects.pod("huge", 11)
    )
    viewer = await as_user(hall, tmp_path, "viewer", cluster_wide=["nodes", "nodetelemetries"])
    config = yaml.safe_load(hall.plane.kubeconfig.read_text())
    elsewhere = {"cluster": "lab", "user": "lab", "namespace": "shop"}
    config["contexts"].append({"name": "other", "context": elsewhere})
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    other = ("--kubeconfig", tmp_path / "config", "--context", "other")

    both, absent, pending, huge, partial = await asyncio.gather(
        plugin(hall, "explain", "a"),
        plugin(hall, *other, "explain", "huge"),
        plugin(hall, "-n", "default", "explain", "pod/a", *other),
        plugin(hall, "explain", "huge"),
        plugin(hall, "explain", "node/a", "-oyaml", kubeconfig=viewer),
    )
    assert (both.returncode, absent.returncode) == (1, 1)
    assert "say pod/a or node/a" in both.stderr
    assert "no such pod in namespace shop" in absent.stderr
    assert pending.returncode == 0
    assert "Node: none yet Scheduler: default-scheduler" in said(pending)
    assert "c is the only node on offer" in said(pending)
    assert (huge.returncode, "No node has room" in said(huge)) == (3, True)
    report = yaml.safe_load(partial.stdout)
    assert (partial.returncode, report["reading"]["inletCelsius"]) == (4, 20)
    lost = "you may not list coolingzones across the cluster, so the default limits are assumed"
    assert lost in report["warnings"]
    assert lost in partial.stderr


async def test_the_map_follows_the_cluster_until_interrupted(hall):
    zone = CoolingZone(metadata=Metadata(name="default"), spec=ZonePolicy(redline_celsius=30))
    await hall.create(zone.to_object())
    await hall.write_telemetry({"c": Reading(time.time() - 3600, 20)})
    watching = await start_plugin(hall, "map", "--watch")
    try:
        async with asyncio.timeout(120):
            first = (await watching.stdout.readuntil(b"?? stale")).decode()
            await read(hall, a=31)
            await watching.stdout.readuntil(b"Over the redline: a (+1.0 K)")
    finally:
        watching.send_signal(signal.SIGINT)
        _, errors = await watching.communicate()
    assert "Headroom: 2.0 K, with a 30 °C redline" in first
    assert "\x1b" not in first
    assert (watching.returncode, errors) == (130, b"")

    hot, unknown, tables = await asyncio.gather(
        plugin(hall, "map", "-n", "ignored", "--zone", "default", "-o", "json"),
        plugin(hall, "map", "--zone", "attic"),
        kubectl(hall, "get", "coldaisle"),
    )
    assert (hot.returncode, json.loads(hot.stdout)["zones"][0]["headroomKelvin"]) == (3, -3)
    assert unknown.stderr == "error: no node is in zone 'attic'. Zones: default\n"
    assert "NODES REDLINE HOTTEST AT SUPPLY ADVISED WATTS INCIDENT AGE" in said(tables)
    assert "nodetelemetry.coldaisle.dev/a 31 0 " in said(tables)


async def test_a_map_that_knows_nothing_does_not_say_that_all_is_well(lab, tmp_path):
    await lab.add_nodes(PLACES)
    (tmp_path / "expired").write_text(lab.plane.kubeconfig_for("expired"))
    blind, refused = await asyncio.gather(
        plugin(lab, "map"), plugin(lab, "map", kubeconfig=tmp_path / "expired")
    )
    assert (blind.returncode, refused.returncode) == (4, 1)
    assert "no inlet has a fresh reading" in blind.stderr
    assert refused.stderr.endswith("does not accept your credentials\n")


async def test_coldaisles_namespace_is_found_by_its_models_or_else_its_heartbeats(lab):
    assert await release_namespace(lab.api) == USUAL_NAMESPACE
    await publish_verdict(lab.api, objects.WORKLOAD_NAMESPACE, Verdict())
    try:
        assert await release_namespace(lab.api) == objects.WORKLOAD_NAMESPACE
        await publish(lab, bundle(PLACES))
        assert await release_namespace(lab.api) == NAMESPACE
    finally:
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{objects.WORKLOAD_NAMESPACE}/leases"
        await lab.api.delete(leases)


async def test_kubectl_get_takes_short_names_and_shows_conditions(lab):
    await publish(lab, bundle(PLACES))
    ready = {"type": "Ready", "status": "True", "reason": "Published"}
    status = {"conditions": [ready | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
    await lab.api.patch(
        "/apis/coldaisle.dev/v1alpha1/thermalmodels/default/status", {"status": status}
    )
    wide = await kubectl(lab, "get", "cz,ntel,tmodel", "-o", "wide")
    assert "READY VERSION PINNED DRIFTED OUTCOME INLET POWER POLICY TRAINED" in said(wide)
    assert wide.stdout.splitlines()[1].split()[1] == "True"
