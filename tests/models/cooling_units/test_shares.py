"""Each unit's share of each inlet's air: reading the units, learning it, and what a loss does."""

from dataclasses import replace

import numpy as np
import pytest

from coldaisle.views.unit_losses import loss_in_words
from coldaisle_lab.halls.files import as_rows
from coldaisle_models.assessment.assumptions import Assumptions
from coldaisle_models.assessment.unit_loss import unit_losses
from coldaisle_models.assessment.zone import assess_zone
from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.files.telemetry.file import read_telemetry
from coldaisle_models.files.telemetry.grid import to_history
from coldaisle_models.hall.readings import Reading
from coldaisle_models.physics.mixing import Mixing
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.errors import InputError
from coldaisle_models.training.drift import check_fit
from coldaisle_models.training.mixing import fit_mixing
from coldaisle_models.training.zone import train_zone
from coldaisle_operator.telemetry.history_store import HistoryStore
from coldaisle_operator.telemetry.settings import TelemetrySettings
from coldaisle_operator.telemetry.zone_history import load_history
from tests.builders import locations
from tests.mixed_rooms import ROOM, mixed_history


def fitted(history, earlier=None):
    return fit_mixing(history, history.columns["power_watts"], earlier)


@pytest.fixture(scope="module")
def trained():
    bundle = train_zone(mixed_history(1, 2, 3), "physical", "linear")
    return Bundle.from_archive(bundle.to_archive())


def test_the_bundle_keeps_the_shares_with_errors_that_cover_the_truth(trained):
    mixing = Mixing.of(trained.manifest, ROOM.hall.locations)
    errors = np.array([mixing.error(each) for each in np.eye(3)]).T

    assert np.abs(mixing.shares - ROOM.shares).max() < 0.1
    assert (np.abs(mixing.shares - ROOM.shares) < 2 * errors).mean() > 0.85
    assert errors.max() < 0.06


def test_units_that_differ_are_no_drift_of_the_hall(trained):
    fit = check_fit(ZoneModel(trained), mixed_history(4, 5, 6))

    assert not fit.drifted
    assert max(fit.error_kelvin.values()) < 0.25


def test_noisy_sensors_of_units_that_move_together_teach_nothing():
    assert fitted(mixed_history(1, 1, 1)) is None


def test_two_units_that_move_together_are_told_from_the_third_but_not_from_each_other():
    mixing = fitted(mixed_history(1, 2, 2))

    assert mixing.groups.tolist() == [0, 1, 1]
    assert mixing.shares[:, 0] == pytest.approx(ROOM.shares[:, 0], abs=0.1)
    assert mixing.served_by(["b"]) is None


@pytest.mark.parametrize(("days", "is_kept"), [(30, True), (200, False)])
def test_shares_outlast_the_history_that_showed_them_but_not_for_ever(trained, days, is_kept):
    steady = mixed_history(1, 1, 1)
    later = replace(steady, times=steady.times + days * 86_400)

    assert (fitted(later, trained.manifest) is not None) == is_kept


def test_a_node_that_has_moved_has_even_shares_of_which_nothing_is_known(trained):
    first, *rest = ROOM.hall.locations
    mixing = Mixing.of(trained.manifest, [first.model_copy(update={"rack": "other"}), *rest])

    assert mixing.shares[0] == pytest.approx(1 / 3)
    assert mixing.error(np.eye(3)[0])[0] > 0.25


def test_assess_says_what_losing_each_unit_would_do():
    history = mixed_history(1, 2, 3)
    zone = assess_zone(as_rows(history), history.locations, ZonePolicy(), Assumptions())
    highest = {inlet.node: inlet.today_celsius for inlet in zone.detail.inlets}
    truth = np.array([*map(highest.get, ROOM.hall.nodes)])[:, None] + 10 * ROOM.shares

    assert [each.hottest_celsius for each in zone.unit_losses] == pytest.approx(truth.max(0), abs=1)
    assert "A01" in zone.unit_losses[0].racks
    assert "A01" not in zone.unit_losses[2].racks
    assert "It serves" in loss_in_words(zone.unit_losses[0])


def test_a_loss_is_unknown_for_units_that_cannot_be_told_apart():
    losses = unit_losses(mixed_history(1, 2, 2), dict.fromkeys(ROOM.hall.nodes, 22.0), 27)

    assert [each.hottest_celsius is None for each in losses] == [False, True, True]
    assert "unknown" in loss_in_words(losses[1])


def read(tmp_path, headings, *cells):
    rows = (f"{1_700_000_000 + 60 * step},a,20,{each}" for step, each in enumerate(cells))
    (path := tmp_path / "telemetry.csv").write_text(
        "\n".join([f"time,node,inlet_celsius,{headings}", *rows, ""])
    )
    return to_history(read_telemetry(path).frame, locations("a"))


def test_a_file_has_a_column_for_each_unit_and_their_mean_is_the_zones(tmp_path):
    headings = "supply_celsius:crah-1,Supply Celsius: CRAH-2 (°C)"
    history = read(tmp_path, headings, "16,18", "17,-128", "64.4 °F,20")

    assert history.unit_supply_celsius["crah-1"].tolist() == [16, 17, 18]
    assert history.unit_supply_celsius["crah-2"] == pytest.approx([18, np.nan, 20], nan_ok=True)
    assert history.zone_series("supply_celsius").tolist() == [17, 17, 19]


def test_a_files_own_supply_air_wins_over_the_mean_of_its_units(tmp_path):
    history = read(tmp_path, "supply_celsius,supply_celsius:a,supply_celsius:b", "15,16,18")

    assert history.zone_series("supply_celsius").tolist() == [15]


def test_a_units_column_in_fahrenheit_is_refused(tmp_path):
    with pytest.raises(InputError, match="looks like Fahrenheit"):
        read(tmp_path, "supply_celsius:a,supply_celsius:b", "16,64", "16,65")


def test_the_operators_store_keeps_each_units_air_beside_the_readings(tmp_path):
    settings, now = TelemetrySettings(history_dir=tmp_path), 1_700_000_040.0
    store = HistoryStore(tmp_path, settings.history_seconds)
    store.prepare()
    store.add([("a", Reading(now + 300 * step, 20.0)) for step in range(4)], now + 900)
    store.add_units({"default": {"east": 16.0, "west": 18.0}, "other": {"north": 9.0}}, now)
    store.add_units({"default": {"east": 17.0}}, now + 590)

    units = load_history(settings, locations("a"), (), now + 900).unit_supply_celsius

    assert {unit: np.nan_to_num(each).tolist() for unit, each in units.items()} == {
        "east": [16, 16, 17, 0],
        "west": [18, 18, 0, 0],
    }
