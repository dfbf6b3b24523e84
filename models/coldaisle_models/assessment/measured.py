"""What a zone's readings say without any model."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from coldaisle_models.assessment.findings import Coverage, Inlet, SupplySource
from coldaisle_models.frozen_inlets import frozen_inlets
from coldaisle_models.history import History
from coldaisle_models.readings import POSSIBLE
from coldaisle_models.topology import Location


def hottest_inlets(
    frame: pl.DataFrame, locations: Sequence[Location], redline_celsius: float
) -> list[Inlet]:
    """Every inlet that has a reading, the hottest first.

    This reads the rows, since a history keeps one reading per step and might lose the highest.
    """
    if "inlet_celsius" not in frame:
        return []
    where = {location.node: location for location in locations}
    celsius = pl.col("inlet_celsius")
    inlets = (
        frame.select("time", "node", celsius)
        .filter(pl.col("node").is_in(list(where)), celsius.is_between(*POSSIBLE["inlet_celsius"]))
        .group_by("node")
        .agg(
            highest_celsius=celsius.max(),
            highest_at=pl.col("time").filter(celsius == celsius.max()).max(),
            median_celsius=celsius.median(),
            readings=pl.len(),
            readings_over_redline=(celsius > redline_celsius).sum(),
        )
    )
    return sorted(
        (
            Inlet(rack=where[row["node"]].rack, slot=where[row["node"]].slot, **row)
            for row in inlets.iter_rows(named=True)
        ),
        key=lambda inlet: (-inlet.highest_celsius, -inlet.median_celsius, inlet.node),
    )


def coverage(history: History, inlets: Sequence[Inlet]) -> Coverage:
    nodes = {location.node for location in history.locations}
    seconds = float(np.ptp(history.times)) if len(history.times) else 0.0
    cells = len(nodes) * (round(seconds / history.step_seconds) + 1)
    return Coverage(
        nodes=len(nodes),
        since=history.times[0] if len(history.times) else None,
        hours=seconds / 3600,
        known_share={
            field: np.count_nonzero(~np.isnan(values)) / cells
            for field, values in history.columns.items()
        },
        nodes_without_inlet=tuple(sorted(nodes.difference(inlet.node for inlet in inlets))),
        frozen_inlets=frozen_inlets(history),
    )


def usual_supply(
    history: History, inlets: Sequence[Inlet], given_celsius: float | None
) -> tuple[float, SupplySource] | tuple[None, None]:
    """As a last resort the coolest inlet stands in: that takes in the least exhaust."""
    if "supply_celsius" in history.columns:
        return float(np.nanmean(history.columns["supply_celsius"])), "measured"
    if given_celsius is not None:
        return given_celsius, "given"
    if inlets:
        return min(inlet.median_celsius for inlet in inlets), "coolest-inlet"
    return None, None
