"""BACnet/IP, with bacpypes3 as the codec.

Its application stack would make Coldaisle a BACnet device that listens, and answers anyone.
"""

import asyncio
import math
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bacpypes3 import apdu
from bacpypes3.basetypes import PriorityValue
from bacpypes3.constructeddata import ArrayOf
from bacpypes3.ipv4.bvll import LPDU, OriginalUnicastNPDU
from bacpypes3.npdu import NPDU
from bacpypes3.pdu import PDU
from bacpypes3.primitivedata import Enumerated, Null, Real, Unsigned

from coldaisle_cluster.cooling_units.drivers.interface import (
    TIMEOUT_SECONDS,
    TRIES,
    Driver,
    NoAnswerError,
    UnitError,
    connect_udp,
)
from coldaisle_cluster.resources.cooling_unit import Bacnet, Point

_TYPES = {"analog": Real, "binary": Enumerated, "multi": Unsigned}
_PRIORITY_ARRAY = ArrayOf(PriorityValue)
_UP_TO_1476_BYTES = 5
_SAME = 0.051
"""A unit may keep a value to a tenth."""


class _NoSuchPropertyError(UnitError):
    pass


class BacnetDriver(Driver):
    def __init__(self, spec: Bacnet) -> None:
        self._spec, self._invoke_id = spec, 0
        self._socket: socket.socket | None = None
        self._default = math.nan
        """The set point's relinquish default, as last read."""

    async def read(self, point: Point) -> float:
        return float(await self._read(point, "present-value", _type_of(point)))

    async def write(self, point: Point, value: float) -> None:
        kind = _type_of(point)
        await self._command(point, kind(float(value) if kind is Real else round(value)))

    async def is_outranked(self, point: Point) -> bool:
        if (commands := await self._commands(point)) is None:
            return False
        before = self._default
        with suppress(_NoSuchPropertyError):
            self._default = float(await self._read(point, "relinquish-default", Real))
        # Some panels set that default, which Coldaisle's command would hide.
        own = commands.get(self._spec.priority, math.nan)
        hides_a_change = all(abs(self._default - each) > _SAME for each in (before, own))
        return hides_a_change or any(priority < self._spec.priority for priority in commands)

    async def restore(self, point: Point, value: float) -> None:
        """The write comes first, as some units' relinquish default follows the present value."""
        await self.write(point, value)
        commands = await self._commands(point)
        if commands is None:
            return
        await self._command(point, Null(()))
        has_others = commands.keys() - {self._spec.priority}
        if not has_others and abs(await self.read(point) - value) > _SAME:
            await self.write(point, value)  # It was found as a command in Coldaisle's own slot.

    async def relinquish(self, point: Point, values: list[float]) -> None:
        own = (await self._commands(point) or {}).get(self._spec.priority, math.nan)
        if any(abs(own - value) <= _SAME for value in values):
            await self._command(point, Null(()))

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    async def _commands(self, point: Point) -> dict[int, float] | None:
        """The filled slots by priority, or None for a plain value, which has no priorities."""
        try:
            slots = await self._read(point, "priority-array", _PRIORITY_ARRAY)
        except _NoSuchPropertyError:
            return None
        filled = {n: slot for n, slot in enumerate(slots, 1) if slot.null is None}
        return {n: math.nan if slot.real is None else slot.real for n, slot in filled.items()}

    async def _read(self, point: Point, name: str, kind: type) -> Any:
        with _decoding():
            request = apdu.ReadPropertyRequest(
                objectIdentifier=point.object_id, propertyIdentifier=name
            )
            reply = apdu.APCISequence.decode(await self._ask(request, TRIES))
            return reply.propertyValue.cast_out(kind)

    async def _command(self, point: Point, value: object) -> None:
        with _decoding():
            request = apdu.WritePropertyRequest(
                objectIdentifier=point.object_id,
                propertyIdentifier="present-value",
                propertyValue=value,
                priority=self._spec.priority,
            )
            await self._ask(request, tries=1)

    async def _ask(self, request: Any, tries: int) -> Any:
        loop, spec = asyncio.get_running_loop(), self._spec
        udp = self._socket = self._socket or await connect_udp(spec.host, spec.port)
        self._invoke_id = (self._invoke_id + 1) % 256
        datagram = _encode(request, self._invoke_id)
        for _ in range(tries):
            with suppress(OSError):
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    await loop.sock_sendall(udp, datagram)
                    while True:
                        reply = _decode(await loop.sock_recv(udp, 2048))
                        if reply is not None and reply.apduInvokeID == self._invoke_id:
                            return _accepted(reply)
        self.close()  # The name may resolve to another address next time.
        raise NoAnswerError(f"{spec.host}:{spec.port} does not answer")


def _type_of(point: Point) -> Any:
    if point.object_id is None:
        raise UnitError("the point has no objectId")
    return _TYPES[point.object_id.partition("-")[0]]


def _encode(request: Any, invoke_id: int) -> bytes:
    message = request.encode()
    message.apduInvokeID, message.apduMaxResp, message.apduMaxSegs = invoke_id, _UP_TO_1476_BYTES, 0
    message.apduSeg = message.apduMor = message.apduSA = False
    network = NPDU(message.encode().pduData)
    network.pduExpectingReply = True
    return bytes(OriginalUnicastNPDU(network.encode().pduData).encode().pduData)


def _decode(datagram: bytes) -> Any:
    """The reply in it, or None for anything else, such as a request of the unit's own."""
    link = LPDU.decode(PDU(datagram))
    if link.bvlciFunction != LPDU.originalUnicastNPDU:
        return None
    network = NPDU.decode(PDU(link.pduData))
    if network.npduNetMessage is not None:
        return None
    message = apdu.APDU.decode(PDU(network.pduData))
    is_request = isinstance(message, apdu.ConfirmedRequestPDU | apdu.UnconfirmedRequestPDU)
    return None if is_request else message


def _accepted(reply: Any) -> Any:
    if isinstance(reply, apdu.ErrorPDU):
        code = str(apdu.APCISequence.decode(reply).errorCode)
        kind = _NoSuchPropertyError if code == "unknown-property" else UnitError
        raise kind(f"BACnet error {code}")
    if not isinstance(reply, apdu.SimpleAckPDU | apdu.ComplexAckPDU):
        raise UnitError(f"BACnet refusal {reply}")
    return reply


@contextmanager
def _decoding() -> Iterator[None]:
    """bacpypes3 raises errors of many kinds for a bad frame, and some are no `Exception`."""
    try:
        yield
    except UnitError:
        raise
    except (Exception, apdu.ErrorRejectAbortNack) as error:
        raise UnitError(f"BACnet data that makes no sense ({type(error).__name__})") from None
