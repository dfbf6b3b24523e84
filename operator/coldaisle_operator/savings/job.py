"""What the counting process is given, and what it keeps from one run to the next."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from pydantic import AwareDatetime, ConfigDict

from coldaisle_cluster.resources.savings import SavingsStatus
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.schema import Schema
from coldaisle_operator.sources.matching.names import Machine
from coldaisle_operator.telemetry.settings import TelemetrySettings

LONGEST_COUNT = timedelta(days=365)
"""That many hours fit in one ConfigMap."""


class Account(Schema):
    """A zone's hourly totals since two weeks before its change, and what follows from them."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format_version: Literal[1] = 1
    hours: bytes
    """`Hours` in NumPy's compressed format, an array for each field."""
    cooling_meters: int = 0
    """How many the zone has had in Prometheus."""
    status: SavingsStatus


@dataclass(frozen=True)
class Job:
    settings: TelemetrySettings
    locations: tuple[Location, ...]
    machines: tuple[Machine, ...]
    """Those of every zone, to tell whose a series is."""
    stopped_at: Mapping[str, float]
    """Since when each node that is known to be off has been."""
    changed_at: AwareDatetime
    until: AwareDatetime
    """A whole number of hours from `changed_at`."""
    account: Account | None
