import time

import pytest

from coldaisle_cluster.api.client import ApiError
from coldaisle_operator.inventory import Inventory
from coldaisle_operator.metrics import Metrics
from coldaisle_operator.rebalancing.rebalancer import Rebalancer

ZONES = [{"metadata": {"name": name, "uid": name}} for name in ("first", "second")]


class OnlyZones:
    clock = time.time

    async def items(self, path, **_):
        return ZONES if path.endswith("coolingzones") else []


@pytest.mark.parametrize("error", [ApiError(500, "no"), ValueError(), KeyError(), OverflowError()])
async def test_a_zone_that_fails_stops_neither_the_others_nor_the_operator(error, monkeypatch):
    inventory, metrics, tended = Inventory(time.time), Metrics(), []
    inventory.cooling_zones.put_listed(ZONES)
    inventory.is_informed, inventory.pod_watch.problem = True, None

    async def tend(_, zone, scene):
        if zone.metadata.name == "first":
            raise error
        tended.append(zone.metadata.name)

    monkeypatch.setattr(Rebalancer, "_tend", tend)
    await Rebalancer(OnlyZones(), inventory, "coldaisle", metrics).step()

    assert tended == ["second"]
    assert metrics.errors.collect()[0].samples[0].value == 1
