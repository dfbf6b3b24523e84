"""Starting nodes, and releasing them again, with or without an operator."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from datetime import datetime
from http import HTTPStatus
from typing import Any, TypeVar

from coldaisle_cluster.api.client import Api, ApiError
from coldaisle_cluster.node_power.records import Goal, Intent
from coldaisle_cluster.node_power.steps import STARTED_BY_HAND
from coldaisle_cluster.node_power.switch import Switch
from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.resources import NodePower
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.schema import moment

T = TypeVar("T")

_START = Intent(Goal.RUN, STARTED_BY_HAND, "A person wants it on.")
_AT_ONCE = 16
_POLL_SECONDS = 1.0
_ATTEMPTS = 10


async def start_nodes(
    api: Api,
    switch: Switch,
    names: Collection[str],
    *,
    until: datetime | None,
    waits: bool,
    forces: bool,
) -> list[NodePower]:
    """Start those nodes and keep them on, for good or `until` then. Returns how each has ended.

    Unless it `waits` for Ready, a node is handed back as soon as its BMC accepts the command. With
    `forces`, a node that is down is started even if Coldaisle did not stop it.
    """
    turns = asyncio.Semaphore(_AT_ONCE)

    async def claim(name: str) -> None:
        power = NodePower.model_validate(await api.get(NodePower.path(name)))
        changes: dict[str, Any] = {"stays_on_until": until} if until else {"kept_on": True}
        if power.state is NodeState.FAILED or (forces and power.state is NodeState.RUNNING):
            changes |= await _another_try(api, switch, power, forces=forces)
        await switch.store(power, power.status.model_copy(update=changes))

    async def advance(name: str) -> NodePower | None:
        power = await switch.step(name, lambda _: _START)
        if power and not waits and power.state is NodeState.STARTING and power.status.accepted:
            message = "Its BMC has accepted the command to start."
            await switch.store(power, power.status.model_copy(update=_running(api, message)))
            return await switch.step(name, lambda _: _START)
        return power

    async def follow(name: str) -> NodePower | None:
        while True:
            async with turns:
                power = await _retrying(advance, name)
            if power is None or power.state in (NodeState.RUNNING, NodeState.FAILED):
                return power
            await asyncio.sleep(_POLL_SECONDS)

    # All are claimed first, so that an operator stops no other node in the meantime.
    for name in names:
        await _retrying(claim, name)
    return [power for power in await asyncio.gather(*map(follow, names)) if power]


async def release_node(api: Api, name: str) -> None:
    """Let the operator stop it again."""
    change = {"status": {"keptOn": None, "staysOnUntil": None}}
    await api.patch(f"{NodePower.path(name)}/status", change)


async def _another_try(
    api: Api, switch: Switch, power: NodePower, *, forces: bool
) -> dict[str, Any]:
    node = await switch.node(power.metadata.name)
    if node and NodeInfo.of(node).is_ready:
        return _running(api, "It is Ready.") if power.state is NodeState.FAILED else {}
    if not (forces or power.status.owes_start):
        return {}
    starting = {"state": NodeState.STARTING, "reason": _START.reason, "owes_start": True}
    return _running(api, _START.message) | starting


def _running(api: Api, message: str) -> dict[str, Any]:
    now = moment(api.clock())
    cleared = dict.fromkeys(("requested_at", "accepted", "owes_start"))
    entered = {"state": NodeState.RUNNING, "reason": "Started", "message": message}
    return cleared | entered | {"since": now, "switched_at": now}


async def _retrying(action: Callable[[str], Awaitable[T]], name: str) -> T:
    """A conflict means that the operator has taken a step, or a kubelet has reported."""
    for _ in range(_ATTEMPTS):
        try:
            return await action(name)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
    return await action(name)
