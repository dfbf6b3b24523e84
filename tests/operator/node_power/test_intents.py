import pytest

from coldaisle_cluster.node_power.records import Goal
from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.records import Cause, PowerPlan, Start
from coldaisle_models.node_power.snapshot import PowerNode
from coldaisle_models.state.snapshot import NodeState
from coldaisle_operator.node_power.intents import Intents

STOPPING = PowerNode(NodeState.STOPPING)
QUIET = {
    **dict.fromkeys(("starts", "stops", "draining"), ()),
    **dict.fromkeys(("saved_watts", "further_watts"), 0.0),
    **{"staying": {}, "hold": None, "has_forecast": False, "memory": Memory()},
}


@pytest.mark.parametrize(
    ("node", "plan", "expected"),
    [
        (STOPPING, {}, (Goal.STOP, True)),
        (STOPPING, {"starts": (Start("b", Cause.TURN),)}, (Goal.STOP, True)),
        (PowerNode(), {"stops": ("a",)}, (Goal.STOP, False)),
        (STOPPING, {"hold": "CoolingIncident"}, (Goal.STAY, True)),
        (STOPPING, {"starts": (Start("b", Cause.RESERVE),)}, (Goal.STAY, True)),
        (PowerNode(NodeState.STOPPING, obstacle="OptedOut"), {}, (Goal.STAY, True)),
    ],
)
def test_a_stop_goes_on_only_if_a_plan_made_after_it_began_agrees(node, plan, expected):
    intent = Intents.of(PowerPlan(**QUIET | plan), {"a": node}).for_node("a", NodeState.STOPPING)
    assert (intent.goal, intent.is_confirmed) == expected
