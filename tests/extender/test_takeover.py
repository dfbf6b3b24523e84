from itertools import pairwise

import pytest

from coldaisle_cluster.api.timing import DEFAULT_TIMING
from coldaisle_cluster.process.heartbeat import Heartbeat, Role, Roll, Verdict
from coldaisle_extender.failover.takeover import LeaderHealth, Pause


def takeovers(
    theirs=lambda now: Role.SERVING,
    ours=lambda now: Role.STANDBY,
    leader=lambda now: "leader_0c1d",
    bypassed_at=lambda now: None,
    placed_at=lambda now: None,
    times=range(0, 1000, 5),
):
    """When the standby takes over, if that never helps."""
    health, pause, found = LeaderHealth("standby", DEFAULT_TIMING), Pause(), []
    for now in times:
        both = {"started_at": 0, "renewed_at": now}
        extenders = (
            Heartbeat(holder="leader", role=theirs(now), **both),
            Heartbeat(holder="standby", role=ours(now), last_placed_at=placed_at(now), **both),
        )
        at = bypassed_at(now)
        roll = Roll(extenders, Verdict(is_bypassed=at is not None, last_bypassed_at=at))
        if health.has_failed(leader(now), roll, now) and not pause.holds(now):
            pause = pause.renewed(now, DEFAULT_TIMING)
            found.append(now)
    return found


def down(_):
    return Role.DOWN


@pytest.mark.parametrize("role", [Role.DOWN, Role.UNREADY])
def test_a_takeover_follows_a_lease_after_the_failure_and_then_ever_more_rarely(role):
    assert takeovers(lambda now: Role.SERVING if now <= 100 else role) == [120, 180, 300, 540]


def test_takeovers_that_never_help_end_at_one_an_hour():
    found = takeovers(down, times=range(0, 6 * 3600, 5))
    assert [later - at for at, later in pairwise(found)][6:] == [3600] * 4


def test_after_a_quiet_hour_the_pause_is_short_again():
    found = takeovers(
        lambda now: Role.SERVING if 600 < now <= 5000 else Role.DOWN, times=range(0, 5100, 5)
    )
    assert found[-2:] == [5020, 5080]


def test_a_ready_extender_whose_pods_keep_binding_without_it_has_failed():
    assert takeovers(bypassed_at=lambda now: now - 30 if now >= 100 else None)[0] == 120


HARMLESS = {
    "all is well": {},
    "a quick restart": {"theirs": lambda now: Role.DOWN if 100 < now < 115 else Role.SERVING},
    "one call timed out": {"bypassed_at": lambda now: 70 if now >= 100 else None},
    "the standby is not ready either": {"theirs": down, "ours": lambda _: Role.UNREADY},
    "shadow mode": {"theirs": down, "ours": lambda _: Role.SHADOW},
    "nobody leads": {"theirs": down, "leader": lambda _: ""},
    "another standby came first": {"theirs": down, "leader": lambda _: "revoked by third"},
    "its own scheduler calls it": {"theirs": down, "placed_at": lambda now: now},
    "the leader is slower to see an outage end": {
        "theirs": lambda now: Role.DOWN if 100 < now < 510 else Role.SERVING,
        "times": [*range(0, 101, 5), *range(500, 600, 5)],
    },
}


@pytest.mark.parametrize("case", HARMLESS)
def test_the_leader_is_left_alone(case):
    assert takeovers(**HARMLESS[case]) == []
