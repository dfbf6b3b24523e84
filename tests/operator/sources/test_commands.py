"""`export` and `assess --prometheus` on a mixed fleet in a real Prometheus."""

import io
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from coldaisle.main import app
from coldaisle_lab.cluster.monitoring.bmcs import Bmcs
from coldaisle_lab.cluster.monitoring.fleet import mixed_fleet
from coldaisle_lab.halls import Air, Shape, generate_hall, simulate_history, write_topology
from coldaisle_models.files.telemetry.file import read_telemetry
from coldaisle_models.support.errors import InputError
from coldaisle_operator.sources import history as history_module
from coldaisle_operator.sources.queries.prometheus import Prometheus, PrometheusError
from tests.operator.sources.support import prometheus_with, sample

HALL = generate_hall(shape=Shape(racks=(3,), slots=3))
FLEET = mixed_fleet(HALL)
SUMMED = {gauge.node for gauge in FLEET.exporters.gauges if "PS2" in gauge.series}
ADDRESSES = {a for node, a in FLEET.bmc_addresses.items() if node not in FLEET.dead}
HISTORY = simulate_history(HALL, hours=8)


@pytest.fixture(scope="module")
def source(programs):
    """The options that read exactly the history."""
    now = datetime.now(UTC).timestamp() // 120 * 120
    bmcs = Bmcs(Air(HALL), dict, lambda: now, FLEET.exporters)
    since, until = (datetime.fromtimestamp(now - ago, UTC) for ago in (9 * 3600 - 60, 3600))
    with prometheus_with(programs, bmcs.past(HISTORY)) as url:
        yield [f"--prometheus={url}", f"--since={since}", f"--until={until}"]


@pytest.fixture
def names(tmp_path):
    rows = "".join(f"{node},{address}\n" for node, address in FLEET.bmc_addresses.items())
    (tmp_path / "names.csv").write_text(f"node,bmc\n{rows}")
    return f"--names={tmp_path / 'names.csv'}"


@pytest.fixture
def topology(tmp_path):
    write_topology(HALL, tmp_path / "topology.csv")
    return f"--topology={tmp_path / 'topology.csv'}"


def until(source):
    return datetime.fromisoformat(source[2].partition("=")[2])


def run(*args):
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)


def test_export_gives_the_true_readings_of_every_vendor(source, names, tmp_path, monkeypatch):
    monkeypatch.setattr(history_module, "_MAX_STEPS", 100)
    file = tmp_path / "out.csv.gz"

    said = run("export", *source, names, "--step-seconds=60", "--out", file).stderr

    frame = read_telemetry(file).frame
    for column, node in enumerate(HALL.nodes):
        # The first step has no CPU yet, as that takes two samples.
        own = frame.filter(pl.col("time") > frame["time"].min(), node=node)
        for field in ("inlet_celsius", "power_watts"):
            read, true = own[field].to_numpy(), HISTORY.columns[field][1:, column]
            known = ~np.isnan(read)
            assert known.mean() == (0 if node in FLEET.dead else pytest.approx(0.97, abs=0.04))
            # A supply that wrongly says 0 W looks like one that stands by, and leaves the other.
            shares = (1, 0.75, 0.25) if field == "power_watts" and column in SUMMED else (1,)
            assert set((read / true)[known].round(4)) <= set(shares)
            assert not known.any() or np.mean(read[known] == true[known]) > 0.97
        error = own["cpu_utilization"].to_numpy() - HISTORY.columns["cpu_utilization"][1:, column]
        assert np.nanmedian(abs(error)) < 0.005
    assert "part 5 of 5" in said
    assert "values of inlet_celsius were set aside" in said
    assert f"no inlet_celsius for: {next(iter(FLEET.dead))!r}" in said


def test_assess_finds_the_same_in_prometheus_as_in_its_export(source, names, topology, tmp_path):
    run("export", *source, names, topology, "--out", tmp_path / "out.csv")

    direct, from_file = (
        json.loads(run("assess", *given, topology, "--json").stdout)
        for given in ([*source, names, "--html", tmp_path / "page.html"], [tmp_path / "out.csv"])
    )

    assert direct["zones"] == from_file["zones"]
    assert direct["zones"][0]["supply_headroom_kelvin"] is not None
    assert direct["impossible_values"]["inlet_celsius"] > 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert direct["zones"][0]["limiting_inlets"][0]["node"] in page
    assert "127.0.0.1" not in page


@pytest.mark.parametrize("has_topology", [False, True])
def test_bmcs_known_only_by_address_are_joined_to_their_hosts(
    source, names, topology, has_topology
):
    given = [*source, topology] if has_topology else source
    joined, named = run("export", *given), run("export", *given, names)

    assert f"Joined {len(ADDRESSES)} BMCs" in joined.stderr
    assert joined.stdout == named.stdout


def test_those_that_cannot_be_joined_are_kept_and_count_once(source):
    brief = [source[0], source[2], f"--since={until(source) - timedelta(minutes=20)}"]
    result = run("export", *brief)
    (zone,) = json.loads(run("assess", *brief, "--json").stdout)["zones"]
    servers = zone["yearly_energy"]["servers"]

    assert set(pl.read_csv(io.StringIO(result.stdout))["node"]) == {*HALL.nodes, *ADDRESSES}
    assert f"{len(ADDRESSES)} of 8 inlets could not be joined" in result.stderr
    assert zone["coverage"]["nodes"] == len(HALL.nodes)
    assert (servers["metered_nodes"], servers["assumed_nodes"]) == (8, len(FLEET.dead))


def test_series_outside_the_topology_are_listed(source, topology):
    result = run("export", *source, topology, "--query=cpu_utilization=")

    assert set(pl.read_csv(io.StringIO(result.stdout))["node"]) < set(HALL.nodes)
    assert "fit no node, or several: '10.9.0." in result.stderr


def test_the_sensors_that_were_passed_over_are_named(programs):
    now = datetime.now(UTC).timestamp()
    page = sample("ipmi_temperature_celsius", 21, now - 200, instance="g7", name="Temp 1")
    with prometheus_with(programs, [page]) as url:
        result = CliRunner().invoke(app, ["export", f"--prometheus={url}"])
    said = " ".join(result.stderr.split())
    assert "not known: 'Temp 1'. If one of them is right, give --inlet-sensor NAME." in said


@pytest.mark.parametrize("to_file", [True, False])
def test_a_failure_halfway_writes_nothing(source, tmp_path, monkeypatch, to_file):
    file, real, starts = tmp_path / "out.csv", Prometheus.range, set()
    file.write_text("before")

    def fail_later(self, query, steps):
        starts.add(steps.start)
        if len(starts) > 1:
            raise PrometheusError("gone")
        return real(self, query, steps)

    monkeypatch.setattr(history_module, "_MAX_STEPS", 100)
    monkeypatch.setattr(Prometheus, "range", fail_later)
    result = CliRunner().invoke(app, ["export", *source, *([f"--out={file}"] * to_file)])

    assert (str(result.exception), result.stdout) == ("gone", "")
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(file, "before")]


REFUSED = {
    "a time with no readings": (["--since=30d", "--until=29d"], "has no readings"),
    "no unit": (["--since=7"], "--since: '7' is neither"),
    "the wrong way round": (["--since=1h", "--until=2h"], "no step"),
    "too much": (["--since=520w", "--step-seconds=1"], "the limit is 60,000,000"),
    "no such folder": (["--out=/no/such/folder/out.csv"], "cannot write"),
    "an input as the output": (["--names=same.csv", "--out=same.csv"], "is an input"),
}


@pytest.mark.parametrize(("options", "message"), REFUSED.values(), ids=REFUSED)
def test_a_request_that_cannot_be_met_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        run("export", *source, *options)


@pytest.mark.parametrize(
    "args", [[], ["file.csv", "--prometheus=http://127.0.0.1"], ["file.csv", "--since=1d"]]
)
def test_assess_reads_either_a_file_or_prometheus(args):
    with pytest.raises(InputError, match="--prometheus"):
        run("assess", *args)
