"""Plans when a plan is due, publishes it, and says what it asks of each node."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.api.watch import MALFORMED, Watch
from coldaisle_cluster.node_power.records import Intent
from coldaisle_cluster.resources import CoolingZone, NodePower
from coldaisle_cluster.resources.base import GROUP
from coldaisle_cluster.state.scheduling.volumes import list_volumes
from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.plan import plan_power
from coldaisle_models.node_power.records import PowerPlan
from coldaisle_models.state.snapshot import NodeState
from coldaisle_operator.context import Operator
from coldaisle_operator.node_power.dispatcher import Dispatcher
from coldaisle_operator.node_power.intents import NO_PLAN, NOT_SWITCHING, PLAN_FAILED, Intents
from coldaisle_operator.node_power.memories import load_memories, store_memories
from coldaisle_operator.node_power.metrics import PowerMetrics
from coldaisle_operator.node_power.obstacles import rolling_daemon_sets
from coldaisle_operator.node_power.snapshot import Snapshots
from coldaisle_operator.node_power.status import power_status, switching_condition, with_power
from coldaisle_operator.node_power.unbound import UnboundPods
from coldaisle_operator.node_power.upgrade import UpgradeHold
from coldaisle_operator.rebalancing.holds import Hold, removed_from_values
from coldaisle_operator.reporting.status import write_status

logger = logging.getLogger(__name__)

_PLAN_SECONDS = 30.0
"""Between plans, and between lists of what no watch follows, while nothing calls for one."""
_FRESH_SECONDS = 2.0
"""The age of those lists that a stop may rest on."""
_PLAN_LIFE_SECONDS = 120.0
_STORE_SECONDS = 600.0
_STORE_AFTER_STOP_SECONDS = 30.0

_NOT_PERMITTED = Hold(
    "SwitchingNotPermitted",
    "The operator has no right to switch nodes, so it only recommends. "
    "Set the chart's value power.allowSwitching to true.",
)
_UPGRADING = Hold(
    "Upgrading",
    "An upgrade would take away the right to switch nodes, so all stay on for half an hour.",
)


class Controller:
    def __init__(
        self,
        operator: Operator,
        watch: Watch,
        powers: Mapping[str, NodePower],
        metrics: PowerMetrics,
    ) -> None:
        self.unbound = UnboundPods()
        self._operator, self._api, self._store = operator, operator.api, operator.store
        self._watch, self._powers, self._metrics = watch, powers, metrics
        self._snapshots = Snapshots(operator.store, powers, self.unbound)
        self._dispatcher = Dispatcher(operator, powers, self._intent_of, metrics)
        self._upgrade = UpgradeHold(operator.api, operator.settings.namespace)
        self._may_switch = self._may_evict = self._has_lists = False
        self._rollouts: list[str] = []
        self._memories: dict[str, Memory] | None = None
        self._plans: dict[str, PowerPlan] = {}
        self._intents: dict[str, Intents] = {}
        self._saved_kwh: dict[str, float] = {}
        self._premises: object = None
        self._pod_news = 0
        self._planned_at = self._listed_at = self._stored_at = self._rests_until = -math.inf
        self._has_unstored_stop = self._cannot_plan = False

    async def step(self) -> None:
        operator, zones = self._operator, self._store.zones
        if not (operator.is_informed and self._watch.has_listed):
            return
        is_in_use = self._plans or any(zone.spec.power for zone in zones.values())
        if is_in_use or self._powers or any(n.is_marked for n in self._store.nodes.values()):
            await self._list_if_older(_PLAN_SECONDS)
        if is_in_use and self._is_due():
            await self._plan()
        for zone in list(zones.values()):
            await self._publish(zone)
        pause_seconds = _STORE_AFTER_STOP_SECONDS if self._has_unstored_stop else _STORE_SECONDS
        if time.monotonic() - self._stored_at >= pause_seconds:
            await self._store_memories()

    async def dispatch(self) -> None:
        # Until the first plan is tried, a stop that was under way is neither resumed nor undone.
        is_in_use = any(zone.spec.power for zone in self._store.zones.values())
        awaits_plan = is_in_use and self._planned_at == -math.inf and not self._cannot_plan
        if self._may_switch and not (self._watch.problem or awaits_plan):
            self._dispatcher.dispatch()

    async def hold_upgrades(self) -> None:
        # Until the rights have been asked about, it is unknown whether a hold could be honoured.
        if self._watch.has_listed and self._listed_at > -math.inf:
            await self._upgrade.keep(self._powers.values() if self._may_switch else ())

    async def close(self) -> None:
        await self._dispatcher.close()
        with suppress(ApiError, TimeoutError):
            await asyncio.wait_for(self._store_memories(), 5)

    def show_nodes(self) -> None:
        is_refused = self._listed_at > -math.inf and not self._may_switch
        ban = _NOT_PERMITTED.reason if is_refused else None
        self._metrics.show_nodes(self._powers, self._store.nodes, ban)

    def _intent_of(self, power: NodePower) -> Intent:
        node = self._store.nodes.get(power.metadata.name)
        zone = self._store.zones.get(node.annotated.location.zone) if node else None
        if not (zone and zone.spec.power and zone.spec.power.mode == "Switch") or self._ban(zone):
            return NOT_SWITCHING
        intents = self._intents.get(zone.metadata.name)
        if intents is None or time.monotonic() - self._planned_at > _PLAN_LIFE_SECONDS:
            return PLAN_FAILED if self._cannot_plan else NO_PLAN
        return intents.for_node(power.metadata.name, power.state)

    def _ban(self, zone: CoolingZone) -> Hold | None:
        if not zone.spec.power or zone.spec.power.mode != "Switch":
            return None
        if self._may_switch and self._upgrade.is_awaited:
            return _UPGRADING
        listed = self._operator.settings.rebalancing.chart_zones
        return removed_from_values(zone, listed) or (None if self._may_switch else _NOT_PERMITTED)

    def _is_due(self) -> bool:
        now = time.monotonic()
        if now < self._rests_until:
            return False
        policies = [zone.spec.power for zone in self._store.zones.values() if zone.spec.power]
        soonest = min((each.idle_seconds / 4 for each in policies), default=0.0)
        has_new_pods, self._pod_news = self.unbound.news != self._pod_news, self.unbound.news
        is_switching = any(plan.starts or plan.stops for plan in self._plans.values())
        return (
            now - self._planned_at >= min(_PLAN_SECONDS, soonest, 5 if is_switching else math.inf)
            or self._premises != self._current_premises()
            or (has_new_pods and self._snapshots.is_wanted_by_a_pod())
        )

    def _current_premises(self) -> object:
        zones, nodes = self._store.zones.values(), self._store.nodes.values()
        return (
            [(zone.spec, zone.status.in_incident) for zone in zones],
            [(power.metadata.name, power.status) for power in self._powers.values()],
            [(node.is_ready, node.is_cordoned, node.must_stay_on) for node in nodes],
            self._rollouts,
            bool(self._operator.watch_problems()),
        )

    async def _plan(self) -> None:
        if self._memories is None:
            self._memories = await load_memories(self._api, self._operator.settings.namespace)
            self._snapshots.recall(k for each in self._memories.values() for k in each.histories)
            self._stored_at = time.monotonic()
        started = time.monotonic()
        if any(power.state is NodeState.STOPPING for power in self._powers.values()):
            await self._list_if_older(_FRESH_SECONDS)
        self._premises, zones = self._current_premises(), self._store.zones
        is_blind = self._operator.watch_problems() or self._watch.problem or not self._has_lists
        hold = "StaleData" if is_blind else "DaemonSetRollout" if self._rollouts else None
        evicting = [name for name, zone in zones.items() if zone.spec.rebalancing.mode == "Evict"]
        self._snapshots.blocked = set().union(*self._operator.blocked_pods.values())
        try:
            snapshot = self._snapshots.take(
                dict.fromkeys(zones, hold) if hold else {}, evicting if self._may_evict else ()
            )
            plans = await asyncio.to_thread(plan_power, snapshot, self._memories)
        except MALFORMED:
            # A plan reads every tenant's pods, and none of them may end the operator.
            logger.exception("Cannot plan node power")
            self._operator.errors.labels("power").inc()
            self._rests_until, self._cannot_plan = time.monotonic() + _PLAN_SECONDS, True
            return
        self._cannot_plan = False
        self._count_savings(now := time.monotonic())
        self._plans, self._planned_at, self._rests_until = plans, now, 2 * now - started
        self._intents = {zone: Intents.of(plan, snapshot.nodes) for zone, plan in plans.items()}
        kept = {zone: each for zone, each in self._memories.items() if zone in zones}
        self._memories = kept | {zone: plan.memory for zone, plan in plans.items()}
        self._has_unstored_stop |= any(
            n.state is NodeState.STOPPING for n in snapshot.nodes.values()
        )
        self._metrics.show_plans(plans)

    async def _list_if_older(self, seconds: float) -> None:
        api, now = self._api, time.monotonic()
        is_refused = not self._may_switch and any(map(self._ban, self._store.zones.values()))
        # Both end soon, as a rule, and stops wait for that.
        if now - self._listed_at < min(seconds, 5 if is_refused or self._rollouts else math.inf):
            return
        self._may_switch = await api.is_allowed(verb="patch", group=GROUP, resource="nodepowers")
        self._may_evict = await api.is_allowed(
            verb="create", resource="pods", subresource="eviction"
        )
        try:
            self._snapshots.volumes = await list_volumes(api)
            self._rollouts, self._has_lists = await rolling_daemon_sets(api), True
        except ApiError as error:
            # Only stops need them.
            logger.warning("No node is stopped: %s", error)
            self._operator.errors.labels("power").inc()
            self._has_lists = False
        self._listed_at = now

    def _count_savings(self, now: float) -> None:
        """What the last plan's stopped nodes have saved since it was made."""
        for name, plan in self._plans.items():
            kwh = max(plan.saved_watts, 0.0) * (now - self._planned_at) / 3.6e6
            if zone := self._store.zones.get(name):
                self._saved_kwh[name] = self._kwh_so_far(zone) + kwh
                self._metrics.count_saving(name, kwh)

    def _kwh_so_far(self, zone: CoolingZone) -> float:
        stored = zone.status.power.saved_kwh if zone.status.power else 0.0
        return self._saved_kwh.get(zone.metadata.name, stored)

    async def _publish(self, zone: CoolingZone) -> None:
        name, power, switching = zone.metadata.name, None, None
        if zone.spec.power:
            if (plan := self._plans.get(name)) is None:
                return
            members = self._store.topology().get(name, ())
            states = Counter(p.state for each in members if (p := self._powers.get(each.node)))
            power = power_status(plan, states[NodeState.STOPPED], self._kwh_so_far(zone))
            switching = switching_condition(zone, self._ban(zone), plan.hold, self._api.clock())
        if (status := with_power(zone.status, power, switching)) != zone.status:
            try:
                await write_status(self._api, zone, status)
            except ApiError as error:
                # The next round sees the newer object.
                if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                    raise

    async def _store_memories(self) -> None:
        self._stored_at, self._has_unstored_stop = time.monotonic(), False
        if self._memories:
            await store_memories(self._api, self._operator.settings.namespace, self._memories)
