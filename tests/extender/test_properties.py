"""What holds after any sequence of requests, pods, readings and nodes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coldaisle_extender.server.protocol import ExtenderArgs, prioritize_reply
from tests.builders import locations, model, node_object, pod_object, telemetry_object
from tests.extender.rig import NODES, Rig

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)

PODS = "pqr"
STEPS = st.lists(
    st.tuples(
        st.sampled_from(
            ["ask", "ask", "bind", "start", "delete", "read", "silence", "leave", "join", "strict"]
        ),
        st.sampled_from(PODS),
        st.sampled_from(NODES),
        st.sampled_from([None, "250m", "4", "999k"]),
        st.one_of(st.integers(15, 30), st.integers(-128, 127)),
        st.lists(st.sampled_from([*NODES, "unknown", 'quo"ted']), unique=True),
        st.sampled_from([0, 1, 40, 900]),
    ),
    max_size=25,
)
TRAINED = st.sampled_from([None, model(locations(NODES), heats={("a", "b"): 4, ("c", "b"): 1})])


def play(trained, steps):
    """The rig afterwards, and each offer with the scheduler's store of the two replies."""
    rig, answers = Rig(), []
    rig.store.use_model("default", trained)
    for action, uid, name, cpu, inlet, offered, pause in steps:
        if action == "ask":
            offer = ExtenderArgs(Pod=pod_object(uid, cpu, owner="web"), NodeNames=offered)
            pod = offer.pending_pod()
            filtered = json.loads(offer.filter_reply(*rig.verbs.filter(pod, offered)))
            scored = json.loads(prioritize_reply(offered, rig.verbs.prioritize(pod, offered)))
            answers.append((offered, filtered, scored))
        elif action in ("bind", "start"):
            rig.store.put_pod(pod_object(uid, cpu, name, rig.now if action == "start" else None))
        elif action == "delete":
            rig.store.drop_pod(uid)
        elif action == "read":
            rig.store.put_telemetry(telemetry_object(name, inlet, at=rig.now))
        elif action == "silence":
            rig.store.drop_telemetry(name)
        elif action == "leave":
            rig.store.drop_node(name)
        elif action == "join":
            rig.store.put_node(node_object(name))
        else:
            rig.be_strict()
        if pause:
            rig.wait(pause)
    return rig, answers


@seeded
@given(TRAINED, STEPS)
def test_filter_passes_one_node_at_most_and_names_only_offered_ones_once(trained, steps):
    for offered, filtered, _ in play(trained, steps)[1]:
        returned = [*filtered["NodeNames"], *filtered["FailedAndUnresolvableNodes"]]
        assert sorted(returned) == sorted(set(returned) & set(offered))
        assert len(filtered["NodeNames"]) <= 1


@seeded
@given(TRAINED, STEPS)
def test_filter_leaves_a_node_unless_the_zone_is_strict(trained, steps):
    lenient = [step for step in steps if step[0] != "strict"]
    for offered, filtered, _ in play(trained, lenient)[1]:
        assert filtered["NodeNames"] or not offered


@seeded
@given(TRAINED, STEPS)
def test_scores_are_integers_from_0_to_10_with_one_best(trained, steps):
    for offered, filtered, scored in play(trained, steps)[1]:
        assert [each["Host"] for each in scored] == offered
        scores = [each["Score"] for each in scored]
        assert all(type(score) is int and 0 <= score <= 10 for score in scores)
        assert scores.count(10) == len(filtered["NodeNames"])


@seeded
@given(TRAINED, STEPS)
def test_the_ledger_returns_to_zero(trained, steps):
    rig, _ = play(trained, steps)
    for uid in PODS:
        rig.store.drop_pod(uid)
    rig.wait(3600)
    assert rig.store.occupancy.nodes == {}
    assert not any(vars(rig.store.occupancy.index).values())
    for zone in rig.store.fleet().zones:
        assert not zone.utilization.any()
        assert not zone.requested.any()


@seeded
@given(TRAINED, STEPS)
def test_a_zone_kept_up_node_by_node_equals_one_estimated_whole(trained, steps):
    rig, _ = play(trained, steps)
    rig.wait(6)
    kept = rig.store.fleet()
    rig.store.use_model("default", trained)
    for before, after in zip(kept.zones, rig.store.fleet().zones, strict=True):
        for field in (
            "utilization",
            "requested",
            "allocated",
            "felt_watts",
            "inlet_celsius",
            "fresh",
        ):
            assert getattr(before, field) == pytest.approx(getattr(after, field))
