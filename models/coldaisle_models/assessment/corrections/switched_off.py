"""Servers that were switched off. They drew 0 W, which is otherwise a meter without a figure."""

import math

import numpy as np
import polars as pl
from scipy.ndimage import binary_opening

from coldaisle_models.assessment.corrections.nodes import node_records
from coldaisle_models.assessment.corrections.silence import Silence, silences
from coldaisle_models.files.telemetry.file import is_unpowered
from coldaisle_models.files.telemetry.grid import to_history
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import POSSIBLE

_LEAST_OFF_SECONDS = 600
"""No server is stopped and started again in less."""


def with_switched_off(history: History, frame: pl.DataFrame) -> History:
    """The history of these rows, with 0 W where a node lastingly drew nothing and did no work.

    A meter that never showed more than that does not work, and stays unknown.
    """
    if "power_watts" not in history.columns or not frame.select(is_unpowered(frame).any()).item():
        return history
    # Only possible values reach a history, so each row's state goes in as a share.
    is_on = pl.col("power_watts").is_between(*POSSIBLE["power_watts"])
    state = pl.when(is_unpowered(frame)).then(1.0).when(is_on).then(0.0)
    states = to_history(frame.select("time", "node", cpu_utilization=state), history.locations)
    steps = math.ceil(_LEAST_OFF_SECONDS / states.step_seconds)
    lasting = binary_opening(states.column("cpu_utilization") == 1, np.ones((steps, 1), bool))

    watts = history.columns["power_watts"]
    off = np.zeros(watts.shape, bool)
    _, here, there = np.intersect1d(history.times, states.times, return_indices=True)
    off[here] = lasting[there]
    return history.with_column("power_watts", np.where(off & np.isfinite(watts).any(0), 0.0, watts))


def with_silently_off(history: History) -> History:
    """With 0 W also where a metered node fell silent once it had been emptied of work."""
    if not {"power_watts", "cpu_utilization"} <= history.columns.keys():
        return history
    watts = history.columns["power_watts"]
    is_silent = np.isnan(watts) & np.isnan(history.columns["cpu_utilization"])
    is_silent &= np.isfinite(watts).any(axis=0)
    if not is_silent.any():
        return history
    nodes, known_off = node_records(history, are_servers=False), np.zeros(watts.shape[1], bool)
    is_off = silences(history, nodes, None, known_off) == Silence.OFF
    return history.with_column("power_watts", np.where(is_off & is_silent, 0.0, watts))
