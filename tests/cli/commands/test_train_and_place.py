import csv
import io
from collections import Counter

import numpy as np
import pytest

from coldaisle.commands.place import place
from coldaisle.commands.train import train
from coldaisle_lab.halls import (
    Shape,
    generate_hall,
    simulate_history,
    write_telemetry,
    write_topology,
)
from coldaisle_models.files.model_dir import read_model_dir
from coldaisle_models.support.errors import InputError

HEADER = "time,node,cpu_utilization,inlet_celsius,power_watts,supply_celsius\n"
TOPOLOGY = (
    "node,zone,rack,slot,cpus\n"
    "lean,old,R1,1,10\nhungry,old,R1,2,10\nwarm,new,R1,1,10\ncool,new,R1,2,10\n"
)


def write(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@pytest.fixture(scope="module")
def telemetry(tmp_path_factory):
    """Ten hours of the zone `old`, where one node draws three times as much for the same work."""
    load = np.random.default_rng(0).uniform(size=(20, 2)).repeat(30, axis=0)
    rows = [
        f"{60 * minute},{node},{use:.3f},{19 + use:.1f},{100 + watts * use:.0f},18\n"
        for minute, uses in enumerate(load)
        for node, watts, use in zip(("lean", "hungry"), (100, 300), uses, strict=True)
    ]
    return write(tmp_path_factory.mktemp("in"), "t.csv", HEADER + "".join(rows) + "0,stray,0,127\n")


@pytest.fixture(scope="module")
def model(telemetry):
    folder = telemetry.parent
    train(telemetry, folder / "model", write(folder, "topology.csv", TOPOLOGY))
    return folder / "model"


@pytest.fixture
def placed(model, tmp_path, capsys):
    def placed(pods, nodes, **options):
        state = "".join(f"0,{node},{use},{inlet},,18\n" for node, (use, inlet) in nodes.items())
        capsys.readouterr()
        place(
            model,
            write(tmp_path, "state.csv", HEADER + state),
            write(tmp_path, "pods.csv", "pod,cpu,node\n" + pods),
            **options,
        )
        out, err = capsys.readouterr()
        header, *rows = csv.reader(io.StringIO(out))
        assert header == ["pod", "node"]
        return dict(rows), err

    return placed


FULL = (0.9, 20)
OLD_IDLE = {"lean": (0, 19), "hungry": (0, 19), "warm": FULL, "cool": FULL}


def test_train_says_what_it_set_aside_and_keeps_a_zone_that_it_cannot_learn(
    telemetry, tmp_path, capsys
):
    train(telemetry, tmp_path / "model", write(tmp_path, "topology.csv", TOPOLOGY))
    out, err = capsys.readouterr()
    new, old = (bundle.manifest for bundle in read_model_dir(tmp_path / "model"))
    assert ([each.node for each in new.locations], new.power) == (["cool", "warm"], None)
    assert out == ""
    for said in (
        "Impossible values of inlet_celsius, set aside: 1",
        "so left out: 'stray'",
        "t.csv: 'cool', 'warm'",
        "zone new has no usable reading",
        f"Power: {old.power.contest.method}",
        *(f"{score.error:.3f} W" for score in old.power.contest.scores),
    ):
        assert said in err


@pytest.mark.parametrize(
    ("rows", "message"),
    [("0,lean,0.5,20,,18\n", "no zone could be trained"), ("0,x\n", "no node in common")],
)
def test_a_failed_training_writes_nothing(tmp_path, rows, message):
    topology = write(tmp_path, "topology.csv", TOPOLOGY)
    with pytest.raises(InputError, match=message):
        train(write(tmp_path, "t.csv", HEADER + rows), tmp_path / "model", topology)
    assert not (tmp_path / "model").exists()


def test_train_says_why_a_policy_that_was_named_is_not_used(telemetry, tmp_path, capsys):
    train(telemetry, tmp_path / "model", policy_method="q-network")
    (bundle,) = read_model_dir(tmp_path / "model")
    assert bundle.manifest.policy is None
    assert "Policy: greedy, as a Q network needs" in capsys.readouterr().err


def test_train_checks_its_output_before_it_reads(tmp_path):
    with pytest.raises(InputError, match="a model needs a folder"):
        train(tmp_path / "absent.csv", write(tmp_path, "file", "mine"))


def test_pods_fill_the_lean_node_first_and_none_passes_the_ceiling(placed):
    nodes, err = placed("".join(f"p{n},3000m\n" for n in range(9)), OLD_IDLE)
    assert nodes["p0"] == "lean"
    assert Counter(nodes.values()) == {"lean": 3, "hungry": 3, "": 3}
    assert err.count("warning") == 1
    assert "ceiling of 0.9: 'p6', 'p7', 'p8'" in err


def test_an_untrained_zone_goes_by_measured_inlets(placed):
    nodes, _ = placed("p,1\n", {"lean": FULL, "hungry": FULL, "warm": (0, 24), "cool": (0, 19)})
    assert nodes == {"p": "cool"}


def test_running_pods_stay_and_take_room_and_names_come_back_as_given(placed):
    nodes, err = placed('007,2\n"a,""é""",8,lean\nNA,1,gone\n', OLD_IDLE | {"lean": (0.1, 19)})
    assert list(nodes.items()) == [("007", "hungry"), ('a,"é"', "lean"), ("NA", "gone")]
    assert "run there and stay: 'gone'" in err


def test_past_the_redline_pods_are_still_placed_with_one_warning(placed):
    nodes, err = placed("a,1\nb,1\n", OLD_IDLE, redline=15)
    assert set(nodes.values()) <= {"lean", "hungry"}
    assert "past the redline of 15 °C, on the least bad node: 'a', 'b'" in err


def test_the_ceiling_can_be_set(placed):
    assert placed("a,6\n", OLD_IDLE, ceiling=0.5)[0] == {"a": ""}
    with pytest.raises(InputError, match="--ceiling: 90 should be less than or equal to 1"):
        placed("a,6\n", OLD_IDLE, ceiling=90)


def test_a_state_of_other_nodes_is_refused(placed):
    with pytest.raises(InputError, match=r"none of its nodes is in the model\. It has 'x'"):
        placed("a,1\n", {"x": FULL})


def test_a_model_without_cpus_is_refused_with_the_fix(telemetry, tmp_path):
    train(telemetry, tmp_path / "model")
    with pytest.raises(InputError, match="has a cpus column"):
        place(tmp_path / "model", telemetry, write(tmp_path, "pods.csv", "pod,cpu\na,1\n"))


def test_running_pods_stay_unless_moves_are_allowed(placed):
    pods = "one,2,hungry\ntwo,2,hungry\nfar,2,elsewhere\n"
    nodes = {"lean": (0, 19), "hungry": (0.4, 19.4)}
    assert placed(pods, nodes)[0] == {"one": "hungry", "two": "hungry", "far": "elsewhere"}
    after, messages = placed(pods, nodes, moves=1)
    assert after == {"one": "lean", "two": "hungry", "far": "elsewhere"}
    assert "Moved 1 of 3 running pods" in messages


def test_place_names_an_inlet_that_the_states_earlier_rows_show_frozen(tmp_path, capsys):
    hall = generate_hall(shape=Shape(racks=(3,), slots=4))
    history = simulate_history(hall, step_seconds=300)
    write_topology(hall, tmp_path / "topology.csv")
    write_telemetry(history.during(slice(100)), tmp_path / "healthy.csv")
    inlets = history.columns["inlet_celsius"]
    inlets[100:, 3] = inlets[100, 3]
    write_telemetry(history, tmp_path / "state.csv")
    train(tmp_path / "healthy.csv", tmp_path / "model", tmp_path / "topology.csv")

    place(tmp_path / "model", tmp_path / "state.csv", write(tmp_path, "p.csv", "pod,cpu\na,1\n"))

    assert (
        f"frozen inlets, which are estimated instead: {hall.nodes[3]!r}" in capsys.readouterr().err
    )


def test_consolidate_packs_the_leanest_node_and_says_what_can_be_switched_off(placed):
    nodes, said = placed("a,3,\nb,3,\nc,3,\n", OLD_IDLE, consolidate=True)
    assert set(nodes.values()) == {"lean"}
    assert "1 of 4 nodes can be switched off" in said


def test_consolidate_moves_running_pods_to_empty_a_node(placed):
    state = OLD_IDLE | {"lean": (0.5, 19), "hungry": (0.2, 19)}
    nodes, said = placed("a,2,hungry\nb,2,lean\nc,3,lean\n", state, consolidate=True, moves=5)
    assert set(nodes.values()) == {"lean"}
    assert "1 of 4 nodes can be switched off" in said
