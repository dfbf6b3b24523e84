"""Moving pods that the stock scheduler spread evenly: at once from files, and batch by batch."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from coldaisle_cluster.resources.rebalancing import Phase
from coldaisle_lab.bench.support.commands import place, train, train_on
from coldaisle_lab.bench.support.fill import POD_CORES, pod_count
from coldaisle_lab.bench.support.row import Row, at_least, at_most, need
from coldaisle_lab.churn.rebalanced import SteadyHall
from coldaisle_lab.churn.simulation import START
from coldaisle_lab.churn.workload import DAY_SECONDS
from coldaisle_lab.halls import (
    Air,
    Hall,
    even_spread,
    generate_hall,
    load_hall,
    share,
    simulate_history,
)
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.files.model_dir import read_model_dir
from coldaisle_models.support.arrays import Floats

_SEED = 7101
_SHARE_TARGET = 0.68


def run(shared: Path) -> Iterator[Row]:
    with TemporaryDirectory(prefix="coldaisle-bench-") as scratch:
        model = Path(scratch, "model")
        hall = generate_hall(_SEED)
        train_on(simulate_history(hall, seed=_SEED), model)
        moves, utilization = _move_a_fifth(hall, model)
        figure = f"{share(hall, utilization):.3f}"
        yield Row("generated: share after moving a fifth", figure, beside=f"{moves} moves")
        yield from _steady_days("generated", hall, model)

        hall = _train(need(shared / "halls" / "reference"), model)
        moves, utilization = _move_a_fifth(hall, model)
        measure = "reference: share after moving a fifth"
        yield at_least(measure, share(hall, utilization), _SHARE_TARGET, "{:.3f}", f"{moves} moves")
        yield from _steady_days("reference", hall, model)

        hall = _train(need(shared / "halls" / "contained"), model)
        yield at_most("contained: moves", _move_a_fifth(hall, model)[0], 0, "{:d}")


def _train(folder: Path, model: Path) -> Hall:
    train(folder / "telemetry.csv.gz", folder / "topology.csv", model)
    return load_hall(folder)


def _move_a_fifth(hall: Hall, model: Path) -> tuple[int, Floats]:
    """How many pods `coldaisle place` moves, and the utilisation that it leaves."""
    before = [hall.nodes[number % len(hall.nodes)] for number in range(pod_count(hall))]
    rows = (f"p{number},{POD_CORES},{node}\n" for number, node in enumerate(before))
    pods, fifth = "pod,cpu,node\n" + "".join(rows), str(len(before) // 5)
    after = place(model, Air(hall, even_spread(hall)), START, pods, "--moves", fifth)
    moves = sum(was != now for was, now in zip(before, after, strict=True))
    return moves, np.array([after.count(node) for node in hall.nodes]) * POD_CORES / hall.cpus


def _steady_days(name: str, hall: Hall, model: Path) -> Iterator[Row]:
    """The first day is for settling. In the third, no node rests from a move any more."""
    (bundle,) = read_model_dir(model)
    steady = SteadyHall(hall, ZoneModel(bundle), POD_CORES)
    moved = list(steady.run(3 * DAY_SECONDS))
    hours = max((each.seconds for each in moved), default=0) / 3600
    as_expected = sum(move.destination == move.landed_on for _, move in moved)
    back = sum(move.phase == Phase.LANDED_BACK for _, move in moved)
    # With a target, a rebalancer that never moves anything does not pass for a settled one.
    yield at_least(
        f"{name}: share once the operator has settled",
        share(hall, steady.air.utilization),
        _SHARE_TARGET,
        "{:.3f}",
        f"{len(moved)} moves in {hours:.1f} h: {as_expected} to the node expected, "
        f"{back} to none better",
    )
    late = sum(each.seconds > DAY_SECONDS for each in moved)
    yield at_most(f"{name}: moves in the two steady days after that", late, 0, "{:d}")
    twice = sum(count > 1 for count in Counter(move.pod for _, move in moved).values())
    yield at_most(f"{name}: pods moved twice", twice, 0, "{:d}")
