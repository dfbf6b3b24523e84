"""A unit behind bacpypes3's application stack."""

import asyncio
from typing import Any, Literal

from bacpypes3.basetypes import PriorityValue
from bacpypes3.errors import ExecutionError
from bacpypes3.ipv4.app import NormalApplication
from bacpypes3.local.analog import AnalogValueObject, AnalogValueObjectCmd
from bacpypes3.local.device import DeviceObject
from bacpypes3.pdu import IPv4Address
from bacpypes3.primitivedata import Null, Real

from coldaisle_cluster.api.client import Json
from coldaisle_lab.cluster.processes.workspace import LOOPBACK
from coldaisle_lab.cooling.points import POINTS, Emulator
from coldaisle_lab.cooling.unit import SimulatedUnit

Kind = Literal["commandable", "following", "plain"]
"""A `following` object's relinquish default follows its present value, as Liebert's does."""


class BacnetEmulator(Emulator):
    def __init__(
        self, unit: SimulatedUnit, kind: Kind = "commandable", *, is_fahrenheit: bool = False
    ) -> None:
        super().__init__(unit, 1, is_fahrenheit=is_fahrenheit)
        self._scales = dict.fromkeys(POINTS, 1)
        self._kind, self._shown_celsius = kind, unit.set_point_celsius

    async def start(self) -> None:
        device = DeviceObject(objectIdentifier=("device", 1), objectName="unit")
        # With /32 there is no broadcast socket.
        self._app = app = NormalApplication(device, IPv4Address(f"{LOOPBACK}/32:{self.port}"))
        self._objects = {}
        for number, point in enumerate(POINTS, 1):
            is_commandable = point == "setPoint" and self._kind != "plain"
            self._objects[point] = (AnalogValueObjectCmd if is_commandable else AnalogValueObject)(
                objectIdentifier=("analog-value", number),
                objectName=point,
                presentValue=float(self._get(point)),
            )
            app.add_object(self._objects[point])
        self._answer, app.indication = app.indication, self._indication
        self._write, app.do_WritePropertyRequest = app.do_WritePropertyRequest, self._do_write
        await asyncio.gather(*app.normal.server._transport_tasks)
        self.port = app.normal.server.local_transport.get_extra_info("sockname")[1]

    async def close(self) -> None:
        self._app.close()

    @property
    def commands(self) -> dict[int, float]:
        """The set point's filled slots, by priority."""
        slots = enumerate(self._objects["setPoint"].priorityArray, 1)
        return {priority: round(slot.real, 2) for priority, slot in slots if slot.null is None}

    def command(self, priority: int, value: float | None) -> None:
        """As another client would. None relinquishes."""
        slot = PriorityValue(Null(()) if value is None else Real(value))
        self._objects["setPoint"].priorityArray[priority - 1] = slot
        self._follow()

    def set_default(self, value: float) -> None:
        """As a panel would that changes the relinquish default, and leaves the commands."""
        self._objects["setPoint"].relinquishDefault = value
        self._objects["setPoint"].recalculating()
        self._follow()

    def _connection(self) -> tuple[str, Json]:
        return "bacnet", {"host": LOOPBACK, "port": self.port}

    def _place(self, point: str) -> Json:
        return {"objectId": f"analog-value,{POINTS.index(point) + 1}"}

    async def _indication(self, request: Any) -> None:
        if self.unit.is_silent:
            return
        if self.unit.set_point_celsius != self._shown_celsius:  # The panel, or a restart.
            self._shown_celsius, target = self.unit.set_point_celsius, self._objects["setPoint"]
            if self._kind == "plain":
                target.presentValue = self._get("setPoint")
            else:
                target.relinquishDefault = self._get("setPoint")
                target.priorityArray = type(target.priorityArray)(_empty(), obj=target)
                target.recalculating()
        for point in POINTS[1:]:
            self._objects[point].presentValue = float(self._get(point))
        await self._answer(request)

    async def _do_write(self, request: Any) -> None:
        if request.objectIdentifier[1] != 1:
            await self._write(request)
            self._set("watchdog", self._objects["watchdog"].presentValue)
            return
        value = request.propertyValue.cast_out(Real, null=True)
        if not isinstance(value, Null):
            self.unit.writes.append(round(self._celsius(value), 2))
        if self.unit.refuses_writes:
            raise ExecutionError("property", "writeAccessDenied")
        if self.unit.ignores_writes:
            request.objectIdentifier = ("analog-value", POINTS.index("power") + 1)
        await self._write(request)
        self._follow()

    def _follow(self) -> None:
        target = self._objects["setPoint"]
        self._shown_celsius = self.unit.set_point_celsius = self._celsius(target.presentValue)
        if self._kind == "following":
            target.relinquishDefault = target.presentValue


def _empty() -> list[Any]:
    return [PriorityValue(null=()) for _ in range(16)]
