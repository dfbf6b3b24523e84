"""The kelvin that a watt on each node adds to each inlet, in the forms that placement asks for."""

from typing import Protocol

import numpy as np

from coldaisle_models.support.arrays import Flags, Floats, Indexes

_STRONGEST_PAIRS = 16_000
LEAST_STRONGEST_INLETS = 16
"""A large pod's heat is followed to this many pairs of a node and an inlet, one by one."""

_LARGE_ZONE_NODES = 300
_NEGLIGIBLE_WEIGHT = 1e-3
"""The most that the inlets which a large zone leaves out of a weighted sum weigh together."""


class Heat(Protocol):
    most: Floats
    """What each node adds to the inlet that it heats most."""
    strongest_inlets: Indexes
    strongest: Floats
    """The inlets that each node heats most, and by how much, [inlet, node]."""

    def from_node(self, node: int) -> Floats:
        """To each inlet."""

    def to_inlets(self, inlets: Indexes) -> Floats:
        """[node, one of those inlets]."""

    def most_to(self, inlets: Flags) -> Floats:
        """The most that each node adds to any of those."""

    def warming_kelvin(self, watts: Floats) -> Floats:
        """What that much more power on every node adds to each inlet."""

    def weighted(self, weights: Floats) -> Floats:
        """What each node adds to the inlets' mean under weights that add up to 1."""

    def exceeds(self, watts: Floats, room_kelvin: Floats) -> Flags:
        """The nodes whose watts alone would warm some inlet by more than its room."""


def counted_inlets(weights: Floats) -> Indexes:
    """Those that matter in a mean under these weights."""
    return np.flatnonzero(weights > _NEGLIGIBLE_WEIGHT / len(weights))


class SharedHeat(Heat):
    """Any node may heat any inlet."""

    def __init__(self, matrix: Floats) -> None:
        """`matrix` is [node, inlet]."""
        # A pod is judged on the few inlets that are near their limit, so each is kept contiguous.
        self._by_inlet = np.ascontiguousarray(matrix.T, np.float32)
        self._most_intake = self._by_inlet.max(axis=1)
        self._last_most_to: tuple[bytes, Floats] | None = None
        self.most = self._by_inlet.max(axis=0)
        count = len(matrix)
        weak = max(count - max(_STRONGEST_PAIRS // count, LEAST_STRONGEST_INLETS), 0)
        strongest = [row.argpartition(weak)[weak:].copy() for row in matrix]
        self.strongest_inlets = np.stack(strongest, axis=1)
        self.strongest = self._by_inlet[self.strongest_inlets, np.arange(count)]

    def from_node(self, node: int) -> Floats:
        return self._by_inlet[:, node]

    def to_inlets(self, inlets: Indexes) -> Floats:
        return self._by_inlet[inlets].T

    def most_to(self, inlets: Flags) -> Floats:
        # Pod after pod asks about the same ones, and they may be all.
        key, last = inlets.tobytes(), self._last_most_to
        if last is None or last[0] != key:
            last = self._last_most_to = key, self._by_inlet[inlets].max(axis=0, initial=0.0)
        return last[1]

    def warming_kelvin(self, watts: Floats) -> Floats:
        # In double precision, NumPy would first copy the whole matrix.
        return (self._by_inlet @ watts.astype(np.float32)).astype(float)

    def weighted(self, weights: Floats) -> Floats:
        # Reading all of a large zone's heat would take longer than the rest of a decision.
        counted = counted_inlets(weights)
        if len(weights) < _LARGE_ZONE_NODES or 3 * len(counted) > len(weights):
            return weights @ self._by_inlet
        return weights[counted] @ self._by_inlet[counted]

    def exceeds(self, watts: Floats, room_kelvin: Floats) -> Flags:
        near = room_kelvin < self._most_intake * watts.max()
        warming = self._by_inlet[near] * watts.astype(np.float32)
        return (warming > room_kelvin[near, None].astype(np.float32)).any(axis=0)


class OwnHeat(Heat):
    """Each node heats only its own inlet. A cluster without racks is one such zone, however large,
    so nothing here grows with the square of its size."""

    def __init__(self, own: Floats) -> None:
        self.most = own.astype(np.float32)
        self._nodes = np.arange(len(own))
        self.strongest_inlets, self.strongest = self._nodes[None], self.most[None]

    def from_node(self, node: int) -> Floats:
        return self.most * (self._nodes == node)

    def to_inlets(self, inlets: Indexes) -> Floats:
        return self.most[:, None] * (self._nodes[:, None] == inlets)

    def most_to(self, inlets: Flags) -> Floats:
        return self.most * inlets

    def warming_kelvin(self, watts: Floats) -> Floats:
        return self.most * watts

    def weighted(self, weights: Floats) -> Floats:
        return self.most * weights

    def exceeds(self, watts: Floats, room_kelvin: Floats) -> Flags:
        return self.most * watts > room_kelvin
