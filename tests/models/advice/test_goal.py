"""Where the advice goes inside the safe range, which for an idle zone ends at 21 °C."""

from itertools import pairwise

import numpy as np
import pytest

from coldaisle_lab.halls import PLANTS
from coldaisle_models.advice.reasons import Reason
from coldaisle_models.hall.history import History
from coldaisle_models.policy.cooling import Cooling
from coldaisle_models.training.energy.plant import fit_plant
from tests.models.advice.test_advice import PLACES, Zone

OLD_DEFAULTS = {"copQuadratic": 0.0068, "copLinear": 0.0008, "copConstant": 0.458, "fanWatts": 0}
NO_GAIN = {"copQuadratic": 0, "copLinear": 0, "copConstant": 4}
METER = {"cooling_watts": 300.0}


@pytest.mark.parametrize("cooling", [{}, OLD_DEFAULTS, {"fanWatts": 500}])
def test_without_evidence_the_headroom_is_published_and_the_air_is_left(cooling):
    zone = Zone(cooling=cooling).run(180)
    advice = zone.advice_state.advice

    assert set(zone.advised) == {16}
    assert (advice.safe_supply_celsius, advice.best_supply_celsius) == (21, None)
    assert zone.advice_state.reason is Reason.NO_EVIDENCE


@pytest.mark.parametrize("cooling", [{"plant": "Economiser"}, OLD_DEFAULTS | {"copConstant": 0.5}])
def test_a_plant_that_gains_is_raised_to_the_limit(cooling):
    zone = Zone(cooling=cooling).run(180)
    assert (zone.celsius, zone.advice_state.reason) == (21, Reason.AT_LIMIT)


def test_a_chiller_is_not_raised_where_its_servers_may_lose_more():
    assert max(Zone(cooling={"plant": "Chiller"}, at=19.0).run(180).advised) == 19


def test_a_plant_that_gains_nothing_is_lowered_in_steps_for_the_servers_sake():
    zone = Zone(cooling=NO_GAIN, at=21.0).run(180)

    assert (zone.celsius, zone.advice_state.reason) == (18, Reason.LEAST_POWER)
    assert max(a - b for a, b in pairwise(zone.advised)) == 0.5
    assert zone.advice_state.advice.estimated_saving_watts > 0


@pytest.mark.parametrize("probe", [False, True])
def test_a_statement_alone_takes_no_hall_further_under_the_recommended_range(probe):
    zone = Zone(cooling={"plant": "FixedWater"}, advice={"probe": probe}).run(180)
    assert set(zone.advised) == {16}


def metered(zone, plant, supply_celsius, mean_outdoor_celsius=15.0):
    """With the plant that is learned from four days of a meter."""
    times = 3600.0 * np.arange(96)
    supply = np.resize(np.repeat(supply_celsius, 7), len(times))
    outdoor = mean_outdoor_celsius + 3 * np.sin(times / 20_000)
    watts = np.outer(200 + 40 * np.sin(times / 9000), np.ones(len(PLACES)))
    series = {
        "supply_celsius": supply,
        "outdoor_celsius": outdoor,
        "cooling_watts": PLANTS[plant].watts(watts.sum(axis=1), 1200, supply, outdoor),
    }
    columns = {name: np.outer(each, np.ones(len(PLACES))) for name, each in series.items()}
    zone.physics.plant_fit = fit_plant(History(PLACES, times, 3600.0, columns), watts)
    return zone


@pytest.mark.parametrize(("probe", "coldest"), [(False, 16), (True, 12)])
def test_only_a_probe_goes_colder_than_the_meter_has_seen(probe, coldest):
    zone = Zone(cooling={}, at=19.0, advice={"probe": probe})
    assert metered(zone, "fixed-water", [16, 20, 18]).run(360).celsius == coldest


@pytest.mark.parametrize(("outdoor_celsius", "advised"), [(-3, 18), (16, 21)])
def test_a_stated_economiser_is_raised_only_while_it_is_too_warm_to_cool_for_free(
    outdoor_celsius, advised
):
    zone = Zone(cooling={"plant": "Economiser"}, at=18.0)
    assert metered(zone, "economiser", [18], outdoor_celsius).run(180).celsius == advised


def test_a_supply_reading_is_not_sent_back_as_a_set_point():
    zone = Zone(cooling={}).run(20)
    assert (zone.celsius, zone.sent) == (16, [])

    zone.change(cooling=Cooling(plant="Paper")).run(1).change(cooling=Cooling()).run(20)
    assert [each.kind for each in zone.sent] == ["SetPoint", "Withdrawal"]
    assert zone.change(fixed_supply_celsius=16).run(1).sent[-1].supply_celsius == 16


def test_a_silent_hot_inlet_is_reported_also_without_evidence():
    zone = Zone(cooling={}).run(20)
    zone.silent = "d"
    assert zone.run(2).advice_state.reason is Reason.HOT_INLET_SILENT


def test_a_raise_ends_with_its_evidence():
    assert Zone().run(180).change(cooling=Cooling()).run(1).celsius == 16


def test_a_hot_inlet_lowers_the_air_without_evidence_and_no_saving_is_guessed():
    advice = Zone(cooling={}, at=23.0).run(1).advice_state.advice

    assert (advice.supply_celsius, advice.estimated_saving_watts) == (21, None)
    assert advice.least_saving_watts < 0 < advice.most_saving_watts


def test_a_zone_at_its_margin_sits_out_one_tipped_reading_but_not_a_lasting_one():
    zone = Zone(cooling={}, at=21.0).run(30)
    zone.offset = np.array([0, 0, 0, 0.6, 0, 0])
    assert zone.run(2).celsius == 21
    assert zone.run(8).celsius < 20.6


@pytest.mark.parametrize("reading", [{"cpu_celsius": 91.0}, {"gpu_celsius": 84.0}])
def test_the_air_is_not_raised_near_throttling_and_a_raise_is_taken_back(reading):
    zone = Zone()
    zone.also = reading
    assert set(zone.run(60).advised) == {16}
    assert zone.advice_state.reason is Reason.NEAR_THROTTLING

    zone.also = {}
    assert zone.run(180).celsius == 21
    zone.also = reading
    assert zone.run(240).celsius == 16


def probing(**options):
    zone = Zone(cooling={}, advice={"probe": True}, fixed_supply_celsius=20, at=20.0, **options)
    zone.also = METER
    return zone


def test_a_probe_steps_over_four_kelvin_inside_the_safe_range():
    zone = probing().run(36 * 60)

    assert (min(zone.advised), max(zone.advised)) == (17, 21)
    assert max(abs(a - b) for a, b in pairwise(zone.advised)) == 0.5
    assert zone.hottest <= 25.01
    assert not zone.advice_state.memory.incidents


def test_a_probe_that_has_learned_nothing_in_ten_days_rests_even_over_a_restart():
    zone = probing().run(60)
    zone.now += 10 * 86_400
    assert zone.restart().run(120).advice_state.reason is Reason.NO_EVIDENCE
    zone.now += 20 * 86_400
    assert zone.run(120).advice_state.reason is Reason.PROBING


@pytest.mark.parametrize(("sensor", "also"), [(False, METER), (True, {})])
def test_no_probe_begins_that_could_not_learn(sensor, also):
    zone = probing(sensor=sensor)
    zone.also = also
    assert set(zone.run(60).advised) == {20}
