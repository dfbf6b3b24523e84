"""A plan as its zone's status."""

import math
from collections import defaultdict

from coldaisle_cluster.resources import Condition, CoolingZone, CoolingZoneStatus
from coldaisle_cluster.resources.zone_power import (
    MOST_NAMES,
    SWITCHING,
    PlannedStart,
    PowerStatus,
    Staying,
)
from coldaisle_models.node_power.records import PowerPlan
from coldaisle_operator.rebalancing.holds import Hold
from coldaisle_operator.reporting.conditions import condition, merged

_HOLDS = {
    "Paused": "The zone is paused.",
    "CoolingIncident": "The zone's cooling has failed.",
    "StaleData": "Too many readings, or a watch, are not fresh.",
    "PendingPods": "Pods wait for room.",
    "FailingNodes": "A node has lately failed by itself.",
    "DaemonSetRollout": "A DaemonSet is rolling out.",
}
_REAL_WATTS_CHANGE = 0.03
_REAL_KWH_CHANGE = 0.1


def power_status(plan: PowerPlan, stopped_nodes: int, saved_kwh: float) -> PowerStatus:
    by_reason = defaultdict(list)
    for node, reason in sorted(plan.staying.items()):
        by_reason[str(reason)].append(node)
    return PowerStatus(
        stops=tuple(sorted(plan.stops)),
        draining=tuple(sorted(plan.draining)),
        starts=tuple(PlannedStart(node=n, reason=why, pod=pod) for n, why, pod in plan.starts),
        staying=tuple(
            Staying(reason=reason, count=len(nodes), nodes=tuple(nodes[:MOST_NAMES]))
            for reason, nodes in sorted(by_reason.items())
        ),
        stopped_nodes=stopped_nodes,
        saved_watts=round(plan.saved_watts),
        further_watts=round(plan.further_watts),
        saved_kwh=round(saved_kwh, 3),
        has_forecast=plan.has_forecast,
    )


def switching_condition(
    zone: CoolingZone, ban: Hold | None, hold: str | None, now: float
) -> Condition:
    if ban:
        return condition(SWITCHING, False, *ban, now)
    if hold:
        message = f"{_HOLDS.get(hold, '')} No node is stopped, but nodes still start.".lstrip()
        return condition(SWITCHING, False, hold, message, now)
    return condition(SWITCHING, True, zone.spec.power.mode if zone.spec.power else "", "", now)


def with_power(
    before: CoolingZoneStatus, power: PowerStatus | None, switching: Condition | None
) -> CoolingZoneStatus:
    """Equal to `before` unless something has really changed, so that noise causes no write."""
    if switching:
        conditions = merged(before.conditions, switching)
    else:
        conditions = tuple(each for each in before.conditions if each.type != SWITCHING)
    if power and (old := before.power):
        figures = ("saved_watts", "further_watts", "saved_kwh")
        is_close = abs(old.saved_kwh - power.saved_kwh) < _REAL_KWH_CHANGE and all(
            math.isclose(getattr(old, each), getattr(power, each), rel_tol=_REAL_WATTS_CHANGE)
            for each in figures[:2]
        )
        if is_close and power.model_copy(update={f: getattr(old, f) for f in figures}) == old:
            power = old
    return before.model_copy(update={"power": power, "conditions": conditions})
