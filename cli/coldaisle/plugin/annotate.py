"""Between a topology file and the annotations in a cluster."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from coldaisle.arguments.inputs import read_options, strangers
from coldaisle.console import stderr, warn, warn_about
from coldaisle.plugin.reader import NODES
from coldaisle.plugin.report import Report
from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.objects.annotations import (
    TOPOLOGY_FIELDS,
    Annotated,
    annotation_key,
    is_annotated,
    read_annotations,
    to_annotations,
)
from coldaisle_cluster.resources import NodeTelemetry
from coldaisle_cluster.resources.base import GROUP, is_object_name
from coldaisle_models.files import netbox, topology
from coldaisle_models.files.tables.options import ReadOptions
from coldaisle_models.files.tables.source import readable_twice
from coldaisle_models.files.tables.table import Layout, Table, header_of
from coldaisle_models.hall.conflicts import conflicts
from coldaisle_models.hall.topology import Location, by_zone
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import quoted

Wanted = dict[str, dict[str, str | None]]
"""Annotations by node. None removes one."""

_EITHER_KIND = Layout(("rack",), ("node", "name"), topology.LAYOUT.limit)
_SETTING_KEYS = {name: f"{GROUP}/{name.replace('_', '-')}" for name in topology.SETTINGS}


@dataclass(frozen=True)
class _Target:
    """A Node, or a NodeTelemetry that has none."""

    path: str
    item: Json
    is_node: bool

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.item["metadata"].get("annotations") or {}

    @property
    def settings(self) -> topology.Settings:
        return {name: self.annotations.get(key) for name, key in _SETTING_KEYS.items()}

    def after(self, changes: Mapping[str, str | None]) -> "_Target":
        merged = {**self.annotations, **changes}
        annotations = {key: value for key, value in merged.items() if value is not None}
        metadata = self.item["metadata"] | {"annotations": annotations}
        return _Target(self.path, self.item | {"metadata": metadata}, self.is_node)


class Topology(Report):
    nodes: tuple[Location, ...]


async def export_topology(api: Api) -> tuple[Topology, dict[str, topology.Settings]]:
    """The locations, and each node's other annotations."""
    targets = await _targets(api)
    members = _members(targets.values())
    _report_problems(members)
    zones = by_zone(member.location for member in members)
    nodes = tuple(each for locations in zones.values() for each in locations)
    return Topology(nodes=nodes), {each.node: targets[each.node].settings for each in nodes}


async def import_topology(
    api: Api,
    file: Path,
    zone_from: netbox.ZoneColumn | None,
    dry_run: bool,
    from_top: Sequence[str] = (),
    columns: Sequence[str] | None = None,
) -> None:
    options = read_options(columns, None, topology.ANNOTATIONS_LAYOUT, netbox.LAYOUT)
    targets = await _targets(api)
    if not targets:
        raise InputError("the cluster has no nodes")
    with readable_twice(file, _EITHER_KIND.limit) as path:
        wanted = _from_file(path, targets, zone_from, from_top, options)
    nodes = {name for name, target in targets.items() if target.is_node}
    warn_about(f"not in {file}, so left as they are", sorted(nodes - wanted.keys()))

    changes = {
        name: changed
        for name, annotations in sorted(wanted.items())
        if (changed := _changes(targets[name], annotations))
    }
    # The API server checks every change first, so that a refusal leaves nothing half done.
    for name, changed in changes.items():
        await api.patch(targets[name].path, {"metadata": {"annotations": changed}}, dryRun="All")
    for name, changed in changes.items():
        if not dry_run:
            await api.patch(targets[name].path, {"metadata": {"annotations": changed}})
        print(f"{name}: {_describe(targets[name], changed)}")

    _report_problems(_members(each.after(changes.get(name, {})) for name, each in targets.items()))
    done = "would change (dry run)" if dry_run else "changed"
    stderr.print(f"{len(changes):,} {done}, {len(wanted) - len(changes):,} unchanged")


async def _targets(api: Api) -> dict[str, _Target]:
    targets = {}
    for path, is_node in ((NodeTelemetry.path(), False), (NODES, True)):
        try:
            items = await api.items(path)
        except ApiError as error:
            # Racks can be annotated before Coldaisle is installed.
            if is_node or error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
                raise
            continue
        for item in items:
            name = item["metadata"]["name"]
            targets[name] = _Target(f"{path}/{name}", item, is_node)
    return targets


def _members(targets: Iterable[_Target]) -> list[Annotated]:
    return [read_annotations(t.item) for t in targets if t.is_node or is_annotated(t.item)]


def _from_file(
    file: Path,
    targets: Mapping[str, _Target],
    zone_from: netbox.ZoneColumn | None,
    from_top: Sequence[str],
    options: ReadOptions,
) -> Wanted:
    if _is_netbox(file, options):
        return _from_netbox(file, targets, zone_from, from_top, options)
    if zone_from or from_top:
        option = "--zone-from" if zone_from else "--from-top"
        raise InputError(f"{option} is for NetBox's export, and {file} is a topology file")
    return _from_topology(file, targets, options)


def _is_netbox(file: Path, options: ReadOptions) -> bool:
    """Only NetBox's export has names and racks, but no column for the node."""
    header = header_of(file, _EITHER_KIND, options)
    return "name" in header.fields and "rack" in header.fields and "node" not in header.fields


def _from_topology(file: Path, targets: Mapping[str, _Target], options: ReadOptions) -> Wanted:
    table = Table(file, topology.ANNOTATIONS_LAYOUT, options)
    keys = [annotation_key(field) for field in TOPOLOGY_FIELDS if field in table.columns]
    if not keys and table.columns.keys().isdisjoint(_SETTING_KEYS):
        fields = ", ".join((*TOPOLOGY_FIELDS, *_SETTING_KEYS))
        raise InputError(f"{file}: there is nothing to import. The columns are {fields}.")
    nodes = topology.read_nodes(table)
    unknown = strangers([each.node for each, _ in nodes], file, list(targets), "the cluster")
    warn_about("not in the cluster, so skipped", unknown)
    return {
        location.node: dict.fromkeys(keys)
        | to_annotations(location, only_set=True)
        | {_SETTING_KEYS[name]: value for name, value in settings.items()}
        for location, settings in nodes
        if location.node in targets
    }


def _from_netbox(
    file: Path,
    targets: Mapping[str, _Target],
    zone_from: netbox.ZoneColumn | None,
    from_top: Sequence[str],
    options: ReadOptions,
) -> Wanted:
    zones = {name: read_annotations(each.item).location.zone for name, each in targets.items()}
    devices = netbox.read_netbox(file, zones, zone_from, from_top, options)
    if not devices.locations:
        strangers(devices.unmatched, file, list(targets), "the cluster")
    warn_about("devices that are no node, so skipped", devices.unmatched)
    if not devices.has_positions:
        warn(
            f"{file} has no column Position, so no slot is set. "
            "In NetBox, export All Data, or add the column to the table first."
        )
    elif not from_top:
        stderr.print(
            "NetBox's export does not say which racks have descending units, so all are taken "
            "to be numbered from the floor. Name those numbered from the top with --from-top RACK."
        )
    return {each.node: dict(to_annotations(each, only_set=True)) for each in devices.locations}


def _changes(target: _Target, wanted: Mapping[str, str | None]) -> dict[str, str | None]:
    """A value that holds already, as the default zone does unwritten, is no change."""
    in_force = {**target.annotations, **to_annotations(read_annotations(target.item).location)}
    return {
        key: value
        for key, value in wanted.items()
        if (key in target.annotations if value is None else value != in_force.get(key))
    }


def _describe(target: _Target, changes: Mapping[str, str | None]) -> str:
    def shown(value: str | None) -> str:
        return "none" if value is None else quoted(value)

    return ", ".join(
        f"{key.partition('/')[2]} {shown(target.annotations.get(key))} -> {shown(value)}"
        for key, value in changes.items()
    )


def _report_problems(members: list[Annotated]) -> None:
    locations = [member.location for member in members]
    for member in members:
        for problem in member.problems:
            warn(f"{member.location.node}: {problem}")
    for conflict in conflicts(locations):
        warn(conflict)
    warn_about("no rack", sorted(each.node for each in locations if each.rack is None))
    warn_about(
        "zones that get no model, as a name takes only a to z, digits, '-' and '.'",
        [zone for zone in by_zone(locations) if not is_object_name(zone)],
    )
