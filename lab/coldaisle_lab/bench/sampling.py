"""What it gains and costs to offer the extender only kube-scheduler's default sample of nodes."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from coldaisle_lab.bench.large_halls import trained_zones
from coldaisle_lab.bench.row import Row, need_control_plane
from coldaisle_lab.bench.throughput import OURS, STOCK, race
from coldaisle_lab.halls import share
from coldaisle_models.policy.zone import ZonePolicy

_ADAPTIVE = 0
"""kube-scheduler's default, which is 42% of 1,000 nodes."""


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    (zone,) = trained_zones(1)
    for name, percentage in (("the default sample", _ADAPTIVE), ("a sample of 10%", 10)):
        found = asyncio.run(race(zone, with_rivals=False, percentageOfNodesToScore=percentage))
        ratio, beside = found.over(OURS, STOCK)
        yield Row(f"{name}: pods/s over stock's", f"{ratio:.2f}", beside=beside)
        yield Row(f"{name}: share of the optimum", f"{share(zone.hall, found.load):.3f}")
        over = (found.load > ZonePolicy().utilization_ceiling + 1e-9).sum()
        yield Row(f"{name}: nodes over the ceiling", f"{over}")
