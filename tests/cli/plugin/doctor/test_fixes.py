"""Each fault is made on the real control plane, and goes when its fix is pasted into a shell."""

import time

import pytest
import yaml

from coldaisle.plugin.doctor.diagnosis import BEFORE_UNINSTALL
from coldaisle.plugin.doctor.findings import ERROR, NOTE
from coldaisle_cluster.chart import chart_folder
from coldaisle_cluster.resources import CoolingZone, Metadata, NodeTelemetry
from coldaisle_lab.cluster import objects
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from tests.builders import locations
from tests.e2e.plugin_support import plugin

RELEASE, NAMESPACE = "heat", "platform"
PREFIX = f"{RELEASE}-coldaisle"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


@pytest.fixture
async def release(doctor):
    flags = "--set=scheduler.image.tag=v1.30.2", "--set=operator.history.persistent=false"
    async with doctor.installed(RELEASE, NAMESPACE, *flags):
        yield


async def create_zone(lab, name, **spec):
    await lab.create(CoolingZone(metadata=Metadata(name=name)).to_object() | {"spec": spec})


async def test_a_release_under_any_name_is_found_and_mended(lab, doctor, release):
    async def edit_configuration(change):
        path = f"/api/v1/namespaces/{NAMESPACE}/configmaps/{PREFIX}-scheduler"
        configuration = yaml.safe_load((await lab.api.get(path))["data"]["config.yaml"])
        edited = yaml.safe_dump(configuration | change)
        await lab.api.patch(path, {"data": {"config.yaml": edited}})

    await lab.add_nodes(locations("a"))
    assert (await doctor.findings()).keys().isdisjoint({"RightMissing", "NotWiredIn"})
    assert "v1.30.2" in (await doctor.fix("VersionSkew")).message

    await edit_configuration({"extenders": []})
    await doctor.fix("NotWiredIn")

    await lab.api.patch(f"{RBAC}/namespaces/{NAMESPACE}/roles/{PREFIX}-operator", {"rules": []})
    await lab.api.delete(f"{RBAC}/clusterrolebindings/{PREFIX}-kube-scheduler")
    await doctor.shows("RightMissing")
    assert {
        f"operator: create configmaps in {NAMESPACE}",
        "scheduler: create pods/binding",
    } <= set((await doctor.fix("RightMissing")).objects)

    await create_zone(lab, "default", rebalancing={"mode": "Evict"})
    await doctor.fix("EvictionNotPermitted")

    await doctor.kubectl("label", "namespace", "kube-public", "coldaisle.dev/scheduling=true")
    try:
        await doctor.fix("UnknownLabelValue")
        await doctor.fix("LabelWithoutPolicy")
    finally:
        await doctor.kubectl("label", "namespace", "kube-public", "coldaisle.dev/scheduling-")

    upgrade = ("upgrade", RELEASE, str(chart_folder()), "-n", NAMESPACE, "--reuse-values")
    await doctor.paste(doctor.shell.helm(*upgrade, "--set=shadow=true"))
    assert (await doctor.findings()).keys().isdisjoint({"RightMissing", "NotWiredIn"})
    await doctor.fix("ShadowMode")

    operator = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{PREFIX}-operator"
    await lab.api.patch(operator, {"spec": {"replicas": 0}})
    down = await doctor.shows("OperatorDown")
    await doctor.paste(
        *down.commands, *(await doctor.shows("NoReading")).commands, URL="http://p/a,b"
    )
    spec = (await lab.api.get(operator))["spec"]
    assert "scaled to zero" in down.message
    assert spec["replicas"] == 1
    assert "--prometheus-url=http://p/a,b" in spec["template"]["spec"]["containers"][0]["args"]


async def test_crds_that_are_missing_or_old_are_put_right(lab, doctor):
    assert (await doctor.findings()).keys().isdisjoint({"CrdMissing", "CrdOutdated"})
    zones = f"{CRDS}/coolingzones.coldaisle.dev"
    versions = (await lab.api.get(zones))["spec"]["versions"]
    del versions[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["paused"]
    try:
        await lab.api.patch(zones, {"spec": {"versions": versions}})
        assert (await doctor.fix("CrdOutdated")).objects == ["coolingzones lacks .spec.paused"]

        await lab.api.delete(f"{CRDS}/thermalmodels.coldaisle.dev")
        assert (await doctor.fix("CrdMissing")).objects == ["thermalmodels.coldaisle.dev"]
    finally:
        folder = str(chart_folder() / "crds")
        await doctor.kubectl("apply", "--server-side", "--force-conflicts", "-f", folder)


async def test_mistakes_in_annotations_and_zones_are_put_right(lab, doctor):
    async def annotate(node, **values):
        annotations = {f"coldaisle.dev/{key}": value for key, value in values.items()}
        await lab.api.patch(f"{objects.NODES}/{node}", {"metadata": {"annotations": annotations}})

    awkward = "a 1'; touch pwned $(touch pwned)"
    await lab.add_nodes(Location(node=name) for name in "abc")
    await annotate("a", rak=awkward, slot="top", zone="Hall B")
    await doctor.kubectl("label", "node", "b", "coldaisle.dev/rack=b1")
    await lab.write_telemetry({"a": Reading(time.time() - 3600, 20), "b": Reading(time.time(), 20)})

    found = await doctor.findings()
    assert [found[each].objects for each in ("NoRack", "StaleReading", "NoReading")] == [
        ["a", "b", "c"],
        ["a"],
        ["c"],
    ]
    for reason in ("MisspelledAnnotation", "LabelForAnnotation", "IgnoredAnnotation"):
        await doctor.fix(reason)
    await doctor.fix("InvalidZoneName")
    await doctor.fix("NoRack", RACK="c1")
    assert (await lab.api.get(f"{objects.NODES}/a"))["metadata"]["annotations"] == {
        "coldaisle.dev/rack": awkward,
        "coldaisle.dev/zone": "hall-b",
    }

    await lab.add_nodes(Location(node=name) for name in "de")
    await doctor.fix("NoRack", EDITOR="sed -i s/^[de],default,,/&d1/")

    await create_zone(lab, "annex", paused=True, rackPowerCapsWatts={"c1": 900, "C'2": 900})
    await doctor.fix("ZoneWithoutNodes", NODE="c")
    await doctor.fix("Paused")
    assert (await doctor.fix("CapWithoutRack")).objects == ["C'2"]
    assert (await doctor.fix("NoCoolingZone")).objects == ["default", "hall-b"]


async def test_a_malformed_reading_is_named_and_spoils_no_other(lab, doctor):
    await lab.add_nodes(locations("ab"))
    await lab.write_telemetry(dict.fromkeys("ab", Reading(time.time(), 20)))
    year_zero = {"status": {"observedAt": "0000-01-01T00:00:00Z"}}
    await lab.api.patch(f"{NodeTelemetry.path('b')}/status", year_zero)

    found = await doctor.findings()
    assert found["MalformedObject"].objects[0].startswith("nodetelemetries/b: observedAt")
    assert found["NoReading"].objects == ["b"]
    drawn = await plugin(lab, "map")
    assert drawn.returncode == 4
    assert drawn.stderr == "warning: nodetelemetries/b is malformed, so it is left out\n"
    assert "20.0 °C at a" in drawn.stdout


async def test_a_fix_to_a_zone_goes_through_the_chart_and_outlasts_upgrades(lab, doctor, release):
    async def upgrade(*flags):
        words = ("upgrade", RELEASE, str(chart_folder()), "-n", NAMESPACE, "--reuse-values")
        await doctor.paste(doctor.shell.helm(*words, *flags))

    await lab.add_nodes([*locations("a"), Location(node="b", zone="hall.b")])
    assert (await doctor.fix("NoCoolingZone")).objects == ["default", "hall.b"]
    await upgrade("--set=zones.default.paused=true,zones.default.rackPowerCapsWatts.gone=900")
    await doctor.fix("Paused")
    await doctor.fix("CapWithoutRack")
    await upgrade()
    assert (await doctor.findings()).keys().isdisjoint({"Paused", "CapWithoutRack"})


async def test_every_workload_that_would_hang_is_listed_and_can_be_opted_out(lab, doctor, release):
    def like(item, kind, name, api_version="apps/v1", **spec):
        metadata = item["metadata"] | {"name": name}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}

    web = objects.deployment("web", 1)
    job = {"template": objects.deployment("job", 1, restartPolicy="Never")["spec"]["template"]}
    driver = objects.pod("driver", nodeName="gone")
    zone = await lab.api.create(
        CoolingZone.path(), CoolingZone(metadata=Metadata(name="z")).to_object()
    )
    owner = {key: zone[key] for key in ("apiVersion", "kind")} | {"controller": True}
    driver["metadata"]["ownerReferences"] = [owner | {"name": "z", "uid": zone["metadata"]["uid"]}]
    await lab.add_nodes(locations(["gone"]))
    await lab.create(
        web,
        objects.deployment("stock", 1, scheduler=objects.STOCK),
        like(web, "StatefulSet", "db", **objects.deployment("db", 0)["spec"]),
        like(web, "CronJob", "nightly", "batch/v1", schedule="@daily", jobTemplate={"spec": job}),
        like(web, "Job", "once", "batch/v1", **job),
        driver,
    )
    try:
        note = await doctor.shows("WouldHang")
        assert (note.severity, note.objects) == (
            NOTE,
            [
                "CoolingZone default/z",
                "CronJob default/nightly",
                "Deployment default/web",
                "Job default/once",
                "StatefulSet default/db (idle)",
            ],
        )
        refused = await plugin(lab, "doctor", "--uninstall")
        assert refused.returncode == 3
        assert "kubectl patch cronjob/nightly" in refused.stdout

        await doctor.paste(doctor.shell.helm("uninstall", RELEASE, "-n", NAMESPACE))
        assert (await doctor.shows("NotInstalled")).severity == ERROR
        await doctor.fix("TemplateNamesScheduler")
        left = await doctor.findings(checks=BEFORE_UNINSTALL)
        assert {reason: each.objects for reason, each in left.items()} == {
            "CannotOptOut": ["Job default/once"],
            "ControllerNamesScheduler": ["CoolingZone default/z"],
        }
    finally:
        await lab.api.delete("/apis/batch/v1/namespaces/default/cronjobs")


async def test_a_user_with_few_rights_is_told_what_was_not_checked(lab, doctor, release):
    async def as_guest(*arguments):
        path = f"{objects.CORE}/serviceaccounts/default/token"
        token = (await lab.api.create(path, {"spec": {}}))["status"]["token"]
        kubeconfig = lab.workspace.write("guest", lab.plane.kubeconfig_for(token))
        done = await plugin(lab, "doctor", "-o", "yaml", *arguments, kubeconfig=kubeconfig)
        checks = yaml.safe_load(done.stdout)["checks"]
        return done, {each["name"]: each["severity"] for each in checks}

    done, severities = await as_guest()
    assert (done.returncode, set(severities.values())) == (4, {"unknown"})
    assert "name the release's namespace with -n" in done.stderr

    await doctor.kubectl(
        "-n", NAMESPACE, "create", "role", "guest", "--verb=list", "--resource=deployments"
    )
    binding = ("guest", "--role=guest", "--serviceaccount=default:default")
    await doctor.kubectl("-n", NAMESPACE, "create", "rolebinding", *binding)
    done, severities = await as_guest("-n", NAMESPACE)
    await doctor.kubectl("-n", NAMESPACE, "delete", "role,rolebinding", "guest")
    known = {name: each for name, each in severities.items() if each != "unknown"}
    assert (done.returncode, known) == (
        3,
        {"release": "ok", "version": "error", "prometheus": "ok"},
    )
