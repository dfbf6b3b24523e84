"""Learning servers' and plants' answers to temperature, on small halls whose truth is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from coldaisle_lab.halls import (
    PLANTS,
    SERVERS,
    Shape,
    Weather,
    generate_hall,
    simulate_history,
    varied_set_points,
)
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.energy import NoSlope
from coldaisle_models.bundle.manifest import Manifest
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.physics.zone import ZonePhysics
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.errors import BundleError
from coldaisle_models.support.series import lagged
from coldaisle_models.training.energy.plant import fit_plant
from coldaisle_models.training.energy.servers import fit_servers
from coldaisle_models.training.zone import train_zone

HALL = generate_hall(0, Shape(racks=(2,), recirculation_kelvin=2, two_generations=True))
METERED = [True] * len(HALL.nodes)
DAY = 96


@cache
def history_of(plant="chiller", servers="typical", *, varied=True):
    hall = replace(HALL, plant=PLANTS[plant], servers=SERVERS[servers])
    supply = varied_set_points(16, 24) if varied else 20.0
    return simulate_history(
        hall, 12 * 24, step_seconds=900, supply_celsius=supply, weather=Weather()
    )


def plant_of(history, earlier=None):
    return fit_plant(history, history.columns["power_watts"], earlier)


def with_series(history, **series):
    for field, values in series.items():
        history = history.with_column(field, np.repeat(values[:, None], len(HALL.nodes), axis=1))
    return history


def without(history, field):
    return replace(history, columns={k: v for k, v in history.columns.items() if k != field})


@pytest.mark.parametrize("servers", ["mild", "steep"])
def test_each_types_watts_per_kelvin_are_learned(servers):
    history = history_of(servers=servers)
    fits = {fit.summary.hardware: fit.summary for fit in fit_servers(history, METERED)}
    factor, busy = SERVERS[servers].factor, 0.75
    for hardware, size in (("new", 0.8), ("old", 1.25)):
        nodes = [each.hardware == hardware for each in HALL.locations]
        inlets = history.columns["inlet_celsius"][:, nodes]
        truth = size * (160 + 520 * busy) * np.mean(factor(inlets + 0.5) - factor(inlets - 0.5))
        assert fits[hardware].busy_watts_per_kelvin.value == pytest.approx(truth, rel=0.15)


def test_nodes_that_are_off_in_cold_air_do_not_make_it_look_frugal():
    history = history_of()
    is_cold = history.columns["supply_celsius"] < 17
    resting = history.with_column(
        "power_watts", np.where(is_cold, 9, history.columns["power_watts"])
    )
    resting = resting.with_column("cpu_utilization", ~is_cold * history.columns["cpu_utilization"])
    on, off = (fit_servers(each, METERED)[0].summary for each in (history, resting))
    assert off.busy_watts_per_kelvin.value == pytest.approx(on.busy_watts_per_kelvin.value, rel=0.1)


def test_inlets_that_only_follow_load_cannot_tell():
    fits = fit_servers(history_of(servers="steep", varied=False), METERED)
    assert [fit.summary.busy_watts_per_kelvin for fit in fits] == [None, None]


def test_hours_that_were_learned_from_do_not_count_again():
    history = history_of()
    fits = fit_servers(history, METERED)
    span = {"trained_from": history.times[0], "trained_until": history.times[-1]}
    earlier = Manifest(zone="hall", locations=history.locations, servers=fits, **span)
    assert fit_servers(history, METERED, earlier) == fits


@pytest.mark.parametrize("name", PLANTS)
def test_what_a_kelvin_saves_in_cooling_is_learned(name):
    history = history_of(name)
    heat = history.columns["power_watts"].sum(axis=1)
    supply, outdoor = history.zone_series("supply_celsius"), history.zone_series("outdoor_celsius")
    cold, warm = (PLANTS[name].watts(heat, 0, supply.mean() + k, outdoor) for k in (-0.5, 0.5))
    saved = plant_of(history).summary.saved_watts_per_kelvin

    assert saved.value == pytest.approx(np.mean(cold - warm), abs=0.001 * heat.mean())
    assert saved.high - saved.low < 0.008 * heat.mean()


def test_heat_that_the_walls_soak_up_after_a_raise_is_no_saving():
    history = history_of("fixed-water")
    supply, cooling = history.zone_series("supply_celsius"), history.zone_series("cooling_watts")
    soaked_watts = 30 * (supply - lagged(history.times, supply, 6 * 3600))
    fit = plant_of(with_series(history, cooling_watts=cooling - soaked_watts))
    assert abs(fit.summary.saved_watts_per_kelvin.value) < 5


def test_a_set_point_that_never_moved_gives_the_level_and_no_slope():
    summary = plant_of(history_of("fixed-water", varied=False)).summary

    assert (summary.saved_watts_per_kelvin, summary.no_slope_reason) == (None, NoSlope.NEVER_MOVED)
    assert summary.fixed_watts.low < 0.12 * HALL.usual_watts < summary.fixed_watts.high
    assert summary.watts_per_server_watt.value == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("cause", ["load", "measured weather", "unmeasured weather"])
def test_supply_air_that_follows_something_else_gives_no_slope(cause):
    history = history_of("fixed-water", varied=False)
    heat = history.columns["power_watts"].sum(axis=1)
    driver = -heat if cause == "load" else history.zone_series("outdoor_celsius")
    history = with_series(history, supply_celsius=18 + 2 * (driver - driver.mean()) / driver.std())
    history = without(history, "outdoor_celsius") if "unmeasured" in cause else history
    assert plant_of(history).summary.no_slope_reason is NoSlope.FOLLOWS_LOAD


def test_without_a_supply_sensor_there_is_no_slope_and_without_a_meter_no_plant():
    unsensed = plant_of(without(history_of(), "supply_celsius"))
    assert unsensed.summary.no_slope_reason is NoSlope.NO_SUPPLY_READING
    assert plant_of(without(history_of(), "cooling_watts")) is None


@pytest.mark.parametrize("spoil", [lambda w: 0 * w + 1500, lambda w: w / 1000], ids=["stuck", "kW"])
def test_a_meter_that_cannot_be_right_is_no_evidence(spoil):
    cooling = spoil(history_of().zone_series("cooling_watts"))
    assert plant_of(with_series(history_of(), cooling_watts=cooling)) is None


def test_holes_and_a_meters_glitch_hardly_change_the_slope():
    history = history_of("economiser")
    cooling = history.zone_series("cooling_watts").copy()
    cooling[200], cooling[300:400] = 1e6, np.nan
    clean, spoiled = plant_of(history), plant_of(with_series(history, cooling_watts=cooling))
    assert spoiled.summary.saved_watts_per_kelvin.value == pytest.approx(
        clean.summary.saved_watts_per_kelvin.value, rel=0.1
    )


def test_the_evidence_outlasts_a_short_history_in_the_bundle():
    varied, still = history_of("economiser"), history_of("economiser", varied=False)
    first = train_zone(varied.during(slice(6 * DAY)), "physical", "linear")
    stored = Bundle.from_archive(first.to_archive())
    later = train_zone(still.during(slice(6 * DAY, 9 * DAY)), "physical", "linear", current=stored)

    assert all(fit.summary.busy_watts_per_kelvin for fit in later.manifest.servers)
    assert later.manifest.plant.summary.hours == pytest.approx(9 * 24, abs=1)
    total = ZonePhysics(HALL.locations, ZoneModel(later)).total_power(ZonePolicy())
    assert total.plant.basis == "meter"

    files = stored.to_files()
    files["manifest.json"] = files["manifest.json"].replace(b'"mean":[', b'"mean":[1,')
    with pytest.raises(BundleError, match="damaged"):
        Bundle.from_files(files)
