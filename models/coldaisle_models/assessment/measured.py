"""What a zone's readings say without any model."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from coldaisle_models.assessment.corrections.doubles import unjoined
from coldaisle_models.assessment.findings import Coverage, Glitch, Inlet, SupplySource
from coldaisle_models.files.telemetry.grid import TICK_SECONDS
from coldaisle_models.hall.frozen_inlets import FrozenRun
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import POSSIBLE
from coldaisle_models.hall.throttling import processor_headroom_kelvin
from coldaisle_models.support.arrays import Floats

_GLITCHES_LISTED = 20
_LONGEST_STEP_HOURS = 3
_BRIEF_SHARE = 0.01


def without_frozen_rows(
    frame: pl.DataFrame, history: History, frozen: Sequence[FrozenRun]
) -> pl.DataFrame:
    """The rows without the frozen inlet readings, but for those that may be real heat."""
    time, celsius, step = pl.col("time"), pl.col("inlet_celsius"), history.step_seconds
    # A row counts from the step that follows it.
    is_frozen = [
        (pl.col("node") == history.locations[run.node].node)
        & time.is_between(history.times[run.first] - step, history.times[run.last] + step)
        & (celsius == run.celsius)
        for run in frozen
        if not run.may_be_heat
    ]
    if not is_frozen:
        return frame
    return frame.with_columns(pl.when(~pl.any_horizontal(is_frozen)).then(celsius))


def hottest_inlets(
    frame: pl.DataFrame, history: History, supply_change_kelvin: Floats, redline_celsius: float
) -> list[Inlet]:
    """Every inlet that has a reading, the hottest with today's supply air first.

    This reads the rows, since a history keeps one reading per step and might lose the highest.
    """
    if "inlet_celsius" not in history.columns:
        return []
    where = {location.node: location for location in history.locations}
    celsius, time, change = pl.col("inlet_celsius"), pl.col("time"), pl.col("change")
    rows = frame.select("time", "node", celsius).filter(
        pl.col("node").is_in(list(where)), celsius.is_between(*POSSIBLE["inlet_celsius"])
    )
    steps = np.searchsorted(history.times, rows["time"].to_numpy() - TICK_SECONDS)
    columns = rows["node"].replace_strict(list(where), range(len(where)), return_dtype=pl.UInt32)
    changes = supply_change_kelvin[steps.clip(max=len(history.times) - 1), columns.to_numpy()]
    today = (celsius + change).round(6)
    is_highest = today == today.max()
    latest = time.filter(is_highest).arg_max()
    inlets = (
        rows.with_columns(change=changes)
        .group_by("node")
        .agg(
            highest_celsius=celsius.filter(is_highest).get(latest),
            highest_at=time.filter(is_highest).max(),
            supply_change_kelvin=change.filter(is_highest).get(latest),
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
        key=lambda inlet: (-inlet.today_celsius, -inlet.median_celsius, inlet.node),
    )


def processor_headroom(history: History, supply_change_kelvin: Floats) -> float | None:
    """How much warmer than today's the air can be before a CPU or a GPU is near throttling.

    A node's hottest hundredth of the time is left out, as a sensor may glitch.
    """
    kelvin = processor_headroom_kelvin(history.columns) - supply_change_kelvin
    kelvin = kelvin[:, ~np.isnan(kelvin).all(axis=0)]
    if not kelvin.size:
        return None
    return max(float(np.nanquantile(kelvin, _BRIEF_SHARE, axis=0, method="higher").min()), 0.0)


def coverage(
    history: History,
    inlets: Sequence[Inlet],
    glitches: Sequence[Glitch],
    frozen: Sequence[FrozenRun],
) -> Coverage:
    nodes = {location.node for location in history.locations}
    seconds = float(np.ptp(history.times)) if len(history.times) else 0.0
    frozen_nodes = {history.locations[run.node].node for run in frozen}
    hosts, bmcs = unjoined(history)
    heard = frozen_nodes.union(inlet.node for inlet in inlets)
    if len(bmcs) == len(hosts):
        heard.update(history.locations[host].node for host in hosts)
    servers = len(nodes) - len(bmcs)
    cells = servers * (round(seconds / history.step_seconds) + 1)
    return Coverage(
        nodes=servers,
        since=history.times[0] if len(history.times) else None,
        hours=seconds / 3600,
        hours_of_day=_hours_of_day(history, len(inlets)),
        known_share={
            field: min(np.count_nonzero(~np.isnan(values)) / cells, 1.0)
            for field, values in history.columns.items()
        },
        nodes_without_inlet=tuple(sorted(nodes - heard)),
        frozen_inlets=tuple(sorted(frozen_nodes)),
        glitch_count=len(glitches),
        glitches=tuple(glitches[:_GLITCHES_LISTED]),
    )


def _hours_of_day(history: History, inlets: int) -> int:
    """A reading stands for its step, up to a few hours."""
    reporting = (~np.isnan(history.column("inlet_celsius"))).sum(axis=1)
    hours = history.times[reporting >= max(inlets / 2, 1)] // 3600
    reach = np.arange(min(math.ceil(history.step_seconds / 3600), _LONGEST_STEP_HOURS))
    return len(np.unique((hours[:, None] + reach) % 24))


def usual_supply(
    history: History, change_kelvin: Floats, inlets: Sequence[Inlet], given_celsius: float | None
) -> tuple[float, SupplySource] | tuple[None, None]:
    """Today's supply air. As a last resort the coolest inlet, with the least exhaust, stands in."""
    if "supply_celsius" in history.columns:
        return float(np.nanmean(history.columns["supply_celsius"] + change_kelvin)), "measured"
    if given_celsius is not None:
        return given_celsius, "given"
    if inlets:
        coolest = min(inlets, key=lambda inlet: inlet.median_celsius).node
        column = [location.node for location in history.locations].index(coolest)
        today = history.columns["inlet_celsius"][:, column] + change_kelvin[:, column]
        return float(np.nanmedian(today)), "coolest-inlet"
    return None, None
