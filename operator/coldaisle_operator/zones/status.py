"""How a zone stands, as a pure function of its members and a clock."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, median

import numpy as np

from coldaisle_cluster.objects.annotations import Annotated
from coldaisle_cluster.resources import Condition, CoolingZone, CoolingZoneStatus
from coldaisle_cluster.resources.cooling_zone import OVER_POWER_CAP
from coldaisle_models.hall.conflicts import conflicts
from coldaisle_models.hall.meters import SharedMeters
from coldaisle_models.hall.readings import Reading, zone_supply_celsius
from coldaisle_models.physics.plant import plant_curve
from coldaisle_operator.reporting.conditions import condition, listing, merged

_REAL_CHANGE = {
    "hottest_inlet_celsius": {"abs_tol": 0.1},
    "supply_celsius": {"abs_tol": 0.1},
    "server_watts": {"rel_tol": 0.01},
    "cooling_watts": {"rel_tol": 0.01},
}
_REAL_CAP_CHANGE = 0.03


@dataclass(frozen=True, slots=True)
class Member:
    annotated: Annotated
    reading: Reading | None
    has_impossible_value: bool = False
    is_down: bool = False
    """Its Node is not ready, as when it is switched off, so no reading is expected."""
    modelled_watts: float | None = None
    """What the zone's power model says that it draws."""
    is_switched_off: bool = False
    """Its fans stand still, so its inlet sensor may feel the hot aisle, and it has no redline."""

    @property
    def name(self) -> str:
        return self.annotated.location.node


def zone_status(
    zone: CoolingZone,
    members: Sequence[Member],
    now: float,
    rack_caps_watts: Mapping[str, float] | None = None,
) -> CoolingZoneStatus:
    fresh = {m.name: m.reading for m in members if m.reading and m.reading.is_fresh(now)}
    inlets = {name: r.inlet_celsius for name, r in fresh.items() if r.inlet_celsius is not None}
    excess = {
        m.name: inlets[m.name] - (m.annotated.redline_celsius or zone.spec.redline_celsius)
        for m in members
        if m.name in inlets and not m.is_switched_off
    }
    hottest = max(sorted(excess), key=excess.__getitem__, default=None)
    supply = zone_supply_celsius(fresh.values())
    meters = _meters(members, fresh)
    watts = round(sum(meters.values())) if meters else None
    caps = zone.spec.rack_power_caps_watts
    rack_watts = _rack_watts(members, meters, caps)
    cooling = _cooling_watts(zone, fresh.values(), watts, supply)
    measured = CoolingZoneStatus(
        nodes=len(members),
        reporting_inlets=len(inlets),
        hottest_node=hottest,
        hottest_inlet_celsius=inlets[hottest] if hottest else None,
        supply_celsius=supply,
        server_watts=watts,
        cooling_watts=round(cooling) if cooling else None,
        derived_rack_caps_watts=_steady(zone.status.derived_rack_caps_watts, rack_caps_watts),
        rack_watts=_steady_draw(zone.status.rack_watts, rack_watts, caps),
        conditions=merged(
            zone.status.conditions,
            _over_redline(excess, now),
            _over_power_cap(rack_watts, caps, now),
            _stale([m.name for m in members if not (m.name in fresh or m.is_down)], now),
            _impossible([member.name for member in members if member.has_impossible_value], now),
            _topology(members, now),
        ),
    )
    # Other loops keep the remaining fields.
    return zone.status.model_copy(
        update={field: getattr(measured, field) for field in measured.model_fields_set}
    )


def is_real_change(before: CoolingZoneStatus, after: CoolingZoneStatus) -> bool:
    return any(
        _has_changed(getattr(before, field), value, **_REAL_CHANGE[field])
        if field in _REAL_CHANGE
        else getattr(before, field) != value
        for field, value in after
    )


def _has_changed(before: float | None, after: float | None, **tolerance: float) -> bool:
    if before is None or after is None:
        return before != after
    return not math.isclose(before, after, **tolerance)


def _steady(
    before: Mapping[str, float] | None, caps_watts: Mapping[str, float] | None
) -> dict[str, float] | None:
    """A cap stands until it really changes, so that noise in the readings causes no write."""
    steady = {}
    for rack, watts in (caps_watts or {}).items():
        old = (before or {}).get(rack, math.nan)
        steady[rack] = old if math.isclose(old, watts, rel_tol=_REAL_CAP_CHANGE) else round(watts)
    return steady or None


def _steady_draw(
    before: Mapping[str, float] | None,
    rack_watts: Mapping[str, float],
    caps_watts: Mapping[str, float],
) -> dict[str, float] | None:
    """The same for a rack's draw, which also changes as soon as it crosses the cap."""
    on_the_same_side = {
        rack: old
        for rack, old in (before or {}).items()
        if rack in rack_watts and (old > caps_watts[rack]) == (rack_watts[rack] > caps_watts[rack])
    }
    return _steady(on_the_same_side, rack_watts)


def _cooling_watts(
    zone: CoolingZone, fresh: Collection[Reading], watts: float | None, supply: float | None
) -> float | None:
    if metered := [r.cooling_watts for r in fresh if r.cooling_watts is not None]:
        return median(metered)
    if not (watts and supply):
        return None
    speeds = [r.cooling_fan_speed for r in fresh if r.cooling_fan_speed is not None]
    plant = plant_curve(zone.spec.cooling, None, watts, mean(speeds) if speeds else None)
    if plant.basis == "unknown":
        return None
    return float(plant.watts(watts, np.array([supply])).mean())


def _meters(members: Sequence[Member], fresh: Mapping[str, Reading]) -> dict[str, float]:
    """The watts of each node that has a meter, or a part of its chassis's."""
    reporting = [member for member in members if member.name in fresh]
    meters = np.array([fresh[member.name].power_watts for member in reporting], float)
    loads = np.array([fresh[member.name].cpu_utilization for member in reporting], float)
    shared = SharedMeters([member.annotated.location for member in reporting])
    counted = shared.count_once(meters, loads)
    pairs = zip(reporting, counted.tolist(), strict=True)
    return {member.name: watts for member, watts in pairs if not math.isnan(watts)}


def _rack_watts(
    members: Sequence[Member], meters: Mapping[str, float], racks: Collection[str]
) -> dict[str, float]:
    """What those racks draw. The model stands in for a running node without a meter."""
    totals: dict[str, float] = defaultdict(float)
    for member in members:
        rack = member.annotated.location.rack
        watts = meters.get(member.name, 0.0 if member.is_down else member.modelled_watts)
        if rack is not None and rack in racks and watts is not None:
            totals[rack] += watts
    return {rack: round(watts) for rack, watts in totals.items()}


def _over_redline(excess: dict[str, float], now: float) -> Condition:
    if not excess:
        return condition("OverRedline", None, "NoInlets", "No inlet has a fresh reading.", now)
    if over := [name for name, kelvin in excess.items() if kelvin > 0]:
        return condition("OverRedline", True, "HotInlets", f"Too hot: {listing(over)}.", now)
    return condition("OverRedline", False, "WithinRedline", "", now)


def _over_power_cap(
    rack_watts: Mapping[str, float], caps_watts: Mapping[str, float], now: float
) -> Condition:
    over = [
        f"{rack} (cap {caps_watts[rack]:,.0f} W)"
        for rack, watts in rack_watts.items()
        if watts > caps_watts[rack]
    ]
    if over:
        message = f"These racks draw more than their cap: {listing(over)}."
        return condition(OVER_POWER_CAP, True, "RacksOverCap", message, now)
    if unknown := caps_watts.keys() - rack_watts.keys():
        message = f"Nothing tells what these racks draw: {listing(unknown)}."
        return condition(OVER_POWER_CAP, None, "NoPowerReadings", message, now)
    return condition(OVER_POWER_CAP, False, "WithinCaps" if caps_watts else "NoCaps", "", now)


def _stale(names: Sequence[str], now: float) -> Condition:
    if names:
        message = f"No fresh reading: {listing(names)}."
        return condition("StaleReadings", True, "NotReporting", message, now)
    return condition("StaleReadings", False, "AllFresh", "", now)


def _impossible(names: Sequence[str], now: float) -> Condition:
    if names:
        message = f"Impossible, contradictory or frozen values count as unknown: {listing(names)}."
        return condition("ImpossibleReadings", True, "SetAside", message, now)
    return condition("ImpossibleReadings", False, "AllPossible", "", now)


def _topology(members: Sequence[Member], now: float) -> Condition:
    ignored = [f"{m.name}: {problem}" for m in members for problem in m.annotated.problems]
    rackless = [member.name for member in members if member.annotated.location.rack is None]
    conflicting = conflicts(member.annotated.location for member in members)
    problems = {
        "NoNodes": "" if members else "No node has this zone in its annotations.",
        "IgnoredAnnotations": ignored and f"{listing(ignored, '; ')}.",
        "ConflictingAnnotations": conflicting and listing(conflicting, " "),
        "MissingRacks": rackless and f"No rack: {listing(rackless)}.",
    }
    if found := {reason: message for reason, message in problems.items() if message}:
        message = " ".join(map(str, found.values()))
        return condition("IncompleteTopology", True, next(iter(found)), message, now)
    return condition("IncompleteTopology", False, "Complete", "", now)
