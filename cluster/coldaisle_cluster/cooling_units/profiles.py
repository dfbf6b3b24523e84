"""Where a unit's values are: what its spec says, and for the rest its product's profile.

The profiles follow Liebert's IntelliSlot Modbus/BACnet Reference Guide (table 8) and APC's
PowerNet-MIB. None has been tried on hardware.
"""

import math
from dataclasses import dataclass, field

from coldaisle_cluster.resources.cooling_unit import CoolingUnitSpec, Point
from coldaisle_models.cooling_units.unit import Degrees


@dataclass(frozen=True)
class Requirement:
    """A setting of the unit without which the set point has no effect."""

    point: Point
    value: float
    otherwise: str


@dataclass(frozen=True)
class PointMap:
    set_point: Point = field(default_factory=Point)
    points: dict[str, Point] = field(default_factory=dict)
    """By the field of `Points`."""
    regulates_return: bool = False
    degrees: Degrees = field(default_factory=Degrees)
    watchdog: Point | None = None
    requirement: Requirement | None = None


_IN_ROW = "1.3.6.1.4.1.318.1.1.13.3.2"
_PROFILES = {
    # The general set point governs whichever sensor is in control, so the warier case is assumed.
    "LiebertICOM": PointMap(Point(address=22, scale=0.1), regulates_return=True),
    "LiebertICOMSupply": PointMap(
        Point(address=19),
        requirement=Requirement(
            Point(address=261), 2, "the supply sensor's role (register 40262) is not Control"
        ),
    ),
    "APCInRowRC": PointMap(
        Point(oid=f"{_IN_ROW}.1.2.4.0", scale=0.1),
        {
            "supply_air": Point(oid=f"{_IN_ROW}.2.2.9.0", scale=0.1),
            "return_air": Point(oid=f"{_IN_ROW}.2.2.11.0", scale=0.1),
            "fan_speed": Point(oid=f"{_IN_ROW}.2.2.16.0", scale=0.1),
        },
    ),
}


def point_map(spec: CoolingUnitSpec) -> PointMap:
    profile = _PROFILES[spec.profile] if spec.profile else PointMap()
    place = {"address", "object_id", "oid", "scale"}
    given = spec.connection.model_dump(include=place, exclude_none=True, by_alias=False)
    set_point = profile.set_point.model_copy(update=given)
    step = spec.step_degrees or 0.1
    if not spec.bacnet:  # A whole number between two steps could be the warmer one.
        step = set_point.scale * max(math.ceil(round(step / set_point.scale, 6)), 1)
    watchdog = spec.watchdog and spec.watchdog.model_dump(include=place, by_alias=False)
    return PointMap(
        set_point=set_point,
        points=profile.points | {name: point for name, point in spec.points if point},
        regulates_return=spec.regulates == "Return" if spec.regulates else profile.regulates_return,
        degrees=Degrees(step, is_fahrenheit=spec.temperature_unit == "Fahrenheit"),
        watchdog=Point(**watchdog) if watchdog else None,
        requirement=profile.requirement,
    )
