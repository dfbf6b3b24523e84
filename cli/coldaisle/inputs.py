"""Reading the files that several commands take, and telling the user what was found in them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coldaisle.console import stderr, warn_about
from coldaisle_models.errors import BundleError, InputError
from coldaisle_models.files.model_dir import read_model_dir
from coldaisle_models.files.perf_stat import join_perf_stat
from coldaisle_models.files.telemetry import Telemetry, read_telemetry
from coldaisle_models.files.topology import read_topology
from coldaisle_models.runtime import ZoneModel
from coldaisle_models.text import quoted, some_of
from coldaisle_models.topology import Location


def load_telemetry(path: Path, perf: Sequence[str] | None = None) -> Telemetry:
    """`perf` has the values of --perf. Their counters are joined to `frame` only."""
    recordings = [_node_and_file(text) for text in perf or ()]
    telemetry = read_telemetry(path)
    for note in telemetry.notes():
        stderr.print(note)
    for node, file in recordings:
        telemetry = replace(telemetry, frame=join_perf_stat(telemetry.frame, file, node))
    return telemetry


def load_hall(
    path: Path, topology: Path | None, perf: Sequence[str] | None = None
) -> tuple[Telemetry, list[Location], list[str]]:
    """The telemetry, the nodes' locations, and the telemetry's nodes that the topology lacks.

    Without a topology, all nodes are one zone.
    """
    listed = read_topology(topology) if topology else None
    stderr.print(f"Reading {path}")
    telemetry = load_telemetry(path, perf)
    nodes = telemetry.frame["node"].unique().to_list()
    if listed is None:
        return telemetry, [Location(node=node) for node in nodes], []
    located = [location.node for location in listed]
    unlisted = strangers(nodes, path, located, f"{topology}")
    warn_about(f"no rows in {path}", sorted(set(located).difference(nodes)))
    warn_about(f"no rack in {topology}", [each.node for each in listed if each.rack is None])
    return telemetry, listed, unlisted


def strangers(nodes: Sequence[str], path: Path, known: Sequence[str], source: str) -> list[str]:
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


def _node_and_file(text: str) -> tuple[str, Path]:
    node, _, file = text.partition("=")
    if not (node and file):
        raise InputError(f"--perf: {quoted(text)} should be NODE=FILE")
    return node, Path(file).expanduser()
