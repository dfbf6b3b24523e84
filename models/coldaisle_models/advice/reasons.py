"""Why the advice is what it is.

Nodes that are not ready need no reading, and the model keeps their margin. If one of the hottest
inlets is silent and the model lacks it, the raise is withdrawn.
"""

from enum import StrEnum


class Reason(StrEnum):
    AT_LIMIT = "AtLimit"
    LEAST_POWER = "LeastPower"
    NO_EVIDENCE = "NoEvidence"
    PROBING = "Probing"
    NEAR_THROTTLING = "NearThrottling"
    SETTLING = "Settling"
    NOT_FOLLOWED = "NotFollowed"
    UNIT_NOT_READY = "UnitNotReady"
    HOT_INLET_SILENT = "HotInletSilent"
    TOO_FEW_INLETS = "TooFewInlets"
    NO_MODEL = "NoModel"
    SUPPLY_UNKNOWN = "SupplyUnknown"
    BELOW_LIMITS = "BelowLimits"
    COOLING_INCIDENT = "CoolingIncident"
    PAUSED = "Paused"
    NO_ZONE = "NoZone"
    OPERATOR_STOPPED = "OperatorStopped"

    @property
    def message(self) -> str:
        return _MESSAGES[self]


_MESSAGES = {
    Reason.AT_LIMIT: "The set point is as warm as is safe, or as the zone's limits allow.",
    Reason.LEAST_POWER: "Warmer air would be safe, but is not sure to lower the total power.",
    Reason.NO_EVIDENCE: (
        "No raise without spec.cooling.plant, or a cooling meter that has seen the set point move."
    ),
    Reason.PROBING: "The set point steps between safe values, to learn what the plant gains.",
    Reason.NEAR_THROTTLING: "No raise while a processor is near throttling.",
    Reason.SETTLING: "The set point goes up a step each time that the air has settled.",
    Reason.NOT_FOLLOWED: "No further raise until the supply air follows the set point.",
    Reason.UNIT_NOT_READY: "No raise while one of the zone's CoolingUnits is not Ready.",
    Reason.HOT_INLET_SILENT: "No raise while one of the hottest inlets has no fresh reading.",
    Reason.TOO_FEW_INLETS: "No raise while too few inlets have a fresh reading.",
    Reason.NO_MODEL: "No raise without an inlet model, which tells what more load would do.",
    Reason.SUPPLY_UNKNOWN: (
        "No raise without spec.fixedSupplyCelsius, or a supply reading that shows the set point."
    ),
    Reason.BELOW_LIMITS: "The supply air is colder than spec.minSupplyCelsius lets advice be.",
    Reason.COOLING_INCIDENT: "No raise while the zone's cooling has failed.",
    Reason.PAUSED: "The zone is paused.",
    Reason.NO_ZONE: "The zone has no nodes, or its CoolingZone is gone.",
    Reason.OPERATOR_STOPPED: "The operator was stopped, and withdrew its advice.",
}
