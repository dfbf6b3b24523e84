"""NetBox's export of devices, as the locations of those that are nodes."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from coldaisle_models.files.tables.numbers import Numbers
from coldaisle_models.files.tables.options import DEFAULT_OPTIONS, ReadOptions
from coldaisle_models.files.tables.table import INVENTORY_LIMIT, LINE, Layout, Table, once_each
from coldaisle_models.files.topology import POWER_ADDRESS, Settings
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.groups import grouped
from coldaisle_models.support.text import quoted

_POWER = ("oob_ip", *POWER_ADDRESS)
LAYOUT = Layout(
    required=("name", "rack"),
    optional=(
        "position",
        "site",
        "location",
        "manufacturer",
        "type",
        "parent_device",
        "u_height",
        *_POWER,
    ),
    limit=INVENTORY_LIMIT,
)

ZoneColumn = Literal["site", "location"]

_USUAL_RACK_UNITS = 42

_Device = Mapping[str, Any]


@dataclass(frozen=True)
class Devices:
    locations: list[Location]
    """Each has set only the fields that NetBox knows."""
    unmatched: list[str]
    """Devices that are no node: switches and the like, or servers under another name."""
    has_positions: bool
    power: dict[str, Settings]
    """By node, its cells that are not empty among `oob_ip`, `power_url` and `secret_name`."""


def read_netbox(
    path: Path,
    zones: Mapping[str, str],
    zone_from: ZoneColumn | None = None,
    from_top: Sequence[str] = (),
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Devices:
    """`zones` has each node's present zone, which stays unless `zone_from` names a column.
    `from_top` has RACK or RACK=UNITS for the racks whose unit 1 is at the top."""
    table = Table(path, LAYOUT, options)
    if zone_from and zone_from not in table.columns:
        raise InputError(f"{path}: there is no column {zone_from} to take the zones from")
    devices = [device for device in _devices(table) if device["name"]]
    if not devices:
        raise InputError(f"{path}: no device has a name")
    devices = _numbered_upward(table, devices, from_top)
    heights = {(*_room(each), each["rack"], each["name"]): each.get("position") for each in devices}
    nodes = _nodes_by_name(zones)

    found, unmatched = [], []
    rooms: dict[tuple[str, str], tuple[str | None, ...]] = {}
    for device in devices:
        name = device["name"].lower()
        node = nodes.get(name) or nodes.get(f"{name.partition('.')[0]}.")
        if node is None:
            unmatched.append(device["name"])
            continue
        location = _location(table, node, device, heights, zone_from)
        zone = location.zone if "zone" in location.model_fields_set else zones[node]
        if location.rack and rooms.setdefault((zone, location.rack), _room(device)) != _room(
            device
        ):
            problem = (
                f"is the name of two racks in zone {quoted(zone)}, in different sites or "
                "locations. Give each room its own zone with --zone-from site or location."
            )
            raise table.cell_error(device[LINE], "rack", location.rack, problem)
        power = {column: device[column] for column in _POWER if device.get(column)}
        found.append((device[LINE], node, (location, power)))
    once = once_each(table, "name", found)
    return Devices(
        [location for location, _ in once],
        unmatched,
        "position" in table.columns,
        {location.node: power for location, power in once},
    )


def _devices(table: Table) -> Iterator[_Device]:
    for batch in table.batches():
        if "position" in table.columns:
            batch = batch.with_columns(batch["position"].str.strip_prefix("U"))
            batch = batch.with_columns(Numbers(table, batch, ["position"]).read("position"))
        if "u_height" in table.columns:
            batch = batch.with_columns(
                Numbers(table, batch, ["u_height"]).read("u_height", unit="U")
            )
        yield from batch.iter_rows(named=True)


def _numbered_upward(
    table: Table, devices: Sequence[_Device], from_top: Sequence[str]
) -> list[_Device]:
    """The devices, each with the position of its lowest unit as counted from the floor."""
    racks = {device["rack"] for device in devices if device["rack"]}
    units: dict[str, int] = {}
    for text in from_top:
        pattern, _, count = text.rpartition("=") if re.search(r"=\d+$", text) else (text, "", "")
        matching = [rack for rack in racks if rack == pattern or fnmatchcase(rack, pattern)]
        if not matching:
            raise InputError(f"--from-top: {table.path} has no rack {quoted(pattern)}")
        units |= dict.fromkeys(matching, int(count or _USUAL_RACK_UNITS))

    def upward(device: _Device) -> _Device:
        if not (device["rack"] in units and device.get("position")):
            return device
        slot = units[device["rack"]] + 2 - device["position"] - (device.get("u_height") or 1)
        if slot < 1:
            problem = (
                f"is below a rack of {units[device['rack']]} units. Give --from-top RACK=UNITS."
            )
            raise table.cell_error(device[LINE], "position", device["position"], problem)
        return {**device, "position": slot}

    return [upward(device) for device in devices]


def _room(device: _Device) -> tuple[str | None, ...]:
    return device.get("site"), device.get("location")


def _nodes_by_name(nodes: Collection[str]) -> dict[str, str]:
    """A short name finds the one node with that first label. `short.` finds a short-named node,
    for devices that have a domain: two different domains are two different machines."""
    by_label = grouped(nodes, lambda node: node.partition(".")[0])
    unique = {label: found[0] for label, found in by_label.items() if len(found) == 1}
    short = {f"{node}.": node for node in nodes if "." not in node}
    return unique | short | {node: node for node in nodes}


def _location(
    table: Table,
    node: str,
    device: _Device,
    heights: Mapping[tuple[str | None, ...], float | None],
    zone_from: ZoneColumn | None,
) -> Location:
    parent = device.get("parent_device")
    fields = {
        "node": node,
        "zone": _zone_name(table, device, zone_from) if zone_from else None,
        "rack": device["rack"],
        # A blade has no position of its own, but stands as high as its enclosure.
        "slot": device.get("position") or heights.get((*_room(device), device["rack"], parent)),
        "chassis": parent,
        "hardware": " ".join(filter(None, (device.get("manufacturer"), device.get("type")))),
    }
    try:
        return Location.model_validate({key: value for key, value in fields.items() if value})
    except ValidationError:
        problem = "is no height in a rack."
        raise table.cell_error(device[LINE], "position", fields["slot"], problem) from None


def _zone_name(table: Table, device: _Device, column: ZoneColumn) -> str:
    """A valid object name. Locations are named per site, so theirs starts with the site's."""
    parts = _room(device) if column == "location" else _room(device)[:1]
    name = " ".join(filter(None, parts)).lower()
    if not (device[column] and name.isascii() and (words := re.findall(r"[a-z0-9]+", name))):
        problem = "cannot name a zone, which takes a to z and digits. Leave out --zone-from."
        raise table.cell_error(device[LINE], column, device[column] and name, problem)
    return "-".join(words)
