"""SNMP v2c and v3, through pysnmp."""

import socket
import time
from collections.abc import Mapping
from typing import Any

from pyasn1.error import PyAsn1Error
from pysnmp.error import PySnmpError
from pysnmp.hlapi.v3arch import asyncio as snmp
from pysnmp.proto import errind, rfc1905

from coldaisle_cluster.cooling_units.drivers.interface import (
    TIMEOUT_SECONDS,
    TRIES,
    Driver,
    NoAnswerError,
    UnitError,
    connect_udp,
)
from coldaisle_cluster.resources.cooling_unit import Point, Snmp

_AUTH = {
    "MD5": snmp.USM_AUTH_HMAC96_MD5,
    "SHA": snmp.USM_AUTH_HMAC96_SHA,
    "SHA256": snmp.USM_AUTH_HMAC192_SHA256,
    "SHA512": snmp.USM_AUTH_HMAC384_SHA512,
}
_PRIV = {"AES": snmp.USM_PRIV_CFB128_AES, "AES256": snmp.USM_PRIV_CFB256_AES_BLUMENTHAL}
_SHORTEST_PASSWORD = 8
_RENEW_SECONDS = 120.0
"""A new engine takes tenths of a second of CPU, so a unit that stays away gets few."""
_ABSENT = (rfc1905.NoSuchObject, rfc1905.NoSuchInstance, rfc1905.EndOfMibView)


class SnmpDriver(Driver):
    def __init__(self, spec: Snmp, secret: Mapping[str, str]) -> None:
        self._spec, self._secret = spec, secret
        self._session: tuple[Any, Any, Any] | None = None
        self._opened_at, self._has_answered = 0.0, False
        self._types: dict[str | None, Any] = {}
        """Each OID's last value. An agent refuses a write of any other type."""

    async def read(self, point: Point) -> float:
        value = await self._ask(snmp.get_cmd, point, snmp.Null(""))
        if isinstance(value, _ABSENT):
            raise UnitError("the unit has no such OID")
        try:
            number = float(str(value) if isinstance(value, snmp.OctetString) else int(value))
        except (ValueError, TypeError, PyAsn1Error):
            raise UnitError("the value is no number") from None
        self._types[point.oid] = value
        return number

    async def write(self, point: Point, value: float) -> None:
        if point.oid not in self._types:
            await self.read(point)
        if isinstance(like := self._types[point.oid], snmp.OctetString):
            raise UnitError("the value is text, and only whole numbers are written")
        await self._ask(snmp.set_cmd, point, like.clone(round(value)))

    def close(self) -> None:
        if self._session:
            self._session[0].close_dispatcher()
        self._session = None

    async def _ask(self, command: Any, point: Point, value: Any) -> Any:
        if point.oid is None:
            raise UnitError("the point has no oid")
        try:
            self._session = self._session or await self._open()
            binding = snmp.ObjectType(snmp.ObjectIdentity(point.oid.lstrip(".")), value)
            failure, status, _, bindings = await command(
                *self._session, snmp.ContextData(), binding, lookupMib=False
            )
        except (PySnmpError, PyAsn1Error) as error:
            self.close()  # Its own text can quote a key.
            raise NoAnswerError(f"the request cannot be made ({type(error).__name__})") from None
        if failure:
            # A unit that has restarted may have another address, engine ID or clock.
            if self._has_answered or time.monotonic() - self._opened_at > _RENEW_SECONDS:
                self.close()
            if isinstance(failure, errind.RequestTimedOut):
                where = f"{self._spec.host}:{self._spec.port}"
                raise NoAnswerError(f"{where} does not answer, or ignores these credentials")
            raise NoAnswerError(f"SNMP error {type(failure).__name__}: check the credentials")
        self._has_answered = True
        if status or len(bindings) != 1:
            raise UnitError(f"SNMP error {status.prettyPrint()}")
        return bindings[0][1]

    async def _open(self) -> tuple[Any, Any, Any]:
        spec, secret = self._spec, {key: text.encode() for key, text in self._secret.items()}
        if spec.version == "v2c":
            user = snmp.CommunityData("coldaisle", secret["community"])
        else:
            keys = secret["authPassword"], secret["privPassword"]
            if min(map(len, keys)) < _SHORTEST_PASSWORD:
                raise NoAnswerError(f"SNMP v3 needs passwords of {_SHORTEST_PASSWORD} characters")
            protocols = _AUTH[spec.auth_protocol], _PRIV[spec.priv_protocol]
            user = snmp.UsmUserData(secret["username"], *keys, *protocols)
        udp = await connect_udp(spec.host, spec.port)
        kind = snmp.UdpTransportTarget if udp.family == socket.AF_INET else snmp.Udp6TransportTarget
        target = await kind.create(udp.getpeername()[:2], TIMEOUT_SECONDS, TRIES - 1)
        # pysnmp's own socket would take datagrams from anyone.
        target.open_client_mode = lambda: kind.PROTO_TRANSPORT().open_server_mode(sock=udp)
        self._opened_at, self._has_answered = time.monotonic(), False
        return snmp.SnmpEngine(), user, target
