"""NodeTelemetry: a node's latest reading."""

from datetime import UTC, datetime

from pydantic import AwareDatetime

from coldaisle_cluster.resources.base import Column, Resource
from coldaisle_models.hall.readings import POSSIBLE, Reading, is_possible
from coldaisle_models.support.schema import Schema


class NodeTelemetryStatus(Schema):
    """The latest reading. An absent or impossible value is unknown, never zero."""

    observed_at: AwareDatetime | None = None
    """When the values were sampled, not when they were written. Without it they are ignored."""
    inlet_celsius: float | None = None
    """The air that the node draws in."""
    supply_celsius: float | None = None
    """The air that the cooling units deliver to the node's zone."""
    power_watts: float | None = None
    """What the whole server draws."""
    cpu_utilization: float | None = None
    """The busy share of all logical CPUs, 0 to 1."""
    memory_utilization: float | None = None
    """The share of memory in use, 0 to 1."""
    disk_utilization: float | None = None
    """The share of time that the disks are busy, 0 to 1."""
    network_utilization: float | None = None
    """The share of network bandwidth in use, 0 to 1."""
    gpu_utilization: float | None = None
    """The busy share of all GPUs, 0 to 1."""
    cooling_fan_speed: float | None = None
    """The speed of the fans of the zone's cooling units, as a share of full speed, 0 to 1."""
    cpu_celsius: float | None = None
    """The node's hottest CPU."""
    gpu_celsius: float | None = None
    """The node's hottest GPU."""
    fan_rpm: float | None = None
    """The speed of the server's own fans, in revolutions per minute."""
    cooling_watts: float | None = None
    """The electricity that the whole cooling of the node's zone draws, not the node's share."""
    outdoor_celsius: float | None = None
    """The outdoor air at the node's zone."""

    @classmethod
    def from_reading(cls, reading: Reading) -> "NodeTelemetryStatus":
        values = {field: getattr(reading, field) for field in POSSIBLE}
        return cls(observed_at=datetime.fromtimestamp(reading.observed_at, UTC), **values)

    def to_reading(self) -> Reading | None:
        """The values that can be believed, or None if there is no telling how old they are."""
        if self.observed_at is None:
            return None
        impossible = self.impossible_fields()
        values = {field: getattr(self, field) for field in POSSIBLE if field not in impossible}
        return Reading(self.observed_at.timestamp(), **values)

    def impossible_fields(self) -> list[str]:
        return [
            field
            for field in POSSIBLE
            if (value := getattr(self, field)) is not None and not is_possible(field, value)
        ]


class NodeTelemetry(Resource):
    """The latest reading of the Node with the same name. Anything may write it. One with no Node
    is a sensor on other equipment: it carries the topology annotations, and its inlet counts."""

    plural = "nodetelemetries"
    short_name = "ntel"
    columns = (
        Column("Inlet", "number", ".status.inletCelsius"),
        Column("Watts", "number", ".status.powerWatts"),
        Column("CPU", "number", ".status.cpuUtilization"),
        Column("Supply", "number", ".status.supplyCelsius", is_wide=True),
        Column("Memory", "number", ".status.memoryUtilization", is_wide=True),
        Column("GPU", "number", ".status.gpuUtilization", is_wide=True),
        Column("Observed", "date", ".status.observedAt"),
    )

    status: NodeTelemetryStatus = NodeTelemetryStatus()
