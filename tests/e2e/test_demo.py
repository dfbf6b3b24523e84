"""The whole path: Prometheus, the operator, a model, the extender, kube-scheduler and the BMCs."""

from types import SimpleNamespace

import pytest

from coldaisle_lab.demo.on_cluster import on_cluster
from coldaisle_lab.demo.script import Workload, demo_hall
from coldaisle_lab.halls import share
from coldaisle_models.policy.zone import ZonePolicy


async def test_the_real_scheduler_beats_the_stock_one_and_nodes_go_dark_and_wake(lab):
    hall, scenes = demo_hall(), []
    # So few stop in one round, and only a nearly full hall needs them again.
    switched = [each.node for each in hall.locations if each.slot == 6][-6:]
    morning_load = Workload("search", 120, 4), Workload("builds", 270, 8)

    audience = SimpleNamespace(say=print, show=scenes.append)
    result = await on_cluster(lab, hall, audience, switched, morning_load)

    assert [result.stock_day.mean(), result.day.mean()] == pytest.approx([0.5, 0.5])
    assert result.day.max() <= ZonePolicy().utilization_ceiling
    assert share(hall, result.day) >= 0.85
    assert abs(share(hall, result.stock_day)) < 0.2
    assert [n for n, off in zip(hall.nodes, result.night.is_off, strict=True) if off] == switched
    assert result.morning.utilization[result.night.is_off].any()
    assert result.waited_pods > 0
    assert any(scene.is_booting.any() for scene in scenes)
    for process in lab.workspace.processes:
        assert "forbidden" not in process.log(), process.name
