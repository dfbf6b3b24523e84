"""What the user asks of a zone's supply advice. This is `spec.advice` of a CoolingZone."""

from pydantic import Field

from coldaisle_models.support.schema import Schema


class AdvicePolicy(Schema):
    """How the supply air's set point is advised."""

    count_on_placement: bool = False
    """Also advise the further gain that holds only while Coldaisle places the pods."""
    probe: bool = False
    """Step between safe set points until `cooling_watts` shows what warmer air saves. It needs a
    supply sensor, and takes at most ten days in thirty. It also lowers several CoolingUnits in
    turn, until it is known where their air goes."""
    unit_spread_kelvin: float = Field(default=3.0, ge=0, le=6)
    """How much further one CoolingUnit may be moved than another. With 0 they move together."""
    peak_hours: int = Field(default=168, ge=1, le=168)
    """How far back the peak load is remembered, at which the advice keeps the margin."""
    cooling_lag_seconds: float = Field(default=300.0, ge=1, le=3600)
    """The time constant with which the supply air follows its set point."""
    valid_seconds: int = Field(default=300, ge=10, le=3600)
    """How long advice holds unless it is renewed."""
