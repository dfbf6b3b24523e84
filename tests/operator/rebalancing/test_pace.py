from dataclasses import replace

import pytest

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.process.metrics import Registry
from coldaisle_cluster.resources.rebalancing import Phase, RebalancingStatus
from coldaisle_lab.cluster import objects
from coldaisle_models.hall.readings import Reading
from coldaisle_operator.rebalancing.eviction import progress
from coldaisle_operator.rebalancing.eviction.gateway import Gateway
from coldaisle_operator.rebalancing.eviction.outcomes import follow
from coldaisle_operator.rebalancing.holds import hold_on_leaving
from coldaisle_operator.rebalancing.metrics import RebalancingMetrics
from coldaisle_operator.rebalancing.recommend import publishable_idle_nodes
from coldaisle_operator.rebalancing.reports import Reports
from tests.builders import NOW, timestamp
from tests.operator.rebalancing.builders import (
    PLACES,
    Cluster,
    names,
    nodes,
    owner_of,
    pair,
    pod,
    requesting,
    workloads,
)
from tests.operator.rebalancing.test_feasibility import apart

WEB = pair("web")
OLD_READING = Reading(NOW - 1200, 20.0)
LONG_SILENT = Reading(NOW - 3600, 26.0)
INCIDENT = {"type": "CoolingIncident", "status": "True", "reason": "Test"}
IN_INCIDENT = {"conditions": [INCIDENT | {"lastTransitionTime": timestamp(NOW)}]}
EVICT = {"rebalancing": {"mode": "Evict"}}
HOUR = 3600
DEAD_AND_CORDONED = nodes() | {"d": replace(nodes()["d"], is_ready=False, is_unschedulable=True)}


def stored(status):
    return {"rebalancing": status.model_dump(mode="json")}


@pytest.mark.parametrize(
    ("reason", "fields"),
    [
        (None, {}),
        ("Off", {"spec": {"rebalancing": {"mode": False}}}),
        ("Paused", {"spec": {"paused": True}}),
        ("CoolingIncident", {"status": IN_INCIDENT}),
        ("Draining", {"node_records": nodes(d={"unschedulable": True})}),
        (None, {"node_records": nodes(c={"unschedulable": True})}),
        ("StaleData", {"c": OLD_READING}),
        (None, {"c": LONG_SILENT}),
        (None, {"b": LONG_SILENT, "c": LONG_SILENT}),
        ("StaleData", {"b": LONG_SILENT, "c": LONG_SILENT, "d": LONG_SILENT}),
        (None, {"d": LONG_SILENT, "node_records": DEAD_AND_CORDONED}),
        (None, {"c": OLD_READING, "status": {"rebalancing": {"idleNodes": ["c"]}}}),
    ],
)
def test_a_zone_is_held_for_a_reason(reason, fields):
    cluster = Cluster(WEB, **fields)
    hold = hold_on_leaving(cluster.snapshot, cluster.zone)
    assert (hold and hold.reason) == reason


@pytest.mark.parametrize(("minutes", "reason"), [(20, "StaleData"), (31, None)])
def test_an_inlet_that_goes_silent_alone_holds_the_zone_only_for_a_time(minutes, reason):
    cluster = Cluster(WEB, c=Reading(NOW, cpu_utilization=0.0))
    snapshot = replace(cluster.snapshot, inlets_heard_at={"c": NOW - 60 * minutes})
    hold = hold_on_leaving(snapshot, cluster.zone)
    assert (hold and hold.reason) == reason


def test_a_node_that_has_long_been_silent_holds_back_only_itself():
    (move,) = Cluster(WEB, b=LONG_SILENT).plan().next_batch
    assert (move.pod, move.destination) == ("web-1", "c")
    assert names(Cluster(WEB, a=LONG_SILENT).plan()) == []


@pytest.mark.parametrize(
    ("mark", "stays_on"),
    [
        ("node-role.kubernetes.io/control-plane=", True),
        ("node-role.kubernetes.io/master=", True),
        ("node-role.kubernetes.io/controlplane=true", True),
        ("node-role.kubernetes.io/etcd=true", True),
        ("node-role.kubernetes.io/api-server=", True),
        ("node-role.kubernetes.io/arbiter=", True),
        ("node.kubernetes.io/microk8s-controlplane=microk8s-controlplane", True),
        ("kubernetes.io/role=master", True),
        ("node.k0sproject.io/role=control-plane", True),
        ("juju-application=kubernetes-control-plane", True),
        ("node-role.kubernetes.io/worker=true", False),
        ("node.kubernetes.io/microk8s-worker=microk8s-worker", False),
        ("example.com/branch=master", False),
        ("example.com/role=mastering", False),
    ],
)
@pytest.mark.parametrize("is_taint", [False, True])
def test_no_distributions_control_plane_is_ever_idle(mark, stays_on, is_taint):
    key, _, value = mark.partition("=")
    item = objects.node(PLACES[3], None if is_taint else {key: value})
    item["spec"] = {"taints": [{"key": key, "value": value, "effect": "NoExecute"}] * is_taint}
    status, records = {"rebalancing": {"idleNodes": ["d"]}}, nodes() | {"d": NodeInfo.of(item)}
    cluster = Cluster([pod("web")], {"consolidate": True}, status, records)
    assert (
        "d" in publishable_idle_nodes(cluster.snapshot, cluster.zone, is_held=False)
    ) != stays_on


def test_nothing_moves_while_the_extender_is_down():
    cluster = Cluster(WEB)
    snapshot = replace(cluster.snapshot, is_placing=False)
    assert hold_on_leaving(snapshot, cluster.zone).reason == "ExtenderDown"


def test_the_default_mode_only_recommends():
    assert Cluster(WEB).zone.spec.rebalancing.mode == "Recommend"


def test_no_pod_is_moved_to_a_node_that_may_be_switched_off():
    assert names(Cluster(WEB, status={"rebalancing": {"idleNodes": ["b", "c"]}}).plan()) == []


@pytest.mark.parametrize(
    ("status", "is_held", "expected"),
    [({}, False, ("c", "d")), ({}, True, ("d",)), (IN_INCIDENT, True, ())],
)
def test_idle_nodes_do_not_grow_while_held_and_are_recalled_in_an_incident(
    status, is_held, expected
):
    status = status | {"rebalancing": {"idleNodes": ["d"]}}
    cluster = Cluster([pod("web")], {"consolidate": True}, status)
    assert publishable_idle_nodes(cluster.snapshot, cluster.zone, is_held=is_held) == expected


def after_a_batch(landed_on, before=None, now=NOW):
    """The status once web-1 has been evicted at that time, and replaced on that node or never."""
    before = before or RebalancingStatus()
    cluster = Cluster(WEB, status=stored(before), now=now)
    moves = [each.model_copy(update={"phase": Phase.EVICTED}) for each in cluster.plan().next_batch]
    status = progress.started(before, moves, cluster.snapshot, cluster.state)
    replicas = [PodInfo.of(pod("web-3", landed_on, since=now), now)]
    snapshot = replace(
        cluster.snapshot, now=now + (0 if landed_on else progress.LANDING_SECONDS + 1)
    )
    return progress.advanced(
        status, follow(status.last_batch, {"web": replicas}, snapshot), 900, now
    )


@pytest.mark.parametrize(
    ("landed_on", "phase", "wait_seconds"),
    [
        ("b", Phase.LANDED, 0.5 * HOUR),
        ("c", Phase.LANDED, 0.5 * HOUR),
        ("a", Phase.LANDED_BACK, 2 * HOUR),
    ],
)
def test_an_owner_waits_after_a_move_and_longer_after_a_miss(landed_on, phase, wait_seconds):
    status = after_a_batch(landed_on)
    assert status.last_batch.moves[0].phase == phase
    assert names(Cluster(WEB, status=stored(status), now=NOW + wait_seconds - 1).plan()) == []
    assert names(Cluster(WEB, status=stored(status), now=NOW + wait_seconds).plan()) == ["web-1"]


@pytest.mark.parametrize(
    ("later_pods", "hours", "expected"),
    [
        pytest.param([pod("web-3", "d", since=NOW)], 1.9, [], id="replaced late, backing off"),
        pytest.param([pod("web-3", "d", since=NOW)], 2, ["web-1"], id="replaced late"),
        pytest.param([], 100, [], id="a quota or a policy refuses its pods"),
    ],
)
def test_an_owner_that_did_not_replace_a_pod_loses_no_other_until_it_has(
    later_pods, hours, expected
):
    status = after_a_batch(None)
    assert status.last_batch.moves[0].phase == Phase.NOT_REPLACED
    cluster = Cluster([*WEB, *later_pods], status=stored(status), now=NOW + hours * HOUR)
    assert names(cluster.plan()) == expected


def test_each_miss_doubles_the_waits_of_the_owner_and_the_zone_until_a_move_goes_well():
    status, now, waits = None, NOW, []
    for landed_on in "aaab":
        status = after_a_batch(landed_on, status, now)
        until, settles_at = status.cooldowns[0].until, status.last_batch.settles_at
        waits.append(((until.timestamp() - now) / HOUR, (settles_at.timestamp() - now) / 900))
        now = until.timestamp()
    assert waits == [(2, 2), (4, 4), (8, 8), (0.5, 1)]


def test_a_node_that_took_a_pod_gives_none_up_for_a_day():
    (resting,) = after_a_batch("b").resting_nodes
    assert (resting.node, resting.until.timestamp()) == ("b", NOW + 24 * HOUR)
    status = stored(RebalancingStatus(resting_nodes=[resting.model_copy(update={"node": "a"})]))
    assert names(Cluster(WEB, status=status).plan()) == []


class Answering:
    """Stands in for KubeVirt, which the lab cannot run, and for changes within a batch."""

    def __init__(self, item, refusal=None, strategy="LiveMigrate", others=WEB[1:], **template):
        self.others, self.template = others, template
        self.item, self.refusal, self.strategy = item, refusal, strategy
        self.evictions, self.events = [], []

    def clock(self):
        return NOW

    async def each(self, path, **_):
        # A pod that is made now is a replacement, and so follows an eviction.
        made = (e for e in self.others if self.evictions or PodInfo.of(e, NOW).created_at < NOW)
        pods = (self.item, *made)
        owners = [owner_of(each, **self.template) for each in reversed(pods)]
        for item in {"pods": pods, "replicasets": owners}.get(path.rpartition("/")[2], ()):
            yield item

    async def get(self, path):
        status = {"conditions": [{"type": "LiveMigratable", "status": "True"}]}
        instance = {"spec": {"evictionStrategy": self.strategy}, "status": status}
        if "virtualmachineinstances" in path:
            return instance
        name = path.rpartition("/")[2]
        return next(each for each in (self.item, *self.others) if each["metadata"]["name"] == name)

    async def create(self, path, body):
        if path.endswith("/events"):
            self.events.append(body["reason"])
            return
        self.evictions.append(body)
        if self.refusal:
            raise self.refusal


async def evict(api, **fields):
    (phase,) = await evict_all(api, Cluster(WEB).plan().next_batch, **fields)
    return phase


async def evict_all(api, batch, **fields):
    cluster = Cluster(WEB, **{"spec": EVICT} | fields)

    async def look():
        return cluster.snapshot

    gateway = Gateway(
        api,
        look,
        cluster.store.occupancy.expected,
        Reports(api, RebalancingMetrics(Registry("operator"))),
    )
    planned_on = workloads([*WEB, *pair("api")])
    return [move.phase for move in await gateway.evict(cluster.zone, batch, planned_on)]


MACHINE = pod("web-1", kind="VirtualMachineInstance")


@pytest.mark.parametrize(
    ("refusal", "phase"),
    [
        (None, Phase.EVICTED),
        (
            ApiError(429, 'denied the request: Eviction triggered evacuation of VMI "web"'),
            Phase.EVICTED,
        ),
        (ApiError(429, "Cannot evict pod as it would violate the budget"), Phase.REFUSED),
        (ApiError(409, "the UID in the precondition does not match"), Phase.REFUSED),
    ],
)
async def test_a_migration_that_starts_is_a_move_and_any_other_refusal_is_not(refusal, phase):
    api = Answering(MACHINE, refusal)
    assert await evict(api) == phase
    assert [each["deleteOptions"] for each in api.evictions] == [
        {"preconditions": {"uid": "web-1"}}
    ]
    assert api.events[0] == f"Move{phase}"


CHANGED = {
    "the pod was replaced": (Answering(pod("web-1", metadata={"uid": "new"})), {}),
    "the pod opted out": (
        Answering(pod("web-1", metadata={"annotations": {"coldaisle.dev/evict": "false"}})),
        {},
    ),
    "the machine would stop": (Answering(MACHINE, strategy="None"), {}),
    "the mode is Recommend": (Answering(WEB[0]), {"spec": {}}),
    "the zone was paused": (Answering(WEB[0]), {"spec": EVICT | {"paused": True}}),
    "cooling failed": (Answering(WEB[0]), {"status": IN_INCIDENT}),
    "the destination was cordoned": (
        Answering(WEB[0]),
        {"node_records": nodes(b={"unschedulable": True})},
    ),
    "the destination was tainted": (
        Answering(WEB[0]),
        {"node_records": nodes(b={"taints": [{"key": "team", "effect": "NoSchedule"}]})},
    ),
    "the destination's room was taken": (
        Answering(WEB[0], others=[WEB[1], pod("db", "b", 9.5)]),
        {},
    ),
    "the destination got busy": (Answering(WEB[0]), {"b": Reading(NOW, 20.0, cpu_utilization=0.9)}),
    "the destination got hot": (Answering(WEB[0]), {"b": Reading(NOW, 29.0)}),
    "a sibling is no longer ready": (
        Answering(WEB[0], others=[WEB[1] | {"status": {"phase": "Running"}}]),
        {},
    ),
    "its template has grown": (Answering(WEB[0], **requesting({"cpu": "11"})), {}),
    "its template wants other nodes": (Answering(WEB[0], nodeSelector={"half": "east"}), {}),
    "a pod that repels it has come near the destination": (
        Answering(WEB[0], others=[WEB[1], pod("db", "a", **apart("web"))]),
        {},
    ),
    "a sibling has come to the destination": (Answering(WEB[0], others=[pod("web-2", "b")]), {}),
    "the sibling is gone": (Answering(WEB[0], others=[]), {}),
}


@pytest.mark.parametrize("case", CHANGED)
async def test_the_gateway_checks_again_and_records_its_refusal(case):
    api, fields = CHANGED[case]
    assert await evict(api, **fields) == Phase.REFUSED
    assert (api.evictions, api.events) == ([], ["MoveRefused"])


@pytest.mark.parametrize(
    ("others", "phase"),
    [
        pytest.param([pod("db", "b", 8)], Phase.EVICTED, id="room for both"),
        pytest.param([pod("db", "b", 8.5)], Phase.REFUSED, id="room for one"),
        pytest.param(
            [pod("db", "b", 8), pod("web-3", "b", since=NOW)], Phase.EVICTED, id="one has landed"
        ),
    ],
)
async def test_room_that_a_batch_has_promised_is_not_given_twice(others, phase):
    (first,) = Cluster(WEB).plan().next_batch
    second = first.model_copy(update={"pod": "api-1", "uid": "api-1", "owner_uid": "api"})
    api = Answering(WEB[0], others=[WEB[1], *pair("api"), *others])
    assert await evict_all(api, [first, second]) == [Phase.EVICTED, phase]


async def test_load_that_a_batch_has_promised_counts_toward_the_ceiling():
    (first,) = Cluster(WEB).plan().next_batch
    second = first.model_copy(update={"pod": "api-1", "uid": "api-1", "owner_uid": "api"})
    api, busy = (
        Answering(WEB[0], others=[WEB[1], *pair("api")]),
        Reading(NOW, 20.0, cpu_utilization=0.75),
    )
    assert await evict_all(api, [first, second], b=busy) == [Phase.EVICTED, Phase.REFUSED]


@pytest.mark.parametrize("status", [0, 502, 504])
async def test_an_eviction_that_may_have_happened_is_not_called_refused(status):
    api = Answering(WEB[0], ApiError(status, "timed out"))
    with pytest.raises(ApiError):
        await evict(api)
    assert api.events == []
