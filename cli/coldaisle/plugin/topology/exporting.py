"""Reads the topology from the annotations in a cluster."""

import asyncio
from collections.abc import Collection

from coldaisle.console import warn, warn_about
from coldaisle.plugin.reader import Reader
from coldaisle.plugin.report import Report
from coldaisle_cluster.api.client import Api
from coldaisle_cluster.objects.annotations import Annotated
from coldaisle_cluster.resources.base import GROUP, is_object_name
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.files.topology import SETTINGS, Settings
from coldaisle_models.hall.conflicts import conflicts
from coldaisle_models.hall.topology import Location, by_zone

SETTING_KEYS = {name: f"{GROUP}/{name.replace('_', '-')}" for name in SETTINGS}
"""The annotation for each of a topology file's columns that says nothing of a node's place."""


class Topology(Report):
    nodes: tuple[Location, ...]


async def read_members(api: Api) -> ClusterStore:
    """A store of the Nodes and, where they can be read, of the NodeTelemetry objects."""
    reader = Reader(api)
    watches = reader.store.node_watch(), reader.store.telemetry_watch()
    await asyncio.gather(*(reader.read(watch, "no sensor is known") for watch in watches))
    reader.require("nodes")
    # Racks can be annotated before Coldaisle is installed, so a refused list is no news.
    for failure in reader.failures:
        if failure.status is None:
            warn(str(failure))
    return reader.store


async def export_topology(api: Api) -> tuple[Topology, dict[str, Settings]]:
    """The locations, and each node's other annotations."""
    store = await read_members(api)
    report_problems(store.members.values())
    nodes = tuple(each for locations in store.topology().values() for each in locations)
    settings: dict[str, Settings] = {
        node: {name: store.record(node).annotations.get(key) for name, key in SETTING_KEYS.items()}
        for node in store.members
    }
    return Topology(nodes=nodes), settings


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
