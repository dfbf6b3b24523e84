"""The advice and the units together, on a hall whose sensors are noisy and read whole degrees."""

import math

import numpy as np
import pytest

from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_lab.cooling.virtual import VirtualControl
from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.cooling_units.unit import Degrees
from coldaisle_models.hall.readings import Reading
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.snapshot import NodeSnapshot
from tests.builders import NOW
from tests.models.advice.test_advice_loop import HEAT, IDLE_RISE, REDLINE, ZONE_PHYSICS

STEP_SECONDS = 120
FULL_RISE = (IDLE_RISE + HEAT.sum(axis=0)).max()


class Room:
    def __init__(self, *devices, degrees=None, has_sensor=True, **policy):
        self.devices, self.has_sensor = devices, has_sensor
        self.control = VirtualControl(dict(zip("abc", devices, strict=False)), degrees or Degrees())
        self.policy = ZonePolicy(cooling={"plant": "Paper"}, **policy)
        self.now, self.advice_state, self.hottest = NOW, AdviceState(), 0.0
        self.rise, self.random = IDLE_RISE, np.random.default_rng(0)

    def run(self, hours, load=0.1, has_operator=True):
        for _ in range(round(hours * 3600 / STEP_SECONDS)):
            self.now += STEP_SECONDS
            for device in self.devices:
                device.step(STEP_SECONDS)
            supply = np.mean([device.supply_celsius for device in self.devices])
            settled = IDLE_RISE + load * HEAT.sum(axis=0)
            self.rise = settled + math.exp(-STEP_SECONDS / 300) * (self.rise - settled)
            self.hottest = max(self.hottest, supply + self.rise.max())
            if has_operator:
                self.operate(supply, load)
        return self

    def operate(self, supply, load):
        inlets = np.round(supply + self.rise + 0.2 * self.random.normal(size=len(self.rise)))
        sensed = round(supply, 1) if self.has_sensor else None
        nodes = [NodeSnapshot(Reading(self.now, each, sensed, None, load)) for each in inlets]
        state = estimate(ZONE_PHYSICS, self.policy, nodes, self.now)
        written = self.control.actuation(self.now)
        self.advice_state = advise(
            state, self.advice_state, self.now, is_placing=True, actuation=written
        )
        self.control.round(self.advice_state.advice, self.policy, self.now)

    @property
    def set_point(self):
        return self.devices[0].set_point_celsius


@pytest.mark.parametrize("watchdog_seconds", [None, 180])
def test_full_load_after_the_operator_was_killed_stays_under_the_redline(watchdog_seconds):
    room = Room(SimulatedUnit(15, watchdog_seconds), margin_kelvin=1).run(5)
    assert room.set_point > 19
    assert (room.set_point + FULL_RISE > REDLINE) == bool(watchdog_seconds)

    room.run(2, load=1, has_operator=False)

    assert room.hottest <= REDLINE


@pytest.mark.parametrize("has_sensor", [True, False])
def test_a_whole_degree_register_is_climbed_without_a_false_incident(has_sensor):
    room = Room(SimulatedUnit(15), degrees=Degrees(1), has_sensor=has_sensor).run(5)

    assert room.devices[0].writes == [16, 17, 18, 19]
    assert room.advice_state.memory.incidents == ()


def test_the_set_point_that_was_found_outranks_a_misstated_one():
    room = Room(SimulatedUnit(16), has_sensor=False, fixed_supply_celsius=23).run(4, load=0.9)

    assert room.advice_state.advice.fixed_supply_celsius == 16
    assert room.devices[0].writes[0] == 16.5
    assert room.hottest < REDLINE - 1.5


def test_a_persons_warmer_set_point_is_no_cooling_incident_and_stops_the_advice_rising():
    room = Room(SimulatedUnit(15)).run(0.5)
    room.devices[0].set_point_celsius = 19.5
    advised = room.advice_state.advice.supply_celsius

    room.run(2)

    assert (room.advice_state.reason, room.advice_state.memory.incidents) == (
        Reason.UNIT_NOT_READY,
        (),
    )
    assert room.advice_state.advice.supply_celsius == advised


def test_the_others_make_up_for_a_unit_that_is_stuck_warm():
    room = Room(SimulatedUnit(), SimulatedUnit(), SimulatedUnit()).run(3)
    room.devices[0].is_silent, stuck = True, room.set_point

    room.run(2, load=1)

    assert room.devices[1].set_point_celsius < stuck - 1
    assert room.hottest <= REDLINE
    assert np.mean([each.supply_celsius for each in room.devices]) + FULL_RISE < REDLINE - 1.7
