"""Why a container of the release does not run, as far as its Deployment and its pods tell."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from coldaisle.plugin.doctor.findings import UnreadError
from coldaisle.plugin.doctor.shell import blank
from coldaisle.plugin.doctor.survey.snapshot import Snapshot
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.fields import find_condition

_STARTING_SECONDS = 120.0
_RECENT_SECONDS = 3600.0


class Trouble(NamedTuple):
    cause: str
    fix: str
    commands: Sequence[str]


def trouble_with(container: str, snapshot: Snapshot) -> Trouble | None:
    release = snapshot.found_release
    if release is None:
        return None
    deployment = release.deployment_of(container)
    if deployment is None:
        return Trouble("Its Deployment is gone.", "", snapshot.upgrade())
    name = deployment["metadata"]["name"]
    if deployment["spec"].get("replicas") == 0:
        words = ("scale", f"deployment/{name}", "-n", release.namespace, "--replicas=1")
        return Trouble(
            f"Deployment {name} is scaled to zero.", "", [snapshot.shell.kubectl(*words)]
        )
    if failure := find_condition(deployment, "ReplicaFailure"):
        return Trouble(f"Its pod is refused: {failure.get('message')}", "Lift that obstacle.", ())
    selector = deployment["spec"]["selector"]["matchLabels"].items()
    pods = () if isinstance(snapshot.installation.pods, UnreadError) else snapshot.installation.pods
    troubles = (
        _unscheduled(pod, snapshot) or _stuck(pod, container, snapshot)
        for pod in pods
        if selector <= pod["metadata"]["labels"].items()
        and "deletionTimestamp" not in pod["metadata"]
        and pod["status"]["phase"] not in ("Succeeded", "Failed")
    )
    return next(filter(None, troubles), None)


def _unscheduled(pod: Json, snapshot: Snapshot) -> Trouble | None:
    refusal = find_condition(pod, "PodScheduled", "False")
    if refusal is None:
        return None
    cause = f"Pod {pod['metadata']['name']} has no node: {refusal.get('message')}"
    if "PersistentVolumeClaim" in cause:
        fix = "Give the cluster a default StorageClass, or let the history go with each pod:"
        return Trouble(cause, fix, snapshot.upgrade("operator.history.persistent=false"))
    return Trouble(cause, "Make room, or change its nodeSelector or tolerations in the chart.", ())


def _stuck(pod: Json, container: str, snapshot: Snapshot) -> Trouble | None:
    statuses = pod["status"].get("containerStatuses", ())
    status = next((each for each in statuses if each["name"] == container), None)
    if status is None:
        return None
    name, state = pod["metadata"]["name"], status["state"]
    where = (name, "-n", pod["metadata"]["namespace"])
    logs = ("logs", *where, "-c", container)
    waiting = state.get("waiting", {}).get("reason", "")
    ended = state.get("terminated") or status.get("lastState", {}).get("terminated") or {}
    is_ours = container != "kube-scheduler"

    if "Image" in waiting:
        variable, key = ("IMAGE", "image") if is_ours else ("SCHEDULER_IMAGE", "scheduler.image")
        setting = blank(variable, f"{key}.repository=")
        fix = "Name a repository that the nodes can pull from:"
        return Trouble(f"Pod {name} cannot pull {status['image']}.", fix, snapshot.upgrade(setting))
    is_recent = snapshot.now - _seconds(ended.get("finishedAt")) < _RECENT_SECONDS
    if ended.get("reason") == "OOMKilled" and is_recent:
        limit = blank("MEMORY", f"{container if is_ours else 'scheduler'}.resources.limits.memory=")
        cause = f"Pod {name} ran out of memory."
        return Trouble(cause, "Raise its limit.", snapshot.upgrade(limit))
    if ended and "running" not in state:
        last_words = "".join(ended.get("message", "").strip().splitlines()[-1:])
        cause = f"In pod {name} it ends with status {ended['exitCode']}. {last_words}".rstrip()
        return Trouble(cause, "Read its log.", [snapshot.shell.kubectl(*logs, "--previous")])
    age_seconds = snapshot.now - _seconds(pod["metadata"]["creationTimestamp"])
    if status["ready"] or age_seconds < _STARTING_SECONDS:
        return None
    if waiting:
        describe = snapshot.shell.kubectl("describe", "pod", *where)
        return Trouble(f"Pod {name} is stuck in {waiting}.", "Its Events say why.", [describe])
    return Trouble(
        f"In pod {name} it is not ready.", "Read its log.", [snapshot.shell.kubectl(*logs)]
    )


def _seconds(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0.0
