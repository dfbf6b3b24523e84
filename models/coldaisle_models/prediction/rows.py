"""From a zone's rows, each at its own time, to what was to be expected of each."""

import numpy as np
import polars as pl

from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.files.telemetry.grid import TICK_SECONDS, to_history
from coldaisle_models.hall.meters import watts_without_model
from coldaisle_models.hall.readings import POSSIBLE
from coldaisle_models.physics.forecast import forecast_inlets
from coldaisle_models.prediction.power import forecast_watts
from coldaisle_models.support.arrays import Floats

PREDICTED_FIELDS = ("inlet_celsius", "power_watts")


def predict_rows(model: ZoneModel, frame: pl.DataFrame) -> pl.DataFrame:
    """`time`, `node` and the predicted fields for the rows of the model's nodes, null where
    nothing can be said. A row that has a reading gets a prediction too, made without it."""
    columns = {each.node: column for column, each in enumerate(model.manifest.locations)}
    wanted = (*PREDICTED_FIELDS, "cpu_utilization", "supply_celsius")
    rows = (
        frame.filter(pl.col("node").is_in(list(columns)))
        .with_columns(
            *(pl.lit(None, pl.Float64).alias(name) for name in wanted if name not in frame),
            column=pl.col("node").cast(pl.String).replace_strict(columns, return_dtype=pl.Int64),
        )
        .with_columns(
            pl.when(pl.col("power_watts") >= POSSIBLE["power_watts"][0]).then("power_watts")
        )
        .sort("time")
    )
    if rows.is_empty():
        return rows.select("time", "node", *PREDICTED_FIELDS)
    watts = forecast_watts(model, rows)
    inlets = _forecast_inlets(model, rows.with_columns(forecast_watts=watts))
    return rows.select("time", "node", inlet_celsius=inlets, power_watts=watts)


def _forecast_inlets(model: ZoneModel, rows: pl.DataFrame) -> pl.Series:
    locations = model.manifest.locations
    # The constant keeps the steps at which every cell is empty on the clock.
    air = rows.select("time", "node", "inlet_celsius", "supply_celsius", cpu_utilization=0.0)
    history = to_history(air, locations)
    steps = np.searchsorted(history.times, rows["time"].to_numpy() - TICK_SECONDS)
    rows = rows.with_columns(step=steps.clip(max=len(history.times) - 1))

    def on_grid(values: pl.Expr) -> Floats:
        firsts = rows.select("step", "column", value=values).filter(
            (pl.col("step") * len(locations) + pl.col("column")).is_first_distinct()
        )
        grid = np.full((len(history.times), len(locations)), np.nan)
        grid[firsts["step"].to_numpy(), firsts["column"].to_numpy()] = firsts["value"].to_numpy()
        return grid

    # All rows of a step share its power, so a meter that was read after any of them must wait.
    on_time = pl.col("time") == pl.col("time").min().over("step")
    watts = on_grid(pl.coalesce(pl.when(on_time).then("power_watts"), "forecast_watts"))
    if power := model.power or model.counters:
        # Training found the other meters frozen, shared or absent, and went by the curve.
        unmetered = ~np.array(power.manifest.metered)
        if unmetered.any():
            unread = rows.with_columns(power_watts=pl.lit(None, pl.Float64))
            from_load = forecast_watts(model, unread)
            watts[:, unmetered] = on_grid(pl.lit(from_load))[:, unmetered]
    else:
        meters = np.where(np.isnan(on_grid(pl.col("power_watts"))), np.nan, watts)
        watts = watts_without_model(locations, meters, on_grid(pl.col("cpu_utilization")))
    inlets = forecast_inlets(model.inlet, history, watts)
    return pl.Series(inlets[rows["step"].to_numpy(), rows["column"].to_numpy()]).fill_nan(None)
