import math

import pytest

from coldaisle_lab.bench.__main__ import find_benchmarks, report
from coldaisle_lab.bench.support.commands import coldaisle
from coldaisle_lab.bench.support.row import Row, at_least, at_most, need
from coldaisle_lab.errors import LabError


@pytest.mark.parametrize(
    ("row", "passes"),
    [
        pytest.param(at_least("share", 0.9, 0.9, "{:.2f}"), True, id="on target"),
        pytest.param(at_least("share", 0.899, 0.9, "{:.2f}"), False, id="rounds to the target"),
        pytest.param(at_least("share", math.nan, 0.9, "{:.2f}"), False, id="not a number"),
        pytest.param(at_most("time", 61, 60, "{} s"), False, id="too slow"),
        pytest.param(Row("nodes used", "12"), True, id="no target"),
    ],
)
def test_only_a_missed_target_fails_the_run(tmp_path, capsys, row, passes):
    assert report({"one": lambda _: [row]}, tmp_path) == passes
    assert ("MISS" not in capsys.readouterr().out) == passes


def test_an_absent_folder_skips_its_benchmark_and_says_so(tmp_path, capsys):
    assert report({"one": lambda shared: need(shared / "halls")}, tmp_path)
    assert f"skipped: there is no folder {tmp_path / 'halls'}" in capsys.readouterr().out


def test_a_broken_benchmark_fails_the_run_but_not_the_next_benchmark(tmp_path, capsys):
    def broken(_):
        raise LabError("etcd ended")

    assert not report({"one": broken, "two": lambda _: [Row("later", "1")]}, tmp_path)
    assert "later" in capsys.readouterr().out


def test_modules_with_a_run_function_are_the_benchmarks():
    names = find_benchmarks().keys()
    assert names >= {"place", "quanah", "scheduler"}
    assert "row" not in names


def test_a_commands_peak_memory_is_its_own():
    ballast = b"x" * 2**28
    assert 5 < coldaisle("--version").peak_mebibytes < len(ballast) / 2**20


def test_a_command_that_fails_gives_its_message():
    with pytest.raises(LabError, match="No such command"):
        coldaisle("fly")
