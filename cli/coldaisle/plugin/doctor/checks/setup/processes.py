"""Whether the operator, the scheduler and the extender are at work, and if not, why.

Their Leases say whether. Their pods say why.
"""

from coldaisle.plugin.doctor.checks.setup.containers import container_problem
from coldaisle.plugin.doctor.checks.setup.wiring import ATTACHED
from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import (
    ERROR,
    NOTE,
    UNKNOWN,
    WARNING,
    Finding,
    Findings,
    passed,
)
from coldaisle.plugin.doctor.unread import UnreadError, known
from coldaisle_cluster.process.heartbeat import Role, Roll, leader_of
from coldaisle_models.support.schema import moment
from coldaisle_models.support.text import counted, utc_minute

_WITHOUT_EXTENDER = "Pods bind without regard to heat."
_LATELY_SECONDS = 600.0


def operator(snapshot: Snapshot) -> Findings:
    roll = snapshot.installation.roll
    yield from _running(
        snapshot,
        "operator",
        "OperatorDown",
        "The operator is not running: nothing is collected, trained, advised or moved.",
        roll if isinstance(roll, UnreadError) else roll.verdict is not None,
    )
    yield passed("It is running.")


def scheduler(snapshot: Snapshot) -> Findings:
    if snapshot.is_attached:
        yield passed(ATTACHED)
        return
    name = known(snapshot.installation.release).scheduler_name
    leases = snapshot.installation.leases
    yield from _running(
        snapshot,
        "kube-scheduler",
        "SchedulerDown",
        "No kube-scheduler of Coldaisle's is at work, so opted-in pods stay Pending.",
        leases
        if isinstance(leases, UnreadError)
        else any(
            leader_of(each, snapshot.now) for each in leases if each["metadata"]["name"] == name
        ),
    )
    yield passed(f"It leads, by the Lease {name}.")


def extender(snapshot: Snapshot) -> Findings:
    roll = snapshot.installation.roll
    role = Role.SHADOW if snapshot.is_shadow else Role.SERVING
    is_up = roll if isinstance(roll, UnreadError) else roll.count(role) > 0
    effect = "Nothing is recorded." if snapshot.is_shadow else _WITHOUT_EXTENDER
    yield from _running(snapshot, "extender", "ExtenderDown", f"{_absence(roll)} {effect}", is_up)
    if snapshot.is_shadow:
        yield passed("It is running, in shadow mode.")
    elif is_up:
        yield from _calls(known(roll), snapshot)
        yield from _past_bypasses(known(roll), snapshot)


def _running(
    snapshot: Snapshot, container: str, reason: str, message: str, is_up: bool | UnreadError
) -> Findings:
    problem = container_problem(container, snapshot)
    if problem and is_up is True:
        message = f"It is at work, but not as it should be. {problem.cause}"
        yield Finding(WARNING, "PodInTrouble", message, problem.fix, problem.commands)
    elif problem and is_up is False:
        yield Finding(ERROR, reason, f"{message} {problem.cause}", problem.fix, problem.commands)
    elif problem:
        yield Finding(WARNING, "PodInTrouble", problem.cause, problem.fix, problem.commands)
    if not known(is_up) and not problem:
        fix = "If it has just been started, wait. Otherwise read its log."
        yield Finding(ERROR, reason, message, fix, snapshot.logs(container))


def _absence(roll: Roll | UnreadError) -> str:
    if isinstance(roll, Roll) and roll.count(Role.UNREADY):
        return "The extender is up but not ready, as it cannot watch the cluster."
    if isinstance(roll, Roll) and roll.count(Role.STANDBY):
        return "An extender stands by, but none is beside a kube-scheduler that leads."
    return "No extender is running."


def _calls(roll: Roll, snapshot: Snapshot) -> Findings:
    verdict = roll.verdict
    if verdict is None:
        message = "It is ready. Only the operator can tell whether pods bind without its answer."
        yield Finding(UNKNOWN, "CallsUnknown", message)
    elif verdict.is_bypassed:
        yield Finding(
            ERROR,
            "ExtenderBypassed",
            "The extender is ready, but the latest opted-in pods were bound without its answer, "
            f"such as {verdict.last_bypassed_pod}. {_WITHOUT_EXTENDER}",
            "Mend what the check `wiring` finds. If that passes, the scheduler's calls fail or "
            "time out, and its log says which. This ends when a pod is placed again.",
            snapshot.logs("kube-scheduler"),
        )
    elif placed := [each.last_placed_at for each in roll.extenders if each.last_placed_at]:
        count = counted(sum(each.placed_pods for each in roll.extenders), "pod")
        last = utc_minute(moment(max(placed)))
        yield passed(f"It has placed {count} since it started, the last at {last}.")
    else:
        message = "It is ready, but has not been called since it started."
        yield Finding(NOTE, "NotCalledYet", message, "Start an opted-in pod, and look again.")


def _past_bypasses(roll: Roll, snapshot: Snapshot) -> Findings:
    """Pods that were bypassed, though the latest were not."""
    verdict = roll.verdict
    if not verdict or verdict.is_bypassed or not (last_at := verdict.last_bypassed_at):
        return
    total = verdict.answered_pods + verdict.bypassed_pods
    message = (
        f"Since the operator started, {verdict.bypassed_pods:,} of {counted(total, 'pod')} went "
        f"without the extender's answer, the last at {utc_minute(moment(last_at))}."
    )
    started_at = max(each.started_at for each in roll.extenders if each.role is Role.SERVING)
    if last_at > max(started_at, snapshot.now - _LATELY_SECONDS):
        fix = "It was running then, so its calls may time out. See that it is not short of CPU."
        yield Finding(WARNING, "BypassedLately", message, fix, snapshot.logs("kube-scheduler"))
    else:
        yield Finding(NOTE, "BypassedEarlier", message)
