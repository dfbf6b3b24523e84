"""Whether Coldaisle is installed, once, and with the CRDs that it needs."""

from collections.abc import Iterator
from pathlib import Path

from coldaisle.plugin.doctor.collect.release import Release
from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import (
    ERROR,
    NOTE,
    UNKNOWN,
    WARNING,
    Finding,
    Findings,
    passed,
)
from coldaisle.plugin.doctor.shell import Shell, placeholder
from coldaisle.plugin.doctor.unread import known
from coldaisle.plugin.namespace import USUAL_NAMESPACE
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.chart import chart_crd
from coldaisle_cluster.resources import RESOURCES, CoolingUnit, NodePower
from coldaisle_cluster.resources.base import GROUP, VERSION
from coldaisle_models.support.text import counted

_OPTIONAL_CRDS = frozenset(f"{each.plural}.{GROUP}" for each in (CoolingUnit, NodePower))


def release(snapshot: Snapshot) -> Findings:
    found = known(snapshot.installation.releases)
    if not found:
        yield _no_release(snapshot)
        return
    ours = known(snapshot.installation.release)
    if others := [each for each in found if each != ours]:
        yield Finding(
            ERROR,
            "SeveralReleases",
            "Coldaisle is installed more than once. The schedulers compete for the same pods, and "
            f"the operators undo each other's work. The rest is about {ours}.",
            "Keep one.",
            [_removal(each, snapshot.shell) for each in others],
            [str(each) for each in found],
        )
    if ours.version != snapshot.version:
        message = (
            f"The release has version {ours.version} and this plugin {snapshot.version}, so a "
            "check may expect what the release does not have."
        )
        yield Finding(NOTE, "OtherVersion", message, "Use the plugin of the release's version.")
    if ours.is_shadow:
        yield Finding(
            WARNING,
            "ShadowMode",
            "Shadow mode is on: Coldaisle records its choices, and places and moves no pod.",
            "When you have seen enough:",
            snapshot.upgrade("shadow=false"),
        )
    yield passed(f"{ours}, version {ours.version}.")


def _removal(other: Release, shell: Shell) -> str:
    if other.is_plain_helm_release:
        return shell.helm("uninstall", other.name, "-n", other.namespace)
    return f"# Take Coldaisle out of {other}, as you installed it"


def _no_release(snapshot: Snapshot) -> Finding:
    if snapshot.has_running_program:
        return Finding(NOTE, "OutsideARelease", "Coldaisle runs, but not from its chart.")
    command = snapshot.shell.helm(
        *("install", "coldaisle", str(snapshot.chart), "-n", USUAL_NAMESPACE, "--create-namespace"),
        *("--set", placeholder("IMAGE", "image.repository=")),
    )
    message = "No Deployment in any namespace is from Coldaisle's chart."
    return Finding(ERROR, "NotInstalled", message, "Install it, with your image:", [command])


def crds(snapshot: Snapshot) -> Findings:
    def apply(path: Path) -> str:
        return snapshot.shell.kubectl(
            "apply", "--server-side", "--force-conflicts", "-f", str(path)
        )

    folder = snapshot.chart / "crds"
    if snapshot.unserved:
        is_fatal = not _OPTIONAL_CRDS.issuperset(snapshot.unserved)
        effect = (
            "The operator cannot start, and the extender lets every node pass."
            if is_fatal
            else "The rest of Coldaisle works."
        )
        yield Finding(
            ERROR if is_fatal else WARNING,
            "CrdMissing",
            f"{counted(len(snapshot.unserved), 'CRD', 'is', 'are')} missing. {effect}",
            "",
            # The others may be newer than this plugin's, which would drop their fields.
            [apply(folder / f"{name.partition('.')[0]}.yaml") for name in snapshot.unserved],
            snapshot.unserved,
        )
    if snapshot.malformed:
        yield Finding(
            WARNING,
            "MalformedObject",
            f"{counted(len(snapshot.malformed), 'object', 'is', 'are')} malformed, and ignored.",
            "",
            [snapshot.shell.kubectl("edit", name) for name in snapshot.malformed],
            [f"{name}: {problem}" for name, problem in snapshot.malformed.items()],
        )
    installed = known(snapshot.definitions)
    differences = [
        f"{resource.plural} {difference}"
        for resource in RESOURCES
        if resource.plural in installed
        for difference in _differences(chart_crd(resource.plural), installed[resource.plural])
    ]
    release_ = snapshot.found_release
    if differences and release_ and release_.version != snapshot.version:
        message = "The CRDs are not this plugin's, but they may be right for the release's version."
        yield Finding(UNKNOWN, "CrdsOfOtherVersion", message, objects=differences)
    elif differences:
        yield Finding(
            ERROR if any(" lacks " in each for each in differences) else WARNING,
            "CrdOutdated",
            f"The CRDs are not those of version {snapshot.version}. The API server drops a field "
            "that its CRD lacks, without a word.",
            "",
            [apply(folder)],
            differences,
        )
    yield passed(f"All {len(RESOURCES)} are those of version {snapshot.version}.")


def _differences(wanted: Json, installed: Json) -> Iterator[str]:
    ours, theirs = _our_version(wanted), _our_version(installed)
    if "status" not in theirs.get("subresources", {}):
        yield "lacks the status subresource"
    schemas = (each.get("schema", {}).get("openAPIV3Schema", {}) for each in (ours, theirs))
    yield from _schema_differences(*schemas, path="")
    if ours["additionalPrinterColumns"] != theirs.get("additionalPrinterColumns"):
        yield "has other columns"


def _our_version(definition: Json) -> Json:
    return next((each for each in definition["spec"]["versions"] if each["name"] == VERSION), {})


def _schema_differences(wanted: Json, installed: Json, *, path: str) -> Iterator[str]:
    """How a CRD's schema differs, but for descriptions and fields that only the cluster has."""
    nested = ("items", "additionalProperties")
    rules = (wanted.keys() | installed.keys()) - {"description", "properties", *nested}
    if any(wanted.get(rule) != installed.get(rule) for rule in rules):
        yield f"has other rules for {path or 'its top level'}"
    for name, field in wanted.get("properties", {}).items():
        if theirs := installed.get("properties", {}).get(name):
            yield from _schema_differences(field, theirs, path=f"{path}.{name}")
        else:
            yield f"lacks {path}.{name}"
    for key in nested:
        if key in wanted:
            yield from _schema_differences(wanted[key], installed.get(key, {}), path=f"{path}[]")
