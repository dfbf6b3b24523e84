"""Why a whole zone moves nothing just now."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.resources.base import GROUP
from coldaisle_models.arrays import Floats
from coldaisle_models.placement.fleet import Fleet
from coldaisle_models.placement.state import ZoneState
from coldaisle_models.readings import Reading
from coldaisle_operator.conditions import listing
from coldaisle_operator.rebalancing.records import NodeRecord

FROM_VALUES_ANNOTATION = f"{GROUP}/from-values"
"""On each CoolingZone that the chart makes."""

_LEAST_REPORTING_SHARE = 0.8


class Hold(NamedTuple):
    reason: str
    message: str


@dataclass(frozen=True)
class Scene:
    """What the operator's watches show at one moment."""

    fleet: Fleet
    zones: Mapping[str, CoolingZone]
    nodes: Mapping[str, NodeRecord]
    readings: Mapping[str, Reading]
    is_placing: bool
    now: float

    def state(self, zone: str) -> ZoneState | None:
        return next((state for state in self.fleet.zones if state.zone == zone), None)

    def measured_inlets(self, state: ZoneState) -> Floats:
        """NaN where there is no fresh one."""
        readings = (self.readings.get(where.node) for where in state.response.locations)
        fresh = (each if each and each.is_fresh(self.now) else None for each in readings)
        return np.array([each and each.inlet_celsius for each in fresh], float)


def hold_on_leaving(scene: Scene, zone: CoolingZone) -> Hold | None:
    if zone.spec.rebalancing.mode == "Off":
        return Hold("Off", "Rebalancing is turned off.")
    if hold := hold_on_moving(scene, zone.metadata.name):
        return hold
    if not scene.is_placing:
        return Hold(
            "ExtenderDown", "No extender places pods, so a replacement could land anywhere."
        )
    return None


def hold_on_moving(scene: Scene, name: str) -> Hold | None:
    """Why no pod may leave the zone, nor be moved into it."""
    zone, state = scene.zones.get(name), scene.state(name)
    if zone and zone.standstill:
        return Hold(zone.standstill, "No pod is moved in the zone.")
    if state is None:
        return Hold("NoNodes", "No node is in the zone.")
    idle = zone.status.rebalancing.idle_nodes if zone and zone.status.rebalancing else ()
    return _draining(scene, state) or _stale(scene, state, set(idle))


def _draining(scene: Scene, state: ZoneState) -> Hold | None:
    draining = [
        where.node
        for where, pods in zip(state.response.locations, state.workload_pods, strict=True)
        if pods >= 1 and (node := scene.nodes.get(where.node)) and node.is_cordoned
    ]
    return (
        Hold("Draining", f"Cordoned and not yet empty: {listing(draining)}.") if draining else None
    )


def _stale(scene: Scene, state: ZoneState, idle: set[str]) -> Hold | None:
    """An inlet is missed if it was learned or once reported, unless its node may be off."""
    names = [where.node for where in state.response.locations]
    measured = ~np.isnan(scene.measured_inlets(state))
    learned = ~np.isnan(state.response.rise_kelvin(state.power_watts[None])[0])
    readings = map(scene.readings.get, names)
    reported = np.array([each is not None and each.inlet_celsius is not None for each in readings])
    missed = (learned | reported) & ~measured & ~np.isin(names, list(idle))
    expected = measured | missed
    if not state.fresh.any() or measured.sum() < _LEAST_REPORTING_SHARE * expected.sum():
        return Hold("StaleData", f"{measured.sum()} of {expected.sum()} inlets are fresh.")
    excess = np.where(expected, state.inlet_celsius - state.redline_celsius, -np.inf)
    if missed[hottest := excess.argmax()]:
        return Hold("StaleData", f"The inlet of {names[hottest]}, the hottest, is not fresh.")
    return None
