"""Each node's power state, and each zone's plan."""

from pydantic import AwareDatetime
from rich.console import Group, RenderableType
from rich.table import Table

from coldaisle.plugin.report import Report
from coldaisle_cluster.api.client import Api, unless_absent
from coldaisle_cluster.node_power.steps import has_failed
from coldaisle_cluster.objects.annotations import read_annotations
from coldaisle_cluster.resources import CoolingZone, NodePower
from coldaisle_cluster.resources.zone_power import SWITCHING, PowerStatus
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.schema import Schema
from coldaisle_models.support.text import printable


class NodeLine(Schema):
    name: str
    zone: str | None
    state: NodeState
    since: AwareDatetime | None
    reason: str | None
    message: str | None
    plan: str | None
    """Stop, Drain, Start, or why it stays on."""
    kept_on: bool
    has_failed: bool


class ZoneLine(Schema):
    name: str
    mode: str
    problem: str | None
    power: PowerStatus | None


class PowerStates(Report):
    zones: tuple[ZoneLine, ...]
    nodes: tuple[NodeLine, ...]

    @property
    def has_problem(self) -> bool:
        return any(node.has_failed for node in self.nodes)


async def list_powers(api: Api) -> dict[str, NodePower]:
    if (items := await unless_absent(api.items(NodePower.path()))) is None:
        raise InputError("the cluster has no NodePower resource: apply the chart's CRDs")
    return {item["metadata"]["name"]: NodePower.model_validate(item) for item in items}


async def read_states(api: Api) -> PowerStates:
    powers = await list_powers(api)
    zones = [CoolingZone.model_validate(item) async for item in api.each(CoolingZone.path())]
    places = (read_annotations(item).location async for item in api.each("/api/v1/nodes"))
    zone_of = {place.node: place.zone async for place in places}
    plans: dict[str, str] = {}
    for plan in filter(None, (zone.status.power for zone in zones)):
        plans |= plan.by_node()
    return PowerStates(
        zones=tuple(
            ZoneLine(
                name=zone.metadata.name,
                mode=zone.spec.power.mode,
                problem=_problem(zone),
                power=zone.status.power,
            )
            for zone in zones
            if zone.spec.power
        ),
        nodes=tuple(
            NodeLine(
                name=name,
                zone=zone_of.get(name),
                state=power.state,
                since=power.status.since,
                reason=power.status.reason,
                message=power.status.message,
                plan=plans.get(name),
                kept_on=bool(power.status.kept_on),
                has_failed=has_failed(power),
            )
            for name, power in sorted(powers.items())
        ),
    )


def _problem(zone: CoolingZone) -> str | None:
    conditions = (each for each in zone.status.conditions if each.type == SWITCHING)
    return next((each.message for each in conditions if each.status != "True"), None)


def draw_states(found: PowerStates) -> RenderableType:
    lines = [printable(_summary(zone)) for zone in found.zones]
    lines = lines or ["No CoolingZone has spec.power, so no node is switched."]
    if not found.nodes:
        return Group(*lines, "No node has a NodePower.")
    table = Table(box=None, pad_edge=False, header_style="")
    for title in ("NODE", "ZONE", "STATE", "PLAN"):
        table.add_column(title, no_wrap=True)
    table.add_column("WHY")
    for node in found.nodes:
        why = node.message if node.state is not NodeState.RUNNING else None
        plan = "StartedByHand" if node.kept_on else node.plan
        zone = node.zone or "(no Node)"
        table.add_row(*(printable(e or "") for e in (node.name, zone, node.state, plan, why)))
    return Group(*lines, "", table)


def _summary(zone: ZoneLine) -> str:
    head, power = f"Zone {zone.name} ({zone.mode}):", zone.power
    if power is None:
        return f"{head} the operator has made no plan yet."
    sentences = [
        f"{head} {power.stopped_nodes} stopped, saving about {power.saved_watts:,.0f} W "
        f"({power.saved_kwh:,.1f} kWh so far)."
    ]
    if more := len(power.stops + power.draining):
        would = "will" if zone.mode == "Switch" and not zone.problem else "would"
        sentences.append(f"Stopping {more} more {would} save about {power.further_watts:,.0f} W.")
    return " ".join(filter(None, [*sentences, zone.problem]))
