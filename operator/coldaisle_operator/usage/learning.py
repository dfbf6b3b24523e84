"""From samples of pods to a table of workloads, as pure functions.

A workload's use is an exponential moving average of the mean of its pods. It is kept in cores, so
it holds when the requests change.

A Deployment's ReplicaSets count as one workload, and so do a CronJob's Jobs. Under a custom
controller, pods with different CPU requests are separate workloads. The table is ignored once the
operator has not renewed it for 75 minutes.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.usage import RENEW_SECONDS, UsageTable, Use
from coldaisle_operator.usage.queries import WINDOW_SECONDS

MATURE_SECONDS = WINDOW_SECONDS + 60
"""The window of a younger pod holds its start-up, or the last pod that had its name."""

TRUSTED_SAMPLES = 5
_HALF_LIFE_SECONDS = 1800.0
_LONGEST_STEP_SECONDS = 300.0
"""One sample after a long silence, such as a CronJob's, weighs no more than after this long."""

FORGOTTEN_SECONDS = 8 * 86_400.0
"""Long enough for a weekly CronJob."""

MAX_TABLE_BYTES = 900_000  # A ConfigMap holds 1 MiB.
_MOST_BYTES_BESIDE_NAME = 36

_REAL_SHARE = 0.1
_REAL_AMOUNT = 0.02
"""A real change is over both: in cores, or as a share of the pod's GPUs."""


class Average(NamedTuple):
    value: float
    samples: int
    seen_at: float

    def with_sample(self, value: float, now: float) -> "Average":
        """A plain mean at first, and one that forgets once there are many samples."""
        step_seconds = min(now - self.seen_at, _LONGEST_STEP_SECONDS)
        weight = max(1 / (self.samples + 1), 1 - 0.5 ** (step_seconds / _HALF_LIFE_SECONDS))
        return Average(self.value + weight * (value - self.value), self.samples + 1, now)


Averages = Mapping[str, Average]
"""Of one resource, by workload."""


def learn(
    averages: Averages, pods: Iterable[PodInfo], samples: Mapping[str, float], now: float
) -> Averages:
    """`samples` has the use of each pod now, by namespace/name."""
    by_workload = defaultdict(list)
    for pod in pods:
        is_mature = pod.started_at is not None and now - pod.started_at >= MATURE_SECONDS
        if pod.workload and is_mature and not pod.is_terminating and pod.name in samples:
            by_workload[pod.workload].append(samples[pod.name])
    learned = {name: each for name, each in averages.items() if _is_remembered(each, now)}
    for name, values in by_workload.items():
        learned[name] = learned.get(name, Average(0.0, 0, now)).with_sample(fmean(values), now)
    return learned


def _is_remembered(average: Average, now: float) -> bool:
    return now - average.seen_at <= FORGOTTEN_SECONDS


def recall(table: UsageTable) -> tuple[Averages, Averages]:
    """The CPU and GPU averages that a table was made from, to go on with after a restart."""
    cpu, gpu = {}, {}
    for name, use in table.workloads.items():
        if use.busy_cores is not None:
            cpu[name] = Average(use.busy_cores, TRUSTED_SAMPLES, use.seen_at)
        if use.gpu_utilization is not None:
            gpu[name] = Average(use.gpu_utilization, TRUSTED_SAMPLES, use.seen_at)
    return cpu, gpu


def tabulate(cpu: Averages, gpu: Averages, now: float) -> UsageTable:
    """The trusted averages. Past the size limit, the longest unseen go, and then the lightest."""
    cpu, gpu = (
        {name: each for name, each in averages.items() if each.samples >= TRUSTED_SAMPLES}
        for averages in (cpu, gpu)
    )

    def use(name: str) -> Use:
        both = cpu.get(name), gpu.get(name)
        cores, share = (round(each.value, 3) if each else None for each in both)
        return Use(cores, share, int(max(each.seen_at for each in both if each)))

    uses = {name: use(name) for name in cpu.keys() | gpu.keys()}
    names = sorted(uses, key=lambda name: (_worth(uses[name]), name), reverse=True)
    sizes = accumulate(len(name.encode()) + _MOST_BYTES_BESIDE_NAME for name in names)
    kept = sorted(name for name, size in zip(names, sizes, strict=True) if size <= MAX_TABLE_BYTES)
    return UsageTable(checked_at=now, workloads={name: uses[name] for name in kept})


def _worth(use: Use) -> tuple[float, ...]:
    return use.seen_at, use.gpu_utilization is not None, use.busy_cores or 0.0


def is_worth_writing(table: UsageTable, published: UsageTable | None) -> bool:
    if published is None:
        return bool(table.workloads)
    if abs(table.checked_at - published.checked_at) >= RENEW_SECONDS:
        return True
    return any(
        before is None
        or _differs(use.busy_cores, before.busy_cores)
        or _differs(use.gpu_utilization, before.gpu_utilization)
        for name, use in table.workloads.items()
        for before in [published.workloads.get(name)]
    )


def _differs(now: float | None, before: float | None) -> bool:
    if now is None or before is None:
        return now != before
    return not math.isclose(now, before, rel_tol=_REAL_SHARE, abs_tol=_REAL_AMOUNT)
