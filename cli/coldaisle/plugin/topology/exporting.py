"""Reads the topology from the annotations and NodePowers in a cluster."""

import asyncio
from collections.abc import Collection
from http import HTTPStatus

from coldaisle.console import warn, warn_about
from coldaisle.plugin.reader import Reader
from coldaisle.plugin.report import Report
from coldaisle.plugin.topology.powers import as_cells
from coldaisle_cluster.api.client import Api
from coldaisle_cluster.objects.annotations import Annotated
from coldaisle_cluster.resources import NodePowerSpec
from coldaisle_cluster.resources.base import GROUP, is_object_name
from coldaisle_models.files.topology import SETTINGS, Settings
from coldaisle_models.hall.conflicts import conflicts
from coldaisle_models.hall.topology import Location, by_zone

SETTING_KEYS = {name: f"{GROUP}/{name.replace('_', '-')}" for name in SETTINGS}
"""The annotation for each of a topology file's columns that says nothing of a node's place."""


class Topology(Report):
    nodes: tuple[Location, ...]
    node_powers: dict[str, NodePowerSpec] | None = None
    """By node."""


async def read_members(api: Api) -> Reader:
    """A reader that has listed the Nodes and, where they can be read, the NodeTelemetry objects."""
    reader = Reader(api)
    watches = reader.store.node_watch(), reader.store.telemetry_watch()
    await asyncio.gather(*(reader.read(watch, "no sensor is known") for watch in watches))
    reader.require("nodes")
    # Racks can be annotated before Coldaisle is installed, so a refused list is no news.
    for failure in reader.failures:
        if failure.status is None:
            warn(str(failure))
    return reader


async def export_topology(api: Api) -> tuple[Topology, dict[str, Settings]]:
    """The locations, and each node's other cells."""
    reader = await read_members(api)
    store, powers = reader.store, await _read_powers(reader)
    report_problems(store.members.values())
    nodes = tuple(each for locations in store.topology().values() for each in locations)
    settings: dict[str, Settings] = {
        node: {name: store.record(node).annotations.get(key) for name, key in SETTING_KEYS.items()}
        | (as_cells(powers[node]) if node in powers else {})
        for node in store.members
    }
    return Topology(nodes=nodes, node_powers=powers or None), settings


async def _read_powers(reader: Reader) -> dict[str, NodePowerSpec]:
    earlier, nodes = len(reader.failures), reader.store.nodes
    await reader.read(reader.power_watch(), "the export has none")
    for failure in reader.failures[earlier:]:
        if failure.status != HTTPStatus.NOT_FOUND:
            warn(str(failure))
    warn_about("NodePowers that have no Node, so left out", sorted(reader.powers.keys() - nodes))
    return {name: each.spec for name, each in sorted(reader.powers.items()) if name in nodes}


def report_problems(members: Collection[Annotated]) -> None:
    """Warn of annotations that are invalid, in conflict or missing."""
    locations = [member.location for member in members]
    for member in members:
        for problem in member.problems:
            warn(f"{member.location.node}: {problem}")
    for conflict in conflicts(locations):
        warn(conflict)
    warn_about("no rack", sorted(each.node for each in locations if each.rack is None))
    warn_about(
        "zones that get no model, as a name takes only a to z, digits, '-' and '.'",
        [zone for zone in by_zone(locations) if not is_object_name(zone)],
    )
