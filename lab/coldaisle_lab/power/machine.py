"""One server: its power, its operating system, and the faults that a test can give it."""

import math
from dataclasses import dataclass, field
from typing import Literal
from uuid import NAMESPACE_DNS, UUID, uuid5

from coldaisle_cluster.api.client import Json

Driver = Literal["redfish", "ipmi", "bareMetalHost"]


@dataclass
class Machine:
    name: str
    driver: Driver
    boot_seconds: float = 1.0
    """Infinite for one that never boots."""
    shutdown_seconds: float = 0.5
    """From its kubelet's end until its power goes. Infinite for a shutdown that hangs."""
    ignores_shutdown: bool = False
    bmc_is_down: bool = False
    bmc_refuses: bool = False
    """It answers, but carries out no command."""
    bmc_delay_seconds: float = 0.0
    bmc_command_delay_seconds: float = 0.0
    """These two are for Redfish only."""
    bmc_claims_on: bool | None = None
    """What its BMC says of its power, whatever the truth."""
    bmc_uuid: UUID | None = None
    """In place of its own."""
    is_on: bool = True
    is_up: bool = True
    """Its kubelet runs."""
    commands: list[str] = field(default_factory=list)
    """All that its BMC has carried out, by Redfish's names."""
    lost_pods: list[str] = field(default_factory=list)
    """Those that it held when it went down, but for DaemonSets'."""
    powered_on_at: float = -math.inf
    _booting_since: float = math.inf
    _ending_since: float = math.inf

    @property
    def uuid(self) -> UUID:
        return uuid5(NAMESPACE_DNS, self.name)

    def obey(self, command: str, now: float) -> None:
        self.commands.append(command)
        if command == "On":
            self.press_power_button(now)
        elif command != "GracefulShutdown":
            self.is_on = self.is_up = False
        elif self.is_up and not self.ignores_shutdown:
            self.is_up, self._ending_since = False, now

    def press_power_button(self, now: float) -> None:
        """`now` is by the monotonic clock."""
        if not self.is_on:
            self.is_on, self._booting_since, self.powered_on_at = True, now, now

    def advance(self, now: float) -> None:
        if now - self._ending_since >= self.shutdown_seconds:
            self.is_on, self._ending_since = False, math.inf
        if now - self._booting_since >= self.boot_seconds:
            self.is_up, self._booting_since = True, math.inf

    def as_its_bmc_sees_it(self) -> Json:
        is_on = self.is_on if self.bmc_claims_on is None else self.bmc_claims_on
        return {
            "uuid": str(self.bmc_uuid or self.uuid),
            "power_state": "On" if is_on else "Off",
            "is_down": self.bmc_is_down,
            "refuses": self.bmc_refuses,
            "delay_seconds": self.bmc_delay_seconds,
            "command_delay_seconds": self.bmc_command_delay_seconds,
        }
