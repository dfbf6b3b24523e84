"""How well an inlet model foretells what a change of load does."""

import numpy as np

from coldaisle_models.bundle.runtime import InletModel
from coldaisle_models.hall.history import History
from coldaisle_models.physics.forecast import earlier, forecast_inlets, supply_celsius
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.series import held, known_mean

AHEAD_SECONDS = 1800.0

_RUN_UP_SECONDS = 6 * 3600.0
"""A forecast has forgotten what is older."""

_PROBE_SHARE = 0.25
_NEGLIGIBLE_KELVIN = 1e-4


class Trial:
    """Forecasts half an hour ahead, from step `first` on, for inlets whose rack's load changed."""

    def __init__(self, history: History, watts: Floats, first: int) -> None:
        start = int(np.searchsorted(history.times, history.times[first - 1] - _RUN_UP_SECONDS))
        history, watts, first = history.during(slice(start, None)), watts[start:], first - start
        self._history, self._watts = history, watts
        self._readings = history.columns["inlet_celsius"]
        self._last = earlier(history, held(self._readings), AHEAD_SECONDS)
        usable = ~np.isnan(self._readings - self._last)
        usable[:first] = False
        self.cases = load_changed(history, watts, usable)
        """[time, node], from the run-up on: the readings that are forecast."""

    def error_kelvin(self, model: InletModel) -> float:
        return self._error(forecast_inlets(model, self._history, self._watts, AHEAD_SECONDS))

    def error_without_load_kelvin(self, model: InletModel) -> float:
        """What is left of the model's skill when it is not told the load."""
        unknown = np.full(self._watts.shape, np.nan)
        return self._error(forecast_inlets(model, self._history, unknown, AHEAD_SECONDS))

    def last_reading_error_kelvin(self) -> float:
        return self._error(self._last)

    def _error(self, forecast: Floats) -> float:
        errors = np.where(self.cases, forecast - self._readings, np.nan)
        if supply_celsius(self._history) is None:
            # Otherwise a model would be rewarded for foretelling the cooling's answer to load.
            errors -= known_mean(errors, axis=1)[:, None]
        return float(np.abs(errors[self.cases]).mean())


def cools_the_room(model: InletModel) -> bool:
    """Whether more load, on all nodes or on any one, is said to lower the mean inlet."""
    usual, tiles = model.typical_watts, model.tiles
    more = _PROBE_SHARE * (usual[None] if tiles else np.vstack([np.diag(usual), usual]))
    warming = np.nanmean(model.rise_kelvin(usual + more) - model.rise_kelvin(usual[None]), axis=1)
    if tiles:
        # Among all inlets of a large zone, no one node would show.
        around = np.zeros(len(usual) + 1)
        np.add.at(around, tiles.sources[tiles.inlet_tile], tiles.near / tiles.near.shape[1])
        warming = np.append(warming, around[:-1] * _PROBE_SHARE * usual)
    return bool(warming.min() < -_NEGLIGIBLE_KELVIN)


def load_changed(history: History, watts: Floats, among: Flags) -> Flags:
    """The half of `among`, [time, node], in which the power of the node's rack changed most."""
    known = held(watts)
    change = np.nan_to_num(known - earlier(history, known, AHEAD_SECONDS))
    rack = history.racks
    size = np.abs([np.bincount(rack, each) for each in change])[:, rack]
    among = among & (size > 0)
    return among & (size >= np.median(size[among])) if among.any() else among
