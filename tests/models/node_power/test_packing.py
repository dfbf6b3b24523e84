"""What the estimate, placement and rebalancing make of nodes that are off or being emptied."""

import numpy as np
import pytest

from coldaisle_models.hall.readings import Reading
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.rebalancing.moves import Rules, RunningPod
from coldaisle_models.rebalancing.plan import plan_moves
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.snapshot import NodeState
from tests.builders import NOW
from tests.models.node_power.halls import Hall, off, on, pod

PINNED = pod(2, may_move=False)
DRAINING = {"state": NodeState.DRAINING}
B_HEATS_A = {"heats": {("b", "a"): 4}}


def choice(nodes, cores=1, **fields):
    decision = decide(Hall(nodes).fleet(), Pod(Demand.requesting(cores), **fields), list(nodes))
    return decision.nodes[decision.best(decision.passes)]


def moves(nodes, **fields):
    fleet = Hall(nodes).read().fleet()
    pods = [
        RunningPod.on(fleet, f"{name}{number}", name, each.demand)
        for name, node in nodes.items()
        for number, each in enumerate(node.pods)
        if each.may_move
    ]
    rules = Rules(fleet)
    vars(rules).update(fields)
    return [move.pod.node + move.destination for move in plan_moves(fleet, pods, 9, rules).moves]


@pytest.mark.parametrize("node", [off(), on()], ids=["by its state", "by its meter"])
def test_a_stopped_node_draws_standby_and_its_warm_sensor_bars_nothing(node):
    hall = Hall({"a": on(1), "b": node}, heats={("a", "b"): 4}).read()
    hall.readings["b"] = Reading(NOW, 35.0, 18.0, power_watts=12.0)
    state = hall.state()
    assert (state.power_watts[1], state.stopped.tolist()) == (12, [False, True])
    assert not (state.hot | state.held | state.silent).any()
    assert state.guarded.tolist() == state.ranked.tolist() == [True, False]
    assert np.isnan(state.inlet_reading_celsius[1])
    assert not decide(hall.fleet(), Pod(Demand.requesting(1)), ["a"]).broken.any()


def test_without_a_model_a_frugal_idle_server_is_not_taken_for_a_stopped_one():
    hall = Hall({"a": on()})
    hall.readings["a"] = Reading(NOW, 35.0, power_watts=5.0, cpu_utilization=0.0)
    assert hall.state().hot.all()


@pytest.mark.parametrize(("state", "sign"), [(NodeState.STOPPING, -1), (NodeState.STARTING, 1)])
def test_the_heat_of_a_stop_or_a_start_is_foreseen_before_the_inlets_show_it(state, sign):
    switched, steady = (
        Hall({"a": on(), "b": on(state=each)}, **B_HEATS_A).read().state().inlet_celsius[0]
        for each in (state, NodeState.RUNNING)
    )
    assert switched - steady == pytest.approx(sign * 0.85, abs=0.02)


def test_supposing_a_stop_and_then_a_start_gives_the_state_before():
    state = Hall({"a": on(1), "b": on()}, **B_HEATS_A).read().state()
    stopped = state.with_stopped(np.array([False, True]))
    assert state.inlet_celsius[0] - stopped.inlet_celsius[0] == pytest.approx(0.85, abs=0.01)
    again = stopped.with_stopped(state.stopped)
    assert again.inlet_celsius == pytest.approx(state.inlet_celsius)
    assert again.guarded.all()


def test_a_zone_that_is_all_off_can_be_planned():
    assert Hall({"a": off(), "b": off()}, **B_HEATS_A).plan().starts == ()


def test_a_draining_node_takes_a_pod_only_if_no_other_can_under_the_ceiling():
    assert choice({"a": on(6, **DRAINING), "b": on()}) == "b"
    assert choice({"a": on(6, **DRAINING), "b": on(8.5)}) == "a"


def test_a_pod_takes_the_fullest_node():
    assert choice({"a": on(1), "b": on(7), "c": on(4)}) == "b"


@pytest.mark.parametrize(
    ("fields", "node"), [({"is_pinned": True}, "b"), ({}, "b"), ({"will_finish": True}, "a")]
)
def test_pods_that_last_join_the_pinned_ones_and_jobs_do_not(fields, node):
    nodes = {"a": on(5), "b": on(PINNED, PINNED), "c": on(PINNED)}
    assert choice(nodes, **fields) == node


def test_room_is_kept_beside_pinned_pods_for_the_next_one():
    assert choice({"a": on(1), "b": on(PINNED, 3)}) == "a"


def test_rebalancing_empties_only_the_draining_nodes_and_never_toward_one():
    nodes = {"a": on(2, 2, **DRAINING), "b": on(1), "c": on(6, **DRAINING), "d": off()}
    assert moves(nodes) == ["cb"]


def test_a_node_whose_jobs_still_run_loses_no_pod():
    job = pod(1, may_move=False, will_finish=True)
    assert moves({"a": on(2, job, **DRAINING), "b": on(1)}) == []


def test_a_draining_node_is_emptied_though_it_once_took_a_moved_pod():
    assert moves({"a": on(2, **DRAINING), "b": on(1)}, resting_nodes={"a"}) == ["ab"]


def test_a_pod_that_must_wait_does_not_keep_other_nodes_from_draining():
    nodes = {"a": on(2, **DRAINING), "b": on(2, **DRAINING), "c": on(1)}

    def admits(pod, batch):
        return pod.node != "a"

    assert moves(nodes, batch_size=5, admits=admits) == ["bc", "ac"]
