"""IPMI, through pyghmi.

Each request runs in a process of its own. pyghmi keeps its sessions in global state, sends
keepalives for ever and cannot be interrupted, and a process can be ended.
"""

import asyncio
import json
import sys
from pathlib import Path
from uuid import UUID

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.node_power.bmc.interface import (
    Bmc,
    BmcError,
    BmcReport,
    Credentials,
    Fault,
    check_identity,
)
from coldaisle_cluster.resources.node_power import Ipmi

# Network function, command and data, from the IPMI 2.0 specification.
_GET_SYSTEM_GUID = (0x06, 0x37, ())
_GET_CHASSIS_STATUS = (0x00, 0x01, ())
_POWER_UP = (0x00, 0x02, (0x01,))
_SOFT_SHUTDOWN = (0x00, 0x02, (0x05,))

_SESSION = Path(__file__).with_name("ipmi_session.py")
_MESSAGES = {
    Fault.UNREACHABLE: "The BMC does not answer, or not in time.",
    Fault.BAD_CREDENTIALS: "The BMC refuses the Secret's user or password.",
    Fault.REFUSED: "The BMC refuses the command.",
}


class IpmiBmc(Bmc):
    def __init__(self, address: Ipmi, credentials: Credentials, timeout_seconds: float) -> None:
        self._address, self._credentials = address, credentials
        self._timeout_seconds = timeout_seconds

    async def read(self, node: Json | None) -> BmcReport:
        guid, chassis = await self._send(_GET_SYSTEM_GUID, _GET_CHASSIS_STATUS)
        check_identity(UUID(bytes=guid[:16]) if len(guid) >= 16 else None, node)
        if not chassis:
            raise BmcError(Fault.REFUSED, "The BMC gives no power state.")
        return BmcReport(is_on=bool(chassis[0] & 1))

    async def power_on(self) -> None:
        await self._send(_POWER_UP)

    async def shut_down(self) -> None:
        await self._send(_SOFT_SHUTDOWN)

    async def _send(self, *commands: tuple[int, int, tuple[int, ...]]) -> list[bytes]:
        login = {
            "bmc": self._address.host,
            "port": self._address.port,
            "userid": self._credentials.username,
            "password": self._credentials.password,
        }
        request = json.dumps({"login": login, "commands": commands}).encode()
        pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", _SESSION, stdin=pipe, stdout=pipe, stderr=nowhere
        )
        try:
            output, _ = await asyncio.wait_for(process.communicate(request), self._timeout_seconds)
            reply = json.loads(output)
        except (TimeoutError, ValueError):
            reply = {"fault": Fault.UNREACHABLE}
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if fault := reply.get("fault"):
            raise BmcError(Fault(fault), _MESSAGES[Fault(fault)])
        return [bytes(each) for each in reply["data"]]
