"""Why a container of the release does not run, as far as its Deployment and its pods tell."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.shell import placeholder
from coldaisle.plugin.doctor.unread import known_or
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.fields import find_condition

_STARTING_SECONDS = 120.0
_RECENT_SECONDS = 3600.0


class ContainerProblem(NamedTuple):
    cause: str
    fix: str
    commands: Sequence[str]


def container_problem(container: str, snapshot: Snapshot) -> ContainerProblem | None:
    release = snapshot.found_release
    if release is None:
        return None
    deployment = release.deployment_of(container)
    if deployment is None:
        return ContainerProblem("Its Deployment is gone.", "", snapshot.upgrade())
    name = deployment["metadata"]["name"]
    if deployment["spec"].get("replicas") == 0:
        words = ("scale", f"deployment/{name}", "-n", release.namespace, "--replicas=1")
        return ContainerProblem(
            f"Deployment {name} is scaled to zero.", "", [snapshot.shell.kubectl(*words)]
        )
    if failure := find_condition(deployment, "ReplicaFailure"):
        return ContainerProblem(
            f"Its pod is refused: {failure.get('message')}", "Lift that obstacle.", ()
        )
    selector = deployment["spec"]["selector"]["matchLabels"].items()
    problems = (
        _unscheduled(pod, snapshot) or _stuck(pod, container, snapshot)
        for pod in known_or(snapshot.installation.pods, ())
        if selector <= pod["metadata"]["labels"].items()
        and "deletionTimestamp" not in pod["metadata"]
        and pod["status"]["phase"] not in ("Succeeded", "Failed")
    )
    return next(filter(None, problems), None)


def _unscheduled(pod: Json, snapshot: Snapshot) -> ContainerProblem | None:
    refusal = find_condition(pod, "PodScheduled", "False")
    if refusal is None:
        return None
    cause = f"Pod {pod['metadata']['name']} has no node: {refusal.get('message')}"
    if "PersistentVolumeClaim" in cause:
        fix = "Give the cluster a default StorageClass, or let the history go with each pod:"
        return ContainerProblem(cause, fix, snapshot.upgrade("operator.history.persistent=false"))
    return ContainerProblem(
        cause, "Make room, or change its nodeSelector or tolerations in the chart.", ()
    )


def _stuck(pod: Json, container: str, snapshot: Snapshot) -> ContainerProblem | None:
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
        setting = placeholder(variable, f"{key}.repository=")
        fix = "Name a repository that the nodes can pull from:"
        return ContainerProblem(
            f"Pod {name} cannot pull {status['image']}.", fix, snapshot.upgrade(setting)
        )
    is_recent = snapshot.now - _seconds(ended.get("finishedAt")) < _RECENT_SECONDS
    if ended.get("reason") == "OOMKilled" and is_recent:
        limit = placeholder(
            "MEMORY", f"{container if is_ours else 'scheduler'}.resources.limits.memory="
        )
        cause = f"Pod {name} ran out of memory."
        return ContainerProblem(cause, "Raise its limit.", snapshot.upgrade(limit))
    if ended and "running" not in state:
        last_words = "".join(ended.get("message", "").strip().splitlines()[-1:])
        cause = f"In pod {name} it ends with status {ended['exitCode']}. {last_words}".rstrip()
        return ContainerProblem(
            cause, "Read its log.", [snapshot.shell.kubectl(*logs, "--previous")]
        )
    age_seconds = snapshot.now - _seconds(pod["metadata"]["creationTimestamp"])
    if status["ready"] or age_seconds < _STARTING_SECONDS:
        return None
    if waiting:
        describe = snapshot.shell.kubectl("describe", "pod", *where)
        return ContainerProblem(
            f"Pod {name} is stuck in {waiting}.", "Its Events say why.", [describe]
        )
    return ContainerProblem(
        f"In pod {name} it is not ready.", "Read its log.", [snapshot.shell.kubectl(*logs)]
    )


def _seconds(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0.0
