import time

import pytest

from coldaisle_cluster.api.client import ApiError
from coldaisle_operator.rebalancing.metrics import RebalancingMetrics
from coldaisle_operator.rebalancing.rebalancer import Rebalancer
from tests.operator.rig import informed_operator

ZONES = [{"metadata": {"name": name, "uid": name}} for name in ("first", "second")]


class OnlyZones:
    clock = time.time

    async def items(self, path, **_):
        return ZONES if path.endswith("coolingzones") else []


@pytest.mark.parametrize("error", [ApiError(500, "no"), ValueError(), KeyError(), OverflowError()])
async def test_a_zone_that_fails_stops_neither_the_others_nor_the_operator(error, monkeypatch):
    operator, tended = informed_operator(OnlyZones()), []
    for zone in ZONES:
        operator.store.put_zone(zone)

    async def tend(_, zone, scene):
        if zone.metadata.name == "first":
            raise error
        tended.append(zone.metadata.name)

    monkeypatch.setattr(Rebalancer, "_tend", tend)
    await Rebalancer(operator, RebalancingMetrics(operator.metrics)).step()

    assert tended == ["second"]
    assert operator.errors.collect()[0].samples[0].value == 1
