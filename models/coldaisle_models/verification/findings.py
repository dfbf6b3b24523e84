"""What a verification finds. This is also its JSON, in which null is unknown."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

from coldaisle_models.assessment.figures import Figure

Range = tuple[Figure, Figure]
Scope = Literal["facility", "servers", "cooling"]
Verdict = Literal["saved", "used-more", "unclear", "too-little-data"]
CaveatCode = Literal[
    "too-little-data",
    "short-baseline",
    "short-reporting-period",
    "outside-baseline",
    "poor-fit",
    "no-cooling-meter",
    "no-work",
    "no-weather",
    "gaps",
    "unknown-sizes",
    "fleet-changed",
    "unmetered-nodes",
    "silent-nodes-off",
    "silent-nodes-running",
]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True, use_attribute_docstrings=True)


class Caveat(_Record):
    code: CaveatCode
    message: str


class Period(_Record):
    start: datetime
    end: datetime
    hours: Figure
    """Those that have readings."""
    mean_watts: Figure
    busy_cores: Figure | None
    busy_gpus: Figure | None
    outdoor_celsius: Figure | None
    """Means, of the conditions that the baseline is adjusted for."""


class Point(_Record):
    """The means of a few hours, for a chart."""

    start: datetime
    seconds: float
    measured_watts: Figure
    baseline_watts: Figure


class ZoneSaving(_Record):
    """Energy is since the change. A negative saving is a loss."""

    zone: str
    scope: Scope | None = None
    """What the figures cover. `facility` is servers and cooling."""
    saved_kwh: Figure | None = None
    saved_kwh_range: Range | None = None
    """The 95% interval, widened by all that had to be assumed."""
    saved_cost: Figure | None = None
    saved_cost_range: Range | None = None
    saved_server_kwh: Figure | None = None
    saved_cooling_kwh: Figure | None = None
    baseline_kwh: Figure | None = None
    """What the zone would have used, for the same work and weather."""
    measured_kwh: Figure | None = None
    metered_share: Figure | None = None
    """Of the servers' energy since the change. The rest is from their power curves."""
    baseline_error_share: Figure | None = None
    """The CV(RMSE) of the baseline's hours."""
    before: Period | None = None
    after: Period | None = None
    caveats: tuple[Caveat, ...] = ()
    points: tuple[Point, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        if self.saved_kwh_range is None:
            return "too-little-data"
        low, high = self.saved_kwh_range
        return "saved" if low > 0 else "used-more" if high < 0 else "unclear"

    @computed_field  # type: ignore[prop-decorator]
    @property
    def saved_share(self) -> float | None:
        """Of `baseline_kwh`."""
        if self.saved_kwh is None or not self.baseline_kwh:
            return None
        return round(self.saved_kwh / self.baseline_kwh, 5) + 0.0

    def priced(self, price_per_kwh: float) -> "ZoneSaving":
        if self.saved_kwh is None or self.saved_kwh_range is None:
            return self
        low, high = (price_per_kwh * kwh for kwh in self.saved_kwh_range)
        costs = {"saved_cost": price_per_kwh * self.saved_kwh, "saved_cost_range": (low, high)}
        return self.model_copy(update=costs)


class Verification(_Record):
    format_version: Literal[1] = 1
    changed_at: datetime
    price_per_kwh: float
    currency: str
    is_price_assumed: bool
    zones: tuple[ZoneSaving, ...]
