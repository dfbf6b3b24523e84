"""How the pods' use is sampled."""

from dataclasses import dataclass

from coldaisle_operator.usage.queries import CPU_QUERY, GPU_QUERY


@dataclass(frozen=True, kw_only=True)
class UsageSettings:
    usage_interval_seconds: float = 60.0
    """How often the pods' use is sampled."""
    pod_cpu_query: str = CPU_QUERY
    """Each pod's busy cores, by `namespace` and `pod`. Empty turns it off."""
    pod_gpu_query: str = GPU_QUERY
    """The busy share of each pod's GPUs, in the same way."""
