"""`coldaisle train` and then `coldaisle place`: filling an idle hall to half its CPUs."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from coldaisle_lab.bench.support.commands import place, train, train_on
from coldaisle_lab.bench.support.fill import POD_CORES, pod_count, share_row
from coldaisle_lab.bench.support.row import Row, at_least, at_most, need
from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import (
    Air,
    Hall,
    Shape,
    even_spread,
    generate_hall,
    load_hall,
    outcome,
    share,
    simulate_history,
)
from coldaisle_models.support.arrays import Floats

_GENERATED = {
    "2 rows of 5 racks": Shape(),
    "3 uneven rows": Shape(racks=(3, 6, 4)),
    "one row of 12-slot racks": Shape(racks=(8,), slots=12),
    "heat at the floor": Shape(heat_at_floor=True),
    "heat that travels far": Shape(reach_racks=5, draught=1.5),
    "two generations": Shape(two_generations=True),
}
_FIRST_SEED = 7001
_GENERATED_TARGET = 0.9
_SHARED_TARGETS = {"reference": 0.94, "mixed": 0.94, "tall": 0.9, "bladecenter": 0.65}
_BRIEF_HOURS = 7
_BRIEF_TARGET = 0.8

_HARD = {
    "heat at the floor": (Shape(heat_at_floor=True), False),
    "heat that reaches 8 racks": (Shape(reach_racks=8), False),
    "loads that move together": (Shape(), True),
}
_HARD_SEEDS = (9101, 9102, 9103)
"""Nothing was tuned on these. One hall's share is partly luck, so the target is for their mean."""
_HARD_TARGET = 0.88


def run(shared: Path) -> Iterator[Row]:
    with TemporaryDirectory(prefix="coldaisle-bench-") as scratch:
        model = Path(scratch, "model")
        for seed, (name, shape) in enumerate(_GENERATED.items(), _FIRST_SEED):
            hall = generate_hall(seed, shape)
            train_on(simulate_history(hall, seed=seed), model)
            yield _place_row(f"generated, {name}", hall, model, _GENERATED_TARGET)
        for name, (shape, together) in _HARD.items():
            yield _hard(name, shape, model, together=together)
        for name, target in _SHARED_TARGETS.items():
            folder = need(shared / "halls" / name)
            trained = train(folder / "telemetry.csv.gz", folder / "topology.csv", model)
            yield _place_row(name, load_hall(folder), model, target)
            if name == "reference":
                yield at_most("reference: time to train", trained.seconds, 60, "{:.0f} s")
                peak = trained.peak_mebibytes
                yield at_most("reference: peak memory to train", peak, 1024, "{:.0f} MiB")
                yield _brief(folder, model)


def _hard(name: str, shape: Shape, model: Path, *, together: bool) -> Row:
    shares = []
    for seed in _HARD_SEEDS:
        hall = generate_hall(seed, shape)
        train_on(simulate_history(hall, seed=seed, together=together), model)
        shares.append(share(hall, _fill(hall, model)))
    each = "each hall: " + ", ".join(f"{value:.3f}" for value in shares)
    measure = f"generated, {name}: mean share"
    return at_least(measure, float(np.mean(shares)), _HARD_TARGET, "{:.3f}", each)


def _brief(folder: Path, model: Path) -> Row:
    telemetry, at = model.with_name("telemetry.csv"), pl.col("time")
    rows = pl.read_csv(folder / "telemetry.csv.gz")
    rows.filter(at < at.min() + _BRIEF_HOURS * 3600).write_csv(telemetry)
    train(telemetry, folder / "topology.csv", model)
    name = f"{folder.name}, first {_BRIEF_HOURS} hours"
    return _place_row(name, load_hall(folder), model, _BRIEF_TARGET)


def _place_row(name: str, hall: Hall, model: Path, target: float) -> Row:
    placed, even = _fill(hall, model), even_spread(hall)
    row = share_row(f"{name}: share of the optimum", hall, placed, even, target)
    ours, stock = outcome(hall, placed), outcome(hall, even)
    kelvin = ours.hottest_rise_kelvin - stock.hottest_rise_kelvin
    cooling = ours.cooling_watts / stock.cooling_watts - 1
    return replace(row, beside=f"{row.beside}; hottest {kelvin:+.2f} K, cooling {cooling:+.1%}")


def _fill(hall: Hall, model: Path) -> Floats:
    """Each node's utilisation after `place`."""
    count = pod_count(hall)
    pods = "pod,cpu\n" + "".join(f"p{number},{POD_CORES}\n" for number in range(count))
    on_node = Counter(place(model, Air(hall), time.time(), pods))
    placed = np.array([on_node[node] for node in hall.nodes])
    if placed.sum() != count:
        raise LabError(f"{hall.name}: only {placed.sum()} of {count} pods were placed")
    return placed * POD_CORES / hall.cpus
