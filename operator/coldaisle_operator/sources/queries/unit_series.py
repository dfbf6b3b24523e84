"""Each cooling unit's own supply air: the series of `supply_celsius` that have the label `unit`."""

from collections.abc import Collection, Iterable, Mapping

from coldaisle_operator.sources.queries.feeds import Feed, OwnFeed

_LABEL = "unit"

UnitKey = tuple[str, str]
"""A zone, and one of its units."""


def unit_series(
    feed: Feed, listed: Iterable[Mapping[str, str]], zones: Collection[str]
) -> dict[UnitKey, list[int]]:
    """Where each unit's series stand among the feed's. A zone with one unit has none to tell apart.

    A series is about the query's zone, else its own, else every zone.
    """
    if not (isinstance(feed, OwnFeed) and feed.field == "supply_celsius"):
        return {}
    by_zone: dict[str, dict[str, list[int]]] = {zone: {} for zone in zones}
    for place, labels in enumerate(listed):
        own = feed.zone or labels.get("zone")
        for zone in (each for each in zones if own in (each, None) and labels.get(_LABEL)):
            by_zone[zone].setdefault(labels[_LABEL].lower(), []).append(place)
    several = {zone: units for zone, units in by_zone.items() if len(units) > 1}
    return {(zone, unit): at for zone, units in several.items() for unit, at in units.items()}
