"""Takes each node's next step when something has changed or time has passed.

Every step is a task of its own, so that a slow BMC holds up no other node.
"""

import asyncio
import logging
import math
from collections.abc import Callable, Hashable, Mapping
from http import HTTPStatus

import numpy as np
from pydantic import ValidationError

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.node_power.records import Goal, Intent
from coldaisle_cluster.node_power.steps import has_failed, overruled
from coldaisle_cluster.node_power.switch import Switch, daemon_revisions
from coldaisle_cluster.resources import NodePower
from coldaisle_models.node_power.choice.starting import has_power_to_boot
from coldaisle_models.state.snapshot import NodeState
from coldaisle_operator.context import Operator
from coldaisle_operator.node_power.metrics import PowerMetrics
from coldaisle_operator.reporting.events import post_event

logger = logging.getLogger(__name__)

_MOST_AT_ONCE = 16
"""Of the steps that give nodes back, and again of the others."""

_RETRY_SECONDS = 2.0
_POLL_SECONDS = {
    NodeState.STOPPING: (1.0, 10.0),
    NodeState.STARTING: (1.0, 15.0),
    NodeState.STOPPED: (10.0, 600.0),
    NodeState.FAILED: (10.0, 300.0),
}
"""The least and the most. Between them, a node is looked at after a tenth of its state's age."""


class Dispatcher:
    def __init__(
        self,
        operator: Operator,
        powers: Mapping[str, NodePower],
        intent_of: Callable[[NodePower], Intent],
        metrics: PowerMetrics,
    ) -> None:
        self._operator, self._powers, self._intent_of = operator, powers, intent_of
        self._metrics, settings = metrics, operator.settings
        self._switch = Switch(
            operator.api, settings.namespace, self._report, settings.node_power.bmc_timeout_seconds
        )
        self._errors = operator.errors.labels("switch")
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._urgent: set[str] = set()
        self._last: dict[str, tuple[Hashable, float]] = {}
        """What each node's last step rested on, and when to look again if none of it changes."""

    def dispatch(self) -> None:
        store, now = self._operator.store, self._operator.api.clock()
        marked = (n for n, node in store.nodes.items() if node.is_marked)
        names = {*self._powers, *marked}
        self._tasks = {name: task for name, task in self._tasks.items() if not task.done()}
        self._urgent &= self._tasks.keys()
        self._last = {name: last for name, last in self._last.items() if name in names}
        for name in sorted(names - self._tasks.keys(), key=self._due_at):
            power = self._powers.get(name)
            intent = overruled(power, self._intent_of(power), now) if power else None
            goal = intent.goal if intent else Goal.RUN
            if self._is_at_rest(name, power, goal):
                continue
            premises = self._premises(name, power), goal, intent and intent.is_confirmed
            before, due_at = self._last.get(name, (None, -math.inf))
            is_urgent = self._is_urgent(name, power, goal)
            busy = len(self._urgent) if is_urgent else len(self._tasks) - len(self._urgent)
            is_due = (premises != before or now >= due_at) and busy < _MOST_AT_ONCE
            if is_due and not self._waits_for_its_rack(name):
                self._urgent.update([name] * is_urgent)
                self._tasks[name] = self._operator.supervise(self._step(name, premises))

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _due_at(self, name: str) -> float:
        return self._last.get(name, (None, -math.inf))[1]

    def _is_urgent(self, name: str, power: NodePower | None, goal: Goal) -> bool:
        """Whether the step starts a node or lifts its cordon."""
        node = self._operator.store.nodes.get(name)
        match power and power.status.state:
            case NodeState.STARTING:
                return bool((power and not power.status.accepted) or (node and node.is_ready))
            case NodeState.STOPPED:
                return goal is Goal.RUN
            case NodeState.DRAINING | NodeState.STOPPING:
                return goal in (Goal.RUN, Goal.STAY)
        return False

    def _waits_for_its_rack(self, name: str) -> bool:
        """Not every start comes from a plan: a rollout, or leaving Switch, starts all nodes."""

        def is_starting(node: str) -> bool:
            return node in self._powers and self._powers[node].state is NodeState.STARTING

        def is_powered(node: str) -> bool:
            status = self._powers[node].status
            return bool(status.requested_at or status.accepted) or node in self._tasks

        store = self._operator.store
        node = store.nodes.get(name)
        if not (node and is_starting(name)) or node.is_ready or is_powered(name):
            return False
        place = node.annotated.location
        zone = store.zones.get(place.zone)
        if not (zone and place.rack in zone.spec.rack_power_caps_watts):
            return False
        if (state := store.states().get(place.zone)) is None or name not in state.physics.indexes:
            return False
        booting = np.array([is_starting(n) and is_powered(n) for n in state.physics.indexes])
        return not has_power_to_boot(state, booting, must=True)[state.physics.indexes[name]]

    def _is_at_rest(self, name: str, power: NodePower | None, goal: Goal) -> bool:
        node = self._operator.store.nodes.get(name)
        return (
            power is not None
            and power.status.state is NodeState.RUNNING
            and not power.metadata.finalizers
            and goal in (Goal.RUN, Goal.STAY)
            and (node is None or not node.is_marked)
        )

    def _premises(self, name: str, power: NodePower | None) -> Hashable:
        store = self._operator.store
        node, load = store.nodes.get(name), store.occupancy.nodes.get(name)
        is_away = power is not None and power.state in (NodeState.STOPPING, NodeState.STOPPED)
        pods = list(load.pods.values()) if load and is_away else []
        return (
            power and power.metadata.resource_version,
            node and (node.is_ready, node.ready_changed_at, node.taints, node.is_unschedulable),
            daemon_revisions(pods),
            any(pod.is_workload for pod in pods),
        )

    async def _step(self, name: str, premises: Hashable) -> None:
        clock, wait_seconds = self._operator.api.clock, _RETRY_SECONDS
        try:
            power = await self._switch.step(name, self._intent_of)
            wait_seconds = _poll_seconds(power, clock())
        except (ApiError, ValidationError) as error:
            if isinstance(error, ApiError) and error.status == HTTPStatus.CONFLICT:
                wait_seconds = 0.0
            else:
                logger.warning("Cannot take the next step of node %s: %s", name, error)
                self._errors.inc()
        self._last[name] = premises, clock() + wait_seconds

    async def _report(self, power: NodePower) -> None:
        """The Event is on the Node, where `kubectl describe` shows it beside the kubelet's."""
        name, status = power.metadata.name, power.status
        node = self._operator.store.nodes.get(name)
        about = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "uid": name}}
        self._metrics.count_step(node, power.state)
        await post_event(
            self._operator.api,
            about,
            "Warning" if has_failed(power) else "Normal",
            f"Power{power.state}",
            f"{status.reason}: {status.message}",
        )


def _poll_seconds(power: NodePower | None, now: float) -> float:
    if power is None or power.state not in _POLL_SECONDS or power.status.since is None:
        return 30.0
    least, most = _POLL_SECONDS[power.state]
    return min(max((now - power.status.since.timestamp()) / 10, least), most)
