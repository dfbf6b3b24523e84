"""What an assessment finds. This is also its JSON, in which null is unknown."""

from typing import Literal

from pydantic import Field, computed_field

from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.figures import Figure, Finding
from coldaisle_models.assessment.savings.findings import Lever, Savings, YearlyEnergy
from coldaisle_models.assessment.unit_loss import UnitLoss
from coldaisle_models.bundle.energy import NoSlope
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.plant import Basis

FORMAT_VERSION: Literal[1] = 1

Verdict = Literal["gain", "nothing-to-gain", "unclear", "too-little-data"]
HeadroomVerdict = Literal[
    "over-redline", "in-margin", "at-limit", "has-headroom", "too-early", "unknown"
]
SupplySource = Literal["measured", "given", "coolest-inlet"]
LoadSource = Literal["requests", "use", "power"]

DAY_HOURS = 23.0
"""A day's file lacks its last step."""
_CLEAR_LEAD = 0.95
"""Errors nearer than this ratio are a tie."""
_VISIBLE_KELVIN = 0.05
"""Less would be shown as 0.0 K."""


class Inlet(Finding):
    node: str
    rack: str | None
    slot: Figure | None
    highest_celsius: Figure
    """The reading that would be the highest with today's supply air."""
    highest_at: Figure
    """The last time that it read that, in Unix seconds."""
    median_celsius: Figure
    readings: int
    readings_over_redline: int
    supply_change_kelvin: Figure = 0.0
    """How much warmer the supply air is today than at `highest_at`."""

    @property
    def today_celsius(self) -> float:
        """The highest reading, as it would be with today's supply air."""
        return round(self.highest_celsius + self.supply_change_kelvin, 6)


class Glitch(Finding):
    """A brief jump of one inlet that no neighbour shared. It is left out."""

    node: str
    at: Figure
    """In Unix seconds."""
    celsius: Figure


class Coverage(Finding):
    """How much of the zone, and of the time, the telemetry shows."""

    nodes: int
    since: Figure | None
    """The first step, in Unix seconds."""
    hours: Figure
    """From the first row to the last."""
    hours_of_day: Figure = 24.0
    """How many of the day's 24 hours had readings from at least half of the inlets, on any day."""
    known_share: dict[str, Figure]
    """For each field, the share of all nodes' steps in those hours that have a value."""
    nodes_without_inlet: tuple[str, ...]
    frozen_inlets: tuple[str, ...] = ()
    """Their readings stood still while the others moved, so their real air is unknown."""
    glitch_count: int = 0
    glitches: tuple[Glitch, ...] = ()
    """The highest few."""

    @property
    def has_whole_day(self) -> bool:
        return min(self.hours, self.hours_of_day) >= DAY_HOURS


class ModelError(Finding):
    """Mean absolute errors of forecasts, on later time that the model had not seen."""

    ahead_seconds: Figure
    readings: int
    model_kelvin: Figure
    without_load_kelvin: Figure
    """Of the same model when it is not told the load. Only the difference speaks for placement."""
    last_reading_kelvin: Figure
    """Of taking each inlet to stay as it was."""

    def beats(self, rival_kelvin: float) -> bool:
        return self.model_kelvin < _CLEAR_LEAD * rival_kelvin


class Period(Finding):
    """All of a zone's readings in a short time."""

    start: float
    hottest_celsius: float
    mean_celsius: float
    coolest_celsius: float
    supply_celsius: float | None
    load: float | None


class HeatedInlet(Finding):
    """The hottest inlet of a group."""

    group: str
    node: str
    kelvin: tuple[float, ...]
    """What each of the sources adds by going from idle to full load."""
    total_kelvin: float
    """What all groups add, listed as sources or not."""


class HeatTable(Finding):
    """The groups of nodes with the hottest inlets, and those that warm them most."""

    by: Literal["rack", "node"]
    groups: int
    sources: tuple[str, ...]
    inlets: tuple[HeatedInlet, ...]


class Detail(Finding):
    """What only pictures can show."""

    locations: tuple[Location, ...] = ()
    inlets: tuple[Inlet, ...] = ()
    period_seconds: float = 0.0
    periods: tuple[Period, ...] = ()
    heat: HeatTable | None = None


class ZoneAssessment(Finding):
    zone: str
    levers: tuple[Lever, ...] = ()
    """The largest saving first. They overlap, so they do not add up."""
    supply_headroom_kelvin: Figure | None
    """Redline − margin − the highest trusted inlet, with today's supply air."""
    processor_headroom_kelvin: Figure | None = None
    """How much warmer the air can be before a CPU or GPU is near throttling."""
    placement_gain_kelvin: Figure | None
    """The hottest inlet under an even spread minus under Coldaisle, at the mean load."""
    placement_gain_range_kelvin: tuple[Figure, Figure] | None
    """What models of different parts of the time say. It is not a confidence interval."""
    headroom_with_placement_kelvin: Figure | None
    """The supply headroom under Coldaisle at the peak load."""
    placement_verdict: Verdict
    too_little_data: str | None
    """Why placement could not be assessed."""
    mean_load: Figure | None
    peak_load: Figure | None
    are_sizes_guessed: bool = False
    """The nodes differ in power, and the topology does not say whether they differ in size."""
    load_source: LoadSource | None = None
    """The best that is known of the load. With `power`, CPU use is unknown and only guessed."""
    supply_celsius: Figure | None
    """Today's mean supply air or, where that is neither measured nor given, the coolest inlet."""
    supply_source: SupplySource | None
    best_supply_celsius: Figure | None = None
    """The safe supply air of least total power. None with neither a stated nor a learned plant,
    and where today's air is a guess."""
    metered_supply_range_celsius: tuple[Figure, Figure] | None = None
    """The supply air in which the cooling's meter learned its slope."""
    plant_basis: Basis = "unknown"
    """What tells how the supply air changes the cooling's power."""
    has_cooling_meter: bool = False
    no_slope_reason: NoSlope | None = None
    """Why that meter does not tell."""
    estimated_savings: Savings
    yearly_energy: YearlyEnergy | None
    model_error: ModelError | None
    limiting_inlets: tuple[Inlet, ...]
    """The hottest first."""
    inlets_over_redline: int
    unit_losses: tuple[UnitLoss, ...] = ()
    """For each cooling unit, where several report their supply air."""
    coverage: Coverage
    detail: Detail = Field(default=Detail(), exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def headroom_verdict(self) -> HeadroomVerdict:
        """More readings can only lower the headroom, so a "no" needs no whole day."""
        headroom = self.supply_headroom_kelvin
        if headroom is None:
            return "unknown"
        if self.inlets_over_redline and headroom < 0:
            return "over-redline"
        if headroom <= -_VISIBLE_KELVIN:
            return "in-margin"
        if not self.coverage.has_whole_day:
            return "too-early"
        return "at-limit" if self.safe_raise_kelvin < _VISIBLE_KELVIN else "has-headroom"

    @property
    def safe_raise_kelvin(self) -> float:
        """The headroom of the inlets, or that of the processors if it is less."""
        inlets, processors = self.supply_headroom_kelvin or 0.0, self.processor_headroom_kelvin
        return inlets if processors is None else min(inlets, processors)


class Assessment(Finding):
    format_version: Literal[1] = FORMAT_VERSION
    redline_celsius: Figure
    margin_kelvin: Figure
    utilization_ceiling: Figure
    assumptions: Assumptions
    impossible_values: dict[str, int]
    """How many of each field were set aside."""
    fahrenheit_nodes: tuple[str, ...] = ()
    """Their temperatures were left out."""
    zones: tuple[ZoneAssessment, ...]

    @property
    def limit_celsius(self) -> float:
        return self.redline_celsius - self.margin_kelvin
