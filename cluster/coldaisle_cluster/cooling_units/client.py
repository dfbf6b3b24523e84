"""A unit in °C, watts and shares, over the driver that its CoolingUnit names."""

import asyncio
import importlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import ModuleType

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.api.secrets import SecretError, read_secret
from coldaisle_cluster.cooling_units.drivers.interface import Driver, NoAnswerError, UnitError
from coldaisle_cluster.cooling_units.profiles import point_map
from coldaisle_cluster.resources.cooling_unit import CoolingUnitSpec, Point
from coldaisle_models.cooling_units.unit import Unit, UnitMemory
from coldaisle_models.hall.readings import is_possible

_SECRET_KEYS = {"v2c": ("community",), "v3": ("username", "authPassword", "privPassword")}
_POSSIBLE_AS = {
    "supply_air": "supply_celsius",
    "return_air": "inlet_celsius",
    "fan_speed": "cooling_fan_speed",
    "power": "cooling_watts",
}


@dataclass
class UnitReading:
    """Its keys are those of `PointMap.places`."""

    values: dict[str, float] = field(default_factory=dict)
    """Decoded. The set point is here even if it is implausible."""
    raw: dict[str, float] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    is_outranked: bool = False

    def as_unit(
        self, name: str, spec: CoolingUnitSpec, memory: UnitMemory, wants_control: bool
    ) -> Unit:
        points, watchdog = point_map(spec), spec.watchdog
        return Unit(
            name,
            wants_control,
            memory,
            self.values.get("set_point"),
            is_outranked=self.is_outranked,
            regulates_return=points.regulates_return,
            degrees=points.degrees,
            watchdog_seconds=watchdog.timeout_seconds if watchdog else None,
            fallback_celsius=watchdog.fallback_celsius if watchdog else None,
        )


class UnitClient:
    """For one caller at a time. All methods but `read` raise UnitError."""

    def __init__(self, spec: CoolingUnitSpec, driver: Driver) -> None:
        self._map, self._driver = point_map(spec), driver

    async def read(self) -> UnitReading:
        """Every point, as far as the unit answers."""
        reading = UnitReading()
        for name, point in self._map.places.items():
            try:
                reading.raw[name] = raw = await self._driver.read(point)
                if name == "set_point":
                    await self._check_requirement()
                    reading.is_outranked = await self._driver.is_outranked(point)
                reading.values[name] = self._decoded(name, point, raw)
            except UnitError as error:
                reading.problems[name] = str(error)
                if isinstance(error, NoAnswerError):
                    break
        return reading

    async def read_set_point(self) -> float:
        point = self._map.set_point
        return self._decoded("set_point", point, await self._driver.read(point))

    async def write(self, celsius: float, *, is_restore: bool = False) -> None:
        write = self._driver.restore if is_restore else self._driver.write
        await write(self._map.set_point, self._encoded(celsius))

    async def relinquish(self, own_celsius: Iterable[float]) -> None:
        await self._driver.relinquish(self._map.set_point, list(map(self._encoded, own_celsius)))

    async def feed_watchdog(self) -> None:
        if point := self._map.points.get("watchdog"):
            beat = self._decoded("watchdog", point, await self._driver.read(point))
            await self._driver.write(point, 1 - beat)

    def close(self) -> None:
        self._driver.close()

    async def _check_requirement(self) -> None:
        needed = self._map.requirement
        if needed and await self._driver.read(needed.point) != needed.value:
            raise UnitError(needed.otherwise)

    def _encoded(self, celsius: float) -> float:
        return self._map.degrees.from_celsius(celsius) / self._map.set_point.scale

    def _decoded(self, name: str, point: Point, raw: float) -> float:
        if name == "watchdog":
            if raw not in (0, 1):  # At a mistyped address, feeding would destroy some setting.
                raise UnitError(f"it holds {raw:g}, and is fed only if it holds 0 or 1")
            return raw
        if not math.isfinite(value := raw * point.scale):
            raise UnitError("the value is no number")
        if name == "fan_speed":
            value = round(value / 100, 3)
        elif name != "power":
            value = self._map.degrees.to_celsius(value)
        is_idle = name == "power" and value == 0
        if name != "set_point" and not (is_idle or is_possible(_POSSIBLE_AS[name], value)):
            raise UnitError(f"{raw:g} decodes to {value:g}, which is impossible")
        return value


async def read_credentials(api: Api, namespace: str, spec: CoolingUnitSpec) -> dict[str, str]:
    """Raises UnitError if the Secret is missing or incomplete, and ApiError in an outage."""
    if not spec.snmp:
        return {}
    try:
        return await read_secret(
            api, namespace, spec.snmp.secret_name, _SECRET_KEYS[spec.snmp.version]
        )
    except SecretError as error:
        raise UnitError(str(error).rstrip(".")) from None


async def open_unit(spec: CoolingUnitSpec, credentials: Mapping[str, str]) -> UnitClient:
    """Nothing is sent yet. Raises UnitError if the protocol's library is missing."""
    if spec.modbus:
        return UnitClient(spec, (await _load("modbus")).ModbusDriver(spec.modbus))
    if spec.bacnet:
        return UnitClient(spec, (await _load("bacnet")).BacnetDriver(spec.bacnet))
    return UnitClient(spec, (await _load("snmp")).SnmpDriver(spec.snmp, credentials))


async def _load(protocol: str) -> ModuleType:
    try:
        # Each library takes long enough to import to hold up the event loop.
        return await asyncio.to_thread(importlib.import_module, f"{__package__}.drivers.{protocol}")
    except ModuleNotFoundError as error:
        library = (error.name or protocol).partition(".")[0]
        raise UnitError(f"{library} is not installed: pip install '.[cooling]'") from None
