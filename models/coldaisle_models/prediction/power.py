"""Each row's power: what its load should draw, plus what the meter lately read above that."""

import numpy as np
import polars as pl

from coldaisle_models.bundle.runtime import PowerModel, ZoneModel
from coldaisle_models.support.arrays import Floats

_CELLS_AT_ONCE = 100_000
_PRIOR_READINGS = 3.0
"""How many readings the model's word is worth against a node's lasting offset."""
_FORGETTING_SECONDS = 12 * 3600.0
_OTHER_WORK_SHARE = 0.15
"""After its modelled power changes by this share, a node is taken to run something else."""
_LARGEST_ERROR_SHARE = 0.5
"""Keeps one wild reading from spoiling what follows it."""


def forecast_watts(model: ZoneModel, rows: pl.DataFrame) -> pl.Series:
    """`rows` are sorted by time, and have `column`: their node's place in the model.

    A row without load gets its node's figure from the row before, and is null if there is none.
    """
    meter, modelled = pl.col("power_watts"), pl.col("modelled")
    largest = _LARGEST_ERROR_SHARE * modelled
    error, excess, last = pl.col("error"), pl.col("excess"), pl.col("last")
    return (
        rows.select("column", "time", meter, modelled=_modelled_watts(model, rows))
        .with_columns(error=(meter - modelled).clip(-largest, largest))
        .with_columns(
            offset=_sum_before(error) / (_sum_before(error.is_not_null()) + _PRIOR_READINGS)
        )
        .with_columns(excess=error - pl.col("offset"))
        .with_columns(last=_last_before(excess) * _relevance())
        .with_columns(
            # A job's excess lasts and a meter's noise does not. Earlier pairs show which this is.
            lasting=(_sum_before(excess * last) / _sum_before(last**2)).fill_nan(0).clip(0, 1)
        )
        .with_columns(
            forecast=modelled + pl.col("offset") + (pl.col("lasting") * last).fill_null(0)
        )
        .select(pl.coalesce("forecast", _last_before(pl.coalesce(meter, "forecast"))))
        .to_series()
    )


def _last_before(values: pl.Expr) -> pl.Expr:
    return values.forward_fill().shift().over("column")


def _sum_before(values: pl.Expr) -> pl.Expr:
    return values.cast(pl.Float64).fill_null(0).cum_sum().shift(fill_value=0).over("column")


def _relevance() -> pl.Expr:
    """From 1 to 0: how much the node's last metered row is like this one."""

    def change(name: str) -> pl.Expr:
        return pl.col(name) - _last_before(pl.when(pl.col("error").is_not_null()).then(name))

    other_work = change("modelled").abs() / (_OTHER_WORK_SHARE * pl.col("modelled").clip(1))
    return (-change("time") / _FORGETTING_SECONDS - other_work).exp()


def _modelled_watts(model: ZoneModel, rows: pl.DataFrame) -> pl.Series:
    """From counters where a row has them all, else from utilisation, else from some counters."""
    choices = [pl.Series(np.full(rows.height, np.nan))]
    if model.power:
        inputs = _inputs(model.power, rows)
        watts = _run(model.power, rows, inputs)
        choices.append(pl.Series(np.where(np.isnan(inputs[:, 0]), np.nan, watts)))
    if model.counters:
        inputs = _inputs(model.counters, rows)
        watts, known = _run(model.counters, rows, inputs), ~np.isnan(inputs)
        choices[0] = pl.Series(np.where(known.all(axis=1), watts, np.nan))
        choices.append(pl.Series(np.where(known.any(axis=1), watts, np.nan)))
    return pl.select(pl.coalesce([each.fill_nan(None) for each in choices])).to_series()


def _inputs(model: PowerModel, rows: pl.DataFrame) -> Floats:
    """[row, input]."""
    unknown = np.full(rows.height, np.nan)
    return np.column_stack(
        [rows[name].to_numpy() if name in rows else unknown for name in model.manifest.inputs]
    )


def _run(model: PowerModel, rows: pl.DataFrame, inputs: Floats) -> Floats:
    """The graph takes all nodes at once, so each node's nth row goes into the nth batch."""
    column = rows["column"].to_numpy()
    batch = rows.select(pl.int_range(pl.len()).over("column")).to_series().to_numpy()
    at_once = max(_CELLS_AT_ONCE // len(model.typical), 1)
    watts = np.empty(rows.height)
    for first in range(0, batch.max() + 1, at_once):
        chosen = np.flatnonzero((batch >= first) & (batch < first + at_once))
        cells = batch[chosen] - first, column[chosen]
        packed = np.full((cells[0].max() + 1, *model.typical.shape), np.nan)
        packed[cells] = inputs[chosen]
        watts[chosen] = model.watts(packed)[cells]
    return watts.clip(min=0)
