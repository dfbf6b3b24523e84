"""What `helm template` gives."""

import hashlib
import re
import subprocess
import tomllib

import pytest
import typer.main
import yaml

from coldaisle.main import app
from coldaisle_lab.cluster.chart import Chart, chart_folder
from coldaisle_lab.errors import LabError
from coldaisle_operator.sources.queries.source import parse_queries

PROMETHEUS = {"prometheus": {"url": "http://prometheus.monitoring:9090"}}


@pytest.fixture(scope="module")
def chart(programs):
    return Chart.render(programs)


def parse(container):
    """The container's arguments as the real command reads them."""
    name, *args = container["args"]
    assert container["command"] == ["coldaisle"]
    return typer.main.get_command(app).commands[name].make_context(name, args).params


def test_the_webhooks_secret_is_mounted_where_the_operator_reads_it(programs, chart):
    configured = Chart.render(programs, {"advice": {"webhookSecret": "cooling"}})
    container, pod = configured.container("operator"), configured.pod_of("operator")["spec"]
    mounts = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
    volumes = {volume["name"]: volume for volume in pod["volumes"]}

    mounted = volumes[mounts[str(parse(container)["webhook_dir"])]]
    assert mounted["secret"]["secretName"] == "cooling"
    assert parse(chart.container("operator"))["webhook_dir"] is None
    shadow = Chart.render(programs, {"advice": {"webhookSecret": "cooling"}, "shadow": True})
    assert parse(shadow.container("operator"))["webhook_dir"] is None


def test_helm_finds_nothing_to_complain_of(programs):
    command = [programs / "helm", "lint", "--strict", chart_folder()]
    lint = subprocess.run(command, capture_output=True, text=True)
    assert lint.returncode == 0, lint.stdout


def test_rendering_depends_on_nothing_but_values(programs, chart):
    assert Chart.render(programs) == chart
    for template in (chart_folder() / "templates").iterdir():
        assert not re.search(r"\{\{[^}]*\blookup\b", template.read_text()), template


def test_the_crds_stay_apart_when_helm_3_joins_their_files(chart):
    joined = "".join(file.read_text() for file in (chart_folder() / "crds").iterdir())
    definitions = list(yaml.compose_all(joined, yaml.CSafeLoader))
    assert len(definitions) == len(chart.of_kind("CustomResourceDefinition")) > 1


def test_the_chart_has_the_projects_version(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    assert (
        yaml.safe_load((chart_folder() / "Chart.yaml").read_text())["appVersion"]
        == project["version"]
    )


@pytest.mark.parametrize("name", ["operator", "extender"])
def test_probes_ask_the_port_that_the_command_serves(chart, name):
    container = chart.container(name)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    probes = [container[f"{kind}Probe"] for kind in ("startup", "liveness", "readiness")]
    # With no host, as a pod's address may be of either family.
    asked = {f":{ports[probe['httpGet']['port']]}" for probe in probes}
    assert asked == {parse(container)["health_address"]}


def test_the_scheduler_calls_the_extenders_port_which_is_not_exposed(chart):
    container = chart.container("extender")
    port = parse(container)["port"]
    (extender,) = chart.scheduler_configuration()["extenders"]
    assert extender["urlPrefix"] == f"http://127.0.0.1:{port}"
    assert port not in [each["containerPort"] for each in container["ports"]]


def test_the_history_is_written_to_its_volume_beside_the_users_own(programs):
    extra = {
        "extraVolumes": [{"name": "ca", "secret": {"secretName": "ca"}}],
        "extraVolumeMounts": [{"name": "ca", "mountPath": "/ca"}],
    }
    chart = Chart.render(programs, {"operator": extra})
    container = chart.container("operator")
    mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
    assert str(parse(container)["history_dir"]) == mounts["history"]
    assert {each["name"] for each in chart.pod_of("operator")["spec"]["volumes"]} == set(mounts)
    assert mounts["ca"] == "/ca"


def test_queries_reach_the_operator_as_written(programs):
    queries = {
        "inlet_celsius": 'max by (node) (t{name=~"In.*: #1|\\\\d", x="{{ 1 }}"})\n/ 10',
        "power_watts": "",
    }
    chart = Chart.render(
        programs, PROMETHEUS, {"prometheus": {"queries": queries, "nodeLabel": "host"}}
    )
    options = parse(chart.container("operator"))
    assert options["prometheus_url"] == PROMETHEUS["prometheus"]["url"]
    assert options["node_label"] == "host"
    assert parse_queries(options["query"]) == queries


def test_credentials_are_mounted_under_the_names_that_the_operator_reads(programs):
    given = {
        "credentials": {"token": {"secretName": "a", "key": "t"}, "ca": {"secretName": "b"}},
        "headers": {"X-Scope-OrgID": 12345678},
        "inletSensors": ["Temp 1"],
    }
    chart = Chart.render(programs, PROMETHEUS, {"prometheus": given})
    container = chart.container("operator")
    options = parse(container)
    mounts = {each["mountPath"]: each["name"] for each in container["volumeMounts"]}
    volumes = {each["name"]: each for each in chart.pod_of("operator")["spec"]["volumes"]}

    assert volumes[mounts[str(options["credentials"])]]["projected"]["sources"] == [
        {"secret": {"name": "b", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"secret": {"name": "a", "items": [{"key": "t", "path": "token"}]}},
    ]
    assert [*options["header"], *options["inlet_sensor"]] == ["X-Scope-OrgID: 12345678", "Temp 1"]


@pytest.mark.parametrize(
    "given",
    [
        pytest.param({"url": "https://me:secret@prometheus"}, id="in the URL"),
        pytest.param({"headers": {"Authorization": "Bearer secret"}}, id="in a header"),
    ],
)
def test_a_secret_is_kept_out_of_the_pods_spec(programs, given):
    with pytest.raises(LabError, match=r"prometheus\.credentials"):
        Chart.render(programs, PROMETHEUS, {"prometheus": given})


@pytest.mark.parametrize(
    ("cluster", "override", "tag"),
    [
        pytest.param("1.33.4", "", "v1.33.4", id="plain"),
        pytest.param("1.31.2+k3s1", "", "v1.31.2", id="build suffix"),
        pytest.param("1.32.1-eks-5d6", "", "v1.32.1", id="pre-release suffix"),
        pytest.param("v1.33.2-gke.100", "", "v1.33.2", id="dotted suffix"),
        pytest.param("1.33", "", "v1.33.0", id="no patch number"),
        pytest.param("1.33+", "", "v1.33.0", id="minor version with a plus"),
        pytest.param("v1.34.0-rc.1+k3s1", "", "v1.34.0-rc.1", id="release candidate"),
        pytest.param("1.33.4", "v1.32.9", "v1.32.9", id="override"),
    ],
)
def test_the_schedulers_version_follows_the_cluster(programs, cluster, override, tag):
    values = {"scheduler": {"image": {"tag": override}}}
    chart = Chart.render(programs, values, kubernetes_version=cluster)
    assert chart.container("kube-scheduler")["image"].endswith(f"/kube-scheduler:{tag}")


def test_the_schedulers_pods_roll_with_their_configuration(chart):
    config_map = chart.find("ConfigMap", "scheduler")
    digest = hashlib.sha256(config_map["data"]["config.yaml"].rstrip("\n").encode()).hexdigest()
    assert chart.pod_of("kube-scheduler")["metadata"]["annotations"]["checksum/config"] == digest


@pytest.mark.parametrize(
    ("values", "history", "claim", "created"),
    [
        pytest.param({}, {}, "coldaisle-history", True, id="the only copy"),
        pytest.param(PROMETHEUS, {}, None, False, id="Prometheus has it"),
        pytest.param(PROMETHEUS, {"persistent": True}, "coldaisle-history", True, id="asked for"),
        pytest.param({}, {"persistent": False}, None, False, id="declined"),
        pytest.param({}, {"existingClaim": "mine"}, "mine", False, id="the user's own"),
    ],
)
def test_history_gets_a_claim_where_it_could_be_lost(programs, values, history, claim, created):
    chart = Chart.render(programs, values, {"operator": {"history": history}})
    volumes = {each["name"]: each for each in chart.pod_of("operator")["spec"]["volumes"]}
    assert volumes["history"].get("persistentVolumeClaim", {}).get("claimName") == claim
    assert bool(chart.of_kind("PersistentVolumeClaim")) == created


@pytest.mark.parametrize(("version", "retries_soon"), [("1.33", True), ("v1.34.1+k3s1", False)])
def test_a_scheduler_whose_pods_cannot_be_woken_retries_them_soon(programs, version, retries_soon):
    args = Chart.render(programs, kubernetes_version=version).container("kube-scheduler")["args"]
    assert ("--pod-max-in-unschedulable-pods-duration=30s" in args) == retries_soon


def test_every_plugin_that_scores_a_wish_outvotes_the_extender_by_one_point(chart):
    configuration = chart.scheduler_configuration()
    (profile,), (extender,) = configuration["profiles"], configuration["extenders"]
    weights = {each["name"]: each["weight"] for each in profile["plugins"]["multiPoint"]["enabled"]}
    wishes = "TaintToleration NodeAffinity InterPodAffinity PodTopologySpread DynamicResources"
    for plugin in (*wishes.split(), "VolumeBinding"):
        assert weights[plugin] > 10 * 10 * extender["weight"], plugin
