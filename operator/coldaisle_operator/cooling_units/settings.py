"""How the CoolingUnits are read, and whether they may be set."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class UnitSettings:
    unit_interval_seconds: float = 10.0
    """How often each unit is read. New advice is written at once."""
    unit_control: bool = True
    """Without it, a unit in Control is treated as if it were in Observe."""
