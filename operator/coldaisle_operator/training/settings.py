"""When zones are trained."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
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
