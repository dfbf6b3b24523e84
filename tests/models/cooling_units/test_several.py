"""Two units, `near` and `far` from a hot corner, with the advice and the writes in a loop."""

from dataclasses import replace

import numpy as np
import pytest

from coldaisle_lab.cooling.room import Room
from coldaisle_lab.cooling.unit import SimulatedUnit
from coldaisle_lab.cooling.week import Operation
from coldaisle_lab.halls import Hall
from coldaisle_models.advice.messages import Alert, messages
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Incident
from coldaisle_models.advice.units.failure import starved_inlets
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.rebalancing.moves import RunningPod
from coldaisle_models.rebalancing.plan import plan_moves
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.support.schema import moment
from tests import builders
from tests.builders import NOW
from tests.mixed_rooms import with_shares

NODES, UNITS = "abcdef", ("unit-1", "unit-2")
PLACES = tuple(
    each.model_copy(update={"rack": "near" if each.node in "abc" else "far"})
    for each in builders.locations(NODES)
)
SHARES = np.repeat([[0.9, 0.1], [0.1, 0.9]], 3, axis=0)
IDLE_RISE, FULL_LOAD_KELVIN = np.array([5.0, 4, 4, 1, 1, 1]), 3.0


def physics(error=0.01):
    heats = {(node, node): FULL_LOAD_KELVIN for node in NODES}
    bundle = builders.bundle(PLACES, heats, dict(zip(NODES, IDLE_RISE, strict=True)))
    return ZonePhysics(
        PLACES, ZoneModel(with_shares(bundle, UNITS, SHARES, error) if error else bundle)
    )


def steady(load):
    return lambda now: np.full(len(NODES), load)


def operated(hours, error=0.01, watchdogs=(None, None), found=16, plant="Paper", **advice):
    heat = np.eye(len(NODES)) * FULL_LOAD_KELVIN / builders.BUSY_WATTS
    idle, extra = (np.full(len(NODES), w) for w in (builders.IDLE_WATTS, builders.BUSY_WATTS))
    hall = Hall("room", PLACES, idle, extra, IDLE_RISE - heat @ idle, heat)
    policy = ZonePolicy(cooling={"plant": plant}, advice=advice)
    room = Operation(Room(hall, SHARES), [SimulatedUnit(found, w) for w in watchdogs], policy)
    room.physics = physics(error)
    room.run(hours, steady(0.3))
    return room


def set_points(room):
    return [unit.set_point_celsius for unit in room.units.values()]


def test_the_far_unit_runs_warmer_within_the_bound_and_the_corner_keeps_its_margin():
    room = operated(8, probe=True)
    near, far = set_points(room)

    assert 2.5 <= far - near <= 3.01
    assert max(room.trace.hottest_celsius) < 25
    alike = operated(3, unit_spread_kelvin=0).advice_state.advice
    assert room.advice_state.advice.estimated_saving_watts > 1.3 * alike.estimated_saving_watts
    assert room.advice_state.memory.incidents == ()


def test_no_unit_goes_under_18_degrees_to_save_power_unless_the_zone_may_probe():
    assert min(set_points(operated(4, found=18))) == 18
    assert min(set_points(operated(4, found=18, probe=True))) < 18


def test_the_heat_of_a_jump_in_load_is_counted_once():
    room = operated(6, watchdogs=(180, 180))

    room.run(1, steady(0.9))

    assert 24.6 < room.trace.hottest_celsius[-1] <= 25


@pytest.mark.parametrize("kelvin", [0.8, 1.5])
def test_an_inlet_that_warms_for_no_known_reason_is_cooled_until_it_reads_25(kelvin):
    room = operated(6, watchdogs=(180, 180))
    room.run(1, steady(0.9))

    room.air.hall.offset_kelvin[0] += kelvin
    room.run(1, steady(0.9))

    assert room.trace.hottest_celsius[-1] < 25.5


@pytest.mark.parametrize(
    "case",
    [
        {"error": None},
        {"error": 0.2},
        {"plant": None},
        {"plant": "Chiller"},
        {"unit_spread_kelvin": 0},
    ],
)
def test_units_move_together_without_shares_or_evidence_or_leave(case):
    room = operated(4, **case)

    assert len(set(set_points(room))) == 1
    assert room.advice_state.advice.unit_supply_celsius is None


@pytest.mark.parametrize("watchdogs", [(None, None), (180, None), (None, 180), (180, 180)])
@pytest.mark.parametrize("is_running", [True, False])
def test_a_sudden_full_load_stays_under_the_redline_with_or_without_the_operator(
    watchdogs, is_running
):
    room = operated(6, watchdogs=watchdogs, found=18, probe=True)
    assert np.ptp(set_points(room)) > 1
    room.is_running = is_running

    room.run(1, steady(1.0))

    assert max(room.trace.hottest_celsius) <= 27


def test_one_lost_reply_changes_nothing_but_a_silent_unit_ends_the_difference():
    room = operated(6)
    before, near = set_points(room), room.units["unit-1"]

    near.is_silent = True
    room.run(1 / 120, steady(0.3), step_seconds=30)
    assert set_points(room) == pytest.approx(before, abs=0.7)
    room.run(0.3, steady(0.3))
    assert set_points(room)[1] <= before[0] + 1


def test_a_probe_lowers_one_unit_at_a_time_and_raises_none():
    room = operated(12, error=None, probe=True)
    unprobed = operated(12, error=None)

    assert room.advice_state.reason is Reason.PROBING
    assert np.ptp(set_points(room)) == pytest.approx(2)
    assert max(room.trace.hottest_celsius) <= max(unprobed.trace.hottest_celsius) + 0.01
    assert room.advice_state.memory.incidents == ()


@pytest.mark.parametrize("error", [0.01, None])
@pytest.mark.parametrize("unit", UNITS)
def test_a_failed_unit_is_named_within_five_minutes(unit, error):
    room = operated(2, error)
    before, room.units[unit].has_failed = room.advice_state, True

    room.run(5 / 60, steady(0.3), step_seconds=30)

    told = messages("room", before, room.advice_state, room.now)
    assert [each.units for each in told if isinstance(each, Alert)] == [(unit,)]


def test_a_unit_that_fails_and_stops_answering_is_named_too():
    room = operated(2)
    room.units["unit-1"].has_failed = room.units["unit-1"].is_silent = True

    room.run(0.3, steady(0.3))

    assert room.advice_state.memory.open_incident.units == ("unit-1",)


def test_no_unit_is_named_when_all_fail_together():
    room = operated(2)
    for unit in room.units.values():
        unit.has_failed = True

    room.run(0.3, steady(0.3))

    assert room.advice_state.memory.open_incident.units == ()


def test_a_units_sensor_that_jumps_alone_opens_no_incident():
    room = operated(2)
    room._bias_kelvin[0] += 8

    room.run(1, steady(0.3))

    assert room.advice_state.memory.incidents == ()


def in_incident(units, error=0.01):
    """The far unit has failed, and its inlets have lost their margin."""
    inlets, zone = (24, 23, 23, 26, 26, 26), physics(error)
    nodes = [NodeSnapshot(Reading(NOW, each, 18, None, 0.3), workload_pods=1) for each in inlets]
    incident = Incident(
        started_at=moment(NOW), inlets_before_celsius=20, racks=("far",), units=units
    )
    state = estimate(zone, ZonePolicy(), nodes, NOW)
    return Fleet.of([replace(state, in_incident=True, starved=starved_inlets(zone, incident))])


@pytest.mark.parametrize("error", [0.01, None])
def test_pods_go_and_move_to_the_nodes_that_the_other_unit_serves(error):
    fleet, demand = in_incident(("unit-2",), error), Demand(busy_cores=1, requested_cores=1)
    pods = [RunningPod(node, node, demand, demand) for node in NODES]

    decision, plan = decide(fleet, Pod(demand), NODES), plan_moves(fleet, pods, 10)

    assert decision.setbacks["CoolingIncident"].tolist() == [1, 1, 1, 2, 2, 2]
    assert sorted(move.pod.node for move in plan.moves) == ["d", "e", "f"]
    assert {move.destination for move in plan.moves} <= {*"abc"}


def test_nothing_moves_in_an_incident_that_names_no_unit():
    demand = Demand(busy_cores=1, requested_cores=1)
    pods = [RunningPod(node, node, demand, demand) for node in NODES]

    assert plan_moves(in_incident(()), pods, 10).moves == ()
