"""What each NodePower's BMC answers from here. No machine is switched."""

import asyncio
from collections.abc import Hashable, Mapping
from zlib import crc32

from coldaisle.plugin.doctor.collect.reads import attempt
from coldaisle.plugin.doctor.collect.release import Release
from coldaisle.plugin.doctor.collect.rights import withholds_secret
from coldaisle.plugin.doctor.unread import UnreadError
from coldaisle.plugin.reader import NODES
from coldaisle_cluster.api.client import Api, unless_absent
from coldaisle_cluster.node_power.bmc.drivers import open_bmc
from coldaisle_cluster.node_power.bmc.interface import BmcError, BmcReport, Fault
from coldaisle_cluster.node_power.bmc.metal3 import host_path
from coldaisle_cluster.resources import NodePower, NodePowerSpec
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.support.groups import grouped

Answer = BmcReport | BmcError | UnreadError
"""The last if this user may not ask, or has not."""

_AT_ONCE = 32


async def ask_bmcs(
    api: Api,
    namespace: str,
    store: ClusterStore,
    powers: Mapping[str, NodePower],
    release: Release | None,
) -> dict[str, Answer]:
    """By node. Where a sample of a network's BMCs are all silent, the rest are not asked."""
    networks = {
        name: network_of(store, each) for name, each in powers.items() if name in store.nodes
    }
    refusals: dict[str, UnreadError | None] = {}
    turns = asyncio.Semaphore(_AT_ONCE)

    async def read(name: str, spec: NodePowerSpec) -> Answer:
        if spec.secret_name and release and withholds_secret(release, spec.secret_name):
            # Whoever writes a NodePower must not get a password that the operator would not send.
            return UnreadError(f"the operator may not read the Secret {spec.secret_name}")
        action, path = _needed(namespace, spec)
        if path not in refusals:
            found = await attempt(action, unless_absent(api.get(path)))
            refusals[path] = found if isinstance(found, UnreadError) else None
        if refusal := refusals[path]:
            return refusal
        node = await api.get(f"{NODES}/{name}")
        try:
            return await (await open_bmc(api, namespace, spec)).read(node)
        except BmcError as error:
            return error

    async def ask(name: str) -> tuple[str, Answer]:
        async with turns:
            return name, await attempt("get nodes", read(name, powers[name].spec))

    async def ask_alike(names: list[str]) -> dict[str, Answer]:
        sample, rest = names[:_AT_ONCE], names[_AT_ONCE:]
        answers = dict(await asyncio.gather(*map(ask, sample)))
        if all(map(is_silent, answers.values())):
            return answers | dict.fromkeys(rest, UnreadError("those like it are out of reach"))
        return answers | dict(await asyncio.gather(*map(ask, rest)))

    # Neighbours in name tend to share a switch, so a sample is drawn from all over.
    shuffled = sorted(networks, key=lambda name: crc32(name.encode()))
    parts = await asyncio.gather(*map(ask_alike, grouped(shuffled, networks.get).values()))
    return {name: answer for part in parts for name, answer in part.items()}


def network_of(store: ClusterStore, power: NodePower) -> Hashable:
    """What BMCs have in common if a route to one is likely a route to all: zone and protocol."""
    zone = store.members[power.metadata.name].location.zone
    return zone, power.spec.redfish is None, power.spec.ipmi is None


def is_silent(answer: Answer) -> bool:
    return isinstance(answer, BmcError) and answer.fault is Fault.UNREACHABLE


def _needed(namespace: str, spec: NodePowerSpec) -> tuple[str, str]:
    """The right that asking takes, in words, and the path that shows whether the user has it."""
    if host := spec.bare_metal_host:
        return "get baremetalhosts", host_path(host.namespace, host.name)
    path = f"/api/v1/namespaces/{namespace}/secrets/{spec.secret_name}"
    return f"get the Secret {spec.secret_name}", path
