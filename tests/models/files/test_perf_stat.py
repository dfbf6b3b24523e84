import polars as pl
import pytest

from coldaisle_models.files.telemetry.perf_stat import join_perf_stat, read_perf_stat
from coldaisle_models.support.errors import InputError

HEADER = "# started on Thu Jan  1 00:16:40 1970"
START = 1000.0


def count(seconds, value, event="cycles", unit="", part=""):
    return f"{seconds:16.9f},{part}{value},{unit},{event},2000000,100.00,1.5,GHz"


@pytest.fixture
def write(tmp_path):
    def written(*lines):
        path = tmp_path / "perf.csv"
        path.write_text("\n".join(lines) + "\n")
        return path

    return written


READABLE = {
    "counts become rates": ([count(2, 10), count(2.5, 10)], {"perf_cycles": [5, 20]}),
    "a unit": ([count(2, "50.50", "task-clock", "msec")], {"perf_task-clock": [25.25]}),
    "modifiers stay apart": (
        [count(1, 3, "cycles:u"), count(1, 4, "cycles:k")],
        {"perf_cycles:k": [4], "perf_cycles:u": [3]},
    ),
    "commas in an event": (
        [count(1, 3, "cpu/event=1,umask=2/u")],
        {"perf_cpu/event=1,umask=2/u": [3]},
    ),
    "not counted is unknown": (
        [count(1, "<not counted>"), count(2, 0)],
        {"perf_cycles": [None, 0]},
    ),
    "not supported is left out": (
        [count(1, "<not supported>", "branches"), count(1, 3)],
        {"perf_cycles": [3]},
    ),
    "CPUs add up": ([count(1, 3, part="CPU0,"), count(1, 4, part="CPU1,")], {"perf_cycles": [7]}),
    "cores add up": (
        [count(1, 3, part="S0-D0-C0,2,"), count(1, 4, part="S0-D0-C1,2,")],
        {"perf_cycles": [7]},
    ),
    "a sum that lacks a socket is unknown": (
        [
            count(1, 3, part="S0,8,"),
            count(1, "<not counted>", part="S1,8,"),
            count(2, 3, part="S0,8,"),
            count(2, 3, part="S1,8,"),
        ],
        {"perf_cycles": [None, 6]},
    ),
    "an event in two groups counts once": ([count(1, 4), count(1, 6)], {"perf_cycles": [5]}),
    "metrics, elapsed time and totals are skipped": (
        [
            count(1, 3),
            "     1.000000000,,,,,0.31,stalled cycles per insn",
            count(1, 10**9, "duration_time", "ns"),
            "         summary,3,,cycles,2000000,100.00,,",
        ],
        {"perf_cycles": [3]},
    ),
}


@pytest.mark.parametrize(("lines", "expected"), READABLE.values(), ids=READABLE)
def test_counts_are_read_as_rates_for_the_whole_node(write, lines, expected):
    frame = read_perf_stat(write(HEADER, "", *lines), "a")
    assert frame.drop("time", "node").to_dict(as_series=False) == expected


def test_times_count_from_the_start_of_each_appended_run(write):
    path = write(HEADER, count(2, 10), "# started on Thu Jan  1 00:17:40 1970", count(1, 10))
    assert read_perf_stat(path, "a").rows() == [(START + 2, "a", 5), (START + 61, "a", 10)]


REFUSED = {
    "no start": ([count(1, 3)], "line 1: no .# started on"),
    "a damaged start": (["# started on Monday"], "line 1: 'Monday' is not a time"),
    "no intervals": ([HEADER, "12,,cycles,2000000,100.00,,"], "line 2: .* is not a count"),
    "threads": ([HEADER, count(1, 3, part="java-4711,")], "line 2: .* is not a count"),
    "cgroups": ([HEADER, count(1, 3, "cycles,kubepods")], "line 2: .* is not a count"),
    "decimal commas": ([HEADER, count(1, "50,50", "task-clock", "msec")], "LC_ALL=C"),
    "joined runs": ([HEADER, count(2, 3), count(1, 3)], "line 3: the time does not advance"),
    "nothing counted": ([HEADER, count(1, "<not supported>")], "no event was counted"),
    "an empty file": ([], "no event was counted"),
    "too many events": ([HEADER, *(count(1, 3, f"r{n}") for n in range(101))], "limit of 100"),
}


@pytest.mark.parametrize(("lines", "message"), REFUSED.values(), ids=REFUSED)
def test_other_output_is_refused_with_its_place_and_cause(write, lines, message):
    with pytest.raises(InputError, match=rf"perf\.csv.*{message}"):
        read_perf_stat(write(*lines), "a")


def telemetry():
    rows = [(START + seconds, node, 100.0) for seconds in (2, 4, 6) for node in "ab"]
    schema = {"time": pl.Float64, "node": pl.Categorical, "power_watts": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")


def test_each_reading_gets_the_mean_rates_of_its_own_node_since_the_one_before(write):
    joined = join_perf_stat(telemetry(), write(HEADER, *(count(n, n) for n in (1, 2, 3, 4))), "a")
    joined = join_perf_stat(joined, write(HEADER, count(6, 60)), "b")
    assert joined["perf_cycles"].to_list() == [1.5, None, 3.5, None, None, 10]
    assert joined.drop("perf_cycles").equals(telemetry())


@pytest.mark.parametrize(
    ("node", "late_seconds", "message"),
    [
        ("c", 0, "no rows of node 'c'"),
        ("a", -3600, "TZ=UTC"),
        ("a", 3600, "TZ=UTC"),
    ],
)
def test_counts_that_meet_no_reading_are_refused(write, node, late_seconds, message):
    rows = telemetry().with_columns(pl.col("time") + late_seconds)
    with pytest.raises(InputError, match=message):
        join_perf_stat(rows, write(HEADER, count(1, 3)), node)
