"""Where the nodes stand."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse

from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import ERROR, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.shell import Shell, placeholder
from coldaisle_cluster.objects.annotations import KEYS, annotation_key, intended_key
from coldaisle_cluster.resources.base import is_object_name
from coldaisle_models.hall.conflicts import conflicts
from coldaisle_models.support.text import counted

_RACK, _ZONE = annotation_key("rack"), annotation_key("zone")


def topology(snapshot: Snapshot) -> Findings:
    locations = [each.location for each in snapshot.members.values()]
    if not locations:
        yield Finding(ERROR, "NoNodes", "The cluster has no node to place pods on.")
    yield from _without_rack(snapshot)
    yield from _misplaced_keys(snapshot)
    yield from _ignored_values(snapshot)
    yield from _invalid_zones(snapshot)
    if found := conflicts(locations):
        yield Finding(
            WARNING,
            "ConflictingAnnotations",
            "The annotations cannot all be true, which misleads training.",
            "Export the topology, correct the file and import it.",
            _through_a_file(snapshot.shell),
            found,
        )
    racks = {(each.zone, each.rack) for each in locations}
    zones = counted(len(snapshot.zone_names), "zone")
    yield passed(f"{counted(len(locations), 'node')} in {counted(len(racks), 'rack')} and {zones}.")


def _without_rack(snapshot: Snapshot) -> Findings:
    rackless = [name for name, each in snapshot.members.items() if each.location.rack is None]
    if not rackless:
        return
    fix, commands = (
        "Name its rack.",
        snapshot.annotate(rackless[0], placeholder("RACK", f"{_RACK}=")),
    )
    if len(rackless) > 1:
        fix = "Export the topology, fill in the column `rack` and import it."
        commands = _through_a_file(snapshot.shell)
    message = (
        f"{counted(len(rackless), 'node', 'has', 'have')} no rack. Learning then takes far "
        "longer, and rack caps do not apply."
    )
    yield Finding(WARNING, "NoRack", message, fix, commands, rackless)


def _misplaced_keys(snapshot: Snapshot) -> Findings:
    """A label where an annotation belongs, or an annotation that is spelled almost right."""
    labelled, misspelled = [], []
    for name in snapshot.members:
        record = snapshot.store.record(name)
        for key in record.labels.keys() & set(KEYS) - record.annotations.keys():
            labelled.append((name, (f"{key}={record.labels[key]}",)))
        for key, value in record.annotations.items():
            if (right := intended_key(key)) not in record.annotations:
                # A value that cannot be shown cannot be pasted.
                setting = (
                    f"{right}={value}" if value.isprintable() else placeholder("VALUE", f"{right}=")
                )
                misspelled.append((name, (f"{key}-", setting)))
    for reason, what, changes in (
        ("LabelForAnnotation", "a label where Coldaisle reads only an annotation", labelled),
        ("MisspelledAnnotation", "a misspelled annotation, which is ignored", misspelled),
    ):
        if names := sorted({name for name, _ in changes}):
            message = f"{counted(len(names), 'node', 'has', 'have')} {what}."
            yield Finding(WARNING, reason, message, "", _annotating(changes, snapshot), names)


def _ignored_values(snapshot: Snapshot) -> Findings:
    ignored = [
        (name, problem) for name, each in snapshot.members.items() for problem in each.problems
    ]
    if ignored:
        # A problem starts with its annotation's key.
        removals = [(name, (f"{problem.partition('=')[0]}-",)) for name, problem in ignored]
        yield Finding(
            WARNING,
            "IgnoredAnnotation",
            f"{counted(len(ignored), 'annotation', 'has', 'have')} a value that cannot be used.",
            "Correct each, or remove it:",
            _annotating(removals, snapshot),
            [f"{name}: {problem}" for name, problem in ignored],
        )


def _invalid_zones(snapshot: Snapshot) -> Findings:
    for zone in filterfalse(is_object_name, snapshot.zone_names):
        inside = [name for name, each in snapshot.members.items() if each.location.zone == zone]
        valid = "-".join(re.findall("[a-z0-9]+", zone.lower()))
        setting = f"{_ZONE}={valid}" if is_object_name(valid) else placeholder("ZONE", f"{_ZONE}=")
        yield Finding(
            ERROR,
            "InvalidZoneName",
            f"Zone {zone!r} gets no model and no advice: a zone's name takes only a to z, "
            "digits, '-' and '.'.",
            "Rename it.",
            _annotating(((name, (setting,)) for name in inside), snapshot),
            inside,
        )


def _annotating(changes: Iterable[tuple[str, tuple[str, ...]]], snapshot: Snapshot) -> list[str]:
    """Commands that make the changes. Members that need the same change share one."""
    alike = defaultdict(list)
    for member, change in changes:
        alike[snapshot.kind_of(member), change].append(member)
    return [
        command
        for (kind, change), names in sorted(alike.items())
        for command in snapshot.shell.annotate(kind, names, *change)
    ]


def _through_a_file(shell: Shell) -> list[str]:
    return [
        f"{shell.kubectl('coldaisle', 'topology', 'export')} > coldaisle-topology.csv",
        "${EDITOR:-vi} coldaisle-topology.csv",
        shell.kubectl("coldaisle", "topology", "import", "coldaisle-topology.csv"),
    ]
