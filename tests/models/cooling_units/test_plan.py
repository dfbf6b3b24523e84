"""What is written to units, in virtual time, under advice that the test dictates."""

import numpy as np
import pytest

from coldaisle_cluster.cooling_units.client import UnitReading
from coldaisle_cluster.cooling_units.wording import explain
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_lab.cooling.virtual import VirtualControl
from coldaisle_models.advice.records import Advice
from coldaisle_models.cooling_units.memory import after_read, before_write
from coldaisle_models.cooling_units.unit import Degrees, UnitState
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.schema import moment
from tests.builders import NOW

HOUR, DAY = 60, 1440


class Room(VirtualControl):
    def __init__(self, degrees=None, policy=None, **devices):
        super().__init__(devices or {"a": SimulatedUnit()}, degrees or Degrees())
        self.now, self.policy, self.a = NOW, policy or ZonePolicy(), self.devices["a"]

    def run(self, minutes, celsius, unattended=27.0, fixed=None, own=None, valid_seconds=300):
        """`celsius` is None without advice."""
        for _ in range(minutes):
            self.wait(1)
            found = self.actuation(self.now)
            advice = celsius and Advice(
                supply_celsius=celsius,
                expires_at=moment(self.now + valid_seconds),
                limiting_inlet="x",
                safe_supply_celsius=celsius,
                fixed_supply_celsius=fixed or (found and found.fixed_celsius) or 18,
                unattended_supply_celsius=unattended,
                unit_supply_celsius=own,
                needs_watchdogs=True,
                further_gain_kelvin=0,
            )
            self.round(advice, self.policy, self.now)
        return self

    def wait(self, minutes):
        self.now += 60 * minutes
        for device in self.devices.values():
            device.step(60 * minutes)

    @property
    def set_points(self):
        return [round(device.set_point_celsius, 2) for device in self.devices.values()]

    @property
    def state(self):
        return self.units["a"].state


def pair(**first):
    return Room(a=SimulatedUnit(**first), b=SimulatedUnit(**first))


def test_a_unit_in_observe_is_never_written_or_fed():
    room = Room(a=SimulatedUnit(watchdog_seconds=120))
    room.change("a", wants_control=False)

    room.run(HOUR, 22).run(5, 14).run(5, None)

    assert (room.a.writes, room.a.heartbeat, room.state) == ([], 0, UnitState.OBSERVING)
    assert room.actuation(room.now) is None


def test_raises_take_half_a_kelvin_per_settling_time_and_a_lowering_is_made_at_once():
    room = Room().run(31, 22)
    assert room.a.writes == [18.5, 19, 19.5]

    assert room.run(1, 15.3).set_points == [15.3]


@pytest.mark.parametrize("advised", [20, 15])
@pytest.mark.parametrize("end", ["withdrawal", "expiry", "leaving control"])
def test_the_set_point_that_was_found_is_restored(end, advised):
    room = Room(a=SimulatedUnit(17.37)).run(2 * HOUR, advised)
    assert room.set_points == [advised]

    room.change("a", wants_control=end != "leaving control")
    room.run(1, None if end == "withdrawal" else advised, valid_seconds=-(end == "expiry") or 300)

    assert (room.set_points, room.units["a"].memory.owes_restore) == ([17.37], False)
    writes = len(room.a.writes)
    assert len(room.run(HOUR, None).a.writes) == writes


def test_advice_at_the_fixed_set_point_writes_nothing():
    assert Room(a=SimulatedUnit(18.33)).run(HOUR, 18.33).a.writes == []


def test_advice_from_another_fixed_set_point_is_not_obeyed():
    assert Room().run(HOUR, 22, fixed=22).a.writes == []


@pytest.mark.parametrize(
    ("watchdog", "warmest"),
    [
        ({}, 19.2),
        ({"watchdog_seconds": 120}, 22),
        ({"watchdog_seconds": 600}, 19.2),
        ({"watchdog_seconds": 120, "fallback_celsius": 21}, 19.2),
    ],
)
def test_only_a_prompt_watchdog_allows_more_than_suits_full_load(watchdog, warmest):
    room = Room()
    room.change("a", **watchdog)

    assert max(room.run(4 * HOUR, 22, unattended=19.2).a.writes) == warmest


def test_one_unit_without_a_watchdog_limits_them_all():
    room = Room(a=SimulatedUnit(watchdog_seconds=120), b=SimulatedUnit())
    assert room.run(4 * HOUR, 22, unattended=19.2).set_points == [19.2, 19.2]


@pytest.mark.parametrize(
    ("degrees", "advised", "written"),
    [
        (Degrees(1), 20.9, 20),
        (Degrees(1), 17.9, 17),
        (Degrees(1, is_fahrenheit=True), 20.5, 20),  # 68.9 °F becomes 68.
        (Degrees(0.1, is_fahrenheit=True), 20.3, 20.28),
        (Degrees(2), 22, 22),
    ],
)
def test_a_coarse_register_is_rounded_toward_cold(degrees, advised, written):
    room = Room(degrees).run(6 * HOUR, advised)
    assert (room.set_points, max(room.a.writes)) == ([written], written)


def test_a_whole_degree_takes_two_settling_times():
    assert Room(Degrees(1)).run(59, 24).a.writes == [19, 20]


def test_writes_stay_within_the_zones_limits():
    room = Room(Degrees(1), ZonePolicy(min_supply_celsius=15.5, max_supply_celsius=19.5))
    assert room.run(4 * HOUR, 25).run(5, 10).a.writes == [19, 16]


def test_a_unit_that_regulates_return_air_moves_by_as_much_as_the_advice():
    room = Room(a=SimulatedUnit(23, regulates_return=True))
    assert room.run(2 * HOUR, 19.5).set_points == [24.5]
    assert room.run(1, 17).set_points == [22]
    # Without load the whole room would reach the set point.
    assert room.run(6 * HOUR, 25).set_points == [26]


@pytest.mark.parametrize("misread", [180, 64.4, 1.8, 0])
def test_an_implausible_set_point_stops_every_write(misread):
    room = Room(a=SimulatedUnit(misread, watchdog_seconds=120), b=SimulatedUnit()).run(HOUR, 20)

    assert (room.state, room.a.heartbeat) == (UnitState.IMPLAUSIBLE, 0)
    assert room.a.writes == room.devices["b"].writes == []


@pytest.mark.parametrize("chosen", [16, 18, 24])
def test_a_persons_set_point_wins_until_told_and_is_then_the_one_to_restore(chosen):
    room = Room(a=SimulatedUnit(watchdog_seconds=120)).run(HOUR, 20)
    room.a.set_point_celsius, room.a.writes = chosen, []

    room.run(HOUR, 20).run(5, 14).run(5, None)
    assert (room.state, room.set_points, room.a.writes) == (UnitState.OVERRIDDEN, [chosen], [])

    room.change("a", memory=after_read(room.units["a"], room.now, is_told_to_resume=True))
    assert room.run(1, 14).run(1, None).a.writes == [14, chosen]


@pytest.mark.parametrize(("minutes", "ends_at"), [(0, 18), (10, 21)])
def test_the_watchdog_ends_a_raise_that_comes_straight_back_after_a_lowering(minutes, ends_at):
    room = Room(a=SimulatedUnit(watchdog_seconds=120)).run(2 * HOUR, 21).run(1 + minutes, 19)
    room.a.set_point_celsius, room.a.writes = 21, []

    room.run(10, 19)

    assert (room.state, room.set_points, room.a.writes) == (UnitState.OVERRIDDEN, [ends_at], [])


def test_leaving_control_does_not_undo_a_persons_set_point():
    room = Room().run(HOUR, 20)
    room.a.set_point_celsius = 16
    room.change("a", wants_control=False)

    assert (room.run(5, 20).set_points, room.state) == ([16], UnitState.OBSERVING)


def test_a_write_that_its_writer_did_not_outlive_is_not_taken_for_a_persons():
    room = Room().run(1, 20)
    room.change("a", memory=before_write(room.units["a"].memory, 19, room.now))
    room.a.set_point_celsius = 19

    assert (room.run(1, None).set_points, room.state) == ([18], UnitState.CONTROLLING)


def test_a_higher_priority_is_not_taken_for_the_units_own_set_point():
    room = Room()
    room.change("a", is_outranked=True)
    room.run(HOUR, 20)
    assert (room.state, room.units["a"].memory.first_celsius) == (UnitState.OVERRIDDEN, None)


def test_a_unit_that_restarts_climbs_again_and_the_others_wait_nearby():
    room = pair().run(3 * HOUR, 22)
    room.a.is_silent = True
    room.run(2, 22).a.restart()
    room.a.is_silent = False

    assert room.run(1, 22).set_points == [18.5, 19]
    assert room.run(3 * HOUR, 22).set_points == [22, 22]


def test_a_restart_between_two_reads_is_taken_for_a_person_and_brings_the_others_near():
    room = pair().run(3 * HOUR, 22)
    room.a.restart()

    assert (room.run(3 * HOUR, 22).set_points, room.state) == ([18, 19], UnitState.OVERRIDDEN)
    assert "or it has restarted unseen" in explain(room.units["a"], UnitReading())


def test_a_watchdog_that_ran_out_is_not_taken_for_a_person():
    room = Room(a=SimulatedUnit(watchdog_seconds=120)).run(HOUR, 20)
    room.wait(3)
    assert room.set_points == [18]

    assert room.run(HOUR + 5, 20).set_points == [20]


def test_an_unreachable_unit_stops_raises_and_no_lowering():
    room = pair().run(16, 22)
    room.a.is_silent = True

    assert room.run(2 * HOUR, 22).set_points == [19, 19]
    assert room.run(1, 16).set_points == [19, 16]
    assert room.actuation(room.now).shift_kelvin == -2
    room.a.is_silent = False
    assert room.run(1, 16).set_points == [16, 16]


def test_units_keep_the_difference_that_they_were_found_with():
    room = Room(a=SimulatedUnit(17), b=SimulatedUnit(19))
    assert room.run(2 * HOUR, 20).set_points == [19, 21]
    assert room.run(1, None).set_points == [17, 19]


def test_no_unit_is_raised_far_above_one_that_only_observes():
    room = pair()
    room.change("a", wants_control=False)
    assert room.run(4 * HOUR, 24).set_points == [18, 19]


def test_each_unit_can_have_advice_of_its_own():
    assert pair().run(4 * HOUR, 20, own={"a": 19, "b": 21.5}).set_points == [19, 21.5]


@pytest.mark.parametrize("fault", ["refuses_writes", "ignores_writes"])
def test_failed_writes_are_reported_and_repeated_ever_more_rarely(fault):
    room = pair()
    setattr(room.a, fault, True)

    room.run(DAY, 22)
    assert (room.state, room.set_points) == (UnitState.WRITE_FAILED, [18, 18.5])
    assert len(room.a.writes) < 25

    setattr(room.a, fault, False)
    assert room.run(12 * HOUR, 22).set_points == [22, 22]


@pytest.mark.parametrize("wants_control", [True, False])
def test_raises_that_failed_for_hours_delay_no_lowering_and_no_restore(wants_control):
    room = Room().run(HOUR, 20)
    room.a.refuses_writes = True
    room.run(6 * HOUR, 22)
    room.a.refuses_writes = False
    room.change("a", wants_control=wants_control)

    assert room.run(1, 19).a.set_point_celsius <= 19


def test_the_watchdog_is_starved_when_a_lowering_does_not_get_through():
    room = Room(a=SimulatedUnit(watchdog_seconds=120)).run(2 * HOUR, 21)
    room.a.ignores_writes = True

    assert room.run(4, 19).set_points == [18]


def test_a_value_that_the_unit_rounded_is_undone_too():
    room = Room()
    write = room.a.write
    room.a.write = lambda celsius: write(np.ceil(celsius))

    assert room.run(1, 18.5).set_points == [19]
    assert room.run(1, None).set_points == [18]


@pytest.mark.parametrize("seed", range(4))
def test_any_advice_costs_under_50_writes_a_day_and_is_never_exceeded(seed):
    random, room, celsius, counts = np.random.default_rng(seed), Room(), 18.0, [0]
    for _ in range(2 * DAY // 5):
        celsius = round(np.clip(celsius + random.choice([-0.1, -0.1, -0.2, 0.5]), 12, 27), 1)
        is_withdrawn = random.random() < 0.1 * (seed % 2)
        room.run(5, None if is_withdrawn else celsius)
        assert room.a.set_point_celsius <= (18 if is_withdrawn else celsius)
        counts.append(len(room.a.writes))
        celsius -= 3 * (random.random() < 0.02 and celsius > 15)

    counts = np.array(counts)
    assert 15 < (counts[DAY // 5 :] - counts[: -DAY // 5]).max() < 50


@pytest.mark.parametrize("writes", [30, 49, 200])
@pytest.mark.parametrize("degrees", [Degrees(), Degrees(1)])
def test_a_spent_budget_never_holds_back_a_lowering(writes, degrees):
    room = Room(degrees).run(3 * HOUR, 21)
    spent = room.units["a"].memory.but(writes=(moment(room.now),) * writes)
    room.change("a", memory=spent)

    for celsius in (20.9, 19, 17.5, 15):
        assert room.run(1, celsius).a.set_point_celsius <= celsius


def test_a_spent_budget_never_holds_back_the_return_from_a_raise():
    room = Room().run(3 * HOUR, 21)
    room.change("a", memory=room.units["a"].memory.but(writes=(moment(room.now),) * 200))

    assert room.run(1, None).set_points == [18]
