"""One zone's energy today, its alternatives and its levers."""

from collections.abc import Sequence
from typing import NamedTuple

from coldaisle_models.assessment.findings import Inlet, SupplySource
from coldaisle_models.assessment.gain import PlacementGain
from coldaisle_models.assessment.savings.facility import NO_SHARE, Facility, Share
from coldaisle_models.assessment.savings.findings import (
    Lever,
    LeverBasis,
    ServerPower,
    Year,
    YearlyEnergy,
)
from coldaisle_models.assessment.savings.levers import Levers, ranked
from coldaisle_models.assessment.savings.scheduling import Scheduling

_MOSTLY = 0.9
_OF_SUPPLY: dict[SupplySource, LeverBasis] = {
    "measured": "measured",
    "given": "stated",
    "coolest-inlet": "typical",
}


class Air(NamedTuple):
    """What a zone's inlets allow."""

    inlets: Sequence[Inlet]
    """The hottest first."""
    supply_source: SupplySource
    headroom_kelvin: float
    has_whole_day: bool
    gain: PlacementGain | None
    with_placement_kelvin: float | None

    def allowed(self, kelvin: float) -> float:
        """Less than a day may have missed the hottest hour, so it allows no raise."""
        return kelvin if self.has_whole_day else min(kelvin, 0.0)

    @property
    def surely_placed_kelvin(self) -> float | None:
        """The headroom with placement, if that surely gains."""
        return self.with_placement_kelvin if self.gain and self.gain.verdict == "gain" else None

    def best_supply_celsius(self, facility: Facility) -> float | None:
        """None where today's air is a guess. The coolest inlet is warmer than the real air, so a
        set point that was worked out from it would overshoot the limit."""
        is_known = self.supply_source != "coolest-inlet"
        kelvin = self.allowed(self.headroom_kelvin)
        return facility.best_supply_celsius(kelvin) if is_known else None


def energy_and_levers(
    facility: Facility,
    servers: ServerPower,
    are_watts_stated: bool,
    scheduling: Scheduling | None,
    air: Air | None,
) -> tuple[YearlyEnergy, tuple[Lever, ...]]:
    unmetered: LeverBasis = "stated" if are_watts_stated else "typical"
    is_metered = servers.metered_watts >= _MOSTLY * servers.watts
    levers = Levers(facility, "measured" if is_metered else unmetered)
    found: list[Lever] = []
    years: dict[str, Year | None] = {}
    efficient = None
    if scheduling:
        efficient, (off, more) = scheduling.efficient_nodes(), scheduling.power_off()
        basis: LeverBasis = "measured" if scheduling.is_measured else "typical"
        if off:
            found.append(
                levers.of_scheduling("power-off", off.share, basis, resting_nodes=off.nodes)
            )
        if more:
            details = {"resting_nodes": more.nodes, "on_top_of": "power-off"}
            found.append(levers.of_scheduling("lower-requests", more.share, basis, **details))
        if efficient:
            basis = basis if scheduling.can_all_move else "typical"
            found.append(levers.of_scheduling("efficient-nodes", efficient, basis))
        years["with_power_off"] = facility.year(facility.supply_celsius, off.share) if off else None
    if air:
        best = air.best_supply_celsius(facility)
        years["at_best"] = facility.year(best) if best else None
        warmest = facility.reachable_celsius(air.allowed(air.headroom_kelvin))
        years["with_headroom"] = facility.year(warmest)
        years["with_placement"] = _with_placement(facility, air, efficient or NO_SHARE)
        if air.has_whole_day:
            basis = _OF_SUPPLY[air.supply_source]
            found += levers.of_air(air.headroom_kelvin, air.surely_placed_kelvin, air.inlets, basis)
    today = facility.year(facility.supply_celsius)
    assert today
    return YearlyEnergy(servers=servers, today=today, **years), ranked(found)


def _with_placement(facility: Facility, air: Air, efficient: Share) -> Year | None:
    """Only what placement surely gains is priced."""
    kelvin = air.surely_placed_kelvin
    if kelvin is None and efficient.likeliest > 0 and air.with_placement_kelvin is not None:
        kelvin = min(air.headroom_kelvin, air.with_placement_kelvin)
    if kelvin is None:
        return None
    return facility.year(facility.chosen_celsius(air.allowed(kelvin)), efficient)
