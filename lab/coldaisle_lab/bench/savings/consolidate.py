"""`coldaisle place --consolidate` on an idle hall, from a random choice (0) to the optimum (1)."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from coldaisle_lab.bench.support.commands import place, train, train_on
from coldaisle_lab.bench.support.fill import POD_CORES, pod_count
from coldaisle_lab.bench.support.row import Row, at_least, need
from coldaisle_lab.errors import LabError
from coldaisle_lab.halls import Air, Hall, Shape, generate_hall, load_hall, simulate_history
from coldaisle_lab.week.optimum import facility_watts, least_watts, random_watts
from coldaisle_models.policy.zone import ZonePolicy

_LOAD = 0.35
_TARGET = 0.9
_GENERATED = {
    "3 uneven rows": Shape(racks=(3, 6, 4)),
    "heat at the floor": Shape(heat_at_floor=True),
    "two generations": Shape(two_generations=True),
}
_FIRST_SEED = 7301


def run(shared: Path) -> Iterator[Row]:
    with TemporaryDirectory(prefix="coldaisle-bench-") as scratch:
        model = Path(scratch, "model")
        for seed, (name, shape) in enumerate(_GENERATED.items(), _FIRST_SEED):
            hall = generate_hall(seed, shape)
            train_on(simulate_history(hall, seed=seed), model)
            yield _row(f"generated, {name}", hall, model)
        for name in ("reference", "mixed"):
            folder = need(shared / "halls" / name)
            train(folder / "telemetry.csv.gz", folder / "topology.csv", model)
            yield _row(name, load_hall(folder), model)


def _row(name: str, hall: Hall, model: Path) -> Row:
    count = pod_count(hall, _LOAD)
    pods = "pod,cpu\n" + "".join(f"p{number},{POD_CORES}\n" for number in range(count))
    on_node = Counter(place(model, Air(hall), time.time(), pods, "--consolidate"))
    cores = POD_CORES * np.array([on_node[node] for node in hall.nodes])
    if cores.sum() != count * POD_CORES:
        raise LabError(f"{name}: not all pods were placed")
    cpus = hall.cpus[0]
    most = ZonePolicy().utilization_ceiling * cpus // POD_CORES * POD_CORES / cpus
    ours, random = facility_watts(hall, cores / hall.cpus), random_watts(hall, cores.sum(), most)
    found, bound = least_watts(hall, cores.sum(), most)
    beside = (
        f"{(random - ours) / (random - bound):.3f} of the solver's bound; "
        f"{np.count_nonzero(cores)} nodes on, {1 - ours / random:.1%} under a random choice"
    )
    share = (random - ours) / (random - found)
    return at_least(f"{name}: share of the optimum", share, _TARGET, "{:.3f}", beside)
