"""Sets the annotations in a cluster from a topology file, or from NetBox's export."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from coldaisle.arguments.inputs import read_options, unknown_nodes
from coldaisle.console import stderr, warn, warn_about
from coldaisle.plugin.reader import NODES
from coldaisle.plugin.topology.exporting import SETTING_KEYS, read_members, report_problems
from coldaisle_cluster.api.client import Api
from coldaisle_cluster.objects.annotations import (
    TOPOLOGY_FIELDS,
    Annotated,
    annotation_key,
    is_annotated,
    read_annotations,
    to_annotations,
)
from coldaisle_cluster.resources import NodeTelemetry
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.files import netbox, topology
from coldaisle_models.files.tables.options import ReadOptions
from coldaisle_models.files.tables.source import readable_twice
from coldaisle_models.files.tables.table import Layout, Table, header_of
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.groups import batched
from coldaisle_models.support.text import quoted

Wanted = dict[str, dict[str, str | None]]
"""Annotations by node. None removes one."""

_AT_ONCE = 16
_EITHER_KIND = Layout(("rack",), ("node", "name"), topology.LAYOUT.limit)


async def import_topology(
    api: Api,
    file: Path,
    zone_from: netbox.ZoneColumn | None,
    dry_run: bool,
    from_top: Sequence[str] = (),
    columns: Sequence[str] | None = None,
) -> None:
    options = read_options(columns, None, topology.ANNOTATIONS_LAYOUT, netbox.LAYOUT)
    store = await read_members(api)
    # A NodeTelemetry becomes a sensor by getting its first annotation.
    targets = {name: Location(node=name) for name in store.telemetry}
    targets |= {name: each.location for name, each in store.members.items()}
    if not targets:
        raise InputError("the cluster has no nodes")
    with readable_twice(file, _EITHER_KIND.limit) as path:
        wanted = _from_file(path, targets, zone_from, from_top, options)
    warn_about(f"not in {file}, so left as they are", sorted(store.nodes.keys() - wanted.keys()))

    changes = {
        name: changed
        for name, annotations in sorted(wanted.items())
        if (changed := _changes(store.record(name).annotations, targets[name], annotations))
    }
    # The API server checks every change first, so that a refusal leaves nothing half done.
    await _patch_all(api, store, changes, is_trial=True, is_shown=dry_run)
    if not dry_run:
        await _patch_all(api, store, changes, is_trial=False, is_shown=True)

    report_problems(_members_after(store, changes))
    done = "would change (dry run)" if dry_run else "changed"
    stderr.print(f"{len(changes):,} {done}, {len(wanted) - len(changes):,} unchanged")


async def _patch_all(
    api: Api, store: ClusterStore, changes: Wanted, *, is_trial: bool, is_shown: bool
) -> None:
    """Annotate a few objects at a time. A failure ends it, once all that succeeded are shown."""

    async def patch(name: str) -> None:
        path = f"{NODES}/{name}" if name in store.nodes else NodeTelemetry.path(name)
        query = {"dryRun": "All"} if is_trial else {}
        await api.patch(path, {"metadata": {"annotations": changes[name]}}, **query)

    for names in batched(list(changes), _AT_ONCE):
        errors = await asyncio.gather(*map(patch, names), return_exceptions=True)
        for name, error in zip(names, errors, strict=True):
            if is_shown and not error:
                print(f"{name}: {_describe(store.record(name).annotations, changes[name])}")
        if error := next(filter(None, errors), None):
            raise error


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
    targets: Mapping[str, Location],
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
    """Whether it is NetBox's export, which has names and racks but no column for the node."""
    header = header_of(file, _EITHER_KIND, options)
    return "name" in header.fields and "rack" in header.fields and "node" not in header.fields


def _from_topology(file: Path, targets: Mapping[str, Location], options: ReadOptions) -> Wanted:
    table = Table(file, topology.ANNOTATIONS_LAYOUT, options)
    keys = [annotation_key(field) for field in TOPOLOGY_FIELDS if field in table.columns]
    if not keys and table.columns.keys().isdisjoint(SETTING_KEYS):
        fields = ", ".join((*TOPOLOGY_FIELDS, *SETTING_KEYS))
        raise InputError(f"{file}: there is nothing to import. The columns are {fields}.")
    nodes = topology.read_nodes(table)
    unknown = unknown_nodes([each.node for each, _ in nodes], file, list(targets), "the cluster")
    warn_about("not in the cluster, so skipped", unknown)
    return {
        location.node: dict.fromkeys(keys)
        | to_annotations(location, only_set=True)
        | {SETTING_KEYS[name]: value for name, value in settings.items()}
        for location, settings in nodes
        if location.node in targets
    }


def _from_netbox(
    file: Path,
    targets: Mapping[str, Location],
    zone_from: netbox.ZoneColumn | None,
    from_top: Sequence[str],
    options: ReadOptions,
) -> Wanted:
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
    return {each.node: dict(to_annotations(each, only_set=True)) for each in devices.locations}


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


def _describe(written: Mapping[str, str], changes: Mapping[str, str | None]) -> str:
    def shown(value: str | None) -> str:
        return "none" if value is None else quoted(value)

    return ", ".join(
        f"{key.partition('/')[2]} {shown(written.get(key))} -> {shown(value)}"
        for key, value in changes.items()
    )
