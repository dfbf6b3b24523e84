"""What every driver offers. Values are raw: a driver knows nothing of scales or degrees."""

import asyncio
import ipaddress
import socket
from abc import ABC, abstractmethod

from coldaisle_cluster.resources.cooling_unit import Point

TIMEOUT_SECONDS = 2.0
TRIES = 2


class UnitError(Exception):
    """The unit refused a request, or cannot be asked. The message never holds a secret."""


class NoAnswerError(UnitError):
    """A write may or may not have been carried out."""


class Driver(ABC):
    """Every method raises UnitError, and returns or raises within a few timeouts."""

    @abstractmethod
    async def read(self, point: Point) -> float: ...

    @abstractmethod
    async def write(self, point: Point, value: float) -> None:
        """An acknowledgement does not mean that the value took effect."""

    async def is_outranked(self, point: Point) -> bool:
        """Whether someone else has set the point in a way that its value need not show."""
        return False

    async def restore(self, point: Point, value: float) -> None:
        """Write the value, and leave no command of Coldaisle's that is not needed to keep it."""
        await self.write(point, value)

    async def relinquish(self, point: Point, values: list[float]) -> None:  # noqa: B027
        """Withdraw Coldaisle's command, if the protocol has such and it is one of those values."""

    @abstractmethod
    def close(self) -> None: ...


async def connect_udp(host: str, port: int) -> socket.socket:
    """A socket that the kernel lets exchange datagrams with that one address, and no other."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS * TRIES):
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError):
        raise NoAnswerError(f"the name {host} does not resolve") from None
    family, kind, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if not is_one_host(str(address[0])):
        raise UnitError(f"{host} is not the address of one unit")
    udp = None
    try:
        udp = socket.socket(family, kind)
        udp.setblocking(False)
        udp.connect(address)  # Without SO_BROADCAST, this refuses a subnet's broadcast address.
    except OSError as error:
        if udp:
            udp.close()
        raise NoAnswerError(f"{host}:{port} cannot be reached ({error.strerror})") from None
    return udp


def is_one_host(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    ip = getattr(ip, "ipv4_mapped", None) or ip
    return not (ip.is_multicast or ip.is_unspecified or str(ip) == "255.255.255.255")
