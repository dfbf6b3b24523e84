"""Pods over time: a day of Alibaba's with PlanetLab's CPU use, or days of generated ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import brentq

from coldaisle_models.support.arrays import Floats

DAY_SECONDS = 86_400.0

_USAGE_STEP_SECONDS = 300.0
_LARGEST_CORES = 32

_GENERATED_CORES = (8, 12, 16)
_GENERATED_LIFE_SECONDS = 4 * 3600.0
_GENERATED_SHARE, _GENERATED_SWING = 0.55, 0.35


@dataclass(frozen=True, eq=False)
class Job:
    """Times are seconds from the start of a simulation."""

    name: str
    arrives_at: float
    leaves_at: float
    requested_cores: float
    usage: Floats
    """The share of the request that is busy, for each five minutes. It repeats."""

    def used_cores(self, at: float) -> float:
        return self.requested_cores * self.usage[int(at // _USAGE_STEP_SECONDS) % len(self.usage)]


def daily_load(cpus: float, seconds: float, seed: int = 0) -> list[Job]:
    """Pods that live for hours and use most of what they request, fewest at dawn.

    Requests swing between about 30% and 80% of `cpus`. The hall starts empty.
    """
    random = np.random.default_rng(seed)
    busiest = _GENERATED_SHARE + _GENERATED_SWING
    per_second = busiest * cpus / np.mean(_GENERATED_CORES) / _GENERATED_LIFE_SECONDS
    times = np.sort(random.uniform(0, seconds, round(per_second * seconds)))
    share = _GENERATED_SHARE - _GENERATED_SWING * np.cos(2 * np.pi * times / DAY_SECONDS)
    return [
        Job(
            name=f"pod-{number}",
            arrives_at=at,
            leaves_at=at + random.exponential(_GENERATED_LIFE_SECONDS),
            requested_cores=float(random.choice(_GENERATED_CORES)),
            usage=random.uniform(0.7, 1.0, 12),
        )
        for number, at in enumerate(times[random.random(len(times)) < share / busiest].tolist())
    ]


def planetlab_usage(folder: Path, mean: float | None = None) -> Floats:
    """[machine, five minutes], from 0 to 1: as measured, or scaled and clipped to that mean."""
    usage = pl.read_csv(folder / "planetlab_20110303.csv.gz").drop("step").to_numpy().T / 100
    if mean is None:
        return usage
    scale = brentq(lambda scale: (scale * usage).clip(max=1).mean() - mean, 0, 100)
    return (scale * usage).clip(max=1)


def alibaba_day(folder: Path, usage: Floats, mean_cores: float, seed: int = 0) -> list[Job]:
    """Pods that request about `mean_cores` over a day, each with a random row of `usage`.

    One day of the trace would leave a hall nearly empty, so its last days are laid over each
    other. A pod that runs past midnight is also there in the morning, as on a day like any other.
    """
    trace = pl.read_csv(folder / "openb_pod_list_default.csv", infer_schema_length=None)
    pods = (
        trace.drop_nulls("scheduled_time")
        .sort("scheduled_time", "name", descending=True)
        .select(
            "name",
            start=pl.col("scheduled_time") % DAY_SECONDS,
            seconds=(pl.col("deletion_time") - pl.col("scheduled_time")).clip(1, DAY_SECONDS),
            cores=pl.col("cpu_milli") / 1000,
        )
        .filter(pl.col("cores") <= _LARGEST_CORES)
        .filter((pl.col("cores") * pl.col("seconds")).cum_sum() <= mean_cores * DAY_SECONDS)
    )
    random = np.random.default_rng(seed)
    jobs = []
    for name, start, seconds, cores in pods.iter_rows():
        own = usage[random.integers(len(usage))]
        jobs.append(Job(name, start, start + seconds, cores, own))
        if start + seconds > DAY_SECONDS:
            jobs.append(Job(f"{name}-overnight", 0.0, start + seconds - DAY_SECONDS, cores, own))
    return jobs
