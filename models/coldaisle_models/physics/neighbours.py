"""Estimating an inlet that the model has not learned, as with a dead BMC, from those around it."""

from collections.abc import Iterator, Sequence

import numpy as np

from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags, Floats, Indexes

CAUTION = 0.15
"""An estimated inlet gets this share more exhaust, as too cool costs more than too warm."""

_NEIGHBOURS = 16
_REACH_RACKS = 3.0
_OTHER_ROW = 0.5
"""How alike two rows are, as a share of how alike one is to itself."""
_OWN_SCATTER = 0.1
"""What no neighbour tells of an inlet, as a share of the variance between inlets."""


class Neighbours:
    """Kriging: inlets are alike at like heights and in nearby racks, and most of all where both."""

    def __init__(self, locations: Sequence[Location], learned: Flags) -> None:
        slots = np.array([each.slot for each in locations], float)
        placed = ~np.isnan(slots) & np.array([each.rack is not None for each in locations])
        # Other equipment may face the hot aisle.
        sources = np.flatnonzero(learned & placed & [bool(each.cpus) for each in locations])
        self.inlets = np.flatnonzero(~learned & placed & (len(sources) > 0))
        """Those that can be estimated."""
        count = min(_NEIGHBOURS, len(sources))
        self._sources = np.zeros((len(self.inlets), count), np.intp)
        self._weights = np.zeros((len(self.inlets), count))
        if not len(self.inlets):
            return

        self._height = slots / max(np.ptp(slots[placed]), 1.0)
        self._position = np.array([each.position for each in locations], float)
        self._row, self._rack = (
            np.unique([str(getattr(each, name)) for each in locations], return_inverse=True)[1]
            for name in ("row", "rack")
        )
        for number, inlet in enumerate(self.inlets):
            likeness = self._likeness(np.array([inlet]), sources)[0]
            nearest = np.argsort(-likeness, kind="stable")[:count]
            # The last row and column make the weights add up to one.
            system = np.ones((count + 1, count + 1))
            system[-1, -1] = 0
            system[:-1, :-1] = self._likeness(sources[nearest], sources[nearest])
            system[:-1, :-1] += _OWN_SCATTER * np.eye(count)
            solution = np.linalg.lstsq(system, np.append(likeness[nearest], 1))[0]
            self._sources[number], self._weights[number] = sources[nearest], solution[:-1]

    def estimate(self, values: Floats) -> Floats:
        """From a value for every inlet on the last axis to one for each of `inlets`."""
        total = np.zeros((*values.shape[:-1], len(self.inlets)))
        for sources, weights in zip(self._sources.T, self._weights.T, strict=True):
            total += values[..., sources] * weights
        return total

    def each(self) -> Iterator[tuple[int, Indexes, Floats]]:
        """Each of `inlets`, with its neighbours, the most alike first, and their weights."""
        return zip(self.inlets, self._sources, self._weights, strict=True)

    def _likeness(self, these: Indexes, those: Indexes) -> Floats:
        these = these[:, None]
        along = np.exp(-np.abs(self._position[these] - self._position[those]) / _REACH_RACKS)
        near = np.nan_to_num(along) * np.where(self._row[these] == self._row[those], 1, _OTHER_ROW)
        near[self._rack[these] == self._rack[those]] = 1
        return np.exp(-np.abs(self._height[these] - self._height[those])) * (1 + near) / 2
