"""The loop: follow the batch in flight, plan when a plan is due, store the batch, and evict."""

import asyncio
import logging
from http import HTTPStatus

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.api.watch import MALFORMED
from coldaisle_cluster.process.heartbeat import read_roll
from coldaisle_cluster.resources import Condition, CoolingZone
from coldaisle_cluster.resources.rebalancing import PlanStatus, RebalancingStatus
from coldaisle_models.advice.advice_state import settling_seconds
from coldaisle_models.state.zone import ZoneState
from coldaisle_operator.context import Operator
from coldaisle_operator.rebalancing.eviction import progress
from coldaisle_operator.rebalancing.eviction.gateway import Gateway
from coldaisle_operator.rebalancing.eviction.outcomes import follow, list_replicas
from coldaisle_operator.rebalancing.holds import (
    Hold,
    Snapshot,
    hold_on_leaving,
    removed_from_values,
)
from coldaisle_operator.rebalancing.metrics import RebalancingMetrics
from coldaisle_operator.rebalancing.recommend import (
    blocked_pods,
    publishable_idle_nodes,
    recommend,
    running_pods,
)
from coldaisle_operator.rebalancing.reports import Reports
from coldaisle_operator.rebalancing.workloads import Workloads, list_workloads
from coldaisle_operator.reporting.conditions import condition, merged
from coldaisle_operator.reporting.status import write_status

logger = logging.getLogger(__name__)

REBALANCING = "Rebalancing"
"""The type of the condition that says whether the zone does what its mode asks."""

_NOT_PERMITTED = Hold(
    "EvictionNotPermitted",
    "The operator has no right to evict, so it only recommends. "
    "Set the chart's value rebalancing.allowEviction to true.",
)
_WRITE_ATTEMPTS = 5


class Rebalancer:
    def __init__(self, operator: Operator, metrics: RebalancingMetrics) -> None:
        self._api, self._store, self._metrics = operator.api, operator.store, metrics
        self._namespace = operator.settings.namespace
        self._chart_zones = operator.settings.rebalancing.chart_zones
        self._errors = operator.errors.labels("rebalance")
        self._reports = Reports(operator.api, metrics)
        expected = operator.store.occupancy.expected
        self._gateway = Gateway(operator.api, self._look, expected, self._reports)
        self._blocked = operator.blocked_pods
        self._planned: dict[str, tuple[object, float]] = {}
        """What each zone's plan depends on, and when it was made."""
        self._workloads: Workloads | None = None
        self._inlets_heard_at: dict[str, float] = {}

    async def step(self) -> None:
        names = set(self._store.zones)
        self._metrics.keep_only(names)
        self._planned = {name: each for name, each in self._planned.items() if name in names}
        for name in self._blocked.keys() - names:
            del self._blocked[name]
        if not names:
            return
        snapshot = await self._look()
        for name in sorted(names):
            try:
                if name in snapshot.zones and await self._tend(snapshot.zones[name], snapshot):
                    snapshot = await self._look()
            except (ApiError, *MALFORMED) as error:
                # Planning reads every tenant's pods, and none of them may end the supply advice.
                is_outage = isinstance(error, ApiError)
                logger.warning("Cannot rebalance zone %s: %s", name, error, exc_info=not is_outage)
                self._errors.inc()
                # A batch may be stored by now, and the other zones must see it.
                self._workloads = None
                snapshot = await self._look()
        self._workloads = None

    async def _look(self) -> Snapshot:
        """Zones are read afresh: a watch may not show the last write, or a pause, yet."""
        store = self._store
        zones = {}
        for item in await self._api.items(CoolingZone.path()):
            try:
                zones[item["metadata"]["name"]] = CoolingZone.model_validate(item)
            except MALFORMED:
                continue  # The watch reports it.
        roll = await read_roll(self._api, self._namespace)
        store.refresh()
        telemetry = store.telemetry.items()
        readings = {name: each.reading for name, each in telemetry if each.reading}
        nodes = dict(store.nodes)
        heard_at = self._inlets_heard_at
        snapshot = Snapshot(
            store.fleet(), zones, nodes, readings, roll.is_placing, store.clock(), heard_at
        )
        self._inlets_heard_at = {name: snapshot.inlet_heard_at(name) for name in readings}
        return snapshot

    async def _tend(self, zone: CoolingZone, snapshot: Snapshot) -> bool:
        """Whether anything was stored."""
        name, state = zone.metadata.name, snapshot.state(zone.metadata.name)
        as_found = zone
        zone = await self._follow(zone, snapshot, state)
        status = zone.status.rebalancing or RebalancingStatus()
        hold = hold_on_leaving(snapshot, zone)
        wants_to_evict = zone.spec.rebalancing.mode == "Evict"
        ban = await self._ban_on_evicting(zone) if wants_to_evict else None
        evicts = wants_to_evict and ban is None

        plan, is_new = status.plan, False
        if hold or state is None:
            plan = None
            self._planned.pop(name, None)
        elif not progress.is_settling(status) and self._is_due(zone, snapshot, state, evicts):
            plan, is_new = await self._plan(zone, snapshot, state, evicts), True
        idle = publishable_idle_nodes(snapshot, zone, is_held=hold is not None)
        status = status.model_copy(update={"plan": plan, "idle_nodes": idle})
        batch = plan.next_batch if plan and is_new and evicts else ()
        if batch and state:
            status = progress.started(status, batch, snapshot, state)

        zone = await self._write(zone, status, _condition(zone, ban or hold, snapshot.now))
        self._metrics.show(name, status)
        if batch and state and (workloads := self._workloads):
            self._workloads = None
            moves = await self._gateway.evict(zone, batch, workloads)
            now = self._store.clock()
            await self._write(zone, progress.advanced(status, moves, settling_seconds(state), now))
        return zone is not as_found

    async def _ban_on_evicting(self, zone: CoolingZone) -> Hold | None:
        if removed := removed_from_values(zone, self._chart_zones):
            return removed
        return None if await self._gateway.is_permitted() else _NOT_PERMITTED

    async def _follow(
        self, zone: CoolingZone, snapshot: Snapshot, state: ZoneState | None
    ) -> CoolingZone:
        before = zone.status.rebalancing
        if not (before and before.last_batch and progress.is_settling(before)):
            return zone
        if progress.is_in_flight(before):
            batch = before.last_batch
            moves = follow(batch, await list_replicas(self._api, batch, snapshot.now), snapshot)
            wait_seconds = settling_seconds(state) if state else 0.0
            zone = await self._write(
                zone, progress.advanced(before, moves, wait_seconds, snapshot.now)
            )
            for was, move in zip(batch.moves, moves, strict=True):
                if move.phase != was.phase:
                    await self._reports.move(zone, move)
        elif (after := progress.settled(before, snapshot, state)) != before and after.last_batch:
            zone = await self._write(zone, after)
            await self._reports.batch(zone, after.last_batch)
        return zone

    def _is_due(
        self, zone: CoolingZone, snapshot: Snapshot, state: ZoneState, evicts: bool
    ) -> bool:
        """A plan lists every pod, so it is made once in a settling time unless much has changed.

        None is made while any zone has a move in flight: that pod's place is promised to it.
        """
        if any(progress.is_in_flight(each.status.rebalancing) for each in snapshot.zones.values()):
            return False
        premises, at = self._planned.get(zone.metadata.name, (None, 0.0))
        is_old = not 0 <= snapshot.now - at < settling_seconds(state)
        # Zones that plan together share one list, so each joins in when another has made one.
        return is_old or self._workloads is not None or premises != _premises(zone, state, evicts)

    async def _plan(
        self, zone: CoolingZone, snapshot: Snapshot, state: ZoneState, evicts: bool
    ) -> PlanStatus:
        # Noted first, so that a list that fails is not tried again every round.
        self._planned[state.zone] = (_premises(zone, state, evicts), snapshot.now)
        self._workloads = self._workloads or await list_workloads(
            self._api, snapshot.nodes, snapshot.now
        )
        workloads, running = self._workloads, running_pods(self._store, state)
        if state.policy.power:
            blocked = await asyncio.to_thread(blocked_pods, snapshot, workloads, state)
            self._blocked[state.zone] = blocked
        return await asyncio.to_thread(recommend, snapshot, workloads, state, running)

    async def _write(
        self, zone: CoolingZone, status: RebalancingStatus, *conditions: Condition
    ) -> CoolingZone:
        """Other loops write the rest of the status. Another writer of this part is a second
        operator, and then nothing is stored, so nothing is evicted."""
        expected, attempts = zone.status.rebalancing, 0
        while True:
            update = {
                "rebalancing": status,
                "conditions": merged(zone.status.conditions, *conditions),
            }
            changed = zone.model_copy(update={"status": zone.status.model_copy(update=update)})
            if changed == zone:
                return zone
            try:
                stored = await write_status(self._api, zone, changed.status)
                return CoolingZone.model_validate(stored)
            except ApiError as error:
                attempts += 1
                if error.status != HTTPStatus.CONFLICT or attempts == _WRITE_ATTEMPTS:
                    raise
                item = await self._api.get(CoolingZone.path(zone.metadata.name))
                zone = CoolingZone.model_validate(item)
                if zone.status.rebalancing != expected:
                    raise


def _premises(zone: CoolingZone, state: ZoneState, evicts: bool) -> object:
    return zone.metadata.uid, state.policy, state.physics, bool(state.hot.any()), evicts


def _condition(zone: CoolingZone, problem: Hold | None, now: float) -> Condition:
    if problem:
        return condition(REBALANCING, False, problem.reason, problem.message, now)
    return condition(REBALANCING, True, zone.spec.rebalancing.mode, "", now)
