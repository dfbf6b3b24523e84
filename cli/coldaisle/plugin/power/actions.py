"""Starts and releases nodes, and prints what happens."""

from collections.abc import Sequence
from contextlib import suppress

from coldaisle.console import warn
from coldaisle.plugin.namespace import release_namespace
from coldaisle.plugin.power.states import list_powers
from coldaisle_cluster.api.client import Api, ApiError
from coldaisle_cluster.node_power.by_hand import release_node, start_nodes
from coldaisle_cluster.node_power.switch import Switch
from coldaisle_cluster.objects.power_marks import is_marked
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.resources.helm_holds import POWER_HOLD
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.schema import moment
from coldaisle_models.support.text import printable, some_of


async def start_and_tell(
    api: Api,
    nodes: Sequence[str] | None,
    namespace: str | None,
    minutes: int | None,
    *,
    waits: bool,
) -> bool:
    """Whether no node is left off. No `nodes` means all."""
    names = await _chosen(api, nodes)
    namespace = namespace or await release_namespace(api)
    switch = Switch(api, namespace, _tell)
    until = moment(api.clock() + 60 * minutes) if minutes else None
    ended = await start_nodes(api, switch, names, until=until, waits=waits, forces=bool(nodes))
    if not nodes:
        async for node in api.each("/api/v1/nodes"):
            if (name := node["metadata"]["name"]) not in names and is_marked(node):
                await switch.hand_back(name)
                warn(f"{name} has no NodePower. It is uncordoned, but you must start it yourself.")
    failed = [each for each in ended if each.state is NodeState.FAILED]
    if not nodes and not any(each.status.owes_start for each in ended):
        # A user may have the right to start nodes, and none to Coldaisle's ConfigMaps.
        with suppress(ApiError):
            await POWER_HOLD.release(api, namespace)
    for power in failed:
        warn(f"{power.metadata.name} is not back: {power.status.message}")
    kept = f"for {minutes} minutes" if minutes else "until `kubectl coldaisle power release`"
    print(f"{len(ended) - len(failed)} of {len(ended)} nodes are kept on {kept}.")
    # One that died earlier, and was left alone, must not keep Coldaisle from being uninstalled.
    return not any(waits or each.status.owes_start for each in failed)


async def release_and_tell(api: Api, nodes: Sequence[str] | None) -> None:
    for name in await _chosen(api, nodes):
        await release_node(api, name)
        print(f"{name} released")


async def _chosen(api: Api, nodes: Sequence[str] | None) -> list[str]:
    known = await list_powers(api)
    if unknown := sorted({*(nodes or ())} - known.keys()):
        raise InputError(printable(f"there is no NodePower for {some_of(unknown)}"))
    return sorted({*(nodes or known)})


async def _tell(power: NodePower) -> None:
    print(printable(f"{power.metadata.name} {power.state}: {power.status.message}"), flush=True)
