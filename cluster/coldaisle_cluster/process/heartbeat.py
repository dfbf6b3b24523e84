"""The Leases in which the extenders and the operator say how they are.

The scheduler carries on without a word when its extender is down, slow or not wired in, and a dead
process exports no metric. So each extender reports the pods that it placed, and the operator
compares those with the pods that were bound. All times are on the cluster's clock.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal

from coldaisle_cluster.api.client import Api, Json
from coldaisle_cluster.api.watch import MALFORMED
from coldaisle_cluster.resources.base import GROUP
from coldaisle_models.support.schema import Schema

OPERATOR_LEASE = "coldaisle-operator"
LABEL = f"{GROUP}/heartbeat"

_ANNOTATION = f"{GROUP}/report"


class Role(StrEnum):
    SERVING = "serving"
    STANDBY = "standby"
    """Ready, but the scheduler beside it is not the leader."""
    SHADOW = "shadow"
    UNREADY = "unready"
    DOWN = "down"


class Heartbeat(Schema):
    """An extender's report."""

    format_version: Literal[1] = 1
    holder: str
    role: Role
    scheduler_lease: str | None = None
    """The Lease for which the scheduler in its pod competes, if there is one."""
    started_at: float
    renewed_at: float
    placed_pods: int = 0
    """Those that were bound after an answer for which the scheduler had waited."""
    last_placed_at: float | None = None
    recent_pods: Mapping[int, int] = {}
    """The latest of them, counted by the second of their binding."""


class Verdict(Schema):
    """The operator's report on the pods that opted in since it started."""

    format_version: Literal[1] = 1
    answered_pods: int = 0
    bypassed_pods: int = 0
    is_bypassed: bool = False
    """The latest pods were, and no extender has placed a pod, started or taken over since."""
    last_bypassed_at: float | None = None
    last_bypassed_pod: str | None = None
    """One that was bound in that second, as namespace/name."""


@dataclass(frozen=True)
class Roll:
    extenders: tuple[Heartbeat, ...]
    verdict: Verdict | None
    """None while the operator is down."""

    def count(self, role: Role) -> int:
        return sum(each.role is role for each in self.extenders)

    @property
    def is_placing(self) -> bool:
        """Whether a pod that opts in now can be expected to go where Coldaisle says."""
        return self.count(Role.SERVING) > 0 and not (self.verdict and self.verdict.is_bypassed)


def binding_second(pod: Json) -> int | None:
    """The API server stamps a binding, so every watcher puts it in the same second."""
    for each in (pod.get("status") or {}).get("conditions") or ():
        if (each["type"], each["status"]) == ("PodScheduled", "True"):
            stamp = each.get("lastTransitionTime")
            return int(datetime.fromisoformat(stamp).timestamp()) if stamp else None
    return None


async def renew(api: Api, namespace: str, heartbeat: Heartbeat, pod_uid: str | None = None) -> None:
    """The pod owns the Lease, so that it goes when the pod does."""
    holder, seconds = heartbeat.holder, api.timing.lease_seconds
    lease = _lease(f"extender-{holder.lower()}", "extender", heartbeat.renewed_at, seconds)
    if pod_uid:
        owner = {"apiVersion": "v1", "kind": "Pod", "name": holder, "uid": pod_uid}
        lease["metadata"]["ownerReferences"] = [owner]
    await _write(api, namespace, lease, holder, heartbeat)


async def publish_verdict(api: Api, namespace: str, verdict: Verdict) -> None:
    lease = _lease(OPERATOR_LEASE, "operator", api.clock(), 2 * api.timing.lease_seconds)
    await _write(api, namespace, lease, OPERATOR_LEASE, verdict)


async def read_roll(api: Api, namespace: str) -> Roll:
    return roll_of(await api.items(leases_path(namespace)), api.clock())


def roll_of(leases: Sequence[Json], now: float) -> Roll:
    """The reports in a namespace's Leases. One that cannot be read is left out."""
    leaders = {lease["metadata"]["name"]: pod_of(leader_of(lease, now)) for lease in leases}
    extenders, verdict = [], None
    for lease in leases:
        with suppress(*MALFORMED):
            program = lease["metadata"]["labels"][LABEL]
            report = lease["metadata"]["annotations"][_ANNOTATION]
            renewed_at = datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp()
            is_held = abs(now - renewed_at) <= lease["spec"]["leaseDurationSeconds"]
            if program == "extender":
                said = Heartbeat.model_validate_json(report)
                role = _role(said, leaders) if is_held else Role.DOWN
                extenders.append(said.model_copy(update={"role": role}))
            elif is_held:
                verdict = Verdict.model_validate_json(report)
    return Roll(tuple(extenders), verdict)


def leader_of(lease: Json, now: float) -> str:
    """The identity of the kube-scheduler that holds it, if one does. One that dies stays named.

    It writes `renewTime` by its host's clock, so the API server's stamp of that write comes first.
    """
    with suppress(*MALFORMED):
        spec, writes = lease["spec"], lease["metadata"].get("managedFields")
        stamp = max(each["time"] for each in writes) if writes else spec["renewTime"]
        if now - datetime.fromisoformat(stamp).timestamp() <= spec["leaseDurationSeconds"]:
            return spec["holderIdentity"]
    return ""


def pod_of(identity: str) -> str:
    """The name of a kube-scheduler's pod. It calls itself HOST_UUID, and the host is the pod."""
    return identity.rpartition("_")[0]


def _role(said: Heartbeat, leaders: Mapping[str, str]) -> Role:
    is_following = said.scheduler_lease and leaders.get(said.scheduler_lease) != said.holder
    return Role.STANDBY if said.role is Role.SERVING and is_following else said.role


def leases_path(namespace: str) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"


def _lease(name: str, program: str, now: float, seconds: int) -> Json:
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name, "labels": {LABEL: program}},
        "spec": {
            "leaseDurationSeconds": seconds,
            "renewTime": datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        },
    }


async def _write(api: Api, namespace: str, lease: Json, holder: str, report: Schema) -> None:
    metadata = lease["metadata"]
    metadata["annotations"] = {_ANNOTATION: report.model_dump_json(exclude_none=True)}
    lease["spec"]["holderIdentity"] = holder
    manager = f"coldaisle-{metadata['labels'][LABEL]}"
    await api.apply(f"{leases_path(namespace)}/{metadata['name']}", lease, manager)
