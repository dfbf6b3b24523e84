"""The operator moves real Deployments through the chart's real scheduler."""

import asyncio
import time
from datetime import UTC, datetime

import pytest
import yaml

from coldaisle_cluster.api.client import Api, ApiError, connect
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_cluster.resources.rebalancing import Phase, RebalancingStatus
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_models.hall.readings import Reading
from coldaisle_operator.rebalancing.metrics import RebalancingMetrics
from coldaisle_operator.rebalancing.rebalancer import Rebalancer
from coldaisle_operator.rebalancing.workloads import list_workloads
from coldaisle_operator.service import assemble, fill_store
from coldaisle_operator.settings import Settings
from tests.builders import locations
from tests.e2e.operator_support import QUICK, has_reason, metric, publish_model, wait_for_object

PLACES = locations(["old1", "old2", "new1", "new2"])
OLD, NEW = PLACES[:2], PLACES[2:]
ZONE = CoolingZone.path("default")
ALLOW_EVICTION = {"rebalancing": {"allowEviction": True}}
APPS = objects.DEPLOYMENTS.rpartition("/")[0]


def template(**spec):
    return {"spec": {"template": {"spec": spec}}}


async def open_hall(lab, *workloads, nodes=OLD, old_watts=800):
    """The workloads start on `nodes`, before the rest are added. The air settles in 3 s."""
    await publish_model(lab, PLACES, busy_watts={"old1": old_watts, "old2": old_watts})
    zone = CoolingZone(metadata=Metadata(name="default")).to_object()
    await lab.create(zone | {"spec": {"advice": {"coolingLagSeconds": 1}}})

    lab.kubelets.backdate_seconds = 60
    await lab.create(*(objects.node(each, {"age": each.node[:3]}) for each in nodes))
    await lab.write_telemetry({each.node: Reading(time.time(), 20.0) for each in PLACES})
    await asyncio.gather(lab.start_extender(), lab.start_scheduler())
    await lab.create(*workloads)
    await lab.wait_until_bound(sum(each["spec"].get("replicas", 1) for each in workloads))
    await lab.create(*(objects.node(each) for each in PLACES if each not in nodes))
    pods = lab.kubelets.pods
    await lab.wait_for(
        lambda: all(pod["status"]["phase"] == "Running" for pod in pods.values()), "pods to run"
    )
    # Their start is backdated, but a replacement is known by a later second of creation.
    newest = max(PodInfo.of(each).created_at for each in pods.values())
    await lab.wait_for(lambda: time.time() >= newest + 1, "the next second")


async def set_spec(lab, **spec):
    await lab.api.patch(ZONE, {"spec": spec})


async def wait_for_reason(lab, reason):
    return await wait_for_object(lab, CoolingZone, "default", has_reason("Rebalancing", reason))


async def wait_for_status(lab, holds):
    def in_zone(zone):
        return zone.status.rebalancing and holds(zone.status.rebalancing)

    return (await wait_for_object(lab, CoolingZone, "default", in_zone)).status.rebalancing


def is_at_rest(status):
    """A plan made after the last batch has settled has nothing to do."""
    batch, plan = status.last_batch, status.plan
    return batch and batch.settles_at and plan and plan.planned_at >= batch.settles_at


async def events(lab, reason):
    found = await lab.api.items(f"{objects.CORE}/events", fieldSelector=f"reason={reason}")
    return [each["message"] for each in found]


def app(pod_name):
    return pod_name.partition("-")[0]


def budget_of_one(*apps):
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]}
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "one", "namespace": objects.WORKLOAD_NAMESPACE},
        "spec": {"maxUnavailable": 1, "selector": selector},
    }


async def test_evict_does_what_recommend_listed_and_nothing_while_the_zone_is_held(lab):
    await open_hall(
        lab,
        *(objects.deployment(name, 2) for name in ("web", "api", "db")),
        objects.deployment("large", 2, 5),
        objects.deployment("pinned", 2, 0.5, nodeSelector={"age": "old"}),
        *(objects.pod(f"bare-{each.node}", 5, nodeName=each.node) for each in NEW),
    )
    await lab.create(budget_of_one("web", "api"))
    at_first = lab.bindings()
    operator = await lab.start_operator(*QUICK)

    status = await wait_for_status(lab, lambda s: s.plan and len(s.plan.next_batch) > 1)
    recommended = status.plan.next_batch
    assert sorted(app(move.pod) for move in recommended) in (["api", "db"], ["db", "web"])
    assert {each.reason: each.pods for each in status.plan.obstacles}["NoController"] == 2

    await set_spec(lab, rebalancing={"mode": "Evict"})
    await wait_for_reason(lab, "EvictionNotPermitted")
    await set_spec(lab, rebalancing=yaml.safe_load("mode: Off"))
    await wait_for_reason(lab, "Off")
    with pytest.raises(ApiError, match="Unsupported value"):
        await set_spec(lab, rebalancing=yaml.safe_load("mode: On"))
    await lab.configure(ALLOW_EVICTION)
    await set_spec(lab, paused=True, rebalancing={"mode": "Evict"})
    assert (await wait_for_reason(lab, "Paused")).status.rebalancing.last_batch is None
    assert lab.bindings() == at_first

    await set_spec(lab, paused=False)
    status = await wait_for_status(lab, lambda s: s.previous_batch and is_at_rest(s))
    first, second = status.previous_batch, status.last_batch
    assert [(m.uid, m.destination) for m in first.moves] == [
        (m.uid, m.destination) for m in recommended
    ]
    assert second.started_at >= first.settles_at
    moves = first.moves + second.moves
    assert {move.phase for move in moves} == {Phase.LANDED}
    assert {move.landed_on for move in moves} <= {"new1", "new2"}
    assert sorted(map(app, at_first.keys() - lab.bindings().keys())) == ["api", "db", "web"]

    assert first.predicted_watts > 80
    assert first.measured_watts == pytest.approx(first.predicted_watts, rel=0.05)
    assert len(await events(lab, "MoveEvicted")) == len(await events(lab, "Rebalanced")) == 3
    assert any(f"measured {first.measured_watts} W" in e for e in await events(lab, "BatchSettled"))
    assert await metric(operator, "coldaisle_moves_total", zone="default", phase="Landed") == 3
    gain = await metric(operator, "coldaisle_batch_gain_watts", zone="default", source="measured")
    assert gain == second.measured_watts


class DiesAtTheSecondEviction(Api):
    """Just before the first, the pod's template comes to want the nodes that it is on."""

    evictions = 0

    async def create(self, path, body):
        if path.endswith("/eviction"):
            self.evictions += 1
            if self.evictions == 2:
                raise SystemError
            await self.patch(f"{APPS}/replicasets/stubborn", template(nodeSelector={"age": "old"}))
        return await super().create(path, body)


async def rebalance_in_process(lab, api):
    operator = assemble(api, Settings(namespace=NAMESPACE))
    await fill_store(operator)
    await operator.models.load(api)
    for pod in lab.kubelets.pods.values():
        operator.store.put_pod(pod)
    await Rebalancer(operator, RebalancingMetrics(operator.metrics)).step()


async def test_a_restart_in_mid_batch_evicts_no_more_and_a_pod_that_lands_back_is_left_alone(lab):
    stubborn = objects.deployment("stubborn", 2, 2) | {"kind": "ReplicaSet"}
    await open_hall(lab, stubborn, objects.deployment("web", 2))
    await lab.configure(ALLOW_EVICTION)
    await set_spec(lab, rebalancing={"mode": "Evict"})
    at_first = lab.bindings()

    failed = {"type": "CoolingIncident", "status": "True", "reason": "Test"}
    failed["lastTransitionTime"] = datetime.now(UTC).isoformat()
    await lab.api.patch(f"{ZONE}/status", {"status": {"conditions": [failed]}})
    await rebalance_in_process(lab, lab.api)
    assert (await wait_for_reason(lab, "CoolingIncident")).status.rebalancing.last_batch is None
    await lab.api.patch(f"{ZONE}/status", {"status": {"conditions": []}})

    with pytest.raises(SystemError):
        await rebalance_in_process(lab, DiesAtTheSecondEviction(lab.api._client, lab.api.timing))
    await lab.start_operator(*QUICK)

    status = await wait_for_status(lab, is_at_rest)
    assert [(app(move.pod), move.phase) for move in status.last_batch.moves] == [
        ("stubborn", Phase.LANDED_BACK),
        ("web", Phase.ABANDONED),
    ]
    assert status.previous_batch is None
    assert {each.reason: each.pods for each in status.plan.obstacles} == {"BackedOff": 2}
    assert list(map(app, at_first.keys() - lab.bindings().keys())) == ["stubborn"]
    assert len(await events(lab, "MoveLandedBack")) == len(await events(lab, "MoveAbandoned")) == 1


async def test_a_replacement_is_judged_by_what_the_real_controllers_would_make(lab):
    def of_kind(kind, name, cores=1, **spec):
        item = objects.deployment(name, 2, cores) | {"kind": kind}
        return item | {"spec": item["spec"] | spec}

    def sized(cpu):
        return [{"name": "work", "image": "work", "resources": {"requests": {"cpu": cpu}}}]

    partition = {"rollingUpdate": {"partition": 2}}
    await open_hall(
        lab,
        of_kind("Deployment", "shrunk", 1.5),
        of_kind("Deployment", "boosted"),
        of_kind("Deployment", "paused"),
        of_kind("Deployment", "stuck"),
        of_kind("ReplicaSet", "edited"),
        of_kind("StatefulSet", "steady"),
        of_kind("StatefulSet", "parted", updateStrategy=partition),
        of_kind("StatefulSet", "manual", updateStrategy={"type": "OnDelete"}),
    )
    for name in lab.bindings():
        for cpu in {"shrunk": ["1"], "boosted": ["500m", "1"]}.get(app(name), ()):
            pod = lab.kubelets.pods[name]
            # As a kubelet that can resize reports it.
            running = {"name": "work", "state": {"running": {}}, "resources": {}}
            status = {"containerStatuses": [running]}
            await lab.api.patch(f"{objects.PODS}/{name}/status", {"status": status})
            spec = {"containers": [pod["spec"]["containers"][0] | sized(cpu)[0]]}
            await lab.api.patch(f"{objects.PODS}/{name}/resize", {"spec": spec})
    huge = template(containers=sized("99"))
    await lab.api.patch(f"{APPS}/deployments/paused", {"spec": {"paused": True}})
    for path in ("paused", "stuck"):
        await lab.api.patch(f"{APPS}/deployments/{path}", huge)
    for path in ("replicasets/edited", "statefulsets/parted", "statefulsets/manual"):
        await lab.api.patch(f"{APPS}/{path}", huge)

    expected = {
        ("shrunk", 1.5, ()),
        ("boosted", 1, ("UnknownTemplate",)),
        ("paused", 1, ()),
        ("stuck", 1, ("RollingOut",)),
        ("edited", 99, ()),
        ("steady", 1, ()),
        ("parted", 99, ("RollingOut",)),
        ("manual", 99, ("RollingOut",)),
    }

    async def is_as_expected():
        workloads = await list_workloads(operators_api, {}, time.time())
        return expected == {
            (
                app(pod.info.name.partition("/")[2]),
                pod.replacement.demand.requested_cores,
                pod.objections,
            )
            for pod in workloads.pods.values()
            if pod.info.node
        }

    async with connect(await lab.kubeconfig_of("operator")) as operators_api:
        await lab.wait_for(is_as_expected, "the controllers to see their new templates")


async def test_a_second_write_of_the_status_does_not_conflict_with_the_first(lab):
    class Counting(Api):
        writes = 0

        async def apply(self, *args):
            self.writes += 1
            return await super().apply(*args)

    await lab.create(CoolingZone(metadata=Metadata(name="default")).to_object())
    api = Counting(lab.api._client, lab.api.timing)
    operator = assemble(api, Settings(namespace=NAMESPACE))
    rebalancer = Rebalancer(operator, RebalancingMetrics(operator.metrics))
    zone = CoolingZone.model_validate(await api.get(ZONE))
    for node in "ab":
        zone = await rebalancer._write(zone, RebalancingStatus(idle_nodes=(node,)))
    assert (api.writes, zone.status.rebalancing.idle_nodes) == (2, ("b",))


async def test_consolidation_empties_nodes_keeps_a_reserve_and_publishes_the_rest(lab):
    singles = [objects.deployment(name, 1) for name in ("one", "two", "three")]
    for each in singles:
        each["spec"]["template"]["metadata"]["annotations"] = {"coldaisle.dev/evict": "true"}
    await open_hall(
        lab, *singles, objects.pod("bare", 4, nodeName="new1"), nodes=PLACES[:2], old_watts=400
    )
    await lab.configure(ALLOW_EVICTION)
    await set_spec(lab, consolidate=True, rebalancing={"mode": "Evict"})
    await lab.start_operator(*QUICK)

    status = await wait_for_status(lab, lambda s: is_at_rest(s) and not s.plan.moves)
    assert set(lab.bindings().values()) == {"new1"}
    assert len(status.idle_nodes) == 2
    assert "new1" not in status.idle_nodes

    taken = status.idle_nodes[0]
    await lab.create(objects.pod("late", nodeName=taken))
    await wait_for_status(lab, lambda s: len(s.idle_nodes) == 1 and taken not in s.idle_nodes)
