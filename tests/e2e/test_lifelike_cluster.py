"""The footprint benchmark's cluster."""

from coldaisle_lab.bench.support.meters import api_writes
from coldaisle_lab.cluster import lifelike, objects
from coldaisle_lab.cluster.restore import restore
from tests.builders import locations


async def test_a_restored_node_is_served_and_only_writes_are_counted(lab):
    (place,) = locations("a")
    await restore(lab.plane, [lifelike.node(place)])
    before = await api_writes(lab.plane)

    served = await lab.api.get(f"{objects.NODES}/a")
    await lab.api.patch(f"{objects.NODES}/a", {"metadata": {"labels": {"new": "label"}}})

    assert len(served["status"]["images"]) == 50
    assert served["metadata"]["managedFields"]
    assert (await api_writes(lab.plane) - before)["nodes"] == 1
