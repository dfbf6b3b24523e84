"""What the user asks of node power. This is `spec.power` of a CoolingZone."""

from typing import Literal

from pydantic import Field

from coldaisle_models.support.schema import Schema


class PowerPolicy(Schema):
    """Whether nodes that are not needed are switched off, and how readily."""

    mode: Literal["Recommend", "Switch"] = "Recommend"
    """Recommend lists in the status what Switch would do."""
    idle_seconds: int = Field(default=300, ge=0, le=86_400)
    """How long a node must have been empty before it is stopped."""
    min_on_seconds: int = Field(default=1800, ge=0, le=604_800)
    """How long a node stays on once it has started."""
    boot_seconds: int = Field(default=300, ge=1, le=3600)
    """How long a node takes to become ready, until that has been measured."""
    max_stops_per_day: int = Field(default=2, ge=1, le=1000)
    """How often one node may be stopped in 24 hours."""
    max_off_seconds: int = Field(default=604_800, ge=1)
    """A node that has been off for this long takes a turn, so that a dead one is found early."""
