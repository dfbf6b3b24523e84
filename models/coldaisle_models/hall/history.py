"""A zone's readings over time, as training sees them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.support.schema import Schema
from coldaisle_models.support.series import known_median


@dataclass(frozen=True)
class History:
    """Readings on a common clock. Impossible values are already NaN."""

    locations: tuple[Location, ...]
    times: Floats
    """Unix seconds, rising in multiples of `step_seconds`. Steps without any reading are absent."""
    step_seconds: float
    columns: Mapping[str, Floats]
    """A [time, node] array for each field that has any value, `perf_<event>` included."""
    frozen_celsius: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """By node, the value at which its inlet is still frozen, once those readings are left out."""
    unit_supply_celsius: Mapping[str, Floats] = dataclasses.field(default_factory=dict)
    """By cooling unit, its own supply air [time]."""

    def column(self, field: str) -> Floats:
        """All unknown for a field that has no value."""
        if field in self.columns:
            return self.columns[field]
        return np.full((len(self.times), len(self.locations)), np.nan)

    def zone_series(self, field: str) -> Floats:
        """One value for each step [time] of a field that the nodes repeat, such as `cooling_watts`
        or `outdoor_celsius`: the median of those that have it, and NaN where none has."""
        if field not in self.columns:
            return np.full(len(self.times), np.nan)
        return known_median(self.columns[field])

    def with_column(self, field: str, values: Floats) -> "History":
        return replace(self, columns={**self.columns, field: values})

    @property
    def racks(self) -> Indexes:
        """A number for each node's rack. The nodes without one share a number."""
        return np.unique([each.rack or "" for each in self.locations], return_inverse=True)[1]

    def during(self, steps: slice | Flags) -> "History":
        columns = {field: values[steps] for field, values in self.columns.items()}
        units = {unit: values[steps] for unit, values in self.unit_supply_celsius.items()}
        return replace(self, times=self.times[steps], columns=columns, unit_supply_celsius=units)

    def of(self, locations: Sequence[Location]) -> "History":
        """The readings of these nodes, by name. A node that is not here has none."""
        numbers = {location.node: number for number, location in enumerate(self.locations)}
        nodes = np.array([numbers.get(location.node, -1) for location in locations])
        columns = {
            field: np.where(nodes >= 0, values[:, nodes], np.nan)
            for field, values in self.columns.items()
        }
        return replace(self, locations=tuple(locations), columns=columns)


class StaleSpan(Schema):
    """A time in which the air at some inlets did not flow as it does now."""

    inlets: tuple[str, ...]
    """The names of their nodes."""
    since: float | None = None
    """In Unix seconds. Absent if everything earlier is stale too."""
    until: float
    """In Unix seconds."""
