"""The running saving, with the chart's rights."""

import shutil
import time

import pytest

from coldaisle_cluster.api.config_maps import config_map_path
from coldaisle_cluster.resources import CoolingZone, Metadata
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.schema import moment
from tests.e2e.operator_support import QUICK, wait_for_metric, wait_for_object
from tests.operator.savings.support import HOUR, PLACES, SAVED_KWH_PER_HOUR, record


async def test_the_count_goes_on_from_its_config_map_when_the_history_is_lost(lab):
    changed_at = time.time() // 300 * 300 - 4.5 * HOUR
    record(lab.history_folder, changed_at, -20, 4)
    await lab.add_nodes(PLACES)
    spec = ZonePolicy(verify={"changed_at": moment(changed_at)})
    await lab.create(CoolingZone(metadata=Metadata(name="hall"), spec=spec).to_object())

    async def savings_since(at):
        def is_counted(zone):
            return zone.status.savings and zone.status.savings.changed_at == moment(at)

        return (await wait_for_object(lab, CoolingZone, "hall", is_counted)).status.savings

    operator = await lab.start_operator(*QUICK)
    first = await savings_since(changed_at)
    assert first.saved_kwh == pytest.approx(4 * SAVED_KWH_PER_HOUR, rel=0.05)
    await wait_for_metric(lab, operator, "coldaisle_zone_saved_kwh", first.saved_kwh, zone="hall")

    await operator.process.stop()
    shutil.rmtree(lab.history_folder)
    earlier = {"verify": {"changedAt": moment(changed_at - HOUR).isoformat()}}
    await lab.api.patch(CoolingZone.path("hall"), {"spec": earlier})
    await lab.start_operator(*QUICK)
    second = await savings_since(changed_at - HOUR)
    assert second.saved_kwh == pytest.approx(first.saved_kwh, rel=0.05)
    names = [each["metadata"]["name"] for each in await lab.api.items(config_map_path(NAMESPACE))]
    assert sum(name.startswith("coldaisle-savings-") for name in names) == 1

    await lab.api.patch(CoolingZone.path("hall"), {"spec": {"verify": None}})
    await wait_for_object(lab, CoolingZone, "hall", lambda zone: not zone.status.savings)
