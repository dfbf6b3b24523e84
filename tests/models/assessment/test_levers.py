"""The levers, on halls whose savings can be worked out by hand."""

import numpy as np
import pytest

from coldaisle_lab.halls.files import as_rows
from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.zone import assess_zone
from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location
from coldaisle_models.policy.zone import ZonePolicy

NODES = 20
LOCATIONS = tuple(Location(node=f"n{number:02}", cpus=32) for number in range(NODES))
TIMES = 900.0 * np.arange(104)
USE = np.random.default_rng(0).uniform(0.05, 0.35, (len(TIMES), NODES))
SECOND_HALF = np.arange(NODES) >= NODES // 2
HALF_A_WATT_FOR_EACH = Assumptions(cop_curve=(0, 0, 2))


def assessed(assumptions=HALF_A_WATT_FOR_EACH, use=USE, steps=slice(None), cpus=32, **columns):
    """Its nodes draw 100 W idle and 300 W when full, and a fifth of their CPUs are busy."""
    columns = {"cpu_utilization": use, "power_watts": 100 + 200 * use} | columns
    arrays = {f: np.broadcast_to(v, USE.shape) for f, v in columns.items() if v is not None}
    locations = tuple(each.model_copy(update={"cpus": cpus}) for each in LOCATIONS)
    history = History(locations, TIMES, 900, arrays).during(steps)
    return assess_zone(as_rows(history), locations, ZonePolicy(), assumptions)


def levers(**given):
    return {each.name: each for each in assessed(**given).levers}


def is_saved_by(kwh, nodes):
    """Each gives up its 100 W of idling for 9 W of standby, and the boots take some back."""
    return 0.75 < kwh / (nodes * 91 * 1.5 * 8.76) < 1.001


def test_requests_decide_how_many_nodes_rest_and_lower_ones_add_more():
    zone = assessed(cpu_requested=0.5)
    off, lower, efficient = zone.levers
    assert (off.name, lower.on_top_of, off.basis) == ("power-off", "power-off", "stated")
    # Requests of 10 nodes fill 11.1 to the ceiling, and those of 5.2 fill 5.8. A reserve stays.
    assert 6 < off.resting_nodes < 8.9
    assert 11 < off.resting_nodes + lower.resting_nodes < 14.2
    assert is_saved_by(off.saved_kwh, off.resting_nodes)
    assert is_saved_by(lower.saved_kwh, lower.resting_nodes)
    assert 0 < off.saved_kwh_range[0] < off.saved_kwh < off.saved_kwh_range[1]
    assert zone.yearly_energy.with_power_off.saved_kwh == off.saved_kwh
    assert efficient.saved_kwh == 0


def test_without_requests_the_saving_may_be_nothing_and_has_no_figure():
    zone = assessed()
    off = zone.levers[0]
    assert (zone.load_source, off.basis, off.saved_kwh) == ("use", "typical", None)
    assert off.saved_kwh_range[0] == 0
    assert is_saved_by(zone.yearly_energy.with_power_off.saved_kwh, off.resting_nodes)
    assert "lower-requests" not in [each.name for each in zone.levers]


@pytest.mark.parametrize("full", ["cpu_requested", "memory_requested", "memory_utilization"])
def test_whatever_fills_the_nodes_keeps_them_on(full):
    off = levers(**{"cpu_requested": 0.25, full: 0.97})["power-off"]
    assert (off.resting_nodes, off.saved_kwh_range) == (0, (0, 0))


@pytest.mark.parametrize("off_watts", [0, 9])
def test_nodes_that_are_off_already_are_not_saved_again(off_watts):
    is_off = SECOND_HALF & (TIMES[:, None] > TIMES[7])
    use = np.where(is_off, 0, 2.0 * USE)
    watts = np.where(is_off, off_watts, 100 + 200 * use)
    off = levers(use=use, power_watts=watts, cpu_requested=1.3 * use)["power-off"]
    assert 1 < off.resting_nodes < 4.5
    assert is_saved_by(off.saved_kwh, off.resting_nodes)


@pytest.mark.parametrize(("others_use", "is_off"), [(2, True), (1, False)])
def test_nodes_that_fall_silent_are_off_if_the_others_took_their_work(others_use, is_off):
    later = TIMES[:, None] > TIMES[7]
    use = np.where(later & SECOND_HALF, np.nan, USE * np.where(later, others_use, 1))
    zone = assessed(use=use, cpu_requested=1.3 * use)
    truth_watts = np.nansum(100 + 200 * use, axis=1).mean() if is_off else NODES * 140
    assert zone.yearly_energy.servers.watts == pytest.approx(truth_watts, rel=0.02)
    assert (zone.levers[0].resting_nodes < 4.5) == is_off


@pytest.mark.parametrize("supply", [12, 22, None])
def test_metered_cooling_is_todays_whatever_the_supply_air(supply):
    watts = 500 + (100 + 200 * USE).sum(axis=1, keepdims=True) / 2
    stated = Assumptions(plant="Economiser", supply_celsius=supply)
    today = assessed(stated, cooling_watts=watts, inlet_celsius=23).yearly_energy.today
    assert today.cooling_kwh == pytest.approx(8.76 * watts.mean(), rel=0.01)


def test_inlets_that_never_move_show_no_gain():
    assert assessed(inlet_celsius=23).placement_verdict == "nothing-to-gain"


def test_a_given_supply_holds_though_the_inlets_sensors_read_colder():
    assert assessed(Assumptions(supply_celsius=18), inlet_celsius=13).supply_celsius == 18


def test_work_beside_gpus_is_not_promised_to_move_to_efficient_nodes():
    gpus = np.where(SECOND_HALF, 0.5, np.nan)
    watts = 100 + np.where(SECOND_HALF, 600, 200) * USE
    found = levers(power_watts=watts, gpu_utilization=gpus, cpu_requested=0.3)["efficient-nodes"]
    assert (found.basis, found.saved_kwh_range[0]) == ("typical", 0)


def test_without_cpu_use_standby_does_not_pass_for_idling():
    is_off = SECOND_HALF & (TIMES[:, None] > TIMES[60])
    watts = np.where(is_off, 9, 100 + 200 * 3 * (USE - 0.05))
    zone = assessed(cpu_utilization=None, power_watts=watts)
    (off,) = zone.levers
    assert (zone.load_source, off.basis) == ("power", "typical")
    assert is_saved_by(zone.yearly_energy.with_power_off.saved_kwh, off.resting_nodes)


def test_nodes_with_gpus_stay_on():
    gpus = np.where(SECOND_HALF, 0.5, np.nan)
    assert 4 < levers(gpu_utilization=gpus)["power-off"].resting_nodes < 8
    assert "power-off" not in levers(gpu_utilization=0.5)


@pytest.mark.parametrize(
    ("given", "basis"),
    [
        ({"cooling_watts": 500 + (100 + 200 * USE).sum(axis=1, keepdims=True) / 2}, "measured"),
        ({"assumptions": Assumptions()}, "typical"),
        ({"power_watts": None}, "typical"),
        ({"steps": slice(40)}, "typical"),
    ],
)
def test_a_basis_is_that_of_the_weakest_input(given, basis):
    off = levers(cpu_requested=0.5, **given)["power-off"]
    assert (off.basis, off.saved_kwh is None) == (basis, basis == "typical")


@pytest.mark.parametrize(
    ("old_share", "requested", "moved_nodes"),
    [
        pytest.param(1.0, 1.0, 2.0, id="all the old nodes' work fits on the new"),
        pytest.param(0.25, 1.0, 0.5, id="most of it is there already"),
        pytest.param(1.0, 3.0, 1.0, id="requests fill the new nodes first"),
    ],
)
def test_efficient_nodes_save_on_the_work_that_can_still_move(old_share, requested, moved_nodes):
    use = USE * np.where(SECOND_HALF, old_share, 2 - old_share)
    watts = 100 + np.where(SECOND_HALF, 400, 200) * use
    found = levers(use=use, power_watts=watts, cpu_requested=(requested * use).clip(0, 1))
    low, high = found["efficient-nodes"].saved_kwh_range
    assert 0 < low < moved_nodes * 200 * 1.5 * 8.76 < high


@pytest.mark.parametrize(("span_watts", "basis"), [(200, "stated"), (600, "typical")])
def test_without_sizes_nodes_that_draw_more_may_just_be_larger(span_watts, basis):
    watts = 100 + np.where(SECOND_HALF, span_watts, 200) * USE
    found = levers(cpus=None, power_watts=watts, cpu_requested=0.3)
    assert {each.basis for each in found.values()} == {basis}
    assert found["efficient-nodes"].saved_kwh_range[0] <= 0


def air(hottest, plant, **more):
    inlets = np.full(NODES, 20.0)
    inlets[: len(hottest)] = hottest
    given = {"use": np.nan * USE, "power_watts": 300, "inlet_celsius": inlets, "supply_celsius": 18}
    return levers(assumptions=Assumptions(plant=plant), **given | more)


def test_mending_a_hot_spot_counts_only_what_it_adds_to_the_supply_air():
    spotted, mended = air([23], "Economiser"), air([], "Economiser")
    mend = spotted["mend-inlets"]
    assert (mend.inlets, mend.headroom_kelvin, mend.on_top_of) == (("n00",), 3, "supply-air")
    assert mend.supply_celsius == mended["supply-air"].supply_celsius
    both = mend.saved_kwh + spotted["supply-air"].saved_kwh
    assert both == pytest.approx(mended["supply-air"].saved_kwh, rel=0.05)
    assert "mend-inlets" not in mended


@pytest.mark.parametrize("hottest", [[21], [23] * 5])
def test_a_degree_of_rounding_and_a_warm_quarter_are_no_hot_spots(hottest):
    assert "mend-inlets" not in air(hottest, "Economiser")


def test_with_fixed_water_neither_warmer_air_nor_mending_is_promised_to_pay():
    found = air([23], "FixedWater")
    assert found["supply-air"].supply_celsius <= 18
    assert found["mend-inlets"].saved_kwh_range == (0, 0)


def test_air_that_is_too_warm_is_a_loss_and_ranks_last():
    found = air([27], "Paper")
    assert list(found) == ["mend-inlets", "supply-air"]
    assert found["supply-air"].saved_kwh_range[1] < 0


@pytest.mark.parametrize("plant", [None, "Chiller", "Economiser"])
def test_without_a_meter_any_kind_of_plant_may_gain_nothing(plant):
    given = {"use": np.nan * USE, "power_watts": 300, "inlet_celsius": 20, "supply_celsius": 18}
    found, flat = (
        assessed(Assumptions(plant=each), **given).yearly_energy.with_headroom.saved_share_range
        for each in (plant, "FixedWater")
    )
    assert found[0] <= flat[0] < -0.015
    assert found[1] > flat[1]


def test_less_than_a_day_prices_no_air():
    assert air([23], "Economiser", steps=slice(40)) == {}


@pytest.mark.parametrize(
    ("processors", "celsius"),
    [
        ({"cpu_celsius": 88}, 20),
        ({"cpu_celsius": 60, "gpu_celsius": np.where(SECOND_HALF, 85, np.nan)}, 18),
        ({"cpu_celsius": np.where(TIMES[9] == TIMES, 99, 60)[:, None]}, 23),
    ],
    ids=["some room", "none", "a glitch"],
)
def test_no_lever_takes_a_processor_near_throttling(processors, celsius):
    assert air([], "Paper", **processors)["supply-air"].supply_celsius == celsius
    assert air([23], "Paper", **processors)["mend-inlets"].supply_celsius == celsius
