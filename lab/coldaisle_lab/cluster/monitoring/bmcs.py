"""A simulated hall's BMCs and node exporters, in Prometheus's text format."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from coldaisle_lab.cluster.monitoring.exporters import Exporters
from coldaisle_lab.halls import Air
from coldaisle_lab.halls.switched import measure_switched, switched_load
from coldaisle_lab.power.machine import Machine
from coldaisle_models.hall.history import History
from coldaisle_models.support.arrays import Flags, Floats

SUPPLY_METRIC = "cooling_supply_celsius"

_REST_SECONDS = 3600.0
# A rate comes out too low over a window with uneven samples, so the latest ones are all as live.
_LIVE_STEP_SECONDS = 2.0
_LIVE_SECONDS = 600.0
_PAGE_SAMPLES = 400_000
# Prometheus does not extrapolate a rate to before a counter would have been zero.
_CPU_SECONDS_AT_START = 1e6


class Bmcs:
    """Each scrape moves the air on to that moment, under the load that the kubelets run."""

    def __init__(
        self,
        air: Air,
        busy_cores: Callable[[], Mapping[str, float]],
        clock: Callable[[], float] = time.time,
        exporters: Exporters | None = None,
    ) -> None:
        self.air = air
        self.machines: Mapping[str, Machine] = {}
        """Those that can be switched, by node. The other nodes are always up."""
        self._clock = clock
        self._busy_cores = busy_cores
        nodes = air.hall.nodes
        self._exporters = exporters or Exporters.plain(air.hall)
        self._random = np.random.default_rng(0)
        self._series = [
            *(gauge.series for gauge in self._exporters.gauges),
            *self._exporters.facts,
            # One CPU stands for all of a node's, which are equally busy.
            *(
                f'node_cpu_seconds_total{{{labels},cpu="0",mode="{mode}"}}'
                for mode in ("idle", "user")
                for labels in self._exporters.host_labels
            ),
            f'{SUPPLY_METRIC}{{zone="{air.hall.locations[0].zone}"}}',
        ]
        self._cpu_seconds = np.full(2 * len(nodes), _CPU_SECONDS_AT_START)
        self._sampled_at = clock()
        self._held = False

    def past(self, history: History) -> Iterator[str]:
        """Pages to back-fill: the history, moved to end an hour ago, and then the hall at rest."""
        page: list[str] = []
        for samples in self._replay(history):
            page.append(samples)
            if len(page) * len(self._series) >= _PAGE_SAMPLES:
                yield "".join(page)
                page.clear()
        yield "".join(page)

    def scrape(self) -> str:
        """The samples that have fallen due since the last call."""
        return "" if self._held else "".join(self._run(self._clock(), _LIVE_STEP_SECONDS))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Give no new samples, as if the next poll were far off."""
        self._held = True
        try:
            yield
        finally:
            self._held = False

    def off_and_booting(self) -> tuple[Flags, Flags]:
        """By node. A machine that is shutting down draws as much as one that boots."""
        machines = [self.machines.get(node) for node in self.air.hall.nodes]
        is_off = np.array([each is not None and not each.is_on for each in machines])
        is_down = np.array([each is not None and not each.is_up for each in machines])
        return is_off, is_down & ~is_off

    def _replay(self, history: History) -> Iterator[str]:
        if [location.node for location in history.locations] != self.air.hall.nodes:
            raise ValueError("the history must have the hall's nodes, in its order")
        times = history.times + (self._clock() - _REST_SECONDS - history.times[-1])
        self._sampled_at = times[0] - history.step_seconds
        for step, at in enumerate(times):
            yield self._expose(at, {field: each[step] for field, each in history.columns.items()})
        self.air.step(np.nan_to_num(history.columns["cpu_utilization"][-1]), math.inf)
        yield from self._run(self._clock() - _LIVE_SECONDS, history.step_seconds)
        yield self.scrape()

    def _run(self, until: float, step_seconds: float) -> Iterator[str]:
        hall, busy = self.air.hall, self._busy_cores()
        utilization = np.array([busy.get(node, 0.0) for node in hall.nodes]) / hall.cpus
        is_off, is_booting = self.off_and_booting()
        load, is_up = switched_load(hall, utilization, is_off, is_booting), ~(is_off | is_booting)
        while (at := self._sampled_at + step_seconds) <= until:
            self.air.step(load, step_seconds)
            yield self._expose(at, measure_switched(self.air, is_off, is_up), is_up)

    def _expose(self, at: float, measured: Mapping[str, Floats], is_up: Flags | bool = True) -> str:
        busy = measured["cpu_utilization"]
        self._cpu_seconds += np.nan_to_num([*(1 - busy), *busy]) * (at - self._sampled_at)
        self._sampled_at = at
        # An exporter is silent while its node is down, and then counts from zero.
        is_counting = np.resize(is_up, len(self._cpu_seconds))
        self._cpu_seconds *= is_counting
        values = np.concatenate(
            [
                self._exporters.read(measured, self._random),
                np.ones(len(self._exporters.facts)),
                np.where(is_counting, self._cpu_seconds.round(3), np.nan),
                measured["supply_celsius"][:1],
            ]
        )
        milliseconds = int(at * 1000)
        return "".join(
            f"{series} {'NaN' if math.isinf(value) else value} {milliseconds}\n"
            for series, value in zip(self._series, values.tolist(), strict=True)
            if not math.isnan(value)
        )
