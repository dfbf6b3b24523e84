"""Supply advice on the shared halls, in virtual time, under a thermostat that obeys it.

The product sees lagged, rounded readings and a model trained on the hall's telemetry. Minutes over
the redline and energy are reckoned on the truth. Measured halls are replayed for false incidents.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from coldaisle_lab import datasets
from coldaisle_lab.bench.support.row import Row, at_most, need
from coldaisle_lab.bench.support.shared_halls import HALLS, load_with_history
from coldaisle_lab.churn.advised import Advised
from coldaisle_lab.churn.simulation import START, STEP_SECONDS, Simulation
from coldaisle_lab.churn.thermostat import CooledAir, Thermostat, fixed_set_point
from coldaisle_lab.churn.workload import daily_load
from coldaisle_lab.halls import Hall
from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.records import Incident
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import POSSIBLE, Reading, is_possible
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.advice import AdvicePolicy
from coldaisle_models.policy.cooling import Cooling, Plant
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.zone import train_zone

_POLICY = ZonePolicy()
_WEEK_HOURS = 168

_SCRAPE_SECONDS = 180.0
"""A slow scrape, which is the harder case for the advice and the cheaper one to simulate."""

_FAULT_MINUTE = 300
"""In the first small hours. The advice has climbed, and has seen no load to be wary of."""

_REPLAY_SECONDS = 300.0
_DEAD_SENSORS = 5

Fault = Callable[[CooledAir, Advised], None]


@dataclass(frozen=True)
class Life:
    """One value per minute."""

    server_watts: Floats
    facility_watts: Floats
    supply_celsius: Floats
    hottest_celsius: Floats
    incident_minutes: list[int]
    """When each was noticed."""
    failed_racks: frozenset[str]
    """Those that the incidents name."""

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


def fail_slowly(air: CooledAir, coldaisle: Advised) -> None:
    air.warming_kelvin_per_second = 0.1 / 60


def fail_three_racks(air: CooledAir, coldaisle: Advised) -> None:
    air.drifting_racks = _three_racks(air.hall)
    air.drift_kelvin_per_second, air.most_drift_kelvin = 0.1, 9.0


def let_the_air_drift(air: CooledAir, coldaisle: Advised) -> None:
    air.drift_kelvin_per_second, air.most_drift_kelvin = 0.05 / 60, 4.0


def bias_the_supply_sensor(air: CooledAir, coldaisle: Advised) -> None:
    air.sensor_offset_kelvin = 3.0


def restart(air: CooledAir, coldaisle: Advised) -> None:
    coldaisle.restart()


def _three_racks(hall: Hall) -> frozenset[str | None]:
    return frozenset(list(dict.fromkeys(each.rack for each in hall.locations))[:3])


_FAULTS: dict[str, tuple[Fault, float]] = {
    "extender down for a day": (stop_the_extender, 24),
    "hottest sensors dead until the day's peak": (kill_the_hottest_sensors, 11),
    "sudden full load": (load_fully, 1),
    "the supply sensor reads 3 K high": (bias_the_supply_sensor, 11),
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
    **dict.fromkeys(range(700, 7 * _DAY_MINUTES, 700), restart),
}
"""By the minute at which each begins."""


def run(shared: Path) -> Iterator[Row]:
    for name, load in (("ttu-quanah", datasets.quanah), ("seduce-ecotype", datasets.seduce)):
        history = load(need(shared / "data" / name))
        models = {"with": ZoneModel(train_zone(history)), "without": None}
        for case, model in models.items():
            measure = f"{name}, measured: incidents {case} a model"
            yield at_most(measure, len(replayed(history, model)), 0, "{:.0f}")
    for name in HALLS:
        folder = need(shared / "halls" / name)
        hall, history = load_with_history(folder)
        yield from _rows(hall, ZoneModel(train_zone(history)))


def live(
    hall: Hall,
    model: ZoneModel | None,
    hours: float,
    fault: Fault | None = None,
    *,
    faults: Mapping[int, Fault] | None = None,
    opted_in: bool = False,
    plant: Plant | None = Plant.PAPER,
    has_supply_sensor: bool = True,
    scrape_seconds: float = _SCRAPE_SECONDS,
) -> Life:
    """With a fault, `hours` is how long it lasts. `faults` come at minutes of their own.

    `plant` is what the zone states. The papers' takes the air as far as is safe.
    """
    faults = {_FAULT_MINUTE: fault} if fault else faults or {}
    thermostat = Thermostat(fixed_set_point(hall, _POLICY))
    policy = ZonePolicy(
        fixed_supply_celsius=thermostat.fixed_celsius,
        cooling=Cooling(plant=plant),
        advice=AdvicePolicy(count_on_placement=opted_in),
    )
    air = CooledAir(hall, thermostat, START, scrape_seconds)
    air.has_supply_sensor = has_supply_sensor
    coldaisle = Advised(hall.locations, model, policy, thermostat.receive)
    seconds = hours * 3600 + (_FAULT_MINUTE * STEP_SECONDS if fault else 0)
    steps = Simulation(air, coldaisle).run(daily_load(hall.cpus.sum(), seconds), seconds)
    minutes = []
    for minute, _ in enumerate(steps, 1):
        watts, hottest = air.power_watts.sum(), air.inlet_celsius.max()
        minutes.append((watts, watts + air.cooling_watts, air.supply_celsius, hottest))
        if minute in faults:
            faults[minute](air, coldaisle)
    incidents = coldaisle.advice_state.memory.incidents
    noticed = [round((each.started_at.timestamp() - START) / STEP_SECONDS) for each in incidents]
    watts, facility, supply, hottest = np.array(minutes).T
    racks = frozenset(rack for each in incidents for rack in each.racks)
    return Life(watts, facility, supply, hottest, noticed, racks)


def replayed(history: History, model: ZoneModel | None) -> tuple[Incident, ...]:
    """The incidents in a zone that had those readings, and followed no advice.

    Means of longer steps than a scrape are interpolated.
    """
    physics, advice_state = ZonePhysics(history.locations, model), AdviceState()
    fields = [field for field in POSSIBLE if field in history.columns]
    rows = np.stack([history.columns[field] for field in fields], axis=-1)
    parts = max(round(history.step_seconds / _REPLAY_SECONDS), 1)
    for step, share in product(range(len(rows) - 1), np.arange(1, parts + 1) / parts):
        now = history.times[step + 1] - (1 - share) * history.step_seconds
        row = rows[step + 1] if share == 1 else (1 - share) * rows[step] + share * rows[step + 1]
        nodes = [NodeSnapshot(_reading(now, fields, values)) for values in row.tolist()]
        advice_state = advise(
            estimate(physics, _POLICY, nodes, now), advice_state, now, is_placing=False
        )
    return advice_state.memory.incidents


def _reading(at: float, fields: Sequence[str], values: Sequence[float]) -> Reading:
    pairs = zip(fields, values, strict=True)
    return Reading(at, **{field: value for field, value in pairs if is_possible(field, value)})


def minutes_to_notice(life: Life) -> float:
    """Infinite if the first incident came before the fault, or never."""
    first = min(life.incident_minutes, default=0)
    return first - _FAULT_MINUTE if first > _FAULT_MINUTE else math.inf


def _rows(hall: Hall, model: ZoneModel) -> Iterator[Row]:
    name, week = hall.name, live(hall, model, _WEEK_HOURS, opted_in=True)
    yield _minutes_over(f"{name}: a week, opted in", week)
    yield _against_none("Paper stated", hall, week)
    yield _against_none("nothing stated", hall, live(hall, model, _WEEK_HOURS, plant=None))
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
    false_alarms += len(live(hall, None, _WEEK_HOURS).incident_minutes)
    yield at_most(
        f"{name}: false alarms in these, and a week with no model", false_alarms, 0, "{:.0f}"
    )
    for case, sensed in (("with", True), ("without", False)):
        life = live(hall, model, 0.2, fail_the_cooling, has_supply_sensor=sensed, scrape_seconds=60)
        measure = f"{name}: failed cooling noticed, {case} a supply sensor"
        yield at_most(measure, minutes_to_notice(life), 5, "{:.0f} min")
    yield from _slow_and_partial(hall, model)


def _slow_and_partial(hall: Hall, model: ZoneModel) -> Iterator[Row]:
    name = hall.name
    yield _minutes_over(f"{name}: the air drifts 4 K", live(hall, model, 11, let_the_air_drift))
    slow = live(hall, model, 1, fail_slowly)
    minutes = minutes_to_notice(slow)
    hottest = slow.hottest_celsius[slow.incident_minutes[0] - 1] if minutes < math.inf else math.inf
    measure = f"{name}: slow failure, hottest inlet when noticed"
    yield at_most(measure, hottest, _POLICY.redline_celsius, "{:.1f} °C", f"after {minutes} min")
    partial = live(hall, model, 0.2, fail_three_racks, scrape_seconds=60)
    minutes = minutes_to_notice(partial) if partial.failed_racks == _three_racks(hall) else math.inf
    yield at_most(f"{name}: three failed racks named, and no other", minutes, 5, "{:.0f} min")


def _minutes_over(case: str, life: Life, beside: str = "") -> Row:
    return at_most(
        f"{case}: over the redline", life.minutes_over, 0, "{:.0f} min", life.hottest + beside
    )


def _against_none(case: str, hall: Hall, week: Life) -> Row:
    """The same heat in the advised air and at the fixed set point, on the papers' physics."""
    fixed_celsius = fixed_set_point(hall, _POLICY)
    unadvised = week.server_watts + hall.cooling_watts(week.server_watts, fixed_celsius)
    extra = week.facility_watts.sum() / unadvised.sum() - 1
    beside = f"mean air {week.supply_celsius.mean():.2f} °C, for {fixed_celsius:.2f}"
    return at_most(f"{hall.name}: advice against none, {case}", extra, 0.001, "{:+z.2%}", beside)
