"""A node as the extender would see it now."""

from pydantic import AwareDatetime

from coldaisle.plugin.explain.state import read_state
from coldaisle.plugin.reader import Reader
from coldaisle.plugin.report import Report
from coldaisle_cluster.resources import NodeTelemetryStatus
from coldaisle_models.explanation.node import SHOWN, NodeStanding, explain_node
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.schema import moment


class NodeExplanation(Report):
    name: str
    explained_at: AwareDatetime
    reading: NodeTelemetryStatus | None = None
    """The latest, without its impossible values."""
    is_stale: bool = False
    is_cordoned: bool = False
    version: str | None = None
    """Of the zone's model."""
    standing: NodeStanding

    @property
    def has_problem(self) -> bool:
        limits = self.standing.limits
        return limits.is_hot or limits.is_held or limits.in_incident


async def read_node(reader: Reader, name: str, shown: int | None) -> NodeExplanation:
    versions, store = await read_state(reader), reader.store
    reader.require("nodes")
    fleet, now = store.fleet(), store.clock()
    if name not in fleet.numbers:
        raise InputError(f"{name} has just been deleted, or its object is malformed")
    standing = explain_node(fleet, name, shown or SHOWN)
    reading, loaded = store.reading(name), versions.get(standing.location.zone)
    return NodeExplanation(
        name=name,
        explained_at=moment(now),
        reading=reading and NodeTelemetryStatus.from_reading(reading),
        is_stale=reading is not None and not reading.is_fresh(now),
        is_cordoned=name in store.nodes and store.nodes[name].is_unschedulable,
        version=loaded and loaded.version,
        standing=standing,
        warnings=reader.warnings,
    )
