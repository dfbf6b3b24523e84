"""What holds of every plan, on clusters drawn at random."""

import numpy as np
import pytest

from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.snapshot import PowerNode, Spread
from coldaisle_models.state.snapshot import NodeState
from tests.builders import NOW
from tests.models.node_power.halls import Hall, history, pod, policy, unneeded, waiting

ON = (NodeState.RUNNING, NodeState.DRAINING)
RESTLESS = history(lambda at: at // 300 % 7, 1.1)


def any_node(random):
    state = NodeState(random.choice([*NodeState, *ON * 4]))
    pods = [
        pod(
            random.uniform(0, 4),
            random.choice([0, 30]),
            may_move=random.random() < 0.8,
            will_finish=random.random() < 0.3,
            owner="web",
            spread=Spread.SOFT if random.random() < 0.1 else Spread.NONE,
        )
        for _ in range(random.integers(4) * (state in ON) * (random.random() < 0.6))
    ]
    return PowerNode(
        state,
        since=NOW - random.choice([60, 1e5, 1e6]),
        obstacle="OptedOut" if random.random() < 0.1 else None,
        is_usable=random.random() < 0.9,
        kind=str(random.choice(["", "", "gpu"])),
        pods=pods,
    )


@pytest.mark.parametrize("seed", range(60))
def test_a_plan_switches_only_what_it_may_and_explains_the_rest(seed):
    random = np.random.default_rng(seed)
    nodes = {f"n{number}": any_node(random) for number in range(random.integers(1, 30))}
    rules = policy(random.choice([0, 0.1, 1]), strict=seed % 5 == 0)
    hall = Hall(nodes, rules, **{"heats": {("n0", "n0"): 5}} if seed % 2 else {})
    hall.read(n0=float(random.choice([20, 40])))
    hall.memory = Memory({"": RESTLESS} if seed % 3 else {})
    plan = hall.plan(waiting=waiting(3, list(nodes)[::4], count=4 * (seed % 7 == 0)))

    starts = [nodes[start.node] for start in plan.starts]
    assert len({start.node for start in plan.starts}) == len(starts)
    assert all(node.state is NodeState.STOPPED and node.is_usable for node in starts)
    for node in map(nodes.get, unneeded(plan)):
        assert (node.state in ON, node.obstacle, node.is_usable) == (True, None, True)
        assert NOW - node.since >= 1800
    assert not any(nodes[name].pods for name in plan.stops)
    assert len(plan.stops) <= max(len(nodes) // 10, 1)
    is_on = {name for name, node in nodes.items() if node.state in (*ON, NodeState.FAILED)}
    assert set(plan.staying) == is_on - set(plan.stops)
    assert min(plan.saved_watts, plan.further_watts) >= 0
    assert Memory.loads(plan.memory.dumps()).empty_since == plan.memory.empty_since
