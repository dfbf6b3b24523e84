"""The I/O for one CoolingUnit: with the unit itself, and with its resource."""

import asyncio
import logging
import math
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

from coldaisle_cluster.api.client import ApiError
from coldaisle_cluster.cooling_units.client import UnitClient, UnitReading
from coldaisle_cluster.cooling_units.drivers.interface import UnitError
from coldaisle_cluster.cooling_units.profiles import set_point_place
from coldaisle_cluster.cooling_units.wording import explain
from coldaisle_cluster.process.metrics import start_at_zero
from coldaisle_cluster.resources import CoolingUnit, CoolingUnitStatus
from coldaisle_cluster.resources.cooling_unit import RESTORE_FINALIZER, RESUME_ANNOTATION
from coldaisle_models.cooling_units import memory as remember
from coldaisle_models.cooling_units.plan import Command, plan_writes
from coldaisle_models.cooling_units.unit import UnitMemory, UnitState, is_same
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.schema import moment
from coldaisle_operator.context import Operator
from coldaisle_operator.cooling_units.connection import API_SECONDS, Connection
from coldaisle_operator.cooling_units.metrics import UnitMetrics
from coldaisle_operator.cooling_units.status import is_worth_writing, unit_status
from coldaisle_operator.reporting.events import post_event
from coldaisle_operator.reporting.status import write_status

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
_WATCH_LAG_SECONDS = 30.0
"""For so long the watch may bring an older version than the reply to a write had. Later, an older
version means that etcd was restored from a backup."""


class Link:
    def __init__(self, operator: Operator, metrics: UnitMetrics, resource: CoolingUnit) -> None:
        self._operator, self._api, self._metrics = operator, operator.api, metrics
        self._resource, self._connection = resource, Connection(operator, resource.spec)
        self.name, self.status = resource.metadata.name, resource.status
        self.is_gone = self.is_busy = self._is_stopping = False
        self.twin: str | None = None
        """Another CoolingUnit that has the same set point in hand."""
        self.place = set_point_place(resource.spec)
        self._updated_at = -math.inf
        self._reading = UnitReading()
        self.unit = self._reading.as_unit(
            self.name, resource.spec, self.status.memory, self._wants_control
        )
        self._write_problem: str | None = None
        self._told_state = self.status.state
        start_at_zero(metrics.writes, ("ok", "failed"), self.name)

    @property
    def zone(self) -> str:
        return self._resource.spec.zone

    @property
    def is_held(self) -> bool:
        """It owes a restore, or its resource still says so."""
        return self.unit.memory.owes_restore or (self._resource.is_held and not self.is_gone)

    @property
    def explanation(self) -> str:
        state = explain(self.unit, self._reading, self._write_problem)
        return f"{state} {self._hindrance}".rstrip()

    @property
    def is_in_control_mode(self) -> bool:
        """Whether its resource asks for Control, which it may not get."""
        is_ending = self.is_gone or self._is_stopping or self._resource.metadata.deletion_timestamp
        return self._resource.spec.mode == "Control" and not is_ending

    def update(self, resource: CoolingUnit) -> bool:
        """Returns whether anyone but the operator has changed it."""
        old, new, now = self._resource.metadata, resource.metadata, self._api.clock()
        is_older = int(new.resource_version or 0) < int(old.resource_version or 0)
        if is_older and now - self._updated_at < _WATCH_LAG_SECONDS:
            return False
        self._resource, self._updated_at = resource, now
        self.place = set_point_place(resource.spec)
        return (old.generation, old.annotations) != (new.generation, new.annotations)

    async def read(self) -> None:
        spec, memory = self._resource.spec, self.unit.memory
        if not (spec.is_same_unit(self._connection.spec) or memory.owes_restore):
            memory = UnitMemory(writes=memory.writes)
        self._reading = await self._connection.read(
            spec, owes_restore=memory.owes_restore, is_stopping=self._is_stopping
        )
        unit = self._reading.as_unit(self.name, spec, memory, self._wants_control)
        resume = self._resource.metadata.annotations.get(RESUME_ANNOTATION)
        is_told = resume is not None and resume != self.status.seen_resume
        memory = remember.after_read(unit, self._api.clock(), is_told_to_resume=is_told)
        if not (is_told and unit.memory.overridden_at and memory.overridden_at):
            self.status = self.status.model_copy(update={"seen_resume": resume})
        self.unit = unit
        self._keep(memory)

    async def carry_out(self, command: Command) -> None:
        if client := self._connection.client:
            if command.feeds_watchdog and self._is_first_stored:
                await self._feed(client)
            if command.yields:
                await self._yield(client)
            if command.write_celsius is not None:
                await self._write(client, command.write_celsius, command.is_restore)
        await self._store()
        if self.status.state != self._told_state:
            self._told_state = self.status.state
            await self._tell(self.unit.state, self.explanation)

    async def restore(self) -> None:
        """For when the operator or the resource is going. The caller sets the time limit."""
        self._is_stopping = True
        self.close()  # A request may have been cancelled halfway.
        while True:
            await self.read()
            now = self._api.clock()
            commands = plan_writes([self.unit], None, ZonePolicy(), now, is_last_chance=True)
            await self.carry_out(commands[self.name])
            if not self.unit.memory.owes_restore:
                return
            await asyncio.sleep(_RETRY_SECONDS)

    def close(self) -> None:
        self._connection.close()

    @property
    def _wants_control(self) -> bool:
        is_allowed = self._operator.settings.units.unit_control and not self.twin
        return is_allowed and self.is_in_control_mode

    @property
    def _hindrance(self) -> str:
        """Why Control does nothing, if the reason lies outside the unit."""
        if not self.is_in_control_mode:
            return ""
        if not self._operator.settings.units.unit_control:
            return "Nothing is written in shadow mode."
        if self.twin:
            return f"CoolingUnit {self.twin} controls the same set point."
        if self.zone not in self._operator.store.zones:
            return f"There is no advice without a CoolingZone {self.zone}."
        return ""

    @property
    def _is_first_stored(self) -> bool:
        return self._resource.status.memory.first_celsius == self.unit.memory.first_celsius

    async def _feed(self, client: UnitClient) -> None:
        try:
            await client.feed_watchdog()
            self._keep(self.unit.memory.but(fed_at=moment(self._api.clock())))
        except UnitError as error:
            self._reading.problems["watchdog"] = str(error)
            self._keep(self.unit.memory)

    async def _yield(self, client: UnitClient) -> None:
        memory = self.unit.memory
        with suppress(UnitError):  # The next round tries again.
            await client.relinquish(filter(None, (memory.written_celsius, memory.pending_celsius)))
            self._keep(remember.after_yielding(memory))

    async def _write(self, client: UnitClient, celsius: float, is_restore: bool) -> None:
        before, read = self.unit.memory, self.unit.set_point_celsius
        assert read is not None
        self._keep(remember.before_write(before, celsius, self._api.clock()))
        # Undoing a write, or going colder after one, cannot wait for the API server.
        is_urgent = before.owes_restore and (is_restore or celsius < read)
        is_stored = await self._store()
        if not ((is_stored and self._resource.spec == self._connection.spec) or is_urgent):
            self._keep(before)
            return
        back = None
        try:
            if not is_same(await client.read_set_point(), read):
                self._keep(before)  # The next round finds out who did that.
                return
            await client.write(celsius, is_restore=is_restore)
            back = await client.read_set_point()
            self._write_problem = f"it was acknowledged, and the unit reads {back:.4g} °C"
            self.unit = replace(self.unit, set_point_celsius=back)
        except UnitError as error:
            self._write_problem = str(error)
        self._keep(
            remember.after_write(self.unit.memory, back, self._api.clock(), is_restore=is_restore)
        )
        self._metrics.writes.labels(self.name, "ok" if is_same(back, celsius) else "failed").inc()
        if is_same(back, celsius):
            reason = "SetPointRestored" if is_restore else "SetPointWritten"
            await self._tell(reason, f"From {read:.4g} to {celsius:.4g} °C.")

    def _keep(self, memory: UnitMemory) -> None:
        self.unit, now = replace(self.unit, memory=memory), self._api.clock()
        self.status = unit_status(self.status, self.unit, self._reading, self.explanation, now)

    async def _store(self) -> bool:
        """Whether the resource now has the status, and the finalizer if a restore is owed."""
        if self.is_gone:
            return False
        try:
            async with asyncio.timeout(API_SECONDS):
                await self._put(self.status)
        except (ApiError, TimeoutError) as error:
            # After either of these, the watch brings what has happened.
            if getattr(error, "status", 0) not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
                logger.warning("The status of CoolingUnit %s is not stored: %r", self.name, error)
                self._operator.errors.labels("units").inc()
            return False
        return True

    async def _put(self, status: CoolingUnitStatus) -> None:
        if status.memory.owes_restore:
            await self._set_finalizer(is_needed=True)
        if is_worth_writing(self._resource.status, status):
            stored = await write_status(self._api, self._resource, status)
            self.update(CoolingUnit.model_validate(stored))
        if not status.memory.owes_restore:
            await self._set_finalizer(is_needed=False)

    async def _set_finalizer(self, *, is_needed: bool) -> None:
        metadata = self._resource.metadata
        if (RESTORE_FINALIZER in (present := metadata.finalizers or ())) == is_needed:
            return
        others = [each for each in present if each != RESTORE_FINALIZER]
        change = {
            "finalizers": others + [RESTORE_FINALIZER] * is_needed,
            "resourceVersion": metadata.resource_version,
        }
        stored = await self._api.patch(CoolingUnit.path(self.name), {"metadata": change})
        self.update(CoolingUnit.model_validate(stored))

    async def _tell(self, reason: str, message: str) -> None:
        is_bad = isinstance(reason, UnitState) and not reason.is_well
        with suppress(TimeoutError):
            async with asyncio.timeout(API_SECONDS):
                await post_event(
                    self._api,
                    self._resource,
                    "Warning" if is_bad else "Normal",
                    str(reason),
                    message,
                )
