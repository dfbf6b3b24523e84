"""Memory and API writes of the real processes, in a large cluster whose load is at rest."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import orjson

from coldaisle_cluster.resources import CoolingZone, NodePower, ThermalModel
from coldaisle_lab.bench.support.large_halls import TrainedZone, restore_cluster, trained_zones
from coldaisle_lab.bench.support.meters import (
    Ages,
    Probe,
    api_writes,
    cpu_seconds,
    peak_mebibytes,
    total,
)
from coldaisle_lab.bench.support.row import Row, at_least, at_most, need_control_plane
from coldaisle_lab.cluster import objects
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.cluster.monitoring.bmcs import SUPPLY_METRIC
from coldaisle_lab.cluster.monitoring.resting import STEP_SECONDS, RestingCluster
from coldaisle_lab.cluster.processes.components import Component
from coldaisle_models.hall.readings import HEARTBEAT_SECONDS, STALE_SECONDS
from coldaisle_models.state.ledger import CPU_CATCH_UP_SECONDS
from coldaisle_operator.settings import Settings
from coldaisle_operator.telemetry.history_store import HistoryStore

_ZONES = 5
_PODS_PER_NODE = 10
_NEW_PODS = 100
_REST_SECONDS = HEARTBEAT_SECONDS + 2 * STEP_SECONDS
"""Every node's heartbeat falls into it, however its samples and the collector's rounds lie."""
_MOST_OBJECT_KIBIBYTES = 1024
_PATIENCE_SECONDS = 600.0


def run(_: Path) -> Iterator[Row]:
    need_control_plane()
    yield from asyncio.run(measure(trained_zones(_ZONES)))


async def measure(zones: Sequence[TrainedZone]) -> list[Row]:
    nodes = sum(len(zone.hall.nodes) for zone in zones)
    async with open_control_plane() as plane, open_lab(plane) as lab:
        await _build(lab, zones)
        started_at = time.monotonic()
        operator, extender, scheduler = await asyncio.gather(
            lab.start_operator(), lab.start_extender(), lab.start_scheduler()
        )
        ready_seconds = time.monotonic() - started_at
        ages, probes = Ages(), {"operator": Probe(operator), "extender": Probe(extender)}
        meters = [asyncio.create_task(each.run()) for each in probes.values()]
        meters.append(asyncio.create_task(ages.watch.run(lab.api)))
        try:
            await lab.wait_for(
                lambda: len(ages.observed_at) == nodes, "every reading", _PATIENCE_SECONDS
            )
            read_seconds = time.monotonic() - started_at
            at_rest = await _rest(lab, nodes, operator, extender)
            await lab.create(*(objects.pod(f"new-{n}", 1 + n % 4) for n in range(_NEW_PODS)))
            await lab.wait_until_bound(_NEW_PODS)
        finally:
            for meter in meters:
                meter.cancel()
            await asyncio.wait(meters)
        size = f"{nodes:,} nodes, {nodes * _PODS_PER_NODE:,} pods"
        return [
            at_most(f"{size}: extender's peak memory", peak_mebibytes(extender), 500, "{:.0f} MiB"),
            at_most(
                f"{size}: operator's peak memory", peak_mebibytes(operator), 1024, "{:.0f} MiB"
            ),
            Row(f"{size}: kube-scheduler's peak memory", f"{peak_mebibytes(scheduler):.0f} MiB"),
            *at_rest,
            Row("from the start until all is ready", f"{ready_seconds:.0f} s"),
            Row("and until every node has a reading", f"{read_seconds:.0f} s"),
            at_most("oldest reading", ages.oldest_seconds(), STALE_SECONDS, "{:.0f} s"),
            *(_probe_row(lab, name, probe) for name, probe in probes.items()),
            *await _work_rows(lab, operator, len(zones)),
        ]


async def _build(lab: Lab, zones: Sequence[TrainedZone]) -> None:
    workloads = await restore_cluster(lab, zones, _PODS_PER_NODE)
    for zone in zones:
        await _recommend_node_power(lab, zone)
    since = time.time() - CPU_CATCH_UP_SECONDS
    exporters = RestingCluster([zone.hall for zone in zones], workloads, since)
    prometheus = await lab.start_prometheus()
    await prometheus.export(lambda: exporters.scrape(time.time()))
    await lab.configure({"prometheus": {"queries": {"supply_celsius": SUPPLY_METRIC}}})
    lab.ready_seconds = _PATIENCE_SECONDS


async def _recommend_node_power(lab: Lab, zone: TrainedZone) -> None:
    """No BMC is asked in that mode, so the hosts need not exist."""
    hosts = ({"namespace": "metal3", "name": name} for name in zone.hall.nodes)
    powers = (NodePower(metadata={"name": h["name"]}, spec={"bareMetalHost": h}) for h in hosts)
    await lab.create(*(each.to_object() for each in powers))
    spec = {"consolidate": True, "power": {"mode": "Recommend"}}
    await lab.api.patch(CoolingZone.path(zone.bundle.manifest.zone), {"spec": spec})


async def _rest(lab: Lab, nodes: int, operator: Component, extender: Component) -> list[Row]:
    before, started_at = await api_writes(lab.plane), time.monotonic()
    spent = cpu_seconds(operator), cpu_seconds(extender)
    await asyncio.sleep(_REST_SECONDS)
    writes: Counter[str] = await api_writes(lab.plane) - before
    seconds = time.monotonic() - started_at
    lab.workspace.check()

    kinds = ", ".join(f"{kind} {60 * n / seconds:.1f}" for kind, n in writes.most_common())
    rate = writes.total() / nodes / (seconds / 60)
    readings = writes["nodetelemetries"] / seconds * Settings().telemetry.history_seconds
    stored = sum(file.stat().st_size for file in lab.history_folder.iterdir())
    bytes_each = stored / await total(operator, "coldaisle_history_readings_total")
    return [
        at_most(
            "at rest: API writes per node and minute", rate, 0.5, "{:.2f}", f"a minute: {kinds}"
        ),
        Row("at rest: operator's CPU", f"{(cpu_seconds(operator) - spent[0]) / seconds:.2f} cores"),
        Row("at rest: extender's CPU", f"{(cpu_seconds(extender) - spent[1]) / seconds:.2f} cores"),
        at_most(
            f"at rest: history store, projected to {Settings().telemetry.history_hours:g} h",
            bytes_each * readings / 2**20,
            HistoryStore.max_bytes / 2**20,
            "{:.0f} MiB",
            f"{bytes_each:.0f} bytes a reading",
        ),
    ]


def _probe_row(lab: Lab, name: str, probe: Probe) -> Row:
    allowed = lab.chart.container(name)["readinessProbe"]["timeoutSeconds"]
    return at_most(f"{name}: slowest readiness probe", probe.slowest_seconds, allowed, "{:.1f} s")


async def _work_rows(lab: Lab, operator: Component, zones: int) -> list[Row]:
    """That the figures are those of an operator at work."""
    items = await lab.api.items(CoolingZone.path())
    statuses = [CoolingZone.model_validate(item).status for item in items]
    plans = [each.rebalancing.plan for each in statuses if each.rebalancing]
    items += await lab.api.items(ThermalModel.path())
    items += await lab.api.items(f"/api/v1/namespaces/{NAMESPACE}/configmaps")
    largest = max(map(_stored_bytes, items)) / 1024
    moves = ", ".join(str(plan.moves) for plan in plans if plan)
    errors = await total(operator, "coldaisle_operator_errors_total")
    return [
        at_least("zones with advice", sum(bool(each.advice) for each in statuses), zones, "{}"),
        at_least("zones with a plan", sum(map(bool, plans)), zones, "{}", f"of {moves} moves"),
        at_least(
            "zones with a power plan", sum(bool(each.power) for each in statuses), zones, "{}"
        ),
        at_most("operator's failed steps", errors, 0, "{:.0f}"),
        at_most("largest object written", largest, _MOST_OBJECT_KIBIBYTES, "{:.0f} KiB"),
    ]


def _stored_bytes(item: dict[str, object]) -> float:
    """JSON shows binary data in Base64, which is a third longer than what the limit counts."""
    return len(orjson.dumps(item)) - len(orjson.dumps(item.get("binaryData"))) / 4
