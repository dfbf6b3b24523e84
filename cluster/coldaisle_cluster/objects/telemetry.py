"""The one record of a NodeTelemetry."""

from dataclasses import dataclass

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.annotations import Annotated, is_annotated, read_annotations
from coldaisle_cluster.resources import NodeTelemetryStatus
from coldaisle_models.hall.readings import Reading


@dataclass(frozen=True, slots=True)
class TelemetryInfo:
    reading: Reading | None
    impossible_fields: tuple[str, ...] = ()
    annotated: Annotated | None = None
    """Where the sensor is, if it says so itself."""

    @classmethod
    def of(cls, item: Json) -> "TelemetryInfo":
        status = NodeTelemetryStatus.model_validate(item.get("status") or {})
        annotated = read_annotations(item) if is_annotated(item) else None
        return cls(status.to_reading(), tuple(status.impossible_fields()), annotated)
