"""What the operator can be told. No settings import anything heavy, because `--help` reads them."""

import math
from dataclasses import dataclass, field, fields, is_dataclass

from coldaisle_cluster.api.timing import DEFAULT_TIMING, Timing
from coldaisle_models.support.errors import InputError
from coldaisle_operator.advice.settings import AdviceSettings
from coldaisle_operator.cooling_units.settings import UnitSettings
from coldaisle_operator.extenders.settings import ExtenderSettings
from coldaisle_operator.node_power.settings import NodePowerSettings
from coldaisle_operator.rebalancing.settings import RebalancingSettings
from coldaisle_operator.telemetry.settings import TelemetrySettings
from coldaisle_operator.training.settings import TrainingSettings
from coldaisle_operator.usage.settings import UsageSettings


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A concern's fields have the names of the command's options."""

    namespace: str = "default"
    """Where the model ConfigMaps and the extenders' Leases are."""
    health_address: str | None = None
    """HOST:PORT for /healthz, /readyz and /metrics."""
    timing: Timing = DEFAULT_TIMING
    telemetry: TelemetrySettings = field(default_factory=TelemetrySettings)
    usage: UsageSettings = field(default_factory=UsageSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    advice: AdviceSettings = field(default_factory=AdviceSettings)
    units: UnitSettings = field(default_factory=UnitSettings)
    rebalancing: RebalancingSettings = field(default_factory=RebalancingSettings)
    node_power: NodePowerSettings = field(default_factory=NodePowerSettings)
    extenders: ExtenderSettings = field(default_factory=ExtenderSettings)

    def __post_init__(self) -> None:
        for concern in filter(is_dataclass, vars(self).values()):
            for number in (each.name for each in fields(concern) if each.type is float):
                if not 0 < getattr(concern, number) < math.inf:
                    raise InputError(f"--{number.replace('_', '-')} must be a number above 0")
