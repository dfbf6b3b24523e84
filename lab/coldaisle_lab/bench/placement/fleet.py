"""A mixed fleet with no query written, the commands on its history, and a real node_exporter."""

import asyncio
import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from coldaisle_lab.bench.support.commands import coldaisle
from coldaisle_lab.bench.support.fill import POD_CORES, pod_count
from coldaisle_lab.bench.support.row import (
    Row,
    UnavailableError,
    at_least,
    at_most,
    need,
    need_control_plane,
)
from coldaisle_lab.bench.support.shared_halls import load_with_history
from coldaisle_lab.cluster import objects, steps
from coldaisle_lab.cluster.lab import Lab, open_control_plane, open_lab
from coldaisle_lab.cluster.monitoring import node_exporter
from coldaisle_lab.cluster.monitoring.bmcs import Bmcs
from coldaisle_lab.cluster.monitoring.fleet import MixedFleet, mixed_fleet
from coldaisle_lab.cluster.processes.programs import install_programs
from coldaisle_lab.cluster.processes.workspace import open_workspace
from coldaisle_lab.halls import Air, Hall, share
from coldaisle_models.hall.history import History

_TOLERANCES = {
    "inlet_celsius": 0.0,
    "power_watts": 0.0,
    "cpu_utilization": 0.05,
    "memory_utilization": 0.02,
}


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    folder = need(shared / "halls" / "reference")
    hall, history = load_with_history(folder)
    yield from asyncio.run(_halls(hall, history, folder / "topology.csv"))
    if not (program := node_exporter.find_program()):
        raise UnavailableError("there is no prometheus-node-exporter or node_exporter on PATH")
    yield from asyncio.run(_node_exporter(program))


async def _halls(hall: Hall, history: History, topology: Path) -> list[Row]:
    async with open_control_plane() as plane, open_lab(plane) as lab:
        clean = await _share(lab, hall, await steps.build_hall(lab, Air(hall), history))
    async with open_control_plane() as plane, open_lab(plane) as lab:
        fleet = mixed_fleet(hall)
        await lab.create(*fleet.nodes)
        bmcs = Bmcs(Air(hall), lab.kubelets.busy_cores, exporters=fleet.exporters)
        prometheus = await lab.start_prometheus()
        await prometheus.backfill(bmcs.past(history))
        await prometheus.export(bmcs.scrape)
        mixed = await _share(lab, hall, bmcs)
        commands = await asyncio.to_thread(
            _commands, prometheus.url, fleet, topology, lab.workspace.folder
        )
    measure = f"mixed vendors, {len(fleet.dead)} dead BMCs, 2% bad values: share lost"
    beside = f"clean {clean:.3f}, mixed {mixed:.3f}"
    return [at_most(measure, clean - mixed, 0.05, "{:.3f}", beside), *commands]


async def _share(lab: Lab, hall: Hall, bmcs: Bmcs) -> float:
    """NaN unless every pod is bound."""
    pods = [objects.pod(f"p{number}", POD_CORES) for number in range(pod_count(hall))]
    async with steps.coldaisle_scheduler(lab, await steps.learn(lab, hall.locations)):
        with bmcs.held():
            await steps.offer(lab, pods)
    placed = steps.bound_load(lab, hall.locations)
    return share(hall, placed) if len(lab.bindings()) == len(pods) else math.nan


def _commands(url: str, fleet: MixedFleet, topology: Path, folder: Path) -> list[Row]:
    names, file = folder / "names.csv", folder / "exported.csv.gz"
    names.write_text("node,bmc\n" + "".join(f"{n},{a}\n" for n, a in fleet.bmc_addresses.items()))
    # Both runs must end at the same step, so they end in the past.
    until = (datetime.now(UTC) - timedelta(minutes=5)).isoformat()
    source = ("--prometheus", url, "--since=7d", f"--until={until}", f"--names={names}")
    exported = coldaisle("export", *source, "--topology", topology, "--out", file)
    (direct,), (from_file,) = (
        json.loads(coldaisle("assess", *given, "--topology", topology, "--json").stdout)["zones"]
        for given in (source, [file])
    )
    figures = (
        f"headroom {direct['supply_headroom_kelvin']} K, gain {direct['placement_gain_kelvin']} K"
    )
    same = sum(from_file[key] == value for key, value in direct.items())
    return [
        at_least("export, then assess: findings equal to direct", same, len(direct), "{}", figures),
        Row("export: time for 60 nodes and 72 hours", f"{exported.seconds:.0f} s"),
    ]


async def _node_exporter(program: str) -> list[Row]:
    programs = await install_programs()
    with open_workspace() as workspace:
        found = await node_exporter.read_beside_truth(program, programs, workspace)
    return [
        at_most(
            f"real node_exporter: error of {field}",
            math.nan if read is None else abs(read - truth),
            _TOLERANCES[field],
            "{:.3f}",
            f"true {truth:.3f}",
        )
        for field, (read, truth) in found.items()
    ]
