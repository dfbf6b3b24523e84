"""A zone whose set point is chosen step by step, and the lab's own kind of one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from coldaisle_lab.churn.thermostat import LAG_SECONDS
from coldaisle_lab.halls import Air, Hall, Weather
from coldaisle_lab.halls.history import wandering_load
from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Floats

STEP_SECONDS = 600.0
START = 1_799_971_200.0
"""A midnight, in Unix seconds."""

Measured = dict[str, Floats]
Control = Callable[[float, Measured], float]
"""From the time and a value per node for each telemetry field, to the next set point."""


@dataclass(frozen=True)
class Trace:
    """The truth of a run, [step]."""

    total_watts: Floats
    hottest_celsius: Floats


class Site(Protocol):
    """Every run has the same load and weather."""

    @property
    def locations(self) -> tuple[Location, ...]: ...

    def run(self, days: int, first_celsius: float, control: Control) -> Trace: ...

    def held_at(self, days: int, celsius: float) -> Trace:
        """A run at one set point."""


def times_of(days: int) -> Floats:
    """The end of each step."""
    return START + STEP_SECONDS * np.arange(1, round(days * 86_400 / STEP_SECONDS) + 1)


def as_history(locations: Sequence[Location], rows: Sequence[tuple[float, Measured]]) -> History:
    columns = {field: np.array([row[field] for _, row in rows]) for field in rows[0][1]}
    return History(tuple(locations), np.array([at for at, _ in rows]), STEP_SECONDS, columns)


@dataclass(frozen=True)
class LabSite:
    hall: Hall
    seed: int = 0

    @property
    def locations(self) -> tuple[Location, ...]:
        return self.hall.locations

    def run(self, days: int, first_celsius: float, control: Control) -> Trace:
        times, load, outdoor = self._conditions(days)
        air = Air(
            self.hall, load[0], seed=self.seed, supply_celsius=first_celsius, has_cooling_meter=True
        )
        set_point, left, truth = first_celsius, math.exp(-STEP_SECONDS / LAG_SECONDS), []
        for now, utilization, air.outdoor_celsius in zip(times, load, outdoor, strict=True):
            air.supply_celsius = set_point + left * (air.supply_celsius - set_point)
            air.step(utilization, STEP_SECONDS)
            truth.append((air.power_watts.sum() + air.cooling_watts, air.inlet_celsius.max()))
            measured = air.measure()
            measured["supply_celsius"] = measured["supply_celsius"].round(1)
            set_point = control(float(now), measured)
        return Trace(*np.array(truth).T)

    def held_at(self, days: int, celsius: float) -> Trace:
        _, load, outdoor = self._conditions(days)
        watts, inlets = self.hall.settled(self.hall.power_watts(load), celsius)
        servers = watts.sum(axis=1)
        return Trace(
            servers + self.hall.cooling_watts(servers, celsius, outdoor), inlets.max(axis=1)
        )

    def _conditions(self, days: int) -> tuple[Floats, Floats, Floats]:
        times, random = times_of(days), np.random.default_rng([self.seed, 1])
        load = wandering_load(times, STEP_SECONDS, len(self.locations), random)
        return times, load, Weather(self.seed).celsius(times)
