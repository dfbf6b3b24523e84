"""A unit's state in words, for its Ready condition and for `doctor`."""

from coldaisle_cluster.cooling_units.client import UnitReading
from coldaisle_cluster.resources.cooling_unit import RESUME_ANNOTATION
from coldaisle_models.cooling_units.unit import Unit, UnitState, is_same


def explain(unit: Unit, reading: UnitReading, write_problem: str | None = None) -> str:
    others = (
        f"The {point_name(name)} fails: {problem}."
        for name, problem in reading.problems.items()
        if name != "set_point"
    )
    return " ".join((_state(unit, reading, write_problem), *others))


def point_name(key: str) -> str:
    return key.replace("_", " ")


def resume_command(name: str) -> str:
    return f"kubectl annotate coolingunit {name} --overwrite {RESUME_ANNOTATION}=$(date +%s)"


def _state(unit: Unit, reading: UnitReading, write_problem: str | None) -> str:
    failure = f"The last write failed: {write_problem or 'it did not read back'}."
    match unit.state:
        case UnitState.UNREACHABLE:
            return f"The set point cannot be read: {reading.problems.get('set_point')}."
        case UnitState.IMPLAUSIBLE:
            low, high = unit.plausible_celsius
            return (
                f"The set point decodes to {unit.set_point_celsius:.4g} °C, outside {low:g} to"
                f" {high:g}. Check its address, scale and temperatureUnit."
            )
        case UnitState.OVERRIDDEN if unit.memory.overridden_at:
            is_as_found = is_same(unit.set_point_celsius, unit.memory.first_celsius)
            cause = "Someone else has set the unit" + ", or it has restarted unseen" * is_as_found
            return f"{cause}. To go on: {resume_command(unit.name)}"
        case UnitState.OVERRIDDEN:
            return "A BACnet command of a higher priority holds the set point."
        case UnitState.WRITE_FAILED:
            return failure
        case UnitState.RESTORING:
            task = f"The set point is being put back to {unit.memory.first_celsius:.4g} °C."
            return f"{task} {failure}" if unit.memory.failed_writes else task
        case UnitState.CONTROLLING:
            return "The unit follows its zone's advice."
        case UnitState.OBSERVING:
            return "The unit is only read."
