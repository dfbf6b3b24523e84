"""The NodeTelemetry that placement goes by, whoever writes it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import ERROR, NOTE, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.shell import placeholder
from coldaisle.plugin.doctor.unread import UnreadError, known
from coldaisle_cluster.objects.annotations import SENSOR_ANNOTATIONS
from coldaisle_cluster.objects.telemetry import TelemetryInfo
from coldaisle_models.hall.readings import STALE_SECONDS, Reading
from coldaisle_models.support.text import counted

_MINUTES = f"{STALE_SECONDS / 60:g} minutes"
_NOT_FRESH = {
    "NoReading": "no reading",
    "StaleReading": f"no reading from the last {_MINUTES}",
    "ReadingFromTheFuture": f"a reading from over {_MINUTES} in the future",
    "UndatedReading": "a reading without observedAt, which is ignored",
}


def readings(snapshot: Snapshot) -> Findings:
    telemetry = known(snapshot.telemetry)
    if not snapshot.members_up:
        raise UnreadError("no node is up")
    fresh: dict[str, Reading] = {}
    silent = defaultdict(list)
    for name in snapshot.members_up:
        latest = telemetry.get(name) or TelemetryInfo(None)
        if latest.reading and latest.reading.is_fresh(snapshot.now):
            fresh[name] = latest.reading
        else:
            silent[_why_not_fresh(latest, snapshot.now)].append(name)

    for reason, names in silent.items():
        message = f"{counted(len(names), 'node', 'has', 'have')} {_NOT_FRESH[reason]}."
        if not fresh:
            message += " Pods are placed without regard to heat."
        severity = WARNING if fresh else ERROR
        yield Finding(severity, reason, message, *_remedy(snapshot, reason, names), names)
    yield from _impossible({name: telemetry[name] for name in fresh}, snapshot)
    yield from _incomplete(fresh, snapshot)
    yield from _leftovers(snapshot)
    yield passed(f"{counted(len(fresh), 'node', 'has', 'have')} a fresh reading.")


def _why_not_fresh(latest: TelemetryInfo, now: float) -> str:
    if latest.reading is None:
        return "UndatedReading" if latest.is_undated else "NoReading"
    return "StaleReading" if latest.reading.observed_at < now else "ReadingFromTheFuture"


def _remedy(snapshot: Snapshot, reason: str, names: Sequence[str]) -> tuple[str, list[str]]:
    if reason == "ReadingFromTheFuture":
        return "Set the clock of what samples them, or its time zone.", []
    if reason == "UndatedReading":
        return "Have their writer set status.observedAt.", []
    if snapshot.reads_prometheus is not False:
        return (
            "Mend what the checks `operator` and `prometheus` find. If they pass, see whether "
            "Prometheus scrapes these nodes' exporters.",
            [],
        )
    return (
        "The operator reads no Prometheus, so something else must write each NodeTelemetry's "
        "status, through the subresource. See to that writer, or name a Prometheus:",
        snapshot.upgrade(placeholder("URL", "prometheus.url=")),
    )


def _impossible(telemetry: Mapping[str, TelemetryInfo], snapshot: Snapshot) -> Findings:
    values = [
        f"{name}: {field} {value:g}"
        for name, latest in telemetry.items()
        for field, value in latest.impossible_values.items()
    ]
    if values:
        yield Finding(
            WARNING,
            "ImpossibleValue",
            f"{counted(len(values), 'value', 'is', 'are')} impossible, and so unknown.",
            "Write °C, watts, and utilisation from 0 to 1.",
            [snapshot.shell.kubectl("get", "nodetelemetries")],
            values,
        )


def _incomplete(fresh: Mapping[str, Reading], snapshot: Snapshot) -> Findings:
    def lacking(field: str) -> list[str]:
        return [
            name
            for name, reading in fresh.items()
            if getattr(reading, field) is None
            and (name in snapshot.store.nodes or field == "inlet_celsius")
            and dict(snapshot.members[name].sensors).get(field, "").lower() != "none"
        ]

    has_inlets = any(each.inlet_celsius is not None for each in fresh.values())
    if blind := lacking("inlet_celsius") if has_inlets else list(fresh):
        key = SENSOR_ANNOTATIONS["inlet_celsius"]
        effect = "it is estimated" if has_inlets else "pods are placed without regard to heat"
        yield Finding(
            WARNING if has_inlets else ERROR,
            "NoInlet",
            f"{counted(len(blind), 'node', 'has', 'have')} no inlet temperature, so {effect}.",
            "Mend what the check `prometheus` finds. If the sensor's name is an unusual one, give "
            "it; for a node that has no sensor, give `none`:",
            snapshot.annotate(blind[0], placeholder("SENSOR", f"{key}=")),
            blind,
        )
    if names := lacking("cpu_utilization"):
        yield Finding(
            WARNING,
            "NoCpuUtilization",
            f"{counted(len(names), 'node', 'reports', 'report')} no CPU utilisation, so no power "
            "curve is learned there.",
            "Run node_exporter on each, and scrape it at least once a minute.",
            objects=names,
        )
    if names := lacking("power_watts"):
        message = (
            f"{counted(len(names), 'node', 'reports', 'report')} no power, so it is estimated."
        )
        yield Finding(NOTE, "NoPower", message, objects=names)


def _leftovers(snapshot: Snapshot) -> Findings:
    used = known(snapshot.nodes).keys() | snapshot.members.keys()
    if names := sorted(known(snapshot.telemetry).keys() - used):
        yield Finding(
            NOTE,
            "TelemetryWithoutNode",
            f"{counted(len(names), 'reading', 'has', 'have')} the name of no Node, and no rack.",
            "Name each NodeTelemetry after its Node. Give a sensor on other equipment a rack.",
            objects=names,
        )
