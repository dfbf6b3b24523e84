"""Every rule of the supply advice, on six nodes whose inlets can be worked out by hand.

Full load on `a` adds 2 K to the inlet of `d`, which idles 4 K over the supply air. So the margin
allows 21 °C when idle, 20 °C at an even half load and 19 °C at full load.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from coldaisle_models.advice.advice_state import AdviceState
from coldaisle_models.advice.advise import advise
from coldaisle_models.advice.incident import without_incidents
from coldaisle_models.advice.messages import messages
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.advice.records import Incident, Memory
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.estimate import estimate
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.ledger import Change
from coldaisle_models.state.snapshot import NodeSnapshot
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.support.schema import moment
from tests.builders import BUSY_WATTS, IDLE_WATTS, NOW, locations, model

NAMES = "abcdef"
PLACES = locations(NAMES)
IDLE_RISE = np.array([0.0, 0.0, 1.0, 4.0, 2.0, 2.0])
PAPER = {"cooling": {"plant": "Paper"}}
"""A plant that gains from every kelvin, so that the advice goes as far as is safe."""
OPTED_IN = {"count_on_placement": True}


class Zone:
    """Air and cooling with lags of five minutes. Attributes may be changed between runs."""

    def __init__(self, *, heats=None, trained=True, sensor=True, obeys=True, at=16.0, **spec):
        heats = heats or {("a", "d"): 2}
        learned = model(PLACES, heats=heats, idle_rise=dict(zip(NAMES, IDLE_RISE, strict=True)))
        self.physics = ZonePhysics(PLACES, learned if trained else None)
        self.heat = np.array([[heats.get((i, j), 0) for j in NAMES] for i in NAMES])
        self.policy, self.sensor, self.obeys = ZonePolicy(**PAPER | spec), sensor, obeys
        self.fixed = self.supply = at
        self.rise, self.use, self.offset = IDLE_RISE, np.zeros(len(NAMES)), 0.0
        self.silent, self.pending, self.is_placing = "", {}, True
        self.down, self.also = "", {}
        self.now, self.advice_state = NOW, AdviceState()
        self.advised, self.sent, self.hottest = [], [], 0.0

    def state(self):
        inlets = self.supply + self.rise + self.offset
        self.hottest = max(self.hottest, inlets.max())
        supply = self.supply if self.sensor else None
        nodes = [
            NodeSnapshot(
                Reading(
                    self.now, None if name in self.silent else inlet, supply, None, use, **self.also
                ),
                changes=[Change(Demand.requesting(self.pending[name]))]
                if self.pending.get(name)
                else (),
            )
            for name, inlet, use in zip(NAMES, inlets, self.use, strict=True)
        ]
        return estimate(self.physics, self.policy, nodes, self.now)

    def run(self, minutes, warming=0.0, advising=True):
        """Long runs take steps of four minutes, which the advice just outlasts."""
        step = 4 if minutes >= 60 else 1
        left = math.exp(-step / 5)
        for _ in range(minutes // step):
            advice = self.advice_state.in_force(self.now)
            goal = advice.supply_celsius if advice and self.obeys else self.fixed
            self.supply = self.supply + warming if warming else goal + left * (self.supply - goal)
            settled = IDLE_RISE + self.use @ self.heat
            self.rise = settled + left * (self.rise - settled)
            self.now += 60 * step
            state, before = self.state(), self.advice_state
            if advising:
                self.advice_state = advise(
                    state, before, self.now, is_placing=self.is_placing, down_nodes=set(self.down)
                )
                self.sent += messages("default", before, self.advice_state, self.now)
                self.advised.append(self.celsius)
        return self

    def change(self, **spec):
        self.policy = self.policy.model_copy(update=spec)
        return self

    def restart(self):
        stored = Memory.model_validate_json(self.advice_state.memory.model_dump_json())
        self.advice_state = AdviceState(self.advice_state.advice, stored)
        return self

    @property
    def celsius(self):
        return self.advice_state.advice and self.advice_state.advice.supply_celsius

    @property
    def incident(self):
        return self.advice_state.memory.open_incident


def climbed(use=0.0, **options):
    zone = Zone(**options)
    zone.use[:] = use
    return zone.run(180)


class TestLimit:
    def test_advice_keeps_the_margin_and_names_the_inlet_that_limits_it(self):
        advice = climbed(0.5).advice_state.advice

        assert (advice.supply_celsius, advice.limiting_inlet) == (20, "d")
        # The CoP is 2.212 at 16 °C and 3.194 at 20 °C, but typical servers draw more in the warmth.
        in_cooling = 1800 / 2.212 - 1800 / 3.194
        assert in_cooling - 0.01 * 2600 < advice.estimated_saving_watts < in_cooling - 0.005 * 2600
        assert advice.least_saving_watts < advice.estimated_saving_watts < advice.most_saving_watts

    PLACEMENTS = {  # noqa: RUF012
        "worse than an even spread": ([1, 0, 0, 1, 1, 0], {}, 19, 0),
        "better than an even spread": ([0, 1, 1, 1, 0, 0], {}, 20, 1),
        "better, and the zone counts on it": ([0, 1, 1, 1, 0, 0], OPTED_IN, 21, 1),
    }

    @pytest.mark.parametrize(
        ("use", "spec", "celsius", "gain"), PLACEMENTS.values(), ids=PLACEMENTS
    )
    def test_the_further_gain_is_shown_but_advised_only_on_request(self, use, spec, celsius, gain):
        advice = climbed(use, advice=spec).advice_state.advice

        assert (advice.supply_celsius, advice.further_gain_kelvin) == (celsius, gain)

    def test_the_further_gain_goes_with_the_extender(self):
        zone = climbed([0, 1, 1, 1, 0, 0], advice=OPTED_IN)
        zone.is_placing = False

        assert zone.run(1).celsius == 20

    def test_a_peak_counts_until_it_is_old_even_across_a_restart(self):
        zone = climbed(0.5, advice={"peak_hours": 2})
        zone.use[:] = 0

        assert zone.run(60).restart().run(50).celsius == 20
        assert zone.run(150).celsius == 21

    def test_a_sudden_full_load_that_is_noticed_late_stays_under_the_redline(self):
        zone = climbed(heats={("a", "d"): 8}, at=13)
        assert zone.celsius > 16
        zone.use[:] = 1

        assert zone.run(2, advising=False).run(40).hottest < 26.2
        assert 12.8 < zone.celsius <= 13

    @pytest.mark.parametrize(
        ("spec", "use", "celsius"),
        [({"max_supply_celsius": 18}, 0, 18), ({"min_supply_celsius": 19.5, "at": 20}, 1, 19.5)],
    )
    def test_advice_stays_within_the_zones_limits(self, spec, use, celsius):
        assert climbed(use, **spec).celsius == celsius

    def test_the_lower_limit_is_no_reason_to_leap(self):
        zone = climbed(at=9)

        assert (zone.celsius, zone.advice_state.reason) == (None, Reason.BELOW_LIMITS)

    def test_the_lower_limit_is_no_reason_to_warm_a_zone_that_has_no_room(self):
        zone = Zone(at=11.7)
        zone.offset = 10.0

        assert set(zone.run(30).advised) == {None}


class TestPace:
    def test_it_rises_half_a_kelvin_per_settling_time_however_often_the_operator_restarts(self):
        zone = Zone()
        for _ in range(31):
            zone.run(1).restart()

        assert zone.advised == [16.5] * 15 + [17] * 15 + [17.5]

    def test_it_falls_at_once_for_pods_that_no_reading_shows_yet(self):
        zone = climbed()
        zone.pending = {"a": 10}

        assert (zone.celsius, zone.run(1).celsius) == (21, 19)

    @pytest.mark.parametrize("sensor", [True, False])
    def test_it_does_not_ratchet_up_while_nothing_follows_it(self, sensor):
        zone = climbed(obeys=False, sensor=sensor, fixed_supply_celsius=16)

        assert (max(zone.advised), zone.advice_state.reason) == (17, Reason.NOT_FOLLOWED)
        assert zone.advice_state.advice.safe_supply_celsius == 21

    def test_it_expires_and_is_renewed_only_now_and_then(self):
        zone = climbed()
        zone.sent.clear()
        zone.run(10)

        assert [b.expires_at - a.expires_at for a, b in pairwise(zone.sent)] == [
            moment(120) - moment(0)
        ] * 4
        assert zone.run(5, advising=False).advice_state.in_force(zone.now) is None


class TestDoubt:
    def test_a_silent_hot_inlet_stops_raises_but_not_lowering(self):
        zone = Zone().run(100)
        held, zone.silent = zone.celsius, "d"

        assert zone.run(60).restart().run(60).celsius == held
        assert zone.advice_state.reason == Reason.HOT_INLET_SILENT
        zone.use[:] = 1
        assert zone.run(1).celsius < held

    def test_a_silent_cool_inlet_stops_nothing(self):
        zone = Zone()
        zone.silent = "b"

        assert zone.run(180).celsius == 21

    def test_nodes_that_are_switched_off_are_not_silent(self):
        zone = Zone().run(30)
        zone.silent = zone.down = "bde"

        assert (zone.run(180).celsius, zone.advice_state.reason) == (21, Reason.AT_LIMIT)

    def test_a_zone_whose_nodes_are_nearly_all_down_has_too_few_inlets(self):
        zone = climbed()
        zone.silent = zone.down = "bcde"

        assert (zone.run(1).celsius, zone.advice_state.reason) == (None, Reason.TOO_FEW_INLETS)

    DOUBTS = {  # noqa: RUF012
        Reason.TOO_FEW_INLETS: lambda zone: setattr(zone, "silent", "ab"),
        Reason.SUPPLY_UNKNOWN: lambda zone: setattr(zone, "sensor", False),
        Reason.NO_MODEL: lambda zone: setattr(zone, "physics", ZonePhysics(PLACES, None)),
        Reason.PAUSED: lambda zone: zone.change(paused=True),
    }

    @pytest.mark.parametrize("reason", DOUBTS)
    def test_the_raise_is_withdrawn(self, reason):
        zone = climbed()
        zone.sent.clear()
        self.DOUBTS[reason](zone)

        assert zone.run(30).celsius is None
        assert [(each.kind, each.reason) for each in zone.sent] == [("Withdrawal", reason)]

    def test_advice_for_colder_air_outlives_the_readings(self):
        zone = climbed(1, at=22)
        zone.silent = NAMES

        assert zone.run(30).celsius == 19

    @pytest.mark.parametrize("fixed", [20.5, 24])
    def test_advice_for_colder_air_does_not_rise_while_too_few_inlets_report(self, fixed):
        zone = climbed(1, at=fixed, advice={"peak_hours": 1})
        zone.silent, zone.use[:] = "ab", 0

        assert (zone.run(240).celsius, zone.advice_state.reason) == (19, Reason.TOO_FEW_INLETS)

    def test_without_a_model_the_way_back_to_the_fixed_set_point_is_in_steps(self):
        zone = Zone(trained=False, at=20, advice={"peak_hours": 1})
        zone.offset = 3.0
        zone.run(60).offset = 0.0
        zone.run(300)

        obeyed = [celsius or zone.fixed for celsius in zone.advised]
        assert (min(obeyed), zone.celsius) == (18, None)
        assert max(np.diff(obeyed)) == 0.5

    def test_without_a_model_a_zone_that_is_too_warm_is_still_advised_down(self):
        assert climbed(trained=False, at=23).celsius == pytest.approx(21, abs=0.11)

    def test_without_a_supply_sensor_the_fixed_set_point_is_the_yardstick(self):
        zone = Zone(sensor=False, fixed_supply_celsius=16)
        zone.offset = 1.0

        assert 19.8 <= zone.run(180).restart().run(20).celsius <= 20
        zone.offset = 2.0
        assert zone.run(30).celsius <= 19


class TestIncident:
    @pytest.mark.parametrize("trained", [True, False])
    @pytest.mark.parametrize("sensor", [True, False])
    def test_failed_cooling_is_noticed_within_five_minutes(self, sensor, trained):
        zone = Zone(sensor=sensor, trained=trained, fixed_supply_celsius=16).run(60)

        assert zone.run(4, warming=1).incident
        assert zone.celsius is None or zone.celsius < 16
        assert [each.kind for each in zone.sent].count("Alert") == 1

    def test_it_survives_a_restart_and_ends_once_the_air_has_been_cool_for_a_while(self):
        zone = climbed().run(10, warming=1)
        peaks = zone.advice_state.memory.peaks

        assert zone.restart().run(40, warming=1e-9).incident
        assert zone.advice_state.memory.peaks == peaks
        assert zone.run(10).incident
        assert not zone.run(15).incident
        alerts = [each.ended_at is None for each in zone.sent if each.kind == "Alert"]
        assert alerts == [True, True, False]
        assert 16 < zone.celsius <= 17

    @pytest.mark.parametrize("trained", [True, False])
    def test_load_that_comes_and_goes_is_no_incident(self, trained):
        zone = Zone(heats={(name, name): 5 for name in NAMES}, trained=trained, obeys=False).run(30)
        for use, minutes in ((1, 6), (0, 40), (1, 40), (0, 5)):
            zone.use[:] = use
            zone.run(minutes)

        assert not zone.advice_state.memory.incidents

    def test_pods_that_start_long_after_they_were_placed_are_no_incident(self):
        zone = Zone(heats={(name, name): 5 for name in NAMES}, obeys=False)
        zone.pending = dict.fromkeys(NAMES, 10)
        zone.run(60).pending, zone.use[:] = {}, 1

        assert not zone.run(15).advice_state.memory.incidents

    def test_a_known_change_of_set_point_is_no_incident(self):
        zone = Zone(paused=True, fixed_supply_celsius=16).run(30)
        zone.change(fixed_supply_celsius=21).fixed = 21

        assert not zone.run(30).advice_state.memory.incidents

    def test_falling_back_to_a_warmer_fixed_set_point_is_no_incident(self):
        zone = climbed(1, at=24).run(6, advising=False).restart().change(paused=True)

        assert not zone.run(30).advice_state.memory.incidents

    def test_nodes_that_are_switched_on_again_are_no_incident(self):
        zone = Zone(heats={(i, j): 5 for i in "abc" for j in NAMES}, paused=True)
        zone.silent = zone.down = "abc"
        zone.offset = -3 * 5 * IDLE_WATTS / BUSY_WATTS
        zone.run(60).silent = zone.down = ""
        for _ in range(20):
            zone.offset *= math.exp(-1 / 5)
            zone.run(1)

        assert not zone.advice_state.memory.incidents

    def test_one_hot_rack_is_no_incident(self):
        zone = Zone().run(30)
        zone.offset = np.array([0, 0, 0, 0, 15, 15])

        assert not zone.run(10).incident

    def test_a_unit_that_cycles_is_no_incident(self):
        zone = Zone(obeys=False, paused=True)
        for minute in range(90):
            zone.offset = 1.4 * math.sin(minute / 2)
            zone.run(1)

        assert not zone.advice_state.memory.incidents

    def test_new_pods_go_to_other_zones_but_never_wait_for_one(self):
        failed = replace(Zone().state(), in_incident=True)
        warm = NodeSnapshot(Reading(NOW, 26.0, cpu_utilization=0.7))
        other = estimate(ZonePhysics(locations("z", "other"), None), ZonePolicy(), [warm], NOW)

        def best(nodes):
            decision = decide(Fleet.of([failed, other]), Pod(Demand.requesting(1), {"z": 1}), nodes)
            return nodes[decision.best(decision.passes)]

        assert (best("bz"), best("b")) == ("z", "b")

    def test_training_leaves_out_incidents_and_the_half_hour_before_each(self):
        hours = np.arange(10.0)
        history = History(PLACES, NOW + 3600 * hours, 3600, {"inlet_celsius": hours[:, None]})

        def incident(start, end=None):
            ended_at = end and moment(NOW + 3600 * end)
            started_at = moment(NOW + 3600 * start)
            return Incident(started_at=started_at, ended_at=ended_at, inlets_before_celsius=20)

        kept = without_incidents(history, [incident(2.4, 4.5), incident(8)])

        assert kept.columns["inlet_celsius"].ravel().tolist() == [0, 1, 5, 6, 7]
        slow = incident(8).model_copy(update={"warming_since": moment(NOW + 3600 * 5)})
        assert without_incidents(history, [slow]).times[-1] == NOW + 3600 * 4
        with pytest.raises(TooLittleDataError):
            without_incidents(history, [incident(0)])
