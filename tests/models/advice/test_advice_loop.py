"""The advice in a closed loop, in virtual time: a hall of six racks whose controller obeys it.

The sensors are noisy and read whole degrees. Beside the hall runs its twin without advice.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import pytest

from coldaisle_lab.churn.thermostat import Thermostat
from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.messages import encode, messages
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Memory
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.snapshot import NodeSnapshot
from tests.builders import NOW, locations, model

RACKS = "abcdef"
NAMES = [f"{rack}{slot}" for rack in RACKS for slot in range(4)]
PLACES = locations(NAMES, **{name: name[0] for name in NAMES})
IDLE_RISE = np.array([0.7 * int(name[1]) + 0.13 * RACKS.index(name[0]) for name in NAMES])
HEATS = {(i, j): 0.3 * int(j[1]) for i in NAMES for j in NAMES if i[0] == j[0]}
HEAT = np.array([[HEATS.get((i, j), 0.0) for j in NAMES] for i in NAMES])
ZONE_PHYSICS = ZonePhysics(
    PLACES, model(PLACES, heats=HEATS, idle_rise=dict(zip(NAMES, IDLE_RISE, strict=True)))
)
REDLINE, MARGIN = 27.0, 25.0
FIXED = 18.0
"""At full load the hottest inlet is then 24.35 °C."""
DAY = 1440


def ramp(start, kelvin_per_minute, most=math.inf):
    return lambda minute: min(max(minute - start, 0) * kelvin_per_minute, most)


def constant(value):
    return lambda minute: value


@dataclass
class Hall:
    """What varies is a function of the minute."""

    load: object = field(default_factory=lambda: constant(0.3))
    drift: object = field(default_factory=lambda: constant(0.0))
    """What the air is over what the cooling aims for."""
    drifting: str = RACKS
    sensor_offset: object = field(default_factory=lambda: constant(0.0))
    """None without a supply sensor."""
    deaf_from: float = math.inf
    """From then on the cooling heeds no set point."""
    cooling_lag_minutes: float = 5.0
    states_fixed: bool = True
    has_controller: bool = True
    restarts_every: int = 10**9
    stopped_in: range = range(0)
    """The minutes without an operator, which withdraws its advice as it stops."""
    physics: ZonePhysics = ZONE_PHYSICS
    step: int = 2
    seed: int = 0

    def live(self, minutes):
        random, thermostat = np.random.default_rng(self.seed), Thermostat(FIXED)
        policy = ZonePolicy(
            cooling={"plant": "Paper"},
            fixed_supply_celsius=FIXED if self.states_fixed else None,
            advice={"valid_seconds": max(300, 150 * self.step)},
        )
        share = np.array([name[0] in self.drifting for name in NAMES])
        air_left, cooling_left = (math.exp(-self.step / m) for m in (5, self.cooling_lag_minutes))
        cooled, rise, advice_state = (
            FIXED,
            IDLE_RISE + self.load(0) * HEAT.sum(axis=0),
            AdviceState(),
        )
        self.log, self.noticed = [], None
        for minute in range(0, minutes, self.step):
            now, load, drift = NOW + 60 * minute, self.load(minute), self.drift(minute)
            set_point = thermostat.set_point_celsius(now - 1)
            if minute < self.deaf_from:
                cooled = set_point + cooling_left * (cooled - set_point)
            settled = IDLE_RISE + load * HEAT.sum(axis=0)
            rise = settled + air_left * (rise - settled)
            inlets = cooled + drift * share + rise
            self.log.append((minute, set_point, inlets.max(), inlets.max() - cooled + FIXED))

            offset = self.sensor_offset and self.sensor_offset(minute)
            supply = None if offset is None else round(cooled + drift * share.all() + offset, 1)
            read = np.round(inlets + 0.2 * random.normal(size=len(NAMES))).tolist()
            nodes = [NodeSnapshot(Reading(now, each, supply, None, load)) for each in read]
            if minute % self.restarts_every < self.step:
                stored = Memory.model_validate_json(advice_state.memory.model_dump_json())
                advice_state = AdviceState(advice_state.advice, stored)
            before, state = advice_state, estimate(self.physics, policy, nodes, now)
            if minute in self.stopped_in:
                advice_state = before.withdrawn(Reason.OPERATOR_STOPPED).following(before, now)
            else:
                advice_state = advise(
                    state, before, now, is_placing=True, has_controller=self.has_controller
                )
            for message in messages("default", before, advice_state, now):
                thermostat.receive(encode(message))
            if minute in self.stopped_in:
                advice_state = AdviceState(memory=advice_state.memory)
            if advice_state.memory.open_incident and self.noticed is None:
                self.noticed, self.hottest_when_noticed = minute, inlets.max()
                self.set_point_when_noticed = thermostat.set_point_celsius(now)
        self.minute, self.set_point, self.hottest, self.hottest_unadvised = np.array(self.log).T
        self.advice_state, self.alerts = advice_state, thermostat.alerts
        return self

    @property
    def minutes_harmed(self):
        """Those in which an inlet is over its redline only because of the advice."""
        return self.step * int(
            ((self.hottest > REDLINE) & (self.hottest_unadvised <= REDLINE)).sum()
        )


def drawn(seed):
    """A hall in which several things go wrong at once, after the advice has had time to climb."""
    random = np.random.default_rng(seed)
    low, phase, offset = random.uniform(0, 0.6), random.uniform(0, 7), random.uniform(-3, 4)
    offset_from = random.choice([0, random.uniform(0, 200)])
    return Hall(
        load=lambda minute: low + 0.2 * (1 + math.sin(phase + minute / 60)),
        drift=ramp(random.uniform(60, 150), random.uniform(0.02, 0.15), random.uniform(2, 8)),
        drifting=random.choice([RACKS, RACKS, "def", "ef", "f"]),
        sensor_offset=(lambda minute: offset * (minute >= offset_from)) if seed % 4 else None,
        cooling_lag_minutes=random.uniform(2, 7),
        states_fixed=seed % 4 != 1,
        has_controller=seed % 5 > 0,
        restarts_every=random.integers(10, 200),
        step=3,
        seed=seed,
    )


@pytest.mark.parametrize("seed", range(20))
def test_obeying_never_leaves_an_inlet_over_its_redline_that_would_be_under_it_without(seed):
    assert drawn(seed).live(300).minutes_harmed == 0


@pytest.mark.parametrize("sensor", [None, constant(0.0), constant(3.0), ramp(150, 1, 3)])
def test_air_that_drifts_from_its_set_point_is_cooled_back_to_the_margin(sensor):
    hall = Hall(load=constant(0.6), drift=ramp(120, 0.05, 4), sensor_offset=sensor).live(260)

    assert hall.set_point.max() > FIXED + 1.5
    assert hall.hottest.max() < MARGIN + 1
    assert hall.hottest[-1] < MARGIN + 0.3 < hall.hottest_unadvised[-1]


@pytest.mark.parametrize("offset", [-3, 3])
def test_a_sensor_that_is_off_costs_neither_the_margin_nor_the_raise(offset):
    hall = Hall(sensor_offset=constant(offset), step=4).live(300)

    assert hall.hottest.max() < MARGIN + 0.3
    assert hall.set_point[-1] > FIXED + 2


def test_a_set_point_taken_from_a_low_sensor_does_not_hold_the_air_cold():
    hall = Hall(sensor_offset=constant(-2), states_fixed=False, step=4).live(300)

    assert hall.hottest.max() < MARGIN + 0.3
    assert hall.set_point[-1] > FIXED + 2


@pytest.mark.parametrize("minutes", [2, 10, 60])
@pytest.mark.parametrize("sensor", [None, constant(0.0)])
def test_the_raise_comes_back_after_an_upgrade(sensor, minutes):
    hall = Hall(sensor_offset=sensor, stopped_in=range(120, 120 + minutes)).live(280 + minutes)

    assert hall.set_point[hall.minute == 122] == FIXED
    assert (hall.minutes_harmed, hall.alerts) == (0, [])
    assert hall.set_point[-1] > FIXED + 2


def test_a_sensor_that_reads_far_too_high_is_not_taken_for_the_fixed_set_point_twice():
    hall = Hall(sensor_offset=constant(5.0), states_fixed=False, step=1).live(60)

    assert (hall.advice_state.advice, hall.advice_state.reason) == (None, Reason.SUPPLY_UNKNOWN)
    assert (len(hall.advice_state.memory.incidents), hall.minutes_harmed) == (1, 0)

    hall.drift = ramp(40, 1, 4)
    assert set(hall.live(70).set_point[10:]) == {FIXED}


@pytest.mark.parametrize("has_controller", [True, False])
def test_a_warm_hall_is_not_held_warmer_by_a_set_point_taken_from_a_high_sensor(has_controller):
    hall = Hall(load=constant(1), drift=constant(1.5), sensor_offset=constant(3), step=1)
    hall.states_fixed, hall.has_controller = False, has_controller

    assert hall.live(120).hottest[30:].max() < REDLINE - 0.5


def test_one_false_supply_reading_does_not_cost_the_raise_for_a_week():
    hall = Hall(sensor_offset=lambda minute: -6 * (minute == 40), step=4).live(240)

    assert hall.set_point[-1] > FIXED + 1.5


def test_the_raise_comes_back_after_the_air_has():
    hall = Hall(drift=lambda m: ramp(100, 0.1, 3)(m) - ramp(150, 0.1, 3)(m), step=4).live(340)

    assert hall.set_point[hall.minute == 148] < FIXED + 0.5
    assert hall.set_point[-1] > FIXED + 2


def test_advice_that_nobody_follows_does_not_sink_to_its_floor():
    hall = Hall(load=constant(1), drift=constant(1.6), deaf_from=0, has_controller=False)

    assert FIXED - 1.5 < hall.live(120).set_point.min() < FIXED - 0.5


def weekly_load(minute):
    day, hour = divmod(minute / 60, 24)
    return 0.1 + (0.8 if day % 7 < 5 else 0.1) * math.sin(math.pi * hour / 24) ** 2


def test_sundays_advice_would_do_for_monday_and_the_week_raises_no_incident():
    hall = Hall(load=weekly_load, restarts_every=500, step=20).live(7 * DAY)

    on_monday = IDLE_RISE + weekly_load(DAY / 2) * HEAT.sum(axis=0)
    assert MARGIN - 1 < hall.set_point[-1] + on_monday.max() < MARGIN + 0.3
    assert (hall.minutes_harmed, hall.alerts) == (0, [])
    assert len(hall.advice_state.memory.peaks) < 50


@pytest.mark.parametrize("restarts_every", [10**9, 30])
@pytest.mark.parametrize("racks", [RACKS, "def"])
@pytest.mark.parametrize("kelvin_per_minute", [0.01, 0.1])
def test_slow_failure_is_alerted_before_the_redline(kelvin_per_minute, racks, restarts_every):
    failure = ramp(120, kelvin_per_minute)
    hall = Hall(drift=failure, drifting=racks, deaf_from=120, restarts_every=restarts_every)
    hall.step = 2 if kelvin_per_minute > 0.05 else 5
    hall.live(120 + round(3 / kelvin_per_minute))

    assert hall.noticed > 120
    assert hall.hottest_when_noticed < REDLINE
    assert hall.set_point_when_noticed <= FIXED
    assert hall.advice_state.memory.open_incident.racks == tuple(racks)


@pytest.mark.parametrize("racks", [RACKS, "ef"])
@pytest.mark.parametrize(
    "physics", [ZONE_PHYSICS, ZonePhysics(PLACES, None)], ids=["model", "none"]
)
def test_cooling_that_failed_while_the_operator_was_down_is_noticed_at_once(physics, racks):
    hall = Hall(drift=ramp(20, 1, 10), drifting=racks, stopped_in=range(20, 40), physics=physics)

    assert hall.live(44).noticed == 40


@pytest.mark.parametrize(
    "physics", [ZONE_PHYSICS, ZonePhysics(PLACES, None)], ids=["model", "none"]
)
def test_load_that_came_while_the_operator_was_down_is_no_incident(physics):
    hall = Hall(load=ramp(20, 1, 1), drift=constant(1), stopped_in=range(20, 40), physics=physics)

    assert hall.live(60).alerts == []


@pytest.mark.parametrize(
    "physics", [ZONE_PHYSICS, ZonePhysics(PLACES, None)], ids=["model", "none"]
)
def test_racks_that_fail_at_once_are_named_and_hold_the_incident_open(physics):
    hall = Hall(drift=ramp(10, 6, 9), drifting="ab", physics=physics, step=1).live(70)

    assert hall.noticed == 11
    assert [alert["racks"] for alert in hall.alerts] == [["a", "b"]]


def test_racks_that_fail_slowly_are_named_although_colder_air_hides_their_rise():
    hall = Hall(drift=ramp(120, 0.05, 7), drifting="ef").live(280)

    assert hall.hottest.max() < REDLINE
    assert [alert["racks"] for alert in hall.alerts] == [["e", "f"]]


def test_one_rack_is_no_incident_but_lowers_the_set_point():
    hall = Hall(drift=ramp(10, 0.1, 6), drifting="f").live(120)

    assert (hall.alerts, hall.minutes_harmed) == ([], 0)
    assert hall.set_point[-1] < FIXED - 2


def test_the_heat_before_an_incident_is_not_remembered_as_a_peak():
    def drift(minute):
        return ramp(200, 0.1)(minute) * (minute < 280)

    hall = Hall(drift=drift, drifting="def", step=4).live(360)

    assert [("endedAt" in alert) for alert in hall.alerts] == [False, True]
    assert hall.advice_state.advice.safe_supply_celsius > FIXED + 2
