"""How patient the operator is with BMCs."""

from dataclasses import dataclass

from coldaisle_cluster.api.timing import BMC_TIMEOUT_SECONDS


@dataclass(frozen=True, kw_only=True)
class NodePowerSettings:
    bmc_timeout_seconds: float = BMC_TIMEOUT_SECONDS
