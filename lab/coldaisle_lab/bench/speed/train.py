"""How training grows with a zone: through `coldaisle train`, and through the operator's job."""

import pickle
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from coldaisle_cluster.resources import TrainingInputs
from coldaisle_lab.bench.support.commands import Finished, measured, train_on
from coldaisle_lab.bench.support.row import Row, at_most
from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.files.model_dir import read_model_dir
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import USAGE_FIELDS, Reading
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.training.online import Kept
from coldaisle_operator.settings import Settings
from coldaisle_operator.telemetry.history_store import HistoryStore
from coldaisle_operator.telemetry.settings import TelemetrySettings
from coldaisle_operator.training.job import Job
from coldaisle_operator.training.model_status import Outcome

_SMALL = Shape(racks=(5,) * 3, slots=20)
_TEN_TIMES = Shape(racks=(15,) * 10, slots=20)
_LARGEST = Shape(racks=(25,) * 10, slots=20)
_GROWTH_HOURS = 12
_MOST_GROWTH = 12

_MOST_MEBIBYTES = 3072
"""The operator's limit is 4 GiB, and the operator itself may take one."""
_STEPS_PER_WRITE = 3
"""The collector writes about every third minute."""

_RUN_JOB = """
import asyncio, pathlib, pickle, sys
from coldaisle_operator.training.job import run_job
result = asyncio.run(run_job(pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())))
print(result.outcome, result.message)
"""


def run(shared: Path) -> Iterator[Row]:
    with TemporaryDirectory(prefix="coldaisle-bench-") as scratch:
        yield from growth(Path(scratch, "model"))
        yield from largest_zone(Path(scratch, "model"))


def growth(model: Path) -> Iterator[Row]:
    small, large = (
        train_on(simulate_history(generate_hall(shape=shape), _GROWTH_HOURS), model)
        for shape in (_SMALL, _TEN_TIMES)
    )
    measure = f"3,000 nodes against 300, {_GROWTH_HOURS} h: CPU time"
    each = (f"{run.cpu_seconds:.0f} s and {run.peak_mebibytes:.0f} MiB" for run in (large, small))
    ratio = large.cpu_seconds / small.cpu_seconds
    yield at_most(measure, ratio, _MOST_GROWTH, "{:.1f} times", " against ".join(each))


def largest_zone(model: Path) -> Iterator[Row]:
    history = simulate_history(generate_hall(shape=_LARGEST))
    name = f"{len(history.locations):,} nodes, 72 h"
    yield from _rows(f"{name}, coldaisle train", train_on(history, model))
    (bundle,) = read_model_dir(model)
    yield Row(f"{name}: bundle", f"{len(bundle.to_archive()) / 2**20:.1f} MiB")
    started = time.process_time()
    ZonePhysics(bundle.manifest.locations, ZoneModel(bundle))
    yield Row(f"{name}: CPU time to load", f"{time.process_time() - started:.1f} s")
    yield from _rows(f"{name}, the operator's job", _scheduled_run(history, bundle, model.parent))


def _rows(name: str, run: Finished) -> Iterator[Row]:
    limit_seconds = Settings().training.train_timeout_seconds
    yield at_most(f"{name}: CPU time", run.cpu_seconds, limit_seconds, "{:.0f} s")
    yield at_most(f"{name}: peak memory", run.peak_mebibytes, _MOST_MEBIBYTES, "{:.0f} MiB")


def _scheduled_run(history: History, earlier: Bundle, folder: Path) -> Finished:
    """The costliest kind of run: it is also judged against the model in use."""
    settings, now = (
        Settings(telemetry=TelemetrySettings(history_dir=folder)),
        float(history.times[-1]),
    )
    _store(history, HistoryStore(folder, settings.telemetry.history_seconds))
    until = now - settings.training.train_interval_seconds
    manifest = earlier.manifest.model_copy(update={"trained_until": until})
    current, inputs = replace(earlier, manifest=manifest), TrainingInputs(topology_fingerprint="")
    job = Job(settings, manifest.locations, inputs, Kept(current), (), now)
    (folder / "job").write_bytes(pickle.dumps(job))
    finished = measured("the training job", sys.executable, "-c", _RUN_JOB, folder / "job")
    if not finished.stdout.startswith(Outcome.PUBLISHED):
        raise LabError(f"the training job published nothing: {finished.stdout}")
    return finished


def _store(history: History, store: HistoryStore) -> None:
    """With every kind of utilisation, as each takes memory."""
    random = np.random.default_rng(0)
    nodes = [location.node for location in history.locations]
    store.prepare()
    for step in range(0, len(history.times), _STEPS_PER_WRITE):
        columns = {field: random.random(len(nodes)).round(2) for field in USAGE_FIELDS}
        columns |= {field: values[step] for field, values in history.columns.items()}
        now, rows = history.times[step], np.column_stack(list(columns.values())).tolist()
        readings = (Reading(now, **dict(zip(columns, row, strict=True))) for row in rows)
        store.add(zip(nodes, readings, strict=True), now)
