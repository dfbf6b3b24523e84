"""`assess --prometheus` on servers that are switched off for a while."""

import json
from datetime import UTC, datetime

import pytest

from coldaisle.commands.assess import assess
from tests.operator.sources.support import prometheus_with, sample


def test_a_server_that_is_off_draws_nothing_and_one_in_fahrenheit_is_named(programs, capsys):
    end = datetime.now(UTC).timestamp() // 120 * 120 - 3600
    times = [end - 120 * step for step in range(39, -1, -1)]
    page = "".join(
        sample("ipmi_dcmi_power_consumption_watts", watts, at, instance=node)
        + sample("ipmi_temperature_celsius", inlet, at, instance=node, name="Inlet Temp")
        for step, at in enumerate(times)
        for node, watts, inlet in (("a", 200, 21), ("b", 300 * (step < 20), 20), ("c", 100, 70))
    )
    since, until = (f"{datetime.fromtimestamp(at, UTC)}" for at in (times[0] - 60, end))
    with prometheus_with(programs, [page]) as url:
        assess(prometheus=url, since=since, until=until, as_json=True)

    found = json.loads(capsys.readouterr().out)
    (zone,) = found["zones"]
    assert zone["yearly_energy"]["servers"]["metered_watts"] == pytest.approx(450, abs=5)
    assert (zone["supply_headroom_kelvin"], found["fahrenheit_nodes"]) == (4, ["c"])
