"""The one record of a pod."""

import math
import re
import sys
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import TypeVar, cast

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.evictable import (
    REPLICATORS,
    is_virtual_machine,
    may_ever_move,
    opts_in,
)
from coldaisle_cluster.objects.fields import controller, is_critical, is_ready
from coldaisle_cluster.objects.needs import Needs
from coldaisle_cluster.objects.quantities import requested_gpus
from coldaisle_cluster.objects.selectors import Label
from coldaisle_cluster.resources.base import GROUP
from coldaisle_models.state.demand import RESOURCES, Demand

T = TypeVar("T", bound=Hashable)

SPREAD_ANNOTATION = f"{GROUP}/spread"

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
"""A field selector under which a pod that finishes looks deleted."""

_SCHEDULED_JOB = re.compile(r"(.+)-[0-9]{8}")
"""A CronJob names each Job after its minute, counted from 1970."""

_KINDS_WITH_ONE_TEMPLATE = {
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Job",
    "ReplicaSet",
    "StatefulSet",
}


@dataclass(frozen=True, slots=True)
class PodInfo:
    uid: str
    name: str
    """As namespace/name."""
    node: str | None
    demand: Demand
    """What it requests, and so is taken to use until more is known."""
    owner: str | None
    """The UID of its controller."""
    workload: str | None
    """Shared by the pods that are expected to use alike, as namespace/kind/name."""
    is_workload: bool
    """False for DaemonSet and static pods, which come and go with their node."""
    is_terminating: bool
    started_at: float | None
    """When its containers started. None until they have."""
    is_critical: bool = False
    """It has one of the system's priorities."""
    is_learned: bool = False
    """The use in `demand` is what the pods of its workload were measured to use."""
    labels: tuple[Label, ...] = ()
    needs: Needs = field(default_factory=Needs)
    claims: tuple[str, ...] = ()
    """Its PersistentVolumeClaims, as namespace/name."""
    has_device_claims: bool = False
    nominated_node: str | None = None
    """Where preemption has made room for it."""
    created_at: float = 0.0
    is_ready: bool = False
    is_replica: bool = False
    """kube-scheduler would spread the pods of its owner."""
    waives_spreading: bool = False
    may_move: bool = False
    """Nothing in its own object rules out an eviction, once it is ready."""
    opts_into_eviction: bool = False
    will_finish: bool = False
    """It runs to completion, as a Job's pod does."""

    @property
    def is_pinned(self) -> bool:
        """Whether it keeps its node on for as long as its owner likes."""
        return self.is_workload and not (self.may_move or self.will_finish)

    @property
    def namespace(self) -> str:
        return self.name.partition("/")[0]

    @classmethod
    def of(cls, pod: Json, now: float = math.inf) -> "PodInfo":
        """Read a Pod. It has started no later than `now`, whatever its kubelet's clock says."""
        metadata, owner = pod["metadata"], controller(pod)
        name = f"{metadata.get('namespace')}/{metadata['name']}"
        status, needs = pod.get("status") or {}, _shared_needs(Needs.of(pod))
        requested = dict(needs.requests)
        cores, memory, storage, _ = (requested.get(each, 0.0) for each in RESOURCES)
        demand = _shared(Demand.requesting(cores, requested_gpus(pod), memory, storage))
        created_at = metadata.get("creationTimestamp")
        return cls(
            uid=str(metadata.get("uid") or name),
            name=name,
            node=pod["spec"].get("nodeName") or None,
            demand=demand,
            owner=sys.intern(str(owner["uid"])) if owner else None,
            workload=_workload(metadata, owner, demand),
            is_workload=owner.get("kind") not in ("DaemonSet", "Node"),
            is_terminating="deletionTimestamp" in metadata,
            started_at=_started_at(status, now),
            is_critical=is_critical(pod),
            labels=_shared_labels(tuple((metadata.get("labels") or {}).items())),
            needs=needs,
            claims=tuple(_claims(pod)),
            has_device_claims=bool(pod["spec"].get("resourceClaims")),
            nominated_node=status.get("nominatedNodeName"),
            created_at=datetime.fromisoformat(created_at).timestamp() if created_at else 0.0,
            is_ready=is_ready(pod),
            is_replica=owner.get("kind") in REPLICATORS,
            waives_spreading=(metadata.get("annotations") or {}).get(SPREAD_ANNOTATION) == "false",
            may_move=may_ever_move(pod),
            opts_into_eviction=opts_in(pod),
            will_finish=pod["spec"].get("restartPolicy") in ("Never", "OnFailure")
            and not is_virtual_machine(pod),
        )


@lru_cache(maxsize=1024)
def _shared_labels(labels: tuple[Label, ...]) -> tuple[Label, ...]:
    """Replicas keep one copy between them."""
    return tuple((sys.intern(key), sys.intern(value)) for key, value in labels)


@lru_cache(maxsize=1024)
def _shared_needs(needs: Needs) -> Needs:
    """The same for needs. A DaemonSet's pods each name their node, and can share only the rest."""
    return replace(needs, requests=_shared(needs.requests), tolerations=_shared(needs.tolerations))


def _shared(value: T) -> T:
    """An equal value that is in memory already, if one was seen lately."""
    return cast(T, _first_seen(value))


@lru_cache(maxsize=1024)
def _first_seen(value: Hashable) -> Hashable:
    return value


def _claims(pod: Json) -> Iterator[str]:
    metadata = pod["metadata"]
    for volume in pod["spec"].get("volumes") or ():
        if claim := volume.get("persistentVolumeClaim"):
            yield f"{metadata.get('namespace')}/{claim['claimName']}"
        elif "ephemeral" in volume:
            yield f"{metadata.get('namespace')}/{metadata['name']}-{volume['name']}"


def _workload(metadata: Json, owner: Json, demand: Demand) -> str | None:
    """Outlives a rollout and a CronJob's run. Their names tell it, so no owner is looked up."""
    kind, name = owner.get("kind"), owner.get("name")
    if not name:
        return None
    revision = (metadata.get("labels") or {}).get("pod-template-hash")
    if kind == "ReplicaSet" and revision:
        kind, name = "Deployment", name.removesuffix(f"-{revision}")
    elif kind == "Job" and (scheduled := _SCHEDULED_JOB.fullmatch(name)):
        kind, name = "CronJob", scheduled[1]
    elif kind not in _KINDS_WITH_ONE_TEMPLATE:
        # Such an owner may have pods in several roles, like a head and its workers.
        name = f"{name}/{demand.requested_cores:g}"
    return sys.intern(f"{metadata.get('namespace')}/{kind}/{name}")


def _started_at(status: Json, now: float) -> float | None:
    if status.get("phase") != "Running":
        return None
    running = (each.get("state", {}).get("running") for each in status.get("containerStatuses", ()))
    times = [state["startedAt"] for state in running if state and state.get("startedAt")]
    latest = max(times, default=status.get("startTime"))
    # A kubelet whose clock runs ahead must not keep its pods in the ledger.
    return min(datetime.fromisoformat(latest).timestamp(), now) if latest else now
