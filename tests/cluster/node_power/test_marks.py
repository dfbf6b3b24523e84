import pytest

from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.objects.power_marks import EXCLUDE_DISRUPTION_LABEL, marks_patch
from coldaisle_models.state.snapshot import NodeState
from tests.builders import node_object

THEIRS = {"key": "ToBeDeletedByClusterAutoscaler", "value": "1700000000", "effect": "NoSchedule"}


def merged(item, patch):
    if not isinstance(patch, dict):
        return patch
    changed = (item or {}) | {k: merged((item or {}).get(k), v) for k, v in patch.items()}
    return {key: value for key, value in changed.items() if value not in (None, {})}


def node(**changes):
    return merged(merged(node_object("a"), {"metadata": {"resourceVersion": "1"}}), changes)


def through(item, *states):
    for state in states:
        is_off = state is NodeState.STOPPED
        item = merged(item, marks_patch(item, state, is_out_of_service=is_off) or {})
        assert marks_patch(item, state, is_out_of_service=is_off) is None
    return item


@pytest.mark.parametrize(
    "theirs",
    [
        {},
        {"spec": {"unschedulable": True}},
        {"spec": {"taints": [THEIRS]}},
        {"metadata": {"labels": {EXCLUDE_DISRUPTION_LABEL: "true"}}},
    ],
    ids=str,
)
@pytest.mark.parametrize("state", NodeState)
def test_a_failure_leaves_a_node_as_it_was_found(theirs, state):
    found = node(**theirs)
    marked = through(found, state)
    assert through(marked, NodeState.FAILED) == found
    assert NodeInfo.of(marked).is_cordoned_by_others == ("spec" in theirs)


def test_a_cordon_that_a_person_put_in_place_of_ours_stays():
    owner = {"manager": "kubectl-cordon", "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}
    taken = merged(through(node(), NodeState.STOPPED), {"metadata": {"managedFields": [owner]}})
    assert through(taken, NodeState.RUNNING)["spec"] == {"unschedulable": True}


def test_a_starting_node_takes_the_daemon_sets_that_it_needs_to_be_ready():
    taints = through(node(), NodeState.STOPPED, NodeState.STARTING)["spec"]["taints"]
    assert [each["effect"] for each in taints] == ["PreferNoSchedule"]


def test_a_stop_outlasts_a_cluster_autoscaler_that_clears_its_taints():
    stopped = through(node(), NodeState.STOPPED)
    others = [each for each in stopped["spec"]["taints"] if each["key"] != THEIRS["key"]]
    cleared = merged(stopped, {"spec": {"taints": others}})
    assert NodeInfo.of(cleared).power_state is NodeState.STOPPED
    assert NodeInfo.of(cleared).has_our_cordon
    assert through(cleared, NodeState.STOPPED) == stopped
