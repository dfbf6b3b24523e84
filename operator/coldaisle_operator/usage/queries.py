"""PromQL for the use of each pod. This imports nothing heavy, because `--help` reads it."""

WINDOW_SECONDS = 180

# The inner maximum counts a container once, however many of the kubelet's endpoints are scraped.
CPU_QUERY = (
    "sum by (namespace, pod) (max by (namespace, pod, container) (rate("
    f'container_cpu_usage_seconds_total{{container!="",container!="POD"}}[{WINDOW_SECONDS}s])))'
)


def _gpu_share(matchers: str) -> str:
    """For a MIG partition the usual metric is absent or 0."""
    window = f"[{WINDOW_SECONDS}s]"
    return (
        f'avg_over_time(DCGM_FI_DEV_GPU_UTIL{{{matchers},GPU_I_ID=""}}{window}) / 100'
        f" or avg_over_time(DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{matchers}}}{window})"
    )


# Unless it honours labels, Prometheus gives `pod` to the exporter's own pod and renames the other.
_RENAMED = _gpu_share('exported_pod!=""')
_HONOURED = _gpu_share('exported_pod="",pod!=""')
GPU_QUERY = (
    "avg by (namespace, pod) (label_replace(label_replace("
    f'{_RENAMED}, "pod", "$1", "exported_pod", "(.+)"), '
    f'"namespace", "$1", "exported_namespace", "(.+)") or {_HONOURED})'
)
