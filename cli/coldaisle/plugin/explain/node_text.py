"""A node's explanation, for people."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from coldaisle.plugin.explain.layout import Trimmed, aside, fields, heading, paragraph, table
from coldaisle.plugin.explain.node import NodeExplanation
from coldaisle.plugin.explain.switching import node_facts
from coldaisle_models.explanation import words
from coldaisle_models.explanation.node import Influence, NodeStanding
from coldaisle_models.support.text import counted, utc_minute

_PLACE = ("zone", "row", "rack", "position", "slot", "chassis")
_READING = {
    "inlet_celsius": "inlet {:.1f} °C",
    "supply_celsius": "supply {:.1f} °C",
    "power_watts": "{:,.0f} W",
    "cpu_utilization": "CPU {:.0%}",
    "gpu_utilization": "GPU {:.0%}",
}
_INLET_SOURCES = {
    "Reading": "",
    "Model": " (from the model alone)",
    "Neighbours": " (a guess, which bars no node)",
}


def describe(found: NodeExplanation) -> Group:
    return Group(*map(Trimmed, _parts(found)))


def _parts(found: NodeExplanation) -> Iterator[RenderableType]:
    standing = found.standing
    yield fields(_facts(found))
    if found.is_out:
        return
    if standing.heated_by is None or standing.heats is None:
        yield paragraph(
            "Without an inlet model for the zone, it is not known which nodes heat which."
        )
        return
    if not standing.is_learned:
        yield paragraph(
            "The model has not seen this inlet where it stands, so these are estimates."
        )
    yield from _influence("Its inlet is heated by load on", standing.heated_by, found.name)
    if standing.one_core:
        yield from _influence("Its load heats the inlet of", standing.heats, found.name)


def _facts(found: NodeExplanation) -> Iterator[tuple[str, str]]:
    standing = found.standing
    place = ((field, getattr(standing.location, field)) for field in _PLACE)
    yield "Node:" if standing.one_core else "Sensor:", found.name
    yield "Place:", ", ".join(f"{field} {_plain(at)}" for field, at in place if at is not None)
    yield (
        "Shown:",
        "as it is now, " + (f"by model {found.version}" if found.version else "no model"),
    )
    if found.switching:
        yield from node_facts(found.switching)
    if found.is_out:
        yield "Inlet:", "not used, and under no redline, until the node is back"
        return
    yield "Reading:", _reading(found)
    yield "Heading for:", _prediction(standing)
    yield from _limits(standing)
    if one_core := standing.one_core:
        verdict = f"ranks {standing.rank} of {standing.servers} in the zone"
        if one_core.breaks_a_limit:
            verdict = f"is barred: {'; '.join(words.breaches(one_core))}"
        verdict += ". It is cordoned, so it gets no pods" * found.is_cordoned
        yield "1-core pod:", f"adds {words.price(one_core)}. The node {verdict}."


def _plain(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _reading(found: NodeExplanation) -> str:
    reading = found.reading
    if reading is None or reading.observed_at is None:
        return "none"
    values = ((form, getattr(reading, field)) for field, form in _READING.items())
    said = ", ".join(form.format(value) for form, value in values if value is not None) or "empty"
    if found.is_stale:
        return f"stale, so not used. At {utc_minute(reading.observed_at)}: {said}"
    age_seconds = max((found.explained_at - reading.observed_at).total_seconds(), 0)
    return f"{said}, {age_seconds:.0f} s ago"


def _prediction(standing: NodeStanding) -> str:
    prediction = standing.prediction
    said = f"inlet {prediction.inlet_celsius:.1f} °C{_INLET_SOURCES[prediction.inlet_source]}"
    if standing.one_core:
        generic = "" if prediction.has_power_model else " (on a generic curve)"
        said += f", {prediction.power_watts:,.0f} W{generic}"
    if prediction.idle_inlet_celsius is not None:
        said += f"; inlet {prediction.idle_inlet_celsius:.1f} °C in an idle zone"
    return said


def _limits(standing: NodeStanding) -> Iterator[tuple[str, str]]:
    limits, prediction = standing.limits, standing.prediction
    room_kelvin = limits.redline_celsius - prediction.inlet_celsius
    redline = (
        f"{limits.redline_celsius:g} °C, and the inlet is heading for {abs(room_kelvin):.1f} K "
    )
    redline += "under it" if room_kelvin >= 0 else "over it"
    if prediction.inlet_source == "Neighbours":
        redline = f"{limits.redline_celsius:g} °C. How near the inlet is to it is not known"
    if limits.is_held:
        redline = (
            f"{limits.redline_celsius:g} °C. The inlet was over it when its sensor went silent"
        )
    if not limits.is_ranked:
        redline += ". No placement could mend that, so ranking leaves it out"
    yield "Redline:", redline
    if prediction.utilization is not None:
        taken = f"{prediction.utilization:.0%} busy and {prediction.requested:.0%} requested"
        yield "Ceiling:", f"{limits.utilization_ceiling:.0%}, with {taken}"
    if limits.rack_watts is not None:
        cap = f"{limits.rack_cap_watts:,.0f} W" if limits.rack_cap_watts else "none"
        yield "Rack cap:", f"{cap}, and the rack is heading for {limits.rack_watts:,.0f} W"
    if limits.in_incident:
        yield "Incident:", "the zone's cooling has failed, so new pods go to other zones first"


def _influence(title: str, influence: Influence, name: str) -> Iterator[RenderableType]:
    if not influence.strongest:
        yield heading(f"{title} no node, as far as the model sees")
        return
    yield heading(title)
    yield table(
        ("NODE", "RACK", "NOW", "AT FULL LOAD"),
        range(2, 4),
        (
            (
                each.node + " (itself)" * (each.node == name),
                each.rack or "-",
                f"{each.now_kelvin:+z.2f} K",
                f"{each.full_load_kelvin:+.2f} K",
            )
            for each in influence.strongest
        ),
    )
    if influence.others:
        yield aside(f"and {counted(influence.others, 'other node')}. --all lists them.")
