"""A host's, a writer's or a kubelet's clock is wrong."""

import time

import pytest

from coldaisle_cluster.api.clock import Clock
from tests.e2e.operator_support import conditions, metric
from tests.faults.site import FAVOURED

DAY = 24 * 3600

SHIFTED_TIME = """
import pathlib, sys, time

name = next((each for each in ("extender", "operator") if each in sys.argv + sys.orig_argv), None)
if name:
    real, file = time.time, pathlib.Path(__file__).with_name(name)
    time.time = lambda: real() + float(file.readlink().name)
"""


@pytest.fixture
def set_skew(tmp_path, monkeypatch):
    """Shifts `time.time` in our programs, also while they run."""
    (tmp_path / "sitecustomize.py").write_text(SHIFTED_TIME)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def set_skew(**seconds):
        for name, skew in seconds.items():
            (tmp_path / "next").symlink_to(str(skew))
            (tmp_path / "next").replace(tmp_path / name)

    return set_skew


async def test_no_wrong_clock_costs_history_readings_or_the_ledger(site, set_skew):
    lab = site.lab

    async def is_skewed(component, name, seconds):
        assert await metric(component, name) == pytest.approx(seconds, abs=3)

    set_skew(extender=-DAY, operator=10 * DAY)
    await site.start()

    # By the kubelet's clock this pod has long been running, so an idle reading would belie it.
    lab.kubelets.backdate_seconds = DAY
    assert await site.place(1) == FAVOURED
    await lab.wait_for(lambda: lab.kubelets.busy_cores()[FAVOURED] > 1, "the pod to run")

    await site.read(time.time() + 10 * DAY, c=40)
    await site.read(time.time() - DAY, d=40)
    await site.shows(site.extender, "extender_nodes_without_reading", 2, zone="default")
    zone = await site.zone_where(lambda status: status.reporting_inlets == 2)
    assert conditions(zone)["OverRedline"].status == "False"
    assert await metric(site.extender, "coldaisle_extender_ledger_entries") == 2
    await site.read(c=20, d=20)

    async with site.burst():
        for extender, operator in ((-DAY, 10 * DAY), (DAY, -DAY), (0, 30 * DAY)):
            set_skew(extender=extender, operator=operator)
            await is_skewed(site.extender, "coldaisle_extender_clock_skew_seconds", extender)
            await is_skewed(site.operator, "coldaisle_clock_skew_seconds", operator)
            rows = len(site.history())
            await site.read(a=20)
            await lab.wait_for(lambda: len(site.history()) > rows, "the reading")  # noqa: B023
            await site.is_well()
            await site.shows(site.extender, "extender_nodes_without_reading", 0, zone="default")
            await site.zone_where(lambda status: status.reporting_inlets == 4)


@pytest.mark.parametrize(
    ("behind_seconds", "round_trip_seconds", "skew_seconds"),
    [
        pytest.param(0.9, 0.01, 0, id="the fraction that a Date header drops"),
        pytest.param(20, 30, 0, id="a slow reply"),
        pytest.param(20.5, 0.01, 20, id="ahead"),
        pytest.param(-19.5, 0.01, -20, id="behind"),
    ],
)
def test_the_clock_is_set_only_by_a_reply_that_refutes_it(
    behind_seconds, round_trip_seconds, skew_seconds
):
    clock = Clock()
    clock.hear(time.time() - behind_seconds, round_trip_seconds)

    assert clock.skew_seconds == skew_seconds
