"""A week with three cooling units in a room with a hot corner, on physics that is not told."""

from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from coldaisle_lab.bench.support.row import Row, at_least, at_most
from coldaisle_lab.cooling.room import Room
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_lab.cooling.week import START, STEP_SECONDS, Operation, Trace
from coldaisle_lab.halls import PLANTS, Servers, Shape, generate_hall
from coldaisle_lab.halls.history import wandering_load
from coldaisle_models.policy.advice import AdvicePolicy
from coldaisle_models.policy.cooling import Cooling, Plant
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

_POLICY = ZonePolicy(cooling=Cooling(plant=Plant.ECONOMISER), advice=AdvicePolicy(probe=True))
_FOUND_CELSIUS = 16.0
_UNITS, _LEARNING_DAYS, _DAYS = 3, 8, 7
_UNTUNED_SEEDS = (7100, 7101, 7102)
_FINE_STEP_SECONDS = 30.0


@dataclass(frozen=True)
class Case:
    name: str
    learned: Operation
    """After the days in which it was installed, and probed the units. The peaks that it saw
    without a model have left the advice's memory."""
    load: Callable[[float], Floats]

    def operation(self) -> Operation:
        shared = (self.learned.physics, self.learned.bundle, self.learned.room)
        operation = deepcopy(self.learned, {id(each): each for each in shared})
        operation.trace = Trace()
        return operation


def run(shared: Path) -> Iterator[Row]:
    for seed in _UNTUNED_SEEDS:
        yield from rows(draw_case(seed))


def draw_case(seed: int) -> Case:
    """The units of an even seed have watchdogs."""
    random = np.random.default_rng(seed)
    uniform = random.uniform
    plant = replace(PLANTS["economiser"], cop=uniform(3.5, 12), gain_per_kelvin=uniform(0.08, 0.15))
    servers = Servers(uniform(0.001, 0.002), uniform(0.02, 0.06), uniform(20, 25))
    shape = Shape(racks=(9,), slots=4, recirculation_kelvin=uniform(2, 3.5))
    hall = replace(generate_hall(seed, shape), servers=servers, plant=plant)
    room = Room.around(hall, _UNITS, uniform(1, 2.5), uniform(2, 4), seed)
    watchdog_seconds, lag_seconds = None if seed % 2 else 180.0, uniform(200, 400)
    units = [SimulatedUnit(_FOUND_CELSIUS, watchdog_seconds, lag_seconds) for _ in range(_UNITS)]
    times = START + np.arange(0, (_LEARNING_DAYS + _DAYS + 1) * 86_400, STEP_SECONDS)
    loads = 0.85 * wandering_load(times, STEP_SECONDS, len(hall.nodes), random, together=True)

    def load(now: float) -> Floats:
        return copy(loads[int((now - START) // STEP_SECONDS)])

    operation = Operation(room, units, _POLICY, seed)
    _run_days(operation, load, _LEARNING_DAYS)
    return Case(f"room {seed}, {'with' if watchdog_seconds else 'no'} watchdogs", operation, load)


def rows(case: Case) -> Iterator[Row]:
    apart, together, faulty = (case.operation() for _ in range(3))
    one = _POLICY.advice.model_copy(update={"unit_spread_kelvin": 0.0})
    together.policy = _POLICY.model_copy(update={"advice": one})
    for operation in (apart, together):
        _run_days(operation, case.load, _DAYS)
    _run_faults(faulty, case.load)

    hottest = np.array([*apart.trace.hottest_celsius, *faulty.trace.hottest_celsius])
    minutes = (hottest > _POLICY.redline_celsius).sum() * STEP_SECONDS / 60
    beside = f"hottest {hottest.max():.1f} °C"
    yield at_most(f"{case.name}: over the redline", minutes, 0, "{:.0f} min", beside)

    watts = float(np.mean(apart.trace.facility_watts))
    least, best = least_watts(apart)
    chosen = [round(unit.set_point_celsius, 1) for unit in apart.units.values()]
    beside = f"ends at {chosen}, for {best.round(1).tolist()}"
    yield at_most(f"{case.name}: over the least", watts / least - 1, 0.005, "{:.2%}", beside)
    saved = 1 - watts / float(np.mean(together.trace.facility_watts))
    beside = f"one set point ends at {together.units['unit-1'].set_point_celsius:.1f} °C"
    yield at_least(f"{case.name}: saved against one", saved, 0.0001, "{:.2%}", beside)

    alarms = sum(len(each.advice_state.memory.incidents) for each in (apart, together, faulty))
    yield at_most(f"{case.name}: false alarms", alarms, 0, "{:.0f}")
    slowest = max(_minutes_to_name(replace(case, learned=apart), unit) for unit in apart.units)
    yield at_most(f"{case.name}: a failed unit is named", slowest, 5, "{:.1f} min")
    most = [_most_writes_a_day(each) for each in (apart, faulty)]
    beside = f"{most[0]} without faults"
    yield at_most(f"{case.name}: writes in a day", max(most), 49, "{:.0f}", beside)


def least_watts(operation: Operation) -> tuple[float, Floats]:
    """The mean power and the values of the best steady set points, known with hindsight.

    They keep the margin all week, and lie no further apart than the product's may.
    """
    trace, room, policy = operation.trace, operation.room, operation.policy
    utilization = np.array(trace.utilization)
    outdoor = operation.weather.celsius(np.array(trace.times))

    def mean_watts(celsius: Floats) -> float:
        return float(room.settled(utilization, celsius, outdoor)[0].mean())

    def slack_kelvin(celsius: Floats) -> Floats:
        hottest = room.settled(utilization, celsius, outdoor)[1].max(axis=0)
        spread = policy.advice.unit_spread_kelvin - (celsius - celsius[:, None])
        return np.append(policy.redline_celsius - policy.margin_kelvin - hottest, spread)

    start = np.full(_UNITS, _FOUND_CELSIUS)
    scale = mean_watts(start) / 100
    found = minimize(
        lambda celsius: mean_watts(celsius) / scale,
        start,
        method="SLSQP",
        bounds=[(policy.min_supply_celsius, policy.max_supply_celsius)] * _UNITS,
        constraints={"type": "ineq", "fun": slack_kelvin},
    )
    return mean_watts(found.x), found.x


def _run_days(operation: Operation, load: Callable[[float], Floats], days: int) -> None:
    """The operator trains more often, which would only take longer here."""
    for _ in range(days):
        operation.run(24, load)
        operation.train()


def _run_faults(operation: Operation, load: Callable[[float], Floats]) -> None:
    """One fault a day. Those of a unit last through the day's peak, and befall each in turn."""
    first, second, third = operation.units.values()
    for unit, fault in (
        (first, "is_silent"),
        (second, "refuses_writes"),
        (first, "ignores_writes"),
    ):
        setattr(unit, fault, True)
        operation.run(12, load)
        setattr(unit, fault, False)
        operation.run(12, load)

    # A command of a higher priority holds the set point where it was found.
    operation.control.change("unit-3", is_outranked=True)
    third.set_point_celsius = _FOUND_CELSIUS
    operation.run(6, load)
    operation.control.change("unit-3", is_outranked=False, wants_control=False)
    operation.run(0.2, load)
    operation.control.change("unit-3", wants_control=True)
    operation.run(17.8, load)

    for unit in (first, second):
        unit.is_silent = True
        operation.run(0.1, load)
        unit.restart()
        unit.is_silent = False
        operation.run(11.9, load)

    operation.run(12, load)
    operation.is_running = False
    operation.run(3, lambda now: np.ones_like(load(now)))
    operation.run(1, load)
    operation.restart()
    operation.run(20, load)

    for name in operation.units:
        operation.control.change(name, wants_control=False)
    operation.run(0.1, load)
    operation.is_running = False
    operation.run(11.9, lambda now: np.ones_like(load(now)))


def _minutes_to_name(case: Case, unit: str) -> float:
    """Infinite if it is not named alone within half an hour."""
    operation = case.operation()
    operation.units[unit].has_failed = True
    for step in range(1, 61):
        operation.run(_FINE_STEP_SECONDS / 3600, case.load, _FINE_STEP_SECONDS)
        incident = operation.advice_state.memory.open_incident
        if incident and incident.units:
            return step * _FINE_STEP_SECONDS / 60 if incident.units == (unit,) else np.inf
    return np.inf


def _most_writes_a_day(operation: Operation) -> int:
    """To one unit, in any 24 hours since the install."""
    times = (np.array(each) for each in operation.write_times.values())
    return max(int((np.searchsorted(t, t + 86_400) - np.arange(len(t))).max()) for t in times)
