"""Where readings come from, and how they are kept."""

from dataclasses import dataclass
from pathlib import Path

from coldaisle_models.hall.readings import HEARTBEAT_SECONDS
from coldaisle_models.support.errors import InputError
from coldaisle_operator.sources.queries.source import STEP_SECONDS, Source


@dataclass(frozen=True, kw_only=True)
class TelemetrySettings:
    source: Source | None = None
    """Without it, something else must write NodeTelemetry."""
    collect_interval_seconds: float = 30.0
    """How often Prometheus is read and the zones' status is brought up to date."""
    max_writes_per_second: float = 50.0
    """The cap on the collector's requests to the API server."""
    history_hours: float = 72.0
    """How much history is kept and trained on."""
    history_step_seconds: float = STEP_SECONDS
    """The spacing of the history that is read from Prometheus."""
    history_dir: Path = Path("coldaisle-history")
    """The folder of the history store, which should outlive the pod."""

    @property
    def history_seconds(self) -> float:
        return self.history_hours * 3600

    def __post_init__(self) -> None:
        if self.collect_interval_seconds > HEARTBEAT_SECONDS:
            raise InputError(
                f"--collect-interval-seconds must be at most {HEARTBEAT_SECONDS:g}, "
                "or readings would go stale between collections"
            )
