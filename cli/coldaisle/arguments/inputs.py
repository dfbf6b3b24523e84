"""Reading the files that several commands take, and telling the user what was found in them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from coldaisle.console import stderr, warn, warn_about
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.files.model_dir import read_model_dir
from coldaisle_models.files.tables.options import Column, ReadOptions
from coldaisle_models.files.tables.table import Layout
from coldaisle_models.files.telemetry.file import LAYOUT as TELEMETRY
from coldaisle_models.files.telemetry.file import Telemetry, read_telemetry
from coldaisle_models.files.telemetry.perf_stat import join_perf_stat
from coldaisle_models.files.telemetry.units import check_unit
from coldaisle_models.files.topology import LAYOUT as TOPOLOGY
from coldaisle_models.files.topology import read_topology, with_racks_zones
from coldaisle_models.hall.conflicts import conflicts
from coldaisle_models.hall.topology import DEFAULT_ZONE, Location, by_zone
from coldaisle_models.support.errors import BundleError, InputError
from coldaisle_models.support.text import quoted, some_of

_CONFLICTS_SHOWN = 5


def read_options(
    columns: Sequence[str] | None, timezone: str | None, *layouts: Layout | None
) -> ReadOptions:
    """How to read the files with those `layouts`, from --column and --timezone."""
    chosen = tuple(map(Column.parse, columns or ()))
    read = [layout for layout in layouts if layout]
    for field, _, unit in chosen:
        if not any(layout.has(field) for layout in read):
            fields = dict.fromkeys(name for layout in read for name in layout.fields)
            raise InputError(
                f"--column: no file of this command has a field {quoted(field)}. "
                f"The fields are {', '.join(fields) or 'none, as it reads no file'}."
            )
        if unit:
            check_unit(field, unit)
    return ReadOptions(chosen, zone_named(timezone) if timezone else None, stderr.print)


def load_topology(path: Path, options: ReadOptions) -> list[Location]:
    """The file's locations, with mistakes reported. A node with no zone is in that of its rack."""
    listed = read_topology(path, options)
    locations = with_racks_zones(listed)
    joined = [old.node for old, new in zip(listed, locations, strict=True) if old.zone != new.zone]
    warn_about(f"no zone in {path}, so in that of their rack", joined)
    for conflict in conflicts(locations)[:_CONFLICTS_SHOWN]:
        warn(f"{path}: {conflict}")
    zoneless = [each.node for each in locations if "zone" not in each.model_fields_set]
    if len(zoneless) < len(locations):
        warn_about(f"no zone in {path}, so in a zone of their own, {DEFAULT_ZONE}", zoneless)
    return locations


def load_telemetry(
    path: Path, options: ReadOptions, perf: Sequence[str] | None = None
) -> Telemetry:
    """The file's readings. The counters of --perf are joined to `frame` only."""
    recordings = [_node_and_file(text) for text in perf or ()]
    telemetry = read_telemetry(path, options)
    for note in telemetry.notes():
        stderr.print(note)
    for node, file in recordings:
        telemetry = replace(telemetry, frame=join_perf_stat(telemetry.frame, file, node))
    return telemetry


def load_hall(
    path: Path, topology: Path | None, options: ReadOptions, perf: Sequence[str] | None = None
) -> tuple[Telemetry, list[Location], list[str]]:
    """The telemetry, the nodes' locations, and the telemetry's nodes that the topology lacks.

    Without a topology, all nodes are one zone.
    """
    listed = load_topology(topology, options) if topology else None
    stderr.print(f"Reading {path}")
    telemetry = load_telemetry(path, options, perf)
    nodes = telemetry.frame["node"].unique().to_list()
    if listed is None:
        return telemetry, [Location(node=node) for node in nodes], []
    located = [location.node for location in listed]
    unlisted = unknown_nodes(nodes, path, located, f"{topology}")
    warn_about(f"no rows in {path}", sorted(set(located).difference(nodes)))
    warn_about(f"no rack in {topology}", [each.node for each in listed if each.rack is None])
    return telemetry, listed, unlisted


def load_whole_hall(
    path: Path, topology: Path | None, columns: Sequence[str] | None, timezone: str | None
) -> tuple[Telemetry, list[Location]]:
    """With the nodes that the topology lacks, whose heat and power count too."""
    options = read_options(columns, timezone, TELEMETRY, TOPOLOGY if topology else None)
    readings, listed, unlisted = load_hall(path, topology, options)
    listed_zones = list(by_zone(listed))
    home = listed_zones[0] if len(listed_zones) == 1 else DEFAULT_ZONE
    warn_about(f"not in {topology}, so counted in zone {home}", unlisted)
    return readings, listed + [Location(node=node, zone=home) for node in unlisted]


def unknown_nodes(nodes: Sequence[str], path: Path, known: Sequence[str], source: str) -> list[str]:
    """Those of a file's nodes that `source` does not know. It must know some."""
    unknown = sorted(set(nodes).difference(known))
    if len(unknown) == len(nodes):
        raise InputError(
            f"{path} and {source} have no node in common. The first has "
            f"{some_of(unknown)}, and the second {some_of(sorted(known))}."
        )
    return unknown


def load_models(folder: Path) -> list[ZoneModel]:
    models = []
    for bundle in read_model_dir(folder):
        try:
            models.append(ZoneModel(bundle))
        except BundleError as error:
            raise BundleError(f"{folder}, zone {bundle.manifest.zone}: {error}") from None
    return models


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"--timezone: {quoted(name)} is no IANA time zone, such as Europe/Berlin"
        ) from None


def _node_and_file(text: str) -> tuple[str, Path]:
    node, _, file = text.partition("=")
    if not (node and file):
        raise InputError(f"--perf: {quoted(text)} should be NODE=FILE")
    return node, Path(file).expanduser()
