"""An inlet's supply air as a weighted mean of the air of the zone's cooling units."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coldaisle_models.bundle.manifest import Manifest
from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.support.series import held, known_mean

UNKNOWN_ERROR = 0.3
"""The standard deviation of a share of which nothing is known."""
_KNOWN_ERROR = 0.08
"""A group of units is told from the others once its share is known this well."""


@dataclass(frozen=True, eq=False)
class Mixing:
    """A `MixingFit` for today's nodes."""

    units: tuple[str, ...]
    shares: Floats
    """[node, unit]"""
    covariance: Floats
    error_scales: Floats

    @classmethod
    def of(cls, manifest: Manifest | None, locations: Sequence[Location]) -> "Mixing | None":
        """A node that is new or has moved gets even shares, with an error to match."""
        if manifest is None or (fit := manifest.mixing) is None:
            return None
        then = {each.node: (row, each) for row, each in enumerate(manifest.locations)}
        covariance = np.array(fit.covariance)
        shares = np.full((len(locations), len(fit.units)), 1 / len(fit.units))
        least_error = np.sqrt(max(covariance.diagonal().min(), 1e-9))
        scales = np.full(len(locations), UNKNOWN_ERROR / least_error)
        for node, location in enumerate(locations):
            row, before = then.get(location.node, (0, None))
            if before and not location.has_moved_from(before):
                shares[node], scales[node] = fit.shares[row], fit.error_scales[row]
        return cls(fit.units, shares, covariance, scales)

    @cached_property
    def groups(self) -> Indexes:
        """A number for each unit. Those that the readings cannot tell apart have the same."""
        groups = np.arange(len(self.units))
        while groups.any():
            members = np.eye(groups.max() + 1)[groups]
            covariance = members.T @ self.covariance @ members
            vaguest = covariance.diagonal().argmax()
            if covariance[vaguest, vaguest] <= _KNOWN_ERROR**2:
                break
            # What one of two such groups gains in a guess, the other loses.
            groups[groups == vaguest] = covariance[vaguest].argmin()
            groups = np.unique(groups, return_inverse=True)[1]
        return groups

    def error(self, weights: Floats) -> Floats:
        """The standard deviation of `shares @ weights`, for each node."""
        typical = np.sqrt(max(float(weights @ self.covariance @ weights), 0.0))
        return np.minimum(self.error_scales * typical, UNKNOWN_ERROR * np.ptp(weights))

    def served_by(self, units: Collection[str]) -> Flags | None:
        """The inlets that get more than an even part of their air from those units.

        None if the readings cannot tell them from the others.
        """
        chosen = np.isin(self.units, list(units))
        if not chosen.any() or np.isin(self.groups[~chosen], self.groups[chosen]).any():
            return None
        return self.shares @ chosen > chosen.mean() + 1e-6

    def departures_kelvin(self, unit_celsius: Floats) -> Floats:
        """Each inlet's supply air less the mean of the units', [..., unit] to [..., node]."""
        return np.nan_to_num(unit_celsius - known_mean(unit_celsius, -1)[..., None]) @ self.shares.T

    def in_order(self, by_unit: Mapping[str, float]) -> Floats:
        """NaN for a unit that is not there."""
        return np.array([by_unit.get(unit, np.nan) for unit in self.units])


def with_mixed_supply(history: History, mixing: Mixing | None) -> History:
    """With each node's `supply_celsius` as the units' air mixes there."""
    readings = history.unit_supply_celsius
    if not (mixing and readings and "supply_celsius" in history.columns):
        return history
    unread = np.full(len(history.times), np.nan)
    celsius = held(np.stack([readings.get(unit, unread) for unit in mixing.units], axis=1))
    supply = history.zone_series("supply_celsius")[:, None]
    return history.with_column("supply_celsius", supply + mixing.departures_kelvin(celsius))
