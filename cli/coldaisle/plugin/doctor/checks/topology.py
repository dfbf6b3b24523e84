"""Where the nodes stand."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from coldaisle.plugin.doctor.findings import ERROR, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.shell import Shell, blank
from coldaisle.plugin.doctor.survey.members import Member
from coldaisle.plugin.doctor.survey.snapshot import Snapshot
from coldaisle_cluster.objects.annotations import KEYS, annotation_key
from coldaisle_cluster.resources.base import is_object_name
from coldaisle_models.hall.conflicts import conflicts
from coldaisle_models.support.text import counted

_RACK, _ZONE = annotation_key("rack"), annotation_key("zone")
_LIKENESS = 0.9
"""High, as every key has the same prefix."""


def topology(snapshot: Snapshot) -> Findings:
    members, shell = snapshot.members, snapshot.shell
    if not members:
        yield Finding(ERROR, "NoNodes", "The cluster has no node to place pods on.")
    yield from _without_rack(members, shell)
    yield from _misplaced_keys(members, shell)
    yield from _ignored_values(members, shell)
    yield from _invalid_zones(members, shell)
    if found := conflicts(each.annotated.location for each in members):
        yield Finding(
            WARNING,
            "ConflictingAnnotations",
            "The annotations cannot all be true, which misleads training.",
            "Export the topology, correct the file and import it.",
            _through_a_file(shell),
            found,
        )
    racks = {(each.zone, each.annotated.location.rack) for each in members}
    zones = counted(len(snapshot.zone_names), "zone")
    yield passed(f"{counted(len(members), 'node')} in {counted(len(racks), 'rack')} and {zones}.")


def _without_rack(members: Sequence[Member], shell: Shell) -> Findings:
    rackless = [each for each in members if each.annotated.location.rack is None]
    if not rackless:
        return
    first = rackless[0]
    fix, commands = (
        "Name its rack.",
        shell.annotate(first.kind, [first.name], blank("RACK", f"{_RACK}=")),
    )
    if len(rackless) > 1:
        fix = "Export the topology, fill in the column `rack` and import it."
        commands = _through_a_file(shell)
    message = (
        f"{counted(len(rackless), 'node', 'has', 'have')} no rack. Learning then takes far "
        "longer, and rack caps do not apply."
    )
    yield Finding(WARNING, "NoRack", message, fix, commands, [each.name for each in rackless])


def _misplaced_keys(members: Sequence[Member], shell: Shell) -> Findings:
    """A label where an annotation belongs, or an annotation that is spelled almost right."""
    strangers = {key for each in members for key in each.annotations}.difference(KEYS)
    meant = {key: get_close_matches(key.lower(), KEYS, 1, _LIKENESS) for key in strangers}
    labelled, misspelled = [], []
    for each in members:
        for key in each.labels.keys() & set(KEYS) - each.annotations.keys():
            labelled.append((each, (f"{key}={each.labels[key]}",)))
        for key, value in each.annotations.items():
            for right in set(meant.get(key, ())) - each.annotations.keys():
                # A value that cannot be shown cannot be pasted.
                setting = f"{right}={value}" if value.isprintable() else blank("VALUE", f"{right}=")
                misspelled.append((each, (f"{key}-", setting)))
    for reason, what, changes in (
        ("LabelForAnnotation", "a label where Coldaisle reads only an annotation", labelled),
        ("MisspelledAnnotation", "a misspelled annotation, which is ignored", misspelled),
    ):
        if names := sorted({each.name for each, _ in changes}):
            message = f"{counted(len(names), 'node', 'has', 'have')} {what}."
            yield Finding(WARNING, reason, message, "", _annotating(changes, shell), names)


def _ignored_values(members: Sequence[Member], shell: Shell) -> Findings:
    ignored = [(each, problem) for each in members for problem in each.annotated.problems]
    if ignored:
        # A problem starts with its annotation's key.
        removals = [(each, (f"{problem.partition('=')[0]}-",)) for each, problem in ignored]
        yield Finding(
            WARNING,
            "IgnoredAnnotation",
            f"{counted(len(ignored), 'annotation', 'has', 'have')} a value that cannot be used.",
            "Correct each, or remove it:",
            _annotating(removals, shell),
            [f"{each.name}: {problem}" for each, problem in ignored],
        )


def _invalid_zones(members: Sequence[Member], shell: Shell) -> Findings:
    for zone in sorted(name for name in {m.zone for m in members} if not is_object_name(name)):
        inside = [each for each in members if each.zone == zone]
        valid = "-".join(re.findall("[a-z0-9]+", zone.lower()))
        setting = f"{_ZONE}={valid}" if is_object_name(valid) else blank("ZONE", f"{_ZONE}=")
        yield Finding(
            ERROR,
            "InvalidZoneName",
            f"Zone {zone!r} gets no model and no advice: a zone's name takes only a to z, "
            "digits, '-' and '.'.",
            "Rename it.",
            _annotating(((each, (setting,)) for each in inside), shell),
            [each.name for each in inside],
        )


def _annotating(changes: Iterable[tuple[Member, tuple[str, ...]]], shell: Shell) -> list[str]:
    """The members that need the same change share a command."""
    alike = defaultdict(list)
    for member, change in changes:
        alike[member.kind, change].append(member.name)
    return [
        command
        for (kind, change), names in sorted(alike.items())
        for command in shell.annotate(kind, names, *change)
    ]


def _through_a_file(shell: Shell) -> list[str]:
    return [
        f"{shell.kubectl('coldaisle', 'topology', 'export')} > coldaisle-topology.csv",
        "${EDITOR:-vi} coldaisle-topology.csv",
        shell.kubectl("coldaisle", "topology", "import", "coldaisle-topology.csv"),
    ]
