import pytest

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.resources.decisions import RECORD_ANNOTATION
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_extender import journal
from coldaisle_extender.metrics import Metrics
from coldaisle_extender.verbs import Verbs
from coldaisle_extender.waking.refused import WaitingRoom
from coldaisle_models.explanation.records import Placement
from tests.builders import NOW, locations, model, node_object, owned_pod, telemetry_object


class Rig:
    """A pod costs least on a, and c is too hot. It also stands in for the API, to count writes."""

    def __init__(self):
        self.now, self.events = NOW, []
        self.store = ClusterStore(lambda: self.now)
        self.store.use_model("default", model(locations("abc"), busy_watts={"a": 200}))
        for name, inlet in {"a": 20, "b": 20, "c": 30}.items():
            self.store.put_node(node_object(name))
            self.store.put_telemetry(telemetry_object(name, inlet))
        self.store.refresh()
        self.verbs = Verbs(self.store, WaitingRoom(), Metrics(self.store))
        self.journal = self.verbs.journal

    def ask(self, name, owner="web"):
        self.verbs.filter(PodInfo.of(owned_pod(name, owner, "10m")), list("abc"))

    def bind(self, name, node="a"):
        self.journal.put_pod(owned_pod(name, "web", node=node))

    async def create(self, path, event):
        assert path == "/api/v1/namespaces/home/events"
        self.events.append(event)

    async def write(self, times=1):
        for _ in range(times):
            await self.journal.write(self, "home")
        return [event["involvedObject"]["name"] for event in self.events]

    def record(self):
        return Placement.model_validate_json(
            self.events[-1]["metadata"]["annotations"][RECORD_ANNOTATION]
        )


@pytest.fixture
def rig():
    return Rig()


async def test_a_bound_pod_gets_one_event_with_the_figures_of_its_own_moment(rig):
    rig.ask("p")
    rig.store.put_telemetry(telemetry_object("c", 40))
    rig.store.refresh()
    assert await rig.write() == []
    rig.bind("p")
    rig.bind("p")
    assert await rig.write(3) == ["p"]
    assert rig.events[0]["message"] == (
        "In namespace shop: a ranks first of 2 nodes within limits. There the pod adds a "
        "predicted 0.2 W in the server and at least 0.0 W in cooling. Barred: 1 by the redline."
    )
    assert rig.record().barred[0].redline.over_kelvin == 2.5


@pytest.mark.parametrize(("node", "said"), [("b", "affinities"), ("c", "which was barred")])
async def test_a_pod_that_landed_elsewhere_says_so(rig, node, said):
    rig.ask("p")
    rig.bind("p", node)
    await rig.write()
    assert f"The scheduler chose {node} instead" in rig.events[0]["message"]
    assert said in rig.events[0]["message"]
    assert (rig.record().favourite.node, rig.record().actual.node) == ("a", node)


async def test_a_pod_that_is_slow_to_bind_keeps_its_record_and_a_deleted_one_gets_none(rig):
    rig.ask("slow")
    rig.ask("deleted")
    rig.now += journal.BINDING_SECONDS
    assert await rig.write(2) == []
    rig.journal.drop_pod("deleted")
    rig.bind("deleted")
    rig.bind("slow")
    assert await rig.write(2) == ["slow"]


async def test_a_refused_pod_gets_no_event_from_an_earlier_answer(rig):
    rig.ask("p")
    rig.store.put_zone({"metadata": {"name": "default"}, "spec": {"strict": True}})
    rig.store.refresh()
    rig.verbs.filter(PodInfo.of(owned_pod("p", "web")), ["c"])
    rig.bind("p")
    assert await rig.write() == []


async def test_a_burst_is_sampled_one_event_at_a_time_and_leaves_room_for_other_owners(rig):
    for number in range(100):
        rig.ask(f"p{number}")
        rig.bind(f"p{number}")
    rig.ask("other", owner="db")
    rig.bind("other")
    assert await rig.write() == ["p0"]
    assert await rig.write(100) == [*(f"p{number}" for number in range(24)), "other"]


async def test_a_fault_in_explaining_does_not_end_the_extender(rig, monkeypatch, caplog):
    monkeypatch.setattr(journal, "explain_decision", lambda *_, **__: 1 / 0)
    rig.ask("p")
    rig.bind("p")
    assert await rig.write() == []
    assert "Cannot explain the placement of shop/p" in caplog.text


async def test_records_give_way_to_a_burst_and_catch_up_after_it(rig):
    for number in range(6):
        rig.ask(f"p{number}")
        rig.bind(f"p{number}")
        await rig.journal.write_unless_busy(rig, "home")
    assert len(rig.events) == 1
    for _ in range(5):
        await rig.journal.write_unless_busy(rig, "home")
    assert len(rig.events) == 6
