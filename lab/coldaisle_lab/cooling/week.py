"""A room with several units under the operator's training, advice and writes, in virtual time."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from coldaisle_lab.cooling.room import Room, cool
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_lab.cooling.virtual import VirtualControl
from coldaisle_lab.halls import Air, Weather
from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.incident import without_incidents
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.training.inlet.train import PHYSICAL
from coldaisle_models.training.power.methods import LINEAR
from coldaisle_models.training.zone import train_zone

STEP_SECONDS = 120.0
START = 1_750_032_000.0

_HISTORY_STEPS = round(72 * 3600 / STEP_SECONDS)
_SENSOR_NOISE_KELVIN = 0.1
_SENSOR_BIAS_KELVIN = 0.3


@dataclass
class Trace:
    """The truth at each step."""

    times: list[float] = field(default_factory=list)
    utilization: list[Floats] = field(default_factory=list)
    facility_watts: list[float] = field(default_factory=list)
    hottest_celsius: list[float] = field(default_factory=list)


class Operation:
    """It starts without a model. The units' sensors are noisy, and each is a little off."""

    def __init__(
        self, room: Room, units: list[SimulatedUnit], policy: ZonePolicy, seed: int = 0
    ) -> None:
        self.room, self.policy, self.now = room, policy, START
        self.units = {f"unit-{number}": unit for number, unit in enumerate(units, 1)}
        self.control, self.advice_state = VirtualControl(self.units), AdviceState()
        self.weather, self.trace = Weather(seed), Trace()
        self.bundle: Bundle | None = None
        self.physics = ZonePhysics(room.hall.locations, None)
        self.write_times: dict[str, list[float]] = {name: [] for name in self.units}
        self.is_running = True
        """The operator is."""
        supply = float(np.mean([unit.supply_celsius for unit in units]))
        self.air = Air(room.hall, seed=seed, supply_celsius=supply)
        self._random = np.random.default_rng([seed, 5])
        self._bias_kelvin = self._random.normal(0, _SENSOR_BIAS_KELVIN, len(units))
        self._rows: deque[tuple[float, dict[str, Floats], Floats]] = deque(maxlen=_HISTORY_STEPS)

    def run(
        self, hours: float, load: Callable[[float], Floats], step_seconds: float = STEP_SECONDS
    ) -> None:
        """`load` gives each node's utilisation at a time."""
        for _ in range(round(hours * 3600 / step_seconds)):
            self.now += step_seconds
            units, utilization = list(self.units.values()), load(self.now)
            cool(self.air, units, utilization, step_seconds, self.room.shares)
            supplies = np.array([unit.supply_celsius for unit in units])
            outdoor = self.weather.celsius(np.array([self.now]))
            (watts,) = self.room.facility_watts(self.air.power_watts[None], supplies, outdoor)
            self.trace.times.append(self.now)
            self.trace.utilization.append(utilization)
            self.trace.facility_watts.append(watts)
            self.trace.hottest_celsius.append(self.air.inlet_celsius.max())
            if self.is_running:
                self._operate(supplies)

    def restart(self) -> None:
        """Start the operator anew, with only what it had stored."""
        self.is_running = True
        self.advice_state = AdviceState(self.advice_state.advice, self.advice_state.memory)

    def train(self) -> None:
        with suppress(TooLittleDataError):
            history = without_incidents(self.history(), self.advice_state.memory.incidents)
            trained = train_zone(history, PHYSICAL, LINEAR, current=self.bundle)
            self.bundle = Bundle.from_archive(trained.to_archive())
            self.physics = ZonePhysics(history.locations, ZoneModel(self.bundle))

    def history(self) -> History:
        times, rows, supplies = zip(*self._rows, strict=True)
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        history = History(self.physics.locations, np.array(times), STEP_SECONDS, columns)
        units = dict(zip(self.units, np.array(supplies).T, strict=True))
        return replace(history, unit_supply_celsius=units)

    def _operate(self, true_supplies: Floats) -> None:
        noise = self._random.normal(self._bias_kelvin, _SENSOR_NOISE_KELVIN)
        is_silent = [unit.is_silent for unit in self.units.values()]
        supplies = np.where(is_silent, np.nan, (true_supplies + noise).round(1))
        measured = self.air.measure()
        measured["supply_celsius"][:] = round(np.nanmean(supplies), 1)
        if self.now % STEP_SECONDS == 0:
            self._rows.append((self.now, measured, supplies))
        nodes = [
            NodeSnapshot(Reading(self.now, **dict(zip(measured, values, strict=True))))
            for values in zip(*(each.tolist() for each in measured.values()), strict=True)
        ]
        read = {u: c for u, c in zip(self.units, supplies.tolist(), strict=True) if c > 0}
        state = estimate(self.physics, self.policy, nodes, self.now, unit_supply_celsius=read)
        written = self.control.actuation(self.now)
        self.advice_state = advise(
            state, self.advice_state, self.now, is_placing=False, actuation=written
        )
        self.control.round(self.advice_state.advice, self.policy, self.now)
        for name, times in self.write_times.items():
            times += [self.now] * (len(self.units[name].writes) - len(times))
