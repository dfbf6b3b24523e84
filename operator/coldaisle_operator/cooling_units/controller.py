"""A round for each zone: read its units, plan, write, and report. No zone waits for another."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from operator import attrgetter

from coldaisle_cluster.api.client import ApiError, Json
from coldaisle_cluster.resources import CoolingUnit, CoolingUnitStatus
from coldaisle_cluster.resources.helm_holds import COOLING_HOLD
from coldaisle_models.advice.actuation import Actuation
from coldaisle_models.advice.messages import Alert, Message, SetPoint
from coldaisle_models.advice.records import Advice
from coldaisle_models.cooling_units.plan import actuation, plan_writes
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.groups import grouped
from coldaisle_operator.context import Operator
from coldaisle_operator.cooling_units.link import Link
from coldaisle_operator.cooling_units.metrics import UnitMetrics
from coldaisle_operator.cooling_units.status import delivered_celsius, zone_air

logger = logging.getLogger(__name__)

_SOURCE = "CoolingUnits"
_FEEDS_PER_TIMEOUT = 4
_RESTORE_SECONDS, _RELEASE_SECONDS = 12.0, 1.0


class UnitController:
    def __init__(self, operator: Operator, metrics: UnitMetrics) -> None:
        self._operator, self._store, self._metrics = operator, operator.store, metrics
        self._links: dict[str | None, Link] = {}
        """By UID. One outlives its CoolingUnit for a last try at a restore."""
        self._advice: dict[str, Advice | None] = {}
        self._due_at: dict[str, float] = {}
        self._rounds: dict[str | Link, asyncio.Task[None]] = {}
        """By zone, and by link for one whose CoolingUnit is gone."""
        self._fed_zones: set[str] = set()

    def put(self, item: Json) -> None:
        resource = CoolingUnit.model_validate(item)
        name, uid = resource.metadata.name, resource.metadata.uid
        if uid not in self._links:
            self.drop(name)
            self._links[uid] = Link(self._operator, self._metrics, resource)
            self._due_at.pop(resource.spec.zone, None)
        elif self._links[uid].update(resource):
            self._due_at.pop(resource.spec.zone, None)

    def drop(self, name: str) -> None:
        for link in self._links.values():
            if link.name == name:
                link.is_gone = True
                self._due_at.pop(link.zone, None)

    def send(self, message: Message) -> None:
        if not isinstance(message, Alert):
            self._advice[message.zone] = message.advice if isinstance(message, SetPoint) else None
            self._due_at.pop(message.zone, None)

    def serves(self, zone: str) -> bool:
        return self.actuation(zone) is not None

    def actuation(self, zone: str) -> Actuation | None:
        units = [link.unit for link in self._present() if link.zone == zone]
        return actuation(units, self._store.clock())

    def held_units(self) -> dict[str, bool]:
        """Those that are in Control or not yet released, and whether each is in Control."""
        held = (link for link in self._present() if link.unit.wants_control or link.is_held)
        return {link.name: link.unit.wants_control for link in held}

    def statuses(self) -> dict[tuple[str, str], CoolingUnitStatus]:
        return {(link.zone, link.name): link.status for link in self._present()}

    async def start_due_rounds(self) -> None:
        for key in [key for key, task in self._rounds.items() if task.done()]:
            self._rounds.pop(key).result()
        for uid, link in self._links.items():
            if link.is_gone and not (link.is_busy or link in self._rounds):
                self._rounds[link] = asyncio.create_task(self._forget(uid))
        zones = grouped(self._present(), attrgetter("zone"))
        for zone in self._fed_zones - zones.keys():
            self._store.put_zone_air(zone, {})
            self._store.put_unit_air(zone, _SOURCE, {})
        self._fed_zones = set(zones)
        by_place = grouped(self._links.values(), attrgetter("place"))
        for zone, links in zones.items():
            # A unit that has moved to this zone may still be in its old one's round.
            is_free = zone not in self._rounds and not any(link.is_busy for link in links)
            if is_free and time.monotonic() >= self._due_at.get(zone, -math.inf):
                self._due_at[zone] = time.monotonic() + self._interval_seconds(links)
                for link in links:
                    link.is_busy, link.twin = True, _twin_of(link, by_place[link.place])
                self._rounds[zone] = asyncio.create_task(self._round(zone, links))

    async def end_rounds(self) -> None:
        for task in self._rounds.values():
            task.cancel()
        await asyncio.gather(*self._rounds.values(), return_exceptions=True)

    async def close(self) -> None:
        """Restore every unit. On an uninstall, the API server may already refuse everything."""
        was_holding = bool(self.held_units())
        await asyncio.gather(*map(_let_go, self._links.values()))
        if was_holding and not any(link.unit.memory.owes_restore for link in self._present()):
            with suppress(ApiError, TimeoutError):
                async with asyncio.timeout(_RELEASE_SECONDS):
                    await COOLING_HOLD.release(
                        self._operator.api, self._operator.settings.namespace
                    )

    def _present(self) -> list[Link]:
        return [link for link in self._links.values() if not link.is_gone]

    async def _forget(self, uid: str | None) -> None:
        """It owes a restore only if someone took its finalizer away, to give the unit up."""
        await _let_go(self._links[uid])
        name = self._links.pop(uid).name
        if all(link.name != name for link in self._present()):
            self._metrics.writes.remove_by_labels({"unit": name})

    def _interval_seconds(self, links: list[Link]) -> float:
        timeouts = (link.unit.watchdog_seconds or math.inf for link in links)
        usual = self._operator.settings.units.unit_interval_seconds
        return min(usual, min(timeouts) / _FEEDS_PER_TIMEOUT)

    async def _round(self, name: str, links: list[Link]) -> None:
        await asyncio.gather(*(link.read() for link in links))
        self._store.put_zone_air(name, zone_air([link.status for link in links]))
        supplies = {link.name: c for link in links if (c := delivered_celsius(link.status))}
        self._store.put_unit_air(name, _SOURCE, supplies if len(links) > 1 else {})
        zone = self._store.zones.get(name)
        # Until the advice first speaks after a restart, what it last stored holds.
        advice = self._advice.get(name, zone.status.advice if zone else None)
        policy = zone.spec if zone else ZonePolicy()
        commands = plan_writes([link.unit for link in links], advice, policy, self._store.clock())
        await asyncio.gather(*(link.carry_out(commands[link.unit.name]) for link in links))
        for link in links:
            link.is_busy = False


def _twin_of(link: Link, same_place: list[Link]) -> str | None:
    """The second CoolingUnit of one set point, as after a renaming, must wait for the first.

    Else it would take the first one's raise for the set point to restore.
    """

    def seniority(each: Link) -> tuple[bool, bool, str]:
        memory = each.unit.memory
        return not memory.owes_restore, memory.first_celsius is None, each.name

    rivals = (e for e in same_place if e.is_in_control_mode or e.unit.memory.owes_restore)
    first = min(rivals, key=seniority, default=link)
    return None if first is link else first.name


async def _let_go(link: Link) -> None:
    if link.unit.memory.owes_restore:
        with suppress(TimeoutError):
            async with asyncio.timeout(_RESTORE_SECONDS):
                await link.restore()
    link.close()
    if (memory := link.unit.memory).owes_restore:
        logger.error("CoolingUnit %s is NOT back at %s °C", link.name, memory.first_celsius)
