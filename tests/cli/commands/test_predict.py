import os

import numpy as np
import pytest

from coldaisle.commands.predict import predict
from coldaisle.commands.train import train
from coldaisle_models.files.model_dir import write_model_dir
from coldaisle_models.support.errors import InputError
from tests.builders import bundle, locations

HEADER = "time,node,cpu_utilization,inlet_celsius,power_watts\n"


@pytest.fixture
def model(tmp_path):
    zones = [bundle(locations(["a", "007"])), bundle(locations(["far"], zone="other"))]
    write_model_dir(tmp_path / "model", zones)
    return tmp_path / "model"


@pytest.fixture
def predicted(model, tmp_path, capsys):
    def predicted(text, **options):
        (tmp_path / "t.csv").write_text(text)
        capsys.readouterr()
        predict(tmp_path / "t.csv", model, **options)
        return capsys.readouterr()

    return predicted


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        pytest.param(
            HEADER + "60,a,0.5,,\n0,far,0,21,\n0,a,0.50,20,300\n60,far,1,NA\n",
            HEADER
            + "60,a,0.5,20.0,300.0\n0,far,0,21,100.0\n0,a,0.50,20,300\n60,far,1,21.0,500.0\n",
            id="any order, two zones, a short row",
        ),
        pytest.param(
            'Node,note,Time,CPU Utilization\n007,"x,""é""",2026-01-01T00:00:00Z,25%\n',
            "Node,note,Time,CPU Utilization,inlet_celsius,power_watts\n"
            '007,"x,""é""",2026-01-01T00:00:00Z,25%,,200.0\n',
            id="columns are added and the rest kept",
        ),
        pytest.param(
            HEADER + "0,a,0.5,20,300\n60,a,0.5,127,0\n",
            HEADER + "0,a,0.5,20,300\n60,a,0.5,127,0\n",
            id="impossible values are the user's",
        ),
        pytest.param(
            HEADER + "0,a,0.5,,\n0,a,0.5,20,350\n",
            HEADER + "0,a,0.5,,300.0\n0,a,0.5,20,350\n",
            id="a repeated row does not give its twin away",
        ),
        pytest.param(
            "time;node;cpu_utilization;power_watts;inlet_celsius\n0;a;0,5;;20\n",
            "time;node;cpu_utilization;power_watts;inlet_celsius\n0;a;0,5;300,0;20\n",
            id="semicolons and decimal commas",
        ),
    ],
)
def test_only_empty_cells_change(predicted, given, expected):
    assert predicted(given).out == expected


@pytest.mark.parametrize(
    ("given", "columns", "expected"),
    [
        (
            "ts,node,cpu,p_kw,t\n0,a,0.5,,20\n",
            ["time=ts", "cpu_utilization=cpu", "power_watts=p_kw", "inlet_celsius=t"],
            "ts,node,cpu,p_kw,t\n0,a,0.5,300.0 W,20\n",
        ),
        (
            "Time,a,far\n0,50%,0%\n",
            ["cpu_utilization=*"],
            HEADER + "0,a,50%,,300.0\n0,far,0%,,100.0\n",
        ),
    ],
)
def test_other_headings_are_kept_and_another_shape_is_not(predicted, given, columns, expected):
    assert predicted(given, column=columns).out == expected


def test_what_cannot_be_predicted_stays_empty_and_is_counted(predicted):
    out, err = predicted(HEADER + "0,stray,0.5,,\n0,a,0.5,20,\n")
    assert out == HEADER + "0,stray,0.5,,\n0,a,0.5,20,300.0\n"
    assert "so not predicted: 'stray'" in err
    assert "Filled 1 of 2 empty power_watts cells; 1 cannot be predicted" in err


@pytest.mark.parametrize(
    ("text", "perf", "message"),
    [
        ("0,x,0.5,,\n", None, "no node in common"),
        ("0,a,0.5,,\n60,a,much,,\n", None, "line 3, column cpu_utilization"),
        ("0,a,0.5,,\n", ["a"], "'a' should be NODE=FILE"),
    ],
)
def test_bad_input_is_refused_before_anything_is_printed(predicted, capsys, text, perf, message):
    with pytest.raises(InputError, match=message):
        predicted(HEADER + text, perf=perf)
    assert capsys.readouterr().out == ""


def test_telemetry_can_come_through_a_pipe(model, tmp_path, capsys):
    source, sink = os.pipe()
    os.write(sink, f"{HEADER}0,a,0.5,20,\n".encode())
    os.close(sink)
    predict(tmp_path / f"/dev/fd/{source}", model)
    os.close(source)
    assert capsys.readouterr().out == HEADER + "0,a,0.5,20,300.0\n"


def test_power_is_learned_and_predicted_from_perf_stat_alone(tmp_path, capsys):
    cycles = np.random.default_rng(0).integers(10**8, 10**9, 120)
    watts = 100 + cycles / 10**7
    counts = "".join(f"{n}.0,{each},,cycles,1000,100.00,,\n" for n, each in enumerate(cycles, 1))
    (tmp_path / "perf").write_text(f"# started on Thu Jan  1 00:00:00 1970\n{counts}")
    rows = "".join(f"{n},a,{f'{each:.1f}' * (n <= 80)}\n" for n, each in enumerate(watts, 1))
    (tmp_path / "t.csv").write_text(f"time,node,power_watts\n{rows}")

    perf = [f"a={tmp_path / 'perf'}"]
    train(tmp_path / "t.csv", tmp_path / "model", perf=perf)
    predict(tmp_path / "t.csv", tmp_path / "model", perf)
    header, *lines = capsys.readouterr().out.splitlines()
    assert header == "time,node,power_watts,inlet_celsius"
    assert [float(line.split(",")[2]) for line in lines] == pytest.approx(watts, abs=1)
