"""What the API server's built-in admission would add to a new pod, and why it would refuse one.

A dry run would tell this exactly, but takes the right to create pods in every namespace.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.objects.needs import pod_terms
from coldaisle_cluster.objects.quantities import parse_amount, requested_resources
from coldaisle_cluster.objects.selectors import Labels, Requirement, selects
from coldaisle_cluster.resources.base import GROUP

OPT_IN_LABEL = f"{GROUP}/scheduling"
_POD_SECURITY_LABEL = "pod-security.kubernetes.io/enforce"
_NODE_SELECTOR_ANNOTATION = "scheduler.alpha.kubernetes.io/node-selector"
_STATED_BY_EVERY_CONTAINER = ("cpu", "memory")


class Charge(NamedTuple):
    """What a replacement takes of one resource of one ResourceQuota."""

    account: tuple[str, str, str]
    """The namespace, the quota and the resource."""
    amount: float
    left: float

    def fits(self, earlier: Iterable["Charge"] = ()) -> bool:
        spent = sum(each.amount for each in earlier if each.account == self.account)
        return not _exceeds(self.amount + spent, self.left)


@dataclass(frozen=True)
class Admission:
    """The objects that built-in admission consults."""

    namespaces: Mapping[str, Json] = field(default_factory=dict)
    """The metadata of each."""
    limit_ranges: Mapping[str, Sequence[Json]] = field(default_factory=dict)
    quotas: Mapping[str, Sequence[Json]] = field(default_factory=dict)
    """Both by namespace."""
    service_accounts: Collection[tuple[str, str]] = ()
    priority_classes: Mapping[str, int] = field(default_factory=dict)
    runtime_classes: Mapping[str, Json] = field(default_factory=dict)

    def labels_of(self, namespace: str) -> Labels:
        return self.namespaces.get(namespace, {}).get("labels") or {}

    def opts_in(self, namespace: str, labels: Labels) -> bool:
        """Whether a new pod with those labels is given to Coldaisle's scheduler."""
        is_enabled = self.labels_of(namespace).get(OPT_IN_LABEL) == "enabled"
        return is_enabled and labels.get(OPT_IN_LABEL) != "disabled"

    def with_defaults(self, namespace: str, resources: Json) -> Json:
        """A container's resources. A request defaults to its limit, and then to a LimitRange's."""
        limits = resources.get("limits") or {}
        requests = limits | (resources.get("requests") or {})
        for each in self._limits(namespace, "Container"):
            requests = each.get("defaultRequest", {}) | requests
            limits = each.get("default", {}) | limits
        return {"requests": requests, "limits": limits}

    def scheduling(self, namespace: str, runtime_class: str | None) -> Json:
        """The node selector and the tolerations that are added to a pod."""
        added = self.runtime_classes.get(runtime_class or "", {}).get("scheduling", {})
        annotations = self.namespaces.get(namespace, {}).get("annotations") or {}
        terms = annotations.get(_NODE_SELECTOR_ANNOTATION, "").split(",")
        pairs = (each.partition("=") for each in terms)
        selector = {key.strip(): value.strip() for key, equals, value in pairs if equals}
        return {
            "nodeSelector": selector | added.get("nodeSelector", {}),
            "tolerations": added.get("tolerations", []),
        }

    def refuses(self, pod: Json) -> bool:
        """Whether the pod would be refused, for any reason but a quota.

        `pod` has the creation time of the pod that it follows.
        """
        namespace, spec = pod["metadata"]["namespace"], pod["spec"]
        account = spec.get("serviceAccountName")
        return bool(
            (account and (namespace, account) not in self.service_accounts)
            or spec.get("priorityClassName") not in (None, "", *self.priority_classes)
            or spec.get("runtimeClassName") not in (None, "", *self.runtime_classes)
            or self._is_out_of_range(pod)
            or self._is_older_than_its_security_level(pod)
        )

    def charges(self, pod: Json, freed: Json | None) -> Iterator[Charge]:
        """What the pod would take of each quota.

        `freed` is a pod that will have gone by the time that `pod` is created.
        """
        namespace = pod["metadata"]["namespace"]
        for quota in self.quotas.get(namespace, ()):
            if not _is_in_scope(quota["spec"], pod):
                continue
            use = _quota_use(pod)
            back = _quota_use(freed) if freed and _is_in_scope(quota["spec"], freed) else {}
            used = (quota.get("status") or {}).get("used") or {}
            for name, hard in (quota["spec"].get("hard") or {}).items():
                if name in use:
                    # A quota whose use has not been counted yet admits nothing.
                    left = parse_amount(hard) - parse_amount(used[name]) if name in used else -1.0
                    amount = use[name]
                    if math.isfinite(amount) and math.isfinite(back.get(name, 0.0)):
                        amount -= back.get(name, 0.0)
                    yield Charge((namespace, quota["metadata"]["name"], name), amount, left)

    def _limits(self, namespace: str, type_: str) -> Iterator[Json]:
        for item in self.limit_ranges.get(namespace, ()):
            yield from (each for each in item["spec"]["limits"] or () if each["type"] == type_)

    def _is_out_of_range(self, pod: Json) -> bool:
        namespace = pod["metadata"]["namespace"]
        return any(
            _breaks(limit, requested_resources(pod), _limits_of(pod))
            for limit in self._limits(namespace, "Pod")
        ) or any(
            _breaks(limit, _amounts(each, "requests"), _amounts(each, "limits"))
            for limit in self._limits(namespace, "Container")
            for each in containers_of(pod["spec"])
        )

    def _is_older_than_its_security_level(self, pod: Json) -> bool:
        """Pod Security Admission leaves running pods alone, and may refuse their replacements."""
        namespace = pod["metadata"]["namespace"]
        if self.labels_of(namespace).get(_POD_SECURITY_LABEL, "privileged") == "privileged":
            return False
        created_at = datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
        return any(
            datetime.fromisoformat(entry["time"]) > created_at
            for entry in self.namespaces[namespace].get("managedFields") or ()
            if f"f:{_POD_SECURITY_LABEL}"
            in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", {})
            and entry.get("time")
        )


async def read_admission(api: Api, namespace: str | None = None) -> Admission:
    core = f"/api/v1/namespaces/{namespace}" if namespace else "/api/v1"

    async def by_namespace(plural: str) -> dict[str, list[Json]]:
        found = defaultdict(list)
        async for item in api.each(f"{core}/{plural}"):
            found[item["metadata"]["namespace"]].append(item)
        return dict(found)

    async def by_name(path: str) -> dict[str, Json]:
        return {item["metadata"]["name"]: item async for item in api.each(path)}

    priority_classes = await by_name("/apis/scheduling.k8s.io/v1/priorityclasses")
    return Admission(
        namespaces={n: e["metadata"] for n, e in (await by_name("/api/v1/namespaces")).items()},
        limit_ranges=await by_namespace("limitranges"),
        quotas=await by_namespace("resourcequotas"),
        service_accounts={
            (item["metadata"]["namespace"], item["metadata"]["name"])
            async for item in api.each(f"{core}/serviceaccounts")
        },
        priority_classes={name: each.get("value", 0) for name, each in priority_classes.items()},
        runtime_classes=await by_name("/apis/node.k8s.io/v1/runtimeclasses"),
    )


def containers_of(spec: Json) -> list[Json]:
    return [*spec["containers"], *(spec.get("initContainers") or ())]


def _amounts(holder: Json, kind: str) -> dict[str, float]:
    quantities = (holder.get("resources") or {}).get(kind) or {}
    return {name: parse_amount(each) for name, each in quantities.items()}


def _limits_of(pod: Json) -> dict[str, float]:
    """A pod's limits add up as its requests do."""

    def swapped(holder: Json) -> Json:
        return holder | {"resources": {"requests": (holder.get("resources") or {}).get("limits")}}

    spec = pod["spec"]
    lists = {key: [*map(swapped, spec.get(key) or ())] for key in ("containers", "initContainers")}
    return requested_resources({"spec": swapped(spec) | lists})


def _exceeds(amount: float, most: float) -> bool:
    """Kubernetes counts in whole thousandths, which floats do not add up exactly."""
    return amount - most > 0.0005


def _breaks(limit: Json, requests: Mapping[str, float], limits: Mapping[str, float]) -> bool:
    def bounds(key: str) -> Iterator[tuple[str, float]]:
        return ((name, parse_amount(each)) for name, each in limit.get(key, {}).items())

    return (
        any(_exceeds(least, requests.get(name, 0.0)) for name, least in bounds("min"))
        or any(_exceeds(limits.get(name, math.inf), most) for name, most in bounds("max"))
        or any(
            _exceeds(limits.get(name, math.inf), ratio * requests.get(name, 0.0))
            for name, ratio in bounds("maxLimitRequestRatio")
        )
    )


def _quota_use(pod: Json) -> dict[str, float]:
    """By a quota's names for resources. Infinite where it would demand a value that is missing."""
    use = {"pods": 1.0, "count/pods": 1.0}
    for kind, amounts in (("requests", requested_resources(pod)), ("limits", _limits_of(pod))):
        for name in _STATED_BY_EVERY_CONTAINER:
            holders = containers_of(pod["spec"])
            is_stated = all(name in _amounts(each, kind) for each in holders)
            if not (is_stated or name in _amounts(pod["spec"], kind)):
                amounts[name] = math.inf
        use |= {f"{kind}.{name}": amount for name, amount in amounts.items()}
        if kind == "requests":
            use |= amounts
    return use


def _is_in_scope(quota: Json, pod: Json) -> bool:
    spec = pod["spec"]
    is_best_effort = not {"cpu", "memory"} & requested_resources(pod).keys()
    scopes = {
        "Terminating" if "activeDeadlineSeconds" in spec else "NotTerminating": "",
        "BestEffort" if is_best_effort else "NotBestEffort": "",
    }
    if spec.get("priorityClassName"):
        scopes["PriorityClass"] = spec["priorityClassName"]
    own = {pod["metadata"]["namespace"]}
    if any(e.namespace_selector is not None or e.namespaces != own for e in pod_terms(pod)):
        scopes["CrossNamespacePodAffinity"] = ""
    wanted = [Requirement(each, "Exists", frozenset()) for each in quota.get("scopes") or ()]
    wanted += [
        Requirement(each["scopeName"], each["operator"], frozenset(each.get("values") or ()))
        for each in (quota.get("scopeSelector") or {}).get("matchExpressions") or ()
    ]
    return selects(tuple(wanted), scopes)
