"""Keeps the fleet current, doing over only the nodes and the zones that have changed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from coldaisle_models.advice.records import Incident
from coldaisle_models.advice.units.failure import starved_inlets
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.estimate import estimate_from_rows
from coldaisle_models.state.fleet import Fleet, Traits
from coldaisle_models.state.node_rows import ROW, node_rows
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.state.zone import ZoneState

MAX_AGE_SECONDS = 5.0
"""Readings go stale and holds end without any event, so time alone calls for a new estimate."""

_REST_SECONDS_PER_NODE = 0.001
_NODES_AT_A_TIME = 1000
_OVERHEAD_NODES = 200
"""An estimate's fixed cost is about that of this many nodes."""


@dataclass
class _Zone:
    physics: ZonePhysics
    estimated_at: float = -math.inf
    has_changed: bool = True
    touched: set[int] = field(default_factory=set)
    """The nodes whose rows are out of date."""

    def __post_init__(self) -> None:
        self.rows = np.zeros(len(self.physics.locations), ROW)
        self.rows["good_until"] = -math.inf

    def is_due(self, now: float) -> bool:
        return self.has_changed or not 0 <= now - self.estimated_at < MAX_AGE_SECONDS

    def has_rested(self, now: float) -> bool:
        return abs(now - self.estimated_at) >= len(self.rows) * _REST_SECONDS_PER_NODE


class Terms(NamedTuple):
    """What holds for a whole zone."""

    policy: ZonePolicy
    in_incident: bool = False
    incident: Incident | None = None
    """The open one, if the zone's status can be read."""
    unit_supply_celsius: Mapping[str, float] | None = None


class Estimates:
    """Each zone's estimated state, and which of its nodes have changed since.

    `snapshot` takes a node and its zone's lag, and `terms` a zone's name.
    """

    def __init__(
        self,
        snapshot: Callable[[str, float], NodeSnapshot],
        terms: Callable[[str], Terms],
    ) -> None:
        self.fleet = Fleet.of([])
        self._snapshot, self._terms = snapshot, terms
        self._zones: list[_Zone] = []
        """In the fleet's order."""

    def physics_by_zone(self) -> dict[str, ZonePhysics]:
        return {state.zone: state.physics for state in self.fleet.zones}

    def lay_out(
        self, physics_by_zone: Mapping[str, ZonePhysics], traits: Mapping[str, Traits], now: float
    ) -> None:
        """Arrange the fleet in those zones.

        A zone whose physics is the same object as before keeps its state.
        """
        states = {state.zone: state for state in self.fleet.zones}
        kept = {zone.physics: zone for zone in self._zones}
        self._zones = [kept.get(physics) or _Zone(physics) for physics in physics_by_zone.values()]
        laid_out = (
            states[name] if zone.physics in kept else self._estimate(zone, states.get(name), now)
            for name, zone in zip(physics_by_zone, self._zones, strict=True)
        )
        self.fleet = Fleet.of(laid_out, traits)

    def touch(self, node: str) -> None:
        """Note that the node's snapshot has changed."""
        if (number := self.fleet.numbers.get(node)) is not None:
            zone = self._zones[self.fleet.zone_of[number]]
            zone.touched.add(zone.physics.indexes[node])
            zone.has_changed = True

    def touch_zone(self, name: str) -> None:
        """Note that the zone's policy or incident has changed."""
        for state, zone in zip(self.fleet.zones, self._zones, strict=True):
            zone.has_changed |= state.zone == name

    def move(self, node: str, demand: Demand) -> None:
        """Add load to a node or take it away at once, without waiting for an estimate."""
        if node in self.fleet.numbers:
            self.fleet = self.fleet.with_pod(node, demand)

    def refresh(self, now: float) -> None:
        for number, zone in enumerate(self._zones):
            if zone.is_due(now):
                self._renew(number, now)

    def refresh_in_part(self, now: float) -> None:
        """Estimate some of the zones that are due.

        A few milliseconds' worth, longest waiting first. The larger a zone, the less often.
        """
        zones, nodes = self._zones, 0
        due = [n for n, zone in enumerate(zones) if zone.is_due(now) and zone.has_rested(now)]
        for number in sorted(due, key=lambda number: -abs(now - zones[number].estimated_at)):
            self._renew(number, now)
            nodes += len(zones[number].rows) + _OVERHEAD_NODES
            if nodes >= _NODES_AT_A_TIME:
                return

    def _renew(self, number: int, now: float) -> None:
        state = self._estimate(self._zones[number], self.fleet.zones[number], now)
        self.fleet = self.fleet.with_zone(number, state)

    def _estimate(self, zone: _Zone, before: ZoneState | None, now: float) -> ZoneState:
        physics, lag_seconds = zone.physics, zone.physics.lag_seconds
        # After the clock is set back, no row can be trusted.
        outdated = (zone.rows["good_until"] < now) | (now < zone.estimated_at)
        outdated[list(zone.touched)] = True
        nodes = [physics.locations[index].node for index in np.flatnonzero(outdated).tolist()]
        snapshots = [self._snapshot(node, lag_seconds) for node in nodes]
        zone.rows[outdated] = node_rows(snapshots, lag_seconds, now)
        zone.estimated_at, zone.has_changed, zone.touched = now, False, set()

        policy, in_incident, incident, units = self._terms(physics.locations[0].zone)
        # Hysteresis damps readings. A limit that the user has changed applies as it stands.
        latches = before.latches if before and before.policy == policy else None
        state = estimate_from_rows(physics, policy, zone.rows, now, latches, units)
        starved = starved_inlets(physics, incident) if in_incident and incident else None
        return replace(state, in_incident=in_incident, starved=starved)
