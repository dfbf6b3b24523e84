"""A cooling controller that obeys the webhook, and the hall's air under it."""

import math
from dataclasses import replace
from datetime import datetime

import numpy as np
import orjson

from coldaisle_lab.halls import Air, Hall
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

LAG_SECONDS = 300.0


def fixed_set_point(hall: Hall, policy: ZonePolicy) -> float:
    """The warmest that keeps the margin with every node at full load."""
    hottest_rise = hall.rise_kelvin(np.ones(len(hall.locations))).max()
    return float(policy.redline_celsius - policy.margin_kelvin - hottest_rise)


class Thermostat:
    """Follows the latest set point with a first-order lag, and its fixed one once that expires."""

    def __init__(self, fixed_celsius: float) -> None:
        self.fixed_celsius = self.supply_celsius = fixed_celsius
        self.alerts: list[dict[str, str]] = []
        self._advised_celsius, self._expires_at = fixed_celsius, -math.inf

    def receive(self, body: bytes) -> None:
        """One of the webhook's requests, read as any other program would read it."""
        match message := orjson.loads(body):
            case {"version": 1, "kind": "SetPoint", "supplyCelsius": celsius, "expiresAt": expiry}:
                self._advised_celsius = celsius
                self._expires_at = datetime.fromisoformat(expiry).timestamp()
            case {"version": 1, "kind": "Withdrawal"}:
                self._expires_at = -math.inf
            case {"version": 1, "kind": "Alert"}:
                self.alerts.append(message)
            case _:
                raise ValueError(f"the thermostat cannot read {message}")

    def set_point_celsius(self, now: float) -> float:
        return self._advised_celsius if now < self._expires_at else self.fixed_celsius

    def run(self, start: float, seconds: float) -> None:
        set_point = self.set_point_celsius(start)
        left = math.exp(-seconds / LAG_SECONDS)
        self.supply_celsius = set_point + left * (self.supply_celsius - set_point)


class CooledAir(Air):
    """The attributes are faults, which may be set between steps."""

    def __init__(
        self, hall: Hall, thermostat: Thermostat, now: float, scrape_seconds: float
    ) -> None:
        super().__init__(hall, supply_celsius=thermostat.supply_celsius)
        self._thermostat, self._now = thermostat, now
        self._scrape_seconds, self._scraped_at = scrape_seconds, -math.inf
        self.has_supply_sensor = True
        self.dead_sensors: frozenset[str] = frozenset()
        """These nodes report no inlet."""
        self.is_at_full_load = False
        """Every CPU is busy, without a new pod to say so."""
        self.warming_kelvin_per_second = 0.0
        """Above zero, the cooling has failed and heeds no set point."""
        self.drift_kelvin_per_second, self.most_drift_kelvin = 0.0, math.inf
        """The air still follows its set point, but drifts away from it, up to that much."""
        self.drifting_racks: frozenset[str | None] | None = None
        """Only their air drifts, unseen by the supply sensor. None is the whole zone's."""
        self.sensor_offset_kelvin = 0.0
        """What the supply sensor reads too high."""
        self._drift_kelvin = 0.0

    @property
    def inlet_celsius(self) -> Floats:
        if self.drifting_racks is None:
            return super().inlet_celsius
        drifts = np.array([each.rack in self.drifting_racks for each in self.hall.locations])
        return super().inlet_celsius + drifts * self._drift_kelvin

    def step(self, utilization: Floats, seconds: float) -> None:
        if self.warming_kelvin_per_second:
            self._thermostat.supply_celsius += self.warming_kelvin_per_second * seconds
        else:
            self._thermostat.run(self._now, seconds)
        self._now += seconds
        drift = self._drift_kelvin + self.drift_kelvin_per_second * seconds
        self._drift_kelvin = min(max(drift, 0.0), self.most_drift_kelvin)
        of_zone = self._drift_kelvin if self.drifting_racks is None else 0.0
        self.supply_celsius = self._thermostat.supply_celsius + of_zone
        super().step(np.ones_like(utilization) if self.is_at_full_load else utilization, seconds)

    def measure(self) -> dict[str, Floats]:
        measured = super().measure()
        supply = (measured.pop("supply_celsius") + self.sensor_offset_kelvin).round(1)
        return measured | {"supply_celsius": supply} if self.has_supply_sensor else measured

    def readings(self, now: float) -> dict[str, Reading]:
        """Empty between two scrapes."""
        if now - self._scraped_at < self._scrape_seconds:
            return {}
        self._scraped_at = now
        readings = super().readings(now)
        dead = {node: replace(readings[node], inlet_celsius=None) for node in self.dead_sensors}
        return readings | dead
