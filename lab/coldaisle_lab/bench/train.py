"""`coldaisle train` on a large zone. Run it on a quiet machine."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from coldaisle_lab.bench.commands import train_on
from coldaisle_lab.bench.large_halls import THOUSAND_NODES
from coldaisle_lab.bench.row import Row, at_most
from coldaisle_lab.halls import generate_hall, simulate_history


def run(shared: Path) -> Iterator[Row]:
    hall = generate_hall(shape=THOUSAND_NODES)
    with TemporaryDirectory(prefix="coldaisle-bench-") as scratch:
        trained = train_on(simulate_history(hall), Path(scratch, "model"))
    name = f"{len(hall.nodes):,} nodes, 72 h by the minute"
    yield at_most(f"{name}: time to train", trained.seconds, 600, "{:.0f} s")
    yield at_most(f"{name}: peak memory", trained.peak_mebibytes, 4096, "{:.0f} MiB")
