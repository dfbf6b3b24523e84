"""What is stored and what is sent, and in which order."""

from types import SimpleNamespace

import pytest

from coldaisle_cluster.api.client import ApiError
from coldaisle_models.advice.records import Memory, Peak
from coldaisle_operator.advice import adviser, archive
from coldaisle_operator.advice.webhook import Webhook
from tests import builders
from tests.builders import NOW
from tests.operator.rig import informed_operator, offline_api

SPEC = {"consolidate": True, "cooling": {"plant": "Paper"}}


class Operator:
    """The adviser, with its writes going straight back into the store."""

    def __init__(self):
        self.now, self.writes, self.sent, self.is_api_up = NOW, 0, [], True
        self.shared = informed_operator(offline_api(lambda: self.now))
        self.shared.api.get = self.get
        self.store = self.shared.store
        model = builders.model(builders.locations("abc"), idle_rise={"c": 4})
        self.store.use_model("default", model)
        self.zone = {"metadata": {"name": "default", "uid": "1"}, "spec": SPEC}
        self.store.put_zone(self.zone)
        for name in "abc":
            self.add_node(name)
        self.read(a=18, b=18, c=22)
        self.shared.controllers.append(self)
        self.adviser = adviser.Adviser(self.shared)
        self.adviser.archive.is_loaded = True

    serves, actuation = Webhook.serves, Webhook.actuation

    def read(self, supply=18, cooling_watts=None, **inlets):
        for name, inlet in inlets.items():
            item = builders.telemetry_object(name, inlet, at=self.now)
            item["status"] |= {"supplyCelsius": supply, "coolingWatts": cooling_watts}
            item["metadata"]["uid"] = name
            self.store.put_telemetry(item)

    def add_node(self, name, ready="True"):
        node = builders.node_object(name)
        node["metadata"]["uid"] = name
        node["status"]["conditions"] = [{"type": "Ready", "status": ready}]
        self.store.put_node(node)

    def send(self, message):
        self.sent.append(getattr(message, "supply_celsius", message.kind))

    async def write_status(self, api, zone, status):
        if not self.is_api_up:
            raise ApiError(0, "no answer")
        if zone.metadata.resource_version != self.zone["metadata"].get("resourceVersion"):
            raise ApiError(409, "the object has been modified")
        self.writes += 1
        stored = self.zone | {"status": status.model_dump(mode="json", exclude_none=True)}
        self.store.put_zone(stored)

    async def get(self, _):
        return self.zone

    async def post_event(self, *_):
        pass

    async def run(self, seconds):
        for _ in range(seconds // 10):
            self.now += 10
            await self.adviser.advise_zones()


@pytest.fixture
def new_operator(monkeypatch):
    operator = Operator()
    monkeypatch.setattr(adviser, "write_status", operator.write_status)
    monkeypatch.setattr(adviser, "post_event", operator.post_event)
    return operator


@pytest.fixture
async def operator(new_operator):
    await new_operator.run(10)
    return new_operator


async def test_a_steady_zone_is_written_only_to_renew_its_advice(operator):
    await operator.run(300)

    assert (operator.writes, operator.sent) == (4, [18.5] * 4)


async def test_racks_that_waver_add_no_writes(operator):
    for inlet in [19, 17] * 15:
        operator.read(a=inlet, b=inlet)
        await operator.run(10)

    assert operator.writes == 5, "the first, one new peak and three renewals"


async def test_new_peaks_wait_for_the_archive_but_a_new_set_point_does_not(monkeypatch):
    kept, written = archive.Archive(), []

    async def write(api, *_):
        written.append(api.clock() - NOW)

    monkeypatch.setattr(archive, "write_config_map", write)
    for minute in range(15):
        hour = builders.timestamp(NOW)
        peak = Peak(hour=hour, cpu_load=minute / 100, gpu_load=0, rise_kelvin=5, inlet="a")
        kept.keep("default", Memory(peaks=(peak,)), 18 if minute < 12 else 19)
        await kept.save(SimpleNamespace(clock=lambda now=NOW + 60 * minute: now), "system")

    assert written == [0, 600, 720]


async def test_without_the_api_server_advice_is_lowered_but_not_renewed(operator):
    operator.is_api_up = False
    await operator.run(200)
    assert operator.sent == [18.5]

    operator.read(c=27)
    await operator.run(10)
    assert operator.sent == [18.5, 16.5]


@pytest.mark.parametrize(("turn", "celsius"), [(0, 17.5), (1, 18.5)])
async def test_a_step_that_was_not_stored_is_taken_in_the_next_round(new_operator, turn, celsius):
    """A probe heads for colder and for warmer air by turns of eleven hours."""
    operator, turn_seconds = new_operator, 11 * 3600
    operator.now += turn * turn_seconds - NOW % (3 * turn_seconds)
    operator.store.put_zone(operator.zone | {"spec": {"advice": {"probe": True}}})
    operator.read(cooling_watts=300, a=18, b=18, c=22)

    operator.is_api_up = False
    await operator.run(10)
    operator.is_api_up = True
    await operator.run(10)

    assert operator.sent == [celsius]


@pytest.mark.parametrize(("ready", "is_advised"), [("Unknown", True), ("True", False)])
async def test_only_nodes_that_are_ready_must_report(operator, ready, is_advised):
    for name in "defg":
        operator.add_node(name, ready)
    await operator.run(10)

    assert ("Withdrawal" not in operator.sent) == is_advised


async def test_nodes_that_are_cut_off_but_report_change_nothing(operator):
    heats = {(name, "c"): 4 for name in "abc"}
    model = builders.model(builders.locations("abc"), heats=heats, idle_rise={"c": 4})
    operator.store.use_model("default", model)
    await operator.run(10)
    peaks = operator.store.zones["default"].status.advice_memory.peaks
    for name in "abc":
        operator.add_node(name, "Unknown")
    await operator.run(300)

    assert operator.store.zones["default"].status.advice_memory.peaks == peaks


async def test_a_deleted_zones_advice_is_withdrawn(operator):
    operator.store.drop_zone("default")
    await operator.run(200)

    assert operator.sent == [18.5, "Withdrawal"]


async def test_a_zone_made_again_does_not_take_raised_air_for_its_fixed_set_point(operator):
    store = operator.store
    store.drop_zone("default")
    operator.read(supply=20, a=20, b=20, c=24)
    operator.zone["metadata"]["uid"] = "2"
    store.put_zone(operator.zone)
    await operator.run(10)

    assert store.zones["default"].status.advice_memory.first_supply_celsius == 18
    assert store.zones["default"].status.advice_memory.withdrawn_advice.supply_celsius == 18.5


async def test_a_zone_made_again_takes_colder_air_for_its_fixed_set_point(operator):
    store = operator.store
    store.drop_zone("default")
    operator.read(supply=15, a=15, b=15, c=19)
    operator.zone["metadata"]["uid"] = "2"
    store.put_zone(operator.zone)
    await operator.run(10)

    assert store.zones["default"].status.advice_memory.first_supply_celsius == 15


@pytest.mark.parametrize("is_api_up", [True, False])
async def test_an_operator_that_stops_withdraws_its_advice(operator, is_api_up):
    operator.is_api_up = is_api_up
    await operator.adviser.withdraw()

    assert operator.sent == [18.5, "Withdrawal"]
    assert (operator.store.zones["default"].status.advice is None) == is_api_up


async def test_the_withdrawal_is_stored_though_the_watch_missed_the_last_write(operator):
    operator.zone["metadata"]["resourceVersion"] = "2"
    await operator.adviser.withdraw()

    assert operator.store.zones["default"].status.advice is None


async def test_a_status_of_the_first_release_is_taken_up(operator):
    hour = builders.timestamp(NOW - 3600)
    peak = {"hour": hour, "cpuLoad": 0.5, "gpuLoad": 0, "riseKelvin": 6, "inlet": "b"}
    incident = {"startedAt": hour, "endedAt": hour, "inletsBeforeCelsius": 20}
    memory = {"firstSupplyCelsius": 18, "peaks": [peak], "incidents": [incident]}
    operator.zone["metadata"]["uid"] = "2"
    store = operator.store
    store.put_zone(operator.zone | {"status": {"adviceMemory": memory}})
    await operator.run(10)

    advice = store.zones["default"].status.advice
    assert (advice.safe_supply_celsius, advice.limiting_inlet) == (19, "b")


async def test_an_incident_stops_packing_and_reaches_training(operator):
    assert operator.store.states()["default"].policy.consolidate
    operator.read(a=23, b=23, c=27)
    await operator.run(10)

    state = operator.store.states()["default"]
    assert (state.in_incident, state.policy.consolidate) == (True, False)
    assert len(operator.store.incidents("default")) == 1
    assert "Alert" in operator.sent
