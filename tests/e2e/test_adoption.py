"""Shadow mode, opting in by namespace and learned demand, on the real control plane."""

import asyncio
import subprocess
from dataclasses import replace

import pytest
import yaml

from coldaisle_cluster.api.client import connect
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.process.heartbeat import read_roll
from coldaisle_cluster.state.usage import CONFIG_MAP, UsageTable
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE, Chart, apply, chart_folder, path_of
from coldaisle_lab.cluster.processes.containers import Containers
from coldaisle_lab.errors import LabError
from coldaisle_models.files.model_dir import write_model_dir
from tests.builders import bundle, locations
from tests.e2e.operator_support import wait_for_metric
from tests.e2e.test_extender import node_of, read, start

LABEL = "coldaisle.dev/scheduling"


async def test_shadow_mode_tells_what_it_would_have_chosen_and_changes_nothing(lab):
    await lab.configure({"shadow": True, "rebalancing": {"allowEviction": True}})
    await lab.add_nodes(locations("ab"))
    await read(lab, a=35, b=20)
    # The stock scheduler takes the emptier node, which is the one that Coldaisle would bar.
    await lab.create(objects.pod("resident", 5, nodeName="b"))
    extender, _ = await asyncio.gather(start(lab), lab.start_stock_scheduler())

    assert await node_of(lab, objects.pod("stock", 1, objects.STOCK)) == "a"
    assert await node_of(lab, objects.pod("opted-in", 1)) == "a"

    async def events():
        found = await lab.api.items(
            f"{objects.CORE}/events", fieldSelector="reason=ColdaisleShadow"
        )
        return len(found) == 2 and {e["involvedObject"]["name"]: e["message"] for e in found}

    messages = await lab.wait_for(events, "an Event for each pod")
    assert "W, and that node is too hot. Coldaisle would have chosen b, at" in messages["stock"]
    await wait_for_metric(lab, extender, "coldaisle_shadow_pods_total", 2, outcome="refused_node")

    evict = {"verb": "create", "resource": "pods", "subresource": "eviction"}
    async with connect(await lab.kubeconfig_of("operator")) as api:
        review = await api.create(
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            {"spec": {"resourceAttributes": evict}},
        )
    assert not review["status"]["allowed"]
    assert not (await read_roll(lab.api, NAMESPACE)).is_placing


async def test_an_extender_in_shadow_mode_bars_no_node_for_a_scheduler_that_asks(lab):
    await lab.add_nodes(locations("ab"))
    await read(lab, a=35, b=20)
    await lab.create(objects.pod("resident", 5, nodeName="b"))
    await start(lab, "--shadow")
    assert await node_of(lab, objects.pod("p")) == "a"


def test_opting_in_by_namespace_is_refused_where_the_cluster_cannot_do_it(programs):
    with pytest.raises(LabError, match="needs a cluster that serves MutatingAdmissionPolicy"):
        Chart.render(programs, {"namespaceOptIn": True})


@pytest.fixture
async def policy(lab):
    """As Helm renders it for this API server, for a release in the namespace `own`."""
    command = [lab.plane.programs / "helm", "template", "opt", chart_folder(), "--dry-run=server"]
    command += ["--namespace=own", "--set=namespaceOptIn=true", "-s", "templates/adoption.yaml"]
    command.append(f"--kubeconfig={lab.plane.kubeconfig}")
    helm = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    assert helm.returncode == 0, helm.stderr
    items = list(yaml.safe_load_all(helm.stdout))
    await lab.create(*items)
    yield
    for item in items:
        await lab.api.delete(path_of(item))


async def test_a_namespace_label_opts_in_the_pods_that_have_a_choice(lab, policy):
    for name in ("team", "own", "kube-system", "other"):
        metadata = {"name": name, "labels": {} if name == "other" else {LABEL: "enabled"}}
        await apply(lab.api, {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
        await lab.wait_for(lambda path=account: lab.find(path), account)

    async def scheduler_of(namespace="team", metadata=None, scheduler="", **spec):
        pod = objects.pod("p", scheduler=scheduler, **spec)
        pod["metadata"] |= {"namespace": namespace, **(metadata or {})}
        admitted = await lab.api.create(f"/api/v1/namespaces/{namespace}/pods", pod)
        await lab.api.delete(path_of(pod), gracePeriodSeconds=0)
        return admitted["spec"]["schedulerName"]

    async def is_opted_in():
        return await scheduler_of() == objects.COLDAISLE

    await lab.wait_for(is_opted_in, "the policy to take effect", 30)
    daemon = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d"}
    mirror = {"annotations": {"kubernetes.io/config.mirror": "x"}}
    left_alone = {
        "no label": await scheduler_of("other"),
        "Coldaisle's own": await scheduler_of("own"),
        "kube-system": await scheduler_of("kube-system"),
        "has a node": await scheduler_of(nodeName="a"),
        "mirror": await scheduler_of(metadata=mirror, nodeName="a"),
        "opts out": await scheduler_of(metadata={"labels": {LABEL: "disabled"}}),
    }
    assert left_alone == dict.fromkeys(left_alone, objects.STOCK)
    assert await scheduler_of(scheduler="volcano") == "volcano"
    pod = objects.pod("daemon", scheduler="")
    pod["metadata"] |= {"namespace": "team", "ownerReferences": [daemon]}
    # The garbage collector deletes this one, as its owner does not exist.
    admitted = await lab.api.create("/api/v1/namespaces/team/pods", pod)
    assert admitted["spec"]["schedulerName"] == objects.STOCK


async def test_a_new_revision_is_placed_by_what_the_old_one_used(lab, tmp_path):
    a, b = locations("ab")
    places = a.model_copy(update={"gpus": 4}), b.model_copy(update={"gpus": 4})
    await lab.add_nodes(places)
    write_model_dir(tmp_path / "model", [bundle(places, busy_watts={"a": 100})])
    await read(lab, a=20, b=20)
    extender = await start(lab, f"--model={tmp_path / 'model'}")

    def revision(image):
        deployment = objects.deployment("web", 1, cores=0)
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        container |= {"image": image, "resources": {"limits": {objects.GPU: "2"}}}
        return deployment

    def truth(pod):
        return replace(PodInfo.of(pod, 0).demand, busy_cores=6, busy_gpus=0.5)

    lab.kubelets.backdate_seconds = 9000
    await lab.create(revision("old"))
    await lab.wait_for(lab.kubelets.busy_cores, "the first revision to run")
    # Only an extender that did not see the pod start believes that it is so old.
    await extender.process.stop()
    extender = await lab.start_extender(f"--model={tmp_path / 'model'}")
    await Containers(lab.kubelets, truth).export(await lab.start_prometheus())
    await lab.start_operator("--usage-interval-seconds=0.1")
    await wait_for_metric(lab, extender, "coldaisle_extender_learned_workloads", 1)

    stored = await lab.api.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/{CONFIG_MAP}")
    use = UsageTable.model_validate_json(stored["data"]["usage.json"]).workloads
    assert use["default/Deployment/web"][:2] == pytest.approx((6, 0.25), rel=0.02)

    # By its requests, the pod would join the resident on the cheaper node.
    await lab.delete_workloads()
    await read(lab, a=20, b=20)
    with lab.kubelets.paused():
        await lab.create(objects.pod("resident", 5, nodeName="a"))
        await wait_for_metric(lab, extender, "coldaisle_extender_ledger_entries", 2)
        await lab.create(revision("new"))
        bindings = await lab.wait_until_bound(2)
    assert sorted(bindings.values()) == ["a", "b"]
