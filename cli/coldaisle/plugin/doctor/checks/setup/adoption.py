"""Which pods go through Coldaisle, and whether they get anywhere."""

from collections import defaultdict
from collections.abc import Sequence

from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.collect.workloads import PendingPod
from coldaisle.plugin.doctor.findings import ERROR, NOTE, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.shell import Shell, placeholder
from coldaisle.plugin.doctor.unread import known, known_or
from coldaisle_cluster.chart import SCHEDULER_NAME
from coldaisle_extender.verbs import REASONS
from coldaisle_models.support.text import counted
from coldaisle_operator.rebalancing.replacement.admission import OPT_IN_LABEL

ENABLED = "enabled"
_OPTING_OUT = ("disabled", "disable", "false", "no", "none", "off")

_PATIENCE_SECONDS = 30.0
"""A change of leader takes about half of this."""


def opt_in(snapshot: Snapshot) -> Findings:
    if snapshot.is_shadow:
        yield passed("In shadow mode no pod needs to opt in.")
    elif snapshot.is_attached:
        yield passed("Every pod of the cluster's own scheduler goes through the extender.")
    elif known(snapshot.has_opted_in_pod):
        yield passed("Pods name Coldaisle's scheduler.")
    else:
        yield _none_opted_in(snapshot)


def namespaces(snapshot: Snapshot) -> Findings:
    labels, shell = known(snapshot.namespace_labels), snapshot.shell
    meant = [name for name, value in labels.items() if value.lower() not in _OPTING_OUT]
    if mistyped := [name for name in meant if labels[name] != ENABLED]:
        yield Finding(
            WARNING,
            "UnknownLabelValue",
            f"Only the value `{ENABLED}` of {OPT_IN_LABEL} opts a namespace in.",
            "If that was meant:",
            [
                shell.kubectl(
                    "label", "--overwrite", "namespace", name, f"{OPT_IN_LABEL}={ENABLED}"
                )
                for name in mistyped
            ],
            [f"{name}: {labels[name]!r}" for name in mistyped],
        )
    enabled = [name for name, value in labels.items() if value == ENABLED]
    if exempt := [name for name in enabled if _is_exempt(name, snapshot)]:
        message = "What brings the cluster or Coldaisle up is never opted in, whatever its label."
        yield Finding(NOTE, "ExemptNamespace", message, objects=exempt)
    enabled = [name for name in enabled if name not in exempt]
    if enabled and snapshot.is_shadow:
        yield passed("In shadow mode no namespace is opted in.")
    elif enabled and not (known(snapshot.has_policy) or known(snapshot.has_kyverno_rule)):
        yield Finding(
            WARNING,
            "LabelWithoutPolicy",
            f"{counted(len(enabled), 'namespace', 'is', 'are')} labelled to opt in, but no "
            "admission policy acts on the label.",
            "This takes a cluster that serves MutatingAdmissionPolicy. For others, the manual has "
            "a Kyverno rule.",
            snapshot.upgrade("namespaceOptIn=true"),
            enabled,
        )
    else:
        yield passed(f"{counted(len(enabled), 'namespace', 'is', 'are')} opted in by label.")


def _is_exempt(namespace: str, snapshot: Snapshot) -> bool:
    return namespace in ("kube-system", snapshot.found_release and snapshot.found_release.namespace)


def pending(snapshot: Snapshot) -> Findings:
    pods = known(snapshot.pending_pods)
    yield from _not_looked_at(pods, snapshot)
    tried = [each for each in pods if each.refusal and each.scheduler == SCHEDULER_NAME]
    if refused := [each for each in tried if _is_refused_by_extender(each)]:
        strict = [name for name, zone in snapshot.store.zones.items() if zone.spec.strict]
        yield Finding(
            WARNING,
            "PodsRefused",
            f"Strict mode keeps {counted(len(refused), 'pod')} waiting: {refused[0].refusal}",
            "They bind once there is room. To give them the least bad node now:",
            [each for name in strict for each in snapshot.change_zone(name, {"strict": False})],
            _names(refused),
        )
    if unfit := [each for each in tried if not _is_refused_by_extender(each)]:
        message = (
            f"{counted(len(unfit), 'opted-in pod', 'fits', 'fit')} no node, as under any "
            f"scheduler: {unfit[0].refusal}"
        )
        yield Finding(NOTE, "PodsUnschedulable", message, objects=_names(unfit))
    else:
        yield passed("No opted-in pod is kept waiting.")


def _not_looked_at(pods: Sequence[PendingPod], snapshot: Snapshot) -> Findings:
    by_scheduler = defaultdict(list)
    for pod in pods:
        # A scheduler that has chosen a node says nothing while it waits for a volume to be made.
        is_excused = pod.refusal is not None or (pod.has_claim and pod.scheduler == SCHEDULER_NAME)
        if not is_excused and snapshot.now - pod.created_at >= _PATIENCE_SECONDS:
            by_scheduler[pod.scheduler].append(pod.name)
    if names := by_scheduler.pop(SCHEDULER_NAME, None):
        message = (
            f"{counted(len(names), 'opted-in pod', 'has', 'have')} waited over "
            f"{_PATIENCE_SECONDS:g} s, and no scheduler has looked."
        )
        fix = "Mend what the checks `scheduler` and `wiring` find."
        yield Finding(ERROR, "PodsIgnored", message, fix, objects=names)
    for wrong, names in by_scheduler.items():
        message = f"{counted(len(names), 'pod', 'waits', 'wait')} for a scheduler named {wrong!r}."
        fix = f"Coldaisle's is `{SCHEDULER_NAME}`, whatever the release is called. Correct each:"
        yield Finding(ERROR, "WrongSchedulerName", message, fix, _opting_in(snapshot.shell), names)


def _is_refused_by_extender(pod: PendingPod) -> bool:
    return any(reason in (pod.refusal or "") for reason in REASONS.values())


def _none_opted_in(snapshot: Snapshot) -> Finding:
    message = "No pod names Coldaisle's scheduler, so it places none."
    if snapshot.known_workloads:
        return Finding(NOTE, "OptedInButIdle", "Workloads have opted in, but none has a pod now.")
    labels = known_or(snapshot.namespace_labels, {})
    enabled = [n for n, value in labels.items() if value == ENABLED and not _is_exempt(n, snapshot)]
    if enabled and snapshot.has_policy is True:
        fix = "A namespace's label acts on new pods only. To replace the running ones:"
        restarts = [
            snapshot.shell.kubectl("rollout", "restart", "deployment", "-n", n) for n in enabled
        ]
        return Finding(WARNING, "NoPodOptedIn", message, fix, restarts)
    fix = "Opt a workload in. That replaces its pods."
    return Finding(WARNING, "NoPodOptedIn", message, fix, _opting_in(snapshot.shell))


def _opting_in(shell: Shell) -> list[str]:
    patch = {"spec": {"template": {"spec": {"schedulerName": SCHEDULER_NAME}}}}
    target = "deployment", placeholder("DEPLOYMENT"), "-n", placeholder("NAMESPACE")
    return [shell.patch(*target, change=patch)]


def _names(pods: Sequence[PendingPod]) -> list[str]:
    return [each.name for each in pods]
