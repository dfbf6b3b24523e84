"""The Helm chart as rendered, which is where the lab takes RBAC, configuration and arguments."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson
import yaml

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.chart import chart_folder
from coldaisle_lab.cluster.processes.programs import KUBERNETES_VERSION
from coldaisle_lab.errors import LabError

RELEASE = "coldaisle"
NAMESPACE = "coldaisle-system"

ACCESS_KINDS = (
    "ServiceAccount",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
)


@dataclass(frozen=True)
class Chart:
    objects: Sequence[Json]

    @classmethod
    def render(
        cls, programs: Path, *values: Json, kubernetes_version: str = KUBERNETES_VERSION
    ) -> "Chart":
        """Later values override earlier ones."""
        command: list[str | Path] = [programs / "helm", "template", RELEASE, chart_folder()]
        command += [f"--namespace={NAMESPACE}", f"--kube-version={kubernetes_version}"]
        command += ["--include-crds", *(f"--set-json={orjson.dumps(v).decode()}" for v in values)]
        helm = subprocess.run(command, capture_output=True, text=True)
        if helm.returncode:
            raise LabError(f"the chart does not render: {helm.stderr.strip()}")
        return cls([item for item in yaml.safe_load_all(helm.stdout) if item])

    def of_kind(self, *kinds: str) -> list[Json]:
        return [item for item in self.objects if item["kind"] in kinds]

    def pod_of(self, container: str) -> Json:
        """The pod template that has the container."""
        pods = (item["spec"]["template"] for item in self.of_kind("Deployment"))
        return next(
            pod for pod in pods if any(c["name"] == container for c in pod["spec"]["containers"])
        )

    def container(self, name: str) -> Json:
        return next(c for c in self.pod_of(name)["spec"]["containers"] if c["name"] == name)

    def find(self, kind: str, suffix: str) -> Json:
        """The object of that kind whose name is the release's and the suffix."""
        name = f"{RELEASE}-{suffix}"
        return next(item for item in self.of_kind(kind) if item["metadata"]["name"] == name)

    def scheduler_configuration(self) -> Json:
        return yaml.safe_load(self.find("ConfigMap", "scheduler")["data"]["config.yaml"])

    async def grant_access(self, api: Api, instead_of: "Chart") -> None:
        granted = {path_of(item): item for item in self.of_kind(*ACCESS_KINDS)}
        for item in granted.values():
            await apply(api, item)
        for path in {*map(path_of, instead_of.of_kind(*ACCESS_KINDS))} - granted.keys():
            await api.delete(path)


def path_of(item: Json) -> str:
    """Where the API server keeps an object."""
    metadata, kind = item["metadata"], item["kind"].lower()
    root = f"/apis/{item['apiVersion']}" if "/" in item["apiVersion"] else "/api/v1"
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    plural = (
        f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}{'es' if kind[-1] == 's' else 's'}"
    )
    return f"{root}{scope}/{plural}/{metadata['name']}"


async def apply(api: Api, item: Json) -> Json:
    return await api.apply(path_of(item), item, "coldaisle-lab")
