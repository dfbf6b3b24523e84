"""What each container's account must be allowed. A test keeps this in step with the chart."""

from collections.abc import Iterator
from typing import NamedTuple

from coldaisle.plugin.doctor.survey.release import Release
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.process.heartbeat import OPERATOR_LEASE
from coldaisle_cluster.resources import source_report
from coldaisle_cluster.resources.base import GROUP
from coldaisle_cluster.state import usage
from coldaisle_operator.advice import archive

_EVERYWHERE, _OWN = "", "the release's"
_ZONES, _TELEMETRY, _MODELS = (
    f"{plural}.{GROUP}" for plural in ("coolingzones", "nodetelemetries", "thermalmodels")
)
_WATCHED = f"nodes pods {_ZONES} {_TELEMETRY} {_MODELS}"
_LEASES = "leases.coordination.k8s.io"
_WAKE = ("patch", "nodes pods/status", _EVERYWHERE, "")

# Verbs, resources, namespace and name.
_NEEDS = {
    "operator": (
        ("list watch", _WATCHED, _EVERYWHERE, ""),
        ("create", f"events {_TELEMETRY} {_MODELS}", _EVERYWHERE, ""),
        ("get", f"{_ZONES} {_MODELS}", _EVERYWHERE, ""),
        ("patch", f"{_ZONES}/status {_TELEMETRY}/status {_MODELS}/status", _EVERYWHERE, ""),
        ("list", "namespaces persistentvolumes persistentvolumeclaims", _EVERYWHERE, ""),
        ("list", "replicasets.apps statefulsets.apps jobs.batch", _EVERYWHERE, ""),
        ("list", "replicationcontrollers limitranges resourcequotas", _EVERYWHERE, ""),
        ("list", "services serviceaccounts runtimeclasses.node.k8s.io", _EVERYWHERE, ""),
        ("list", "priorityclasses.scheduling.k8s.io", _EVERYWHERE, ""),
        ("list", "poddisruptionbudgets.policy csinodes.storage.k8s.io", _EVERYWHERE, ""),
        ("get list", "virtualmachineinstances.kubevirt.io", _EVERYWHERE, ""),
        ("get create deletecollection", "configmaps", _OWN, ""),
        ("patch", "configmaps", _OWN, source_report.CONFIG_MAP),
        ("patch", "configmaps", _OWN, archive.CONFIG_MAP),
        ("list watch patch", "configmaps", _OWN, usage.CONFIG_MAP),
        ("list", _LEASES, _OWN, ""),
        ("create patch", _LEASES, _OWN, OPERATOR_LEASE),
    ),
    "extender": (
        ("list watch", _WATCHED, _EVERYWHERE, ""),
        ("list watch", "namespaces persistentvolumeclaims services", _EVERYWHERE, ""),
        ("create", "events", _EVERYWHERE, ""),
        _WAKE,
        ("get", "configmaps", _OWN, ""),
        ("list watch", "configmaps", _OWN, usage.CONFIG_MAP),
        ("create patch", _LEASES, _OWN, ""),
    ),
    # Its roles are the cluster's own. These rights show that it is bound to each.
    "kube-scheduler": (
        ("create", "pods/binding", _EVERYWHERE, ""),
        ("update", "persistentvolumeclaims", _EVERYWHERE, ""),
        ("get", "configmaps", "kube-system", "extension-apiserver-authentication"),
    ),
}


class Right(NamedTuple):
    container: str
    verb: str
    resource: str
    """As `kubectl auth can-i` takes it, with any subresource after a slash."""
    namespace: str = _EVERYWHERE
    name: str = ""

    def __str__(self) -> str:
        where = self.namespace and f"in {self.namespace}"
        words = f"{self.container}:", self.verb, self.resource, self.name, where
        return " ".join(filter(None, words))


EVICTION = (Right("operator", "create", "pods/eviction"), Right("operator", "get", "pods"))
"""Needed only while a zone's mode is Evict."""


def needed(release: Release) -> Iterator[Right]:
    for container, needs in _NEEDS.items():
        if not release.container(container):
            continue
        for need in needs:
            if need is _WAKE and release.is_shadow:
                continue
            verbs, resources, namespace, name = need
            namespace = release.namespace if namespace == _OWN else namespace
            for resource in resources.split():
                yield from (Right(container, v, resource, namespace, name) for v in verbs.split())
    if release.container("kube-scheduler"):
        yield Right("extender", "list", _LEASES, release.namespace)
        for verb in ("get", "update"):
            yield Right("kube-scheduler", verb, _LEASES, release.namespace, release.scheduler_name)


def review_of(right: Right, release: Release) -> Json:
    """The SubjectAccessReview that asks for it."""
    qualified, _, subresource = right.resource.partition("/")
    resource, _, group = qualified.partition(".")
    asked = {"verb": right.verb, "group": group, "resource": resource, "subresource": subresource}
    account, accounts = release.account_of(right.container), "system:serviceaccounts"
    return {
        "spec": {
            "user": f"system:serviceaccount:{release.namespace}:{account}",
            "groups": [accounts, f"{accounts}:{release.namespace}", "system:authenticated"],
            "resourceAttributes": asked | {"namespace": right.namespace, "name": right.name},
        }
    }
