"""Each node's newest samples."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from coldaisle_models.hall.readings import HEARTBEAT_SECONDS, STALE_SECONDS
from coldaisle_operator.sources.best_values import (
    FeedValues,
    Series,
    best_value_of_each,
    to_samples,
)
from coldaisle_operator.sources.findings import Findings
from coldaisle_operator.sources.matching.names import Directory, Machine, Origin
from coldaisle_operator.sources.queries.feeds import Feed, PresetFeed, build_feeds, passed_over
from coldaisle_operator.sources.queries.presets import Preset
from coldaisle_operator.sources.queries.prometheus import (
    Prometheus,
    PrometheusError,
    UnreachableError,
)
from coldaisle_operator.sources.queries.source import Source
from coldaisle_operator.sources.queries.unit_series import unit_series
from coldaisle_operator.sources.sensor_choice import SensorChooser
from coldaisle_operator.sources.totals import unit_mean


@dataclass(frozen=True, slots=True)
class Sample:
    value: float | None
    """None if it was set aside."""
    sampled_at: float


Samples = dict[str, dict[str, Sample]]
"""By node, then by field."""


class LatestReader:
    def __init__(self, source: Source) -> None:
        self.fields = list(dict.fromkeys(feed.field for feed in build_feeds(source)))
        self.unit_supply_celsius: dict[str, dict[str, float]] = {}
        """By zone and cooling unit, as of the last read."""
        self._source, self._prometheus = source, Prometheus(source)
        self._chooser = SensorChooser()
        self._answers: dict[Feed | Preset, list[Series]] = {}
        self._counted: dict[tuple[str, str], float] = {}
        self._passed_over: dict[str, tuple[float, set[str]]] = {}

    def read(self, machines: Sequence[Machine], now: float) -> tuple[Samples, Findings]:
        """The fresh samples of the nodes that have a series. A bad one is counted only once."""
        directory, findings = Directory(machines, self._source.node_label), Findings()
        feeds = build_feeds(self._source, machines)
        candidates: dict[str, dict[str, list[FeedValues]]] = defaultdict(lambda: defaultdict(list))
        zones = {machine.zone for machine in machines}
        units: dict[str, dict[str, float]] = {zone: {} for zone in zones}
        for feed, answer in zip(feeds, self._ask(feeds, directory, findings, now), strict=True):
            fresh = [series for series in answer if abs(now - series.sampled_at) <= STALE_SECONDS]
            for (zone, unit), at in unit_series(feed, (s.labels for s in fresh), zones).items():
                (celsius,) = unit_mean(feed.field, np.array([fresh[each].values for each in at]))
                if math.isfinite(celsius):
                    units[zone][unit] = float(celsius)
            by_node, unmatched = self._chooser.candidates(feed, fresh, directory)
            findings.unmatched[feed.field] |= unmatched
            for node, candidate in by_node.items():
                candidates[node][feed.field].append(candidate)
        self.unit_supply_celsius = units

        heard = {
            (node, field): own
            for node, fields in candidates.items()
            if not all(candidate.is_shared for own in fields.values() for candidate in own)
            for field, own in fields.items()
        }
        samples: Samples = defaultdict(dict)
        counted, self._counted = self._counted, {}
        for (node, field), (value, used, is_bad) in zip(
            heard, best_value_of_each(list(heard.values())), strict=True
        ):
            samples[node][field] = Sample(None if math.isnan(value) else value, used.sampled_at)
            if not math.isnan(value):
                findings.exporters[field][node] = used.exporter
            if is_bad:
                self._counted[node, field] = used.sampled_at
                findings.set_aside[field][node] = counted.get((node, field)) != used.sampled_at
        self._note_passed_over(feeds, findings, len(machines), now)
        return dict(samples), findings

    def _note_passed_over(
        self, feeds: Sequence[Feed], findings: Findings, nodes: int, now: float
    ) -> None:
        """This reads every sensor of every server, so it is asked only now and then."""
        for field in (name for name in self.fields if len(findings.exporters[name]) < nodes):
            asked_at, names = self._passed_over.get(field, (-math.inf, set()))
            if now - asked_at >= HEARTBEAT_SECONDS and not findings.errors:
                # It only helps to word a message, and a failure costs no reading.
                with suppress(PrometheusError):
                    names = passed_over(feeds, field, self._prometheus.instant)
                self._passed_over[field] = now, names
            findings.passed_over[field] = names

    def _ask(
        self, feeds: Sequence[Feed], directory: Directory, findings: Findings, now: float
    ) -> list[list[Series]]:
        answers, outage = [], None
        for feed in feeds:
            key = feed.preset if isinstance(feed, PresetFeed) else feed
            try:
                if outage:
                    raise outage
                self._answers[key] = self._query(feed, directory)
            except PrometheusError as error:
                findings.errors[feed.field] = str(error)
                outage = error if isinstance(error, UnreachableError) else None
                # One failed query must not erase a hot reading, so the last ones stay and grow old.
                last = self._answers.get(key, ())
                self._answers[key] = [s for s in last if s.sampled_at > now - HEARTBEAT_SECONDS]
            answers.append(self._answers[key])
        return answers

    def _query(self, feed: Feed, directory: Directory) -> list[Series]:
        """A value whose age cannot be told has the time NaN, and so is never fresh."""
        times: dict[Origin, float] = {}
        # Times come first: a scrape between the two queries then makes a value look older.
        if times_query := feed.latest_times():
            for series in self._prometheus.instant(times_query):
                origin = directory.origin(series["metric"])
                times[origin] = min(float(series["value"][1]), times.get(origin, math.inf))
            if not times:
                return []
        answer = self._prometheus.instant(feed.latest(), is_wide=feed.field == "cpu_utilization")
        values = to_samples(each["value"][1] for each in answer)
        return [
            Series(
                each["metric"],
                value,
                times.get(directory.origin(each["metric"]), math.nan)
                if times
                else each["value"][0],
            )
            for each, value in zip(answer, values[:, None], strict=True)
        ]
