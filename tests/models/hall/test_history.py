import numpy as np
import pytest

from coldaisle_models.files.telemetry.file import read_telemetry
from coldaisle_models.files.telemetry.grid import to_history
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.errors import InputError


def history_of(tmp_path, text):
    (path := tmp_path / "telemetry.csv").write_text(text)
    return to_history(read_telemetry(path).frame, [Location(node=name) for name in "abc"])


def test_a_zones_series_is_what_its_nodes_repeat_and_not_their_sum(tmp_path):
    history = history_of(
        tmp_path,
        "time,node,cpu_utilization,cooling_watts,outdoor_celsius\n"
        "1700000000,a,0,90000,-3\n1700000000,b,0,90000,-3\n1700000000,c,0,5000,-3\n"
        "1700000060,a,0,,\n1700000060,b,0,80000,\n1700000060,c,0,,\n"
        "1700000120,a,0,0,-128\n",
    )
    np.testing.assert_equal(history.zone_series("cooling_watts"), [90_000, 80_000, np.nan])
    np.testing.assert_equal(history.zone_series("outdoor_celsius"), [-3, np.nan, np.nan])
    assert np.isnan(history.zone_series("supply_celsius")).all()


def test_margins_failed_sensors_and_fans_in_percent_are_unknown(tmp_path):
    history = history_of(
        tmp_path,
        "time,node,cpu_celsius,fan_rpm\n"
        "1700000000,a,-47,38\n1700000000,b,127,65535\n1700000000,c,71,9400\n",
    )
    np.testing.assert_equal(history.column("cpu_celsius"), [[np.nan, np.nan, 71]])
    np.testing.assert_equal(history.column("fan_rpm"), [[np.nan, np.nan, 9400]])
    assert "gpu_celsius" not in history.columns


def test_weather_in_fahrenheit_is_refused(tmp_path):
    with pytest.raises(InputError, match="looks like Fahrenheit"):
        history_of(tmp_path, "time,node,outdoor_celsius\n1700000000,a,51\n1700000060,a,68\n")


def test_cooling_in_kilowatts_is_refused(tmp_path):
    rows = "".join(f"1700000000,{node},9000,8.5\n" for node in "abc")
    with pytest.raises(InputError, match="looks like kilowatts"):
        history_of(tmp_path, "time,node,power_watts,cooling_watts\n" + rows)
