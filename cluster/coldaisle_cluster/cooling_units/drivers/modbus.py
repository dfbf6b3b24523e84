"""Modbus TCP, through pymodbus."""

import logging
import struct
from collections.abc import Awaitable, Callable

from pymodbus.client import AsyncModbusTcpClient
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPdu

from coldaisle_cluster.cooling_units.drivers.interface import (
    TIMEOUT_SECONDS,
    TRIES,
    Driver,
    NoAnswerError,
    UnitError,
)
from coldaisle_cluster.resources.cooling_unit import Modbus, Point

logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # It logs frames for every timeout.

_LAYOUTS = {"Int16": ">h", "UInt16": ">H", "UInt32": ">I", "Float32": ">f"}
_EXCEPTIONS = {1: "illegal function", 2: "illegal address", 3: "illegal value", 6: "busy"}
_GATEWAY_EXCEPTIONS = (10, 11)


class _IllegalFunctionError(UnitError):
    pass


class ModbusDriver(Driver):
    def __init__(self, spec: Modbus) -> None:
        self._spec = spec
        self._client = AsyncModbusTcpClient(
            spec.host, port=spec.port, timeout=TIMEOUT_SECONDS, retries=0, reconnect_delay=0
        )

    async def read(self, point: Point) -> float:
        client, layout = self._client, struct.Struct(_LAYOUTS[point.format])
        is_input, count = point.table == "Input", layout.size // 2
        read = client.read_input_registers if is_input else client.read_holding_registers
        address, device = _address(point, count), self._spec.device_id
        reply = await self._ask(lambda: read(address, count=count, device_id=device), TRIES)
        if len(reply.registers) != count:
            raise UnitError("the answer has the wrong number of registers")
        return float(layout.unpack(struct.pack(f">{count}H", *reply.registers))[0])

    async def write(self, point: Point, value: float) -> None:
        if not 0 <= (word := round(value)) < 2**15:
            raise UnitError(f"{word} does not fit in a register")
        client, address, device = self._client, _address(point, 1), self._spec.device_id
        try:
            await self._ask(lambda: client.write_register(address, word, device_id=device), 1)
        except _IllegalFunctionError:  # Some units have function 16 only, and others only 6.
            await self._ask(lambda: client.write_registers(address, [word], device_id=device), 1)

    def close(self) -> None:
        self._client.close()

    async def _ask(self, request: Callable[[], Awaitable[ModbusPdu]], tries: int) -> ModbusPdu:
        """Each try after the first is on a new connection, as units drop those that idle."""
        where = f"{self._spec.host}:{self._spec.port}"
        for _ in range(tries):
            try:
                if not (self._client.connected or await self._client.connect()):
                    raise NoAnswerError(f"{where} accepts no connection")
                reply = await request()
            except (ModbusException, OSError, UnicodeError):
                self.close()
                continue
            if not reply.isError():
                return reply
            if (code := getattr(reply, "exception_code", 0)) in _GATEWAY_EXCEPTIONS:
                raise NoAnswerError(f"the gateway {where} does not reach the device")
            kind = _IllegalFunctionError if code == 1 else UnitError
            raise kind(f"Modbus exception {code}, {_EXCEPTIONS.get(code, 'device failure')}")
        raise NoAnswerError(f"{where} does not answer")


def _address(point: Point, count: int) -> int:
    if point.address is None or point.address + count > 2**16:
        raise UnitError("the point has no valid address")
    return point.address
