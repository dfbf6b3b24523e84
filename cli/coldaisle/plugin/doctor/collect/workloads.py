"""What names Coldaisle's scheduler: templates, and pods that have no node yet."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from coldaisle.plugin.doctor.collect.release import pod_spec
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.chart import SCHEDULER_NAME
from coldaisle_cluster.objects.fields import controller, has_condition


class Collection(NamedTuple):
    kind: str
    path: str
    label_selector: str = ""


# A large cluster has far more ReplicaSets and pods than workloads, so the API server leaves out
# those whose labels show that their template is read anyway.
TEMPLATES = (
    Collection("CronJob", "/apis/batch/v1/cronjobs"),
    Collection("DaemonSet", "/apis/apps/v1/daemonsets"),
    Collection("Deployment", "/apis/apps/v1/deployments"),
    Collection("Job", "/apis/batch/v1/jobs"),
    Collection("ReplicaSet", "/apis/apps/v1/replicasets", "!pod-template-hash"),
    Collection("ReplicationController", "/api/v1/replicationcontrollers"),
    Collection("StatefulSet", "/apis/apps/v1/statefulsets"),
)
OTHER_PODS = "!pod-template-hash,!controller-revision-hash,!job-name"

_KINDS_WITH_A_TEMPLATE = {each.kind for each in TEMPLATES}


@dataclass(frozen=True, order=True, slots=True)
class Workload:
    """A controller or a bare pod that names Coldaisle's scheduler."""

    namespace: str
    kind: str
    name: str
    is_idle: bool = False
    """It is scaled to zero or suspended, so no pod gives it away."""

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}{' (idle)' if self.is_idle else ''}"

    @property
    def has_editable_template(self) -> bool:
        return self.kind in _KINDS_WITH_A_TEMPLATE - {"Job"}


def workload_of_template(kind: str, item: Json) -> Workload | None:
    """What must change for the object to stop naming the scheduler, if it does."""
    if pod_spec(item).get("schedulerName") != SCHEDULER_NAME or _is_over(item):
        return None
    metadata, spec, owner = item["metadata"], item["spec"], controller(item)
    # A Job keeps its template when its CronJob changes.
    if owner and owner["kind"] != "CronJob":
        return Workload(metadata["namespace"], owner["kind"], owner["name"])
    is_idle = spec.get("replicas") == 0 or bool(spec.get("suspend"))
    return Workload(metadata["namespace"], kind, metadata["name"], is_idle)


def workload_of_pod(pod: Json) -> Workload | None:
    """A controller whose template cannot be read, or a bare pod that is still to be placed."""
    metadata, owner = pod["metadata"], controller(pod)
    if owner and owner["kind"] not in {*_KINDS_WITH_A_TEMPLATE, "Node"}:
        return Workload(metadata["namespace"], owner["kind"], owner["name"])
    if not (owner or pod["spec"].get("nodeName")):
        return Workload(metadata["namespace"], "Pod", metadata["name"])
    return None


def _is_over(item: Json) -> bool:
    is_finished = has_condition(item, "Complete") or has_condition(item, "Failed")
    return is_finished or "deletionTimestamp" in item["metadata"]


@dataclass(frozen=True, slots=True)
class PendingPod:
    """A pod with no node that is meant for Coldaisle, perhaps under a misspelled name."""

    name: str
    """As namespace/name."""
    scheduler: str
    created_at: float
    refusal: str | None
    """Why its scheduler found no node. None until that has tried."""
    has_claim: bool = False


def pending_pod(pod: Json) -> PendingPod | None:
    """The pod's record, or None if it is meant for another scheduler or for none yet."""
    metadata, spec = pod["metadata"], pod["spec"]
    is_meant = SCHEDULER_NAME in spec["schedulerName"].lower().replace("-", "").replace("_", "")
    if not is_meant or spec.get("schedulingGates") or "deletionTimestamp" in metadata:
        return None
    refusals = (
        each.get("message", each["reason"])
        for each in pod["status"].get("conditions", ())
        if each.get("reason") in ("Unschedulable", "SchedulerError")
    )
    return PendingPod(
        f"{metadata['namespace']}/{metadata['name']}",
        spec["schedulerName"],
        datetime.fromisoformat(metadata["creationTimestamp"]).timestamp(),
        next(refusals, None),
        any(
            each.keys() & {"persistentVolumeClaim", "ephemeral"} for each in spec.get("volumes", ())
        ),
    )
