"""The annotations and labels that Coldaisle reads or writes."""

from collections.abc import Iterator

from coldaisle.plugin.doctor.collect.release import (
    CONFIGURATION_ANNOTATION,
    RIGHTS_ANNOTATION,
    ZONES_ANNOTATION,
)
from coldaisle_cluster.objects.annotations import (
    BMC_ANNOTATION,
    KEEP_ON_ANNOTATION,
    SENSOR_ANNOTATIONS,
    TOPOLOGY_FIELDS,
    annotation_key,
)
from coldaisle_cluster.objects.evictable import EVICT_ANNOTATION
from coldaisle_cluster.objects.pods import SPREAD_ANNOTATION
from coldaisle_cluster.objects.power_marks import CORDON_ANNOTATION, POWER_TAINT
from coldaisle_cluster.process import heartbeat
from coldaisle_cluster.resources.base import GROUP
from coldaisle_cluster.resources.cooling_unit import RESTORE_FINALIZER, RESUME_ANNOTATION
from coldaisle_cluster.resources.decisions import RECORD_ANNOTATION
from coldaisle_cluster.resources.node_power import START_FINALIZER
from coldaisle_dev.reference.markdown import code, table
from coldaisle_extender.waking.refused import ROOM_ANNOTATION
from coldaisle_models.hall.topology import Location
from coldaisle_operator.rebalancing.holds import FROM_VALUES_ANNOTATION
from coldaisle_operator.rebalancing.replacement.admission import OPT_IN_LABEL

_OF_NODES = {
    annotation_key("redline_celsius"): "The node's own redline, in place of the zone's.",
    KEEP_ON_ANNOTATION: '`"true"` keeps the node from being switched off.',
    BMC_ANNOTATION: "Its BMC's [names or addresses](../prometheus.md#names), where its series are "
    "not found without them.",
    **{
        key: f"The [sensor](../prometheus.md#sensors) that gives its {code(field)}."
        for field, key in SENSOR_ANNOTATIONS.items()
    },
}
_OF_WORKLOADS = (
    (
        SPREAD_ANNOTATION,
        "A pod's annotation",
        '`"false"` waives the [spreading of replicas](../how-it-works.md#spreading).',
    ),
    (
        EVICT_ANNOTATION,
        "A pod's annotation",
        '`"false"` keeps [rebalancing](../rebalancing.md#which-pods-move) from moving the pod. '
        '`"true"` lets it move one that it would leave alone, such as a Job\'s.',
    ),
    (
        OPT_IN_LABEL,
        "A namespace's or a pod's label",
        "With `namespaceOptIn`, `enabled` on a namespace [opts in](../adoption.md#opting-in) its "
        "new pods, and `disabled` on a pod leaves that one out.",
    ),
)
_OF_UNITS = (
    (
        RESUME_ANNOTATION,
        "A CoolingUnit's annotation",
        "A new value lets Coldaisle control a unit again that is Overridden.",
    ),
)
_OWN = (
    (POWER_TAINT, "A Node's taint", "Its value is the node's state while it is switched."),
    (CORDON_ANNOTATION, "A Node's annotation", "The cordon is Coldaisle's own."),
    (START_FINALIZER, "A NodePower's finalizer", "Its node is started before it is deleted."),
    (RESTORE_FINALIZER, "A CoolingUnit's finalizer", "Its set point is restored first."),
    (ROOM_ANNOTATION, "A Node's annotation", "Touched to wake the pods that strict mode refused."),
    (RECORD_ANNOTATION, "An Event's annotation", "The decision that `explain` shows as made."),
    (
        FROM_VALUES_ANNOTATION,
        "A CoolingZone's annotation",
        "The chart made it, so it stops evicting once it has left the chart's `zones`.",
    ),
    (ZONES_ANNOTATION, "A Deployment's annotation", "The keys of the chart's `zones`."),
    (RIGHTS_ANNOTATION, "A Deployment's annotation", "The rules that the chart gave its account."),
    (
        CONFIGURATION_ANNOTATION,
        "A Deployment's annotation",
        "kube-scheduler's, as installed.",
    ),
    (heartbeat.LABEL, "A Lease's label", "The program that renews it."),
    (f"{GROUP}/report", "A Lease's annotation", "How that program is."),
    (
        f"{GROUP}/takeovers",
        "A Lease's annotation",
        "How long standbys wait to take the lead again.",
    ),
    (f"{GROUP}/model-version", "A ConfigMap's label", "The version of which it holds a part."),
)


def page() -> Iterator[str]:
    yield from ("# Annotations and labels", "## On nodes")
    yield (
        "A Node carries these, and so does a NodeTelemetry that has no Node. Only the rack is "
        "needed to start. [Topology](../topology.md) imports them from a file or from NetBox."
    )
    meanings = {annotation_key(field): _meaning(field) for field in TOPOLOGY_FIELDS} | _OF_NODES
    yield table(("Annotation", "Meaning"), ((code(key), text) for key, text in meanings.items()))
    for title, rows in (
        ("On workloads", _OF_WORKLOADS),
        ("On cooling units", _OF_UNITS),
        ("Written by Coldaisle", _OWN),
    ):
        yield f"## {title}"
        yield table(("Key", "Where", "Meaning"), ((code(key), *rest) for key, *rest in rows))


def _meaning(name: str) -> str:
    field = Location.model_fields[name]
    default = f" The default is {code(field.default)}." if field.default else ""
    return f"{field.description}{default}"
