import os

import pytest

from coldaisle_lab.cluster.monitoring.node_exporter import find_program, read_beside_truth
from coldaisle_lab.cluster.processes.workspace import open_workspace


async def test_a_real_node_exporter_is_read_as_the_kernel_has_it(programs):
    if not (program := find_program()):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("there is no prometheus-node-exporter or node_exporter on PATH")

    with open_workspace() as workspace:
        found = await read_beside_truth(program, programs, workspace)

    for field, (read, truth) in found.items():
        assert read == pytest.approx(truth, abs=0.1), field
