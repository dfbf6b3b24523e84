"""What each of the release's accounts must be allowed, by the chart's own record of its roles."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from coldaisle.plugin.doctor.collect.release import RIGHTS_ANNOTATION, Release, pod_spec
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.resources.base import GROUP


class Right(NamedTuple):
    """One verb on one resource, for the account of one of the release's Deployments."""

    component: str
    verb: str
    resource: str
    """With any subresource after a slash."""
    group: str = ""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        resource, slash, subresource = self.resource.partition("/")
        qualified = f"{resource}{self.group and '.'}{self.group}{slash}{subresource}"
        where = self.namespace and f"in {self.namespace}"
        words = f"{self.component}:", self.verb, qualified, self.name, where
        return " ".join(filter(None, words))


EVICTION = (Right("operator", "create", "pods/eviction"), Right("operator", "get", "pods"))
"""A zone in the mode Evict needs these, whether or not the chart was told to give them."""

SWITCHING = Right("operator", "patch", "nodepowers", GROUP)
"""It stands for all that the chart's value power.allowSwitching gives."""

_AUTHENTICATION = "extension-apiserver-authentication"
_STOCK_ROLES = (
    Right("scheduler", "create", "pods/binding"),
    Right("scheduler", "update", "persistentvolumeclaims"),
    Right("scheduler", "get", "configmaps", namespace="kube-system", name=_AUTHENTICATION),
)
"""kube-scheduler's roles are Kubernetes' own. One right from each shows that it is bound."""


def granted(release: Release) -> Iterator[Right]:
    """The rights that the chart gave when it was last applied."""
    for component in release.deployments:
        for rule in release.recorded(component, RIGHTS_ANNOTATION):
            namespace, names = rule.get("namespace", ""), rule.get("resourceNames", [""])
            combinations = product(rule["verbs"], rule["resources"], rule["apiGroups"], names)
            for verb, resource, group, name in combinations:
                yield Right(component, verb, resource, group, namespace, name)
    if release.container("kube-scheduler"):
        yield from _STOCK_ROLES


def withholds_secret(release: Release, name: str) -> bool:
    """Whether the chart lets the operator switch nodes, but not with that Secret."""
    rights = {each for each in granted(release) if each.component == "operator"}
    names = {each.name for each in rights if each.resource == "secrets"}
    return SWITCHING in rights and names.isdisjoint({"", name})


def review_of(right: Right, release: Release) -> Json:
    """The SubjectAccessReview that asks for it."""
    resource, _, subresource = right.resource.partition("/")
    account = pod_spec(release.deployments[right.component]).get("serviceAccountName", "default")
    accounts = "system:serviceaccounts"
    return {
        "spec": {
            "user": f"system:serviceaccount:{release.namespace}:{account}",
            "groups": [accounts, f"{accounts}:{release.namespace}", "system:authenticated"],
            "resourceAttributes": {
                "verb": right.verb,
                "group": right.group,
                "resource": resource,
                "subresource": subresource,
                "namespace": right.namespace,
                "name": right.name,
            },
        }
    }
