"""Halls in which something changes, their histories, and quick models of them."""

from dataclasses import replace

import numpy as np

from coldaisle_lab.halls import simulate_history
from coldaisle_models.training.zone import train_zone

HOUR = 3600.0


def train(history, current=None, **methods):
    """Without the nodes' sizes there is no Q network to train, which would take the longest."""
    sizeless = [each.model_copy(update={"cpus": None}) for each in history.locations]
    return train_zone(replace(history, locations=tuple(sizeless)), current=current, **methods)


def in_rack(hall, rack):
    return [location.node for location in hall.locations if location.rack == rack]


def with_failed_tile(hall, rack, kelvin=2.0, factor=1.5):
    """The rack gets less cold air: its inlets are warmer, and take in more exhaust."""
    starved = np.isin(hall.nodes, in_rack(hall, rack))
    return replace(
        hall,
        offset_kelvin=hall.offset_kelvin + kelvin * starved,
        heat=hall.heat * np.where(starved, factor, 1)[:, None],
    )


def followed_by(history, hall, hours, **options):
    """The history, and then those hours in `hall`, whose locations the result has."""
    end = history.times[-1] + hours * HOUR
    step = history.step_seconds
    more = simulate_history(hall, hours, len(history.times), step_seconds=step, end=end, **options)
    columns = {field: np.vstack([history.columns[field], v]) for field, v in more.columns.items()}
    return replace(more, times=np.r_[history.times, more.times], columns=columns)
