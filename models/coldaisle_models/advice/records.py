"""What stands in a CoolingZone's status, and so survives a restart."""

from pydantic import AwareDatetime, Field

from coldaisle_models.support.schema import Schema


class Advice(Schema):
    """The set point for the zone's supply air."""

    supply_celsius: float
    """The set point."""
    expires_at: AwareDatetime
    """From then on the advice is void, even if it still stands here."""
    limiting_inlet: str
    """The inlet that would be the first to lose its margin in warmer air."""
    safe_supply_celsius: float
    """The warmest set point that is safe now."""
    best_supply_celsius: float | None = None
    """The safe set point of least total power, which the advice steps toward. Absent with neither
    a stated plant nor a learned one."""
    fixed_supply_celsius: float | None = None
    """The set point without advice."""
    unattended_supply_celsius: float | None = None
    """The warmest set point that keeps half the margin at full load for ever, or the fixed one if
    that is warmer. A CoolingUnit without a watchdog gets no more."""
    unit_supply_celsius: dict[str, float] | None = None
    """By CoolingUnit, a set point of its own, to which it moves as it would to `supplyCelsius`."""
    needs_watchdogs: bool | None = None
    """Whether those are safe only while every unit has a watchdog."""
    further_gain_kelvin: float
    """How much warmer the air can be under the recent placement than under an even spread. It is
    part of the advice only with spec.advice.countOnPlacement."""
    estimated_saving_watts: float | None = None
    """What obeying saves in servers and cooling together, against the fixed set point. Absent
    where it would be a guess."""
    least_saving_watts: float | None = None
    """The lower end of its 95% range."""
    most_saving_watts: float | None = None
    """The upper end."""

    def is_valid(self, now: float) -> bool:
        return now < self.expires_at.timestamp()

    def for_unit(self, unit: str) -> float:
        return (self.unit_supply_celsius or {}).get(unit, self.supply_celsius)

    def lowers_any(self, before: "Advice") -> bool:
        """Whether the zone, or one of its units, is asked for colder air than it was."""
        units = {*(self.unit_supply_celsius or ()), *(before.unit_supply_celsius or ())}
        is_lowered = (self.for_unit(unit) < before.for_unit(unit) for unit in units)
        return self.supply_celsius < before.supply_celsius or any(is_lowered)


class Peak(Schema):
    """The worst of one hour."""

    hour: AwareDatetime
    """When the hour began."""
    cpu_load: float
    """The busy share of the zone's CPUs."""
    gpu_load: float
    """The busy share of its GPUs."""
    rise_kelvin: float
    """The hottest inlet minus the supply air. An inlet with a redline of its own counts as if it
    were as near to the zone's."""
    inlet: str
    """Whose inlet that was."""


class Incident(Schema):
    """A time of failed cooling. Training leaves it out."""

    started_at: AwareDatetime
    """When it was noticed."""
    ended_at: AwareDatetime | None = None
    """Absent while it lasts."""
    inlets_before_celsius: float
    """The mean inlet of those racks before the air warmed."""
    racks: tuple[str, ...] = ()
    """The racks whose inlets rose. Without any, it is the zone as a whole."""
    warming_since: AwareDatetime | None = None
    """When the air began to warm, if that is known."""
    units: tuple[str, ...] = ()
    """The cooling units that failed while others worked, where their readings tell."""


class UnitAir(Schema):
    """One cooling unit's supply air."""

    supply_celsius: float
    """As last read."""
    read_at: AwareDatetime
    """When that was."""
    watched_since: AwareDatetime
    """When it was first read."""
    usual_celsius: float
    """Its mean over a day, less the changes of its set point."""
    swing_kelvin: float = 0.0
    """Its mean distance from that."""


class RackRise(Schema):
    """How far a rack's inlets are over their usual, beyond what load and the set point explain."""

    rise_kelvin: float
    """That rise."""
    inlet_celsius: float
    """The rack's mean inlet at that rise."""
    since: AwareDatetime | None = None
    """When it began. Absent while it is too small to tell from noise."""


class Memory(Schema):
    """What the operator must not forget about a zone."""

    raised_at: AwareDatetime | None = None
    """When the advice last went up."""
    eased_at: AwareDatetime | None = None
    """When it last stepped down without a need for safety."""
    probed_at: AwareDatetime | None = None
    """When the last probe began."""
    units_probed_at: AwareDatetime | None = None
    """When the last probe of several CoolingUnits began."""
    units: dict[str, UnitAir] = Field(default_factory=dict)
    """The air of each cooling unit, where the zone has several."""
    withdrawn_advice: Advice | None = None
    """The last advice that was withdrawn, which expired at that moment. The air lags behind it."""
    first_supply_celsius: float | None = None
    """The supply air when the zone was first seen. It stands in for spec.fixedSupplyCelsius."""
    found_supply_celsius: float | None = None
    """The mean set point at which the CoolingUnits in Control were found. It overrides both."""
    is_first_supply_refuted: bool = False
    """The air leapt when the first advice was obeyed, so that reading was not the set point."""
    supply_offset_kelvin: float | None = None
    """What the supply sensor read over the set point, before any advice or at the first."""
    inferred_supply_celsius: float | None = None
    """The supply air as last measured, moved on by the inlets' drift for want of a sensor."""
    hottest_inlets: tuple[str, ...] = ()
    """Those that were among the hottest when they last reported."""
    peaks: tuple[Peak, ...] = ()
    """The recent hours, and the earlier ones that no later hour has matched, oldest first."""
    racks: dict[str, RackRise] = Field(default_factory=dict)
    """How each rack has warmed. Nodes without a rack stand under an empty name."""
    incidents: tuple[Incident, ...] = ()
    """The latest incidents, oldest first."""

    @property
    def open_incident(self) -> Incident | None:
        return next((each for each in self.incidents if each.ended_at is None), None)

    def unit_supply_celsius(self, since: float) -> dict[str, float]:
        """Of the units that were read from then on."""
        fresh = {unit: air for unit, air in self.units.items() if air.read_at.timestamp() >= since}
        return {unit: air.supply_celsius for unit, air in fresh.items()}
