"""Why a whole zone moves nothing just now."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.resources.base import GROUP
from coldaisle_models.hall.readings import Reading
from coldaisle_models.state.estimate import HOLD_SECONDS
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats
from coldaisle_operator.reporting.conditions import listing

FROM_VALUES_ANNOTATION = f"{GROUP}/from-values"
"""On each CoolingZone that the chart makes."""

_LEAST_REPORTING_SHARE = 0.8
_LEAST_SEEN_SHARE = 0.5
"""Of all inlets, however long the others have been silent."""


class Hold(NamedTuple):
    """Why a zone does not act, as the reason and the message of a condition."""

    reason: str
    message: str


@dataclass(frozen=True)
class Snapshot:
    """The store at one moment, which a plan can read in a thread while the watches go on."""

    fleet: Fleet
    zones: Mapping[str, CoolingZone]
    nodes: Mapping[str, NodeInfo]
    readings: Mapping[str, Reading]
    is_placing: bool
    now: float
    inlets_heard_at: Mapping[str, float] = field(default_factory=dict)
    """As of the snapshot before. A node's other readings may go on after its inlet has gone."""

    def inlet_heard_at(self, node: str) -> float:
        reading = self.readings.get(node)
        if reading and reading.inlet_celsius is not None:
            return reading.observed_at
        return self.inlets_heard_at.get(node, -math.inf)

    def state(self, zone: str) -> ZoneState | None:
        return next((state for state in self.fleet.zones if state.zone == zone), None)

    def measured_inlets(self, state: ZoneState) -> Floats:
        """Each node's measured inlet in °C, or NaN where there is no fresh reading."""
        readings = (self.readings.get(where.node) for where in state.physics.locations)
        fresh = (each if each and each.is_fresh(self.now) else None for each in readings)
        return np.array([each and each.inlet_celsius for each in fresh], float)


def removed_from_values(zone: CoolingZone, chart_zones: Collection[str] | None) -> Hold | None:
    """A hold on a zone that is no longer in the chart's values.

    Helm keeps a zone that has left its values, with the modes that it last had.
    """
    is_unlisted = chart_zones is not None and zone.metadata.name not in chart_zones
    if not (is_unlisted and FROM_VALUES_ANNOTATION in zone.metadata.annotations):
        return None
    return Hold(
        "RemovedFromValues",
        "The zone is no longer in the chart's values, so it only recommends. "
        f"Put it back, delete it, or remove its annotation {FROM_VALUES_ANNOTATION}.",
    )


def hold_on_leaving(snapshot: Snapshot, zone: CoolingZone) -> Hold | None:
    if zone.spec.rebalancing.mode == "Off":
        return Hold("Off", "Rebalancing is turned off.")
    if hold := hold_on_moving(snapshot, zone.metadata.name):
        return hold
    if not snapshot.is_placing:
        return Hold(
            "ExtenderDown", "No extender places pods, so a replacement could land anywhere."
        )
    return None


def hold_on_moving(snapshot: Snapshot, name: str) -> Hold | None:
    """Why no pod may leave the zone, nor be moved into it."""
    zone, state = snapshot.zones.get(name), snapshot.state(name)
    if zone and zone.standstill:
        return Hold(zone.standstill, "No pod is moved in the zone.")
    if state is None:
        return Hold("NoNodes", "No node is in the zone.")
    idle = zone.status.rebalancing.idle_nodes if zone and zone.status.rebalancing else ()
    off = (node.name for node in snapshot.nodes.values() if node.has_our_cordon)
    return _draining(snapshot, state) or _stale(snapshot, state, {*idle, *off})


def _draining(snapshot: Snapshot, state: ZoneState) -> Hold | None:
    """The pods of a dead node can linger for good, so its cordon is no drain."""
    nodes = snapshot.nodes.values()
    cordoned = {node.name for node in nodes if node.is_ready and node.is_cordoned_by_others}
    draining = [
        where.node
        for where, pods in zip(state.physics.locations, state.workload_pods, strict=True)
        if pods >= 1 and where.node in cordoned
    ]
    return (
        Hold("Draining", f"Cordoned and not yet empty: {listing(draining)}.") if draining else None
    )


def _stale(snapshot: Snapshot, state: ZoneState, idle: set[str]) -> Hold | None:
    """Inlets that have just gone silent may be the start of an outage, and hold the zone.

    After a time they are estimated, and a node without any reading holds back only itself.
    """
    names = [where.node for where in state.physics.locations]
    measured = ~np.isnan(snapshot.measured_inlets(state))
    heard_at = np.array([snapshot.inlet_heard_at(name) for name in names])
    learned = ~np.isnan(state.physics.rise_kelvin(state.power_watts[None])[0])
    is_down = np.array(
        [name in snapshot.nodes and not snapshot.nodes[name].is_ready for name in names]
    )
    silent = (learned | np.isfinite(heard_at)) & ~measured & ~np.isin(names, list(idle))
    missed = silent & (abs(snapshot.now - heard_at) < HOLD_SECONDS)
    expected = measured | missed
    for inlets, share in (
        (expected, _LEAST_REPORTING_SHARE),
        (measured | (silent & ~is_down), _LEAST_SEEN_SHARE),
    ):
        if not state.fresh.any() or measured.sum() < share * inlets.sum():
            total = (measured | silent).sum()
            return Hold("StaleData", f"{measured.sum()} of {total} inlets are fresh.")
    excess = np.where(expected, state.inlet_celsius - state.redline_celsius, -np.inf)
    if missed[hottest := excess.argmax()]:
        return Hold("StaleData", f"The inlet of {names[hottest]}, the hottest, is not fresh.")
    return None
