"""Advice in a hall of which most nodes have been off, and then start at once."""

import math

import numpy as np
import pytest

from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.snapshot import NodeSnapshot, NodeState
from tests.builders import BUSY_WATTS, IDLE_WATTS, NOW, locations, model

NAMES, FIXED, STANDBY_WATTS = "abcdefghijkl", 16.0, 12.0
PLACES, SWITCHED = locations(NAMES), np.arange(len(NAMES)) >= 4
KELVIN_EACH = 0.6
"""What full load on any node adds to every inlet."""
IDLE_RISE = np.array([2.0] * 11 + [4.0])
LEARNED = model(
    PLACES,
    heats={(source, inlet): KELVIN_EACH for source in NAMES for inlet in NAMES},
    idle_rise=dict(zip(NAMES, IDLE_RISE, strict=True)),
)
POLICY = ZonePolicy(
    cooling={"plant": "Paper"},
    fixed_supply_celsius=FIXED,
    consolidate=True,
    power={"mode": "Switch"},
)


class Hall:
    """Air and cooling have lags of five minutes. A node that is not running reports nothing."""

    def __init__(self):
        self.physics, self.advice_state = ZonePhysics(PLACES, LEARNED), AdviceState()
        self.now, self.supply, self.rise, self.hottest = NOW, FIXED, None, 0.0

    def run(self, minutes, state, load):
        """The switched nodes are in that state and have that load. The others are 30% busy."""
        loads, left = np.where(SWITCHED, load, 0.3), math.exp(-1 / 5)
        is_down = SWITCHED & (state is not NodeState.RUNNING)
        is_off = SWITCHED & (state is NodeState.STOPPED)
        heat = np.where(is_off, (STANDBY_WATTS - IDLE_WATTS) / (BUSY_WATTS - IDLE_WATTS), loads)
        settled = IDLE_RISE + KELVIN_EACH * heat.sum()
        for _ in range(minutes):
            advice = self.advice_state.in_force(self.now)
            set_point = advice.supply_celsius if advice else FIXED
            self.now += 60
            self.supply = set_point + left * (self.supply - set_point)
            self.rise = settled if self.rise is None else settled + left * (self.rise - settled)
            inlets = self.supply + self.rise
            self.hottest = max(self.hottest, inlets[~is_off].max())
            nodes = [
                NodeSnapshot(state=state)
                if down
                else NodeSnapshot(Reading(self.now, inlet, self.supply, None, each))
                for down, inlet, each in zip(is_down, inlets, loads, strict=True)
            ]
            self.advice_state = advise(
                estimate(self.physics, POLICY, nodes, self.now),
                self.advice_state,
                self.now,
                is_placing=True,
                down_nodes={name for name, down in zip(NAMES, is_down, strict=True) if down},
            )
        return self


@pytest.mark.parametrize("boot_load", [0.0, 1.0])
@pytest.mark.parametrize("load", [0.0, 0.9])
def test_many_boots_are_no_incident_and_pass_no_redline(boot_load, load):
    hall = Hall().run(120, NodeState.STOPPED, 0.0)
    assert hall.supply > FIXED + 1
    hall.run(8, NodeState.STARTING, boot_load).run(40, NodeState.RUNNING, load)
    assert hall.advice_state.memory.incidents == ()
    assert hall.hottest < POLICY.redline_celsius


def test_the_air_is_not_raised_while_the_hottest_inlet_is_off_and_no_longer_modelled():
    hall = Hall().run(10, NodeState.RUNNING, 0.0).run(10, NodeState.STOPPED, 0.0)
    hall.physics.is_learned[-1] = False
    assert hall.run(30, NodeState.STOPPED, 0.0).advice_state.reason is Reason.HOT_INLET_SILENT
    assert hall.supply == pytest.approx(FIXED, abs=0.1)
