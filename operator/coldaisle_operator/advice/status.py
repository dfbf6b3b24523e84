"""The state of a zone's advice, as its CoolingZone shows it. No I/O happens here."""

from coldaisle_cluster.resources import Condition, CoolingZoneStatus
from coldaisle_cluster.resources.cooling_zone import COOLING_INCIDENT, SUPPLY_ADVISED
from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.incident import WARMING_KELVIN
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Memory
from coldaisle_models.hall.topology import natural_key
from coldaisle_operator.reporting.conditions import condition, merged

_RESTLESS = {"inferred_supply_celsius", "hottest_inlets", "racks", "units"}
"""These follow the sensors' noise, so they are stored only along with something else."""

_REAL_RISE_KELVIN = 0.75
"""A rack's rise is stored by itself once it has changed by more than noise does."""
_RACKS_PAUSE_SECONDS = 120.0
"""Among hundreds of racks, one always has."""


def with_advice(
    status: CoolingZoneStatus, advice_state: AdviceState, now: float
) -> CoolingZoneStatus:
    reason = advice_state.reason or Reason.NO_ZONE
    advised = condition(
        SUPPLY_ADVISED, advice_state.advice is not None, reason, reason.message, now
    )
    conditions = merged(status.conditions, advised, incident_condition(advice_state, now))
    return status.model_copy(
        update={
            "advice": advice_state.advice,
            "advice_memory": advice_state.memory,
            "conditions": conditions,
        }
    )


def incident_condition(advice_state: AdviceState, now: float) -> Condition:
    if incident := advice_state.memory.open_incident:
        racks = ", ".join(sorted(incident.racks, key=natural_key))
        units = ", ".join(sorted(incident.units, key=natural_key))
        message = (
            f"Inlets rose together, from a mean of {incident.inlets_before_celsius:g} °C,"
            " by more than load and the set point explain. "
            f"{f'Failed: {units}.' if units else 'Check the cooling units.'}"
            f"{racks and f' Racks: {racks}.'}"
        )
        return condition(
            COOLING_INCIDENT, True, "UnitFailed" if units else "InletsRose", message, now
        )
    if advice_state.in_incident is False:
        return condition(COOLING_INCIDENT, False, "NoSignOfFailure", "", now)
    message = "Too few inlets have a fresh reading to tell."
    return condition(COOLING_INCIDENT, None, Reason.TOO_FEW_INLETS, message, now)


def is_worth_writing(before: CoolingZoneStatus, after: CoolingZoneStatus, seconds: float) -> bool:
    """`seconds` is the time since the last write."""
    ignored = {"advice_memory": _RESTLESS}
    if before.model_dump(exclude=ignored) != after.model_dump(exclude=ignored):
        return True
    if seconds < _RACKS_PAUSE_SECONDS:
        return False
    then, now = ((each.advice_memory or Memory()).racks for each in (before, after))
    return then.keys() != now.keys() or any(
        abs(each.rise_kelvin - then[rack].rise_kelvin) >= _REAL_RISE_KELVIN
        and max(each.rise_kelvin, then[rack].rise_kelvin) > WARMING_KELVIN
        for rack, each in now.items()
    )
