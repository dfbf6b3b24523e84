"""A node as the extender would see it now."""

from pydantic import AwareDatetime

from coldaisle.plugin.explain.state import read_state
from coldaisle.plugin.explain.switching import NodeSwitching, node_switching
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
    switching: NodeSwitching | None = None

    @property
    def is_out(self) -> bool:
        return bool(self.switching and self.switching.step and self.switching.step.is_out)

    @property
    def has_problem(self) -> bool:
        limits, step = self.standing.limits, self.switching and self.switching.step
        is_hot = (limits.is_hot or limits.is_held) and not self.is_out
        return is_hot or limits.in_incident or bool(step and step.has_failed)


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
        switching=node_switching(store, reader.powers, name),
        warnings=reader.warnings,
    )
