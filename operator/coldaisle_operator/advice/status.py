"""A zone's standing, as its CoolingZone shows it. No I/O happens here."""

from coldaisle_cluster.resources import Condition, CoolingZoneStatus
from coldaisle_cluster.resources.cooling_zone import COOLING_INCIDENT, SUPPLY_ADVISED
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Memory
from coldaisle_models.advice.standing import Standing
from coldaisle_operator.conditions import condition, merged

_RESTLESS = {"inferred_supply_celsius", "hottest_inlets"}
"""These follow the sensors' noise, so they are stored only along with something else."""


def restored(status: CoolingZoneStatus) -> Standing:
    return Standing(status.advice, status.advice_memory or Memory())


def with_standing(status: CoolingZoneStatus, standing: Standing, now: float) -> CoolingZoneStatus:
    reason = standing.reason or Reason.NO_ZONE
    advised = condition(SUPPLY_ADVISED, standing.advice is not None, reason, reason.message, now)
    conditions = merged(status.conditions, advised, incident_condition(standing, now))
    return status.model_copy(
        update={
            "advice": standing.advice,
            "advice_memory": standing.memory,
            "conditions": conditions,
        }
    )


def incident_condition(standing: Standing, now: float) -> Condition:
    if incident := standing.memory.open_incident:
        message = (
            f"Most inlets rose together, from a mean of {incident.inlets_before_celsius:g} °C,"
            " by more than load and the set point explain. Check the cooling units."
        )
        return condition(COOLING_INCIDENT, True, "InletsRose", message, now)
    if standing.in_incident is False:
        return condition(COOLING_INCIDENT, False, "NoSignOfFailure", "", now)
    message = "Too few inlets have a fresh reading to tell."
    return condition(COOLING_INCIDENT, None, Reason.TOO_FEW_INLETS, message, now)


def is_worth_writing(before: CoolingZoneStatus, after: CoolingZoneStatus) -> bool:
    ignored = {"advice_memory": _RESTLESS}
    return before.model_dump(exclude=ignored) != after.model_dump(exclude=ignored)
