from dataclasses import replace

import numpy as np
import pytest

from coldaisle_lab.halls import Shape, generate_hall, simulate_history
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.history import StaleSpan
from coldaisle_models.training.drift import WINDOW_SECONDS, check_fit
from coldaisle_models.training.online import (
    Kept,
    find_changes,
    find_reusable,
    with_changes,
    without_stale,
)
from coldaisle_models.training.zone import is_worse
from tests.models.training.changing_halls import HOUR, followed_by, in_rack, train, with_failed_tile

HALL = generate_hall(3, Shape(racks=(5,), slots=4))
BEFORE = simulate_history(HALL, 24, step_seconds=120)
CHANGED_AT = BEFORE.times[-1]
RACK = in_rack(HALL, "A02")
FAILED = with_failed_tile(HALL, "A02")
BROKEN = followed_by(BEFORE, FAILED, 4)


def checked(bundle, history):
    window = history.during(history.times > history.times[-1] - WINDOW_SECONDS)
    return check_fit(ZoneModel(bundle), window)


def with_column(history, field, change):
    return replace(history, columns={**history.columns, field: change(history.columns[field])})


def rise_error_kelvin(bundle, hall):
    load = np.random.default_rng(0).uniform(0.1, 0.9, (50, len(hall.nodes)))
    errors = ZoneModel(bundle).inlet.rise_kelvin(hall.power_watts(load)) - hall.rise_kelvin(load)
    return np.abs(errors[:, np.isin(hall.nodes, RACK)]).mean()


def relabelled(racks):
    def move(each):
        return each.model_copy(update={"row": "Z"}) if each.rack in racks else each

    return replace(HALL, locations=tuple(map(move, HALL.locations)))


@pytest.fixture(scope="module")
def original():
    return train(BEFORE)


@pytest.fixture(scope="module")
def adapted(original):
    stale = with_changes((), find_changes(Kept(original), BROKEN), BROKEN)
    return Kept(train(without_stale(BROKEN, stale), original), stale)


@pytest.mark.parametrize(
    "options", [{}, {"together": True}, {"supply_celsius": 22.5}], ids=["plain", "even", "warmer"]
)
def test_ordinary_days_show_no_drift(original, options):
    days, model = followed_by(BEFORE, HALL, 48, **options), ZoneModel(original)
    for end in range(len(BEFORE.times), len(days.times), 15):
        fit = check_fit(model, days.during(slice(end - 60, end)))
        assert (fit.drifted, len(fit.error_kelvin)) == ({}, 20)


def test_an_open_door_is_no_drift(original):
    assert not checked(original, followed_by(BEFORE, FAILED, 0.5)).drifted


def test_nothing_is_judged_while_the_load_is_unknown(original):
    blind = replace(BROKEN, columns={"inlet_celsius": BROKEN.columns["inlet_celsius"]})
    assert not checked(original, blind).error_kelvin


def test_a_zone_that_warms_as_a_whole_has_not_drifted(original):
    warmer = with_column(followed_by(BEFORE, HALL, 2), "inlet_celsius", lambda inlets: inlets + 4)
    assert not checked(original, warmer).drifted


@pytest.mark.parametrize(
    "hall",
    [with_failed_tile(HALL, "A02", 2, 1), with_failed_tile(HALL, "A02", 0, 4), FAILED],
    ids=["shifted", "heated more", "both"],
)
def test_a_failed_tile_is_noticed_within_the_hour_and_dated(original, hall):
    assert list(checked(original, followed_by(BEFORE, hall, 1)).drifted) == RACK
    changes = find_changes(Kept(original), followed_by(BEFORE, hall, 5))
    assert list(changes) == RACK
    assert all(-0.25 * HOUR < at - CHANGED_AT < HOUR for at in changes.values())


@pytest.mark.parametrize(("kelvin", "drifted"), [(1.6, []), (4, ["a01-01"])])
def test_one_inlet_of_a_tall_rack_must_be_far_off(kelvin, drifted):
    hall = generate_hall(3, Shape(racks=(1,), slots=8, recirculation_kelvin=2))
    history = simulate_history(hall, 12, step_seconds=120)
    warmer = replace(hall, offset_kelvin=hall.offset_kelvin + kelvin * np.eye(8)[0])
    assert list(checked(train(history), followed_by(history, warmer, 1)).drifted) == drifted


def test_racks_that_swap_places_unannounced_are_noticed():
    hall = with_failed_tile(HALL, "A02")
    order = np.r_[0:4, 12:16, 8:12, 4:8, 16:20]
    swapped = replace(
        hall, offset_kelvin=hall.offset_kelvin[order], heat=hall.heat[np.ix_(order, order)]
    )
    history = simulate_history(hall, 12, step_seconds=120)
    drifted = checked(train(history), followed_by(history, swapped, 1)).drifted
    assert list(drifted) == [*RACK, *in_rack(HALL, "A04")]


@pytest.mark.parametrize(("racks", "moved"), [(["A02"], RACK), (["A01", "A02", "A03"], [])])
def test_an_announced_move_is_a_change_unless_most_of_the_zone_is_renamed(original, racks, moved):
    history = followed_by(BEFORE, relabelled(racks), 0.1)
    assert find_changes(Kept(original), history) == dict.fromkeys(moved, history.times[-1])


def test_nodes_that_come_or_go_change_no_others(original):
    history = followed_by(BEFORE, HALL, 2)
    newcomer = HALL.locations[0].model_copy(update={"node": "a"})
    assert not find_changes(Kept(original), history.of([newcomer, *HALL.locations[1:]]))


def test_retraining_learns_the_changed_inlets_from_the_time_since(original, adapted):
    assert rise_error_kelvin(adapted.bundle, FAILED) < 0.3
    assert rise_error_kelvin(train(BROKEN), FAILED) > 1.5
    assert not is_worse(adapted.bundle, original, BROKEN, has_changed=True)
    assert not checked(adapted.bundle, followed_by(BROKEN, FAILED, 2)).drifted


def test_training_goes_on_from_the_current_model(original):
    brief = simulate_history(HALL, 2, seed=9, step_seconds=120)
    assert rise_error_kelvin(train(brief, original), HALL) < 0.3
    assert train(brief, original).graphs["inlet"] != train(brief).graphs["inlet"]


def test_the_earlier_model_returns_once_the_tile_is_repaired(original, adapted):
    history = followed_by(BROKEN, HALL, 1)
    earlier = {"first": Kept(original)}
    version, stale = find_reusable(adapted.bundle, earlier, find_changes(adapted, history), history)
    assert version == "first"

    inlets = without_stale(history, stale).columns["inlet_celsius"]
    left_out = np.isnan(inlets[:, HALL.nodes.index(RACK[0])])
    assert not left_out[: len(BEFORE.times)].any()
    assert left_out[len(BEFORE.times) : len(BROKEN.times) - 5].all()
    assert not left_out[-15:].any()


@pytest.mark.parametrize(
    "hall",
    [FAILED, with_failed_tile(FAILED, "A02"), with_failed_tile(HALL, "A04"), relabelled(["A05"])],
    ids=["still broken", "worse", "another tile failed", "repaired, but a rack moved"],
)
def test_an_earlier_model_that_does_not_fit_stays_away(original, adapted, hall):
    history = followed_by(BROKEN, hall, 1)
    changes = find_changes(adapted, history)
    assert find_reusable(adapted.bundle, {"first": Kept(original)}, changes, history) is None


def test_stale_spans_give_way_to_later_changes_and_expire():
    start = BEFORE.times[0]
    stale = [StaleSpan(inlets=("a", "b"), until=start), StaleSpan(inlets=("c",), until=start - 1)]
    assert with_changes(stale, {"b": start + 9}, BEFORE) == (
        StaleSpan(inlets=("a",), until=start),
        StaleSpan(inlets=("b",), until=start + 9),
    )
