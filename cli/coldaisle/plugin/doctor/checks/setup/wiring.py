"""Whether kube-scheduler suits the cluster, and is told to ask the extender."""

import json
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

import yaml

from coldaisle.plugin.doctor.collect.release import CONFIGURATION_ANNOTATION, Release
from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import (
    ERROR,
    NOTE,
    UNKNOWN,
    WARNING,
    Finding,
    Findings,
    Severity,
    passed,
)
from coldaisle.plugin.doctor.unread import UnreadError, known
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.api.watch import MALFORMED
from coldaisle_cluster.chart import SCHEDULER_NAME

ATTACHED = "The extender is attached to the cluster's own scheduler."

_VERSION = re.compile(r"v?(\d+)\.(\d+)\.(\d+)")

_EFFECTS = {
    "filterVerb": (ERROR, "no node is barred"),
    "prioritizeVerb": (ERROR, "no node is preferred"),
    "managedResources": (ERROR, "most pods are not sent to the extender"),
    "preemptVerb": (WARNING, "pods are preempted on nodes that the extender then refuses"),
    "ignorable": (WARNING, "pods wait while the extender is down"),
    "nodeCacheCapable": (WARNING, "every call carries whole Nodes"),
    "percentageOfNodesToScore": (WARNING, "pods can be placed past a limit"),
}
"""What follows if a setting is not as the chart made it."""


def version(snapshot: Snapshot) -> Findings:
    """Version skew: a scheduler may be one minor version behind the API server, and not ahead."""
    release = known(snapshot.installation.release)
    if release.is_attached:
        yield passed(ATTACHED)
        return
    image = _scheduler(release)["image"]
    tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    ours, theirs = _VERSION.match(tag), _VERSION.match(snapshot.server_version)
    if not (ours and theirs):
        message = f"The image {image} cannot be compared with version {snapshot.server_version}."
        yield Finding(UNKNOWN, "VersionUnknown", message)
        return
    behind = int(theirs[2]) - int(ours[2])
    versions = f"kube-scheduler is {ours[0]} and the API server {theirs[0]}"
    follow = snapshot.upgrade("scheduler.image.tag=")
    if behind == 0:
        yield passed(f"{versions}.")
    elif behind == 1:
        message = (
            f"{versions}. That is supported, but will not be after the cluster's next upgrade."
        )
        yield Finding(NOTE, "SchedulerBehind", message, "To follow the cluster:", follow)
    else:
        message = (
            f"{versions}, which Kubernetes does not support. It may wait for ever for a resource "
            "that is not served, or ignore what pods ask for."
        )
        yield Finding(ERROR, "VersionSkew", message, "Let it follow the cluster:", follow)


def wiring(snapshot: Snapshot) -> Findings:
    release = known(snapshot.installation.release)
    if release.is_attached:
        yield from _control_plane(snapshot, release)
        return
    _scheduler(release)
    try:
        faults = list(_faults(known(snapshot.installation.scheduler_configuration), release))
    except (yaml.YAMLError, *MALFORMED):
        faults = [(ERROR, "It is no KubeSchedulerConfiguration.")]
    if faults:
        name = release.scheduler_name
        restart = ("rollout", "restart", f"deployment/{name}", "-n", release.namespace)
        is_cut = any(severity == ERROR for severity, _ in faults)
        yield Finding(
            ERROR if is_cut else WARNING,
            "NotWiredIn" if is_cut else "WiredInPart",
            f"kube-scheduler's configuration, in ConfigMap {name}, is not the chart's.",
            "Restore it, and have it read again:",
            [*snapshot.upgrade(), snapshot.shell.kubectl(*restart)],
            [fault for _, fault in faults],
        )
    what = "nothing, as shadow mode wants" if release.is_shadow else "the extender"
    yield passed(f"The profile `{SCHEDULER_NAME}` calls {what}.")


def _scheduler(release: Release) -> Json:
    if container := release.container("kube-scheduler"):
        return container
    raise UnreadError("the release has no kube-scheduler")


def _faults(text: str | None, release: Release) -> Iterator[tuple[Severity, str]]:
    if not release.flags("kube-scheduler", "--config"):
        yield ERROR, "kube-scheduler is started without --config."
    if text is None:
        yield ERROR, "It is gone."
        return
    configuration = yaml.safe_load(text)
    profiles = {each.get("schedulerName"): each for each in configuration.get("profiles") or ()}
    if SCHEDULER_NAME not in profiles:
        yield ERROR, f"No profile is named {SCHEDULER_NAME}, so opted-in pods stay Pending."
    if release.is_shadow:
        return
    port = "".join(release.flags("extender", "--port")[-1:])
    extenders = configuration.get("extenders") or ()
    ours = next((each for each in extenders if _is_local(each["urlPrefix"], port)), None)
    if ours is None:
        yield ERROR, f"No extender is called at http://127.0.0.1:{port}."
        return
    charts = release.recorded("scheduler", CONFIGURATION_ANNOTATION)
    wanted = charts | charts["extenders"][0]
    in_force = configuration | profiles.get(SCHEDULER_NAME, {}) | ours
    for key, (severity, effect) in _EFFECTS.items():
        # kube-scheduler takes an empty value for an absent one.
        if (in_force.get(key) or None) != (wanted.get(key) or None):
            value = json.dumps(wanted[key]) if key in wanted else "absent"
            yield severity, f"Unless {key} is {value}, {effect}."


def _is_local(url: str, port: str) -> bool:
    parts = urlsplit(url)
    is_loopback = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost")
    return is_loopback and str(parts.port) == port and not parts.path.strip("/")


def _control_plane(snapshot: Snapshot, release: Release) -> Findings:
    """Whether the cluster's own scheduler has a configuration file, whose content is hidden."""
    if release.is_shadow:
        yield passed("In shadow mode the extender need not be called.")
        return
    unconfigured = [
        pod["metadata"]["name"]
        for pod in known(snapshot.installation.control_plane_schedulers)
        if not any(
            "--config" in word
            for container in pod["spec"]["containers"]
            for word in (*container.get("command", ()), *container.get("args", ()))
        )
    ]
    if unconfigured:
        name = release.scheduler_name
        words = ("get", "configmap", name, "-n", release.namespace)
        yield Finding(
            ERROR,
            "NotWiredIn",
            "The cluster's scheduler runs without --config, so it does not know the extender.",
            "Put this file on each control-plane node, and name it in kube-scheduler's --config:",
            [snapshot.shell.kubectl(*words, "-o", r"jsonpath={.data.config\.yaml}")],
            unconfigured,
        )
    else:
        message = f"{ATTACHED} Its configuration is out of sight, so go by the check `extender`."
        yield Finding(NOTE, "Attached", message)
