"""What is usual for each inlet, and how far it has risen beyond what load and set points explain.

The baseline is an exponential moving average over three spans. The shortest shows a sudden failure,
and the longest one that takes all day.
"""

from dataclasses import dataclass

import numpy as np

from coldaisle_models.advice.air import Air
from coldaisle_models.support.arrays import Floats

_SPANS_SECONDS = np.array([900.0, 2 * 3600.0, 24 * 3600.0])
_FIRST_SPAN_SECONDS = 300.0
"""The shortest span grows from this, as a first reading may catch a unit that cycles at its low."""

_ERROR_SHARE = 0.3
"""How far the effect of load or of a set point on one inlet may be from what is expected."""
_ROUNDING_KELVIN = 0.5


@dataclass(frozen=True, slots=True)
class Baseline:
    """Arrays are [span, inlet]. An inlet's averages move only while it reports."""

    began_at: float
    inlet_celsius: Floats
    """NaN until the inlet's first reading."""
    load_kelvin: Floats
    set_point_celsius: Floats
    raised_kelvin: Floats
    """How far over its average the set point may have taken the air. This fades as the average
    does, and not as the set point falls, since nothing says that a lowering is obeyed."""

    @classmethod
    def begin(cls, air: Air) -> "Baseline":
        unknown = np.full((len(_SPANS_SECONDS), len(air.locations)), np.nan)
        return cls(air.at, unknown, unknown, unknown, np.zeros_like(unknown))

    def lacks_a_start(self, air: Air) -> bool:
        has_no_set_point = np.isnan(self.set_point_celsius[0]) & ~np.isnan(air.expected_celsius)
        is_unstarted = np.isnan(self.inlet_celsius[0]) | has_no_set_point
        return bool((is_unstarted & ~np.isnan(air.inlet_celsius)).any())

    def seeded(self, air: Air, set_point_celsius: float, risen_kelvin: Floats) -> "Baseline":
        """With a start for the inlets that report for the first time.

        `set_point_celsius` is the one that they are read at, and `risen_kelvin` how far each is
        known to have risen already, at some pace.
        """
        is_new = np.isnan(self.inlet_celsius)
        is_long = np.arange(len(_SPANS_SECONDS))[:, None] > 0
        return Baseline(
            self.began_at,
            np.where(is_new, air.inlet_celsius - is_long * risen_kelvin, self.inlet_celsius),
            np.where(is_new, air.load_kelvin, self.load_kelvin),
            np.where(
                is_new | np.isnan(self.set_point_celsius), set_point_celsius, self.set_point_celsius
            ),
            self.raised_kelvin,
        )

    def rise_kelvin(self, air: Air) -> Floats:
        """[span, inlet]. NaN without a fresh reading."""
        change = air.inlet_celsius - self.inlet_celsius
        reporting = ~np.isnan(change[0])
        if not reporting.any():
            return change
        from_load = air.load_kelvin - self.load_kelvin
        # What the coolest quarter has done shows how much of the set point's change was obeyed.
        in_order = np.sort((change - from_load)[:, reporting], axis=1)
        common = in_order[:, reporting.sum() // 4, None]
        from_set_point = np.clip(
            common + _ERROR_SHARE * np.abs(common) + _ROUNDING_KELVIN,
            np.fmin(air.expected_celsius - self.set_point_celsius, 0.0),
            self._raised_kelvin(air),
        )
        # Load that fell explains nothing: many cooling units answer it with warmer air.
        rise = change - from_set_point - (1 + _ERROR_SHARE) * np.maximum(from_load, 0.0)
        return rise - np.clip(rise, 0.0, np.maximum(air.boot_kelvin, 0.0))

    def including(self, air: Air, seconds: float) -> "Baseline":
        """With the air of a step that was that long."""
        spans = _SPANS_SECONDS.copy()
        spans[0] = min(spans[0], _FIRST_SPAN_SECONDS + air.at - self.began_at)
        weight = -np.expm1(-seconds / spans)[:, None] * ~np.isnan(air.inlet_celsius)

        def averaged(usual: Floats, latest: Floats | float) -> Floats:
            return np.where(weight > 0, usual + weight * (latest - usual), usual)

        return Baseline(
            self.began_at,
            averaged(self.inlet_celsius, air.inlet_celsius),
            averaged(self.load_kelvin, air.load_kelvin),
            averaged(self.set_point_celsius, air.expected_celsius),
            (1 - weight) * self._raised_kelvin(air),
        )

    def _raised_kelvin(self, air: Air) -> Floats:
        return np.fmax(self.raised_kelvin, air.expected_celsius - self.set_point_celsius)
