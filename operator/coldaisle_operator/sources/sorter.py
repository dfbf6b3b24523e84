"""From a feed's series to one offer for each node. Live readings and history share this."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coldaisle_models.arrays import Floats
from coldaisle_models.readings import POSSIBLE
from coldaisle_operator.sources.belief import SET_ASIDE, Offer, agreed
from coldaisle_operator.sources.feeds import Feed, OwnFeed, PresetFeed
from coldaisle_operator.sources.names import Directory, Machine, Matching, Origin
from coldaisle_operator.sources.prometheus import Labels
from coldaisle_operator.sources.sensors import Sensor, key_of, parts_of
from coldaisle_operator.sources.source import COOLING_FIELDS

_SENSOR_LABELS = (
    *("id", "sensor_id", "power_voltage_id", "source_id", "source_name"),
    *("chassis_id", "chip", "sensor"),
)
"""What tells one of a server's sensors from another. Other labels are about the scrape."""

_Identity = tuple[str | None, ...]


class Series(NamedTuple):
    labels: Labels
    values: Floats
    sampled_at: float = np.nan
    """Of a live value."""


class Sorter:
    """Hands each feed's series to their nodes. It remembers which of several namesakes it took,
    and how many power supplies each node has."""

    def __init__(self) -> None:
        self._taken: dict[tuple[str, str, str], _Identity] = {}
        self._supplies: dict[tuple[str, str, str | None], int] = {}

    def offers(
        self,
        feed: Feed,
        answer: Sequence[Series],
        directory: Directory,
        matching: Matching | None = None,
    ) -> tuple[dict[str, Offer], set[str]]:
        """By node, and the names that fit no node. Without `matching`, it matches the answer."""
        if isinstance(feed, OwnFeed) and feed.field in COOLING_FIELDS:
            return _cooling_offers(feed, answer, directory)
        nodes, unmatched = matching or directory.match([series.labels for series in answer])
        grouped: dict[str, dict[Origin, list[Series]]] = defaultdict(lambda: defaultdict(list))
        for series in answer:
            if (origin := directory.origin(series.labels)) in nodes:
                grouped[nodes[origin]][origin].append(series)
        offers = {}
        for node, origins in grouped.items():
            machine = directory.machines[node]
            found = [each for own in origins.values() if (each := self._read(feed, machine, own))]
            if found:
                rank = min(rank for rank, _ in found)
                reports = [each for place, own in found if place == rank for each in own]
                offers[node] = _offer(feed, reports, rank)
        return offers, set(unmatched.values())

    def _read(
        self, feed: Feed, machine: Machine, own: list[Series]
    ) -> tuple[int, list[Series]] | None:
        """The best sensor's reports. Its rank is its place among those that the user prefers."""
        if isinstance(feed, OwnFeed) or not feed.preset.sensors:
            return 0, own
        label = feed.preset.sensor_label
        by_key = defaultdict(list)
        for series in own:
            name = series.labels.get(label, "") if label else feed.preset.sensors[0]
            by_key[key_of(name)].append(series)
        chosen = machine.sensors.get(feed.field)
        for place, name in enumerate([chosen] if chosen else feed.preferred + feed.preset.sensors):
            wanted = parts_of(name, feed.field)
            parts = [
                namesakes
                for part in wanted
                if (namesakes := _with_id(by_key.get(part.key, ()), part))
            ]
            if parts:
                rank = 0 if chosen else min(place, len(feed.preferred))
                if not label:
                    return rank, self._sums(feed, machine, own) if feed.preset.is_summed else own
                found = [self._lowest(feed, machine, each) for each in parts]
                if len(wanted) == 1:
                    return rank, found
                # A vendor's second supply need not be fitted, but the user's choice is exact.
                least = len(wanted) if chosen else 1
                return rank, [self._total(feed, machine, name, found, least)]
        return None

    def _sums(self, feed: PresetFeed, machine: Machine, own: list[Series]) -> list[Series]:
        """A BMC may list the same supplies under several chassis."""
        by_chassis = defaultdict(list)
        for series in _one_for_each_sensor(feed.field, own):
            by_chassis[series.labels.get("chassis_id")].append(series)
        return [self._total(feed, machine, name, each) for name, each in by_chassis.items()]

    def _total(
        self,
        feed: PresetFeed,
        machine: Machine,
        group: str | None,
        supplies: Sequence[Series],
        least: int = 1,
    ) -> Series:
        """A supply that stands by draws nothing. One that says nothing, or whose series has
        vanished, leaves the sum unknown."""
        key = machine.node, feed.preset.metric, group
        fitted = self._supplies[key] = max(self._supplies.get(key, 0), len(supplies))
        values = np.array([each.values for each in supplies])
        is_whole = len(supplies) >= max(fitted, least)
        total = np.where(is_whole & (values >= 0), values, SET_ASIDE).sum(axis=0)
        return supplies[0]._replace(values=np.where(np.isnan(values).all(axis=0), np.nan, total))

    def _lowest(self, feed: PresetFeed, machine: Machine, namesakes: list[Series]) -> Series:
        """A power supply's air is warmer than the inlet, and an enclosure draws more than a blade.

        A sensor that has failed stays the one, or its namesake would stand in for it.
        """
        namesakes = _one_for_each_sensor(feed.field, namesakes)
        if len(namesakes) == 1:
            return namesakes[0]
        levels = [_level(feed.field, series.values) for series in namesakes]
        key = (
            machine.node,
            feed.preset.metric,
            namesakes[0].labels.get(feed.preset.sensor_label or "", ""),
        )
        for series, level in zip(namesakes, levels, strict=True):
            if level == SET_ASIDE and _identity(series) == self._taken.get(key):
                return series
        lowest = namesakes[int(np.argmin(levels))]
        if min(levels) != SET_ASIDE:
            self._taken[key] = _identity(lowest)
        return lowest


def _offer(feed: Feed, reports: Sequence[Series], rank: int = 0, is_shared: bool = False) -> Offer:
    values = agreed(feed.field, np.array([series.values for series in reports]))
    oldest = min(series.sampled_at for series in reports)
    return Offer(rank, values, oldest, feed.exporter, is_shared)


def _cooling_offers(
    feed: OwnFeed, answer: Sequence[Series], directory: Directory
) -> tuple[dict[str, Offer], set[str]]:
    """A series is about the query's zone, else its own node, else its zone, else every zone."""
    by_node, by_zone, unmatched = defaultdict(list), defaultdict(list), set()
    zones = {machine.zone for machine in directory.machines.values()}
    for series in answer:
        name = None if feed.zone else series.labels.get(directory.node_label or "node")
        zone = feed.zone or series.labels.get("zone")
        if name and (match := directory.find(name)):
            by_node[match.node].append(series)
        elif name or zone not in (*zones, None):
            unmatched.add(name or f"zone {zone}")
        else:
            by_zone[zone].append(series)
    shared: Mapping[str | None, Offer] = {
        zone: _offer(feed, reports, 0 if feed.zone else 1, is_shared=True)
        for zone, reports in by_zone.items()
    }
    offers = {
        node: offer
        for node, machine in directory.machines.items()
        if (offer := shared.get(machine.zone) or shared.get(None))
    }
    return offers | {node: _offer(feed, own) for node, own in by_node.items()}, unmatched


def _with_id(namesakes: Iterable[Series], sensor: Sensor) -> list[Series]:
    return [
        series
        for series in namesakes
        if sensor.id in (None, series.labels.get("id"), series.labels.get("sensor_id"))
    ]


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
    low, high = POSSIBLE[field]
    possible = values[(low <= values) & (values <= high)]
    return float(np.median(possible)) if len(possible) else SET_ASIDE
