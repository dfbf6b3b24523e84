"""Notices, as samples arrive, the sensors that go on answering but no longer measure."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

import numpy as np

from coldaisle_models.hall.frozen_inlets import frozen_runs, still_frozen
from coldaisle_models.hall.meters import CLEAR_LOAD_CHANGE, FROZEN_READINGS
from coldaisle_models.hall.readings import HEARTBEAT_SECONDS
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.groups import grouped
from coldaisle_operator.sources.latest import Sample, Samples

_CLEAR_WARMING_KELVIN = 3.0
"""A whole-degree inlet can stand still for days, but not while its zone warms this much."""
_SLOWEST_METER_SECONDS = 1800
"""A BMC may repeat one average of its power until the next is ready."""
_KEPT_SECONDS = 2 * 86_400
_JUDGED_EVERY_SECONDS = 1800


@dataclass
class _Run:
    """Equal values in a row, and what the thing that moves them was at the first."""

    value: float
    sampled_at: float
    cause: float
    since: float
    seconds_before: float
    """How long the value before this one stood."""
    overdue: int = 0
    """Samples at which the value should have differed. A slow sensor gets time to catch up."""


class _SlowWatch:
    """Keeps the inlets' recent past, and judges it as training judges a history."""

    def __init__(self) -> None:
        self._past: deque[tuple[float, Floats]] = deque(
            maxlen=round(_KEPT_SECONDS / HEARTBEAT_SECONDS)
        )
        self._columns: dict[str, int] = {}
        self._judged_at = -math.inf
        self._stuck: dict[str, float] = {}

    def observe(
        self, inlets: Mapping[str, float], zones: Mapping[str, str], now: float
    ) -> set[str]:
        """The nodes whose inlet is frozen. One stays so until its value changes."""
        if not self._past or now - self._past[-1][0] >= HEARTBEAT_SECONDS:
            self._columns |= {
                node: column
                for column, node in enumerate(
                    inlets.keys() - self._columns.keys(), len(self._columns)
                )
            }
            self._past.append((now, np.array([inlets.get(node) for node in self._columns], float)))
            if now - self._judged_at >= _JUDGED_EVERY_SECONDS:
                self._judged_at = now
                self._stuck |= self._judge(zones)
        self._stuck = {n: at for n, at in self._stuck.items() if inlets.get(n, at) == at}
        return self._stuck.keys() & inlets.keys()

    def _judge(self, zones: Mapping[str, str]) -> dict[str, float]:
        times = np.array([at for at, _ in self._past])
        past = np.full((len(times), len(self._columns)), np.nan)
        for row, (_, values) in zip(past, self._past, strict=True):
            row[: len(values)] = values
        stuck: dict[str, float] = {}
        for nodes in grouped(self._columns.keys() & zones.keys(), zones.__getitem__).values():
            celsius = past[:, [self._columns[node] for node in nodes]]
            # Over a short time, too many healthy sensors never change.
            runs = [r for r in frozen_runs(times, celsius) if r.last - r.first >= FROZEN_READINGS]
            stuck |= {nodes[n]: at for n, at in still_frozen(runs, celsius).items()}
        return stuck


class FrozenSensors:
    def __init__(self) -> None:
        self._runs: dict[tuple[str, str], _Run] = {}
        self._slow = _SlowWatch()

    def observe(
        self, samples: Samples, zones: Mapping[str, str], now: float
    ) -> dict[str, set[str]]:
        """The nodes whose sensor is frozen now, by field. `zones` is by node."""
        self._runs = {key: run for key, run in self._runs.items() if key[0] in zones}
        inlets = {
            node: inlet
            for node, own in samples.items()
            if (inlet := _value(own, "inlet_celsius")) is not None
        }
        by_zone = grouped(inlets, zones.__getitem__)
        air = {zone: median(map(inlets.__getitem__, nodes)) for zone, nodes in by_zone.items()}

        frozen = {"inlet_celsius": self._slow.observe(inlets, zones, now), "power_watts": set()}
        for node, own in samples.items():
            load, around = _value(own, "cpu_utilization"), air.get(zones[node])
            if self._stands_still(node, "power_watts", own, load, CLEAR_LOAD_CHANGE):
                run = self._runs[node, "power_watts"]
                if run.sampled_at - run.since > min(2 * run.seconds_before, _SLOWEST_METER_SECONDS):
                    frozen["power_watts"].add(node)
            # One that is warmer than most may breathe other air, and a hot reading must stand.
            if self._stands_still(node, "inlet_celsius", own, around, _CLEAR_WARMING_KELVIN):
                run = self._runs[node, "inlet_celsius"]
                if around is not None and run.value < around >= run.cause + _CLEAR_WARMING_KELVIN:
                    frozen["inlet_celsius"].add(node)
        return frozen

    def _stands_still(
        self, node: str, field: str, own: Mapping[str, Sample], cause: float | None, clear: float
    ) -> bool:
        sample, run = own.get(field), self._runs.get((node, field))
        if sample is None or sample.value is None:
            return False
        if run is None or run.value != sample.value:
            self._runs.pop((node, field), None)
            if cause is not None:
                at, before = sample.sampled_at, run.sampled_at - run.since if run else 0.0
                self._runs[node, field] = _Run(sample.value, at, cause, at, before)
            return False
        if cause is not None and sample.sampled_at > run.sampled_at:
            run.sampled_at = sample.sampled_at
            run.overdue += abs(cause - run.cause) >= clear
        return run.overdue >= FROZEN_READINGS


def _value(samples: Mapping[str, Sample], field: str) -> float | None:
    return samples[field].value if field in samples else None
