"""A zone's readings over time and its heat, reduced to a size that a page can show."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from coldaisle_models.assessment.findings import HeatedInlet, HeatTable, Inlet, Period
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import POSSIBLE
from coldaisle_models.hall.topology import Location, natural_key
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.support.groups import grouped

_MOST_PERIODS = 300
_MOST_GROUPS = 12


def period_seconds(history: History) -> float:
    """A whole number of steps, so that each period has as many readings as the next."""
    steps = np.ptp(history.times) / history.step_seconds + 1 if len(history.times) else 1
    return history.step_seconds * math.ceil(steps / _MOST_PERIODS)


def periods(frame: pl.DataFrame, history: History) -> list[Period]:
    """This reads the rows, so that the highest point is the reading that sets the headroom."""
    if "inlet_celsius" not in history.columns:
        return []

    def believed(field: str) -> pl.Expr:
        value = pl.col(field) if field in frame else pl.lit(None, pl.Float64)
        return pl.when(value.is_between(*POSSIBLE[field])).then(value).alias(field)

    seconds, inlet = period_seconds(history), pl.col("inlet_celsius")
    first = pl.col("time").min()
    rows = (
        frame.lazy()
        .filter(pl.col("node").is_in([location.node for location in history.locations]))
        .select(
            *map(believed, ("inlet_celsius", "supply_celsius", "cpu_utilization")),
            # Half a step early, so that a reading's jitter does not leave a period empty.
            start=first + (pl.col("time") - first + history.step_seconds / 2) // seconds * seconds,
        )
        .group_by("start")
        .agg(
            hottest_celsius=inlet.max(),
            mean_celsius=inlet.mean(),
            coolest_celsius=inlet.min(),
            supply_celsius=pl.col("supply_celsius").mean(),
            load=pl.col("cpu_utilization").mean(),
        )
        .drop_nulls("hottest_celsius")
        .sort("start")
    )
    return [Period(**row) for row in rows.collect().iter_rows(named=True)]


def who_heats_whom(
    locations: Sequence[Location],
    warming_kelvin: Callable[[Indexes], Floats],
    inlets: Sequence[Inlet],
) -> HeatTable:
    """`warming_kelvin` is as `WhatIf.warming_kelvin`, and `inlets` has the hottest first.
    Nodes are grouped by rack where there are several racks."""
    by_rack = len({each.rack for each in locations if each.rack}) > 1
    names = [(each.rack or "no rack") if by_rack else each.node for each in locations]
    columns = {location.node: column for column, location in enumerate(locations)}
    members = grouped(range(len(names)), lambda column: names[column])

    hottest: dict[str, int] = {}
    for column in (columns[inlet.node] for inlet in inlets):
        is_wanted = len(hottest) < _MOST_GROUPS and names[column] not in hottest
        if is_wanted and not np.isnan(warming_kelvin(np.array([column]))).any():
            hottest[names[column]] = column
    heated = sorted(hottest, key=natural_key)
    at_heated = warming_kelvin(np.array([hottest[name] for name in heated]))
    kelvin = {name: at_heated[nodes].sum(axis=0) for name, nodes in members.items()}
    strongest = sorted(kelvin, key=lambda name: -kelvin[name].max())[:_MOST_GROUPS]
    sources = sorted(strongest, key=natural_key)
    return HeatTable(
        by="rack" if by_rack else "node",
        groups=len(members),
        sources=tuple(sources),
        inlets=tuple(
            HeatedInlet(
                group=name,
                node=locations[hottest[name]].node,
                kelvin=tuple(kelvin[source][index] for source in sources),
                total_kelvin=at_heated[:, index].sum(),
            )
            for index, name in enumerate(heated)
        ),
    )
