"""Keeps the status of each CoolingZone."""

import logging
from collections import defaultdict
from collections.abc import Collection
from http import HTTPStatus

from coldaisle_cluster.api.client import Api, ApiError
from coldaisle_models.placement.rack_caps import derived_caps_watts
from coldaisle_operator.inventory import Inventory, TelemetryRecord
from coldaisle_operator.metrics import Metrics
from coldaisle_operator.reporting.status import write_status
from coldaisle_operator.zones.status import Member, is_real_change, zone_status

logger = logging.getLogger(__name__)


async def report_zones(
    api: Api, inventory: Inventory, set_aside: Collection[str], metrics: Metrics
) -> None:
    """`set_aside` names the nodes whose impossible values never reached their NodeTelemetry."""
    if not inventory.is_informed:
        return
    states = inventory.view.states()
    modelled = {
        location.node: watts
        for state in states.values()
        if state.physics.power and state.policy.rack_power_caps_watts
        for location, watts in zip(
            state.physics.locations, state.running_watts.tolist(), strict=True
        )
    }
    members = defaultdict(list)
    for name, annotated in inventory.members().items():
        telemetry = inventory.telemetry.items.get(name) or TelemetryRecord(None)
        member = Member(
            annotated,
            telemetry.reading,
            has_impossible_value=bool(telemetry.impossible_fields) or name in set_aside,
            is_down=name in inventory.down_nodes,
            modelled_watts=modelled.get(name),
        )
        members[annotated.location.zone].append(member)

    for name, zone in list(inventory.cooling_zones.items.items()):
        try:
            derived = derived_caps_watts(states[name]) if name in states else {}
            status = zone_status(zone, members[name], api.clock(), derived)
            if is_real_change(zone.status, status):
                await write_status(api, zone, status)
        except (ApiError, ArithmeticError) as error:
            if isinstance(error, ApiError) and error.status == HTTPStatus.CONFLICT:
                continue  # The next round sees the newer object.
            logger.warning("The status of CoolingZone %s is not up to date: %s", name, error)
            metrics.errors.labels("zones").inc()
