"""The exporters of a cluster in which no pod comes or goes. Its readings still never rest."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from coldaisle_lab.cluster.lifelike import Workload
from coldaisle_lab.cluster.monitoring.bmcs import SUPPLY_METRIC
from coldaisle_lab.halls import Air, Hall
from coldaisle_lab.halls.air import SUPPLY_CELSIUS
from coldaisle_models.support.arrays import Floats

STEP_SECONDS = 30.0

_BUSY_SHARE_OF_REQUESTS = 0.8
_CPU_NOISE = 0.03
"""The deviation of a node's utilisation in one step. `Air` adds the noise of inlets and meters."""
_IO_NOISE = 0.05
_SUPPLY_NOISE_KELVIN = 0.1
_MEMORY_BYTES = 2**40
_LINK_BYTES_PER_SECOND = 1.25e9
_COUNTERS_AT_START = 1e12
"""Prometheus does not extrapolate a rate to before a counter would have been zero."""


class RestingCluster:
    """Its BMCs, node exporters and cAdvisors, sampled every `STEP_SECONDS` from `since` on."""

    def __init__(self, halls: Sequence[Hall], workloads: Sequence[Workload], since: float) -> None:
        self._random = np.random.default_rng(0)
        self._started_at = self._sampled_at = since
        self._pod_cores: dict[str, float] = {}
        node_cores: dict[str, float] = defaultdict(float)
        for each in workloads:
            for pod, node in zip(each.pod_names, each.nodes, strict=True):
                labels = f'namespace="{each.namespace}",pod="{pod}",container="main"'
                self._pod_cores[labels] = _BUSY_SHARE_OF_REQUESTS * each.cores
                node_cores[node] += self._pod_cores[labels]
        self._loads = [np.array([node_cores[n] for n in hall.nodes]) / hall.cpus for hall in halls]
        self._airs = [
            Air(hall, load, seed=seed)
            for seed, (hall, load) in enumerate(zip(halls, self._loads, strict=True))
        ]
        self._counters: dict[tuple[Air, str], Floats] = {}

    def scrape(self, now: float) -> str:
        """The samples that have fallen due since the last call."""
        lines: list[str] = []
        while self._sampled_at + STEP_SECONDS <= now:
            self._sampled_at += STEP_SECONDS
            stamp = math.floor(1000 * self._sampled_at)
            lines += (f"{series} {value} {stamp}\n" for series, value in self._samples())
        return "".join(lines)

    def _samples(self) -> Iterator[tuple[str, float]]:
        for air, load in zip(self._airs, self._loads, strict=True):
            air.supply_celsius = round(self._random.normal(SUPPLY_CELSIUS, _SUPPLY_NOISE_KELVIN), 1)
            air.step(self._random.normal(load, _CPU_NOISE).clip(0, 1), STEP_SECONDS)
            yield f'{SUPPLY_METRIC}{{zone="{air.hall.locations[0].zone}"}}', air.supply_celsius
            for series, values in self._of_nodes(air):
                names = (series % f'instance="{node}:9100"' for node in air.hall.nodes)
                yield from zip(names, values.tolist(), strict=True)
        seconds = self._sampled_at - self._started_at
        for labels, cores in self._pod_cores.items():
            yield f"container_cpu_usage_seconds_total{{{labels}}}", 1e6 + cores * seconds

    def _of_nodes(self, air: Air) -> Iterable[tuple[str, Floats]]:
        measured, ones = air.measure(), np.ones(len(air.utilization))
        disk, received, sent = self._random.normal(0.2 * ones, _IO_NOISE, (3, len(ones))).clip(0)
        rates = {
            # One CPU stands for all of a node's.
            'node_cpu_seconds_total{%s,cpu="0",mode="idle"}': 1 - air.utilization,
            'node_disk_io_time_seconds_total{%s,device="nvme0n1"}': disk,
            'node_network_receive_bytes_total{%s,device="eno1"}': received * _LINK_BYTES_PER_SECOND,
            'node_network_transmit_bytes_total{%s,device="eno1"}': sent * _LINK_BYTES_PER_SECOND,
        }
        for series, rate in rates.items():
            before = self._counters.get((air, series), _COUNTERS_AT_START)
            self._counters[air, series] = before + STEP_SECONDS * rate
        return {
            'ipmi_temperature_celsius{%s,name="Inlet Temp"}': measured["inlet_celsius"],
            "ipmi_dcmi_power_consumption_watts{%s}": measured["power_watts"],
            "node_memory_MemTotal_bytes{%s}": _MEMORY_BYTES * ones,
            "node_memory_MemAvailable_bytes{%s}": _MEMORY_BYTES
            * self._random.normal(ones / 2, 0.01),
            'node_network_speed_bytes{%s,device="eno1"}': _LINK_BYTES_PER_SECOND * ones,
            **{series: self._counters[air, series] for series in rates},
        }.items()
