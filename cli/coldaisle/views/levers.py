"""What a zone could save, in the words that the text and the page share."""

from collections.abc import Iterator
from typing import NamedTuple

from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.findings import ZoneAssessment
from coldaisle_models.assessment.savings.findings import MATERIAL_SHARE, Lever, LeverName
from coldaisle_models.assessment.savings.scheduling import REQUEST_OVER_USE
from coldaisle_models.support.text import some_of

_TITLES: dict[LeverName, str] = {
    "power-off": "Switching idle nodes off",
    "lower-requests": "Requests nearer to use",
    "efficient-nodes": "Efficient nodes first",
    "supply-air": "Setting the supply air",
    "mend-inlets": "Mending the hottest inlets",
    "cooler-inlets": "Placing for cooler inlets",
}
_PLANTS = {"meter": "the cooling's meter", "stated": "the stated plant"}
_VISIBLE_KELVIN, _NEAR_KELVIN = 0.05, 0.5


class LeverRow(NamedTuple):
    title: str
    kwh: str
    cost: str
    share: str
    basis: str
    note: str


def headline(zone: ZoneAssessment) -> str:
    """It has a figure only where that rests on no guess."""
    levers = [each for each in zone.levers if each.saved_share_range[1] >= MATERIAL_SHARE]
    alone = [each for each in levers if not each.on_top_of]
    sure = [each for each in alone if each.basis != "typical" and each.saved_share_range[0] > 0]
    if not levers:
        is_whole = {"power-off", "supply-air"} <= {each.name for each in zone.levers}
        return "There is little to save." if is_whole else "These readings show no saving."
    if not sure:
        most = f"{_TITLES[levers[0].name]} may save the most"
        is_firm = zone.load_source == "requests" and levers[0].saved_share_range[0] > 0
        if is_firm and levers[0].name == "power-off":
            return f"{most}: {_nodes(levers[0])} more of {zone.coverage.nodes:,} could rest."
        return f"{most}, but how much rests on a guess."
    share = shares(sure[0].saved_share_range)
    words = f"{_TITLES[sure[0].name]} would save {share} of the facility's energy."
    return words + f" {_TITLES[levers[0].name]} may save more." * (levers[0] is not sure[0])


def air_advice(zone: ZoneAssessment) -> str | None:
    """What the lever of the supply air says, if it is known to be better than today's."""
    lever = next((each for each in zone.levers if each.name == "supply-air"), None)
    if lever and zone.plant_basis != "unknown" and any(lever.saved_share_range):
        return _supply_air(zone, lever)
    return None


def lever_rows(zone: ZoneAssessment) -> list[LeverRow]:
    return [
        LeverRow(
            _TITLES[each.name],
            amounts(each.saved_kwh_range),
            amounts(each.saved_cost_range),
            shares(each.saved_share_range),
            each.basis,
            _note(zone, each),
        )
        for each in zone.levers
    ]


def footnotes(zone: ZoneAssessment, assumed: Assumptions) -> Iterator[str]:
    """How to read the levers, and which could not be assessed."""
    if zone.yearly_energy is None:
        yield "The servers' power is unknown. Record power_watts, or give --node-watts."
        return
    names = {each.name for each in zone.levers}
    if len(names) > 1:
        yield "The levers overlap, so do not add them up."
    if any(each.saved_kwh_range[0] <= -0.5 for each in zone.levers):
        yield "A negative saving is a loss."
    if names and zone.plant_basis == "unknown" and not zone.has_cooling_meter:
        yield "The cooling is neither metered nor stated, so it is taken as typical."
    if zone.load_source is None:
        yield "Switching off is not assessed, as CPU use is unknown."
    elif "power-off" not in names:
        yield "Switching off is not assessed, as nodes with GPUs are taken to stay on."
    if zone.are_sizes_guessed:
        yield "Nodes that draw more may just be larger: give their cpus in the topology."
    if zone.headroom_verdict == "unknown":
        yield "The supply air is not assessed, as no inlet was read."
    elif not zone.coverage.has_whole_day:
        yield "On less than a day, the supply air is not assessed and the rest is a guess."
    elif "supply-air" not in names:
        yield "No supply air is cold enough to bring the hottest reading within the limit."
    whose = "a placeholder: set --price" if assumed.is_default("price_per_kwh") else "as given"
    yield f"A kWh costs {assumed.price_per_kwh:g} {assumed.currency}, {whose}."


def todays_energy(zone: ZoneAssessment) -> Iterator[str]:
    if energy := zone.yearly_energy:
        servers, today = energy.servers, energy.today
        meters = f"nodes metered: {servers.metered_nodes:,}"
        meters += f", assumed: {servers.assumed_nodes:,}" * bool(servers.assumed_nodes)
        yield f"Servers: {amounts((today.server_kwh,) * 2)} kWh a year ({meters})"
        plant = "by the stated plant" if zone.plant_basis == "stated" else "typical"
        basis = "metered" if zone.has_cooling_meter else f"not metered, so {plant}"
        yield f"Cooling: {amounts(today.cooling_kwh_range)} kWh a year ({basis})"


def amounts(ends: tuple[float, float]) -> str:
    """To two digits of the larger end, as in "1,200 to 3,400"."""
    digits = 1 - int(f"{max(map(abs, ends)):e}".partition("e")[2])
    return _between(*(f"{round(each, digits):z,.0f}" for each in ends))


def shares(ends: tuple[float, float]) -> str:
    digits = int(max(map(abs, ends)) < 0.1)
    # A small loss must not be rounded away, beside the kWh that show it.
    digits += ends[0] < 0 and not round(100 * ends[0], digits)
    words = _between(*(f"{100 * each:z.{digits}f}" for each in ends))
    return words if words == "none" else f"{words}%"


def _between(low: str, high: str) -> str:
    if not low.strip("0."):
        return "none" if low == high else f"up to {high}"
    return (low if low == high else f"{low} to {high}").replace("-", "−")


def _note(zone: ZoneAssessment, lever: Lever) -> str:
    is_none = not any(lever.saved_share_range)
    match lever.name:
        case "power-off":
            return _power_off(zone, lever)
        case "lower-requests" if is_none:
            return "No more nodes could rest."
        case "lower-requests":
            return (
                f"With requests {REQUEST_OVER_USE - 1:.0%} over use, {_nodes(lever)} more could "
                "rest. This comes on top of switching off."
            )
        case "efficient-nodes" if max(map(abs, lever.saved_share_range)) < MATERIAL_SHARE:
            return "The work would draw about the same on other nodes."
        case "efficient-nodes" if lever.saved_share_range[1] < 0:
            return "Placement would give up some server power for cooler inlets."
        case "efficient-nodes":
            return "Work goes to the nodes that draw least for it. Switching off includes this."
        case "supply-air":
            return _supply_air(zone, lever)
    mended = f"Bringing {some_of(lever.inlets)} down to the rest" if lever.inlets else "Placement"
    adds = f"{mended} adds {lever.headroom_kelvin:.1f} K of headroom"
    if is_none and zone.safe_raise_kelvin < (zone.supply_headroom_kelvin or 0.0):
        return f"{adds}, but the processors allow no warmer air."
    if is_none:
        return f"{adds}, but warmer air is not sure to save."
    on_top = " This comes on top of setting the air." * bool(lever.on_top_of)
    air = f", for air of {lever.supply_celsius:.1f} °C" * (zone.supply_source != "coolest-inlet")
    return f"{adds}{air}.{on_top}"


def _power_off(zone: ZoneAssessment, lever: Lever) -> str:
    nodes = f"{_nodes(lever)} more of {zone.coverage.nodes:,} nodes"
    if zone.load_source == "power":
        rest = f"perhaps {nodes} could rest" if lever.resting_nodes else "no more nodes could rest"
        return f"CPU use is unknown. Going by power alone, {rest}."
    if not lever.resting_nodes:
        return "The load and a reserve need every node that is on."
    if zone.load_source == "use":
        return (
            f"By use alone, {nodes} could rest on average. Requests, which are unknown, leave "
            "fewer: record cpu_requested."
        )
    return f"By the pods' requests, {nodes} could rest on average."


def _supply_air(zone: ZoneAssessment, lever: Lever) -> str:
    today, then = zone.supply_celsius or 0.0, lever.supply_celsius or 0.0
    change = _change(zone, then)
    if zone.headroom_verdict in ("over-redline", "in-margin"):
        limit = today + (zone.supply_headroom_kelvin or 0.0)
        best = f" For the least power, lower it {change}.{_unseen(zone, then)}"
        return f"It must be lowered {_change(zone, limit)}." + best * (
            limit - then > _VISIBLE_KELVIN
        )
    if abs(then - today) < _VISIBLE_KELVIN:
        if zone.plant_basis == "unknown":
            return "It is as warm as it can be."
        return f"By {_PLANTS[zone.plant_basis]}, no other safe air is sure to save."
    if zone.plant_basis != "unknown":
        verb = "raise" if then > today else "lower"
        may_lose = zone.plant_basis == "stated" and lever.saved_share_range[0] < 0
        doubt = " Only a cooling meter can show that this pays." * may_lose
        return f"By {_PLANTS[zone.plant_basis]}, {verb} it {change}.{doubt}{_unseen(zone, then)}"
    lack = "Give --plant, or record cooling_watts while the set point varies."
    if zone.no_slope_reason:
        lack = f"The meter cannot tell, as {zone.no_slope_reason.message}."
    return f"Whether a raise {change} pays depends on the cooling plant. {lack}"


def _change(zone: ZoneAssessment, celsius: float) -> str:
    """Where today's air is a guess, only the difference is safe to act on."""
    today = zone.supply_celsius or 0.0
    if zone.supply_source == "coolest-inlet":
        return f"by {abs(celsius - today):.1f} K (give --supply for °C)"
    return f"from {today:.1f} °C to {celsius:.1f} °C"


def _unseen(zone: ZoneAssessment, celsius: float) -> str:
    low, high = zone.metered_supply_range_celsius or (celsius, celsius)
    if low - _NEAR_KELVIN <= celsius <= high + _NEAR_KELVIN:
        return ""
    dew = ", and stay above the dew point" * (celsius < low)
    return f" The meter has only seen {low:.1f} to {high:.1f} °C, so go in steps{dew}."


def _nodes(lever: Lever) -> str:
    nodes = lever.resting_nodes or 0.0
    return f"{nodes:,.0f}" if nodes >= 0.95 else f"{nodes:.1f}"
