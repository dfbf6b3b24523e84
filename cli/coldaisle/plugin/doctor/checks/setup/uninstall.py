"""What would wait for ever for a scheduler that is gone."""

from coldaisle.plugin.doctor.checks.hall.power import owed_a_start
from coldaisle.plugin.doctor.collect.rights import SWITCHING
from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.collect.workloads import Workload
from coldaisle.plugin.doctor.findings import ERROR, NOTE, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.shell import Shell
from coldaisle.plugin.doctor.unread import UnreadError, known, known_or
from coldaisle_cluster.api.client import Json
from coldaisle_models.support.text import counted

KYVERNO_RULE = "coldaisle-opt-in"


def uninstall(snapshot: Snapshot) -> Findings:
    """Workloads that name the scheduler. They are a fault only once Coldaisle is gone."""
    if snapshot.installation.releases == () and not snapshot.has_running_program:
        yield from before_uninstall(snapshot)
        return
    if workloads := snapshot.known_workloads:
        yield Finding(
            NOTE,
            "WouldHang",
            f"The new pods of {counted(len(workloads), 'workload')} would hang after an uninstall.",
            "For the commands that opt them out:",
            [snapshot.shell.kubectl("coldaisle", "doctor", "--uninstall")],
            [str(each) for each in workloads],
        )
    yield from _conclusion(snapshot, is_clear=not workloads)


def before_uninstall(snapshot: Snapshot) -> Findings:
    workloads, shell = snapshot.known_workloads, snapshot.shell
    if editable := [each for each in workloads if each.has_editable_template]:
        yield Finding(
            ERROR,
            "TemplateNamesScheduler",
            f"Without Coldaisle, new pods of {counted(len(editable), 'workload')} stay Pending.",
            "Opt them out, also in their manifests. That replaces their pods.",
            [_opting_out(each, shell) for each in editable],
            [str(each) for each in editable],
        )
    if fixed := [each for each in workloads if each.kind in ("Job", "Pod")]:
        message = "These name the scheduler, and cannot be changed."
        fix = "Let each Job finish and each pod be placed, or create them anew."
        yield Finding(ERROR, "CannotOptOut", message, fix, objects=[str(each) for each in fixed])
    if others := [each for each in workloads if each not in {*editable, *fixed}]:
        yield Finding(
            ERROR,
            "ControllerNamesScheduler",
            "These controllers make pods that name the scheduler.",
            "Take schedulerName out of each. If only its namespace's label put it in the pods, "
            "nothing is to be done.",
            objects=[str(each) for each in others],
        )
    if snapshot.has_kyverno_rule is True:
        message = "A Kyverno rule opts new pods in, and an uninstall leaves it behind."
        command = shell.kubectl("delete", "clusterpolicy.kyverno.io", KYVERNO_RULE)
        yield Finding(ERROR, "RuleNamesScheduler", message, "", [command])
    units = (each.resource for each in known_or(snapshot.units, ()))
    if set_by_us := [u.metadata.name for u in units if u.is_held or u.spec.mode == "Control"]:
        message = "Coldaisle sets these cooling units, and only a running operator restores them."
        command = shell.kubectl("coldaisle", "restore-cooling", "--all")
        yield Finding(ERROR, "UnitsInControl", message, "", [command], set_by_us)
    yield from _stopped_nodes(snapshot)
    if snapshot.is_attached:
        message = "The cluster's own scheduler would keep calling an extender that is gone."
        yield Finding(NOTE, "StillAttached", message, "Take it out of its configuration first.")
    yield from _conclusion(snapshot, is_clear=True)
    # A stopped node shows in either.
    if isinstance(snapshot.powers, UnreadError):
        known(snapshot.nodes)


def _stopped_nodes(snapshot: Snapshot) -> Findings:
    if not (stopped := owed_a_start(snapshot)):
        return
    denied = known_or(snapshot.installation.denied, ())
    has_hook = snapshot.installation.releases != () and SWITCHING not in denied
    outcome = (
        "Helm's hook starts them, but a tool that skips hooks leaves them off."
        if has_hook
        else "Nothing will start them."
    )
    yield Finding(
        WARNING if has_hook else ERROR,
        "NodesStopped",
        f"Coldaisle has stopped {counted(len(stopped), 'node')}. {outcome}",
        "Start them, and keep them on:",
        [snapshot.shell.kubectl("coldaisle", "power", "start", "--all")],
        stopped,
    )


def _conclusion(snapshot: Snapshot, *, is_clear: bool) -> Findings:
    """A pass, if nothing was found and every collection could be read."""
    for part in (*snapshot.workloads, snapshot.has_kyverno_rule):
        known(part)
    if is_clear:
        yield passed("No workload names the scheduler, so none would hang after an uninstall.")


def _opting_out(workload: Workload, shell: Shell) -> str:
    patch: Json = {"spec": {"template": {"spec": {"schedulerName": None}}}}
    if workload.kind == "CronJob":
        patch = {"spec": {"jobTemplate": patch}}
    target = f"{workload.kind.lower()}/{workload.name}"
    return shell.patch(target, "-n", workload.namespace, change=patch)
