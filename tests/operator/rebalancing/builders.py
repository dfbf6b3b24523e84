"""A cluster of the nodes a, b, c and d, on which a draws twice as much for the same work."""

from coldaisle_cluster.objects.nodes import NodeInfo
from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_lab.cluster import objects
from coldaisle_models.hall.readings import Reading
from coldaisle_operator.rebalancing.holds import Snapshot
from coldaisle_operator.rebalancing.recommend import recommend, running_pods
from coldaisle_operator.rebalancing.records import Candidate
from coldaisle_operator.rebalancing.workloads import Workloads
from tests.builders import NOW, locations, model, timestamp

PLACES = locations("abcd")
MODEL = model(PLACES, busy_watts={"a": 800})
HALVES = {"a": "west", "b": "west", "c": "east", "d": "east"}
LONG_AGO = NOW - 86_400


def pod(name, node="a", cores=1, kind="ReplicaSet", since=LONG_AGO, metadata=None, **spec):
    """Running and ready. Its app, which is also its owner, is its name up to the first dash."""
    app = name.partition("-")[0]
    item = objects.pod(name, cores, nodeName=node, **spec)
    owners = [{"controller": True, "kind": kind, "name": app, "uid": app}] if kind else []
    item["metadata"] |= {
        "uid": name,
        "labels": {"app": app},
        "ownerReferences": owners,
        "creationTimestamp": timestamp(since),
    } | (metadata or {})
    ready = {"type": "Ready", "status": "True"}
    item["status"] = {"phase": "Running", "startTime": timestamp(since), "conditions": [ready]}
    return item


def pair(app, **fields):
    """One replica on a, and one that has no reason to leave d."""
    return [pod(f"{app}-1", **fields), pod(f"{app}-2", "d", **fields)]


def owner_of(item, replicas=2, **changes):
    """The pod's settled controller, with those changes to its template's spec."""
    app, labels = item["metadata"]["labels"]["app"], item["metadata"]["labels"]
    spec = {key: value for key, value in item["spec"].items() if key != "nodeName"} | changes
    generation = 2 if changes else 1
    return {
        "metadata": {"name": app, "uid": app, "generation": generation},
        "spec": {"replicas": replicas, "template": {"metadata": {"labels": labels}, "spec": spec}},
        "status": {"replicas": replicas, "observedGeneration": generation},
    }


def requesting(requests, **container):
    resources = {"requests": requests, "limits": requests}
    return {"containers": [{"name": "main", "resources": resources, **container}]}


def nodes(**changes):
    """`changes` has each node's `spec`, and what to add to its `allocatable`."""
    records = {}
    for place in PLACES:
        item = objects.node(place, {"half": HALVES[place.node], "number": str(ord(place.node))})
        item["spec"] = dict(changes.get(place.node, {}))
        item["status"]["allocatable"] |= item["spec"].pop("allocatable", {})
        records[place.node] = NodeInfo.of(item)
    return records


def workloads(pods, node_records=None, record=Candidate.of, **fields):
    records = {each["metadata"]["uid"]: record(each, NOW) for each in pods}
    return Workloads(node_records or nodes(), records, **fields)


class Cluster:
    def __init__(self, pods, spec=None, status=None, node_records=None, now=NOW, **readings):
        """Nodes read 20 °C now, unless `readings` has another."""
        self.pods, self.store = pods, ClusterStore(lambda: now)
        item = {"metadata": {"name": "default"}, "spec": spec or {}, "status": status or {}}
        self.zone = CoolingZone.model_validate(item)
        self.store.put_zone(item)
        self.store.use_model("default", MODEL)
        readings = dict.fromkeys("abcd", Reading(now, 20.0)) | readings
        for place in PLACES:
            self.store.put_node(objects.node(place))
            self.store.put_reading(place.node, readings[place.node])
        for each in pods:
            self.store.put_pod(each)
        self.state = self.store.states()["default"]
        zones = {"default": self.zone}
        self.snapshot = Snapshot(
            self.store.fleet(), zones, node_records or nodes(), readings, True, now
        )

    def plan(self, record=Candidate.of, **fields):
        counted = workloads(self.pods, self.snapshot.nodes, record, **fields)
        return recommend(self.snapshot, counted, self.state, running_pods(self.store, self.state))


def names(plan):
    return [move.pod for move in plan.next_batch]
