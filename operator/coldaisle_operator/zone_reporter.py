"""Keeps the status of each CoolingZone."""

import logging
from collections import defaultdict
from collections.abc import Collection
from http import HTTPStatus

from coldaisle_cluster.api import Api, ApiError
from coldaisle_models.placement.rack_caps import derived_caps_watts
from coldaisle_operator.inventory import Inventory, TelemetryRecord
from coldaisle_operator.metrics import Metrics
from coldaisle_operator.status import write_status
from coldaisle_operator.zone_status import Member, is_real_change, zone_status

logger = logging.getLogger(__name__)


async def report_zones(
    api: Api, inventory: Inventory, set_aside: Collection[str], metrics: Metrics
) -> None:
    """`set_aside` names the nodes whose impossible values never reached their NodeTelemetry."""
    if not inventory.is_informed:
        return
    members = defaultdict(list)
    for name, annotated in inventory.members().items():
        telemetry = inventory.telemetry.items.get(name) or TelemetryRecord(None)
        impossible = bool(telemetry.impossible_fields) or name in set_aside
        members[annotated.location.zone].append(Member(annotated, telemetry.reading, impossible))

    states = inventory.view.states()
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
