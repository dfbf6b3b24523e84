"""A hall of realistic nodes before the extender's verbs, and a scheduler's filters."""

from collections import Counter, defaultdict
from itertools import count

from coldaisle_cluster.objects.nodes import AVAILABILITY_ZONE_LABEL
from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.scheduling.fit import check_fit
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_extender.metrics import Metrics
from coldaisle_extender.verbs import Verbs
from coldaisle_extender.waking.refused import WaitingRoom
from coldaisle_lab.cluster import objects
from coldaisle_models.hall.topology import Location
from tests.builders import NOW, model, telemetry_object


class Hall:
    """Nodes of 64 CPUs, 256 GiB and 110 pod slots, ten to a rack. The earlier, the cheaper."""

    def __init__(self, nodes=30, rooms=0, gpu_nodes=0, inlet=20, **policy):
        self.now, self._numbers = NOW, count()
        self.store = ClusterStore(lambda: self.now)
        self.verbs = Verbs(self.store, WaitingRoom(), Metrics(self.store))
        self.names = [f"n{number:02}" for number in range(nodes)]
        self.places = {
            name: Location(node=name, rack=f"r{n // 10}", cpus=64, gpus=8 * (n < gpu_nodes) or None)
            for n, name in enumerate(self.names)
        }
        self.labels = defaultdict(dict)
        for number, name in enumerate(self.names):
            if rooms:
                self.labels[name][AVAILABILITY_ZONE_LABEL] = f"room{number * rooms // nodes}"
            self.change_node(name)
            self.store.put_telemetry(telemetry_object(name, inlet))
        watts = {name: 200 + 10 * number for number, name in enumerate(self.names)}
        self.store.use_model("default", model(tuple(self.places.values()), busy_watts=watts))
        self.store.put_zone({"metadata": {"name": "default"}, "spec": policy})
        self.store.refresh()

    def change_node(self, name, taints=(), allocatable=(), **labels):
        self.labels[name] |= labels
        node = objects.node(self.places[name], self.labels[name], memory="256Gi", pods=110)
        node["status"]["capacity"].update(allocatable)
        self.store.put_node(node | {"spec": {"taints": taints}})

    def read(self, **inlets):
        for name, inlet in inlets.items():
            self.store.put_telemetry(telemetry_object(name, inlet))
        self.store.refresh()

    def pod(self, cores=0.1, memory=None, gpus=0, owner=None, kind="ReplicaSet", **spec):
        name = f"p{next(self._numbers)}"
        pod = objects.pod(name, cores, memory=memory, gpus=gpus, **spec)
        pod["metadata"] |= {"uid": name, "labels": {"app": owner or name}}
        if owner:
            reference = {"controller": True, "kind": kind, "name": owner, "uid": owner}
            pod["metadata"]["ownerReferences"] = [reference]
        return pod

    def ask(self, pod):
        pending = PodInfo.of(pod)
        # The scheduler knows where a pod that is asked about again is not.
        self.store.occupancy.retract(pending.uid, self.now)
        feasible = check_fit(self.store.scheduler_cache(), pending).nodes
        return self.verbs.filter(pending, feasible).passed

    def bind(self, pod, node):
        pod["spec"]["nodeName"] = node
        self.verbs.answers.put_pod(pod)
        self.store.put_pod(pod)

    def place(self, pod):
        """The one node that filter passes, or None."""
        if not (passed := self.ask(pod)):
            return None
        (node,) = passed
        self.bind(pod, node)
        return node

    def place_many(self, pods, **pod):
        """How many each node got. Those that stay pending are under None."""
        return Counter(self.place(self.pod(**pod)) for _ in range(pods))

    def by(self, domain_of, placed):
        return Counter(domain_of(node) for node in placed.elements())

    def by_room(self, placed):
        return self.by(lambda node: self.labels[node][AVAILABILITY_ZONE_LABEL], placed)

    def by_rack(self, placed):
        return self.by(lambda node: self.places[node].rack, placed)
