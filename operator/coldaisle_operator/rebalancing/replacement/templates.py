"""The pod that a controller would make in place of a running one.

It is the owner's template, as admission would change it. Webhooks cannot be asked, so what the
running pod has beyond the template is taken to be their work, and to come again. Where that guess
could be wrong, the harder pod to place is assumed: the larger request and both sets of constraints.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.api.watch import BAD_VALUE
from coldaisle_cluster.objects.fields import controller
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.objects.quantities import parse_amount
from coldaisle_operator.rebalancing.records import Candidate
from coldaisle_operator.rebalancing.replacement.admission import (
    Admission,
    containers_of,
    read_admission,
)
from coldaisle_operator.rebalancing.replacement.owners import Owner, is_readable, list_owners

_DEFAULT_SCHEDULER = "default-scheduler"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_SPREADS = "topologySpreadConstraints"
_KUEUE_LABEL = "kueue.x-k8s.io/managed"


@dataclass(frozen=True)
class Templates:
    owners: Mapping[str, Owner]
    admission: Admission

    def record(self, item: Json, now: float) -> Candidate:
        """The pod with its replacement, and with the reasons why none could be relied on."""
        pod = Candidate.of(item, now)
        try:
            return pod if pod.objections else self._with_replacement(pod, item, now)
        except BAD_VALUE:
            # One namespace's odd LimitRange or quota must not hold back the others.
            return replace(pod, objections=("NotAdmitted",))

    def _with_replacement(self, pod: Candidate, item: Json, now: float) -> Candidate:
        owner = self.owners.get(pod.info.owner or "")
        if owner is None and is_readable(controller(item)):
            return replace(pod, objections=("NoReplacement",))
        new = self._from_template(item, owner) if owner else item
        successor = Candidate.of(new, now) if owner else pod
        # Any other controller makes the new pod while the old one still counts against quotas.
        freed = item if owner and owner.kind == "StatefulSet" else None
        charges = tuple(self.admission.charges(new, freed))
        reasons = {
            "UnknownTemplate": not self._is_size_known(item, owner)
            or not (owner or pod.info.opts_into_eviction or pod.is_virtual_machine),
            "NamesItsNode": owner and owner.template["spec"].get("nodeName"),
            "UnknownConstraint": new["spec"].get("schedulingGates")
            or _KUEUE_LABEL in dict(pod.info.labels),
            "NotAdmitted": self.admission.refuses(new),
            "Quota": not all(each.fits() for each in charges),
        }
        objections = (
            *successor.objections,
            *(owner.objections_to(item) if owner else ()),
            *(reason for reason, applies in reasons.items() if applies),
        )
        return replace(
            pod,
            successor=None if _is_placed_alike(successor.info, pod.info) else successor.info,
            charges=charges,
            objections=tuple(dict.fromkeys(objections)),
        )

    def _from_template(self, pod: Json, owner: Owner) -> Json:
        """It keeps the running pod's identity and state, so that the same tests apply to it."""
        metadata, namespace = dict(pod["metadata"]), pod["metadata"]["namespace"]
        for key in ("labels", "annotations"):
            metadata[key] = _both(key, metadata, owner.template.get("metadata") or {})
        old, new = pod["spec"], owner.template["spec"]
        # A StatefulSet's claim takes the place of its template's volume of the same name.
        first, last = (new, old) if owner.is_as_made else (old, new)
        volumes = _named(first, "volumes") | _named(last, "volumes")
        spec = old | new | {"volumes": list(volumes.values())}
        spec |= self._sizes(namespace, old, new) | self._constraints(pod, owner)
        if priority := self.admission.priority_classes.get(new.get("priorityClassName", "")):
            spec["priority"] = priority
        spec["schedulerName"] = new.get("schedulerName", _DEFAULT_SCHEDULER)
        is_opted_in = self.admission.opts_in(namespace, metadata["labels"])
        if spec["schedulerName"] == _DEFAULT_SCHEDULER and is_opted_in:
            spec["schedulerName"] = old["schedulerName"]
        status = {k: v for k, v in pod["status"].items() if not k.endswith("ontainerStatuses")}
        return {"metadata": metadata, "spec": spec, "status": status}

    def _sizes(self, namespace: str, old: Json, new: Json) -> Json:
        sizes: Json = {"resources": _larger(old.get("resources"), new.get("resources"))}
        for key in ("containers", "initContainers"):
            merged = _named(old, key)
            for name, each in _named(new, key).items():
                before = merged.get(name, {})
                wanted = self.admission.with_defaults(namespace, each.get("resources") or {})
                merged[name] = each | {
                    "resources": _larger(before.get("resources"), wanted),
                    "ports": _united(before.get("ports"), each.get("ports")),
                }
                if new.get("hostNetwork"):
                    ports = merged[name]["ports"]
                    merged[name]["ports"] = [{"hostPort": p["containerPort"]} | p for p in ports]
            sizes[key] = list(merged.values())
        runtime = self.admission.runtime_classes.get(new.get("runtimeClassName", ""), {})
        if overhead := runtime.get("overhead", {}).get("podFixed"):
            sizes["overhead"] = overhead
        return sizes

    def _constraints(self, pod: Json, owner: Owner) -> Json:
        old, new = pod["spec"], owner.template["spec"]
        added = self.admission.scheduling(pod["metadata"]["namespace"], new.get("runtimeClassName"))
        # Where the template is unchanged and the pod has another value, a webhook has set that.
        selector = _both("nodeSelector", *((new, old) if owner.is_as_made else (old, new)))
        # A toleration may have been added to the pod by hand, or taken out of the template since.
        is_trusted = owner.is_as_made and not _has_edited_tolerations(pod)
        tolerations = _united(new.get("tolerations"), added["tolerations"])
        constraints = {
            "nodeSelector": selector | added["nodeSelector"],
            "tolerations": _united(old.get("tolerations") if is_trusted else (), tolerations),
            "affinity": old.get("affinity"),
            _SPREADS: old.get(_SPREADS),
        }
        if owner.is_as_made:
            return constraints
        required = [e for e in old.get(_SPREADS) or () if e["whenUnsatisfiable"] == "DoNotSchedule"]
        return constraints | {
            "affinity": _affinity(old.get("affinity") or {}, new.get("affinity") or {}),
            _SPREADS: _united(required, new.get(_SPREADS)),
        }

    def _is_size_known(self, pod: Json, owner: Owner | None) -> bool:
        """After a resize, only the template tells what a pod asked for when it was made. It does
        not for a request that a webhook set, as in a sidecar or in a boost that has been undone."""
        entries = pod["metadata"].get("managedFields") or ()
        if not any(each.get("subresource") == "resize" for each in entries):
            return True
        if owner is None:
            return False
        namespace = pod["metadata"]["namespace"]
        actual = dict(_requests(containers_of(pod["spec"])))
        wanted = dict(
            _requests(
                each | {"resources": self.admission.with_defaults(namespace, each["resources"])}
                for each in containers_of(owner.template["spec"])
                if "resources" in each
            )
        )
        return actual.keys() <= wanted.keys() and actual != wanted


async def read_templates(api: Api, namespace: str | None = None) -> Templates:
    """List the owners and what admission consults, in one namespace or in all."""
    return Templates(await list_owners(api, namespace), await read_admission(api, namespace))


def _is_placed_alike(*pods: PodInfo) -> bool:
    return len({(p.needs, frozenset(p.labels), p.claims, p.waives_spreading) for p in pods}) == 1


def _requests(containers: Iterable[Json]) -> Iterator[tuple[tuple[str, str], float]]:
    for each in containers:
        for name, quantity in ((each.get("resources") or {}).get("requests") or {}).items():
            yield (each["name"], name), parse_amount(quantity)


def _has_edited_tolerations(pod: Json) -> bool:
    """The field manager that made the pod also holds its restart policy."""
    entries = pod["metadata"].get("managedFields") or ()
    specs = (each.get("fieldsV1", {}).get("f:spec", {}) for each in entries)
    return any("f:tolerations" in spec and "f:restartPolicy" not in spec for spec in specs)


def _affinity(old: Json, new: Json) -> Json:
    """The new one, with the required terms of the old one as well."""
    merged = dict(new)
    for kind, terms in old.items():
        if required := terms.get(_REQUIRED):
            theirs = new.get(kind) or {}
            combine = _intersection if kind == "nodeAffinity" else _united
            both = combine(required, theirs[_REQUIRED]) if theirs.get(_REQUIRED) else required
            merged[kind] = theirs | {_REQUIRED: both}
    return merged


def _intersection(ours: Json, theirs: Json) -> Json:
    """The node selector that matches where both do."""
    return {
        "nodeSelectorTerms": [
            {key: _united(one.get(key), other.get(key)) for key in one.keys() | other.keys()}
            for one in ours["nodeSelectorTerms"]
            for other in theirs["nodeSelectorTerms"]
            if one and other
        ]
    }


def _larger(old: Json | None, new: Json | None) -> Json:
    """Of each request and limit."""
    merged = {}
    for kind in ("requests", "limits"):
        merged[kind] = dict((old or {}).get(kind) or {})
        for name, quantity in ((new or {}).get(kind) or {}).items():
            merged[kind][name] = max(merged[kind].get(name, quantity), quantity, key=parse_amount)
    return merged


def _named(spec: Json, key: str) -> dict[str, Json]:
    return {each["name"]: each for each in spec.get(key) or ()}


def _both(key: str, first: Json, second: Json) -> Json:
    return (first.get(key) or {}) | (second.get(key) or {})


def _united(first: Sequence[Json] | None, second: Sequence[Json] | None) -> list[Json]:
    return [*(first or ()), *(each for each in second or () if each not in (first or ()))]
