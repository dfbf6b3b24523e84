"""The extender on a store that is fed by hand and a clock that is moved by hand."""

import pytest

from coldaisle_cluster.state.store import ClusterStore
from coldaisle_extender.metrics import Metrics
from coldaisle_extender.verbs import Verbs
from coldaisle_extender.waking.refused import WaitingRoom
from tests.builders import NOW, node_object, pod_object, telemetry_object

NODES = ["a", "b", "c"]


class Rig:
    def __init__(self):
        self.now, self.informed = NOW, True
        self.store = ClusterStore(lambda: self.now)
        self.metrics, self.waiting = Metrics(self.store), WaitingRoom()
        self.verbs = Verbs(self.store, self.waiting, self.metrics)
        for name in NODES:
            self.store.put_node(node_object(name))
        self.read(a=20, b=20, c=20)

    def read(self, **inlets):
        for name, inlet in inlets.items():
            self.store.put_telemetry(telemetry_object(name, inlet, at=self.now))
        self.store.refresh()

    def wait(self, seconds):
        self.now += seconds
        self.store.refresh()

    def be_strict(self):
        self.store.put_zone({"metadata": {"name": "default"}, "spec": {"strict": True}})
        self.store.refresh()

    def cores(self):
        return pytest.approx(list(self.store.fleet().zones[0].utilization * 10))

    async def post(self, verb, pod=None, **arguments):
        body = {"Pod": pod or pod_object("new"), "Nodes": None, "NodeNames": NODES} | arguments
        reply = await self.client.post(f"/{verb}", json=body)
        assert reply.status == 200, await reply.text()
        return await reply.json()

    async def scores(self, pod=None):
        return {each["Host"]: each["Score"] for each in await self.post("prioritize", pod)}

    async def passed(self, pod=None, nodes=NODES):
        return (await self.post("filter", pod, NodeNames=list(nodes)))["NodeNames"]

    async def refused(self, pod=None):
        return list((await self.post("filter", pod))["FailedAndUnresolvableNodes"])

    async def winner(self, pod=None, nodes=NODES):
        (name,) = await self.passed(pod, nodes)
        return name
