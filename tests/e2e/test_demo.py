"""The whole path: Prometheus, the operator, a ThermalModel, the extender and kube-scheduler."""

import pytest

from coldaisle_lab.demo.story import on_cluster
from coldaisle_lab.halls import generate_hall, share
from coldaisle_models.policy.zone import ZonePolicy


async def test_what_the_operator_learns_makes_the_real_scheduler_beat_the_stock_one(lab):
    hall = generate_hall()

    result = await on_cluster(lab, hall, print)

    assert [result.stock.mean(), result.coldaisle.mean()] == pytest.approx([0.5, 0.5])
    assert result.coldaisle.max() <= ZonePolicy().utilization_ceiling
    assert share(hall, result.coldaisle) >= 0.85
    assert abs(share(hall, result.stock)) < 0.2
    for process in lab.workspace.processes:
        assert "forbidden" not in process.log(), process.name
