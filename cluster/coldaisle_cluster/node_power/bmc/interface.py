"""What every driver offers. None has a way to cut power or to reset a machine."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from uuid import UUID

from coldaisle_cluster.api.client import Json

_PLACEHOLDERS = (UUID(int=0), UUID(int=2**128 - 1), UUID("03000200-0400-0500-0006-000700080009"))
"""What boards report when their maker gave them no UUID, so that many machines share it."""


class Fault(StrEnum):
    UNREACHABLE = "BMCUnreachable"
    """There was no clear answer, so a command may or may not have been carried out."""
    BAD_CREDENTIALS = "BadCredentials"
    UNTRUSTED = "UntrustedCertificate"
    REFUSED = "BMCRefused"
    WRONG_MACHINE = "WrongMachine"


class BmcError(Exception):
    """Its message never quotes the BMC, which could repeat a password."""

    def __init__(self, fault: Fault, message: str) -> None:
        super().__init__(message)
        self.fault = fault


@dataclass(frozen=True)
class Credentials:
    username: str
    password: str = field(repr=False)
    authority: str | None = None
    """Certificates in PEM, which are trusted in place of the system's."""


@dataclass(frozen=True)
class BmcReport:
    is_on: bool
    objection: str | None = None
    """Why the machine cannot be shut down gracefully."""


class Bmc(ABC):
    """Every method raises BmcError, and returns or raises within its timeout."""

    grace_seconds = math.inf
    """How long a shutdown may be left to run before something else would cut the power."""

    @abstractmethod
    async def read(self, node: Json | None) -> BmcReport:
        """The machine's power, once it is shown to be that Node. This switches nothing."""

    @abstractmethod
    async def power_on(self) -> None:
        """Does nothing to a machine that is on. Acceptance is not completion."""

    @abstractmethod
    async def shut_down(self) -> None:
        """Ask the operating system to shut down. Acceptance is not completion."""


def system_uuid(node: Json) -> UUID | None:
    return parse_uuid(((node.get("status") or {}).get("nodeInfo") or {}).get("systemUUID"))


def parse_uuid(text: object) -> UUID | None:
    try:
        return UUID(str(text).strip())
    except ValueError:
        return None


def check_identity(reported: UUID | None, node: Json | None) -> None:
    """Raise unless a BMC's system UUID is the Node's.

    SMBIOS turns the first three fields round and IPMI the whole, and firmware mixes them up.
    """
    if node is None:
        return
    expected = system_uuid(node)
    if expected is None or reported is None:
        whose = "Node" if expected is None else "BMC"
        raise BmcError(Fault.WRONG_MACHINE, f"The {whose} reports no system UUID.")
    orders = {reported, UUID(bytes_le=reported.bytes), UUID(bytes=reported.bytes[::-1])}
    if expected not in orders:
        message = f"The BMC's system is {reported}, and the Node's is {expected}."
        raise BmcError(Fault.WRONG_MACHINE, message)
    if not orders.isdisjoint(_PLACEHOLDERS):
        message = f"The system UUID {expected} is a placeholder that many machines share."
        raise BmcError(Fault.WRONG_MACHINE, message)
