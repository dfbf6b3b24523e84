"""Weeks of pods with Alibaba's shapes and PlanetLab's use.

Requests swing between 30% and 70% of the hall's CPUs on weekdays, and reach 50% at weekends.
Pods that live for days hold 20%, and half of those cannot be moved. Half of the rest are Jobs with
the trace's lifetimes, which are never evicted, and half are replicas that an autoscaler adds and
removes. About once a day, a burst of Jobs asks for 10% more within a quarter of an hour.
Replicas opt in to eviction, so one that is its owner's only pod may move too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from coldaisle_lab.churn.workload import DAY_SECONDS, Job
from coldaisle_models.support.arrays import Floats

WEEK_SECONDS = 7 * DAY_SECONDS

_LARGEST_CORES = 32
_LONG_LIVED_SHARE = 0.2
_LONG_LIFE_SECONDS = 5 * DAY_SECONDS
_LONGEST_JOB_SECONDS = 4 * 3600.0
_SERVICES = 20
_SCALING_SECONDS = 300.0
_BURST_SHARE, _BURST_SECONDS, _BURST_LIFE_SECONDS = 0.1, 900.0, 3600.0


class Sort(Enum):
    PINNED = auto()
    JOB = auto()
    REPLICA = auto()


@dataclass(frozen=True, eq=False)
class WeekPod(Job):
    memory_bytes: float
    sort: Sort
    owner: str | None


def requested_share(seconds: Floats) -> Floats:
    """Without the bursts. Time begins at the low of a Monday."""
    is_weekend = seconds % WEEK_SECONDS >= 5 * DAY_SECONDS
    return 0.3 + np.where(is_weekend, 0.1, 0.2) * (1 - np.cos(2 * np.pi * seconds / DAY_SECONDS))


def alibaba_weeks(
    folder: Path, usage: Floats, cpus: float, seconds: float, seed: int = 0
) -> list[WeekPod]:
    """`usage` is [machine, five minutes], and each pod gets a row of it."""
    trace = (
        pl.read_csv(folder / "openb_pod_list_default.csv", infer_schema_length=None)
        .drop_nulls("scheduled_time")
        .select(
            cores=pl.col("cpu_milli") / 1000,
            memory_bytes=pl.col("memory_mib") * 2.0**20,
            seconds=(pl.col("deletion_time") - pl.col("scheduled_time")).clip(1),
        )
        .filter(pl.col("cores").is_between(0.1, _LARGEST_CORES))
        .to_numpy()
    )
    random, numbers = np.random.default_rng(seed), count()
    short, long = (trace[(trace[:, 2] > _LONGEST_JOB_SECONDS) == each] for each in (False, True))
    lives = (
        *_long_lived(long, cpus, seconds, random),
        *_jobs(short, cpus, seconds, random),
        *_replicas(long, cpus, seconds, random),
        *_bursts(short, cpus, seconds, random),
    )
    return [
        WeekPod(
            f"pod-{next(numbers)}",
            max(start, 0.0),
            end,
            float(shape[0]),
            usage[random.integers(len(usage))],
            float(shape[1]),
            sort,
            owner,
        )
        for start, end, shape, sort, owner in lives
        if end > 0
    ]


_Life = tuple[float, float, Floats, Sort, str | None]
_Random = np.random.Generator


def _long_lived(shapes: Floats, cpus: float, seconds: float, random: _Random) -> Iterator[_Life]:
    """Each is followed by another when it ends."""
    for number in range(round(_LONG_LIVED_SHARE * cpus / shapes[:, 0].mean())):
        start = 0.0
        while start < seconds:
            end = start + random.exponential(_LONG_LIFE_SECONDS)
            sort = Sort.PINNED if number % 2 else Sort.REPLICA
            yield start, end, random.choice(shapes), sort, f"steady-{number}"
            start = end


def _swinging_cores(cpus: float, times: Floats) -> Floats:
    """Of the Jobs, and also of the replicas."""
    return (requested_share(times) - _LONG_LIVED_SHARE) / 2 * cpus


def _jobs(shapes: Floats, cpus: float, seconds: float, random: _Random) -> Iterator[_Life]:
    most = _swinging_cores(cpus, np.array(DAY_SECONDS / 2))
    span = seconds + _LONGEST_JOB_SECONDS
    arrivals = random.poisson(most * span / np.mean(shapes[:, 0] * shapes[:, 2]))
    starts = random.uniform(-_LONGEST_JOB_SECONDS, seconds, arrivals)
    for start in starts[random.random(arrivals) < _swinging_cores(cpus, starts.clip(0)) / most]:
        shape = shapes[random.integers(len(shapes))]
        yield float(start), float(start + shape[2]), shape, Sort.JOB, None


def _replicas(shapes: Floats, cpus: float, seconds: float, random: _Random) -> Iterator[_Life]:
    """The newest replica is the first to be removed."""
    for number in range(_SERVICES):
        shape = random.choice(shapes)
        starts: list[float] = []
        times = np.arange(random.uniform(0, _SCALING_SECONDS), seconds, _SCALING_SECONDS)
        wanted = _swinging_cores(cpus, times) / _SERVICES / shape[0] + random.random()
        for at, replicas in zip([*times.tolist(), seconds], [*wanted.astype(int), 0], strict=True):
            starts += [at] * (replicas - len(starts))
            while len(starts) > replicas:
                yield starts.pop(), at, shape, Sort.REPLICA, f"service-{number}"


def _bursts(shapes: Floats, cpus: float, seconds: float, random: _Random) -> Iterator[_Life]:
    for day in np.arange(0, seconds, DAY_SECONDS):
        onset = day + random.uniform(0, DAY_SECONDS)
        for _ in range(round(_BURST_SHARE * cpus / shapes[:, 0].mean())):
            start = float(onset + random.uniform(0, _BURST_SECONDS))
            yield start, start + _BURST_LIFE_SECONDS, random.choice(shapes), Sort.JOB, None
