"""What the operator says that it found in Prometheus."""

from collections import defaultdict
from collections.abc import Mapping

from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import ERROR, NOTE, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.shell import placeholder
from coldaisle.plugin.doctor.unread import known
from coldaisle_cluster.objects.annotations import BMC_ANNOTATION
from coldaisle_cluster.resources.source_report import FieldReport
from coldaisle_models.support.text import counted
from coldaisle_operator.sources.queries.source import MAIN_FIELDS

_SENSOR_VALUES = {"inlet_celsius": "inletSensors", "power_watts": "powerSensors"}


def prometheus(snapshot: Snapshot) -> Findings:
    # A report outlives the setting that it was made under.
    if snapshot.reads_prometheus is False:
        yield passed("Not used: something else writes the readings.")
        return
    report = known(snapshot.installation.source_report)
    if report is None and snapshot.reads_prometheus is None:
        yield passed("The operator has never read one.")
        return
    if report is None:
        message = "The operator has not read Prometheus yet. It does within a minute of its start."
        yield Finding(WARNING, "NotReadYet", message, "", snapshot.logs("operator"))
        return
    yield from _failures(report.fields, snapshot)
    answered = {name: field for name, field in report.fields.items() if not field.error}
    yield from _unmatched(answered, snapshot)
    for name, field in answered.items():
        yield from _discarded_values(name, field)
        yield from _passed_over(name, field, snapshot)
    snapshot.require_operator()
    exporters = sorted({name for field in answered.values() for name in field.exporters})
    yield passed(f"Every query is answered. In use: {', '.join(exporters) or 'no series'}.")


def _failures(fields: Mapping[str, FieldReport], snapshot: Snapshot) -> Findings:
    failed = defaultdict(list)
    for name, field in fields.items():
        if field.error:
            failed[field.error].append(name)
    for error, names in failed.items():
        if len(names) == len(fields) > 1:
            yield _unreachable(error, snapshot)
            continue
        own = [key for key in _own_queries(snapshot) if key.partition("/")[0] in names]
        # Helm would take the dot in a zone's name for the end of a key.
        settings = [
            placeholder("QUERY", f"prometheus.queries.{key}=") for key in own if "." not in key
        ][:1]
        yield Finding(
            ERROR if set(names) & set(MAIN_FIELDS) else WARNING,
            "QueryFails",
            f"The query for {', '.join(names)} fails: {error}",
            "Correct it." if own else "Mend that in Prometheus.",
            snapshot.upgrade(*settings) if settings else (),
        )


def _unreachable(error: str, snapshot: Snapshot) -> Finding:
    fix, setting = (
        "Name a URL that the operator's pod can reach.",
        placeholder("URL", "prometheus.url="),
    )
    if "credentials" in error:
        fix = "Name a Secret in the release's namespace, with the key `token`."
        setting = placeholder("TOKEN_SECRET", "prometheus.credentials.token.secretName=")
    elif error.startswith("TLS"):
        fix = "Name a Secret in the release's namespace, with the authority's `ca.crt`."
        setting = placeholder("CA_SECRET", "prometheus.credentials.ca.secretName=")
    message = f"No query is answered: {error}"
    return Finding(ERROR, "PrometheusUnreachable", message, fix, snapshot.upgrade(setting))


def _unmatched(fields: Mapping[str, FieldReport], snapshot: Snapshot) -> Findings:
    """Series that fit no node.

    A Prometheus may well know machines outside the cluster, so they matter only while some node has
    none.
    """
    members = set(snapshot.members_up)
    wanted, spare, lacking = set[str](), set[str](), set[str]()
    for field in fields.values():
        if field.unmatched_series:
            without = field.nodes_without_series
            nodes = members.intersection(without.first if without else ())
            (wanted if nodes else spare).update(field.unmatched_series.first)
            lacking |= nodes
    if wanted:
        first = min(lacking)
        yield Finding(
            WARNING,
            "UnmatchedSeries",
            f"Series with these names fit no node, while nodes such as {first} have none.",
            "Give each such node the name or address that its series have:",
            snapshot.annotate(first, placeholder("BMC", f"{BMC_ANNOTATION}=")),
            sorted(wanted),
        )
    elif spare:
        message = "Series with these names fit no node, but no node lacks theirs."
        yield Finding(NOTE, "SpareSeries", message, objects=sorted(spare))


def _discarded_values(name: str, field: FieldReport) -> Findings:
    if frozen := field.frozen:
        message = f"The {name} of {counted(frozen.count, 'node')} is frozen, and so unknown."
        fix = "Restart the BMC of each, as with `ipmitool mc reset cold`."
        yield Finding(WARNING, "FrozenSensor", message, fix, objects=frozen.first)
    if aside := field.set_aside:
        message = (
            f"The latest {name} of {counted(aside.count, 'node')} is impossible or contradictory."
        )
        yield Finding(NOTE, "SampleSetAside", message, objects=aside.first)


def _passed_over(name: str, field: FieldReport, snapshot: Snapshot) -> Findings:
    if field.passed_over and name in _SENSOR_VALUES:
        yield Finding(
            NOTE,
            "UnknownSensors",
            f"Some servers have no sensor that is known to give {name}. These were passed over.",
            "If one of them is right, name it:",
            snapshot.upgrade(placeholder("SENSOR", f"prometheus.{_SENSOR_VALUES[name]}={{", "}")),
            field.passed_over.first,
        )


def _own_queries(snapshot: Snapshot) -> list[str]:
    """The FIELD or FIELD/ZONE of each."""
    return [each.partition("=")[0] for each in snapshot.operator_flags("--query")]
