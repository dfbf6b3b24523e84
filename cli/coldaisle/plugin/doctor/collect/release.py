"""An installation of the chart, as its Deployments show it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from coldaisle.plugin.doctor.unread import UnreadError
from coldaisle_cluster.api.client import Json

SELECTOR = "app.kubernetes.io/name=coldaisle"
CONTROL_PLANE_SELECTOR = "component=kube-scheduler"
"""The pods of the cluster's own scheduler, as kubeadm labels them."""

ZONES_ANNOTATION = "coldaisle.dev/zones"
RIGHTS_ANNOTATION = "coldaisle.dev/rights"
CONFIGURATION_ANNOTATION = "coldaisle.dev/scheduler-config"

_LABEL = "app.kubernetes.io/"
_FLUX_LABEL = "helm.toolkit.fluxcd.io/name"


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str
    deployments: Mapping[str, Json]
    """By component."""

    def __str__(self) -> str:
        return f"{self.name} in namespace {self.namespace}"

    @property
    def _metadata(self) -> Json:
        return next(iter(self.deployments.values()))["metadata"]

    @property
    def version(self) -> str | None:
        return self._metadata["labels"].get(f"{_LABEL}version")

    @property
    def is_plain_helm_release(self) -> bool:
        """Whether `helm upgrade` with this chart is the way to change it.

        It is not if it was applied as text, if Flux would undo a change, or if the release is that
        of a larger chart, whose other objects would be deleted.
        """
        labels, annotations = self._metadata["labels"], self._metadata.get("annotations", {})
        is_others = _FLUX_LABEL in labels or f"{_LABEL}part-of" in labels
        return "meta.helm.sh/release-name" in annotations and not is_others

    @property
    def is_applied_server_side(self) -> bool:
        """Whether Helm 4 applied it, which must then be forced to undo another tool's edit."""
        entries = self._metadata.get("managedFields", ())
        return any((each["manager"], each["operation"]) == ("helm", "Apply") for each in entries)

    @property
    def zones(self) -> list[str]:
        """The keys of its value `zones`."""
        metadata = self.deployments.get("operator", {}).get("metadata", {})
        return metadata.get("annotations", {}).get(ZONES_ANNOTATION, "").split(",")

    def deployment_of(self, container: str) -> Json | None:
        return next(
            (each for each in self.deployments.values() if container in _containers(each)), None
        )

    def container(self, name: str) -> Json | None:
        deployment = self.deployment_of(name)
        return _containers(deployment)[name] if deployment else None

    def flags(self, container: str, flag: str) -> list[str]:
        """Each value of the flag, as `--flag=value` or as `--flag value`."""
        words = (self.container(container) or {}).get("args", [])
        return [
            word.partition("=")[2] if "=" in word else following
            for word, following in zip(words, [*words[1:], ""], strict=False)
            if word.partition("=")[0] == flag
        ]

    def recorded(self, component: str, annotation: str) -> Any:
        """What the chart noted as JSON on that component's Deployment."""
        metadata = self.deployments[component]["metadata"]
        try:
            return json.loads(metadata["annotations"][annotation])
        except (KeyError, ValueError):
            problem = f"Deployment {metadata['name']} has no readable {annotation}"
            raise UnreadError(f"{problem}, which this plugin's chart writes") from None

    @property
    def scheduler_name(self) -> str:
        """The name of the scheduler's Deployment, its ConfigMap and its Lease."""
        component = next(iter(self.deployments))
        return f"{self._metadata['name'].removesuffix(component)}scheduler"

    @property
    def is_attached(self) -> bool:
        """Whether the extender serves the cluster's own scheduler, so that the release has none."""
        return bool(self.flags("extender", "--tls-address"))

    @property
    def is_shadow(self) -> bool:
        return bool(self.flags("extender", "--shadow"))


def releases(deployments: Iterable[Json]) -> tuple[Release, ...]:
    found: dict[tuple[str, str], dict[str, Json]] = defaultdict(dict)
    for item in deployments:
        labels = item["spec"]["selector"].get("matchLabels", {})
        name, component = labels.get(f"{_LABEL}instance"), labels.get(f"{_LABEL}component")
        if name and component:
            found[name, item["metadata"]["namespace"]][component] = item
    return tuple(Release(*key, found[key]) for key in sorted(found))


def pod_spec(workload: Json) -> Json:
    spec = workload["spec"]
    return spec.get("jobTemplate", workload)["spec"].get("template", {}).get("spec", {})


def _containers(deployment: Json) -> dict[str, Json]:
    return {each["name"]: each for each in pod_spec(deployment)["containers"]}
