"""A pod's explanation, for people."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from coldaisle.plugin.explain.layout import Trimmed, aside, fields, heading, paragraph, table
from coldaisle.plugin.explain.pod import PodExplanation
from coldaisle.plugin.explain.switching import waiting_for
from coldaisle_models.explanation import words
from coldaisle_models.explanation.records import Candidate, Placement
from coldaisle_models.state.demand import UNREQUESTED_CORES
from coldaisle_models.support.text import counted

_SETBACKS = {
    "Barred": "barred",
    "Reserve": "nearly full",
    "Preference": "not preferred",
    "CoolingIncident": "cooling failed",
    "Replicas": "too many replicas",
    "Draining": "being emptied",
    "Company": "wanted elsewhere",
    "Stranding": "would strand room",
    "Throttling": "near throttling",
    "NoReading": "no reading",
    "Tie": "ties",
}


def describe(found: PodExplanation) -> Group:
    return Group(*map(Trimmed, _parts(found)))


def _parts(found: PodExplanation) -> Iterator[RenderableType]:
    placement = found.placement
    yield fields(_facts(found))
    choice = waiting_for(found.awaited) if found.awaited else words.choice(placement)
    yield paragraph(" ".join([choice, *_outcome(found)]))

    ranked = [each for each in (placement.favourite, *placement.runners_up) if each]
    actual = placement.actual
    if actual and all(actual.node != each.node for each in ranked):
        ranked.append(actual)
    if ranked:
        yield heading("What the pod adds")
        yield table(
            ("NODE", "RACK", "SERVER", "COOLING", "COST", "HOTTEST", ""),
            range(2, 6),
            (_row(each, found) for each in ranked),
        )
    if any(each.penalty_watts >= 0.05 for each in ranked):
        yield paragraph("Cost includes a price for the room that the pod leaves idle.")
    if placement.barred_nodes.total:
        counts = placement.barred_nodes
        yield heading(f"Barred: {words.barred(counts)}")
        yield fields((each.node, "; ".join(words.breaches(each))) for each in placement.barred)
        if more := counts.total - len(placement.barred):
            yield aside(f"and {more:,} more. --all lists every node, as it would be now.")
    if found.has_unchecked_constraints:
        yield paragraph(
            "The pod's volume or device claims may rule out "
            "some of these nodes. They were not checked."
        )


def _facts(found: PodExplanation) -> Iterator[tuple[str, str]]:
    placement = found.placement
    yield "Pod:", f"{found.namespace}/{found.name}"
    yield "Node:", found.node or "none yet"
    yield "Scheduler:", found.scheduler_name
    if found.scheduler_message:
        yield "It says:", found.scheduler_message
    yield "Demand:", _demand(placement)
    if found.shows == "AsMade":
        yield "Decision:", f"as made at {placement.decided_at:%Y-%m-%d %H:%M:%S %Z}"
    else:
        yield "Decision:", "as it would be now" + " (there is no record)" * found.has_no_record


def _demand(placement: Placement) -> str:
    demand = f"requests {counted(placement.requested_cores, 'core')}"
    if placement.requested_cores == UNREQUESTED_CORES:
        demand += " (or no CPU, which counts as that)"
    if placement.requested_gpus:
        demand += f" and {counted(placement.requested_gpus, 'GPU')}"
    if placement.busy_cores != placement.requested_cores:
        demand += f", and is expected to use {counted(placement.busy_cores, 'core')}"
    return demand


def _outcome(found: PodExplanation) -> Iterator[str]:
    favourite, actual = found.placement.favourite, found.placement.actual
    if favourite and favourite.breaks_a_limit:
        yield f"But {', and '.join(words.breaches(favourite))}."
    if found.node is None or (favourite and favourite.node == found.node):
        return
    if found.shows == "AsMade":
        yield words.overruled(found.placement, found.node)
    elif actual and actual.breaks_a_limit:
        yield f"It is on {actual.node}, where {', and '.join(words.breaches(actual))}."
    elif actual:
        yield f"It is on {actual.node}, where it adds {words.price(actual)}."


def _row(candidate: Candidate, found: PodExplanation) -> tuple[str, ...]:
    favourite = found.placement.favourite
    notes = ["here"] * (candidate.node == found.node)
    if candidate == favourite:
        notes.append("favourite")
    elif candidate.setback == "Cost" and favourite:
        notes.append(f"costs {candidate.cost_watts - favourite.cost_watts:.2f} more")
    elif candidate.setback:
        notes.append(_SETBACKS[candidate.setback])
    rise_kelvin = candidate.peak_rise_kelvin
    return (
        candidate.node,
        candidate.rack or "-",
        *map(_watts, (candidate.server_watts, candidate.cooling_watts)),
        f"{candidate.cost_watts:z,.1f}",
        "-" if rise_kelvin is None else f"{rise_kelvin:+z.4f} K",
        ", ".join(notes),
    )


def _watts(watts: float | None) -> str:
    return "-" if watts is None else f"{watts:z,.1f} W"
