"""Random mixes of workloads through the real scheduler, with Coldaisle and without."""

from dataclasses import replace

import numpy as np
import pytest

from coldaisle_lab.differential.audit import breaches
from coldaisle_lab.differential.compare import compare
from coldaisle_lab.differential.mix import Workload, draw_mix
from coldaisle_models.files.model_dir import write_model_dir
from coldaisle_models.hall.topology import Location
from tests.builders import bundle

PLACES = tuple(Location(node=f"n{n:02}", rack=f"r{n // 3}", cpus=64) for n in range(12))


@pytest.mark.parametrize("seed", [0, 1, 2])
async def test_no_more_pods_wait_and_every_rule_is_kept(lab, tmp_path, seed):
    watts = {each.node: 200 + 20 * number for number, each in enumerate(PLACES)}
    write_model_dir(tmp_path / "model", [bundle(PLACES, busy_watts=watts)])
    outcome = await compare(lab, draw_mix(seed, PLACES), f"--model={tmp_path / 'model'}")
    assert outcome.pending <= outcome.stock_pending
    assert outcome.breaches == []


@pytest.mark.parametrize(
    ("requests", "counts", "found"),
    [
        ((30, 1), [2] + [0] * 11, "passes the ceiling"),
        ((1, 128), [2] + [0] * 11, "passes the reserve"),
        ((1, 1), [2, 0, 0, 1, 0, 0] * 2, "2 of 6 replicas on one node"),
        ((1, 1), [1, 0, 0, 1] + [0] * 8, "[2, 0] replicas in the rooms"),
        ((1, 1), [1, 1, 0, 0, 0, 0, 1] + [0] * 5, None),
        ((1, 1), [1, 1, 1, 0, 0, 0, 1] + [0] * 5, "3 of 4 replicas in one rack"),
    ],
)
def test_the_audit_finds_each_kind_of_breach(requests, counts, found):
    mix = replace(
        draw_mix(0, PLACES),
        allocatable=np.tile([64.0, 256, 110, 0], (12, 1)),
        room_of=np.arange(12) // 6,
        workloads=[Workload("w", "Deployment", sum(counts), np.array([*requests, 1, 0], float))],
    )
    said = "; ".join(breaches(mix, [np.array(counts)]))
    assert found in said if found else not said
