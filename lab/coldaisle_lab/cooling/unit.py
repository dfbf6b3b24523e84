"""A cooling unit's controller, with the faults that can befall it."""

import math
from dataclasses import dataclass, field


class RefusedError(Exception):
    """The unit answers with an error."""


@dataclass
class SimulatedUnit:
    """Every field may be changed at any time. The set point starts at the default."""

    default_celsius: float = 18.0
    """Where a restart or the watchdog puts the set point."""
    watchdog_seconds: float | None = None
    lag_seconds: float = 300.0
    regulates_return: bool = False
    fan_percent: float = 60.0
    power_watts: float = 2500.0

    is_silent: bool = False
    refuses_writes: bool = False
    ignores_writes: bool = False
    """It acknowledges them all the same."""
    has_failed: bool = False
    """Its coil is lost, so its fans blow the air that returns."""

    set_point_celsius: float = field(init=False)
    supply_celsius: float = field(init=False)
    return_celsius: float = field(init=False)
    writes: list[float] = field(default_factory=list)
    """Every set point that was sent to it."""
    heartbeat: int = 0
    _starved_seconds: float = -math.inf
    """The watchdog is armed by its first feed."""

    def __post_init__(self) -> None:
        self.set_point_celsius = self.supply_celsius = self.default_celsius
        self.return_celsius = self.default_celsius + 10

    def write(self, celsius: float) -> None:
        self.writes.append(round(celsius, 2))
        if self.refuses_writes:
            raise RefusedError
        if not self.ignores_writes:
            self.set_point_celsius = celsius

    def feed(self, heartbeat: int) -> None:
        if heartbeat != self.heartbeat:
            self.heartbeat, self._starved_seconds = heartbeat, 0.0

    def restart(self) -> None:
        self.set_point_celsius, self._starved_seconds = self.default_celsius, -math.inf

    def step(self, seconds: float, heat_kelvin: float = 10.0) -> None:
        """`heat_kelvin` is how much warmer the air returns than it was supplied."""
        self._starved_seconds += seconds
        if self._starved_seconds >= (self.watchdog_seconds or math.inf):
            self.restart()
        goal = self.set_point_celsius - heat_kelvin * self.regulates_return
        goal += heat_kelvin * self.has_failed
        left = math.exp(-seconds / self.lag_seconds)
        self.supply_celsius = goal + left * (self.supply_celsius - goal)
        self.return_celsius = self.supply_celsius + heat_kelvin
