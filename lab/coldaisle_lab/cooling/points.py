"""The points that every emulator serves for its unit, and the CoolingUnit that finds them."""

from abc import ABC, abstractmethod

from coldaisle_cluster.api.client import Json
from coldaisle_lab.cooling.unit import RefusedError, SimulatedUnit

POINTS = ("setPoint", "supplyAir", "returnAir", "fanSpeed", "power", "watchdog")


class Emulator(ABC):
    """Serves a unit on a free port of loopback, from `start` until `close`."""

    def __init__(self, unit: SimulatedUnit, scale: float, *, is_fahrenheit: bool = False) -> None:
        self.unit, self.port = unit, 0
        self._is_fahrenheit = is_fahrenheit
        self._scales = dict(zip(POINTS, (scale, 0.1, 0.1, 0.1, 1, 1), strict=True))

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def _connection(self) -> tuple[str, Json]:
        """The protocol's field in the spec, and its value without the set point."""

    @abstractmethod
    def _place(self, point: str) -> Json: ...

    def spec(self, zone: str, mode: str = "Observe") -> Json:
        protocol, connection = self._connection()
        points = {name: self._place(name) | {"scale": self._scales[name]} for name in POINTS}
        spec = {
            "zone": zone,
            "mode": mode,
            protocol: connection | points["setPoint"],
            "points": {name: points[name] for name in POINTS[1:-1]},
            "regulates": "Return" if self.unit.regulates_return else "Supply",
            "temperatureUnit": "Fahrenheit" if self._is_fahrenheit else "Celsius",
        }
        if seconds := self.unit.watchdog_seconds:
            spec["watchdog"] = self._place("watchdog") | {"timeoutSeconds": round(seconds)}
        return spec

    def _get(self, point: str) -> float:
        unit = self.unit
        celsius = (unit.set_point_celsius, unit.supply_celsius, unit.return_celsius)
        degrees = (each * 1.8 + 32 if self._is_fahrenheit else each for each in celsius)
        values = (*degrees, unit.fan_percent, unit.power_watts, unit.heartbeat)
        return values[POINTS.index(point)] / self._scales[point]

    def _set(self, point: str | None, value: float) -> None:
        if point == "watchdog":
            self.unit.feed(round(value))
        elif point == "setPoint":
            self.unit.write(self._celsius(value))
        else:
            raise RefusedError

    def _celsius(self, value: float) -> float:
        degrees = value * self._scales["setPoint"]
        return round((degrees - 32) / 1.8 if self._is_fahrenheit else degrees, 3)
