"""Which zones may evict."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RebalancingSettings:
    chart_zones: frozenset[str] | None = None
    """Those in the chart's values today. One that the chart made earlier no longer evicts."""
