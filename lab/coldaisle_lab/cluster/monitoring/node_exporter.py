"""A real node_exporter on this machine, read through Prometheus and checked against the kernel."""

import asyncio
import shutil
import time
from pathlib import Path

import numpy as np

from coldaisle_lab.cluster.monitoring.prometheus import PrometheusServer
from coldaisle_lab.cluster.processes.workspace import LOOPBACK, Workspace
from coldaisle_operator.sources.latest import LatestReader
from coldaisle_operator.sources.matching.names import Machine
from coldaisle_operator.sources.queries.source import Source

_SCRAPES = 3
_COLLECTORS = ("cpu", "meminfo", "hwmon", "diskstats", "netdev", "uname")
_INLET_CELSIUS, _POWER_WATTS = 23.0, 312.0
# Few machines have these sensors, so the exporter is shown files as their drivers would write them.
_HWMON: dict[str, dict[str, str | float]] = {
    "LNXSYBUS:00/ACPI000D:00": {"name": "power_meter", "power1_average": _POWER_WATTS * 1e6},
    "platform/board.0": {
        "name": "board",
        "temp1_label": "Ambient",
        "temp1_input": 41_000,
        "temp2_label": "Inlet Temp",
        "temp2_input": _INLET_CELSIUS * 1e3,
    },
    "pci0000:00/0000:03:00.0": {
        "name": "card",
        "temp1_label": "Inlet Temp",
        "temp1_input": 20_000,
        "power1_average": 45e6,
    },
}


def find_program() -> str | None:
    return shutil.which("prometheus-node-exporter") or shutil.which("node_exporter")


async def read_beside_truth(
    program: str, programs: Path, workspace: Workspace
) -> dict[str, tuple[float | None, float]]:
    """By field: what Coldaisle reads, and what is so."""
    address = f"{LOOPBACK}:{workspace.free_port()}"
    flags = [f"--web.listen-address={address}", f"--path.sysfs={_write_sysfs(workspace.folder)}"]
    flags += ["--collector.disable-defaults", *(f"--collector.{name}" for name in _COLLECTORS)]
    workspace.start("node_exporter", [program, *flags])
    await workspace.wait_until_ok(f"http://{address}/metrics")
    prometheus = PrometheusServer(programs, workspace, other_targets=[address])
    trace = [_kernel()]

    async def scraped_at() -> list[float]:
        trace.append(_kernel())
        found = await prometheus.query("node_memory_MemTotal_bytes[2m]")
        times = [at for series in found for at, _ in series["values"]]
        return times if len(times) >= _SCRAPES else []

    async with prometheus.running():
        times = np.array(await workspace.wait_for(scraped_at, "scrapes of node_exporter"))
        trace.append(_kernel())
        reader, machine = LatestReader(Source(prometheus.url)), Machine("here", aliases=(LOOPBACK,))
        # As of those scrapes, whichever come meanwhile.
        found, _ = await asyncio.to_thread(reader.read, [machine], times[-1] + 0.01)
        samples = found.get("here", {})

    clock, busy, total, memory = np.array(trace).T
    busy_rate, total_rate = (
        np.polyfit(times - times[0], np.interp(times, clock, ticks), 1)[0]
        for ticks in (busy, total)
    )
    truth = {
        "inlet_celsius": _INLET_CELSIUS,
        "power_watts": _POWER_WATTS,
        "cpu_utilization": busy_rate / total_rate,
        "memory_utilization": np.interp(times[-1], clock, memory),
    }
    return {f: (samples[f].value if f in samples else None, float(t)) for f, t in truth.items()}


def _kernel() -> tuple[float, int, int, float]:
    """The time, the CPUs' busy and total ticks, and the share of memory in use."""
    ticks = list(map(int, Path("/proc/stat").read_text().split()[1:9]))
    memory = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    used = 1 - int(memory["MemAvailable:"]) / int(memory["MemTotal:"])
    return time.time(), sum(ticks) - ticks[3] - ticks[4], sum(ticks), used


def _write_sysfs(folder: Path) -> Path:
    root = folder / "sys"
    for number, (device, files) in enumerate(_HWMON.items()):
        chip, target = root / "class" / "hwmon" / f"hwmon{number}", root / "devices" / device
        chip.mkdir(parents=True)
        target.mkdir(parents=True)
        (chip / "device").symlink_to(target)
        for name, value in files.items():
            (chip / name).write_text(f"{value if isinstance(value, str) else round(value)}\n")
    return root
