"""Small zones whose physics can be worked out by hand, and the API objects that describe them."""

from datetime import UTC, datetime

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.manifest import Contest, InletManifest, Manifest, PowerManifest
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.topology import Location

NOW = 1_800_000_000.0
CPUS = 10
IDLE_WATTS = 100.0
BUSY_WATTS = 400.0


def locations(names, zone="default", **racks):
    """Each node stands in a rack of its own unless `racks` says otherwise."""
    return tuple(Location(node=n, zone=zone, rack=racks.get(n, n), cpus=CPUS) for n in names)


def graph(nodes, constants, input_shape):
    body = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, input_shape[:2])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(body, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def bundle(places, heats=None, idle_rise=None, busy_watts=None):
    """`heats["a", "b"]` is the kelvin that full load on a adds to the inlet of b."""
    names = [place.node for place in places]
    count = len(names)
    busy = np.array([(busy_watts or {}).get(name, BUSY_WATTS) for name in names], np.float32)
    heat = np.zeros((count, count), np.float32)
    for (source, inlet), kelvin in (heats or {}).items():
        heat[names.index(source), names.index(inlet)] = kelvin / busy[names.index(source)]
    rise = np.array([(idle_rise or {}).get(name, 0.0) for name in names], np.float32)
    power = graph(
        [
            helper.make_node("Squeeze", ["x", "axis"], ["cpu"]),
            helper.make_node("Mul", ["cpu", "busy"], ["extra"]),
            helper.make_node("Add", ["extra", "idle"], ["y"]),
        ],
        {"axis": np.array([2]), "busy": busy, "idle": np.array(IDLE_WATTS, np.float32)},
        [None, count, 1],
    )
    inlet = graph(
        [helper.make_node("Gemm", ["x", "heat", "offset"], ["y"])],
        {"heat": heat, "offset": rise - heat.sum(axis=0) * np.float32(IDLE_WATTS)},
        [None, count],
    )
    contest = Contest(method="given")
    manifest = Manifest(
        zone=places[0].zone,
        locations=places,
        trained_from=0,
        trained_until=NOW,
        power=PowerManifest(
            contest=contest,
            inputs=("cpu_utilization",),
            typical=((0.5,),) * count,
            metered=(True,) * count,
        ),
        inlet=InletManifest(
            contest=contest,
            lag_seconds=300,
            sensed=(True,) * count,
            typical_watts=(IDLE_WATTS,) * count,
        ),
    )
    graphs = {"power": power.SerializeToString(), "inlet": inlet.SerializeToString()}
    return Bundle(manifest, graphs)


def model(places, **physics):
    return ZoneModel(bundle(places, **physics))


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def annotated(name, **annotations):
    keys = {f"coldaisle.dev/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return {"metadata": {"name": name, "annotations": keys}}


def node_object(name, **annotations):
    return annotated(name, **{"rack": name} | annotations) | {
        "status": {"capacity": {"cpu": str(CPUS)}}
    }


def telemetry_object(name, inlet=20.0, cpu=0.0, at=NOW, **annotations):
    status = {"observedAt": timestamp(at), "inletCelsius": inlet, "cpuUtilization": cpu}
    return annotated(name, **annotations) | {"status": status}


def pod_object(uid, cpu="1", node=None, started_at=None, owner=None, owner_kind="ReplicaSet"):
    container = {"name": "main", "resources": {"requests": {"cpu": cpu}} if cpu else {}}
    pod = {
        "metadata": {"name": uid, "uid": uid},
        "spec": {"nodeName": node, "containers": [container]},
        "status": {"phase": "Pending"},
    }
    if owner:
        pod["metadata"]["ownerReferences"] = [
            {"controller": True, "kind": owner_kind, "uid": owner}
        ]
    if started_at is not None:
        state = {"running": {"startedAt": timestamp(started_at)}}
        pod["status"] = {
            "phase": "Running",
            "containerStatuses": [{"name": "main", "state": state}],
        }
    return pod


def owned_pod(name, owner, cpu="1", node=None, started_at=None, kind="StatefulSet", gpus=0):
    """In the namespace `shop`."""
    pod = pod_object(name, cpu, node, started_at, owner, kind)
    pod["metadata"]["namespace"] = "shop"
    pod["metadata"]["ownerReferences"][0]["name"] = owner
    if gpus:
        pod["spec"]["containers"][0]["resources"]["limits"] = {"nvidia.com/gpu": str(gpus)}
    return pod
