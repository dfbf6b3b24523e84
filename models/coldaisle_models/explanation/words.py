"""A decision as sentences, for the Event and the plugin alike."""

from coldaisle_models.explanation.records import (
    BarredCounts,
    Candidate,
    CeilingBreach,
    Placement,
    RackCapBreach,
    RedlineBreach,
)
from coldaisle_models.support.text import counted


def choice(placement: Placement) -> str:
    """Why the favourite is the favourite, or why there is none."""
    passing = placement.offered_nodes - placement.barred_nodes.total
    favourite = placement.favourite
    if favourite is None:
        if placement.basis == "NoNode":
            return "No node has room for the pod and suits its selectors and tolerations."
        return "Every node would break a limit, and strict mode lets the pod wait."
    is_alone = placement.offered_nodes == 1
    reason = {
        "LowestCost": f"ranks first of {passing:,} nodes within limits",
        "OnlyNode": "is the only node " + ("on offer" if is_alone else "within limits"),
        "LeastBad": "breaks a limit, but is the only node on offer"
        if is_alone
        else "is the least bad, as every node would break a limit",
        "Exploration": f"was drawn at random from {passing:,} nodes within limits, to explore",
    }[placement.basis]
    return f"{favourite.node} {reason}. There the pod adds {price(favourite)}."


def price(candidate: Candidate) -> str:
    if candidate.server_watts is None or candidate.cooling_watts is None:
        return f"an assumed {candidate.cost_watts:,.1f} W, for lack of a power curve"
    bound = "" if candidate.has_plant else "at least "
    watts = (
        f"{candidate.server_watts:,.1f} W in the server "
        f"and {bound}{candidate.cooling_watts:,.1f} W in cooling"
    )
    if candidate.has_power_model:
        return f"a predicted {watts}"
    return f"an assumed {watts}, as on a generic server"


def barred(counts: BarredCounts) -> str:
    limits = {"redline": counts.redline, "rack cap": counts.rack_cap, "ceiling": counts.ceiling}
    return ", ".join(f"{count:,} by the {limit}" for limit, count in limits.items() if count)


def overruled(placement: Placement, actual: str) -> str:
    """For a pod that did not land on the favourite."""
    chose = f"The scheduler chose {actual} instead"
    if placement.actual and placement.actual.setback == "Barred":
        return f"{chose}, which was barred: it cannot have had this answer in time."
    return f"{chose}. It weighs a pod's rival affinities, its devices and its new volumes."


def breaches(candidate: Candidate) -> list[str]:
    found = (
        candidate.redline and _redline(candidate.redline, candidate.node),
        candidate.rack_cap and _rack_cap(candidate.rack_cap),
        candidate.ceiling and _ceiling(candidate.ceiling),
    )
    return [each for each in found if each]


def _redline(breach: RedlineBreach, node: str) -> str:
    inlet = "its own inlet" if breach.inlet == node else f"the inlet of {breach.inlet}"
    redline = f"its {breach.redline_celsius:g} °C redline"
    if breach.cause == "SensorSilent":
        return f"its inlet was over {redline} when its sensor went silent"
    if breach.cause == "PushesOver":
        return (
            f"the pod would add {_kelvin(breach.added_kelvin)} to {inlet}, "
            f"and put it {_kelvin(breach.over_kelvin)} over {redline}"
        )
    already_kelvin = breach.over_kelvin - breach.added_kelvin
    state = f"is {_kelvin(already_kelvin)} over {redline}"
    if already_kelvin <= 0:
        state = f"was over {redline} and is only {_kelvin(-already_kelvin)} under it"
    if breach.cause == "OwnInletHot":
        return f"{inlet} {state}"
    return f"the pod would add {_kelvin(breach.added_kelvin)} to {inlet}, which {state}"


def _rack_cap(breach: RackCapBreach) -> str:
    cap = f"its {breach.cap_watts:,.0f} W cap"
    if breach.over_watts > 0:
        return f"rack {breach.rack} would be {breach.over_watts:,.0f} W over {cap}"
    return f"rack {breach.rack} was over {cap} and would be only {-breach.over_watts:,.0f} W under"


def _ceiling(breach: CeilingBreach) -> str:
    ceiling = f"the {breach.ceiling:.0%} ceiling"
    if breach.missing_gpus:
        return f"it is {counted(breach.missing_gpus, 'GPU')} short"
    if breach.utilization > breach.ceiling:
        return f"its CPUs would be {breach.utilization:.1%} taken, over {ceiling}"
    return f"it was over {ceiling} and would still be {breach.utilization:.1%} taken"


def _kelvin(kelvin: float) -> str:
    return f"{kelvin:z.{3 if kelvin < 0.01 else 2}f} K"
