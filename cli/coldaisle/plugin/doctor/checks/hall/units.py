"""What each cooling unit's points decode to, and whether it can be controlled."""

from collections import defaultdict
from collections.abc import Sequence

from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.collect.units import ReadUnit
from coldaisle.plugin.doctor.findings import ERROR, NOTE, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.unread import known, known_or
from coldaisle_cluster.cooling_units.client import UnitReading
from coldaisle_cluster.cooling_units.profiles import point_map, set_point_place
from coldaisle_cluster.cooling_units.wording import explain, point_name
from coldaisle_cluster.resources import CoolingUnit
from coldaisle_cluster.resources.cooling_unit import RESUME_ANNOTATION, Point
from coldaisle_models.cooling_units.unit import UnitMemory, UnitState
from coldaisle_operator.reporting.conditions import find

_FORMATS = {"fan_speed": "{:.0%}", "power": "{:,.0f} W", "watchdog": "{:g}"}
_RECENT_SECONDS = 180.0
_RETURN_LIKE_KELVIN = 4.0


def units(snapshot: Snapshot) -> Findings:
    if not (found := known(snapshot.units)):
        yield passed("There is no CoolingUnit.")
    for resource, reading in found:
        yield from _points(resource, reading, snapshot)
        yield from _operators_view(resource, reading, snapshot)
        name, zone = resource.metadata.name, resource.spec.zone
        if zone not in snapshot.zone_names:
            message = f"CoolingUnit {name} is in zone {zone}, which has no nodes."
            yield Finding(WARNING, "UnitWithoutZone", message, "Spell it as the nodes do.")
        elif resource.spec.mode == "Control" and zone not in known_or(snapshot.zones, [zone]):
            message = f"CoolingUnit {name} is in Control, but zone {zone} gets no advice."
            yield Finding(WARNING, "UnitWithoutAdvice", message, "Give the zone a CoolingZone.")
    yield from _duplicates(found)


def _points(resource: CoolingUnit, reading: UnitReading, snapshot: Snapshot) -> Findings:
    name, source = resource.metadata.name, "reads"
    if not reading.raw and (reported := _reported(resource, snapshot.now)):
        source = f"cannot be read from here ({reading.problems['set_point']}). The operator reads"
        reading = reported
    places = point_map(resource.spec).places
    yield Finding(
        NOTE,
        "UnitPoints",
        f"CoolingUnit {name} {source} these values. Compare them with its panel.",
        objects=[_line(key, point, reading) for key, point in places.items()],
    )
    unit = reading.as_unit(name, resource.spec, UnitMemory(), wants_control=False)
    supply, set_point = reading.values.get("supply_air"), unit.set_point_celsius
    if not unit.is_plausible:
        yield Finding(ERROR, f"Unit{unit.state}", f"CoolingUnit {name}: {explain(unit, reading)}")
    elif reading.problems:
        message = f"Some points of CoolingUnit {name} fail."
        yield Finding(WARNING, "UnitPointFails", message, "Check their places and scales.")
    elif (
        supply
        and set_point
        and set_point - supply > _RETURN_LIKE_KELVIN
        and not unit.regulates_return
    ):
        message = f"The air of CoolingUnit {name} is much colder than its set point."
        command = snapshot.shell.patch(
            "coolingunit", name, change={"spec": {"regulates": "Return"}}
        )
        fix = "If that set point governs return air:"
        yield Finding(WARNING, "UnitMayRegulateReturn", message, fix, [command])


def _line(key: str, point: Point, reading: UnitReading) -> str:
    place = point.object_id or point.oid or f"{point.table.lower()} register {point.address}"
    if key not in reading.values:
        return f"{point_name(key)} at {place}: {reading.problems.get(key, 'not read')}"
    raw = f", from {reading.raw[key]:g}" if key in reading.raw and key != "watchdog" else ""
    value = _FORMATS.get(key, "{:.4g} °C").format(reading.values[key])
    return f"{point_name(key)} at {place}: {value}{raw}"


def _reported(resource: CoolingUnit, now: float) -> UnitReading | None:
    """What the operator has read lately. Units are often on a network that only it can reach."""
    status = resource.status
    if status.set_point_celsius is None or status.observed_at is None:
        return None
    if now - status.observed_at.timestamp() > _RECENT_SECONDS:
        return None
    values = {
        "set_point": status.set_point_celsius,
        "supply_air": status.supply_celsius,
        "return_air": status.return_celsius,
        "fan_speed": status.fan_speed,
        "power": status.power_watts,
    }
    failed = (key for key in point_map(resource.spec).points if values.get(key, 0) is None)
    return UnitReading(
        values={key: value for key, value in values.items() if value is not None},
        problems=dict.fromkeys(failed, "see the unit's Ready condition"),
    )


def _operators_view(resource: CoolingUnit, reading: UnitReading, snapshot: Snapshot) -> Findings:
    name, status, spec = resource.metadata.name, resource.status, resource.spec
    ready = find(status.conditions, "Ready")
    if ready is None or status.state is None or status.state is UnitState.IMPLAUSIBLE:
        return
    message = f"CoolingUnit {name}: {ready.message}"
    if status.state is UnitState.UNREACHABLE and "set_point" in reading.values:
        fix = "It answers from here. Check networkPolicy.coolingUnits"
        fix += " and coolingUnits.secretNames." if spec.snmp else "."
        yield Finding(ERROR, "OperatorCannotReadUnit", message, fix)
    elif status.state is UnitState.OVERRIDDEN and status.memory.overridden_at:
        change = f"{RESUME_ANNOTATION}={snapshot.now:.0f}"
        message = f"Someone has set CoolingUnit {name}, so Coldaisle leaves it alone."
        commands = snapshot.shell.annotate("coolingunit", [name], change)
        yield Finding(
            WARNING, "UnitOverridden", message, "To go on from their set point:", commands
        )
    elif not (status.state.is_well or status.state is UnitState.UNREACHABLE):
        yield Finding(WARNING, f"Unit{status.state}", message)


def _duplicates(found: Sequence[ReadUnit]) -> Findings:
    names = defaultdict(list)
    for resource, _ in found:
        names[set_point_place(resource.spec)].append(resource.metadata.name)
    for same in names.values():
        if len(same) > 1:
            message = "These CoolingUnits name the same set point."
            yield Finding(WARNING, "DuplicateUnit", message, "Keep one.", objects=same)
