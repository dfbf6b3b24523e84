"""Many random mixes of workloads, through the real scheduler with Coldaisle and without."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from coldaisle_lab.bench.support.large_halls import model_flag, trained_zones
from coldaisle_lab.bench.support.row import Row, at_most, need_control_plane
from coldaisle_lab.cluster.lab import open_control_plane, open_lab
from coldaisle_lab.differential.compare import Outcome, compare
from coldaisle_lab.differential.mix import draw_mix
from coldaisle_lab.halls import Shape

_SEEDS = range(1000, 1030)
_SHAPE = Shape(racks=(3, 3), slots=4, two_generations=True)


def run(shared: Path) -> Iterator[Row]:
    need_control_plane()
    outcomes = asyncio.run(_compare_all())
    counts = np.sum([each[:5] for each in outcomes.values()], axis=0)
    pods, pending, stock_pending, uneven, stock_uneven = counts.tolist()
    name = f"{len(outcomes)} mixes, {pods:,} pods"
    worse = {s: (o.pending, o.stock_pending) for s, o in outcomes.items() if o.is_worse}
    beside = f"pods Pending: {pending} against stock's {stock_pending}; by seed: {worse}"
    yield at_most(f"{name}: mixes with more Pending than stock", len(worse), 0, "{}", beside)
    broken = [f"seed {seed}: {what}" for seed, each in outcomes.items() for what in each.breaches]
    by_stock = sum(len(each.stock_breaches) for each in outcomes.values())
    beside = "; ".join([f"stock {by_stock}", *broken[:3]])
    yield at_most(f"{name}: rules broken beside free room", len(broken), 0, "{}", beside)
    # Stock has no ceiling, so in a nearly full hall it has room where Coldaisle has none.
    yield Row(f"{name}: workloads uneven across rooms", f"{uneven}", beside=f"stock {stock_uneven}")


async def _compare_all() -> dict[int, Outcome]:
    (zone,) = trained_zones(1, _SHAPE)
    outcomes = {}
    async with open_control_plane() as plane:
        for seed in _SEEDS:
            async with open_lab(plane) as lab:
                mix = draw_mix(seed, zone.hall.locations)
                outcomes[seed] = await compare(lab, mix, model_flag(lab, [zone]))
    return outcomes
