"""Real input: train on Quanah's telemetry, and place Alibaba's pods with the real scheduler.

That hall's truth is unknown, so this reports placements and predictions, and claims no saving.
"""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from coldaisle_cluster.api.client import Json
from coldaisle_lab import datasets
from coldaisle_lab.bench.support.commands import train_on
from coldaisle_lab.bench.support.row import Row, at_least, need, need_control_plane
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import open_control_plane, open_lab
from coldaisle_lab.errors import LabError
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.files.model_dir import read_model_dir
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import Reading
from coldaisle_models.hall.topology import Location
from coldaisle_models.placement.batch import settled_fleet
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.support.arrays import Floats

_PODS = 200
_MEBIBYTES = datasets.QUANAH_MEMORY_GB * 1024
_SLOTS = 110
_JOB_AGE_SECONDS = 86_400
_REPORTING_SHARE = 0.9
_POLICY = ZonePolicy()


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    history = datasets.quanah(need(shared / "data" / "ttu-quanah"))
    pods = _trace_slice(need(shared / "data" / "alibaba-openb"))
    readings = _quietest_moment(history)
    with TemporaryDirectory(prefix="coldaisle-bench-") as scratch:
        folder = Path(scratch, "model")
        trained = train_on(history, folder)
        yield Row(
            f"time to train on {len(history.locations)} nodes",
            f"{trained.seconds:.0f} s",
            beside=f"peak memory {trained.peak_mebibytes:.0f} MiB",
        )
        (model,) = map(ZoneModel, read_model_dir(folder))
        yield from _errors(model)
        (bound, ours), (stock_bound, stock) = asyncio.run(
            _schedule(folder, history.locations, readings, pods)
        )
    largest = max(location.cpus or 0 for location in history.locations)
    fitting = [
        cores for cores, mebibytes in pods.values() if cores <= largest and mebibytes <= _MEBIBYTES
    ]
    too_large = (
        f"stock {stock_bound}; of {len(pods)}, {len(pods) - len(fitting)} larger than any node"
    )
    yield at_least(f"pods bound ({sum(fitting):.0f} cores)", bound, len(fitting), "{}", too_large)
    described = [_describe(model, readings, added) for added in (ours, stock)]
    for measure, figure in described[0].items():
        yield Row(measure, figure, beside=f"stock {described[1][measure]}")


def _trace_slice(folder: Path) -> dict[str, tuple[float, int]]:
    """The cores and mebibytes of the last pods to arrive. Their requests for GPUs are ignored."""
    trace = pl.read_csv(folder / "openb_pod_list_default.csv", infer_schema_length=None)
    last = trace.sort("creation_time", "name").tail(_PODS)
    rows = last.select("name", pl.col("cpu_milli") / 1000, "memory_mib").iter_rows()
    return {name: (cores, mebibytes) for name, cores, mebibytes in rows}


def _quietest_moment(history: History) -> dict[str, Reading]:
    """The readings when the cluster, which is mostly full, had the most room."""
    busy = history.columns["cpu_utilization"]
    complete = ~np.isnan(busy + history.columns["inlet_celsius"])
    usable = np.flatnonzero(complete.mean(axis=1) >= _REPORTING_SHARE)
    step = usable[np.nanmean(busy[usable], axis=1).argmin()]
    readings = {}
    for index, location in enumerate(history.locations):
        values = {field: float(each[step, index]) for field, each in history.columns.items()}
        if known := {field: value for field, value in values.items() if not np.isnan(value)}:
            readings[location.node] = Reading(history.times[step], **known)
    return readings


def _errors(model: ZoneModel) -> Iterator[Row]:
    for name, unit, part in (("inlet", "K", model.inlet), ("power", "W", model.power)):
        if part is None:
            raise LabError(f"no {name} model was learned")
        contest = part.manifest.contest
        base = contest.baseline
        for score in contest.scores:
            if score.method == contest.method:
                yield Row(
                    f"{name} model ({score.method}): error on later time",
                    f"{score.error:.2f} {unit}",
                    beside=f"{base.method} {base.error:.2f} {unit}" if base else "",
                )


async def _schedule(
    model: Path,
    locations: Sequence[Location],
    readings: Mapping[str, Reading],
    pods: Mapping[str, tuple[float, int]],
) -> list[tuple[int, Floats]]:
    """For Coldaisle and for the stock scheduler, the pods that were bound and the load they add."""
    # The jobs behind the measured load are pods too, so that the stock scheduler sees them.
    jobs = [
        objects.pod(
            f"job-{number}",
            busy * (each.cpus or 0),
            memory=f"{(readings[each.node].memory_utilization or 0) * _MEBIBYTES:.0f}Mi",
            nodeName=each.node,
        )
        for number, each in enumerate(locations)
        if each.node in readings and (busy := readings[each.node].cpu_utilization)
    ]

    def trace(scheduler: str) -> list[Json]:
        return [
            objects.pod(name, cores, scheduler, memory=f"{mebibytes}Mi")
            for name, (cores, mebibytes) in pods.items()
        ]

    async with open_control_plane() as plane, open_lab(plane) as lab:

        async def start_jobs() -> None:
            await lab.delete_workloads()
            await lab.create(*jobs)
            await lab.wait_for(lambda: len(lab.kubelets.busy_cores()) == len(jobs), "the jobs")

        await lab.create(
            *(objects.node(each, None, f"{_MEBIBYTES}Mi", _SLOTS) for each in locations)
        )
        lab.kubelets.backdate_seconds = _JOB_AGE_SECONDS
        await start_jobs()
        lab.kubelets.backdate_seconds = 0
        before = steps.bound_load(lab, locations)
        now = time.time()
        await lab.write_telemetry(
            {node: replace(each, observed_at=now) for node, each in readings.items()}
        )
        async with steps.coldaisle_scheduler(lab, None, f"--model={model}"):
            await steps.offer(lab, trace(objects.COLDAISLE))
        bound, ours = len(lab.bindings()) - len(jobs), steps.bound_load(lab, locations)

        await start_jobs()
        async with steps.stock_scheduler(lab):
            await steps.offer(lab, trace(objects.STOCK))
        stock = len(lab.bindings()) - len(jobs), steps.bound_load(lab, locations) - before
        return [(bound, ours - before), stock]


def _describe(model: ZoneModel, readings: Mapping[str, Reading], added: Floats) -> dict[str, str]:
    locations = model.manifest.locations
    cores = added * np.array([location.cpus for location in locations], float)
    (before,) = settled_fleet([model], readings, _POLICY).zones
    after = before
    for node in np.flatnonzero(cores).tolist():
        after = after.with_pod(node, Demand.requesting(cores[node]))
    racks = np.array([location.rack for location in locations])
    by_rack = {rack: cores[racks == rack].sum() for rack in set(racks)}
    busiest = sorted(by_rack, key=lambda rack: (-by_rack[rack], rack))[:3]
    slots = np.array([location.slot for location in locations], float)
    hottest = before.inlet_celsius[before.guarded].max()
    return {
        "nodes used": f"{np.count_nonzero(cores)}",
        "cores on nodes without a reading": f"{cores[~before.fresh].sum():.0f}",
        "racks with the most cores": ", ".join(f"{r}: {by_rack[r]:.0f}" for r in busiest),
        f"mean slot of the load, from 1 to {slots.max():g} upward": (
            f"{np.average(slots, weights=cores):.1f}"
        ),
        "mean inlet where the load went": (
            f"{np.average(before.inlet_celsius, weights=cores):.1f} °C"
        ),
        f"predicted hottest inlet, from {hottest:.2f} °C": (
            f"{after.inlet_celsius[after.guarded].max():.2f} °C"
        ),
        "predicted added server power": f"{(after.power_watts - before.power_watts).sum():.0f} W",
    }
