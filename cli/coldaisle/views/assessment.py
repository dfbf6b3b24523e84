"""An assessment in plain words, the answer first."""

from collections.abc import Iterator
from textwrap import wrap

from coldaisle.views.levers import LeverRow, footnotes, headline, lever_rows, todays_energy
from coldaisle.views.unit_losses import LOSS_HEADING, loss_in_words
from coldaisle_models.assessment.findings import Assessment, Inlet, ZoneAssessment
from coldaisle_models.support.schema import moment
from coldaisle_models.support.text import printable, quoted, some_of, utc_minute

_WIDTH = 96
_GLITCHES_SHOWN = 3
_RELEVANT_FIELDS = (
    "inlet_celsius",
    "supply_celsius",
    "power_watts",
    "cpu_utilization",
    "cpu_requested",
)


def in_words(assessment: Assessment) -> str:
    zones = ["\n".join(_zone(assessment, zone)) for zone in assessment.zones]
    set_aside = [f"{count:,} of {field}" for field, count in assessment.impossible_values.items()]
    ending = [f"Impossible values, set aside: {', '.join(set_aside)}."] if set_aside else []
    if nodes := assessment.fahrenheit_nodes:
        ending.append(f"Left out, as they report Fahrenheit: {some_of(nodes)}.")
    return "\n\n".join(zones + ending)


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    whole = round(100 * share)
    return f"{min(max(whole, 1), 99) if 0 < share < 1 else whole}%"


def _zone(assessment: Assessment, zone: ZoneAssessment) -> Iterator[str]:
    yield f"Zone {quoted(zone.zone)}: {headline(zone)}"
    yield _air(assessment, zone)
    yield from ("", *_levers(assessment, zone))
    for heading, lines in (
        ("Today", [*todays_energy(zone), *_headroom(assessment, zone)]),
        ("With placement (modelled)", _placement(assessment, zone)),
        ("Limiting inlets", map(_inlet, zone.limiting_inlets)),
        (LOSS_HEADING, map(loss_in_words, zone.unit_losses)),
        ("Data", _data(zone)),
    ):
        if body := [f"  {line}" for line in lines]:
            yield from ("", heading, *body)


def _air(assessment: Assessment, zone: ZoneAssessment) -> str:
    kelvin = f"{abs(zone.supply_headroom_kelvin or 0.0):.1f} K"
    answer = {
        "unknown": f"Nothing can be said of the air, as {zone.too_little_data}.",
        "over-redline": (
            f"{zone.inlets_over_redline:,} of its inlets went over the redline of "
            f"{assessment.redline_celsius:g} °C. "
            f"Do not raise the supply air: it would have to be {kelvin} colder."
        ),
        "in-margin": f"Do not raise the supply air. Keeping the margin needs it {kelvin} colder.",
        "at-limit": "The supply air is as warm as it can be today.",
        "too-early": (
            "Too early to say how warm the air may be: less than a day may have missed the "
            "hottest hour."
        ),
        "has-headroom": f"The inlets allow supply air that is {kelvin} warmer.",
    }[zone.headroom_verdict]
    if zone.safe_raise_kelvin < (zone.supply_headroom_kelvin or 0.0):
        answer += f"\nProcessors are near throttling, and allow {zone.safe_raise_kelvin:.1f} K."
    if frozen := zone.coverage.frozen_inlets:
        answer += f"\nCheck first the inlets that are frozen, and may be hotter: {some_of(frozen)}."
    return answer


def _levers(assessment: Assessment, zone: ZoneAssessment) -> Iterator[str]:
    currency = printable(assessment.assumptions.currency)
    heading = LeverRow("Saved in a year", "kWh", currency, "Of facility", "Basis", "")
    rows = [row._replace(title=f"  {row.title}") for row in lever_rows(zone)]
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    for row in [heading, *rows] if rows else []:
        figures = map(str.rjust, (row.kwh, row.cost, row.share), widths[1:])
        yield "  ".join([row.title.ljust(widths[0]), *figures, row.basis])
        yield from _wrapped(row.note, "    ")
    notes = printable(" ".join(footnotes(zone, assessment.assumptions)))
    yield from _wrapped(notes, "  " * bool(rows))


def _wrapped(text: str, indent: str) -> list[str]:
    return wrap(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _headroom(assessment: Assessment, zone: ZoneAssessment) -> Iterator[str]:
    if not zone.limiting_inlets:
        return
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
        if zone.limiting_inlets:
            yield f"There is too little data, as {zone.too_little_data}."
        return
    low, high = zone.placement_gain_range_kelvin
    span = f"{low:z.1f} to {high:z.1f} K"
    if zone.placement_verdict == "nothing-to-gain":
        yield "It would not cool the hottest inlet: nothing to gain there."
    elif zone.placement_verdict == "unclear":
        yield f"These data cannot tell whether it would cool the hottest inlet ({span})."
    else:
        mean, peak = (
            f" of {load:.0%}" * (zone.load_source != "power")
            for load in (zone.mean_load, zone.peak_load)
        )
        yield (
            f"It would take {zone.placement_gain_kelvin:.1f} K ({span}) off the hottest inlet, "
            f"at the mean load{mean}."
        )
        yield (
            f"Headroom at the peak load{peak}: {zone.headroom_with_placement_kelvin:z.1f} K. "
            "It replaces today's, and is not added."
        )
        if error := zone.model_error:
            yield (
                f"Error {error.ahead_seconds / 60:g} minutes ahead, on unseen time: "
                f"{error.model_kelvin:.2f} K, and {error.last_reading_kelvin:.2f} K by the last "
                "reading"
            )
    if (zone.mean_load or 0.0) >= assessment.utilization_ceiling:
        yield f"Load is past the ceiling of {assessment.utilization_ceiling:.0%}: none can move."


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
    shares = [f"{field} {percent(known[field])}" for field in _RELEVANT_FIELDS if field in known]
    yield f"Nodes: {coverage.nodes:,}. Hours: {coverage.hours:.1f}."
    if shares:
        yield f"Share of readings present: {', '.join(shares)}"
    if unknown := [field for field in _RELEVANT_FIELDS if field not in known]:
        yield f"Unknown: {', '.join(unknown)}"
    if coverage.nodes_without_inlet and zone.limiting_inlets:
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
    if "supply_celsius" not in known and zone.placement_gain_kelvin is not None:
        yield "The coolest inlets stand in for the supply air, which can understate the gain."
    if zone.load_source == "power":
        yield "Load is guessed from power, as if each node's lowest were idle."
