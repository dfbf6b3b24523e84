"""Builders of the objects that the lab creates."""

from collections.abc import Mapping
from typing import Any

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.annotations import to_annotations
from coldaisle_models.hall.topology import Location

COLDAISLE = "coldaisle"
STOCK = "default-scheduler"
GPU = "nvidia.com/gpu"

WORKLOAD_NAMESPACE = "default"
CORE = f"/api/v1/namespaces/{WORKLOAD_NAMESPACE}"
NODES = "/api/v1/nodes"
PODS = f"{CORE}/pods"
DEPLOYMENTS = f"/apis/apps/v1/namespaces/{WORKLOAD_NAMESPACE}/deployments"

_DEFAULT_CPUS = 64


def node(
    location: Location,
    labels: Mapping[str, str] | None = None,
    memory: str = "1Ti",
    pods: int = 1000,
) -> Json:
    """A Ready node. By default only its CPUs and GPUs run out."""
    capacity = {"cpu": f"{location.cpus or _DEFAULT_CPUS:g}", "memory": memory, "pods": str(pods)}
    if location.gpus:
        capacity[GPU] = f"{location.gpus:g}"
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": location.node,
            "labels": {"kubernetes.io/hostname": location.node, **(labels or {})},
            "annotations": to_annotations(location),
        },
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    }


def pod(name: str, cores: float = 1, scheduler: str = COLDAISLE, **spec: Any) -> Json:
    """Further keywords are `memory`, `gpus` and fields of the pod's spec, such as `nodeName`."""
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": WORKLOAD_NAMESPACE},
        "spec": _pod_spec(cores, scheduler, **spec),
    }


def deployment(
    name: str, replicas: int, cores: float = 1, scheduler: str = COLDAISLE, **spec: Any
) -> Json:
    return workload("Deployment", name, replicas, cores, scheduler, **spec)


def workload(
    kind: str, name: str, replicas: int, cores: float = 1, scheduler: str = COLDAISLE, **spec: Any
) -> Json:
    """A Deployment, StatefulSet, Job or DaemonSet, which starts all its pods at once.

    They have the label `app: <name>`. Further keywords are as for `pod`.
    """
    labels, pod_spec = {"app": name}, _pod_spec(cores, scheduler, **spec)
    selected = {"selector": {"matchLabels": labels}}
    by_kind: dict[str, Json] = {
        "Deployment": selected | {"replicas": replicas},
        "StatefulSet": selected | {"replicas": replicas, "podManagementPolicy": "Parallel"},
        "Job": {"parallelism": replicas},
        "DaemonSet": selected,
    }
    if kind == "Job":
        pod_spec["restartPolicy"] = "Never"
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": WORKLOAD_NAMESPACE},
        "spec": by_kind[kind] | {"template": {"metadata": {"labels": labels}, "spec": pod_spec}},
    }


def _pod_spec(
    cores: float, scheduler: str, memory: str | None = None, gpus: int = 0, **spec: Any
) -> Json:
    requests = {"cpu": f"{round(cores * 1000)}m"} if cores else {}
    resources = {"requests": requests}
    if memory:
        requests["memory"] = memory
    if gpus:
        requests[GPU], resources["limits"] = str(gpus), {GPU: str(gpus)}
    return {
        "schedulerName": scheduler,
        "automountServiceAccountToken": False,
        "containers": [{"name": "work", "image": "work", "resources": resources}],
        **spec,
    }
