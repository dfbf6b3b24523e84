"""The controllers whose templates can be read, and whether each would replace a pod just now."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.objects.fields import controller
from coldaisle_operator.rebalancing.replacement.admission import containers_of

_COLLECTIONS = {
    "ReplicaSet": ("/apis/apps/v1", "replicasets"),
    "StatefulSet": ("/apis/apps/v1", "statefulsets"),
    "Job": ("/apis/batch/v1", "jobs"),
    "ReplicationController": ("/api/v1", "replicationcontrollers"),
}
_CONTAINER_FIELDS = ("name", "image", "resources", "ports", "restartPolicy")


@dataclass(frozen=True, slots=True)
class Owner:
    """A pod's controller, with the template of its next pod."""

    kind: str
    template: Json
    """Without its containers' commands and environments, which are most of its size."""
    parent: str | None
    """The UID of its own controller, such as a Deployment."""
    is_as_made: bool
    """Its pods were made from this very template, so admission added whatever else they have."""
    revision: str | None
    """That of a StatefulSet's template."""
    objections: tuple[str, ...]

    @classmethod
    def of(cls, kind: str, item: Json) -> "Owner":
        metadata, template = item["metadata"], item["spec"]["template"]
        containers = {
            key: [{field: c[field] for field in _CONTAINER_FIELDS if field in c} for c in each]
            for key in ("containers", "initContainers")
            if (each := template["spec"].get(key))
        }
        parent = controller(item)
        return cls(
            kind=kind,
            template=template | {"spec": template["spec"] | containers},
            parent=parent.get("uid"),
            is_as_made=kind in ("StatefulSet", "Job")
            or parent.get("kind") == "Deployment"
            or metadata.get("generation") == 1,
            revision=(item.get("status") or {}).get("updateRevision"),
            objections=tuple(_objections(kind, item)),
        )

    def objections_to(self, pod: Json) -> tuple[str, ...]:
        """Why it would not replace that pod with its like.

        A pod of an older revision, or with an older image, would be upgraded by its eviction.
        """
        labels = pod["metadata"].get("labels") or {}
        is_old = self.revision not in (None, labels.get("controller-revision-hash"))
        if not self.is_as_made:
            is_old |= not _images(self.template["spec"]) <= _images(pod["spec"])
        return (*self.objections, "RollingOut") if is_old else self.objections


def is_readable(reference: Json) -> bool:
    """Whether an owner reference points into one of the collections that are listed."""
    root, _ = _COLLECTIONS.get(reference.get("kind", ""), ("", ""))
    return root.endswith(f"/{reference.get('apiVersion')}")


async def list_owners(api: Api, namespace: str | None = None) -> dict[str, Owner]:
    """The controllers that want pods, by UID."""
    scope = f"/namespaces/{namespace}" if namespace else ""
    return index_owners(
        [
            (item["metadata"]["uid"], Owner.of(kind, item))
            for kind, (root, plural) in _COLLECTIONS.items()
            async for item in api.each(f"{root}{scope}/{plural}")
            if _wants_pods(item)
        ]
    )


def index_owners(owners: Iterable[tuple[str, Owner]]) -> dict[str, Owner]:
    """The owners by UID, with an objection to those in a rollout.

    While a Deployment has two ReplicaSets, paused or not, either may make the next pod.
    """
    by_uid = dict(owners)
    sets = Counter(each.parent for each in by_uid.values() if each.kind == "ReplicaSet")
    return {
        uid: replace(each, objections=(*each.objections, "RollingOut"))
        if each.parent and sets[each.parent] > 1
        else each
        for uid, each in by_uid.items()
    }


def _images(spec: Json) -> set[str]:
    return {each["image"] for each in containers_of(spec) if "image" in each}


def _wants_pods(item: Json) -> bool:
    spec, status = item["spec"], item.get("status") or {}
    is_over = "deletionTimestamp" in item["metadata"] or "completionTime" in status
    return not (is_over or spec.get("suspend") or spec.get("replicas") == 0)


def _objections(kind: str, item: Json) -> Iterator[str]:
    spec, status = item["spec"], item.get("status") or {}
    if kind == "Job":
        if not _survives_an_eviction(spec, status):
            yield "NoReplacement"
        return
    is_seen = status.get("observedGeneration", 0) >= item["metadata"]["generation"]
    # One that is short of a pod may be refused new ones, and one with too many makes none.
    if not is_seen or status.get("replicas") != spec["replicas"]:
        yield "Scaling"
    # Below a partition, a replacement has the old revision, whatever its pod had.
    is_rolling = spec.get("updateStrategy", {}).get("type") == "RollingUpdate"
    if is_rolling and status.get("currentRevision") != status.get("updateRevision"):
        yield "RollingOut"


def _survives_an_eviction(spec: Json, status: Json) -> bool:
    """A Job counts an evicted pod as failed, unless its policy's first rule ignores disruptions."""
    rules = (spec.get("podFailurePolicy") or {}).get("rules") or ()
    if rules and rules[0]["action"] == "Ignore":
        conditions = rules[0].get("onPodConditions") or ()
        if any(each["type"] == "DisruptionTarget" for each in conditions):
            return True
    if any(rule["action"] in ("FailJob", "FailIndex") for rule in rules):
        return False
    return status.get("failed", 0) < spec.get("backoffLimitPerIndex", spec["backoffLimit"])
