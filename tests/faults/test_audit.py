"""How the operator tells bypassed pods from answered ones."""

import pytest

from coldaisle_cluster.api.timing import DEFAULT_TIMING
from coldaisle_cluster.process.heartbeat import Heartbeat, Role, Roll
from coldaisle_operator.extenders.bypass import Audit
from tests.builders import NOW, timestamp

START = int(NOW)


def pod(name, bound_at=None, scheduler="coldaisle"):
    item = {"metadata": {"namespace": "shop", "name": name, "uid": name}}
    if bound_at is None:
        return item | {"spec": {"schedulerName": scheduler}}
    bound = {"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(bound_at)}
    return item | {"spec": {"nodeName": "a"}, "status": {"conditions": [bound]}}


def report(placed, started=-100, role=Role.SERVING):
    """`placed` counts pods by their second from the start."""
    recent = {START + second: count for second, count in placed.items()}
    return Heartbeat(
        holder="one",
        role=role,
        started_at=START + started,
        renewed_at=NOW,
        last_placed_at=max(recent, default=None),
        recent_pods=recent,
    )


def each_round(*reports, since=5, until=60):
    return dict.fromkeys(range(since, until, 5), reports)


CASES = {
    "all answered": (each_round(report({1: 2, 2: 1})), (3, 0, False)),
    "never called": (each_round(report({})), (0, 3, True)),
    "the last timed out": (each_round(report({1: 2})), (2, 1, True)),
    "one was placed since": (each_round(report({2: 1})), (1, 2, False)),
    "other pods make up for none": (each_round(report({0: 9})), (0, 3, True)),
    "a new extender since": (each_round(report({}, started=3)), (0, 3, False)),
    "a standby took over since": (
        each_round(report({})) | {5: [report({}, role=Role.STANDBY)]},
        (0, 3, False),
    ),
    "a standby took over before, and is not called": (
        each_round(report({}), since=-5) | {-10: [report({}, role=Role.STANDBY)]},
        (0, 3, True),
    ),
    "a late report": (each_round() | each_round(report({1: 2, 2: 1}), since=25), (3, 0, False)),
    "the Lease is gone": (each_round() | {5: [report({1: 2, 2: 1})]}, (3, 0, False)),
    "an outage, after which the extender is slower to return": (
        each_round(since=50, until=100) | each_round(report({1: 2, 2: 1}), since=65, until=100),
        (3, 0, False),
    ),
    "an outage longer than its memory": (
        each_round(report({}), since=500, until=600),
        (0, 0, False),
    ),
}


@pytest.mark.parametrize(("rounds", "expected"), CASES.values(), ids=CASES)
def test_a_pod_is_bypassed_if_no_extender_reports_it_in_time(rounds, expected):
    audit = Audit("coldaisle", DEFAULT_TIMING)
    audit.hear(Roll((), None), START)
    for name, second in {"a": 1, "b": 1, "c": 2}.items():
        audit.put_pod(pod(name))
        audit.put_pod(pod(name, START + second))
    for second, reports in sorted(rounds.items()):
        audit.hear(Roll(tuple(reports), None), START + second)

    verdict = audit.verdict
    assert (verdict.answered_pods, verdict.bypassed_pods, verdict.is_bypassed) == expected


def test_a_pod_that_is_placed_in_the_same_second_ends_the_bypass():
    audit = Audit("coldaisle", DEFAULT_TIMING)
    for name in ("timed-out", "placed"):
        audit.put_pod(pod(name))
        audit.put_pod(pod(name, START + 1))
    for second in range(5, 60, 5):
        audit.hear(Roll((report({1: 1}),), None), START + second)

    assert (audit.verdict.bypassed_pods, audit.verdict.is_bypassed) == (1, False)


@pytest.mark.parametrize(("audited", "scheduler"), [("", "coldaisle"), ("coldaisle", "other")])
def test_shadow_mode_and_other_schedulers_raise_no_alarm(audited, scheduler):
    audit = Audit(audited, DEFAULT_TIMING)
    audit.put_pod(pod("a", scheduler=scheduler))
    audit.put_pod(pod("a", START + 1))
    for second in range(0, 60, 5):
        audit.hear(Roll((), None), START + second)

    assert audit.verdict.bypassed_pods == 0
