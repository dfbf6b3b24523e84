"""An assessment in plain words, the answer first."""

from collections.abc import Iterator

from coldaisle_models.assessment.findings import (
    MATERIAL_SHARE,
    Assessment,
    Inlet,
    Year,
    ZoneAssessment,
)
from coldaisle_models.support.schema import moment
from coldaisle_models.support.text import quoted, some_of, utc_minute

LITTLE_KELVIN = 0.5
BASES = {
    "meter": "the cooling's meter",
    "stated": "the stated plant",
    "unknown": "an unknown plant",
}
_GLITCHES_SHOWN = 3
_RELEVANT_FIELDS = ("inlet_celsius", "supply_celsius", "power_watts", "cpu_utilization")


def in_words(assessment: Assessment) -> str:
    zones = ["\n".join(_zone(assessment, zone)) for zone in assessment.zones]
    set_aside = [f"{count:,} of {field}" for field, count in assessment.impossible_values.items()]
    ending = [f"Impossible values, set aside: {', '.join(set_aside)}."] if set_aside else []
    if nodes := assessment.fahrenheit_nodes:
        ending.append(f"Left out, as they report Fahrenheit: {some_of(nodes)}.")
    return "\n\n".join(zones + ending)


def _zone(assessment: Assessment, zone: ZoneAssessment) -> Iterator[str]:
    yield f"Zone {quoted(zone.zone)}: {_answer(assessment, zone)}"
    curve = BASES[zone.plant_basis]
    estimates = "upper bounds" if zone.headroom_verdict == "too-early" else "estimates"
    if zone.limiting_inlets:
        for heading, lines in (
            ("Today (measured)", _today(assessment, zone)),
            ("With placement (modelled)", _placement(assessment, zone)),
            (f"Savings ({estimates}, from {curve})", _savings(zone)),
            ("A year (estimates; each line is an alternative)", _year(assessment, zone)),
            ("Limiting inlets", map(_inlet, zone.limiting_inlets)),
            ("Data", _data(zone)),
        ):
            if body := [f"  {line}" for line in lines]:
                yield from ("", heading, *body)


def _answer(assessment: Assessment, zone: ZoneAssessment) -> str:
    headroom = zone.supply_headroom_kelvin
    if headroom is None:
        return f"nothing can be said, as {zone.too_little_data}."
    if zone.headroom_verdict == "over-redline":
        today = (
            f"{zone.inlets_over_redline:,} of its inlets went over the redline of "
            f"{assessment.redline_celsius:g} °C. "
            f"Do not raise the supply air: it would have to be {-headroom:.1f} K colder."
        )
    elif zone.headroom_verdict == "in-margin":
        today = (
            f"do not raise the supply air. Keeping the margin needs it {-headroom:.1f} K colder."
        )
    elif zone.headroom_verdict == "at-limit":
        today = "the supply air is as warm as it can be today."
    elif zone.headroom_verdict == "too-early":
        today = (
            "Too early to say. The readings do not cover a whole day, so they may have missed "
            "the hottest hour. Leave the supply air as it is, and record for longer."
        )
    else:
        today = f"the supply air could be {headroom:.1f} K warmer today."
    if frozen := zone.coverage.frozen_inlets:
        today += f" Check first the inlets that are frozen, and may be hotter: {some_of(frozen)}."
    gain = zone.placement_gain_kelvin or 0.0
    only = "only " * (gain < LITTLE_KELVIN)
    placement = {
        "gain": f"Placement would take {only}{gain:.1f} K off the hottest inlet at the mean load.",
        "nothing-to-gain": "Placement would not cool the hottest inlet: nothing to gain there.",
        "unclear": "These data cannot tell whether placement would cool the hottest inlet.",
        "too-little-data": "There is too little data to say what placement would add.",
    }
    return f"{today}\n{placement[zone.placement_verdict]}\n{best_supply(zone)}".rstrip()


def best_supply(zone: ZoneAssessment) -> str:
    """Empty where the readings allow no raise anyway."""
    if zone.best_supply_celsius is not None:
        return (
            f"By {BASES[zone.plant_basis]}, the safe supply air with the surest saving is "
            f"{zone.best_supply_celsius:.1f} °C."
        )
    if zone.headroom_verdict != "has-headroom":
        return ""
    lack = "State --plant, or record cooling_watts while the set point varies."
    if zone.no_slope_reason:
        lack = f"The meter cannot tell, as {zone.no_slope_reason.message}."
    return f"Whether warmer air would save or cost energy is unknown. {lack}"


def against_today(year: Year) -> str:
    """What a year costs against today, such as "120 less, or 30 more to 250 less"."""

    def amount(saved: float) -> str:
        return f"{abs(saved):,.0f} {'less' if saved > -0.5 else 'more'}"

    low, high = map(amount, year.saved_cost_range)
    if year.saved_cost is None:
        return f"between {low} and {high}"
    return amount(year.saved_cost) + f", or between {low} and {high}" * (low != high)


def _today(assessment: Assessment, zone: ZoneAssessment) -> Iterator[str]:
    hottest = zone.limiting_inlets[0]
    change = hottest.supply_change_kelvin
    sign, moved = ("−", "warmer") if change > 0 else ("+", "colder")
    yield (
        f"Headroom{' so far' * (zone.headroom_verdict == 'too-early')}: "
        f"{zone.supply_headroom_kelvin:.1f} K = {assessment.redline_celsius:g} °C redline − "
        f"{assessment.margin_kelvin:g} K margin − {hottest.highest_celsius:g} °C highest inlet"
        + f" {sign} {abs(change):.1f} K that the supply air has become {moved} since"
        * bool(change)
    )


def _placement(assessment: Assessment, zone: ZoneAssessment) -> Iterator[str]:
    if zone.placement_gain_range_kelvin is None:
        yield f"Unknown, as {zone.too_little_data}."
        return
    low, high = (round(each, 1) + 0.0 for each in zone.placement_gain_range_kelvin)
    yield (
        f"Gain over an even spread, at the mean load of {zone.mean_load:.0%}: "
        f"{zone.placement_gain_kelvin:.1f} K"
    )
    if (zone.mean_load or 0.0) >= assessment.utilization_ceiling:
        yield f"That is past the ceiling of {assessment.utilization_ceiling:.0%}: none can move."
    yield f"How sure: {low:.1f} to {high:.1f} K, from different parts of the time"
    yield (
        f"Headroom at the peak load of {zone.peak_load:.0%}: "
        f"{zone.headroom_with_placement_kelvin:.1f} K. It replaces today's, and is not added."
    )
    if error := zone.model_error:
        yield (
            f"Error {error.ahead_seconds / 60:g} minutes ahead, on unseen time: "
            f"{error.model_kelvin:.2f} K, and {error.last_reading_kelvin:.2f} K by the last reading"
        )


def _savings(zone: ZoneAssessment) -> Iterator[str]:
    savings = zone.estimated_savings
    # Cooling that is saved is no saving where the servers would draw more than that.
    pays = (zone.best_supply_celsius or 0.0) >= (zone.supply_celsius or 0.0) + min(
        zone.supply_headroom_kelvin or 0.0, LITTLE_KELVIN
    )
    sure = pays and zone.placement_verdict == "gain"
    for share, of_what in (
        (
            savings.cooling_share_from_headroom if pays else None,
            "cooling power, if today's headroom is used",
        ),
        (
            savings.cooling_share_from_placement if sure else None,
            "cooling power against an even spread, if the supply air is raised by the gain",
        ),
        (savings.server_share_from_placement, "server power, by preferring efficient nodes"),
    ):
        if share is not None and share >= MATERIAL_SHARE:
            yield f"About {share:.0%} of {of_what}"


def _year(assessment: Assessment, zone: ZoneAssessment) -> Iterator[str]:
    energy, assumed = zone.yearly_energy, assessment.assumptions
    if energy is None:
        return
    limit = "At best" if zone.headroom_verdict == "too-early" else "At the limit"
    for name, year in (
        ("Today", energy.today),
        (limit, energy.with_headroom),
        ("At the best supply air", energy.at_best),
        ("With placement", energy.with_placement),
    ):
        if year:
            megawatt_hours = (year.server_kwh + year.cooling_kwh) / 1000
            figures = f"{megawatt_hours:,.1f} MWh, {year.cost:,.0f} {assumed.currency}"
            if year.saved_cost is None:
                figures = f"{against_today(year)} in {assumed.currency}"
            elif round(year.saved_cost):
                figures += f" ({against_today(year)})"
            yield f"{name}: supply {year.supply_celsius:.1f} °C, {figures}"
    if assumed.max_supply_celsius is not None:
        yield f"The supply air is not raised past {assumed.max_supply_celsius:g} °C, as given."
    whose = "a placeholder: set --price" if assumed.is_default("price_per_kwh") else "as given"
    yield f"A kWh costs {assumed.price_per_kwh:g} {assumed.currency}, {whose}."
    if count := energy.servers.assumed_nodes:
        yield f"Nodes whose power is assumed, not metered: {count:,}. See --node-watts."


def _inlet(inlet: Inlet) -> str:
    place = f", rack {quoted(inlet.rack)}" if inlet.rack else ""
    place += "" if inlet.slot is None else f", slot {inlet.slot:g}"
    at = utc_minute(moment(inlet.highest_at))
    line = (
        f"{quoted(inlet.node)}{place}: {inlet.highest_celsius:g} °C at {at}, "
        f"usually {inlet.median_celsius:.1f} °C"
    )
    over = f"; over the redline in {inlet.readings_over_redline:,} of {inlet.readings:,} readings"
    return line + over * (inlet.readings_over_redline > 0)


def _data(zone: ZoneAssessment) -> Iterator[str]:
    coverage, known = zone.coverage, zone.coverage.known_share
    shares = ", ".join(f"{field} {known.get(field, 0):.0%}" for field in _RELEVANT_FIELDS)
    yield f"Nodes: {coverage.nodes:,}. Hours: {coverage.hours:.1f}."
    yield f"Known: {shares}"
    if coverage.nodes_without_inlet:
        yield f"No inlet reading, so they may be hotter: {some_of(coverage.nodes_without_inlet)}"
    if coverage.glitches:
        listed = [
            f"{quoted(each.node)} {each.celsius:g} °C at {utc_minute(moment(each.at))}"
            for each in coverage.glitches[:_GLITCHES_SHOWN]
        ]
        yield (
            f"Glitches (brief jumps that no neighbour shared), left out: {coverage.glitch_count:,}"
            f". The highest: {'; '.join(listed)}"
        )
    if "supply_celsius" not in known:
        yield "The coolest inlets stand in for the supply air, which can understate the gain."
    if "cpu_utilization" not in known and zone.mean_load is not None:
        yield "Load is taken from power, as if each node's lowest were idle."
