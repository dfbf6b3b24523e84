"""Supply advice on the shared halls, in virtual time, under a thermostat that obeys it.

The product sees lagged, rounded readings and a model trained on the hall's telemetry. Minutes over
the redline and energy are reckoned on the truth.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coldaisle_lab.bench.row import Row, at_most, need
from coldaisle_lab.bench.shared_halls import HALLS, load_with_history
from coldaisle_lab.churn.advised import Advised
from coldaisle_lab.churn.rivals import Stock
from coldaisle_lab.churn.simulation import START, STEP_SECONDS, Simulation
from coldaisle_lab.churn.thermostat import CooledAir, Thermostat, fixed_set_point
from coldaisle_lab.churn.workload import daily_load
from coldaisle_lab.halls import Hall
from coldaisle_models.advice.policy import AdvicePolicy
from coldaisle_models.arrays import Floats
from coldaisle_models.manifest import GREEDY
from coldaisle_models.policy import ZonePolicy
from coldaisle_models.runtime import ZoneModel
from coldaisle_models.training.zone import train_zone

_POLICY = ZonePolicy()
_WEEK_HOURS = 168

_SCRAPE_SECONDS = 180.0
"""A slow scrape, which is the harder case for the advice and the cheaper one to simulate."""

_FAULT_MINUTE = 300
"""In the first small hours. The advice has climbed, and has seen no load to be wary of."""

_DEAD_SENSORS = 5

Fault = Callable[[CooledAir, Advised], None]


@dataclass(frozen=True)
class Life:
    """One value per minute."""

    server_watts: Floats
    supply_celsius: Floats
    hottest_celsius: Floats
    further_gain_kelvin: Floats
    incident_minutes: list[int]
    """When each was noticed."""

    @property
    def minutes_over(self) -> int:
        return int((self.hottest_celsius > _POLICY.redline_celsius).sum())

    @property
    def hottest(self) -> str:
        return f"hottest {self.hottest_celsius.max():.1f} °C"


def stop_the_extender(air: CooledAir, coldaisle: Advised) -> None:
    coldaisle.is_placing = False


def kill_the_hottest_sensors(air: CooledAir, coldaisle: Advised) -> None:
    hottest = np.argsort(air.inlet_celsius)[-_DEAD_SENSORS:]
    air.dead_sensors = frozenset(air.hall.nodes[index] for index in hottest)


def load_fully(air: CooledAir, coldaisle: Advised) -> None:
    air.is_at_full_load = True


def mend(air: CooledAir, coldaisle: Advised) -> None:
    coldaisle.is_placing, air.dead_sensors, air.is_at_full_load = True, frozenset(), False


def fail_the_cooling(air: CooledAir, coldaisle: Advised) -> None:
    air.warming_kelvin_per_second = 1 / 60


_FAULTS: dict[str, tuple[Fault, float]] = {
    "extender down for a day": (stop_the_extender, 24),
    "hottest sensors dead until the day's peak": (kill_the_hottest_sensors, 11),
    "sudden full load": (load_fully, 1),
}
"""With the hours that each lasts."""

_DAY_MINUTES = 1440
_WEEK_OF_FAULTS: dict[int, Fault] = {
    1 * _DAY_MINUTES + _FAULT_MINUTE: stop_the_extender,
    2 * _DAY_MINUTES + _FAULT_MINUTE: mend,
    3 * _DAY_MINUTES + _FAULT_MINUTE: kill_the_hottest_sensors,
    4 * _DAY_MINUTES + _FAULT_MINUTE: mend,
    5 * _DAY_MINUTES + _FAULT_MINUTE: load_fully,
    5 * _DAY_MINUTES + _FAULT_MINUTE + 60: mend,
}
"""By the minute at which each begins."""


def run(shared: Path) -> Iterator[Row]:
    for name in HALLS:
        folder = need(shared / "halls" / name)
        hall, history = load_with_history(folder)
        yield from _rows(hall, ZoneModel(train_zone(history, policy_method=GREEDY)))


def live(
    hall: Hall,
    model: ZoneModel | None,
    hours: float,
    fault: Fault | None = None,
    *,
    faults: Mapping[int, Fault] | None = None,
    opted_in: bool = False,
    has_supply_sensor: bool = True,
    scrape_seconds: float = _SCRAPE_SECONDS,
) -> Life:
    """With a fault, `hours` is how long it lasts. `faults` come at minutes of their own."""
    faults = {_FAULT_MINUTE: fault} if fault else faults or {}
    thermostat = Thermostat(fixed_set_point(hall, _POLICY))
    policy = ZonePolicy(
        fixed_supply_celsius=thermostat.fixed_celsius,
        advice=AdvicePolicy(count_on_placement=opted_in),
    )
    air = CooledAir(hall, thermostat, START, scrape_seconds)
    air.has_supply_sensor = has_supply_sensor
    coldaisle = Advised(hall.locations, model, policy, thermostat.receive)
    seconds = hours * 3600 + (_FAULT_MINUTE * STEP_SECONDS if fault else 0)
    steps = Simulation(air, coldaisle).run(daily_load(hall.cpus.sum(), seconds), seconds)
    minutes = []
    for minute, _ in enumerate(steps, 1):
        advice = coldaisle.standing.advice
        watts, gain = hall.power_watts(air.utilization).sum(), advice and advice.further_gain_kelvin
        minutes.append((watts, air.supply_celsius, air.inlet_celsius.max(), gain or 0.0))
        if minute in faults:
            faults[minute](air, coldaisle)
    incidents = coldaisle.standing.memory.incidents
    noticed = [round((each.started_at.timestamp() - START) / STEP_SECONDS) for each in incidents]
    watts, supply, hottest, further_gain = np.array(minutes).T
    return Life(watts, supply, hottest, further_gain, noticed)


def minutes_to_notice(life: Life) -> float:
    """Infinite if the first incident came before the fault, or never."""
    first = min(life.incident_minutes, default=0)
    return first - _FAULT_MINUTE if first > _FAULT_MINUTE else math.inf


def _rows(hall: Hall, model: ZoneModel) -> Iterator[Row]:
    name, week = hall.name, live(hall, model, _WEEK_HOURS, opted_in=True)
    yield _minutes_over(f"{name}: a week, opted in", week)
    yield _energy(hall, week)
    troubled = live(hall, model, _WEEK_HOURS, faults=_WEEK_OF_FAULTS)
    yield _minutes_over(f"{name}: a week with all three faults", troubled)
    false_alarms = len(week.incident_minutes) + len(troubled.incident_minutes)
    for case, (fault, hours) in _FAULTS.items():
        default, opted = (live(hall, model, hours, fault, opted_in=each) for each in (False, True))
        false_alarms += len(default.incident_minutes) + len(opted.incident_minutes)
        beside = f"; opted in: {opted.minutes_over} min, {opted.hottest}"
        yield _minutes_over(f"{name}: {case}", default, beside)
    unsensed = live(hall, model, 1, load_fully, has_supply_sensor=False)
    yield _minutes_over(f"{name}: sudden full load, no supply sensor", unsensed)
    false_alarms += len(unsensed.incident_minutes)
    yield at_most(f"{name}: false alarms in all of these", false_alarms, 0, "{:.0f}")
    for case, sensed in (("with", True), ("without", False)):
        life = live(hall, model, 0.2, fail_the_cooling, has_supply_sensor=sensed, scrape_seconds=60)
        measure = f"{name}: failed cooling noticed, {case} a supply sensor"
        yield at_most(measure, minutes_to_notice(life), 5, "{:.0f} min")


def _minutes_over(case: str, life: Life, beside: str = "") -> Row:
    return at_most(
        f"{case}: over the redline", life.minutes_over, 0, "{:.0f} min", life.hottest + beside
    )


def _energy(hall: Hall, week: Life) -> Row:
    """Advice alone is the stock scheduler's heat in the week's air, less the further gain."""
    fixed, seconds = fixed_set_point(hall, _POLICY), _WEEK_HOURS * 3600
    unread = CooledAir(hall, Thermostat(fixed), START, scrape_seconds=math.inf)
    steps = Simulation(unread, Stock(hall.locations)).run(
        daily_load(hall.cpus.sum(), seconds), seconds
    )
    stock_watts = np.array([hall.power_watts(air.utilization).sum() for air in steps])
    stock = _kilowatt_hours(stock_watts, np.full(len(stock_watts), fixed))
    advised = _kilowatt_hours(stock_watts, week.supply_celsius - week.further_gain_kelvin)
    ours = _kilowatt_hours(week.server_watts, week.supply_celsius)
    beside = (
        f"stock at {fixed:.1f} °C: {stock:,.0f} kWh; advice saves {1 - advised / stock:z.1%}, "
        f"placement {(advised - ours) / stock:z.1%}; mean air {week.supply_celsius.mean():.1f} °C"
    )
    return Row(f"{hall.name}: a week's cooling energy", f"{ours:,.0f} kWh", beside=beside)


def _kilowatt_hours(server_watts: Floats, supply_celsius: Floats) -> float:
    return float(_POLICY.cooling.watts(server_watts, supply_celsius).sum()) * STEP_SECONDS / 3.6e6
