"""Locations that cannot all be true. They are reported, and the zone works on with them."""

from collections.abc import Iterable, Iterator

from coldaisle_models.hall.topology import Location, spelling_key
from coldaisle_models.support.groups import grouped

_NODES_PER_SLOT = 4
"""Dense servers put up to this many nodes in one unit of height, with or without a chassis."""


def conflicts(locations: Iterable[Location]) -> list[str]:
    """One sentence for each conflict, in name order."""
    ordered = sorted(locations, key=lambda each: each.node)
    racked = [each for each in ordered if each.rack]
    found = list(_misspellings(ordered))
    for field in ("row", "position"):
        known = (each for each in racked if getattr(each, field) is not None)
        for rack in grouped(known, lambda each: (each.zone, each.rack)).values():
            if len(sides := _one_for_each(rack, field)) > 1:
                claims = " and ".join(f"{getattr(s, field)} on {s.node}" for s in sides[:2])
                found.append(f"Rack {rack[0].rack} has {field} {claims}.")

    placed = (each for each in racked if each.row is not None and each.position is not None)
    for spot in grouped(placed, lambda each: (each.zone, each.row, each.position)).values():
        if len(racks := _one_for_each(spot, "rack")) > 1:
            found.append(
                f"Racks {racks[0].rack} and {racks[1].rack} both have "
                f"position {spot[0].position} in row {spot[0].row}."
            )

    slotted = (each for each in racked if each.slot is not None and each.chassis is None)
    for slot in grouped(slotted, lambda each: (each.zone, each.rack, each.slot)).values():
        if len(slot) > _NODES_PER_SLOT:
            found.append(
                f"{slot[0].node} and {len(slot) - 1} more have slot {slot[0].slot:g} "
                f"in rack {slot[0].rack}, and no chassis."
            )
    return found


def _misspellings(locations: list[Location]) -> Iterator[str]:
    for field in ("zone", "row", "rack", "chassis", "hardware"):
        firsts: dict[tuple[object, ...], Location] = {}
        for each in locations:
            if name := getattr(each, field):
                firsts.setdefault((None if field == "zone" else each.zone, name), each)
        spelt = grouped(firsts, lambda key: (key[0], spelling_key(str(key[1]))))
        for keys in (each for each in spelt.values() if len(each) > 1):
            claims = " and ".join(f"{key[1]} on {firsts[key].node}" for key in keys[:2])
            yield f"One {field} may be spelt in two ways, and counts as two: {claims}."


def _one_for_each(locations: list[Location], field: str) -> list[Location]:
    groups = grouped(locations, lambda each: getattr(each, field))
    return [group[0] for group in groups.values()]
