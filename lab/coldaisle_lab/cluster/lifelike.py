"""Nodes and running pods as large as those of a production cluster, as etcd would hold them."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coldaisle_cluster.api.client import Json
from coldaisle_lab.cluster import objects
from coldaisle_models.hall.topology import Location

NAMESPACES = tuple(f"team-{number:02}" for number in range(50))

_CREATED = "2025-01-06T08:00:00Z"
_HOSTNAME, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_DAEMONS = ("network-agent", "node-exporter")
_REPLICAS = (2, 2, 3, 3, 3, 5, 5, 10, 20, 100)
_CORES = (1, 2, 4, 6)
_IMAGES_ON_A_NODE = 50
"""As many as a kubelet reports by default."""
_TOKEN = {"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}


@dataclass(frozen=True)
class Workload:
    """The template of a DaemonSet's or a ReplicaSet's pods, and where they run."""

    name: str
    namespace: str
    kind: str
    cores: float
    nodes: Sequence[str]
    wishes: Json
    has_budget: bool = False

    @property
    def revision(self) -> str:
        return _digest(self.name)[:10]

    @property
    def pod_names(self) -> list[str]:
        return [f"{self.name}-{self.revision}-{number:05}" for number in range(len(self.nodes))]


def workloads(nodes: Sequence[str], pods_per_node: int) -> list[Workload]:
    """Two DaemonSets, and Deployments of mixed sizes that lie as the stock scheduler left them."""
    random = np.random.default_rng(0)
    found = [Workload(name, "kube-system", "DaemonSet", 0.1, nodes, {}) for name in _DAEMONS]
    places = [node for _ in range(pods_per_node - len(found)) for node in random.permutation(nodes)]
    while places:
        replicas, name = int(random.choice(_REPLICAS)), f"service-{len(found)}"
        own, places = list(map(str, places[:replicas])), places[replicas:]
        namespace, cores = str(random.choice(NAMESPACES)), float(random.choice(_CORES))
        wishes = _wishes(name)[len(found) % len(_wishes(name))]
        found.append(Workload(name, namespace, "ReplicaSet", cores, own, wishes, replicas > 3))
    return found


def node(location: Location) -> Json:
    labels = {
        **{f"{beta}kubernetes.io/arch": "amd64" for beta in ("", "beta.")},
        **{f"{beta}kubernetes.io/os": "linux" for beta in ("", "beta.")},
        **{f"feature.node.kubernetes.io/cpu-cpuid.FLAG{number}": "true" for number in range(20)},
        _ZONE: location.zone,
    }
    item = objects.node(location, labels)
    conditions = dict.fromkeys(("MemoryPressure", "DiskPressure", "PIDPressure"), "False")
    item["status"] |= {
        "addresses": [{"type": "Hostname", "address": location.node}],
        "conditions": [
            _condition(type_, status) | {"lastHeartbeatTime": _CREATED, "reason": f"Kubelet{type_}"}
            for type_, status in (conditions | {"Ready": "True"}).items()
        ],
        "nodeInfo": {key: _uid(key + location.node) for key in ("machineID", "bootID")},
        "images": [
            {"names": [_image_id(name), _image(name)], "sizeBytes": 123_456_789}
            for name in (f"service-{number}" for number in range(_IMAGES_ON_A_NODE))
        ],
    }
    return _stored(item, _managed("kubelet", {"metadata": item["metadata"]}))


def pods(workload: Workload) -> Iterator[Json]:
    template = _pod(workload)
    for name, node_name in zip(workload.pod_names, workload.nodes, strict=True):
        yield template | {
            "metadata": template["metadata"] | {"name": name, "uid": _uid(name)},
            "spec": template["spec"] | {"nodeName": node_name},
        }


def budget(workload: Workload) -> Json:
    return _stored(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": workload.name, "namespace": workload.namespace, "generation": 1},
            "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": workload.name}}},
            "status": {"observedGeneration": 1, "disruptionsAllowed": 1},
        }
    )


def _wishes(app: str) -> list[Json]:
    """Half of the Deployments have none."""
    siblings = {"labelSelector": {"matchLabels": {"app": app}}}
    apart = siblings | {"topologyKey": _HOSTNAME}
    spread = siblings | {"topologyKey": _ZONE, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
    must = {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}
    weighted = {"weight": 100, "podAffinityTerm": apart}
    should = {"preferredDuringSchedulingIgnoredDuringExecution": [weighted]}
    wishes: list[Json] = [
        {"affinity": {"podAntiAffinity": must}},
        {"affinity": {"podAntiAffinity": should}},
        {"topologySpreadConstraints": [spread]},
        {"nodeSelector": {"kubernetes.io/os": "linux"}},
    ]
    return [*wishes, *({} for _ in wishes)]


def _pod(workload: Workload) -> Json:
    name, owner = workload.name, f"{workload.name}-{workload.revision}"
    standard = {"name": name, "instance": name, "version": "1.4.2", "managed-by": "Helm"}
    controller = {"apiVersion": "apps/v1", "kind": workload.kind, "name": owner, "uid": _uid(owner)}
    metadata = {
        "name": owner,
        "generateName": f"{owner}-",
        "namespace": workload.namespace,
        "labels": {"app": name, "pod-template-hash": workload.revision}
        | {f"app.kubernetes.io/{key}": value for key, value in standard.items()},
        "annotations": {"checksum/config": _digest(name), "prometheus.io/scrape": "true"},
        "ownerReferences": [controller | {"controller": True, "blockOwnerDeletion": True}],
    }
    containers = [_container(name, workload.cores - 0.05), _container("proxy", 0.05)]
    token = {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}}
    spec = {
        "schedulerName": objects.STOCK if workload.kind == "DaemonSet" else objects.COLDAISLE,
        "serviceAccountName": name,
        "containers": containers,
        "volumes": [{"name": _TOKEN["name"], "projected": {"sources": [token]}}],
        "tolerations": [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
            for key in ("not-ready", "unreachable")
        ],
        **workload.wishes,
    }
    stages = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")
    status = {
        "phase": "Running",
        "startTime": _CREATED,
        "qosClass": "Burstable",
        "conditions": [_condition(type_, "True") for type_ in (*stages, "PodScheduled")],
        "containerStatuses": list(map(_container_status, containers)),
    }
    return _stored(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status},
        _managed("kube-controller-manager", {"metadata": metadata, "spec": spec}),
        _managed("kubelet", {"status": status | {"containerStatuses": {}}}),
    )


def _container(name: str, cores: float) -> Json:
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10}
    return {
        "name": name,
        "image": _image(name),
        "env": [{"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(6)],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "resources": {
            "requests": {"cpu": f"{round(1000 * cores)}m", "memory": "512Mi"},
            "limits": {"memory": "1Gi"},
        },
        "volumeMounts": [_TOKEN],
        "readinessProbe": probe,
        "livenessProbe": probe,
    }


def _container_status(container: Json) -> Json:
    return {key: container[key] for key in ("name", "image", "resources", "volumeMounts")} | {
        "imageID": _image_id(container["name"]),
        "containerID": f"containerd://{_digest(container['name'])}",
        "allocatedResources": container["resources"]["requests"],
        "ready": True,
        "started": True,
        "state": {"running": {"startedAt": _CREATED}},
    }


def _condition(type_: str, status: str) -> Json:
    return {"type": type_, "status": status, "lastTransitionTime": _CREATED}


def _stored(item: Json, *managers: Json) -> Json:
    added = {"uid": _uid(item["metadata"]["name"]), "creationTimestamp": _CREATED}
    return item | {"metadata": item["metadata"] | added | {"managedFields": list(managers)}}


def _managed(manager: str, owned: Json) -> Json:
    entry = {"manager": manager, "operation": "Update", "apiVersion": "v1", "time": _CREATED}
    return entry | {"fieldsType": "FieldsV1", "fieldsV1": _fields(owned)}


def _fields(value: Any) -> Json:
    if isinstance(value, dict):
        return {f"f:{key}": _fields(each) for key, each in value.items()}
    return {
        f"k:{json.dumps({key: each[key]})}": {".": {}} | _fields(each)
        for each in (value if isinstance(value, list) else ())
        for key in each.keys() & {"name", "type"}
    }


def _image(name: str) -> str:
    return f"registry.example.com/platform/{name}:1.4.2"


def _image_id(name: str) -> str:
    return f"registry.example.com/platform/{name}@sha256:{_digest(name)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _uid(name: str) -> str:
    return str(uuid.UUID(_digest(name)[:32]))
