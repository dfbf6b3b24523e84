"""All of `make kind-up` and `make kind-smoke` that needs no container, on the lab's API server."""

import asyncio
import re
import subprocess
import sys

import pytest
import yaml

from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import ACCESS_KINDS, NAMESPACE, Chart, path_of
from coldaisle_lab.cluster.simulator import hall_around
from coldaisle_lab.errors import LabError
from coldaisle_models.hall.topology import Location
from tests.chart.support import ROOT, Shell

CONFIG = yaml.safe_load((ROOT / "kind-config.yaml").read_text())
VALUES = yaml.safe_load((ROOT / "kind/values.yaml").read_text())
HALL = Chart(list(yaml.safe_load_all((ROOT / "kind/hall.yaml").read_text())))
HALL_PODS = "/api/v1/namespaces/simulated-hall/pods"


def test_every_step_means_the_same_image_cluster_and_prometheus():
    make = ["make", "--dry-run", "kind-up", "kind-down"]
    steps = subprocess.run(make, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    image = "{repository}:{tag}".format(**VALUES["image"])
    (service,) = HALL.of_kind("Service")
    address = (
        "{name}.{namespace}".format(**service["metadata"]),
        service["spec"]["ports"][0]["port"],
    )

    assert re.findall(r"(?:--tag|docker-image) (\S+)", steps) == [image, image]
    assert HALL.container("bmcs")["image"] == image
    assert set(re.findall(r"(?:--name |--context kind-)(\S+)", steps)) == {CONFIG["name"]}
    assert VALUES["prometheus"]["url"] == "http://{}:{}".format(*address)
    assert f"--web.listen-address=:{address[1]}" in HALL.container("prometheus")["args"]


def test_the_simulator_says_what_it_lacks():
    with pytest.raises(LabError, match="position and a slot"):
        hall_around([Location(node="a", rack="a1")])


def kind_node(number, entry):
    node = objects.node(Location(node=f"kind-{number}", rack="unknown", cpus=4), entry["labels"])
    node["metadata"]["annotations"] = {}
    if entry["role"] == "control-plane":
        taint = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
        node["spec"] = {"taints": [taint]}
    return node


@pytest.fixture
async def kind(lab):
    """A shell on the nodes that `kind create cluster` would leave. Another context is current."""
    await lab.create(*(kind_node(*each) for each in enumerate(CONFIG["nodes"])))
    for item in lab.chart.of_kind(*ACCESS_KINDS):
        await lab.api.delete(path_of(item))
    kubeconfig = yaml.safe_load(lab.plane.kubeconfig.read_text())
    kubeconfig["contexts"][0]["name"] = context = f"kind-{CONFIG['name']}"
    kubeconfig["current-context"] = "production"
    shell = Shell(lab.plane, lab.workspace.write("kind.kubeconfig", yaml.safe_dump(kubeconfig)))
    yield shell
    await shell(f"""
        helm uninstall coldaisle --kube-context {context} --namespace {NAMESPACE} --ignore-not-found
        kubectl --context {context} delete --filename kind/hall.yaml --ignore-not-found --wait=false
    """)


async def start_hall(lab):
    """The containers of kind/hall.yaml as processes. Returns Prometheus's URL."""
    workspace, pod = lab.workspace, HALL.pod_of("bmcs")["spec"]
    bmcs, prometheus = (f"127.0.0.1:{workspace.free_port()}" for _ in range(2))
    local = {
        "127.0.0.1:9290": bmcs,
        "=:9090": f"={prometheus}",
        "=/etc/hall": f"={workspace.folder}",
        "=/prometheus": f"={workspace.folder}/prometheus",
    }

    def localized(text):
        return re.sub("|".join(map(re.escape, local)), lambda found: local[found[0]], text)

    for name, text in HALL.of_kind("ConfigMap")[0]["data"].items():
        workspace.write(name, localized(text))
    account = f"/api/v1/namespaces/simulated-hall/serviceaccounts/{pod['serviceAccountName']}"
    token = (await lab.api.create(f"{account}/token", {"spec": {}}))["status"]["token"]
    env = {"KUBECONFIG": str(workspace.write("bmcs.kubeconfig", lab.plane.kubeconfig_for(token)))}
    programs = {"bmcs": sys.executable, "prometheus": lab.plane.programs / "prometheus"}
    for name, program in programs.items():
        workspace.start(name, [program, *map(localized, HALL.container(name)["args"])], env)
    return f"http://{prometheus}"


async def test_the_kind_cluster_reads_learns_refuses_wakes_and_places(lab, kind):
    await kind("kind/install.sh")
    await lab.wait_for(lambda: lab.api.items(HALL_PODS), "the hall's pod to be admitted")
    manifest = await kind(
        f"helm get manifest coldaisle --kube-context kind-coldaisle -n {NAMESPACE}"
    )
    lab.chart = Chart([item for item in yaml.safe_load_all(manifest) if item])

    operator = lab.start_operator(
        f"--prometheus-url={await start_hall(lab)}", "--collect-interval-seconds=1"
    )
    await asyncio.gather(operator, lab.start_extender(), lab.start_scheduler())

    assert re.search(r"kind-[1-4] went from \d+ W to \d+", await kind("make kind-smoke"))
