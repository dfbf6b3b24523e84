import json
import time

import pytest

from coldaisle.commands.verify import verify
from coldaisle.views.verification import amount
from coldaisle_lab.changes import drawn_hall, simulate_change
from coldaisle_lab.halls import Shape, write_telemetry
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.schema import moment
from tests.operator.sources.support import prometheus_with, sample

HALL = drawn_hall(1, Shape(racks=(2,), slots=4))
TRIAL = simulate_change(HALL, "switch-off", 1, days=7)
CHANGED_AT = moment(TRIAL.changed_at).isoformat()


@pytest.fixture(scope="module")
def telemetry(tmp_path_factory):
    write_telemetry(TRIAL.history, path := tmp_path_factory.mktemp("verify") / "telemetry.csv")
    return path


def test_json_has_the_saving_in_energy_and_money_with_a_range_that_holds_it(telemetry, capsys):
    verify(CHANGED_AT, telemetry, as_json=True, price=0.2, currency="EUR")
    found = json.loads(capsys.readouterr().out)
    (zone,) = found["zones"]
    low, high = zone["saved_kwh_range"]
    assert 0 < low < TRIAL.saved_kwh < high
    assert zone["saved_cost"] == pytest.approx(0.2 * zone["saved_kwh"], abs=0.01)
    assert (found["format_version"], found["currency"], zone["verdict"]) == (1, "EUR", "saved")


def test_every_way_to_write_the_time_gives_the_same_words(telemetry, capsys):
    local = moment(TRIAL.changed_at + 9 * 3600).strftime("%Y-%m-%d %H:%M")
    said = set()
    for text, timezone in ((CHANGED_AT, None), (f"{TRIAL.changed_at:.0f}", None), (local, "Japan")):
        verify(text, telemetry, timezone=timezone)
        said.add(capsys.readouterr().out)
    (words,) = said
    assert "kWh saved since the change" in words
    assert "at an assumed 0.15 per kWh" in words


@pytest.mark.parametrize("text", ["2001-01-01", "2100-01-01", "999999w", "Tuesday"])
def test_a_time_outside_the_readings_is_refused_and_leaves_no_page(telemetry, tmp_path, text):
    with pytest.raises(InputError, match="--changed-at"):
        verify(text, telemetry, html=tmp_path / "page.html")
    assert not list(tmp_path.iterdir())


def test_the_page_has_each_zone_and_keeps_names_as_text(telemetry, tmp_path, capsys):
    topology = tmp_path / "topology.csv"
    topology.write_text(
        "node,zone,rack\n" + "".join(f"{n},hall,1\n" for n in HALL.nodes) + "x,empty,2\n"
    )
    verify(CHANGED_AT, telemetry, topology, True, tmp_path / "page.html", price=1, currency="<b>")
    empty, hall = json.loads(capsys.readouterr().out)["zones"]
    page = (tmp_path / "page.html").read_text()
    assert (empty["verdict"], empty["saved_kwh"]) == ("too-little-data", None)
    assert "Nothing can be said yet." in page
    assert f"{amount(hall['saved_kwh'])} kWh saved" in page
    assert "&lt;b&gt;" in page


def test_prometheus_shows_what_a_server_that_went_to_zero_watts_saved(programs, capsys):
    end = time.time() // 600 * 600 - 1200
    times = [end - 600 * step for step in range(215, -1, -1)]
    page = ""
    for step, at in enumerate(times):
        work = 0.4 + 0.02 * (step % 7)
        loads = {"a": work / 2, "b": work / 2} if step < 144 else {"a": work, "b": None}
        for node, load in loads.items():
            watts = 100 + 300 * load if load else 0
            page += sample("ipmi_dcmi_power_consumption_watts", watts, at, instance=node)
            page += sample("busy", load, at, instance=node) if load else ""
    with prometheus_with(programs, [page]) as url:
        options = {"query": ["cpu_utilization=busy"], "step_seconds": 600, "until": f"{end:.0f}"}
        verify(f"{times[144]:.0f}", prometheus=url, as_json=True, **options)

    (zone,) = json.loads(capsys.readouterr().out)["zones"]
    assert zone["saved_kwh"] == pytest.approx(12 * 0.1, rel=0.02)
    assert (zone["scope"], zone["verdict"], zone["before"]["hours"]) == ("servers", "saved", 24)
