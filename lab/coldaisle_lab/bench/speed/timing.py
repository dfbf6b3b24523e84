"""Every feature's time through the interface that users call, and how it grows with the zone."""

import asyncio
import os
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from coldaisle_cluster.resources import CoolingZone
from coldaisle_lab.bench.support.commands import Finished, coldaisle, measured
from coldaisle_lab.bench.support.large_halls import TrainedZone, restore_cluster
from coldaisle_lab.bench.support.meters import cpu_seconds
from coldaisle_lab.bench.support.row import Row, at_most, need_control_plane
from coldaisle_lab.cluster.chart import apply
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.cluster.lifelike import Workload
from coldaisle_lab.cluster.monitoring.bmcs import SUPPLY_METRIC, Bmcs
from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import Air, Hall, Shape, generate_hall, simulate_history, write_telemetry
from coldaisle_lab.halls.files import write_topology
from coldaisle_models.files.model_dir import read_model_dir
from coldaisle_models.hall.history import History

SHAPES = {
    60: Shape(racks=(5, 5), slots=6, two_generations=True),
    500: Shape(racks=(5,) * 5, slots=20, two_generations=True),
    2000: Shape(racks=(10,) * 10, slots=20, two_generations=True),
}
"""By number of nodes. Start-up hides much at the smallest, so the middle one shows the curve."""

_SEED = 9173
_HOURS = 12
_PODS_PER_NODE = 10
_NODES_PER_MOVE = 10
_PLUGIN_SECONDS = 2.0
_PATIENCE_SECONDS = 600.0
_PLUGIN = "kubectl coldaisle"
_ANSWERED = (0, 3)
"""The plugin's exit codes for a whole answer, be it good or bad news."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float

    @classmethod
    def of(cls, finished: Finished) -> "Cost":
        return cls(finished.seconds, finished.cpu_seconds)

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} CPU)"


Costs = dict[str, Cost]
"""By feature."""


def run(_: Path) -> Iterator[Row]:
    need_control_plane()
    costs = {}
    for nodes, shape in SHAPES.items():
        costs[nodes] = asyncio.run(measure(shape))
        yield from (
            Row(f"{name}: {nodes:,} nodes", str(each)) for name, each in costs[nodes].items()
        )
    yield from rows(costs)


def rows(costs: Mapping[int, Costs]) -> Iterator[Row]:
    """The targets. `costs` is by number of nodes, smallest first."""
    small, *_, large = costs
    for feature, least in costs[small].items():
        if feature.startswith(_PLUGIN):
            yield at_most(f"{feature}: {small} nodes", least.seconds, _PLUGIN_SECONDS, "{:.1f} s")
        yield at_most(
            f"{feature}: CPU, {large:,} over {small} nodes",
            costs[large][feature].cpu_seconds / least.cpu_seconds,
            large / small,
            "{:.1f}",
        )


async def measure(shape: Shape) -> Costs:
    hall = generate_hall(_SEED, shape)
    history = simulate_history(hall, _HOURS, _SEED)
    async with open_control_plane() as plane, open_lab(plane) as lab:
        folder = lab.workspace.folder
        costs = await asyncio.to_thread(from_files, hall, history, folder)
        (bundle,) = read_model_dir(folder / "model")
        costs |= await in_the_cluster(lab, TrainedZone(hall, bundle))
        return costs | await from_prometheus(lab, hall, history)


def from_files(hall: Hall, history: History, folder: Path) -> Costs:
    """Leaves the topology and the trained model in the folder."""
    topology, telemetry, gaps, state, pods = (
        folder / f"{name}.csv" for name in ("topology", "telemetry", "gaps", "state", "pods")
    )
    write_topology(hall, topology)
    write_telemetry(history, telemetry)
    write_telemetry(_with_second_half_unread(history), gaps)
    names = hall.nodes * _PODS_PER_NODE
    cores = np.random.default_rng(_SEED).choice([0.5, 1, 2, 4, 8], len(names))
    lines = (f"p{number},{cores[number]},{node}\n" for number, node in enumerate(names))
    pods.write_text("pod,cpu,node\n" + "".join(lines))
    air = Air(hall, cores.reshape(_PODS_PER_NODE, -1).sum(axis=0) / hall.cpus)
    latest = {field: values[None] for field, values in air.measure().items()}
    write_telemetry(replace(history, times=history.times[-1:], columns=latest), state)

    model, moves = folder / "model", f"--moves={len(hall.nodes) // _NODES_PER_MOVE}"
    commands: dict[str, tuple[str | Path, ...]] = {
        "start-up": ("--help",),
        "assess": ("assess", telemetry, "--topology", topology),
        "train": ("train", telemetry, "--topology", topology, "--out", model),
        "predict": ("predict", gaps, "--model", model),
        "place --moves": ("place", "--model", model, "--state", state, "--pods", pods, moves),
    }
    return {feature: Cost.of(coldaisle(*words)) for feature, words in commands.items()}


def _with_second_half_unread(history: History) -> History:
    columns = dict(history.columns)
    for field in ("inlet_celsius", "power_watts"):
        columns[field] = columns[field].copy()
        columns[field][len(history.times) // 2 :] = np.nan
    return replace(history, columns=columns)


async def from_prometheus(lab: Lab, hall: Hall, history: History) -> Costs:
    prometheus = await lab.start_prometheus()
    await prometheus.backfill(Bmcs(Air(hall), dict).past(history))
    folder = lab.workspace.folder
    source = (
        f"--prometheus={prometheus.url}",
        f"--query=supply_celsius={SUPPLY_METRIC}",
        f"--since={_HOURS + 1}h",
        f"--topology={folder / 'topology.csv'}",
    )
    commands = {
        "assess --prometheus": ("assess", *source),
        "export": ("export", *source, f"--out={folder / 'exported.csv'}"),
    }
    costs = {
        feature: Cost.of(await asyncio.to_thread(coldaisle, *words))
        for feature, words in commands.items()
    }
    loads = pl.read_csv(folder / "exported.csv")["cpu_utilization"]
    if loads.null_count() > len(loads) / 10:
        raise LabError("the export lacks the nodes' load, so its time would mean nothing")
    return costs


async def in_the_cluster(lab: Lab, zone: TrainedZone) -> Costs:
    workloads = await restore_cluster(lab, [zone], _PODS_PER_NODE)
    # The doctor examines a release, though here no pod of it runs.
    for item in lab.chart.of_kind("Deployment", "ConfigMap"):
        await apply(lab.api, item)
    await lab.write_telemetry(_settled_air(zone.hall, workloads).readings(time.time()))

    pod, renamed = workloads[-1], lab.workspace.folder / "renamed.csv"
    moved = tuple(
        each.model_copy(update={"row": f"new-{each.row}"}) for each in zone.hall.locations
    )
    write_topology(replace(zone.hall, locations=moved), renamed)
    commands = {
        "start-up": ("--help",),
        "map": ("map",),
        "explain POD": ("explain", f"pod/{pod.pod_names[0]}", "-n", pod.namespace, "--now"),
        "explain NODE": ("explain", f"node/{zone.hall.nodes[0]}"),
        "doctor": ("doctor",),
        "topology export": ("topology", "export"),
    }
    costs = {f"{_PLUGIN} {name}": await _plugin(lab, *words) for name, words in commands.items()}
    costs["operator: start to first plan"] = await _first_plan(lab, zone.bundle.manifest.zone)
    # Last, as the model does not hold for nodes that have moved.
    costs[f"{_PLUGIN} topology import"] = await _plugin(lab, "topology", "import", str(renamed))
    return costs


def _settled_air(hall: Hall, workloads: list[Workload]) -> Air:
    """With each pod using what it requests."""
    cores = dict.fromkeys(hall.nodes, 0.0)
    for workload in workloads:
        for node in workload.nodes:
            cores[node] += workload.cores
    return Air(hall, np.array(list(cores.values())) / hall.cpus)


async def _plugin(lab: Lab, *words: str) -> Cost:
    environment = (
        f"PATH={Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        f"KUBECONFIG={lab.plane.kubeconfig}",
    )
    command = ("env", *environment, str(lab.plane.programs / "kubectl"), "coldaisle", *words)
    name = f"{_PLUGIN} {words[0]}"
    return Cost.of(await asyncio.to_thread(measured, name, *command, statuses=_ANSWERED))


async def _first_plan(lab: Lab, zone: str) -> Cost:
    async def has_plan() -> bool:
        status = CoolingZone.model_validate(await lab.api.get(CoolingZone.path(zone))).status
        return bool(status.rebalancing and status.rebalancing.plan)

    lab.ready_seconds = _PATIENCE_SECONDS
    # No plan is made while nothing would place the pods that it moves.
    others = await asyncio.gather(lab.start_extender(), lab.start_scheduler())
    started_at = time.monotonic()
    operator = await lab.start_operator()
    await lab.wait_for(has_plan, "a rebalancing plan", _PATIENCE_SECONDS)
    cost = Cost(time.monotonic() - started_at, cpu_seconds(operator))
    await asyncio.gather(*(each.process.stop() for each in (operator, *others)))
    return cost
