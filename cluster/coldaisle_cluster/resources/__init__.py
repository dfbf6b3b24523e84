"""The custom resources. Their CRDs are generated from these models."""

from coldaisle_cluster.resources.base import Condition, Metadata, Resource
from coldaisle_cluster.resources.cooling_unit import CoolingUnit, CoolingUnitSpec, CoolingUnitStatus
from coldaisle_cluster.resources.cooling_zone import CoolingZone, CoolingZoneStatus
from coldaisle_cluster.resources.node_power import NodePower, NodePowerSpec, NodePowerStatus
from coldaisle_cluster.resources.node_telemetry import NodeTelemetry, NodeTelemetryStatus
from coldaisle_cluster.resources.thermal_model import (
    ModelVersion,
    ThermalModel,
    ThermalModelSpec,
    ThermalModelStatus,
    TrainingInputs,
)

RESOURCES = (CoolingZone, CoolingUnit, NodePower, NodeTelemetry, ThermalModel)

__all__ = [
    "RESOURCES",
    "Condition",
    "CoolingUnit",
    "CoolingUnitSpec",
    "CoolingUnitStatus",
    "CoolingZone",
    "CoolingZoneStatus",
    "Metadata",
    "ModelVersion",
    "NodePower",
    "NodePowerSpec",
    "NodePowerStatus",
    "NodeTelemetry",
    "NodeTelemetryStatus",
    "Resource",
    "ThermalModel",
    "ThermalModelSpec",
    "ThermalModelStatus",
    "TrainingInputs",
]
