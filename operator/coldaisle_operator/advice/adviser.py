"""Takes a step for each CoolingZone, stores what came of it, and tells the controllers."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus

from pydantic import ValidationError

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.resources import CoolingZone, CoolingZoneStatus
from coldaisle_cluster.resources.cooling_zone import COOLING_INCIDENT
from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.messages import Message, SetPoint, messages
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.state.zone import ZoneState
from coldaisle_operator.advice.archive import Archive
from coldaisle_operator.advice.status import incident_condition, is_worth_writing, with_advice
from coldaisle_operator.context import Operator
from coldaisle_operator.reporting.events import post_event
from coldaisle_operator.reporting.status import write_status

logger = logging.getLogger(__name__)

_WRITE_SECONDS = 5.0


class Adviser:
    def __init__(self, operator: Operator) -> None:
        self.states: dict[str, AdviceState] = {}
        """By zone."""
        self.archive = Archive()
        self._operator, self._api, self._controllers = operator, operator.api, operator.controllers
        self._errors = operator.errors.labels("advice")
        self._uids: dict[str, str | None] = {}
        self._written_at: dict[str, float] = {}

    async def advise_zones(self) -> None:
        operator, store = self._operator, self._operator.store
        if not self.archive.is_loaded:
            await self.archive.load(self._api, operator.settings.namespace)
        if not operator.is_informed:
            return
        zones, is_placing = dict(store.zones), operator.is_placing
        now = store.clock()
        for name, uid in list(self._uids.items()):
            if name not in zones or zones[name].metadata.uid != uid:
                del self._uids[name]
                before = self.states.pop(name)
                after = advise(None, before, now, is_placing=False)
                self._tell(messages(name, before, after, now))
                self.archive.keep_withdrawn(name, after.memory)
        states = store.states() if zones else {}
        # A node that is not ready and reports all the same is cut off, and still gives heat.
        down = {node for node in store.down_nodes() if not self._reports_fully(node, now)}
        await asyncio.gather(
            *(self._advise(z, states.get(name), down, now, is_placing) for name, z in zones.items())
        )

    async def withdraw(self) -> None:
        """End all advice, as nothing will lower it from now on. The controller is told first."""
        now, zones = self._operator.store.clock(), self._operator.store.zones
        ended = {}
        for name, before in self.states.items():
            if before.advice:
                after = before.withdrawn(Reason.OPERATOR_STOPPED).following(before, now)
                ended[name] = after
                self._tell(messages(name, before, after, now))
        self.states |= ended
        await asyncio.gather(
            *(self._publish_last(zones[n], ended[n], now) for n in ended.keys() & zones)
        )

    async def _publish_last(self, zone: CoolingZone, advice_state: AdviceState, now: float) -> None:
        """The watch may have ended before the latest write, and no round follows a conflict."""
        with suppress(ApiError, TimeoutError, ValidationError):
            async with asyncio.timeout(_WRITE_SECONDS):
                if await self._publish(zone, advice_state, now):
                    return
                item = await self._api.get(CoolingZone.path(zone.metadata.name))
                await self._publish(CoolingZone.model_validate(item), advice_state, now)

    async def _advise(
        self,
        zone: CoolingZone,
        state: ZoneState | None,
        down: set[str],
        now: float,
        is_placing: bool,
    ) -> None:
        name = zone.metadata.name
        self._uids[name] = zone.metadata.uid
        before = self.states.get(name) or self._first_advice(zone, state)
        self.states[name] = before
        try:
            after = advise(
                state,
                before,
                now,
                is_placing=is_placing,
                has_controller=any(each.serves(name) for each in self._controllers),
                actuation=next(filter(None, (c.actuation(name) for c in self._controllers)), None),
                down_nodes=down,
            )
        except (ArithmeticError, ValueError):
            logger.exception("Zone %s gets no new advice", name)
            self._errors.inc()
            return
        # Bad news goes out at once. A raise or a renewal waits until it is stored, so that advice
        # expires when the API server, and with it every reading, is out of reach.
        news = list(messages(name, before, after, now))
        can_wait = [each for each in news if _can_wait(each, before, now)]
        self._tell(each for each in news if each not in can_wait)
        if await self._publish(zone, after, now):
            self._tell(can_wait)
        elif can_wait:
            after = after.without_move(before)
        self.states[name] = after
        fixed = zone.spec.fixed_supply_celsius or after.memory.first_supply_celsius
        self.archive.keep(name, after.memory, fixed)

    def _reports_fully(self, node: str, now: float) -> bool:
        reading = self._operator.store.reading(node)
        if reading is None or not reading.is_fresh(now):
            return False
        return None not in (reading.inlet_celsius, reading.cpu_utilization)

    def _first_advice(self, zone: CoolingZone, state: ZoneState | None) -> AdviceState:
        """From the zone's status or, for a zone that is made again, from the archive."""
        if memory := zone.status.advice_memory:
            return AdviceState(zone.status.advice, memory)
        advice_state = AdviceState(zone.status.advice, self.archive.recall(zone.metadata.name))
        then = advice_state.memory.first_supply_celsius
        # The set point may have been lowered by hand in the meantime.
        if then and state and state.has_supply_reading and state.supply_celsius < then:
            return advice_state.remembering(first_supply_celsius=round(state.supply_celsius, 1))
        return advice_state

    async def _publish(self, zone: CoolingZone, advice_state: AdviceState, now: float) -> bool:
        status = with_advice(zone.status, advice_state, now)
        seconds = now - self._written_at.get(zone.metadata.name, 0.0)
        if not is_worth_writing(zone.status, status, seconds):
            return True
        try:
            async with asyncio.timeout(_WRITE_SECONDS):
                await write_status(self._api, zone, status)
                self._written_at[zone.metadata.name] = now
                if _trouble(status) != _trouble(zone.status):
                    await self._announce(zone, advice_state, now)
        except (ApiError, TimeoutError) as error:
            # After a conflict, the next round sees the newer object.
            if not (isinstance(error, ApiError) and error.status == HTTPStatus.CONFLICT):
                logger.warning("Advice for zone %s is not stored: %r", zone.metadata.name, error)
                self._errors.inc()
            return False
        return True

    async def _announce(self, zone: CoolingZone, advice_state: AdviceState, now: float) -> None:
        if advice_state.memory.open_incident:
            message = incident_condition(advice_state, now).message
            await post_event(self._api, zone, "Warning", COOLING_INCIDENT, message)
        else:
            await post_event(self._api, zone, "Normal", "CoolingRestored", "The air has cooled.")

    def _tell(self, news: Iterable[Message]) -> None:
        for message in news:
            for controller in self._controllers:
                controller.send(message)


def _can_wait(message: Message, before: AdviceState, now: float) -> bool:
    if not (isinstance(message, SetPoint) and message.advice):
        return False
    in_force = before.in_force(now)
    return in_force is None or not message.advice.lowers_any(in_force)


def _trouble(status: CoolingZoneStatus) -> tuple[bool, tuple[str, ...]]:
    return status.in_incident, status.failed_units
