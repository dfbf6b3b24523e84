from types import SimpleNamespace

import pytest

from coldaisle_cluster.resources import NodePower
from coldaisle_lab.cluster import objects
from coldaisle_models.hall.topology import Location
from coldaisle_operator.node_power.dispatcher import Dispatcher
from coldaisle_operator.node_power.intents import NOT_SWITCHING
from coldaisle_operator.node_power.metrics import PowerMetrics
from tests.operator.rig import informed_operator


@pytest.mark.parametrize(("cap_watts", "at_once"), [(1, 1), (1500, 2), (5000, 4)])
def test_starts_that_no_plan_asked_for_keep_within_the_racks_cap_too(cap_watts, at_once):
    """An ordinary server of that size draws 160 W idle, and 544 W at most."""
    operator, powers, steps = informed_operator(), {}, []
    spec = {"rackPowerCapsWatts": {"r": cap_watts}}
    operator.store.put_zone({"metadata": {"name": "default"}, "spec": spec})
    for name in "abcd":
        node = objects.node(Location(node=name, rack="r", cpus=64))
        node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
        operator.store.put_node(node)
        bmc = {"bareMetalHost": {"namespace": "metal3", "name": name}}
        powers[name] = NodePower(metadata={"name": name}, spec=bmc, status={"state": "Starting"})

    def supervise(step):
        steps.append(step.close())
        return SimpleNamespace(done=lambda: False)

    operator.supervise = supervise
    dispatcher = Dispatcher(
        operator, powers, lambda _: NOT_SWITCHING, PowerMetrics(operator.metrics)
    )
    dispatcher.dispatch()
    assert len(steps) == at_once
