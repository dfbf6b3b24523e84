"""The checks, in the order in which one fault leads to the next, and what comes of them.

Nodes that are not ready need no reading, and tainted control-plane nodes without a rack are taken
for virtual machines. A fix gives only the value to set, and no `helm upgrade`, if the release has
another version, is a subchart, or came from Flux, Argo CD or `helm template`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from coldaisle.plugin.doctor.checks.hall import (
    bmcs,
    models,
    power,
    prometheus,
    readings,
    topology,
    units,
    zones,
)
from coldaisle.plugin.doctor.checks.setup import (
    access,
    adoption,
    installation,
    processes,
    uninstall,
    wiring,
)
from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import NOTE, OK, UNKNOWN, WARNING, Finding, Findings, Severity
from coldaisle.plugin.doctor.unread import UnreadError
from coldaisle.plugin.report import Report

Check = Callable[[Snapshot], Findings]

CHECKS: Mapping[str, Check] = {
    "release": installation.release,
    "crds": installation.crds,
    "rights": access.rights,
    "operator": processes.operator,
    "scheduler": processes.scheduler,
    "version": wiring.version,
    "wiring": wiring.wiring,
    "extender": processes.extender,
    "opt-in": adoption.opt_in,
    "namespaces": adoption.namespaces,
    "pending": adoption.pending,
    "topology": topology.topology,
    "prometheus": prometheus.prometheus,
    "readings": readings.readings,
    "models": models.models,
    "drift": models.drift,
    "zones": zones.zones,
    "advice": zones.advice,
    "units": units.units,
    "eviction": access.eviction,
    "power": power.power,
    "bmcs": bmcs.bmcs,
    "uninstall": uninstall.uninstall,
}
BEFORE_UNINSTALL: Mapping[str, Check] = {"uninstall": uninstall.before_uninstall}


@dataclass(frozen=True)
class Result:
    """What one check found."""

    name: str
    severity: Severity
    """That of its worst finding."""
    findings: tuple[Finding, ...]


class Diagnosis(Report):
    severity: Severity
    checks: tuple[Result, ...]

    @property
    def has_problem(self) -> bool:
        return self.severity.rank >= WARNING.rank


def diagnose(snapshot: Snapshot, checks: Mapping[str, Check] = CHECKS) -> Diagnosis:
    results = tuple(_run(name, check, snapshot) for name, check in checks.items())
    return Diagnosis(
        severity=max((each.severity for each in results), key=lambda each: each.rank),
        checks=results,
        warnings=tuple(
            f"{result.name}: {finding.message}"
            for result in results
            for finding in result.findings
            if finding.severity == UNKNOWN
        ),
    )


def _run(name: str, check: Check, snapshot: Snapshot) -> Result:
    found = []
    try:
        for finding in check(snapshot):
            found.append(finding)
    except UnreadError as error:
        extent = "Checked only in part" if found else "Not checked"
        found.append(Finding(UNKNOWN, "NotChecked", f"{extent}: {error}."))
    found.sort(key=lambda each: -each.severity.rank)
    worst = found[0].severity if found else OK
    if worst.rank > NOTE.rank:
        found = [each for each in found if each.severity != OK]
    return Result(name, worst, tuple(found))
