"""A healthy cluster as a snapshot, and changes to it."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from coldaisle.plugin.doctor.collect.release import releases
from coldaisle.plugin.doctor.collect.snapshot import Installation, Snapshot
from coldaisle.plugin.doctor.shell import Shell
from coldaisle.plugin.doctor.unread import UnreadError
from coldaisle_cluster.process.heartbeat import Heartbeat, Role, Roll, Verdict
from coldaisle_cluster.resources import (
    RESOURCES,
    CoolingZone,
    ModelVersion,
    NodeTelemetry,
    ThermalModel,
)
from coldaisle_cluster.resources.source_report import FieldReport, SourceReport
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_dev.crds import crd
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_models.bundle.manifest import Contest
from tests.builders import NOW, node_object, timestamp

_PLURALS = {"nodes": "nodes", "telemetry": NodeTelemetry.plural, "zones": CoolingZone.plural}
VERSION = ModelVersion(
    version="v1",
    sha256="0",
    namespace=NAMESPACE,
    config_maps=(),
    trained_at=NOW,
    topology_fingerprint="0",
    inlet=Contest(method="physical"),
)
ADVICE = {
    "expiresAt": NOW + 60,
    "supplyCelsius": 20,
    "limitingInlet": "a",
    "safeSupplyCelsius": 20,
    "furtherGainKelvin": 0,
    "estimatedSavingWatts": 0,
}
SERVING = Heartbeat(
    holder="pod",
    role=Role.SERVING,
    started_at=NOW - 7200,
    renewed_at=NOW,
    placed_pods=9,
    last_placed_at=NOW,
)


def healthy(chart):
    """Nodes a and b, under that chart as Helm installs it."""
    deployments = deepcopy(chart.of_kind("Deployment"))
    for each in deployments:
        each["metadata"]["annotations"]["meta.helm.sh/release-name"] = "coldaisle"
    (release,) = releases(deployments)
    lease = {"holderIdentity": "pod_1", "renewTime": timestamp(NOW), "leaseDurationSeconds": 15}
    installation = Installation(
        releases=(release,),
        release=release,
        pods=(),
        leases=[{"metadata": {"name": "coldaisle-scheduler"}, "spec": lease}],
        roll=Roll((SERVING,), Verdict(answered_pods=9)),
        denied=(),
        source_report=report(),
        scheduler_configuration=chart.find("ConfigMap", "scheduler")["data"]["config.yaml"],
        control_plane_schedulers=(),
    )
    return Snapshot(
        now=NOW,
        shell=Shell(),
        version=release.version,
        chart=Path("chart"),
        server_version="v1.34.1+k3s1",
        installation=installation,
        unserved=(),
        definitions={each.plural: crd(each) for each in RESOURCES},
        malformed={},
        store=_store(nodes(), telemetry(), zones()),
        unread={},
        models=models(("Drifted", "False", "ModelFits", "")),
        load_problems={},
        has_opted_in_pod=True,
        pending_pods=(),
        workloads=(),
        namespace_labels={},
        has_policy=False,
        has_kyverno_rule=False,
    )


def changed(snapshot, **changes):
    own = {key: changes.pop(key) for key in changes.keys() & set(Installation._fields)}
    kinds = {key: changes.pop(key) for key in changes.keys() & _PLURALS.keys()}
    unread = {_PLURALS[key]: each for key, each in kinds.items() if isinstance(each, UnreadError)}
    listed = {key: {} if _PLURALS[key] in unread else each for key, each in kinds.items()}
    usual = {"nodes": nodes(), "telemetry": telemetry(), "zones": zones()}
    if kinds:
        changes |= {"store": _store(**usual | listed), "unread": unread}
    return replace(snapshot, installation=snapshot.installation._replace(**own), **changes)


def _store(nodes, telemetry, zones):
    store = ClusterStore(lambda: NOW)
    for item in nodes.values():
        store.put_node(item)
    for each in telemetry.values():
        store.put_telemetry(each.to_object())
    for each in zones.values():
        store.put_zone(each.to_object())
    return store


def nodes(*others):
    items = (node_object("a"), node_object("b"), *others)
    return {each["metadata"]["name"]: each for each in items}


def reading(name, **status):
    usual = {
        "observedAt": timestamp(NOW),
        "inletCelsius": 20,
        "powerWatts": 99,
        "cpuUtilization": 0,
    }
    return NodeTelemetry.model_validate({"metadata": {"name": name}, "status": usual | status})


def telemetry(**of_b):
    return {"a": reading("a"), "b": reading("b", **of_b)}


def report(**of_inlets):
    fields = {"inlet_celsius": of_inlets, "power_watts": {}}
    return SourceReport(
        fields={name: FieldReport(exporters={"ipmi": 2}, **own) for name, own in fields.items()}
    )


def _resource(kind, conditions, spec, status):
    keys = ("type", "status", "reason", "message", "lastTransitionTime")
    status["conditions"] = [dict(zip(keys, (*each, NOW), strict=True)) for each in conditions]
    item = {"metadata": {"name": "default"}, "spec": spec or {}, "status": status}
    return {"default": kind.model_validate(item)}


def zones(*conditions, spec=None, **status):
    return _resource(CoolingZone, conditions, spec, {"advice": ADVICE} | status)


def models(*conditions, spec=None, current=VERSION, **status):
    return _resource(ThermalModel, conditions, spec, status | {"current": current})


def operator_pod(age_seconds=600, phase="Running", conditions=(), **container):
    labels = {"name": "coldaisle", "instance": "coldaisle", "component": "operator"}
    status = {"name": "operator", "image": "localhost/coldaisle", "ready": False} | container
    return {
        "metadata": {
            "name": "operator-1",
            "namespace": NAMESPACE,
            "creationTimestamp": timestamp(NOW - age_seconds),
            "labels": {f"app.kubernetes.io/{key}": value for key, value in labels.items()},
        },
        "status": {
            "phase": phase,
            "conditions": conditions,
            "containerStatuses": [status] if container else [],
        },
    }
