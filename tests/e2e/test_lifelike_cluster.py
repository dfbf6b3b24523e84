"""The footprint benchmark's cluster, and the eviction gateway's view of a real one."""

import time

from coldaisle_lab.bench.meters import api_writes
from coldaisle_lab.cluster import lifelike, objects
from coldaisle_lab.cluster.restore import restore
from coldaisle_operator.rebalancing.census import take_small_census
from coldaisle_operator.rebalancing.records import NodeRecord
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


async def test_a_small_census_has_one_namespaces_pods_and_one_nodes(lab):
    places = locations("ab")
    await lab.add_nodes(places)
    await lab.create(*(objects.pod(f"on-{node}", nodeName=node) for node in "ab"))
    node = NodeRecord.of(objects.node(places[0]))

    for namespace, expected in {"default": ["on-a", "on-b"], "kube-public": ["on-a"]}.items():
        census = await take_small_census(lab.api, namespace, node, time.time())
        assert sorted(pod.name for pod in census.pods.values()) == expected
