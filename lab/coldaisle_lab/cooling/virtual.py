"""The operator's round with a zone's units, in virtual time and without a protocol."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from coldaisle_lab.cooling.unit import RefusedError, SimulatedUnit
from coldaisle_models.advice.actuation import Actuation
from coldaisle_models.advice.records import Advice
from coldaisle_models.cooling_units import memory
from coldaisle_models.cooling_units.plan import Command, actuation, plan_writes
from coldaisle_models.cooling_units.unit import Degrees, Unit, UnitMemory
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.schema import moment

_TENTHS = Degrees()


class VirtualControl:
    """Call `round` more often than any watchdog's timeout. A killed operator makes no round."""

    def __init__(self, devices: Mapping[str, SimulatedUnit], degrees: Degrees = _TENTHS) -> None:
        self.devices = devices
        self.units = {
            name: Unit(
                name,
                wants_control=True,
                memory=UnitMemory(),
                set_point_celsius=None,
                regulates_return=device.regulates_return,
                degrees=degrees,
                watchdog_seconds=device.watchdog_seconds,
            )
            for name, device in devices.items()
        }

    def change(self, name: str, **fields: object) -> None:
        """As an edit of the CoolingUnit would, such as `wants_control=False`."""
        self.units[name] = replace(self.units[name], **fields)  # type: ignore[arg-type]

    def actuation(self, now: float) -> Actuation | None:
        """For `advise`."""
        return actuation(list(self.units.values()), now)

    def round(
        self,
        advice: Advice | None,
        policy: ZonePolicy,
        now: float,
    ) -> None:
        for name, device in self.devices.items():
            read = None if device.is_silent else device.set_point_celsius
            self.change(name, set_point_celsius=read)
            self.change(name, memory=memory.after_read(self.units[name], now))
        commands = plan_writes(list(self.units.values()), advice, policy, now)
        for name, command in commands.items():
            if command != Command():
                self._carry_out(name, command, now)

    def _carry_out(self, name: str, command: Command, now: float) -> None:
        device, kept = self.devices[name], self.units[name].memory
        if command.feeds_watchdog:
            device.feed(1 - device.heartbeat)
            kept = kept.but(fed_at=moment(now))
        if command.yields:
            kept = memory.after_yielding(kept)
        if command.write_celsius is not None:
            kept, read = memory.before_write(kept, command.write_celsius, now), None
            with suppress(RefusedError):
                device.write(command.write_celsius)
                read = device.set_point_celsius
            kept = memory.after_write(kept, read, now, is_restore=command.is_restore)
        self.change(name, memory=kept, set_point_celsius=device.set_point_celsius)
