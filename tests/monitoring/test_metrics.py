"""The operator's figures of each zone, and the conventions that all metrics keep."""

import re

import pytest
from prometheus_client import generate_latest

from coldaisle_cluster.objects.power_marks import POWER_TAINT
from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.resources.rebalancing import RebalancingStatus
from coldaisle_dev.reference import metrics as reference
from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.hall.readings import STALE_SECONDS
from coldaisle_models.state.snapshot import NodeState
from coldaisle_operator.advice.metrics import AdviceMetrics
from coldaisle_operator.rebalancing.metrics import RebalancingMetrics
from coldaisle_operator.training.metrics import TrainingMetrics
from coldaisle_operator.zones import handlers as zones
from tests import builders
from tests.builders import NOW
from tests.operator.rig import informed_operator, offline_api


class Rig:
    def __init__(self, nodes="abc"):
        self.now = NOW
        self.objects = {}
        self.restart()
        for name in nodes:
            self.put("node", builders.node_object(name))

    def restart(self):
        operator = informed_operator(offline_api(lambda: self.now))
        zones.register(operator)
        self.store, self.registry = operator.store, operator.metrics
        self.advice = AdviceMetrics(self.registry)
        for (kind, _), item in self.objects.items():
            self.put(kind, item)

    def put(self, kind, item):
        self.objects[kind, item["metadata"]["name"]] = item
        getattr(self.store, f"put_{kind}")(item)

    def read(self, **inlets):
        for name, inlet in inlets.items():
            self.put("telemetry", builders.telemetry_object(name, inlet, at=self.now))

    def figures(self, *names):
        value = self.registry.get_sample_value
        return [value(f"coldaisle_{name}", {"zone": "default"}) for name in names]

    def series(self):
        lines = generate_latest(self.registry).decode().splitlines()
        return [line for line in lines if not line.startswith("#")]


AIR = ("zone_hottest_inlet_celsius", "zone_redline_headroom_kelvin", "zone_hot_inlets")
COUNTS = ("zone_nodes", "zone_reporting_inlets", "zone_silent_inlets")


def test_each_inlet_is_judged_by_its_own_redline():
    rig = Rig()
    rig.put("node", builders.node_object("a", redline_celsius="40"))
    rig.put("node", builders.node_object("b", redline_celsius="22"))
    rig.read(a=35, b=24, c=27)
    assert rig.figures(*AIR) == [35, -2, 1]


@pytest.mark.parametrize("state", [NodeState.STOPPING, NodeState.STOPPED, NodeState.STARTING])
def test_a_node_that_is_switched_off_is_neither_hot_nor_silent(state):
    rig = Rig()
    rig.read(a=20, b=35, c=20)
    rig.figures("zone_nodes")
    rig.read(c=None)
    for name in "bc":
        node = builders.node_object(name)
        node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
        taint = {"key": POWER_TAINT, "value": state, "effect": "NoSchedule"}
        rig.put("node", node | {"spec": {"taints": [taint]}})
    assert rig.figures(*AIR, "zone_silent_inlets") == [20, 7, 0, 0]


def test_what_is_unknown_has_no_series():
    rig = Rig()
    rig.put("zone", {"metadata": {"name": "default"}, "status": {"serverWatts": 900}})
    rig.read(a=20)
    assert rig.figures("zone_server_watts", "zone_supply_celsius") == [900, None]

    rig.now += STALE_SECONDS + 1
    advice_state = advise(rig.store.states()["default"], AdviceState(), rig.now, is_placing=True)
    rig.advice.show({"default": advice_state}, {}, rig.now)
    assert rig.figures(*AIR, "zone_server_watts", "cooling_incident") == [None] * 5


def test_advice_that_was_not_renewed_keeps_only_its_expiry():
    rig = Rig()
    rig.store.use_model("default", builders.model(builders.locations("abc")))
    rig.put("zone", {"metadata": {"name": "default"}, "spec": {"fixedSupplyCelsius": 18}})
    rig.read(a=20, b=20, c=20)
    advice_state = advise(rig.store.states()["default"], AdviceState(), NOW, is_placing=True)
    zone = CoolingZone(metadata={"name": "default"}, status={"advice": advice_state.advice})
    expiry = advice_state.advice.expires_at.timestamp()

    for now, set_point in ((expiry - 1, advice_state.advice.supply_celsius), (expiry, None)):
        rig.advice.show({"default": advice_state}, {"default": zone}, now)
        figures = rig.figures("advice_supply_celsius", "advice_expiry_timestamp_seconds")
        assert figures == [set_point, expiry]


def loses_its_inlet(rig):
    rig.read(a=20)
    rig.figures("zone_nodes")
    rig.read(a=None)


def went_stale_before_a_restart(rig):
    rig.read(a=20)
    rig.now += STALE_SECONDS + 1
    rig.restart()


def is_known_to_the_model(rig):
    rig.store.use_model("default", builders.model(builders.locations("abc")))


def is_switched_off(rig):
    went_stale_before_a_restart(rig)
    node = builders.node_object("a")
    node["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    rig.put("node", node)


def comes_back_without_its_sensor(rig):
    is_switched_off(rig)
    rig.put("node", builders.node_object("a"))


def never_had_a_sensor(rig):
    rig.read(a=None)


@pytest.mark.parametrize(
    ("story", "silent"),
    [
        (loses_its_inlet, 1),
        (went_stale_before_a_restart, 1),
        (is_known_to_the_model, 1),
        (is_switched_off, 0),
        (comes_back_without_its_sensor, 1),
        (never_had_a_sensor, 0),
    ],
)
def test_a_node_is_silent_only_if_it_had_an_inlet_reading(story, silent):
    rig = Rig()
    story(rig)
    rig.read(b=20, c=20)
    assert rig.figures(*COUNTS) == [3, 2, silent]


def test_a_zones_series_end_with_its_last_node_and_its_cooling_zone():
    rig, zone = Rig("a"), {"metadata": {"name": "default"}}
    rig.put("zone", zone)
    training = TrainingMetrics(rig.registry)
    training.training_runs.labels("default", "Failed").inc()
    training.drifted_inlets.labels("default").set(2)
    RebalancingMetrics(rig.registry).show("default", RebalancingStatus())

    rig.put("node", builders.node_object("a", zone="other"))
    assert rig.figures("drifted_inlets", "zone_nodes") == [2, None]
    rig.store.drop_zone("default")
    assert [line for line in rig.series() if 'zone="default"' in line] == []
    assert [line for line in rig.series() if 'zone="other"' in line]


def test_more_nodes_make_no_more_series():
    def series(nodes):
        rig = Rig(names := [f"node-{number}" for number in range(nodes)])
        rig.read(**dict.fromkeys(names, 20))
        return len(rig.series())

    assert series(3) == series(300)


def test_names_keep_the_conventions_and_the_programs_share_none():
    registries = reference.registries().values()
    definitions = [each for registry in registries for each in registry.definitions]
    assert len({each.name for each in definitions}) == len(definitions)
    for each in definitions:
        assert re.fullmatch(r"coldaisle(_[a-z]+)+", each.name)
        assert not re.search(r"_(ms|milliseconds|minutes|hours|percent|kilowatts)(_|$)", each.name)
        assert each.name.endswith("_total") == (each.type == "counter")
        assert not {"instance", "job", "namespace", "pod"} & {*each.labels}
    assert not any(b"_created" in generate_latest(registry) for registry in registries)
