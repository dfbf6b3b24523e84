"""From a feed's series to one candidate for each node. Live readings and history share this.

Of several sensors with one name, the lowest is taken, and the others do not stand in when it fails.
One sensor's series from successive exporter pods or Prometheus replicas are joined.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from coldaisle_models.hall.readings import RECORDED, ZONE_FIELDS
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.groups import grouped
from coldaisle_operator.sources.best_values import (
    SET_ASIDE,
    FeedValues,
    Series,
    agreed,
    agreed_offer,
)
from coldaisle_operator.sources.matching.names import (
    Directory,
    Machine,
    Matching,
    Origin,
    is_relayed,
)
from coldaisle_operator.sources.queries.feeds import Feed, OwnFeed, PresetFeed
from coldaisle_operator.sources.queries.presets import Parts
from coldaisle_operator.sources.queries.sensors import key_of, parts_among
from coldaisle_operator.sources.totals import (
    CoolingMeters,
    Supplies,
    gpu_mean,
    unit_mean,
    working_total,
)

_ID_LABELS = ("id", "sensor_id", "power_voltage_id", "source_id", "entity_id", "member_id")
_SENSOR_LABELS = (*_ID_LABELS, "source_name", "chassis_id", "chip", "sensor")
"""What tells one of a server's sensors from another. Other labels are about the scrape."""

_Identity = tuple[str | None, ...]


class SensorChooser:
    """Takes the right sensor among each node's series of a feed.

    It remembers which of several namesakes it took, and how many power supplies each node has.
    """

    def __init__(self) -> None:
        self._taken: dict[tuple[str, ...], tuple[_Identity, frozenset[_Identity]]] = {}
        """With the namesakes that were not taken."""
        self._supplies, self._cooling_meters = Supplies(), CoolingMeters()

    def candidates(
        self,
        feed: Feed,
        answer: Sequence[Series],
        directory: Directory,
        matching: Matching | None = None,
    ) -> tuple[dict[str, FeedValues], set[str]]:
        """Each node's candidate, and the names that fit no node.

        Without `matching`, it matches the answer itself.
        """
        if isinstance(feed, OwnFeed) and feed.field in ZONE_FIELDS:
            return _cooling_offers(feed, answer, directory, self._cooling_meters)
        nodes, unmatched = matching or directory.match([series.labels for series in answer])
        by_node: dict[str, dict[Origin, list[Series]]] = defaultdict(lambda: defaultdict(list))
        for series in answer:
            if (origin := directory.origin(series.labels)) in nodes:
                by_node[nodes[origin]][origin].append(series)
        candidates = {}
        for node, origins in by_node.items():
            machine = directory.machines[node]
            found = [each for own in origins.values() if (each := self._read(feed, machine, own))]
            if found:
                rank = min(rank for rank, _ in found)
                reports = [each for place, own in found if place == rank for each in own]
                values = agreed_offer(feed.field, np.array([series.values for series in reports]))
                candidates[node] = FeedValues(rank, values, _oldest(reports), feed.exporter, False)
        return candidates, set(unmatched.values())

    def _read(
        self, feed: Feed, machine: Machine, own: list[Series]
    ) -> tuple[int, list[Series]] | None:
        """The best sensor's reports. Its rank is its place among those that the user prefers."""
        if isinstance(feed, OwnFeed):
            return 0, own
        label, chosen = feed.preset.sensor_label or "", machine.sensors.get(feed.field)
        names = frozenset(series.labels.get(label, "") for series in own)
        by_key = grouped(own, lambda series: key_of(series.labels.get(label, "")))
        for rank, rule in feed.rules(chosen):
            parts = [
                namesakes
                for key, id_ in parts_among(rule, names)
                if (namesakes := _with_id(by_key[key], id_))
            ]
            if not parts:
                continue
            if not label:
                return rank, self._whole(feed, machine, own)
            found = [self._one_of(feed, machine, each) for each in parts]
            if len(rule.parts) == 1 and not rule.is_each_supply:
                return rank, found
            # A vendor's second supply need not be fitted, but the user's choice is exact.
            least = len(rule.parts) if chosen else 1
            return rank, [self._supplies.total((machine.node, feed.metric, rule), found, least)]
        return None

    def _whole(self, feed: PresetFeed, machine: Machine, own: list[Series]) -> list[Series]:
        """The reports of the whole node, from series without a sensor's name."""
        if feed.preset.parts is Parts.SENSORS:
            return own
        if feed.preset.parts is Parts.GPUS:
            return [gpu_mean(own)]
        # A BMC may list the same supplies under several chassis.
        by_chassis = grouped(_one_for_each_sensor(feed.field, own), _chassis)
        if feed.preset.parts is Parts.WORKING_SUPPLIES:
            return list(map(working_total, by_chassis.values()))
        return [
            self._supplies.total((machine.node, feed.metric, chassis), supplies)
            for chassis, supplies in by_chassis.items()
        ]

    def _one_of(self, feed: PresetFeed, machine: Machine, namesakes: list[Series]) -> Series:
        """The lowest: a power supply's air is warmer than the inlet, and an enclosure draws more
        than a blade. But of one chassis' power controls, the highest is the whole server's."""
        namesakes = _one_for_each_sensor(feed.field, namesakes)
        name = namesakes[0].labels.get(feed.preset.sensor_label or "", "")
        key = machine.node, feed.metric, feed.field, name
        if feed.preset.parts is Parts.POWER_CONTROLS:
            namesakes = [
                self._extreme(feed.field, (*key, chassis), own, is_highest=True)
                for chassis, own in grouped(namesakes, _chassis).items()
            ]
        return self._extreme(feed.field, key, namesakes)

    def _extreme(
        self, field: str, key: tuple[str, ...], namesakes: list[Series], is_highest: bool = False
    ) -> Series:
        """A sensor that has failed or vanished stays the one, or a namesake would stand in."""
        taken, others = self._taken.get(key, (None, frozenset()))
        if len(namesakes) == 1 and not others:
            return namesakes[0]
        by_identity = {_identity(series): series for series in namesakes}
        if by_identity.keys() <= others:
            unknown = np.where(np.isnan(namesakes[0].values), np.nan, SET_ASIDE)
            return namesakes[0]._replace(values=unknown)
        levels = {own: _level(field, series.values) for own, series in by_identity.items()}
        working = [own for own, level in levels.items() if level != SET_ASIDE]
        if taken in levels and taken not in working:
            return by_identity[taken]
        if not working:
            return namesakes[0]
        taken = (max if is_highest else min)(working, key=levels.__getitem__)
        self._taken[key] = taken, frozenset(levels.keys() - {taken})
        return by_identity[taken]


def _oldest(reports: Iterable[Series]) -> float:
    return min(series.sampled_at for series in reports)


def _cooling_offers(
    feed: OwnFeed, answer: Sequence[Series], directory: Directory, meters: CoolingMeters
) -> tuple[dict[str, FeedValues], set[str]]:
    """A series is about the query's zone, else its own node, else its zone, else every zone.

    A meter is about exactly one zone, since it would otherwise count once for each.
    """
    is_meter = feed.field == "cooling_watts"

    def candidate(
        units: Sequence[Series], rank: int, is_shared: bool, zone: str | None = None
    ) -> FeedValues:
        if is_meter:
            values = meters.total((feed, zone), units)
        else:
            values = unit_mean(feed.field, np.array([series.values for series in units]))
        return FeedValues(rank, values, _oldest(units), feed.exporter, is_shared)

    by_node, by_zone, unmatched = defaultdict(list), defaultdict(list), set()
    zones = {machine.zone for machine in directory.machines.values()}
    for series in answer:
        # In the series of a pod that polls the cooling units, `node` is where that pod runs.
        label = directory.node_label or ("" if is_relayed(series.labels) else "node")
        name = None if feed.zone or is_meter else series.labels.get(label)
        zone = feed.zone or series.labels.get("zone")
        if name and (match := directory.find(name)):
            by_node[match.node].append(series)
        elif name or zone not in (*zones, None):
            unmatched.add(name or f"zone {zone}")
        elif is_meter and zone is None and len(zones) > 1:
            unmatched.add("a cooling meter without a zone")
        else:
            by_zone[zone].append(series)
    shared: Mapping[str | None, FeedValues] = {
        zone: candidate(units, 0 if feed.zone else 1, True, zone) for zone, units in by_zone.items()
    }
    candidates = {
        node: found
        for node, machine in directory.machines.items()
        if (found := shared.get(machine.zone) or shared.get(None))
    }
    return candidates | {node: candidate(own, 0, False) for node, own in by_node.items()}, unmatched


def _with_id(namesakes: list[Series], id_: str | None) -> list[Series]:
    if id_ is None:
        return namesakes
    return [series for series in namesakes if id_ in map(series.labels.get, _ID_LABELS)]


def _chassis(series: Series) -> str:
    return series.labels.get("chassis_id", "")


def _identity(series: Series) -> _Identity:
    return tuple(map(series.labels.get, _SENSOR_LABELS))


def _one_for_each_sensor(field: str, namesakes: Iterable[Series]) -> list[Series]:
    """A sensor gets another series with each new pod of its exporter, and from each replica."""
    by_sensor = defaultdict(list)
    for series in namesakes:
        by_sensor[_identity(series)].append(series)
    return [own[0] if len(own) == 1 else _joined(field, own) for own in by_sensor.values()]


def _joined(field: str, reports: Sequence[Series]) -> Series:
    """An undisputed value stays as it is, as 0 W is possible for one supply of several."""
    values = np.array([series.values for series in reports])
    highest, lowest = np.fmax.reduce(values), np.fmin.reduce(values)
    return reports[0]._replace(values=np.where(highest == lowest, highest, agreed(field, values)))


def _level(field: str, values: Floats) -> float:
    low, high = RECORDED[field]
    possible = values[(low <= values) & (values <= high)]
    return float(np.median(possible)) if len(possible) else SET_ASIDE
