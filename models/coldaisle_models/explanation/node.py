"""Where one node is heading, what limits it, and whose air it shares."""

from typing import Literal

import numpy as np

from coldaisle_models.explanation.pod import describe_alone
from coldaisle_models.explanation.records import Candidate, Figure
from coldaisle_models.hall.topology import Location
from coldaisle_models.physics.zone import watts_at
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState, rack_watts
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.schema import Schema

SHOWN = 8
_ONE_CORE = Demand.requesting(1.0)
_LEAST_KELVIN = 0.005

InletSource = Literal["Reading", "Model", "Neighbours"]


class Prediction(Schema):
    """Once the load that is already placed has settled."""

    inlet_celsius: Figure
    inlet_source: InletSource
    """What the inlet's present temperature is taken from."""
    idle_inlet_celsius: Figure | None = None
    """With no load in the zone. Absent without an inlet model."""
    power_watts: Figure
    has_power_model: bool
    utilization: Figure | None = None
    requested: Figure | None = None
    """Requests as a share of the CPUs."""


class NodeLimits(Schema):
    redline_celsius: Figure
    is_hot: bool
    """The inlet is over its redline."""
    is_held: bool
    """It was when its sensor went silent, not long ago."""
    is_ranked: bool
    """False for a lone inlet that no placement could bring under its redline."""
    in_incident: bool
    utilization_ceiling: Figure
    rack_watts: Figure | None = None
    rack_cap_watts: Figure | None = None


class Warming(Schema):
    """What one node's load adds to one inlet, over that node at idle."""

    node: str
    """The other of the two."""
    rack: str | None = None
    now_kelvin: Figure
    full_load_kelvin: Figure


class Influence(Schema):
    strongest: tuple[Warming, ...]
    others: int
    """How many more there are."""


class NodeStanding(Schema):
    location: Location
    prediction: Prediction
    limits: NodeLimits
    one_core: Candidate | None = None
    """The node as a place for a pod that uses one core. Absent for a sensor."""
    rank: int | None = None
    """For that pod, among the zone's servers. Absent if the node would break a limit."""
    servers: int
    is_learned: bool
    """The model knows this inlet where it stands. Otherwise its warming is estimated."""
    heated_by: Influence | None = None
    """Absent without an inlet model, as is the next."""
    heats: Influence | None = None


def explain_node(fleet: Fleet, name: str, shown: int = SHOWN) -> NodeStanding:
    state, node = fleet.locate(name)
    physics = state.physics
    servers = [physics.locations[each].node for each in np.flatnonzero(physics.is_server)]
    one_core = describe_alone(fleet, _ONE_CORE, name) if physics.is_server[node] else None
    is_ranked = one_core is not None and not one_core.breaks_a_limit

    heated_by = heats = None
    if physics.inlet:
        now_watts, full_watts = _load_watts(state)
        column, row = physics.heat.to_inlets(np.array([node]))[:, 0], physics.heat.from_node(node)
        heated_by = _influence(state, column * now_watts, column * full_watts, shown)
        heats = _influence(state, row * now_watts[node], row * full_watts[node], shown)
    return NodeStanding(
        location=physics.locations[node],
        prediction=_prediction(state, node),
        limits=_limits(state, node),
        one_core=one_core,
        rank=_rank(fleet, servers, name) if is_ranked else None,
        servers=len(servers),
        is_learned=not np.isnan(physics.rise_kelvin(state.power_watts[None])[0, node]),
        heated_by=heated_by,
        heats=heats,
    )


def _rank(fleet: Fleet, servers: list[str], name: str) -> int:
    decision = decide(fleet, Pod(_ONE_CORE), servers)
    index = servers.index(name)
    handicap, cost = decision.handicap, decision.cost_watts
    ahead = (handicap < handicap[index]) | ((handicap == handicap[index]) & (cost < cost[index]))
    return int(ahead.sum()) + 1


def _prediction(state: ZoneState, node: int) -> Prediction:
    physics = state.physics
    source: InletSource = "Reading"
    if np.isnan(state.inlet_reading_celsius[node]):
        source = "Model" if state.guarded[node] else "Neighbours"
    is_server = physics.is_server[node]
    return Prediction(
        inlet_celsius=state.inlet_celsius[node],
        inlet_source=source,
        idle_inlet_celsius=state.idle_inlet_celsius[node] if physics.inlet else None,
        power_watts=state.power_watts[node],
        has_power_model=physics.power is not None,
        utilization=state.utilization[node] if is_server else None,
        requested=state.requested[node] if is_server else None,
    )


def _limits(state: ZoneState, node: int) -> NodeLimits:
    rack = state.physics.locations[node].rack
    return NodeLimits(
        redline_celsius=state.redline_celsius[node],
        is_hot=bool(state.hot[node]),
        is_held=bool(state.held[node]),
        is_ranked=bool(state.ranked[node]),
        in_incident=state.in_incident,
        utilization_ceiling=state.policy.utilization_ceiling,
        rack_watts=rack_watts(state.physics, state.power_watts)[node] if rack else None,
        rack_cap_watts=state.policy.rack_power_caps_watts.get(rack or ""),
    )


def _load_watts(state: ZoneState) -> tuple[Floats, Floats]:
    """What each node draws over its idle power: now, and at full load."""
    physics, idle_watts = state.physics, state.curves[:, 0]
    gpu_watts = state.gpu_utilization * physics.gpu_span_watts
    now_watts = watts_at(state.curves, state.utilization) + gpu_watts - idle_watts
    return now_watts * physics.is_server, (state.full_watts - idle_watts) * physics.is_server


def _influence(state: ZoneState, now_kelvin: Floats, full_kelvin: Floats, shown: int) -> Influence:
    count = int((full_kelvin >= _LEAST_KELVIN).sum())
    strongest = np.argsort(-full_kelvin, kind="stable")[: min(count, shown)]
    locations = state.physics.locations
    return Influence(
        strongest=tuple(
            Warming(
                node=locations[each].node,
                rack=locations[each].rack,
                now_kelvin=now_kelvin[each],
                full_load_kelvin=full_kelvin[each],
            )
            for each in strongest
        ),
        others=count - len(strongest),
    )
