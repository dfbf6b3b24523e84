"""Where a unit's values are: what its spec says, and for the rest its product's profile.

The profiles follow Liebert's IntelliSlot Modbus/BACnet Reference Guide (table 8), APC's
PowerNet-MIB and the Stulz-WIB8000-MIB. None has been tried on hardware.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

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
    """By the field of `Points`, and `watchdog`."""
    regulates_return: bool = False
    degrees: Degrees = field(default_factory=Degrees)
    requirement: Requirement | None = None

    @property
    def places(self) -> dict[str, Point]:
        return {"set_point": self.set_point, **self.points}


_IN_ROW = "1.3.6.1.4.1.318.1.1.13.3.2"
_WIB_UNITS = "1.3.6.1.4.1.29462.10.2.1"
# A general set point governs whichever sensor is in control, so the warier case is assumed.
_PROFILES = {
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
    "StulzWIB8000": PointMap(
        Point(oid=f"{_WIB_UNITS}.2.1.1.1.1.1.1173", scale=0.1),
        {
            "supply_air": Point(oid=f"{_WIB_UNITS}.1.1.1.1.1.1.1193", scale=0.1),
            "return_air": Point(oid=f"{_WIB_UNITS}.1.1.1.1.1.1.1192", scale=0.1),
        },
        regulates_return=True,
    ),
}


def point_map(spec: CoolingUnitSpec) -> PointMap:
    profile = _PROFILES[spec.profile] if spec.profile else PointMap()
    if spec.snmp and (index := spec.snmp.index):
        profile = _at_row(profile, index)
    place = {"address", "object_id", "oid", "scale"}
    given = spec.connection.model_dump(include=place, exclude_none=True, by_alias=False)
    set_point = profile.set_point.model_copy(update=given)
    step = spec.step_degrees or 0.1
    if not spec.bacnet:  # A whole number between two steps could be the warmer one.
        step = set_point.scale * max(math.ceil(round(step / set_point.scale, 6)), 1)
    points = profile.points | {name: point for name, point in spec.points if point}
    if spec.watchdog:
        points["watchdog"] = Point(**spec.watchdog.model_dump(include=place, by_alias=False))
    return PointMap(
        set_point=set_point,
        points=points,
        regulates_return=spec.regulates == "Return" if spec.regulates else profile.regulates_return,
        degrees=Degrees(step, is_fahrenheit=spec.temperature_unit == "Fahrenheit"),
        requirement=profile.requirement,
    )


def set_point_place(spec: CoolingUnitSpec) -> Hashable:
    """The same for two specs that name one set point."""
    connection, point = spec.connection, point_map(spec).set_point
    device = connection.host.lower(), connection.port, spec.modbus and spec.modbus.device_id
    return *device, point.address, point.object_id, point.oid and point.oid.lstrip(".")


def _at_row(profile: PointMap, index: str) -> PointMap:
    points = {
        name: point.model_copy(update={"oid": f"{point.oid}.{index}"})
        for name, point in profile.places.items()
    }
    return replace(profile, set_point=points.pop("set_point"), points=points)
