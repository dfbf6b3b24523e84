"""Takes a step for each CoolingZone, stores what came of it, and tells the cooling controller."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import replace
from http import HTTPStatus

from coldaisle_cluster.api import Api, ApiError
from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.resources.cooling_zone import COOLING_INCIDENT
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.messages import Message, SetPoint, messages
from coldaisle_models.advice.standing import Standing
from coldaisle_models.placement.state import ZoneState
from coldaisle_operator.advice.status import (
    incident_condition,
    is_worth_writing,
    restored,
    with_standing,
)
from coldaisle_operator.advice.webhook import Webhook
from coldaisle_operator.events import post_event
from coldaisle_operator.inventory import Inventory
from coldaisle_operator.metrics import Metrics
from coldaisle_operator.status import write_status

logger = logging.getLogger(__name__)

INTERVAL_SECONDS = 2.0
_WRITE_SECONDS = 5.0
_RAISED_SECONDS = 3600.0
"""How long the air may stay warm after its advice is withdrawn."""


class Adviser:
    def __init__(
        self, api: Api, inventory: Inventory, metrics: Metrics, webhook: Webhook | None
    ) -> None:
        self._api, self._inventory, self._webhook = api, inventory, webhook
        self._errors = metrics.errors.labels("advice")
        self._standings: dict[str, Standing] = {}
        self._uids: dict[str, str | None] = {}
        self._deleted: dict[str, tuple[float, float | None]] = {}
        """When each zone was deleted, and the supply air that it had before any advice."""
        zones, clock = inventory.cooling_zones, inventory.view.clock
        metrics.registry.on_scrape(
            lambda: metrics.advice.show(self._standings, zones.items, clock())
        )

    async def advise_zones(self, *, is_placing: bool) -> None:
        if not self._inventory.is_informed:
            return
        view, zones = self._inventory.view, dict(self._inventory.cooling_zones.items)
        now = view.clock()
        for name, uid in list(self._uids.items()):
            if name not in zones or zones[name].metadata.uid != uid:
                del self._uids[name]
                before = self._standings.pop(name)
                self._deleted[name] = now, before.memory.first_supply_celsius
                self._tell(messages(name, before, advise(None, before, now, is_placing=False), now))
        states = view.states() if zones else {}
        await asyncio.gather(
            *(self._advise(zone, states.get(name), now, is_placing) for name, zone in zones.items())
        )

    async def _advise(
        self, zone: CoolingZone, state: ZoneState | None, now: float, is_placing: bool
    ) -> None:
        name = zone.metadata.name
        self._uids[name] = zone.metadata.uid
        before = self._standings.get(name) or self._first_standing(zone, now)
        self._standings[name] = before
        try:
            after = advise(state, before, now, is_placing=is_placing)
        except (ArithmeticError, ValueError):
            logger.exception("Zone %s gets no new advice", name)
            self._errors.inc()
            return
        # Bad news goes out at once. A raise or a renewal waits until it is stored, so that advice
        # expires when the API server, and with it every reading, is out of reach.
        news = list(messages(name, before, after, now))
        can_wait = [each for each in news if _can_wait(each, before, now)]
        self._tell(each for each in news if each not in can_wait)
        if await self._store(zone, after, now):
            self._tell(can_wait)
        elif can_wait:
            after = after.remembering(raised_at=before.memory.raised_at)
            after = replace(after, advice=before.advice)
        self._standings[name] = after

    def _first_standing(self, zone: CoolingZone, now: float) -> Standing:
        """A zone that is made again must not take air that advice has raised for its usual."""
        standing = restored(zone.status)
        deleted_at, celsius = self._deleted.pop(zone.metadata.name, (now, None))
        if standing.memory.first_supply_celsius is None and now - deleted_at < _RAISED_SECONDS:
            return standing.remembering(first_supply_celsius=celsius)
        return standing

    async def _store(self, zone: CoolingZone, standing: Standing, now: float) -> bool:
        status = with_standing(zone.status, standing, now)
        if not is_worth_writing(zone.status, status):
            return True
        try:
            async with asyncio.timeout(_WRITE_SECONDS):
                await write_status(self._api, zone, status)
                if status.in_incident != zone.status.in_incident:
                    await self._announce(zone, standing, now)
        except (ApiError, TimeoutError) as error:
            # After a conflict, the next round sees the newer object.
            if not (isinstance(error, ApiError) and error.status == HTTPStatus.CONFLICT):
                logger.warning("Advice for zone %s is not stored: %r", zone.metadata.name, error)
                self._errors.inc()
            return False
        return True

    async def _announce(self, zone: CoolingZone, standing: Standing, now: float) -> None:
        if standing.memory.open_incident:
            message = incident_condition(standing, now).message
            await post_event(self._api, zone, "Warning", COOLING_INCIDENT, message)
        else:
            await post_event(self._api, zone, "Normal", "CoolingRestored", "The air has cooled.")

    def _tell(self, news: Iterable[Message]) -> None:
        if self._webhook:
            for message in news:
                self._webhook.send(message)


def _can_wait(message: Message, before: Standing, now: float) -> bool:
    in_force = before.in_force(now)
    return isinstance(message, SetPoint) and (
        in_force is None or message.supply_celsius >= in_force.supply_celsius
    )
