"""How a unit stands, as its CoolingUnit shows it. No I/O happens here."""

import math
from collections.abc import Sequence
from statistics import fmean

from coldaisle_cluster.cooling_units.client import UnitReading
from coldaisle_cluster.resources import CoolingUnitStatus
from coldaisle_models.cooling_units.unit import Unit
from coldaisle_models.hall.readings import is_possible
from coldaisle_models.support.schema import moment
from coldaisle_operator.reporting.conditions import condition, merged

_HEARTBEAT_SECONDS = 60.0
_REAL_CHANGE = {
    "supply_celsius": {"abs_tol": 0.25},
    "return_celsius": {"abs_tol": 1.0},
    "fan_speed": {"abs_tol": 0.1},
    "power_watts": {"rel_tol": 0.2},
}


def unit_status(
    before: CoolingUnitStatus, unit: Unit, reading: UnitReading, message: str, now: float
) -> CoolingUnitStatus:
    values = reading.values
    ready = condition("Ready", unit.state.is_well, unit.state, message, now)
    set_point, supply, returned = (
        None if each is None else round(each, 2)
        for each in (unit.set_point_celsius, values.get("supply_air"), values.get("return_air"))
    )
    return CoolingUnitStatus(
        state=unit.state,
        observed_at=moment(now) if reading.raw else before.observed_at,
        set_point_celsius=set_point,
        supply_celsius=supply,
        return_celsius=returned,
        fan_speed=values.get("fan_speed"),
        power_watts=values.get("power"),
        memory=unit.memory,
        seen_resume=before.seen_resume,
        conditions=merged(before.conditions, ready),
    )


def is_worth_writing(before: CoolingUnitStatus, after: CoolingUnitStatus) -> bool:
    restless = {"observed_at": True, "memory": {"fed_at"}, **dict.fromkeys(_REAL_CHANGE, True)}
    if before.model_dump(exclude=restless) != after.model_dump(exclude=restless):  # type: ignore[arg-type]
        return True
    then, now = (
        each.observed_at.timestamp() if each.observed_at else 0 for each in (before, after)
    )
    return abs(now - then) >= _HEARTBEAT_SECONDS or not all(
        math.isclose(getattr(before, field) or 0, getattr(after, field) or 0, **tolerance)
        for field, tolerance in _REAL_CHANGE.items()
    )


def delivered_celsius(unit: CoolingUnitStatus) -> float | None:
    """The unit's supply air. The sensor of one on standby reads the room."""
    celsius = unit.supply_celsius
    is_real = celsius and unit.fan_speed != 0 and is_possible("supply_celsius", celsius)
    return celsius if is_real else None


def zone_air(units: Sequence[CoolingUnitStatus]) -> dict[str, float]:
    """The fields of a Reading that a zone's units give."""
    air = {}
    if supplies := list(filter(None, map(delivered_celsius, units))):
        air["supply_celsius"] = round(fmean(supplies), 1)
    if speeds := [unit.fan_speed for unit in units if unit.fan_speed is not None]:
        air["cooling_fan_speed"] = round(fmean(speeds), 2)
    watts = [unit.power_watts for unit in units if unit.power_watts is not None]
    # A sum that lacks a unit would pass for a saving.
    if len(watts) == len(units) and sum(watts) >= 1:
        air["cooling_watts"] = round(sum(watts))
    return air
