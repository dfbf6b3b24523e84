"""What `explain` prints where the cluster is not as it should be."""

import io

import pytest
from rich.console import Console

from coldaisle.plugin.explain import node_text, pod_text
from coldaisle.plugin.explain.node import NodeExplanation
from coldaisle.plugin.explain.pod import PodExplanation
from coldaisle.plugin.explain.switching import AwaitedNode, NodeSwitching, waiting_for
from coldaisle.views.rack_map.power import PowerStep
from coldaisle_cluster.resources import NodeTelemetryStatus
from coldaisle_models.explanation.node import explain_node
from coldaisle_models.support.schema import moment
from tests.builders import NOW, node_object, telemetry_object
from tests.models.test_explanation import explained, fleet_of, view_of


def said(renderable):
    console = Console(file=io.StringIO(), width=80)
    console.print(renderable)
    lines = console.file.getvalue().splitlines()
    assert all(line.isprintable() and line == line.rstrip() for line in lines)
    return " ".join(" ".join(lines).split())


def of_node(fleet, name, **fields):
    standing = explain_node(fleet, name)
    found = NodeExplanation(name=name, explained_at=moment(NOW), standing=standing, **fields)
    return said(node_text.describe(found)), found.has_problem


def of_pod(placement, node, shows="AsItWouldBeNow", **fields):
    names = {"namespace": "shop", "name": "p", "scheduler_name": "coldaisle"}
    found = PodExplanation(**names, node=node, shows=shows, placement=placement, **fields)
    return said(pod_text.describe(found)), found.has_problem


def test_a_stale_hot_node_without_a_model_says_what_is_guessed():
    fleet = fleet_of({"a": 29}, ages={"a": 1000}, has_model=False)
    reading = NodeTelemetryStatus(observed_at=moment(NOW - 1000), inlet_celsius=29)
    text, has_problem = of_node(fleet, "a", reading=reading, is_stale=True)
    assert has_problem
    assert "stale, so not used. At 2027-01-15 07:43 UTC: inlet 29.0 °C" in text
    assert "(a guess, which bars no node)" in text
    assert "(on a generic curve)" in text
    assert "The inlet was over it when its sensor went silent" in text
    assert "it is not known which nodes heat which" in text


def test_guesses_do_not_pass_for_readings_or_predictions():
    fleet = fleet_of({"a": 20}, ages={"a": 10_000}, has_model=False)
    text, _ = of_node(fleet, "a", is_cordoned=True)
    assert "Redline: 27 °C. How near the inlet is to it is not known" in text
    assert "adds an assumed 6.0 W in the server" in text
    assert "It is cordoned" in text


def test_a_sensor_has_no_load_of_its_own():
    view = view_of()
    view.put_telemetry(telemetry_object("switch", 24, None, rack="a"))
    text, has_problem = of_node(view.fleet(), "switch")
    assert text.startswith("Sensor: switch Place: zone default, rack a")
    assert not has_problem
    assert "Ceiling" not in text
    assert "Its load" not in text


def test_a_racks_name_stays_text():
    view, rack = view_of(spec={"rackPowerCapsWatts": {"[b]\x1b[2J": 1}}), "[b]\x1b[2J"
    view.put_node(node_object("a", rack=rack))
    assert r"zone default, rack [b]\x1b[2J" in of_node(view.fleet(), "a")[0]
    assert r"a rack [b]\x1b[2J would be" in of_pod(explained(view.fleet()), "b")[0]


HOT = {"inlets": {"a": 33, "b": 31, "c": 29, "d": 32}}
PODS = {
    "on a node that has since grown hot": (
        {"inlets": {"d": 29}},
        "d",
        "It is on d, where its own inlet is 2.00 K over its 27 °C redline.",
        True,
    ),
    "on a dearer node": ({"busy_watts": {"a": 200}}, "d", "here, costs 118.39 more", False),
    "on the least bad node": (HOT, "c", "But its own inlet is 2.00 K over", True),
    "waiting in strict mode": (HOT | {"spec": {"strict": True}}, None, "and 1 more. --all", True),
}


@pytest.mark.parametrize(("hall", "node", "sentence", "has_problem"), PODS.values(), ids=PODS)
def test_a_pod_is_told_how_its_own_node_compares(hall, node, sentence, has_problem):
    text, found_problem = of_pod(explained(fleet_of(**hall), actual=node), node)
    assert sentence in text
    assert found_problem == has_problem


def test_a_recorded_pod_that_landed_elsewhere_says_so():
    text, _ = of_pod(explained(fleet_of(), favourite="a"), "d", "AsMade")
    assert "Decision: as made at 2027-01-15 08:00:00 UTC" in text
    assert "The scheduler chose d instead" in text


def test_a_node_says_why_it_stays_on_and_one_that_failed_is_a_problem():
    fleet = fleet_of({"a": 20}, has_model=False)
    kept = NodeSwitching(mode="Recommend", plan="LocalVolume")
    text, has_problem = of_node(fleet, "a", switching=kept)
    assert "Recommended: stay on (LocalVolume): it holds a local volume" in text
    assert not has_problem

    dead = PowerStep(state="Failed", reason="BootTimedOut", has_failed=True, is_out=True)
    text, has_problem = of_node(fleet, "a", switching=NodeSwitching(step=dead))
    assert "Power: Failed (BootTimedOut)." in text
    assert "Redline:" not in text
    assert has_problem


def test_a_pod_that_fits_only_on_a_stopped_node_is_told_how_to_start_it_unless_it_has_failed():
    def told(**step):
        return waiting_for((AwaitedNode(node="a", step=PowerStep(state="Stopped", **step)),))

    assert "kubectl coldaisle power start a" in told()
    assert "But a is Stopped (BMCUnreachable)" in told(reason="BMCUnreachable", has_failed=True)
