"""Keeps the status of each CoolingZone."""

import logging
from collections import defaultdict
from http import HTTPStatus

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.objects.telemetry import TelemetryInfo
from coldaisle_models.placement.rack_caps import derived_caps_watts
from coldaisle_operator.context import Operator
from coldaisle_operator.reporting.status import write_status
from coldaisle_operator.zones.status import Member, is_real_change, zone_status

logger = logging.getLogger(__name__)


async def report_zones(operator: Operator) -> None:
    if not operator.is_informed:
        return
    api, store = operator.api, operator.store
    states, down_nodes = store.states(), store.down_nodes()
    modelled = {
        location.node: watts
        for state in states.values()
        if state.physics.power and state.policy.rack_power_caps_watts
        for location, watts in zip(
            state.physics.locations, state.running_watts.tolist(), strict=True
        )
    }
    members = defaultdict(list)
    for name, annotated in store.members.items():
        telemetry = store.telemetry.get(name) or TelemetryInfo(None)
        member = Member(
            annotated,
            store.reading(name),
            has_impossible_value=bool(telemetry.impossible_values) or name in operator.set_aside,
            is_down=name in down_nodes,
            modelled_watts=modelled.get(name),
            is_switched_off=name in store.nodes and store.nodes[name].has_our_cordon,
        )
        members[annotated.location.zone].append(member)

    for name, zone in list(store.zones.items()):
        try:
            derived = derived_caps_watts(states[name]) if name in states else {}
            status = zone_status(zone, members[name], api.clock(), derived)
            if is_real_change(zone.status, status):
                await write_status(api, zone, status)
        except (ApiError, ArithmeticError) as error:
            if isinstance(error, ApiError) and error.status == HTTPStatus.CONFLICT:
                continue  # The next round sees the newer object.
            logger.warning("The status of CoolingZone %s is not up to date: %s", name, error)
            operator.errors.labels("zones").inc()
