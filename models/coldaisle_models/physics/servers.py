"""How servers' power follows their inlets, through leakage and fans.

The logarithm of power is piecewise linear in the inlet. Its parameters are the slopes of the
pieces, as shares per kelvin, and nodes of one hardware type share them.
"""

from collections.abc import Sequence

import numpy as np

from coldaisle_models.bundle.energy import SERVER_PARAMETERS, ServerFit
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.draws import departures

_EDGES_CELSIUS = np.array([0.0, 16, 18, 20, 22, 24, 26, 28, 30, 100])

TYPICAL_SLOPES = np.array([1.5, 1.5, 1.5, 1.8, 3.0, 4.3, 4.8, 5.3, 6.0]) / 1000
"""Leakage throughout, and fans that speed up from about 23 °C. That agrees with Quanah's nodes
below 24 °C, and with two Swiss sites above (Coroamă, arXiv 2509.26163)."""
_DEVIATIONS = np.array([0.6, 0.7, 0.9, 2.2, 2.4, 2.4, 2.6, 2.9, 3.4]) / 1000
_PIECES = np.arange(SERVER_PARAMETERS)
TYPICAL_COVARIANCE = np.outer(_DEVIATIONS, _DEVIATIONS) * 0.8 ** abs(_PIECES - _PIECES[:, None])

_BIN_KELVIN = 0.5
_STREAM = 1


def kelvin_in_pieces(inlet_celsius: Floats) -> Floats:
    """How much of each piece lies below each inlet, [..., piece]."""
    return (inlet_celsius[..., None] - _EDGES_CELSIUS[:-1]).clip(0, np.diff(_EDGES_CELSIUS))


class Servers:
    """A zone's nodes. A type that was not learned is taken to be typical."""

    def __init__(self, locations: Sequence[Location], fits: Sequence[ServerFit]) -> None:
        numbers = {fit.summary.hardware: number for number, fit in enumerate(fits)}
        self._type = np.array([numbers.get(each.hardware, len(fits)) for each in locations])
        beliefs = [(np.array(fit.posterior.mean), fit.posterior.covariance) for fit in fits]
        # The types share their draws, so that their errors are not taken to cancel.
        self._slopes = [
            (mean + departures(covariance, _STREAM)).clip(min=0)
            for mean, covariance in [*beliefs, (TYPICAL_SLOPES, TYPICAL_COVARIANCE)]
        ]

    def watts(self, power_watts: Floats, inlet_celsius: Floats, warmer_kelvin: Floats) -> Floats:
        """The sum of the nodes' power if every inlet were that much warmer, [draw, case]."""
        total = np.zeros((len(self._slopes[0]), len(warmer_kelvin)))
        for number in np.unique(self._type):
            members = self._type == number
            bins, which = np.unique(
                np.round(inlet_celsius[members] / _BIN_KELVIN), return_inverse=True
            )
            watts, inlets = np.bincount(which, power_watts[members]), bins * _BIN_KELVIN
            if watts.sum() > 0:
                moved = kelvin_in_pieces(inlets + warmer_kelvin[:, None]) - kelvin_in_pieces(inlets)
                total += watts.sum() * np.exp(
                    self._slopes[number] @ (watts @ moved).T / watts.sum()
                )
        return total

    def watts_with(
        self, power_watts: Floats, inlet_celsius: Floats, warmer_kelvin: Floats
    ) -> Floats:
        """The same if each inlet were warmer by its own `warmer_kelvin`, [draw]."""
        moved = kelvin_in_pieces(inlet_celsius + warmer_kelvin) - kelvin_in_pieces(inlet_celsius)
        total = np.zeros(len(self._slopes[0]))
        for number, slopes in enumerate(self._slopes):
            if (watts := power_watts * (self._type == number)).sum() > 0:
                total += watts.sum() * np.exp(slopes @ (watts @ moved) / watts.sum())
        return total
