"""Whether each BMC answers, takes its password and belongs to its node.

BMCs are often on a network that only the operator can reach, so silence here is no fault by itself.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from coldaisle.plugin.doctor.checks.hall.power import is_in_use
from coldaisle.plugin.doctor.collect.bmcs import Answer, is_silent, network_of
from coldaisle.plugin.doctor.collect.rights import withholds_secret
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
from coldaisle.plugin.doctor.shell import json_word
from coldaisle.plugin.doctor.unread import UnreadError, known
from coldaisle_cluster.node_power.bmc.interface import BmcError, BmcReport, Fault
from coldaisle_cluster.node_power.steps import has_failed
from coldaisle_cluster.resources import NodePower
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.text import counted, utc_minute

_FAULTS = {
    Fault.BAD_CREDENTIALS: ("cannot be logged in to", "Correct the Secret, or its name."),
    Fault.UNTRUSTED: (
        "cannot be trusted",
        "Put the authority's certificate, or the BMC's own, in the Secret's ca.crt, and use the "
        "name that the BMC's certificate has.",
    ),
    Fault.WRONG_MACHINE: ("may be another machine's", "Correct each NodePower's address."),
    Fault.REFUSED: ("will not report the power", "Correct each NodePower's address."),
}


def bmcs(snapshot: Snapshot) -> Findings:
    if not is_in_use(snapshot):
        yield passed("None is in use.")
        return
    powers, answers = known(snapshot.powers), dict(sorted(snapshot.bmcs.items()))
    known(snapshot.nodes)
    for fault, (problem, fix) in _FAULTS.items():
        errors = ((name, each) for name, each in answers.items() if isinstance(each, BmcError))
        if lines := [f"{name}: {error}" for name, error in errors if error.fault is fault]:
            yield Finding(ERROR, fault, f"{counted(len(lines), 'BMC')} {problem}.", fix, (), lines)
    reports = {name: each for name, each in answers.items() if isinstance(each, BmcReport)}
    yield from _reports(reports, powers, snapshot)
    yield from _unanswered(answers, powers, snapshot)
    yield from _secrets(powers, snapshot)
    if reports or not answers:
        answer = counted(len(reports), "BMC", "answers", "answer")
        yield passed(f"{answer} from here for the right machine.")


def _reports(
    reports: Mapping[str, BmcReport], powers: Mapping[str, NodePower], snapshot: Snapshot
) -> Findings:
    if lines := [f"{name}: {each.objection}" for name, each in reports.items() if each.objection]:
        message = f"{counted(len(lines), 'node')} cannot be shut down gracefully, and will stay on."
        yield Finding(WARNING, "NoGracefulShutdown", message, objects=lines)
    running = {name for name in reports if powers[name].state is NodeState.RUNNING}
    ready = (name for name in sorted(running) if snapshot.store.nodes[name].is_ready)
    if names := [name for name in ready if not reports[name].is_on]:
        message = "These nodes are Ready, yet their BMCs report that they are off."
        yield Finding(WARNING, "BMCDisagrees", message, "Reset each BMC.", objects=names)
    if names := [name for name in reports if powers[name].status.reason == Fault.UNREACHABLE]:
        message = "These BMCs answer from here, but did not answer the operator."
        fix = "Check the chart's networkPolicy.bmcs, and the route from the operator's node."
        yield Finding(WARNING, "OperatorCannotReachBMC", message, fix, objects=names)


def _unanswered(
    answers: Mapping[str, Answer], powers: Mapping[str, NodePower], snapshot: Snapshot
) -> Findings:
    def network(name: str) -> Hashable:
        return network_of(snapshot.store, powers[name])

    reached = {network(name) for name, each in answers.items() if isinstance(each, BmcReport)}
    lines = defaultdict(list)
    for name, answer in answers.items():
        if not (isinstance(answer, UnreadError) or is_silent(answer)):
            continue
        why = str(answer).removesuffix(".")
        last = _operators_view(powers[name])
        severity = WARNING if is_silent(answer) and network(name) in reached else NOTE
        severity = UNKNOWN if severity is NOTE and not last else severity
        lines[severity].append(f"{name}: {why}. {last or ''}".rstrip())
    if silent := lines[WARNING]:
        message = (
            f"{counted(len(silent), 'BMC', 'is', 'are')} silent, though others of the zone answer."
        )
        yield Finding(WARNING, Fault.UNREACHABLE, message, "Check each address.", objects=silent)
    if told := lines[NOTE]:
        message = f"{counted(len(told), 'BMC')} cannot be asked from here. The operator has asked."
        yield Finding(NOTE, "BMCOutOfReach", message, objects=told)
    if unasked := lines[UNKNOWN]:
        yield Finding(
            UNKNOWN,
            "BMCNotChecked",
            f"{counted(len(unasked), 'BMC')} cannot be asked from here, and the operator has "
            "recorded no answer yet.",
            "It asks before each stop. To know now, run the doctor on the BMCs' network, with the "
            "right to get their Secrets.",
            objects=unasked,
        )


def _operators_view(power: NodePower) -> str | None:
    """It asks a BMC only to switch its node, so of one that has always run it knows nothing."""
    status = power.status
    if has_failed(power):
        return f"The operator found: {status.message}"
    at = status.since if power.state in (NodeState.DRAINING, NodeState.STOPPING) else None
    # An address that has changed since then has not been tried.
    is_current = status.observed_generation == power.metadata.generation
    at = at or status.switched_at
    return f"It answered the operator at {utc_minute(at)}." if at and is_current else None


def _secrets(powers: Mapping[str, NodePower], snapshot: Snapshot) -> Findings:
    names = sorted({name for each in powers.values() if (name := each.spec.secret_name)})
    release = snapshot.found_release
    if withheld := [name for name in names if release and withholds_secret(release, name)]:
        yield Finding(
            ERROR,
            "SecretNotPermitted",
            f"NodePowers name {counted(len(withheld), 'Secret')} that the operator may not read.",
            "If they are meant for BMCs:",
            snapshot.upgrade(json_word(names, "power.secretNames="), as_json=True),
            withheld,
        )
