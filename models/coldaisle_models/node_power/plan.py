"""The nodes to start, to empty and to stop. Starting comes first, and no hold delays it."""

from collections.abc import Mapping

import numpy as np

from coldaisle_models.node_power.choice import starting, waiting
from coldaisle_models.node_power.choice.cost import saved_watts
from coldaisle_models.node_power.choice.reserve import Reserve
from coldaisle_models.node_power.choice.starting import Starter
from coldaisle_models.node_power.choice.stopping import own_reasons, stop_now, unneeded
from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.nodes import ZoneNodes
from coldaisle_models.node_power.records import Hold, PowerPlan, Stay
from coldaisle_models.node_power.snapshot import PowerSnapshot

_LEAST_REPORTING_SHARE = 0.8

_FAILING_SECONDS = 1800.0
"""A node that has been dead for longer is no sign that more will follow."""

_GIVE_UP_DRAINING = (Hold.NOT_CONSOLIDATING, Hold.PAUSED, Hold.COOLING_INCIDENT)
"""Under the other holds, the nodes that are being emptied stay so."""


def plan_power(snapshot: PowerSnapshot, memories: Mapping[str, Memory]) -> dict[str, PowerPlan]:
    """A plan for each zone that has a power policy. Both mappings are by zone."""
    fleet = snapshot.fleet
    if not any(state.policy.power for state in fleet.zones):
        return {}
    zones = [ZoneNodes(snapshot, number) for number in range(len(fleet.zones))]
    seen = [memories.get(zone.state.zone, Memory()).having_seen(zone) for zone in zones]
    starters = list(map(Starter, zones, seen))
    if snapshot.waiting:
        waiting.start_for_pods(snapshot, starters)
    return {
        state.zone: _plan(starter, memory, snapshot.holds)
        for state, starter, memory in zip(fleet.zones, starters, seen, strict=True)
        if state.policy.power
    }


def _plan(starter: Starter, memory: Memory, holds: Mapping[str, str]) -> PowerPlan:
    zone, state = starter.zone, starter.zone.state
    hold = _hold(starter) or holds.get(state.zone)
    reasons = own_reasons(zone, memory)
    candidates = zone.takes_pods & ~starter.wanted
    candidates[list(reasons)] = False
    if hold:
        candidates &= zone.draining & (hold not in _GIVE_UP_DRAINING)

    reserves = [Reserve(zone, each, memory.histories[kind]) for kind, each in zone.kinds.items()]
    leaving: list[int] = []
    for reserve in reserves:
        starting.start_for_spreading(starter, reserve)
        starting.start_for_reserve(starter, reserve)
        # A booting node may never come, so nothing is given up for it.
        theirs = list(unneeded(zone, reserve, zone.takes_pods, candidates, reasons))
        leaving += theirs
        if reserve.has_forecast and not hold and not theirs:
            short = [n for n, why in reasons.items() if why in (Stay.NEEDED, Stay.RESERVE)]
            replaceable = np.isin(np.arange(len(candidates)), short) & reserve.members
            starting.start_cheaper(starter, reserve, replaceable)
    if not hold:
        starting.take_turn(starter)
    stops = [] if hold else list(stop_now(zone, memory, leaving, reasons))

    return PowerPlan(
        starts=tuple(starter.starts),
        stops=tuple(zone.names[index] for index in stops),
        draining=tuple(zone.names[index] for index in sorted({*leaving} - {*stops})),
        staying={
            zone.names[index]: reasons.get(index) or hold or Stay.NEEDED
            for index in sorted({*np.flatnonzero(zone.is_on).tolist()} - {*stops})
        },
        hold=hold,
        saved_watts=saved_watts(state, zone.stopped),
        further_watts=saved_watts(state, np.isin(np.arange(len(candidates)), leaving)),
        has_forecast=all(reserve.has_forecast for reserve in reserves),
        memory=memory.emptying(zone, leaving),
    )


def _hold(starter: Starter) -> Hold | None:
    """A zone that has never had readings has none to go stale."""
    zone, state = starter.zone, starter.zone.state
    fresh, silent = ((each & zone.takes_pods).sum() for each in (state.fresh, state.silent))
    failed_at = (node.unready_since for node in zone.nodes if node.unready_since is not None)
    holds = {
        Hold.NOT_CONSOLIDATING: not state.policy.consolidate,
        Hold.PAUSED: state.policy.paused,
        Hold.COOLING_INCIDENT: state.in_incident,
        Hold.STALE_DATA: fresh < _LEAST_REPORTING_SHARE * (fresh + silent),
        Hold.FAILING_NODES: any(zone.now - at < _FAILING_SECONDS for at in failed_at),
        Hold.PENDING_PODS: starter.pods_lack_room,
    }
    return next((hold for hold, applies in holds.items() if applies), None)
