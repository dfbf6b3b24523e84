"""What the operator can be told. This imports nothing heavy, because `--help` reads it."""

import math
from dataclasses import dataclass, fields
from pathlib import Path

from coldaisle_cluster.api.timing import DEFAULT_TIMING, Timing
from coldaisle_models.hall.readings import HEARTBEAT_SECONDS
from coldaisle_models.support.errors import InputError
from coldaisle_operator.sources.queries.source import STEP_SECONDS, Source
from coldaisle_operator.usage.queries import CPU_QUERY, GPU_QUERY

SCHEDULER_NAME = "coldaisle"


@dataclass(frozen=True, kw_only=True)
class Settings:
    namespace: str = "default"
    """Where the model ConfigMaps and the extenders' Leases are."""
    source: Source | None = None
    """Without it, something else must write NodeTelemetry."""
    collect_interval_seconds: float = 30.0
    """How often Prometheus is read and the zones' status is brought up to date."""
    usage_interval_seconds: float = 60.0
    """How often the pods' use is sampled."""
    pod_cpu_query: str = CPU_QUERY
    """Each pod's busy cores, by `namespace` and `pod`. Empty turns it off."""
    pod_gpu_query: str = GPU_QUERY
    """The busy share of each pod's GPUs, in the same way."""
    max_writes_per_second: float = 50.0
    """The cap on the collector's requests to the API server."""
    train_interval_seconds: float = 6 * 3600.0
    """How often a zone is trained."""
    train_retry_seconds: float = 30.0
    """How soon a run is first repeated that failed, or that had too little data."""
    train_timeout_seconds: float = 1800.0
    """How long one zone's training may take."""
    drift_interval_seconds: float = 300.0
    """How often each zone's model is compared with its latest readings."""
    topology_settle_seconds: float = 300.0
    """How long a changed topology must stand still before its zone is trained again."""
    history_hours: float = 72.0
    """How much history is kept and trained on."""
    history_step_seconds: float = STEP_SECONDS
    """The spacing of the history that is read from Prometheus."""
    history_dir: Path = Path("coldaisle-history")
    """The folder of the history store, which should outlive the pod."""
    webhook_dir: Path | None = None
    """Holds the cooling controller's `url`, `token` and `ca.crt`. Without it nothing is sent."""
    health_address: str | None = None
    """HOST:PORT for /healthz, /readyz and /metrics."""
    scheduler_name: str = SCHEDULER_NAME
    """That of the scheduler which should ask an extender about each of its pods."""
    chart_zones: frozenset[str] | None = None
    """Those in the chart's values today. One that the chart made earlier no longer evicts."""
    timing: Timing = DEFAULT_TIMING

    @property
    def history_seconds(self) -> float:
        return self.history_hours * 3600

    def __post_init__(self) -> None:
        for number in (each.name for each in fields(self) if each.type is float):
            if not 0 < getattr(self, number) < math.inf:
                raise InputError(f"--{number.replace('_', '-')} must be a number above 0")
        if self.collect_interval_seconds > HEARTBEAT_SECONDS:
            raise InputError(
                f"--collect-interval-seconds must be at most {HEARTBEAT_SECONDS:g}, "
                "or readings would go stale between collections"
            )
