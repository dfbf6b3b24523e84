"""Twenty nodes of 10 CPUs draw 100 W idle and 300 W more when full. Cooling adds about 30%.

There are 168 hours on each side of the change, so a watt saved is 0.168 kWh.
"""

import numpy as np
import pytest

from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location
from coldaisle_models.verification.saving import zone_saving
from coldaisle_models.verification.totals import hourly_totals

NODES, STEP, HALF = 20, 600.0, 1008
TIMES = 1_700_000_400 + STEP * np.arange(2 * HALF)
CHANGED_AT, AFTER = TIMES[HALF], np.s_[HALF:]
KWH_PER_WATT = 0.168
DAILY = np.sin(2 * np.pi * TIMES / 86_400)


def spread(later=1.0):
    load = 0.3 + 0.1 * DAILY[:, None] + np.random.default_rng(0).normal(0, 0.03, (2 * HALF, NODES))
    load[AFTER] *= later
    return load


def packed():
    """The first half of the nodes do all the work after the change, and the others are off."""
    load = spread()
    load[AFTER, :10] += load[AFTER, 10:]
    load[AFTER, 10:] = np.nan
    return load


def readings(load, standby_watts=8.0, warmer_kelvin=0.0, cooling_factor=1.0):
    random = np.random.default_rng(1)
    watts = np.nan_to_num(100 + 300 * load, nan=standby_watts)
    outdoor = 15 + 4 * np.roll(DAILY, 20) + 3 * np.sin(TIMES / 70_000)
    outdoor[AFTER] += warmer_kelvin
    cooling = 0.3 * watts.sum(axis=1) * np.exp(0.03 * (outdoor - 15))
    cooling[AFTER] *= cooling_factor
    every = np.ones(NODES)
    return {
        "cpu_utilization": load.copy(),
        "power_watts": watts * random.normal(1, 0.01, watts.shape),
        "cooling_watts": np.outer(cooling * random.normal(1, 0.02, len(cooling)), every),
        "outdoor_celsius": np.outer(outdoor, every),
    }


def servers(load, **options):
    return {k: v for k, v in readings(load, **options).items() if k[:2] in ("cp", "po")}


def verified(columns, steps=slice(None), cpus=10, **location):
    places = tuple(Location(node=f"n{n}", cpus=cpus, **location) for n in range(NODES))
    history = History(places, TIMES, STEP, columns).during(steps)
    return zone_saving("hall", hourly_totals(history, CHANGED_AT), CHANGED_AT)


def codes(saving):
    return {each.code for each in saving.caveats}


def assert_saves(saving, watts, within_watts=25):
    low, high = saving.saved_kwh_range
    assert low <= watts * KWH_PER_WATT <= high
    assert saving.saved_kwh / KWH_PER_WATT == pytest.approx(watts, abs=within_watts)


def silence(columns, steps, nodes, fields=("cpu_utilization", "power_watts")):
    for field in fields:
        columns[field][steps, nodes] = np.nan
    return columns


@pytest.mark.parametrize(("kelvin", "bend_celsius"), [(5, 20), (5, 23), (-5, 10), (-5, 7)])
def test_a_plant_that_bends_in_weather_that_the_baseline_hardly_met_saves_nothing(
    kelvin, bend_celsius
):
    columns = readings(spread(), warmer_kelvin=kelvin)
    chilled = 1 / (1 + np.exp((bend_celsius - columns["outdoor_celsius"]) / 2))
    heat_watts = columns["power_watts"].sum(axis=1, keepdims=True)
    columns["cooling_watts"] = heat_watts * (0.08 + 0.3 * chilled)
    assert verified(columns).verdict == "unclear"


def moved(first_size, hours=0):
    """Over those hours, all the work goes to the first half, whose nodes are that much larger."""
    load = spread()
    left = 1 - ((TIMES + STEP - CHANGED_AT) / (3600 * hours + STEP)).clip(0, 1)[:, None]
    load[:, :10] += (1 - left) * load[:, 10:] / first_size
    load[:, 10:] *= np.where(left > 0, left, np.nan)
    return load


def power_and_saving(load, first_span_watts):
    watts = np.nan_to_num(100 + np.repeat([first_span_watts, 250], 10) * load, nan=8)
    return watts, watts[:HALF].sum(axis=1).mean() - watts[AFTER].sum(axis=1).mean()


@pytest.mark.parametrize("hours", [0, 24])
@pytest.mark.parametrize(
    ("size", "span_watts"),
    [(3, 550), (1, 150), (2, 180), (1, 250)],
    ids=["larger", "more efficient", "both", "alike"],
)
def test_sizes_that_are_not_given_are_learned_from_the_work_that_moved(size, span_watts, hours):
    load = moved(size, hours)
    watts, truth_watts = power_and_saving(load, span_watts)
    saving = verified({"cpu_utilization": load, "power_watts": watts}, cpus=None)
    assert_saves(saving, truth_watts, within_watts=0.05 * truth_watts)
    assert ("unknown-sizes" in codes(saving)) == (span_watts != 250)


def test_work_that_moves_to_nodes_with_more_gpus_is_not_taken_for_less_work():
    load = moved(4)
    watts, truth_watts = power_and_saving(load, 1000)
    columns = {"cpu_utilization": 0 * load, "gpu_utilization": load, "power_watts": watts}
    assert_saves(verified(columns), truth_watts, within_watts=0.05 * truth_watts)


@pytest.mark.parametrize("later", [0.7, 1.3])
def test_other_work_on_nodes_of_unknown_size_is_no_saving(later):
    load = spread(later)
    columns = {"cpu_utilization": load, "power_watts": power_and_saving(load, 550)[0]}
    saving = verified(columns, cpus=None)
    assert_saves(saving, 0)
    assert saving.verdict == "unclear"


@pytest.mark.parametrize(("later", "kelvin"), [(1, 0), (0.8, 0), (1.2, 0), (1, -4), (0.8, -4)])
def test_other_work_or_weather_is_no_saving(later, kelvin):
    saving = verified(readings(spread(later), warmer_kelvin=kelvin))
    assert_saves(saving, 0)
    assert (saving.verdict, saving.scope) == ("unclear", "facility")


@pytest.mark.parametrize(("factor", "verdict"), [(0.9, "saved"), (1.1, "used-more")])
def test_a_change_in_the_plant_is_found_and_put_down_to_cooling(factor, verdict):
    columns = readings(spread(), cooling_factor=factor)
    saving = verified(columns)
    assert_saves(saving, columns["cooling_watts"][AFTER].mean() * (1 / factor - 1), 8)
    assert (saving.verdict, codes(saving)) == (verdict, set())
    assert abs(saving.saved_server_kwh) < 0.05 * abs(saving.saved_cooling_kwh)
    assert saving.baseline_kwh - saving.measured_kwh == pytest.approx(saving.saved_kwh)


@pytest.mark.parametrize("reported", [8.0, 0.0, np.nan], ids=["standby", "0 W", "nothing"])
def test_nodes_that_are_switched_off_save_whatever_they_report(reported):
    columns = servers(packed())
    columns["power_watts"][AFTER, 10:] = reported
    saving = verified(columns)
    assert_saves(saving, 10 * 92, 85 if reported == 0 else 10)
    assert (saving.verdict, saving.scope) == ("saved", "servers")
    assert ("silent-nodes-off" in codes(saving)) == np.isnan(reported)


def test_the_hours_in_which_a_whole_zone_is_off_count_too():
    load = spread()
    load[:, :] *= (DAILY > -0.5)[:, None]
    load[(TIMES >= CHANGED_AT) & (DAILY <= -0.5)] = np.nan
    saving = verified(servers(load))
    assert_saves(saving, NODES * 92 * (DAILY <= -0.5).mean())
    assert "gaps" not in codes(saving)


def test_a_node_that_hands_its_work_over_every_night_is_off_then():
    load, nights = spread(), (TIMES >= CHANGED_AT) & (TIMES % 21_600 < 10_800)
    load += np.random.default_rng(2).normal(0, 0.015, (2 * HALF, 1))
    load[nights, 1:] += load[nights, :1] / (NODES - 1)
    load[nights, 0] = np.nan
    assert_saves(verified(silence(servers(load), nights, 0)), 46, 5)


def test_a_node_that_was_drained_before_it_fell_silent_is_off():
    load = spread()
    load[HALF - 1 :, 0] = 0.01
    assert_saves(verified(silence(servers(load), AFTER, 0)), 92, 10)


@pytest.mark.parametrize("reported", [np.nan, 0.0, 5.0, "frozen"])
def test_a_dead_meter_saves_nothing(reported):
    columns = servers(spread())
    watts = columns["power_watts"]
    watts[AFTER, :5] = watts[:HALF, :5].min(axis=0) if reported == "frozen" else reported
    saving = verified(columns)
    assert_saves(saving, 0, 10)
    assert "unmetered-nodes" in codes(saving)
    assert saving.metered_share == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("steps", [AFTER, np.s_[:HALF]], ids=["after", "before"])
def test_work_that_no_exporter_reported_was_still_done(steps):
    assert_saves(verified(silence(servers(spread()), steps, np.s_[:5], ["cpu_utilization"])), 0, 10)


@pytest.mark.parametrize("count", [1, 8])
def test_busy_nodes_that_drop_out_of_monitoring_save_nothing(count):
    saving = verified(silence(servers(spread()), AFTER, np.s_[:count]))
    assert_saves(saving, 0, 10)
    assert saving.saved_kwh_range[1] > 100 * count * KWH_PER_WATT
    assert "silent-nodes-running" in codes(saving)


@pytest.mark.parametrize(
    "absent", [np.s_[: HALF + 200], np.s_[: HALF - 400], np.s_[HALF - 400 :]], ids=str
)
def test_added_servers_are_no_loss_and_those_scrapped_earlier_no_saving(absent):
    saving = verified(silence(servers(spread()), absent, np.s_[:3]))
    assert_saves(saving, 0, 15)
    assert "fleet-changed" in codes(saving)


def test_a_gap_is_not_claimed_but_the_range_allows_for_it():
    kept = np.ones(2 * HALF, bool)
    kept[HALF + 288 : HALF + 288 + 252] = False
    saving = verified(servers(packed()), kept)
    assert saving.saved_kwh == pytest.approx(0.75 * 920 * KWH_PER_WATT, rel=0.02)
    assert saving.saved_kwh_range[1] >= 920 * KWH_PER_WATT
    assert "gaps" in codes(saving)


@pytest.mark.parametrize("fault", ["silent", "frozen", "kilowatts", "two zones"])
def test_without_a_sound_cooling_meter_the_servers_are_reported_alone(fault):
    columns = readings(spread())
    watts = columns["cooling_watts"]
    watts[AFTER] = {
        "silent": np.nan,
        "frozen": watts.min(),
        "kilowatts": watts[AFTER] / 1000,
        "two zones": watts[AFTER] * np.repeat([1, 0.5], 10),
    }[fault]
    saving = verified(columns)
    assert (saving.scope, saving.verdict, saving.saved_cooling_kwh) == ("servers", "unclear", None)
    assert "no-cooling-meter" in codes(saving)


def test_a_plant_that_was_already_drifting_is_no_saving():
    columns = readings(spread())
    columns["cooling_watts"] *= np.linspace(1.1, 0.9, 2 * HALF)[:, None]
    assert verified(columns).verdict == "unclear"


def test_a_weekly_pattern_is_no_saving_when_the_change_comes_before_a_weekend():
    columns = servers(spread())
    is_weekend = (TIMES / 86_400 + 3) % 7 >= 5
    columns["power_watts"][is_weekend] *= 0.95
    saving = verified(columns, (TIMES < CHANGED_AT) | is_weekend)
    assert abs(saving.saved_share) < 0.005
    assert saving.verdict == "unclear"


def test_less_work_for_the_gpus_is_no_saving():
    columns = servers(spread())
    gpu = np.roll(spread(), 37, axis=0) * 2
    gpu[AFTER] *= 0.8
    columns["power_watts"] += 1200 * gpu
    assert_saves(verified(columns | {"gpu_utilization": gpu}, gpus=4), 0, 40)


def test_conditions_that_the_baseline_never_met_are_named_and_widen_the_range():
    usual, cold = (verified(readings(spread(), warmer_kelvin=each)) for each in (0, -18))
    assert "outside-baseline" in codes(cold) - codes(usual)
    assert np.ptp(cold.saved_kwh_range) > 3 * np.ptp(usual.saved_kwh_range)
    assert cold.verdict == "unclear"


@pytest.mark.parametrize(("hours", "code"), [(48, "short-baseline"), (6, "too-little-data")])
def test_a_short_baseline_is_named(hours, code):
    saving = verified(servers(packed()), np.s_[HALF - 6 * hours :])
    assert code in codes(saving)
    assert (saving.saved_kwh is None) == (hours == 6)


def test_without_load_only_the_cooling_is_judged_and_warmer_servers_count_against_it():
    columns = readings(spread(0.7), cooling_factor=0.95)
    del columns["cpu_utilization"]
    saving = verified(columns)
    assert (saving.scope, saving.verdict, saving.saved_server_kwh) == ("cooling", "saved", None)
    inlets = np.outer(np.repeat([18.0, 24.0], HALF), np.ones(NODES))
    assert verified(columns | {"inlet_celsius": inlets}).verdict == "unclear"
    assert verified({"power_watts": columns["power_watts"]}).verdict == "too-little-data"


def test_readings_without_any_noise_or_variation_still_give_a_figure():
    watts = np.outer(np.repeat([200.0, 190.0], HALF), np.ones(NODES))
    assert_saves(verified({"power_watts": watts, "cpu_utilization": 0 * watts + 0.3}), 200, 0.1)
