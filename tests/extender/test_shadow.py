import pytest

from coldaisle_cluster.state.store import ClusterStore
from coldaisle_extender.metrics import Metrics
from coldaisle_extender.shadow.recorder import MAX_COMPARISONS_PER_SECOND, Shadow
from tests.builders import NOW, locations, model, node_object, owned_pod, telemetry_object

OUTCOMES = ("same_node", "other_node", "refused_node", "not_comparable", "skipped")


class Rig:
    """A pod costs least on a, and the same on b and c."""

    def __init__(self):
        self.store = ClusterStore(lambda: NOW)
        metrics = Metrics(self.store)
        self.registry, self.shadow = metrics.registry, Shadow(self.store, lambda: True, metrics)
        self.store.use_model("default", model(locations("abc"), busy_watts={"a": 200}))
        for name in "abc":
            self.put_node(name)
            self.store.put_telemetry(telemetry_object(name))

    def put_node(self, name, memory="8Gi", disk="ssd", **spec):
        node = node_object(name) | {"spec": spec}
        node["metadata"]["labels"] = {"disk": disk}
        node["status"]["allocatable"] = {"cpu": "10", "memory": memory, "pods": "110"}
        self.store.put_node(node)

    def bind(self, node, name="p", was_pending=True, **spec):
        for where in (None, node)[not was_pending :]:
            pod = owned_pod(name, name, "100m", where)
            pod["spec"] |= {"nodeSelector": {"disk": "ssd"}} | spec
            pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1Gi"
            self.shadow.put_pod(pod)
            self.store.put_pod(pod)

    def outcomes(self):
        name = "coldaisle_shadow_pods_total"
        counts = {key: self.registry.get_sample_value(name, {"outcome": key}) for key in OUTCOMES}
        return {outcome: count for outcome, count in counts.items() if count}

    def watts(self, placement):
        name = "coldaisle_shadow_predicted_watts_total"
        return self.registry.get_sample_value(name, {"placement": placement})


@pytest.fixture
def rig():
    return Rig()


def test_a_cheaper_node_is_recorded_with_both_costs(rig):
    rig.bind("c")
    assert rig.outcomes() == {"other_node": 1}
    assert rig.watts("actual") == pytest.approx(2 * rig.watts("chosen"), rel=0.02)


@pytest.mark.parametrize(
    "unusable",
    [
        {"unschedulable": True},
        {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]},
        {"disk": "hdd"},
        {"memory": "512Mi"},
    ],
    ids=str,
)
def test_a_node_that_the_pod_could_not_have_used_is_not_chosen(rig, unusable):
    rig.put_node("a", **unusable)
    rig.bind("c")
    assert rig.outcomes() == {"same_node": 1}


def test_other_pods_take_up_room_until_they_leave(rig):
    rig.put_node("a", memory="1900Mi")
    rig.bind("a", "earlier", was_pending=False)
    rig.bind("c")
    assert rig.outcomes() == {"same_node": 1}
    rig.shadow.drop_pod("earlier")
    rig.store.drop_pod("earlier")
    rig.bind("b", "later")
    assert rig.outcomes() == {"same_node": 1, "other_node": 1}


def test_a_node_that_would_have_been_refused_is_counted_apart(rig):
    rig.store.put_telemetry(telemetry_object("c", inlet=30))
    rig.bind("c")
    assert rig.outcomes() == {"refused_node": 1}


def test_a_pod_that_a_volume_ties_down_is_not_compared(rig):
    rig.bind("c", volumes=[{"persistentVolumeClaim": {"claimName": "data"}}])
    assert rig.outcomes() == {"not_comparable": 1}


def test_a_burst_is_sampled(rig):
    for number in range(MAX_COMPARISONS_PER_SECOND + 3):
        rig.bind("c", f"p{number}")
    assert rig.outcomes()["skipped"] == 3
