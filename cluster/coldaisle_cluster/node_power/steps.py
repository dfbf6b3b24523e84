"""A node's next step, as a pure function of what is stored, what is wanted and what is seen.

    Running ⇄ Draining → Stopping → Stopped → Starting → Running

Any step can end in Failed, which carries no taint or cordon. The caller stores a step's status,
gives the Node the marks of that state, and only then sends the step's command.
"""

import math

from coldaisle_cluster.node_power.bmc.interface import BmcError, BmcReport, Fault
from coldaisle_cluster.node_power.records import Command, Goal, Intent, Seen, Step
from coldaisle_cluster.node_power.transitions import (
    FORGIVE_SECONDS,
    age_seconds,
    changed,
    enter,
    fail,
    give_up,
    hand_back,
    start,
)
from coldaisle_cluster.resources import NodePower, NodePowerStatus
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.schema import moment

SETTLE_SECONDS = 3.0
"""From the cordon to reading the pods again, for bindings that a scheduler had under way."""

REPEAT_SECONDS = 30.0
"""Before a command that seems to have been lost is sent again."""

BACK_OFF_SECONDS = 60.0
"""After a stop was called off."""

SHUT_DOWN = "ShutDown"
SHUTDOWN_TIMED_OUT = "ShutdownTimedOut"
SHUTDOWN_REFUSED = "ShutdownRefused"
BOOT_TIMED_OUT = "BootTimedOut"
STARTED_BY_HAND = "StartedByHand"


def is_kept_on(power: NodePower, now: float) -> bool:
    status = power.status
    is_deleted = power.metadata.deletion_timestamp is not None
    return is_deleted or bool(status.kept_on) or age_seconds(status.stays_on_until, now) < 0


def has_failed(power: NodePower) -> bool:
    """It has Failed, or it is stopped and its BMC could not start it now."""
    is_cut_off = power.state is NodeState.STOPPED and power.status.reason != SHUT_DOWN
    return is_cut_off or power.state is NodeState.FAILED


def needs_bmc(power: NodePower, intent: Intent, *, is_ready: bool) -> bool:
    """Undoing a drain or an unsent stop must not wait for a BMC."""
    status, leaves = power.status, intent.goal in (Goal.DRAIN, Goal.STOP)
    match power.state:
        case NodeState.RUNNING:
            return leaves
        case NodeState.DRAINING:
            return intent.goal is Goal.STOP
        case NodeState.STOPPING:
            return leaves or status.requested_at is not None
        case NodeState.FAILED if status.owes_start:
            return not is_ready
        case NodeState.FAILED:
            return is_ready and intent.goal is not Goal.RUN
        case NodeState.STOPPED if intent.goal is Goal.RUN:
            return False
    return not is_ready


def overruled(power: NodePower, intent: Intent, now: float) -> Intent:
    """What the NodePower itself asks comes before any plan."""
    if power.metadata.deletion_timestamp:
        return Intent(Goal.RUN, "Deleted", "Its NodePower is being deleted.")
    if power.status.kept_on:
        return Intent(Goal.RUN, STARTED_BY_HAND, "A person wants it on.")
    if is_kept_on(power, now):
        return Intent(Goal.RUN, "KeptOn", "It is to stay on for a time.")
    return intent


def next_step(power: NodePower, intent: Intent, seen: Seen) -> Step:
    """The status to store, which may be the one that is stored, and what to send after that."""
    return _STEPS[power.state](power, overruled(power, intent, seen.now), seen)


def answered(power: NodePower, error: BmcError | None, now: float) -> NodePowerStatus:
    """The status once the BMC has answered a step's command."""
    if power.state is NodeState.FAILED:
        return power.status
    if error is None:
        return changed(power, accepted=True)
    if power.state is NodeState.STARTING:
        return fail(power, error, now).status
    if error.fault is Fault.UNREACHABLE:
        return power.status  # It may be shutting down all the same, so the cordon stays.
    return give_up(power, now, SHUTDOWN_REFUSED, str(error)).status


def _while_on(power: NodePower, intent: Intent, seen: Seen) -> Step:
    now, state = seen.now, power.status.state
    if state is None and seen.has_our_cordon and not seen.is_ready:
        lost = Intent(Goal.RUN, "StatusLost", "It was off, and its NodePower was made anew.")
        return start(power, lost, now, owes_start=True)
    can_leave = seen.is_ready and not seen.is_cordoned_by_others
    if intent.goal not in (Goal.DRAIN, Goal.STOP) or not can_leave:
        if state is NodeState.RUNNING:
            return Step(power.status)
        return enter(power, NodeState.RUNNING, now, *_why_running(intent))
    wanted = NodeState.STOPPING if intent.goal is Goal.STOP else NodeState.DRAINING
    if state is wanted or seen.bmc is None:
        return Step(power.status)
    if wanted is NodeState.STOPPING and seen.pods:
        return Step(power.status)  # The plan has not heard of them yet.
    return _doubt(power, seen) or enter(power, wanted, now, intent.reason, intent.message)


def _while_stopping(power: NodePower, intent: Intent, seen: Seen) -> Step:
    status, now = power.status, seen.now
    if status.requested_at is None:
        return _before_shutdown(power, intent, seen)
    if seen.is_off:
        message = "The BMC reports that it is off."
        return enter(power, NodeState.STOPPED, now, SHUT_DOWN, message, switched_at=moment(now))
    is_on = not isinstance(seen.bmc, BmcReport) or seen.bmc.is_on
    limit = min(power.spec.shutdown_timeout_seconds, seen.grace_seconds if is_on else math.inf)
    if age_seconds(status.since, now) > limit + SETTLE_SECONDS:
        message = f"It was not seen to be off within {limit:.0f} s. Its power was not cut."
        failed = give_up(power, now, SHUTDOWN_TIMED_OUT, message)
        # This withdraws Metal3's order, and wakes a machine that is off whatever its BMC says.
        return Step(failed.status, Command.POWER_ON if isinstance(seen.bmc, BmcReport) else None)
    is_lost = not status.accepted and age_seconds(status.requested_at, now) >= REPEAT_SECONDS
    is_safe = seen.is_ready and seen.has_our_cordon and not seen.pods and not _doubt(power, seen)
    if is_lost and is_safe and intent.goal is Goal.STOP:
        return Step(changed(power, requested_at=moment(now)), Command.SHUT_DOWN)
    return Step(status)


def _before_shutdown(power: NodePower, intent: Intent, seen: Seen) -> Step:
    now = seen.now
    if seen.was_uncordoned:
        message = "A person lifted its cordon."
        return enter(power, NodeState.RUNNING, now, "Uncordoned", message, kept_on=True)
    if intent.goal is not Goal.STOP:
        return enter(power, NodeState.RUNNING, now, *_why_running(intent))
    if why := _reason_to_call_off(seen):
        until = moment(now + BACK_OFF_SECONDS)
        return enter(power, NodeState.RUNNING, now, *why, stays_on_until=until)
    has_settled = seen.has_our_cordon and seen.cordon_seconds >= SETTLE_SECONDS
    if seen.bmc is None or not (has_settled and intent.is_confirmed):
        return Step(power.status)
    asking = changed(
        power,
        since=moment(now - SETTLE_SECONDS),  # The timeout must not count an operator's absence.
        requested_at=moment(now),
        owes_start=True,
        daemon_revisions=seen.daemon_revisions,
    )
    return _doubt(power, seen) or Step(asking, Command.SHUT_DOWN)


def _reason_to_call_off(seen: Seen) -> tuple[str, str] | None:
    if seen.pods:
        return "PodArrived", f"The stop was called off, because it holds {seen.pods[0]}."
    if seen.is_cordoned_by_others:
        return "Cordoned", "The stop was called off, because somebody else cordoned it."
    return None if seen.is_ready else ("NotReady", "The stop was called off: it is not Ready.")


def _while_stopped(power: NodePower, intent: Intent, seen: Seen) -> Step:
    now, bmc = seen.now, seen.bmc
    if seen.is_ready or (isinstance(bmc, BmcReport) and bmc.is_on):
        by_hand = Intent(Goal.RUN, STARTED_BY_HAND, "Somebody else started it.")
        kept_on = power.status.kept_on if intent.goal is Goal.RUN else True
        return start(power, by_hand, now, kept_on=kept_on)
    if seen.was_uncordoned:
        return start(
            power, Intent(Goal.RUN, "Uncordoned", "A person lifted its cordon."), now, kept_on=True
        )
    if seen.pods:
        return start(power, Intent(Goal.RUN, "PodArrived", f"It holds {seen.pods[0]}."), now)
    if not set(seen.daemon_revisions) <= set(power.status.daemon_revisions):
        intent = Intent(Goal.RUN, "DaemonSetRollout", "A DaemonSet's rollout waits for it.")
    if intent.goal is Goal.RUN:
        return start(power, intent, now)
    if isinstance(bmc, BmcError):
        return Step(changed(power, reason=bmc.fault, message=f"It cannot be started. {bmc}"))
    return Step(changed(power, reason=SHUT_DOWN, message="The BMC reports that it is off."))


def _while_starting(power: NodePower, intent: Intent, seen: Seen) -> Step:
    status, now, bmc = power.status, seen.now, seen.bmc
    if seen.is_ready:
        took = round(age_seconds(status.since, now)) if status.accepted else status.boot_seconds
        return hand_back(power, now, f"It is Ready again. {status.message}", boot_seconds=took)
    limit = power.spec.boot_timeout_seconds
    if status.accepted and age_seconds(status.since, now) > limit:
        message = f"It was not Ready within {limit} s of being started, and is left alone."
        return give_up(power, now, BOOT_TIMED_OUT, message, owes_start=None)
    if isinstance(bmc, BmcError) and not status.accepted:
        return fail(power, bmc, now)
    if not isinstance(bmc, BmcReport):
        return Step(status)
    if bmc.is_on:
        return Step(changed(power, accepted=True))
    if status.accepted and age_seconds(status.requested_at, now) < REPEAT_SECONDS:
        return Step(status)
    since = status.since if status.accepted else moment(now)
    return Step(changed(power, since=since, requested_at=moment(now)), Command.POWER_ON)


def _while_failed(power: NodePower, intent: Intent, seen: Seen) -> Step:
    status, now = power.status, seen.now
    is_deleted = power.metadata.deletion_timestamp is not None
    if not seen.is_ready:
        if status.owes_start and seen.is_off and age_seconds(status.since, now) >= REPEAT_SECONDS:
            return start(power, Intent(Goal.RUN, "LeftOff", "It was off after a failure."), now)
        is_given_up = is_deleted and isinstance(seen.bmc, BmcReport)
        return Step(changed(power, owes_start=None) if is_given_up else status)
    if status.reason in (SHUTDOWN_TIMED_OUT, SHUTDOWN_REFUSED):
        if status.observed_generation != power.metadata.generation:
            return hand_back(power, now, "Its NodePower has changed.", stays_on_until=None)
        # Until then the shutdown may still come, and the node must be started if it does.
        has_rebooted = now - seen.ready_changed_at <= age_seconds(status.since, now)
        is_over = is_deleted or has_rebooted or age_seconds(status.since, now) > FORGIVE_SECONDS
        return hand_back(power, now, "It is Ready.") if is_over else Step(status)
    if status.owes_start or status.reason == BOOT_TIMED_OUT:
        return hand_back(power, now, "It is Ready again.")
    if intent.goal is Goal.RUN:
        return enter(power, NodeState.RUNNING, now, intent.reason, intent.message)
    if seen.bmc is None:
        return Step(status)
    return _doubt(power, seen) or enter(
        power, NodeState.RUNNING, now, "Recovered", "Its BMC answers."
    )


def _doubt(power: NodePower, seen: Seen) -> Step | None:
    """The failure, unless the BMC has just shown that it can stop this Ready node."""
    bmc = seen.bmc
    if isinstance(bmc, BmcError):
        return fail(power, bmc, seen.now)
    if bmc is None or not bmc.is_on:
        message = "The BMC does not report the machine as on, yet the Node is Ready."
        return enter(power, NodeState.FAILED, seen.now, "BMCDisagrees", message)
    if bmc.objection:
        return enter(power, NodeState.FAILED, seen.now, "NoGracefulShutdown", bmc.objection)
    return None


def _why_running(intent: Intent) -> tuple[str, str]:
    if intent.goal in (Goal.RUN, Goal.STAY):
        return intent.reason, intent.message
    return "Unusable", "It is not Ready, or somebody else has cordoned it."


_STEPS = {
    NodeState.RUNNING: _while_on,
    NodeState.DRAINING: _while_on,
    NodeState.STOPPING: _while_stopping,
    NodeState.STOPPED: _while_stopped,
    NodeState.STARTING: _while_starting,
    NodeState.FAILED: _while_failed,
}
