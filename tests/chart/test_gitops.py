"""The Application of docs/gitops.md, and what keeps Argo CD from harming a release."""

import re

import pytest
import yaml

from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.resources.helm_holds import COOLING_HOLD, POWER_HOLD
from coldaisle_lab.cluster.chart import ACCESS_KINDS, NAMESPACE, Chart
from coldaisle_lab.cluster.processes.programs import KUBERNETES_VERSION
from tests.chart.support import ROOT, Shell

SYNC_HOOKS = {"pre-install", "pre-upgrade", "post-install", "post-upgrade"}
"""Those of Helm that Argo CD runs at every sync."""


@pytest.fixture(scope="module")
def chart(programs):
    values = {
        "zones": {"a": {}},
        "power": {"allowSwitching": True},
        "networkPolicy": {"enabled": True},
    }
    return Chart.render(programs, values)


def annotation(item, key, default=""):
    return item["metadata"].get("annotations", {}).get(key, default)


def is_left_alone(item):
    return (
        annotation(item, "argocd.argoproj.io/sync-options") == "Prune=false"
        and annotation(item, "argocd.argoproj.io/compare-options") == "IgnoreExtraneous"
    )


async def test_the_pages_application_renders_the_same_twice_and_is_accepted(lab):
    (text,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/gitops.md").read_text(), re.DOTALL)
    application = yaml.safe_load(text)
    source, destination = application["spec"]["source"], application["spec"]["destination"]
    values = lab.workspace.write("values.yaml", yaml.safe_dump(source["helm"]["valuesObject"]))
    shell = Shell(lab.plane)
    render = (
        f"helm template {source['path']} --name-template {application['metadata']['name']} "
        f"--namespace {destination['namespace']} --values {values} --include-crds "
        f"--kube-version {KUBERNETES_VERSION.rpartition('.')[0]}"
    )

    manifest = await shell(render)
    assert await shell(render) == manifest
    # As Argo CD applies by default, so that each CRD must fit into an annotation.
    file = lab.workspace.write("manifest.yaml", manifest)
    applied = await shell(f"kubectl apply --dry-run=server --output name --filename {file}")

    assert len(applied.split()) == len([item for item in yaml.safe_load_all(manifest) if item])
    assert {
        "customresourcedefinition.apiextensions.k8s.io/coolingunits.coldaisle.dev",
        "coolingzone.coldaisle.dev/default",
        "deployment.apps/coldaisle-operator",
    } <= set(applied.split())


async def test_the_api_server_adds_nothing_to_what_the_opt_in_policy_matches(lab):
    shell = Shell(lab.plane)
    render = (
        "helm template charts/coldaisle --set namespaceOptIn=true -s templates/adoption.yaml "
        "--api-versions admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy"
    )
    given, _ = yaml.safe_load_all(await shell(render))
    answer = await shell(f"{render} | kubectl apply --dry-run=server --output yaml --filename -")
    stored, _ = yaml.safe_load(answer)["items"]
    assert stored["spec"] == given["spec"]


def test_no_sync_runs_a_hook_while_nodes_may_be_switched(chart):
    hooks = {each for item in chart.objects for each in annotation(item, "helm.sh/hook").split(",")}
    assert "pre-delete" in hooks
    assert not hooks & SYNC_HOOKS
    assert not any(annotation(item, "argocd.argoproj.io/hook") for item in chart.objects)


def test_an_uninstall_creates_no_hook_that_the_operator_may_have_made(chart):
    hooks = [item for item in chart.objects if annotation(item, "helm.sh/hook") == "pre-delete"]
    assert hooks == chart.of_kind("Job")


def test_what_helm_never_deletes_is_never_pruned(chart):
    kept = [item for item in chart.objects if annotation(item, "helm.sh/resource-policy") == "keep"]
    assert {item["kind"] for item in kept} == {"CoolingZone", "PersistentVolumeClaim"}
    expected = chart.of_kind("CustomResourceDefinition") + kept
    assert [item for item in chart.objects if is_left_alone(item)] == expected


@pytest.mark.parametrize("hold", [COOLING_HOLD, POWER_HOLD], ids=lambda hold: hold.name)
async def test_a_hold_is_never_pruned_which_would_give_the_equipment_back(lab, hold):
    await hold.keep(lab.api, NAMESPACE)
    assert is_left_alone(await lab.api.get(config_map_path(NAMESPACE, hold.name)))


def test_an_uninstall_deletes_the_power_hold_then_the_operator_and_then_its_rights(chart):
    def wave(item):
        return int(annotation(item, "argocd.argoproj.io/sync-wave", "0"))

    operator = chart.find("Deployment", "operator")
    needed = [
        item
        for item in chart.of_kind(*ACCESS_KINDS, "NetworkPolicy")
        if item["metadata"]["name"] == operator["metadata"]["name"]
    ]
    (hold,) = (item for item in chart.objects if item["metadata"]["name"] == POWER_HOLD.name)
    assert not annotation(hold, "helm.sh/hook")
    assert wave(hold) > wave(operator) > max(map(wave, needed))
