"""A unit behind pysnmp's agent, for v2c and v3. The air's OIDs are those of APC's InRow RC."""

import socket
from collections.abc import Mapping
from typing import Any

from pysnmp.carrier.asyncio.dgram import udp
from pysnmp.entity import config, engine
from pysnmp.entity.rfc3413 import cmdrsp, context
from pysnmp.proto import rfc1902, rfc1905
from pysnmp.smi import error

from coldaisle_cluster.api.client import Json
from coldaisle_lab.cluster.processes.workspace import LOOPBACK
from coldaisle_lab.cooling.points import POINTS, Emulator
from coldaisle_lab.cooling.unit import RefusedError, SimulatedUnit

SECRET_NAME = "cooling"
SECRET = {
    "community": "lab-community",
    "username": "lab-user",
    "authPassword": "lab-auth-password",
    "privPassword": "lab-priv-password",
}

_IN_ROW, _EXAMPLE = "1.3.6.1.4.1.318.1.1.13.3.2", "1.3.6.1.4.1.32473"
_APC = (f"{_IN_ROW}.{end}.0" for end in ("1.2.4", "2.2.9", "2.2.11", "2.2.16"))
OIDS = dict(zip(POINTS, (*_APC, f"{_EXAMPLE}.1.0", f"{_EXAMPLE}.2.0"), strict=True))


class SnmpEmulator(Emulator):
    def __init__(
        self, unit: SimulatedUnit, version: str = "v2c", oids: Mapping[str, str] = OIDS
    ) -> None:
        super().__init__(unit, 0.1)
        self._version, self._oids = version, {**OIDS, **oids}
        self._point_at = {oid: point for point, oid in self._oids.items()}

    async def start(self) -> None:
        self._engine = agent = engine.SnmpEngine()
        listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.bind((LOOPBACK, self.port))
        self.port = listener.getsockname()[1]
        transport = udp.UdpTransport().open_server_mode(sock=listener)
        receive = transport.datagram_received
        transport.datagram_received = lambda *each: None if self.unit.is_silent else receive(*each)
        config.add_transport(agent, udp.DOMAIN_NAME, transport)
        if self._version == "v2c":
            config.add_v1_system(agent, "lab", SECRET["community"])
        else:
            auth = config.USM_AUTH_HMAC96_SHA, SECRET["authPassword"]
            privacy = config.USM_PRIV_CFB128_AES, SECRET["privPassword"]
            config.add_v3_user(agent, SECRET["username"], *auth, *privacy)
        values = context.SnmpContext(agent)
        values.unregister_context_name("")
        values.register_context_name("", self)
        cmdrsp.GetCommandResponder(agent, values)
        cmdrsp.SetCommandResponder(agent, values)

    async def close(self) -> None:
        self._engine.close_dispatcher()

    def read_variables(self, *bindings: Any, **_: Any) -> list[Any]:
        points = ((oid, self._point_at.get(str(oid))) for oid, _ in bindings)
        return [
            (oid, rfc1902.Integer32(round(self._get(point))) if point else rfc1905.noSuchObject)
            for oid, point in points
        ]

    def write_variables(self, *bindings: Any, **_: Any) -> list[Any]:
        for index, (oid, value) in enumerate(bindings):
            try:
                self._set(self._point_at.get(str(oid)), int(value))
            except RefusedError:
                raise error.NotWritableError(name=oid, idx=index) from None
        return list(bindings)

    def _connection(self) -> tuple[str, Json]:
        access = {"version": self._version, "secretName": SECRET_NAME}
        return "snmp", {"host": LOOPBACK, "port": self.port, **access}

    def _place(self, point: str) -> Json:
        return {"oid": self._oids[point]}
