"""The real `coldaisle` command as a subprocess, measured."""

import csv
import subprocess
import sys
import time
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from coldaisle_lab.cluster.processes.components import COLDAISLE_COMMAND
from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import Air, write_telemetry
from coldaisle_models.hall.history import History

# Linux starts a child's peak memory at its parent's, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
sys.exit(status)
"""
_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class Finished(NamedTuple):
    stdout: str
    seconds: float
    cpu_seconds: float
    peak_mebibytes: float
    """Of the largest process, if the command starts others."""


def coldaisle(*args: str | Path) -> Finished:
    return measured(f"coldaisle {args[0]}", *COLDAISLE_COMMAND, *args)


def measured(name: str, *command: str | Path, statuses: Container[int] = (0,)) -> Finished:
    started = time.monotonic()
    wrapped = [sys.executable, "-S", "-c", _MEASURE, *command]
    process = subprocess.run(wrapped, capture_output=True, text=True)
    seconds = time.monotonic() - started
    messages, _, used = process.stderr.rstrip().rpartition("\n")
    if process.returncode not in statuses:
        raise LabError(f"{name} ended with status {process.returncode}:\n{messages}")
    cpu_seconds, peak = map(float, used.split())
    return Finished(process.stdout, seconds, cpu_seconds, peak * _RSS_UNIT_BYTES / 2**20)


def train(telemetry: Path, topology: Path, model: Path) -> Finished:
    return coldaisle("train", telemetry, "--topology", topology, "--out", model)


def train_on(history: History, model: Path) -> Finished:
    """The input files are written beside the model's folder."""
    telemetry, topology = model.with_name("telemetry.csv"), model.with_name("topology.csv")
    write_telemetry(history, telemetry)
    locations = [location.model_dump(exclude_none=True) for location in history.locations]
    pl.DataFrame(locations, infer_schema_length=None).write_csv(topology)
    return train(telemetry, topology, model)


def place(model: Path, air: Air, now: float, pods_csv: str, *options: str) -> list[str]:
    """Each pod's node, from one round of readings. The input files go beside the model's folder."""
    state, pods = model.with_name("state.csv"), model.with_name("pods.csv")
    readings = {field: values[None] for field, values in air.measure().items()}
    write_telemetry(History(air.hall.locations, np.array([now]), 60, readings), state)
    pods.write_text(pods_csv)
    printed = coldaisle(
        "place", "--model", model, "--state", state, "--pods", pods, *options
    ).stdout
    return [row["node"] for row in csv.DictReader(printed.splitlines())]
