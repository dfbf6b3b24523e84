import time

import pytest

from coldaisle_models.support.schema import moment
from coldaisle_operator.savings.job import Account, Job
from coldaisle_operator.savings.run import count
from coldaisle_operator.sources.matching.names import Machine
from coldaisle_operator.sources.queries.source import Source
from coldaisle_operator.telemetry.history_store import HistoryStore
from coldaisle_operator.telemetry.settings import TelemetrySettings
from tests.operator.savings.support import HOUR, PLACES, SAVED_KWH_PER_HOUR, record
from tests.operator.sources.support import prometheus_with, sample

CHANGED_AT = 1_700_000_400


def counted(folder, hour, account=None, stopped="d", changed_at=CHANGED_AT, **settings):
    job = Job(
        TelemetrySettings(history_dir=folder, **settings),
        PLACES,
        (),
        dict.fromkeys(stopped, CHANGED_AT),
        moment(changed_at),
        moment(CHANGED_AT + hour * HOUR),
        account and Account.model_validate_json(account.model_dump_json()),
    )
    return count(job)


def after_days(folder, days, standby_watts=None, **options):
    """Counted every day from two days before the change, while the store forgets."""
    account = None
    for day in range(-1, days + 1):
        record(folder, CHANGED_AT, 24 * (day - 1), 24 * day, standby_watts)
        account = counted(folder, 24 * day, account, **options)
    return account


@pytest.mark.parametrize("how", [{"stopped": "d"}, {"stopped": "", "standby_watts": 8}])
def test_the_baseline_outlives_the_history(tmp_path, how):
    status = after_days(tmp_path, 6, **how).status
    assert status.saved_kwh == pytest.approx(6 * 24 * SAVED_KWH_PER_HOUR, rel=0.02)
    assert (status.verdict, status.scope) == ("saved", "servers")


def test_a_node_that_stays_silent_saves_only_if_it_is_known_to_be_off(tmp_path):
    status = after_days(tmp_path, 6, stopped="").status
    # Only on its first day do the readings show that the others took over its work.
    assert status.saved_kwh == pytest.approx(24 * SAVED_KWH_PER_HOUR, abs=0.5)
    assert status.high_kwh > 6 * 24 * SAVED_KWH_PER_HOUR


def test_a_corrected_time_of_change_keeps_the_hours_whose_readings_are_gone(tmp_path):
    account = after_days(tmp_path, 4)
    status = counted(tmp_path, 96, account, changed_at=CHANGED_AT - 2 * HOUR).status
    assert status.saved_kwh == pytest.approx(account.status.saved_kwh, rel=0.02)
    assert status.baseline_kwh > account.status.baseline_kwh


def test_before_the_change_there_is_no_figure(tmp_path):
    status = after_days(tmp_path, -1).status
    assert (status.saved_kwh, status.caveats) == (
        None,
        ("There are no readings after the change.",),
    )


def test_no_hour_is_passed_over_while_prometheus_is_down(tmp_path, unused_tcp_port):
    record(tmp_path, CHANGED_AT, -24, 1)
    result = counted(tmp_path, 1, source=Source(f"http://127.0.0.1:{unused_tcp_port}"))
    assert f"127.0.0.1:{unused_tcp_port}" in result


def test_a_cooling_meter_that_stays_silent_for_many_counts_saves_nothing(tmp_path, programs):
    changed_at = time.time() // HOUR * HOUR - 25 * HOUR
    page = ""
    for step in range(-12 * 24, 12 * 24):
        at, load = changed_at + 300 * step, 0.3 + 0.01 * (step % 23)
        page += sample("watts", 100 + 300 * load, at, node="a") + sample("cpu", load, at, node="a")
        for unit in ("chiller", "pumps") if step < 0 else ("chiller",):
            page += sample("plant", 20 + 50 * load, at, unit=unit)
    queries = {"power_watts": "watts", "cpu_utilization": "cpu", "cooling_watts": "plant"}
    HistoryStore(tmp_path, HOUR).prepare()
    account = None
    with prometheus_with(programs, [page]) as url:
        settings = TelemetrySettings(history_dir=tmp_path, source=Source(url, queries=queries))
        for hour in (8, 24):
            times = moment(changed_at), moment(changed_at + hour * HOUR)
            account = count(Job(settings, PLACES[:1], (Machine("a", "hall"),), {}, *times, account))

    assert (account.cooling_meters, account.status.scope) == (2, "servers")
    assert account.status.verdict == "unclear"
