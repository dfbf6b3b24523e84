"""The levers of one zone, ranked by what they would save."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from coldaisle_models.assessment.findings import Inlet
from coldaisle_models.assessment.savings.facility import Facility, Share
from coldaisle_models.assessment.savings.findings import Lever, LeverBasis, LeverName, Saved
from coldaisle_models.hall.readings import is_possible

_FEW_SHARE, _MOST_MENDED = 0.05, 10
"""Of the inlets. More than these are the hall's airflow, and no hot spots."""
_LEAST_MENDED_KELVIN = 1.0
"""Sensors that read whole degrees differ by this much in the same air."""
_LEAST_PLACED_KELVIN = 0.2
_OF_PLANT: dict[str, LeverBasis] = {"meter": "measured", "stated": "stated", "unknown": "typical"}


@dataclass(frozen=True)
class Levers:
    facility: Facility
    servers_basis: LeverBasis
    """How the servers' power is known."""

    def of_scheduling(
        self, name: LeverName, share: Share, basis: LeverBasis, **details: Any
    ) -> Lever:
        """`basis` is that of the requests and of the power curves."""
        facility = self.facility
        # What a watt of heat costs today needs only a meter, and not its slope.
        cooling = "measured" if facility.meter else _OF_PLANT[facility.basis]
        saved = facility.saved(facility.supply_celsius, share)
        return self._lever(name, saved, (basis, cooling), details)

    def of_air(
        self,
        headroom_kelvin: float,
        with_placement_kelvin: float | None,
        inlets: Sequence[Inlet],
        basis: LeverBasis,
    ) -> Iterator[Lever]:
        """`inlets` has the hottest first, and `basis` is that of today's supply air."""
        facility, bases = self.facility, (basis, _OF_PLANT[self.facility.basis])
        first = facility.chosen_celsius(headroom_kelvin)
        can_be_supplied = is_possible("supply_celsius", first)
        if can_be_supplied:
            yield self._lever("supply-air", facility.saved(first), bases, {"supply_celsius": first})

        def further(name: LeverName, kelvin: float, **details: Any) -> Iterator[Lever]:
            supply = facility.chosen_celsius(headroom_kelvin + kelvin)
            if is_possible("supply_celsius", supply):
                saved = facility.saved(supply, from_celsius=first if can_be_supplied else None)
                details |= {"supply_celsius": supply, "headroom_kelvin": kelvin}
                details["on_top_of"] = "supply-air" if can_be_supplied else None
                yield self._lever(name, saved, bases, details)

        kelvin, hot_spots = _hot_spots(inlets)
        if kelvin > _LEAST_MENDED_KELVIN:
            yield from further("mend-inlets", kelvin, inlets=hot_spots)
        if with_placement_kelvin is not None:
            kelvin = with_placement_kelvin - headroom_kelvin
            if kelvin >= _LEAST_PLACED_KELVIN:
                yield from further("cooler-inlets", kelvin)

    def _lever(
        self, name: LeverName, saved: Saved, bases: Sequence[LeverBasis], details: dict[str, Any]
    ) -> Lever:
        basis = max(self.servers_basis, *bases, key=get_args(LeverBasis).index)
        no_figure = {"saved_kwh": None, "saved_cost": None} if basis == "typical" else {}
        return Lever(name=name, basis=basis, **(dict(saved) | no_figure | details))


def ranked(levers: Sequence[Lever]) -> tuple[Lever, ...]:
    """By the middle of their ranges, the largest first."""
    return tuple(sorted(levers, key=lambda lever: -sum(lever.saved_share_range)))


def _hot_spots(inlets: Sequence[Inlet]) -> tuple[float, tuple[str, ...]]:
    """The headroom that a few inlets take from the rest, and the fewest that take it."""
    few = min(max(round(_FEW_SHARE * len(inlets)), 1), _MOST_MENDED, (len(inlets) - 1) // 2)
    rest_celsius = inlets[few].today_celsius
    nodes = tuple(each.node for each in inlets[:few] if each.today_celsius > rest_celsius)
    return inlets[0].today_celsius - rest_celsius, nodes
