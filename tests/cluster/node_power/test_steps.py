"""The state machine: named cases, and what must hold from every state whatever is seen."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coldaisle_cluster.node_power import steps
from coldaisle_cluster.node_power.bmc.interface import BmcError, BmcReport, Fault
from coldaisle_cluster.node_power.records import Command, Goal, Intent, Seen
from coldaisle_cluster.resources import NodePower
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.schema import moment
from tests.builders import NOW

ON, OFF, SILENT = BmcReport(True), BmcReport(False), BmcError(Fault.UNREACHABLE, "No answer.")
DAY = steps.FORGIVE_SECONDS
CORDONED = {"has_our_cordon": True, "cordon_seconds": 5}
ASKED = {"requested_at": moment(NOW - 40), "owes_start": True}
ACCEPTED = ASKED | {"accepted": True}
DOWN = {"is_ready": False}


def power(state, age=60, metadata=None, **status):
    return NodePower(
        metadata={"name": "a", "generation": 1} | (metadata or {}),
        spec={"ipmi": {"host": "bmc", "secret_name": "bmc"}},
        status={"state": state, "since": moment(NOW - age), "observed_generation": 1} | status,
    )


def step(before, goal, **seen):
    seen = Seen(**{"now": NOW, "is_ready": True, "bmc": ON} | seen)
    status, command = steps.next_step(before, Intent(goal, "Planned", ""), seen)
    outcome = "unchanged" if status == before.status else f"{status.state} {status.reason}"
    return f"{outcome} {command.name}" if command else outcome


STOP, STAY, RUN = Goal.STOP, Goal.STAY, Goal.RUN
STOPPED = power("Stopped", reason="ShutDown", message="The BMC reports that it is off.")
TIMED_OUT = {"reason": "ShutdownTimedOut", "owes_start": True}
CASES = {
    "a drain needs a BMC that answers": (
        power("Running"), Goal.DRAIN, {"bmc": SILENT}, "Failed BMCUnreachable"),
    "a drain is undone without one": (power("Draining"), STAY, {"bmc": None}, "Running Planned"),
    "a person's cordon keeps a node on": (
        power("Running"), STOP, {"is_cordoned_by_others": True}, "unchanged"),
    "a BMC that can only cut power is not used": (
        power("Running"), STOP, {"bmc": BmcReport(True, "No.")}, "Failed NoGracefulShutdown"),
    "bindings get time to land": (
        power("Stopping"), STOP, CORDONED | {"cordon_seconds": 1}, "unchanged"),
    "then the shutdown is asked for": (
        power("Stopping", reason="R"), STOP, CORDONED, "Stopping R SHUT_DOWN"),
    "a pod calls it off": (
        power("Stopping"), STOP, CORDONED | {"pods": ["p"]}, "Running PodArrived"),
    "so does a hold": (power("Stopping"), STAY, CORDONED, "Running Planned"),
    "and lifting the cordon": (
        power("Stopping"), STOP, {"was_uncordoned": True}, "Running Uncordoned"),
    "a shutdown that may be under way keeps its cordon": (
        power("Stopping", **ASKED), RUN, CORDONED | {"pods": ["p"]}, "unchanged"),
    "one that was never accepted is sent again": (
        power("Stopping", reason="R", **ASKED), STOP, CORDONED, "Stopping R SHUT_DOWN"),
    "one that was accepted is not": (power("Stopping", **ACCEPTED), STOP, CORDONED, "unchanged"),
    "a BMC alone is not believed": (power("Stopping", **ACCEPTED), STOP, {"bmc": OFF}, "unchanged"),
    "nor a Node alone": (power("Stopping", **ACCEPTED), STOP, DOWN, "unchanged"),
    "Metal3's order is withdrawn before it turns hard": (
        power("Stopping", 160, **ACCEPTED), STOP, {"grace_seconds": 150},
        "Failed ShutdownTimedOut POWER_ON"),
    "a host that is off may wait for its Node to show it": (
        power("Stopping", 160, **ACCEPTED), STOP, {"grace_seconds": 150, "bmc": OFF}, "unchanged"),
    "a stopped node stays so": (STOPPED, STAY, DOWN | {"bmc": OFF}, "unchanged"),
    "its silent BMC is reported": (STOPPED, STAY, DOWN | {"bmc": SILENT}, "Stopped BMCUnreachable"),
    "a pod that is bound to it starts it": (
        STOPPED, STAY, DOWN | {"bmc": OFF, "pods": ["p"]}, "Starting PodArrived"),
    "so does a DaemonSet's new revision": (
        STOPPED, STAY, DOWN | {"bmc": OFF, "daemon_revisions": ("2",)},
        "Starting DaemonSetRollout"),
    "but not a DaemonSet's pod that is only made again": (
        power("Stopped", **STOPPED.status.model_dump(by_alias=False, include={"reason", "message"}),
              daemon_revisions=["1", "2"]),
        STAY, DOWN | {"bmc": OFF, "daemon_revisions": ("2",)}, "unchanged"),
    "a NodePower that has lost its status starts its node": (
        power(None), STAY, DOWN | CORDONED, "Starting StatusLost"),
    "a start that did nothing is sent again": (
        power("Starting", reason="R", **ACCEPTED), RUN, DOWN | {"bmc": OFF}, "Starting R POWER_ON"),
    "a start outlasts an operator's absence": (
        power("Starting", DAY, reason="R"), RUN, DOWN | {"bmc": OFF}, "Starting R POWER_ON"),
    "a BMC may fall silent during a boot": (
        power("Starting", **ACCEPTED), RUN, DOWN | {"bmc": SILENT}, "unchanged"),
    "a node that never booted is left alone": (
        power("Failed", DAY, reason="BootTimedOut"), RUN, DOWN | {"bmc": OFF}, "unchanged"),
    "a shutdown that comes late is undone": (
        power("Failed", **TIMED_OUT), STAY, DOWN | {"bmc": OFF}, "Starting LeftOff"),
    "a node that ignored one stays Failed": (power("Failed", **TIMED_OUT), STOP, {}, "unchanged"),
    "for a day": (power("Failed", DAY + 1, **TIMED_OUT), STOP, {}, "Running Started"),
    "or until its NodePower changes": (
        power("Failed", metadata={"generation": 2}, **TIMED_OUT), STOP, {}, "Running Started"),
}  # fmt: skip


@pytest.mark.parametrize(("before", "goal", "seen", "expected"), CASES.values(), ids=CASES)
def test_the_next_step(before, goal, seen, expected):
    assert step(before, goal, **seen) == expected


def test_a_machine_that_failed_to_stop_is_not_tried_again_once_it_is_back():
    before = power("Stopping", 700, **ACCEPTED)
    for seen in (Seen(NOW, False, bmc=ON), Seen(NOW + 60, True, NOW + 50)):
        status, _ = steps.next_step(before, Intent(STOP, "", ""), seen)
        before = before.model_copy(update={"status": status})
    assert before.state is NodeState.RUNNING
    assert step(before, STOP, now=NOW + DAY - 1) == "unchanged"
    assert step(before, STOP, now=NOW + DAY + 1) == "Stopping Planned"


times = st.sampled_from([None, moment(NOW - 1), moment(NOW - 40), moment(NOW + 40)])
flags = st.sampled_from([None, True])
powers = st.builds(
    power,
    st.sampled_from([None, *NodeState, NodeState.STOPPING, NodeState.STOPPING]),
    st.sampled_from([0, 60, 1000]),
    st.sampled_from([None, None, {"deletion_timestamp": moment(NOW)}]),
    requested_at=times,
    stays_on_until=times,
    accepted=flags,
    kept_on=st.sampled_from([None, None, True]),
    owes_start=flags,
)
mostly = st.sampled_from([True, True, True, False])
seldom = mostly.map(lambda value: not value)
sights = st.builds(
    Seen,
    now=st.just(NOW),
    is_ready=mostly,
    has_our_cordon=mostly,
    cordon_seconds=st.sampled_from([5, 5, 0]),
    was_uncordoned=seldom,
    pods=st.sampled_from([(), (), ("p",)]),
    bmc=st.sampled_from([ON, ON, ON, OFF, SILENT, None]),
)
intents = st.builds(Intent, st.sampled_from([STOP, STOP, *Goal]), st.just("R"), st.just(""), mostly)


def test_a_shutdown_is_sent_only_to_an_empty_cordoned_node_whose_bmc_has_just_answered():
    shutdowns = []

    @settings(max_examples=1500, derandomize=True, deadline=None, database=None)
    @given(powers, intents, sights)
    def check(before, intent, seen):
        status, command = steps.next_step(before, intent, seen)
        if command is Command.SHUT_DOWN:
            shutdowns.append(status)
            assert (before.state, intent.goal, seen.bmc) == (NodeState.STOPPING, STOP, ON)
            assert (seen.is_ready, seen.has_our_cordon, seen.pods) == (True, True, ())
            assert status.requested_at == moment(NOW)
            assert not steps.is_kept_on(before, NOW)
        if status.state is NodeState.STOPPED and before.state is not NodeState.STOPPED:
            assert seen.is_off

    check()
    assert shutdowns
