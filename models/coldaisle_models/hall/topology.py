"""Where nodes stand."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable

from pydantic import Field

from coldaisle_models.support.groups import grouped
from coldaisle_models.support.schema import Schema

DEFAULT_ZONE = "default"


class Location(Schema):
    """One node, or one sensor on other equipment. Row, rack and chassis names are per zone."""

    node: str
    zone: str = DEFAULT_ZONE
    """Zones share no air, and each has its own model. It names the zone's CoolingZone and
    ThermalModel, so it takes a to z, digits, `-` and `.`."""
    row: str | None = None
    """The row of racks."""
    rack: str | None = None
    """The rack. Names of rows, racks and chassis are per zone."""
    position: int | None = Field(default=None, ge=0, le=10_000)
    """The rack's place along its row: 1, 2, 3 and so on."""
    slot: float | None = Field(default=None, ge=0, le=10_000)
    """Height in the rack, growing upward."""
    chassis: str | None = None
    """Blades with the same chassis share an inlet. A meter that they share counts once."""
    hardware: str | None = None
    """Nodes with the same hardware are of one type. One without a meter borrows its power curve
    from the others."""
    cpus: float | None = Field(default=None, gt=0)
    """Logical CPUs."""
    gpus: float | None = Field(default=None, ge=0)
    """Physical GPUs."""
    shares_per_gpu: float = Field(default=1.0, gt=0)
    """How many of the GPUs that pods request make one physical GPU: more than 1 where GPUs are
    time-sliced or partitioned."""

    @property
    def place(self) -> tuple[str | float | None, ...]:
        """What must stay the same for a model of the air around this node to hold."""
        return self.zone, self.row, self.rack, self.position, self.slot, self.chassis

    def has_moved_from(self, before: "Location") -> bool:
        """Adding or removing an annotation moves nothing. Changing one does."""
        pairs = zip(self.place, before.place, strict=True)
        return any(None not in (now, then) and now != then for now, then in pairs)


def by_zone(locations: Iterable[Location]) -> dict[str, tuple[Location, ...]]:
    """Group locations by zone, with zones and nodes in name order."""
    ordered = sorted(locations, key=lambda location: (location.zone, location.node))
    zones = grouped(ordered, lambda location: location.zone)
    return {zone: tuple(members) for zone, members in zones.items()}


def natural_key(name: str | None) -> tuple[str, str]:
    """Sorts r2 before r10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name or ""), name or ""


def spelling_key(name: str) -> tuple[str, ...]:
    """The same for `Hall 01`, `hall-1` and `HALL1`, which people mean as one name."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    parts = re.findall(r"\d+|[^\d\s_.-]+", folded)
    return tuple(part.lstrip("0") or "0" if part.isdigit() else part for part in parts)


def fingerprint(locations: Iterable[Location]) -> str:
    """A short digest that changes when a node comes, goes or moves."""
    places = {location.node: location.place for location in locations}
    return hashlib.sha256(json.dumps(places, sort_keys=True).encode()).hexdigest()[:16]
