"""A release's whole life, with the commands of docs/install.md, on a cluster that never had one."""

import json
import shutil
from datetime import UTC, datetime

import pytest
import yaml

from coldaisle_cluster.api.client import connect
from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.bundles.store import fetch_bundle, store_bundle
from coldaisle_cluster.resources import CoolingUnit, CoolingZone, Metadata, ThermalModel
from coldaisle_cluster.resources.helm_holds import COOLING_HOLD, POWER_HOLD
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE, Chart, chart_folder, path_of
from coldaisle_lab.cluster.lab import open_control_plane, open_lab
from coldaisle_lab.cluster.processes.components import Components
from coldaisle_lab.cooling.modbus import ModbusEmulator
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_lab.power.machine import Machine
from tests.builders import bundle, locations
from tests.chart.support import ROOT, Shell
from tests.e2e.cooling_support import unit_object
from tests.e2e.node_power.site import SWITCHING, open_site

PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
RELEASE = f"coldaisle --namespace {NAMESPACE}"
UPGRADE_CRDS = (
    "helm show crds charts/coldaisle | kubectl apply --server-side --force-conflicts -f -"
)


@pytest.fixture
async def cluster(programs):
    """Of its own, as other tests need the CRDs to stay."""
    async with open_control_plane() as plane, connect(plane.kubeconfig) as api:
        await Shell(plane)(f"""
            kubectl delete customresourcedefinitions --all
            kubectl label namespace {NAMESPACE} pod-security.kubernetes.io/enforce=restricted
        """)
        yield Components(plane, plane.workspace, api)


@pytest.fixture
def older_chart(tmp_path):
    """One whose zones have no field `strict` yet."""
    folder = shutil.copytree(chart_folder(), tmp_path / "older")
    file = folder / "crds/coolingzones.yaml"
    definition = yaml.safe_load(file.read_text())
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    del schema["properties"]["spec"]["properties"]["strict"]
    file.write_text(yaml.safe_dump(definition))
    return folder


async def test_a_release_installs_upgrades_and_leaves_what_is_the_users(cluster, older_chart):
    api, shell, wait_for = cluster.api, Shell(cluster.plane), cluster.workspace.wait_for

    async def installed():
        manifest = yaml.safe_load_all(await shell(f"helm get manifest {RELEASE}"))
        return Chart([item for item in manifest if item])

    async def bound_pods(component, count):
        pods = await api.items(PODS, labelSelector=f"app.kubernetes.io/component={component}")
        specs = [pod["spec"] for pod in pods if "nodeName" in pod["spec"]]
        return len(specs) == count and specs

    async def zone(name):
        return CoolingZone.model_validate(await api.get(CoolingZone.path(name)))

    async def has_status():
        return (await zone("default")).status.nodes == 2

    # The larger node would take both replicas if nothing spread them.
    places = locations("ab")
    for place, cpus in zip(places, (1, 64), strict=True):
        await api.create(objects.NODES, objects.node(place.model_copy(update={"cpus": cpus})))
    notes = await shell(
        f"helm install {RELEASE} {older_chart} --set networkPolicy.enabled=true "
        "--set zones.default.redlineCelsius=25,zones.default.marginKelvin=1,zones.old.paused=true"
    )
    assert "schedulerName: coldaisle" in notes
    cluster.chart = await installed()
    await cluster.start_stock_scheduler()
    replicas = await wait_for(lambda: bound_pods("scheduler", 2), "both replicas to be bound")
    assert {(spec["nodeName"], spec["priority"]) for spec in replicas} == {
        ("a", 1_000_000_000),
        ("b", 1_000_000_000),
    }
    assert await api.items(PODS, labelSelector="app.kubernetes.io/component=operator")
    budget = await api.get(path_of(cluster.chart.find("PodDisruptionBudget", "scheduler")))
    selector = ",".join(map("=".join, budget["spec"]["selector"]["matchLabels"].items()))
    assert len(await api.items(PODS, labelSelector=selector)) == 2

    await api.create(CoolingZone.path(), CoolingZone(metadata=Metadata(name="own")).to_object())
    operator = await cluster.start_operator()
    await wait_for(has_status, "the zone's status")
    operator.process.kill()
    version = await store_bundle(api, NAMESPACE, bundle(places), datetime.now(UTC))
    await shell("""kubectl patch coolingzone default --type=merge -p '{"spec":{"paused":true}}'""")
    before = await zone("default")

    upgrade = (
        f"helm upgrade {RELEASE} charts/coldaisle --set image.tag=new "
        "--set zones.default.redlineCelsius=24,zones.default.strict=true"
    )
    assert "strict" in (await shell.attempt(upgrade)).stderr
    assert UPGRADE_CRDS in (ROOT / "docs/install.md").read_text()
    await shell(UPGRADE_CRDS)

    async def upgraded():
        return (await shell.attempt(upgrade)).returncode == 0

    await wait_for(upgraded, "the API server to serve the new field")
    after = await zone("default")
    assert (after.metadata.uid, after.status) == (before.metadata.uid, before.status)
    assert after.spec == type(after.spec)(redline_celsius=24, strict=True, paused=True)
    assert (
        await api.items(f"/apis/networking.k8s.io/v1/namespaces/{NAMESPACE}/networkpolicies") == []
    )

    release = await installed()
    await shell(f"helm uninstall {RELEASE}")
    kinds = ",".join({item["kind"] for item in release.objects})
    left = f"kubectl get {kinds} -A -l app.kubernetes.io/instance=coldaisle -o name"
    assert sorted((await shell(left)).split()) == [
        "coolingzone.coldaisle.dev/default",
        "coolingzone.coldaisle.dev/old",
        "persistentvolumeclaim/coldaisle-history",
    ]
    assert (await zone("default")).status == before.status
    assert await zone("own")
    assert await api.get(ThermalModel.path("default"))
    assert await fetch_bundle(api, version)
    everything = "kubectl get coldaisle,nodes,crds,pods,configmaps,leases -A -o json"
    items = json.loads(await shell(everything))["items"]
    assert [item["metadata"]["name"] for item in items if item["metadata"].get("finalizers")] == []

    await shell(f"helm install {RELEASE} charts/coldaisle --set zones.default.redlineCelsius=24")
    assert (await zone("default")).metadata.uid == before.metadata.uid


async def test_an_uninstall_is_held_until_the_operator_has_restored_its_cooling_units(cluster):
    api, shell, wait_for = cluster.api, Shell(cluster.plane), cluster.workspace.wait_for
    await shell(f"helm install {RELEASE} charts/coldaisle")
    manifest = yaml.safe_load_all(await shell(f"helm get manifest {RELEASE}"))
    cluster.chart = Chart([item for item in manifest if item])
    emulator = ModbusEmulator(SimulatedUnit(), 0.1)
    unit = emulator.unit
    unit.set_point_celsius, unit.refuses_writes = 20, True
    await emulator.start()
    try:
        await api.create(
            CoolingUnit.path(), unit_object("crah", emulator.spec("default", "Control"))
        )
        raised = {"firstCelsius": 18, "heldCelsius": 20, "owesRestore": True}
        await api.patch(f"{CoolingUnit.path('crah')}/status", {"status": {"memory": raised}})
        await cluster.start_operator("--unit-interval-seconds=0.5")

        async def is_held():
            return COOLING_HOLD.name in await shell(
                f"kubectl get configmaps -n {NAMESPACE} -o name"
            )

        async def is_released():
            return (await api.get(CoolingUnit.path("crah")))["spec"]["mode"] == "Observe"

        async def is_let_go():
            return not await is_held()

        await wait_for(is_held, "the operator to hold an uninstall")
        early = await shell.attempt(f"helm uninstall {RELEASE}")
        assert "cooling-units-are-being-restored" in early.stderr
        await wait_for(is_released, "the unit to leave Control")
        unit.refuses_writes = False
        await wait_for(is_let_go, "the operator to let the uninstall go on")
        await shell(f"helm uninstall {RELEASE}")
    finally:
        await emulator.close()

    assert unit.set_point_celsius == 18
    assert not CoolingUnit.model_validate(await api.get(CoolingUnit.path("crah"))).is_held
    assert not await is_held()


async def test_an_upgrade_that_takes_the_right_to_switch_is_held_until_the_nodes_are_back(programs):
    async with open_control_plane() as plane, open_lab(plane) as lab:
        shell = Shell(plane)
        await lab.configure(SWITCHING)
        # The lab's operator has rights of its own, so the release needs none of its objects.
        folder = shutil.copytree(chart_folder(), plane.workspace.folder / "hooks-only")
        for template in (folder / "templates").iterdir():
            if template.name != "hooks.yaml" and template.suffix != ".tpl":
                template.unlink()
        upgrade = f"helm upgrade {RELEASE} {folder} --set power.allowSwitching"

        async def is_held():
            hold = await lab.find(config_map_path(NAMESPACE, POWER_HOLD.name))
            return hold and "finalizers" in hold["metadata"]

        async def is_let_go():
            return not await is_held()

        async with open_site(lab, [Machine("a", "ipmi")]) as site:
            await shell(f"helm install {RELEASE} {folder} --set power.allowSwitching=true")
            await lab.create(site.machines.node_power("a"))
            await site.add_zones("a")
            await lab.start_operator()
            await site.until("a", "Stopped")
            await lab.wait_for(is_held, "the operator to hold upgrades")
            await shell(f"{upgrade}=true")
            assert not site.machines["a"].is_on

            assert (
                "stopped-nodes-are-being-started"
                in (await shell.attempt(f"{upgrade}=false")).stderr
            )
            await site.until_back("a")
            await lab.wait_for(is_let_go, "the operator to let the upgrade go on")
            await shell(f"{upgrade}=false")
            await shell(f"{upgrade}=true")
