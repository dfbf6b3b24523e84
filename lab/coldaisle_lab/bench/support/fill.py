"""The load that the placement benchmarks offer, and how they report a share."""

from coldaisle_lab.bench.support.row import Row, at_least
from coldaisle_lab.halls import Hall, coolest_inlet_first, share
from coldaisle_models.support.arrays import Floats

POD_CORES = 2


def pod_count(hall: Hall, load: float = 0.5) -> int:
    return round(load * hall.cpus.sum() / POD_CORES)


def share_row(measure: str, hall: Hall, placed: Floats, stock: Floats, target: float) -> Row:
    coolest = coolest_inlet_first(hall, [POD_CORES] * pod_count(hall))
    beside = (
        f"stock {share(hall, stock):z.2f}, coolest first {share(hall, coolest):z.2f}, optimum 1"
    )
    return at_least(measure, share(hall, placed), target, "{:.3f}", beside)
