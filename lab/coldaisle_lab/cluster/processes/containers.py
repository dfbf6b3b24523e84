"""cAdvisor and dcgm-exporter for the lab's pods, labelled as kube-prometheus-stack stores them."""

import math
import time
from collections.abc import Callable, Iterator
from datetime import datetime

from coldaisle_cluster.api.client import Json
from coldaisle_lab.cluster.kubelets import Kubelets
from coldaisle_lab.cluster.monitoring.prometheus import PrometheusServer
from coldaisle_models.state.demand import Demand

_PAST_SECONDS = range(300, 0, -15)


class Containers:
    """`truth` says what a pod requests and really uses, which stays the same all its life."""

    def __init__(self, kubelets: Kubelets, truth: Callable[[Json], Demand]) -> None:
        self._kubelets, self._truth = kubelets, truth

    async def export(self, prometheus: PrometheusServer) -> None:
        """The last minutes of the pods that run now, and then every scrape as it comes."""
        now = time.time()
        await prometheus.backfill(["".join(self._page(now - ago) for ago in _PAST_SECONDS)])
        await prometheus.export(lambda: self._page(time.time()))

    def _page(self, at: float) -> str:
        return "".join(
            f"{series} {value} {int(at * 1000)}\n"
            for pod in self._kubelets.pods.values()
            if pod["status"]["phase"] == "Running"
            for series, value in self._samples(pod, at)
        )

    def _samples(self, pod: Json, at: float) -> Iterator[tuple[str, float]]:
        age_seconds = at - datetime.fromisoformat(pod["status"]["startTime"]).timestamp()
        if age_seconds < 0:
            return
        demand = self._truth(pod)
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        # cAdvisor also reports the pod's own cgroup, without a container's name.
        for container in ("", pod["spec"]["containers"][0]["name"]):
            labels = f'namespace="{namespace}",pod="{name}",container="{container}",cpu="total"'
            yield f"container_cpu_usage_seconds_total{{{labels}}}", demand.busy_cores * age_seconds
        for gpu in range(math.ceil(demand.requested_gpus)):
            labels = (
                f'gpu="{gpu}",namespace="gpu-operator",pod="dcgm-exporter",'
                f'exported_namespace="{namespace}",exported_pod="{name}"'
            )
            percent = round(100 * demand.busy_gpus / demand.requested_gpus)
            yield f"DCGM_FI_DEV_GPU_UTIL{{{labels}}}", percent
