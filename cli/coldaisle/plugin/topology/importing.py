"""Sets a cluster's annotations and NodePowers from a topology file, or from NetBox's export."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from coldaisle.arguments.inputs import read_options, unknown_nodes
from coldaisle.console import stderr, warn, warn_about
from coldaisle.plugin.reader import NODES, Reader
from coldaisle.plugin.topology.changes import Change, annotation_change, make_all, power_change
from coldaisle.plugin.topology.exporting import SETTING_KEYS, read_members, report_problems
from coldaisle.plugin.topology.powers import COLUMNS, Templates, refuse_passwords, wanted_specs
from coldaisle_cluster.api.client import Api
from coldaisle_cluster.objects.annotations import (
    TOPOLOGY_FIELDS,
    Annotated,
    annotation_key,
    is_annotated,
    read_annotations,
    to_annotations,
)
from coldaisle_cluster.resources import NodePower, NodeTelemetry
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.files import netbox, topology
from coldaisle_models.files.tables.header import Header
from coldaisle_models.files.tables.options import ReadOptions
from coldaisle_models.files.tables.source import readable_twice
from coldaisle_models.files.tables.table import Layout, Table, header_of
from coldaisle_models.files.topology import Settings
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.errors import InputError

Wanted = dict[str, dict[str, str | None]]
"""Annotations by node. None removes one."""

Rows = dict[str, Settings]
"""By node, its cells in the columns that say nothing of its place."""

_EITHER_KIND = Layout(("rack",), ("node", "name", *COLUMNS), topology.LAYOUT.limit)
_NO_TEMPLATES = Templates()


async def import_topology(
    api: Api,
    file: Path,
    zone_from: netbox.ZoneColumn | None,
    dry_run: bool,
    from_top: Sequence[str] = (),
    columns: Sequence[str] | None = None,
    templates: Templates = _NO_TEMPLATES,
) -> None:
    options = read_options(columns, None, topology.ANNOTATIONS_LAYOUT, netbox.LAYOUT)
    reader = await read_members(api)
    store = reader.store
    # A NodeTelemetry becomes a sensor by getting its first annotation.
    targets = {name: Location(node=name) for name in store.telemetry}
    targets |= {name: each.location for name, each in store.members.items()}
    if not targets:
        raise InputError("the cluster has no nodes")
    with readable_twice(file, _EITHER_KIND.limit) as path:
        header = header_of(path, _EITHER_KIND, options)
        if makes_powers := any(templates) or not set(header.fields).isdisjoint(COLUMNS):
            refuse_passwords(file, header.headings)
        wanted, rows = _from_file(path, header, targets, zone_from, from_top, options)
    warn_about(f"not in {file}, so left as they are", sorted(store.nodes.keys() - wanted.keys()))

    changes = {
        name: changed
        for name, annotations in sorted(wanted.items())
        if (changed := _changes(store.record(name).annotations, targets[name], annotations))
    }
    powers = await _power_changes(reader, file, rows, templates) if makes_powers else {}
    writes = [
        annotation_change(_path(store, name), name, store.record(name).annotations, changed)
        for name, changed in changes.items()
    ]
    writes += powers.values()
    # The API server checks every change first, so that a refusal leaves nothing half done.
    await make_all(api, writes, is_trial=True, is_shown=dry_run)
    if not dry_run:
        await make_all(api, writes, is_trial=False, is_shown=True)

    report_problems(_members_after(store, changes))
    done = "would change (dry run)" if dry_run else "changed"
    count = len(changes.keys() | powers.keys())
    stderr.print(f"{count:,} {done}, {len(wanted) - count:,} unchanged")


async def _power_changes(
    reader: Reader, file: Path, rows: Mapping[str, Settings], templates: Templates
) -> dict[str, Change]:
    await reader.read(reader.power_watch(), "it is not changed")
    reader.require(NodePower.plural)
    stored = {name: each.spec for name, each in reader.powers.items()}
    of_nodes = {name: row for name, row in sorted(rows.items()) if name in reader.store.nodes}
    return {
        name: power_change(name, stored.get(name), spec)
        for name, spec in wanted_specs(file, of_nodes, stored, templates).items()
        if spec != stored.get(name)
    }


def _path(store: ClusterStore, name: str) -> str:
    return f"{NODES}/{name}" if name in store.nodes else NodeTelemetry.path(name)


def _members_after(store: ClusterStore, changes: Wanted) -> list[Annotated]:
    """The nodes and sensors as they are once the changes are made."""
    members = [each for name, each in store.members.items() if name not in changes]
    for name, changed in changes.items():
        merged = {**store.record(name).annotations, **changed}
        annotations = {key: value for key, value in merged.items() if value is not None}
        item = {"metadata": {"name": name, "annotations": annotations}}
        if name in store.nodes or is_annotated(item):
            members.append(read_annotations(item))
    return sorted(members, key=lambda each: each.location.node)


def _from_file(
    file: Path,
    header: Header,
    targets: Mapping[str, Location],
    zone_from: netbox.ZoneColumn | None,
    from_top: Sequence[str],
    options: ReadOptions,
) -> tuple[Wanted, Rows]:
    if _is_netbox(header):
        return _from_netbox(file, targets, zone_from, from_top, options)
    if zone_from or from_top:
        option = "--zone-from" if zone_from else "--from-top"
        raise InputError(f"{option} is for NetBox's export, and {file} is a topology file")
    return _from_topology(file, targets, options)


def _is_netbox(header: Header) -> bool:
    """Whether it is NetBox's export, which has names and racks but no column for the node."""
    return "name" in header.fields and "rack" in header.fields and "node" not in header.fields


def _from_topology(
    file: Path, targets: Mapping[str, Location], options: ReadOptions
) -> tuple[Wanted, Rows]:
    table = Table(file, topology.ANNOTATIONS_LAYOUT, options)
    keys = [annotation_key(field) for field in TOPOLOGY_FIELDS if field in table.columns]
    if not keys and table.columns.keys().isdisjoint((*SETTING_KEYS, *COLUMNS)):
        fields = ", ".join((*TOPOLOGY_FIELDS, *SETTING_KEYS, *COLUMNS))
        raise InputError(f"{file}: there is nothing to import. The columns are {fields}.")
    nodes = topology.read_nodes(table)
    unknown = unknown_nodes([each.node for each, _ in nodes], file, list(targets), "the cluster")
    warn_about("not in the cluster, so skipped", unknown)
    rows = {location.node: settings for location, settings in nodes if location.node in targets}
    if logins := [node for node, row in rows.items() if re.search(r":.*@", row.get("bmc") or "")]:
        raise InputError(f"{file}, node {logins[0]}: bmc has a password in it. Give only the host.")
    wanted = {
        location.node: dict.fromkeys(keys)
        | to_annotations(location, only_set=True)
        | {key: settings[name] for name, key in SETTING_KEYS.items() if name in settings}
        for location, settings in nodes
        if location.node in targets
    }
    return wanted, rows


def _from_netbox(
    file: Path,
    targets: Mapping[str, Location],
    zone_from: netbox.ZoneColumn | None,
    from_top: Sequence[str],
    options: ReadOptions,
) -> tuple[Wanted, Rows]:
    zones = {name: each.zone for name, each in targets.items()}
    devices = netbox.read_netbox(file, zones, zone_from, from_top, options)
    if not devices.locations:
        unknown_nodes(devices.unmatched, file, list(targets), "the cluster")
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
    wanted: Wanted = {
        each.node: dict(to_annotations(each, only_set=True)) for each in devices.locations
    }
    return wanted, devices.power


def _changes(
    written: Mapping[str, str], location: Location, wanted: Mapping[str, str | None]
) -> dict[str, str | None]:
    """The wanted annotations that are not in force. The default zone is, even unwritten."""
    in_force = {**written, **to_annotations(location)}
    return {
        key: value
        for key, value in wanted.items()
        if (key in written if value is None else value != in_force.get(key))
    }
