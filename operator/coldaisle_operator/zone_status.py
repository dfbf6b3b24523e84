"""How a zone stands, as a pure function of its members and a clock."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, median

import numpy as np

from coldaisle_cluster.annotations import Annotated
from coldaisle_cluster.resources import Condition, CoolingZone, CoolingZoneStatus
from coldaisle_models.conflicts import conflicts
from coldaisle_models.meters import SharedMeters
from coldaisle_models.readings import Reading
from coldaisle_operator.conditions import condition, listing, merged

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
        if m.name in inlets
    }
    hottest = max(sorted(excess), key=excess.__getitem__, default=None)
    supplies = [r.supply_celsius for r in fresh.values() if r.supply_celsius is not None]
    supply = round(median(supplies), 2) if supplies else None
    watts = _server_watts([member for member in members if member.name in fresh])
    speeds = [r.cooling_fan_speed for r in fresh.values() if r.cooling_fan_speed is not None]
    fan_speed = mean(speeds) if speeds else None
    cooling = zone.spec.cooling.watts(watts, supply, fan_speed) if watts and supply else None
    measured = CoolingZoneStatus(
        nodes=len(members),
        reporting_inlets=len(inlets),
        hottest_node=hottest,
        hottest_inlet_celsius=inlets[hottest] if hottest else None,
        supply_celsius=supply,
        server_watts=watts,
        cooling_watts=round(cooling) if cooling else None,
        derived_rack_caps_watts=_steady(zone.status.derived_rack_caps_watts, rack_caps_watts),
        conditions=merged(
            zone.status.conditions,
            _over_redline(excess, now),
            _stale([member.name for member in members if member.name not in fresh], now),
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


def _server_watts(members: Sequence[Member]) -> float | None:
    meters = np.array([m.reading.power_watts if m.reading else None for m in members], float)
    if np.isnan(meters).all():
        return None
    locations = [member.annotated.location for member in members]
    return round(float(np.nansum(SharedMeters(locations).count_once(meters))))


def _over_redline(excess: dict[str, float], now: float) -> Condition:
    if not excess:
        return condition("OverRedline", None, "NoInlets", "No inlet has a fresh reading.", now)
    if over := [name for name, kelvin in excess.items() if kelvin > 0]:
        return condition("OverRedline", True, "HotInlets", f"Too hot: {listing(over)}.", now)
    return condition("OverRedline", False, "WithinRedline", "", now)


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
