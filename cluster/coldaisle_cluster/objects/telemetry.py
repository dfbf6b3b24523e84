"""The one record of a NodeTelemetry."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.objects.annotations import (
    Annotated,
    is_annotated,
    read_annotations,
    user_annotations,
)
from coldaisle_cluster.objects.selectors import Labels
from coldaisle_cluster.resources import NodeTelemetryStatus
from coldaisle_models.hall.readings import Reading


@dataclass(frozen=True, slots=True)
class TelemetryInfo:
    reading: Reading | None
    impossible_values: Mapping[str, float] = field(default_factory=dict)
    """By field. They are left out of the reading."""
    is_undated: bool = False
    """It has values but no time, and so gives no reading."""
    annotated: Annotated | None = None
    """Where the sensor is, if it says so itself."""
    annotations: Mapping[str, str] = field(default_factory=dict)
    """Only those that a user set for Coldaisle, as written."""
    labels: Labels = field(default_factory=dict)

    @classmethod
    def of(cls, item: Json) -> "TelemetryInfo":
        status = NodeTelemetryStatus.model_validate(item.get("status") or {})
        return cls(
            reading=status.to_reading(),
            impossible_values={name: getattr(status, name) for name in status.impossible_fields()},
            is_undated=status.observed_at is None and status != NodeTelemetryStatus(),
            annotated=read_annotations(item) if is_annotated(item) else None,
            annotations=user_annotations(item),
            labels=item["metadata"].get("labels") or {},
        )
