"""A unit behind pymodbus's TCP server. The set point is where Liebert's iCOM has it."""

from collections.abc import Callable

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from coldaisle_cluster.api.client import Json
from coldaisle_lab.cluster.processes.workspace import LOOPBACK
from coldaisle_lab.cooling.points import POINTS, Emulator
from coldaisle_lab.cooling.unit import RefusedError

FIRST_ADDRESS = 22

_WRITE_REGISTER = 6


class ModbusEmulator(Emulator):
    tamper: Callable[[bytes], bytes] = bytes
    """What happens to each reply on its way."""
    lacked_function: int | None = None

    async def start(self) -> None:
        registers = SimData(FIRST_ADDRESS, count=len(POINTS), datatype=DataType.REGISTERS)
        self._server = ModbusTcpServer(
            SimDevice(1, simdata=[registers], action=self._access),
            address=(LOOPBACK, self.port),
            trace_packet=self._pass_on,
        )
        await self._server.serve_forever(background=True)
        self.port = self._server.transport.sockets[0].getsockname()[1]  # type: ignore[attr-defined]

    async def close(self) -> None:
        await self._server.shutdown()

    def _pass_on(self, is_reply: bool, packet: bytes) -> bytes:
        if self.unit.is_silent:
            return b""
        return self.tamper(packet) if is_reply else packet

    def _connection(self) -> tuple[str, Json]:
        return "modbus", {"host": LOOPBACK, "port": self.port, "deviceId": 1}

    def _place(self, point: str) -> Json:
        return {"address": FIRST_ADDRESS + POINTS.index(point)}

    async def _access(
        self,
        function: int,
        start: int,
        address: int,
        _count: int,
        registers: list[int],
        written: list[int] | list[bool] | None,
    ) -> ExcCodes | None:
        if function == self.lacked_function:
            return ExcCodes.ILLEGAL_FUNCTION
        if not 0 <= address - FIRST_ADDRESS < len(POINTS):
            return ExcCodes.ILLEGAL_ADDRESS
        try:
            if written and not self.unit.is_silent:
                self._set(POINTS[address - FIRST_ADDRESS], written[0])
        except RefusedError:
            return ExcCodes.DEVICE_FAILURE
        # The server reads a register back to acknowledge a write, which must echo the request.
        if function != _WRITE_REGISTER:
            for index, point in enumerate(POINTS, FIRST_ADDRESS - start):
                registers[index] = round(self._get(point)) % 2**16
        return None
