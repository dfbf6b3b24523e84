"""What the kernel, the API server and a kubelet's probe see of running components."""

import asyncio
import math
import os
import re
import time
from collections import Counter
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from coldaisle_cluster.api.client import Json, connect
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.resources import NodeTelemetry
from coldaisle_lab.cluster.control_plane import ControlPlane
from coldaisle_lab.cluster.processes.components import Component

_READS = ("GET", "LIST", "WATCH")
_PROBE_SECONDS = 0.25


def peak_mebibytes(component: Component) -> float:
    """The most that was resident since the process started."""
    status = Path(f"/proc/{component.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) / 1024


def cpu_seconds(component: Component) -> float:
    fields = Path(f"/proc/{component.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def total(component: Component, metric: str) -> float:
    async with aiohttp.request("GET", f"{component.health_url}/metrics") as reply:
        families = text_string_to_metric_families(await reply.text())
    values = [each.value for family in families for each in family.samples if each.name == metric]
    return sum(values) if values else math.nan


async def api_writes(plane: ControlPlane) -> Counter[str]:
    """Every request but a read that the API server has answered, from anyone, by resource."""
    async with connect(plane.kubeconfig) as api:
        token = await api.configuration.get_api_key_with_prefix("BearerToken")
        async with (
            aiohttp.ClientSession(headers={"Authorization": token}, raise_for_status=True) as http,
            http.get(f"{plane.url}/metrics", ssl=api.tls) as reply,
        ):
            lines = (await reply.text()).splitlines(keepends=True)
    wanted = "".join(line for line in lines if line.startswith("apiserver_request_total"))
    writes: Counter[str] = Counter()
    for family in text_string_to_metric_families(wanted):
        for each in family.samples:
            if each.labels["verb"] not in _READS:
                writes[each.labels["resource"]] += int(each.value)
    return writes


class Probe:
    """Asks far more often than a kubelet, so it also finds the event loop's longest pause."""

    def __init__(self, component: Component) -> None:
        self.slowest_seconds = 0.0
        """Infinite once the component was not ready."""
        self._url = f"{component.health_url}/readyz"

    async def run(self) -> None:
        while True:
            asked_at = time.monotonic()
            try:
                async with aiohttp.request("GET", self._url, raise_for_status=True):
                    self.slowest_seconds = max(self.slowest_seconds, time.monotonic() - asked_at)
            except (aiohttp.ClientError, TimeoutError):
                self.slowest_seconds = math.inf
            await asyncio.sleep(_PROBE_SECONDS)


class Ages:
    """How old any node's reading has ever been."""

    def __init__(self) -> None:
        self.observed_at: dict[str, float] = {}
        self.watch = Watch(NodeTelemetry.path(), self._put, lambda _: None)
        self._oldest_seconds = 0.0

    def oldest_seconds(self) -> float:
        return max(self._oldest_seconds, time.time() - min(self.observed_at.values()))

    def _put(self, item: Json) -> None:
        name = item["metadata"]["name"]
        if reading := NodeTelemetry.model_validate(item).status.to_reading():
            replaced = self.observed_at.get(name, reading.observed_at)
            self._oldest_seconds = max(self._oldest_seconds, time.time() - replaced)
            self.observed_at[name] = reading.observed_at
