"""Every reason in a pod's own object why it may not be evicted."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import datetime

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.chart import SCHEDULER_NAME
from coldaisle_cluster.objects.fields import controller, has_condition, is_critical, is_ready
from coldaisle_cluster.resources.base import GROUP

EVICT_ANNOTATION = f"{GROUP}/evict"

_VIRTUAL_MACHINE = "VirtualMachineInstance"
REPLICATORS = ("ReplicaSet", "ReplicationController", "StatefulSet")

_LOCAL_VOLUMES = {"emptyDir", "hostPath"}
_UNDERSTOOD_VOLUMES = _LOCAL_VOLUMES | {
    "configMap",
    "downwardAPI",
    "image",
    "nfs",
    "persistentVolumeClaim",
    "projected",
    "secret",
}
_GPU = re.compile(r"gpu|^nvidia\.com/|^habana\.ai/")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_DURATION_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?)([hms])")
_DURATION = re.compile(f"(?:{_DURATION_PART.pattern})+")


def is_virtual_machine(pod: Json) -> bool:
    return controller(pod).get("kind") == _VIRTUAL_MACHINE


def opts_in(pod: Json) -> bool:
    annotations = _annotations(pod)
    return (
        annotations.get(EVICT_ANNOTATION) == "true"
        or "descheduler.alpha.kubernetes.io/evict" in annotations
    )


def opts_out(pod: Json, now: float) -> bool:
    """Whether an annotation forbids its eviction. A mistyped value counts as a no."""
    annotations = _annotations(pod)
    return (
        annotations.get(EVICT_ANNOTATION, "true") != "true"
        or "descheduler.alpha.kubernetes.io/prefer-no-eviction" in annotations
        or annotations.get("cluster-autoscaler.kubernetes.io/safe-to-evict") == "false"
        or _is_protected(pod, annotations.get("karpenter.sh/do-not-disrupt", "false"), now)
    )


def _is_protected(pod: Json, value: str, now: float) -> bool:
    """Karpenter's value may be a Go duration, which runs from the pod's start."""
    started = (pod.get("status") or {}).get("startTime")
    if not (started and _DURATION.fullmatch(value)):
        return value != "false"
    seconds = sum(float(count) * _SECONDS[unit] for count, unit in _DURATION_PART.findall(value))
    return now < datetime.fromisoformat(started).timestamp() + seconds


def can_migrate(instance: Json) -> bool:
    """Whether a VirtualMachineInstance would be live-migrated.

    With any other strategy, or none, KubeVirt answers an eviction by stopping the machine.
    """
    migrates = instance["spec"].get("evictionStrategy") in ("LiveMigrate", "LiveMigrateIfPossible")
    return migrates and has_condition(instance, "LiveMigratable")


def _annotations(pod: Json) -> Mapping[str, str]:
    return pod["metadata"].get("annotations") or {}


def _volume_kinds(pod: Json) -> set[str]:
    return {kind for volume in pod["spec"].get("volumes") or () for kind in volume} - {"name"}


def _names_its_node(pod: Json) -> bool:
    """Its creator set `nodeName`, so the replacement would never meet a scheduler."""
    entries = pod["metadata"].get("managedFields") or ()
    return any("f:nodeName" in each.get("fieldsV1", {}).get("f:spec", {}) for each in entries)


def _has_unknown_constraint(pod: Json) -> bool:
    return bool(pod["spec"].get("resourceClaims") or _volume_kinds(pod) - _UNDERSTOOD_VOLUMES)


def _has_unknown_controller(pod: Json) -> bool:
    known = (*REPLICATORS, _VIRTUAL_MACHINE, "DaemonSet", "Job", "Node", None)
    return controller(pod).get("kind") not in known


def _has_gpu(pod: Json) -> bool:
    containers = (*pod["spec"]["containers"], *(pod["spec"].get("initContainers") or ()))
    limits = ((each.get("resources") or {}).get("limits") or {} for each in containers)
    return any(_GPU.search(name) for each in limits for name in each)


def _has_local_storage(pod: Json) -> bool:
    """A machine's launcher always has some, and migration takes the contents along."""
    return not is_virtual_machine(pod) and bool(_volume_kinds(pod) & _LOCAL_VOLUMES)


_NEVER: dict[str, Callable[[Json], bool]] = {
    "OtherScheduler": lambda pod: pod["spec"].get("schedulerName") != SCHEDULER_NAME,
    "NoController": lambda pod: not controller(pod),
    "DaemonSet": lambda pod: controller(pod).get("kind") == "DaemonSet",
    "MirrorPod": lambda pod: "kubernetes.io/config.mirror" in _annotations(pod),
    "Critical": is_critical,
    "NotReady": lambda pod: not is_ready(pod),
    "NamesItsNode": _names_its_node,
    "UnknownConstraint": _has_unknown_constraint,
}
_UNLESS_OPTED_IN: dict[str, Callable[[Json], bool]] = {
    "Job": lambda pod: controller(pod).get("kind") == "Job",
    "UnknownController": _has_unknown_controller,
    "GPU": _has_gpu,
    "LocalStorage": _has_local_storage,
}


def _predicates(pod: Json) -> Mapping[str, Callable[[Json], bool]]:
    return _NEVER if opts_in(pod) else _NEVER | _UNLESS_OPTED_IN


def objections(pod: Json, now: float) -> tuple[str, ...]:
    reasons = tuple(reason for reason, applies in _predicates(pod).items() if applies(pod))
    return ("OptedOut", *reasons) if opts_out(pod, now) else reasons


def may_ever_move(pod: Json) -> bool:
    """Whether it has no objection but those that pass with time."""
    lasting = (applies for reason, applies in _predicates(pod).items() if reason != "NotReady")
    return not (any(applies(pod) for applies in lasting) or opts_out(pod, math.inf))
