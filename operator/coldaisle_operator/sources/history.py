"""Past readings, a stretch of time at once, as rows of a telemetry file."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from coldaisle_models.hall.readings import RECORDED, UNIT_PREFIX
from coldaisle_models.support.arrays import Floats
from coldaisle_operator.sources.best_values import (
    NO_POWER,
    FeedValues,
    Series,
    best_values,
    to_samples,
)
from coldaisle_operator.sources.findings import Findings
from coldaisle_operator.sources.matching.names import Directory, Matching, Origin
from coldaisle_operator.sources.queries.feeds import Feed, OwnFeed, PresetFeed, one_of
from coldaisle_operator.sources.queries.prometheus import Json, Labels, Prometheus
from coldaisle_operator.sources.queries.unit_series import unit_series
from coldaisle_operator.sources.sensor_choice import SensorChooser
from coldaisle_operator.sources.totals import unit_mean

_MAX_STEPS = 10_000  # Prometheus refuses more than 11,000.
_MAX_VALUES = 40_000
"""In one answer. At 192 CPUs a node, the CPU query still stays under Prometheus' sample limit."""
_SHORTEST_HOLD_SECONDS = 60
"""A sample counts for one step, or for this long, so that a node's fields meet in one row."""
_LONGEST_MATCHER_CHARACTERS = 4000
"""A query has it up to three times, and VictoriaMetrics refuses one of more than 16 KiB."""
_SURVEY_STEPS = 24
_DECIMALS = 4

Survey = Mapping[Feed, Sequence[Labels]]
"""The feeds that have anything to give, with their series."""


def steps_between(start: float, end: float, step_seconds: float) -> range:
    """The whole multiples of the step in that span, so that two runs read the same moments."""
    step = math.ceil(step_seconds)
    return range(math.ceil(start / step) * step, math.floor(end) + 1, step)


def split(steps: range, series: int) -> list[range]:
    size = max(1, min(_MAX_STEPS, _MAX_VALUES // max(1, series)))
    return [steps[start : start + size] for start in range(0, len(steps), size)]


def survey(prometheus: Prometheus, feeds: Sequence[Feed], steps: range) -> Survey:
    found: dict[Feed, list[Labels]] = {}
    for feed in feeds:
        if isinstance(feed, OwnFeed):
            found[feed] = [each["metric"] for each in prometheus.range(feed.promql, spread(steps))]
        elif listed := [
            labels
            for selector in feed.listings()
            for labels in prometheus.series(selector, steps[0] - steps.step, steps[-1])
        ]:
            found[feed] = listed
    return found


def spread(steps: range) -> range:
    """A few of the steps, which end with the last."""
    return steps[:: -math.ceil(len(steps) / _SURVEY_STEPS)][::-1]


class HistoryReader:
    """Reads some nodes. The directory has all, as a name may fit a node of another zone better."""

    def __init__(
        self, prometheus: Prometheus, found: Survey, directory: Directory, nodes: Collection[str]
    ) -> None:
        self.findings = Findings()
        self._prometheus, self._directory = prometheus, directory
        self._nodes = sorted(nodes)
        self._chooser = SensorChooser()
        self._plans: dict[Feed, tuple[Matching | None, str]] = {}
        self._series = len(nodes)
        self._zones = np.array(
            [
                directory.machines[node].zone if node in directory.machines else ""
                for node in self._nodes
            ]
        )
        self._units: set[str] = set()
        for feed, listed in found.items():
            self._units |= {unit for _, unit in unit_series(feed, listed, set(self._zones))}
            if isinstance(feed, OwnFeed):
                self._plans[feed] = None, ""
                self._series = max(self._series, len(listed))
            else:
                self._plan(feed, listed)
        self.fields = [name for name in RECORDED if any(f.field == name for f in self._plans)]

    def stretches(self, steps: range) -> list[range]:
        return split(steps, self._series)

    def read(self, steps: range, *, with_off: bool = False) -> pl.DataFrame:
        """A row for each step and node at which the node has a sample of its own.

        `with_off` keeps the 0 W of a node that is switched off, as a telemetry file does.
        """
        candidates: dict[tuple[str, int], list[FeedValues]] = defaultdict(list)
        units = {u: np.full((len(steps), len(self._nodes)), np.nan) for u in sorted(self._units)}
        for feed, answer, by_node in self._candidates(steps):
            self._fill_units(units, feed, answer)
            for column, node in enumerate(self._nodes):
                if node in by_node:
                    candidates[feed.field, column].append(by_node[node])

        heard = np.zeros((len(steps), len(self._nodes)), bool)
        columns = {field: np.full(heard.shape, np.nan) for field in self.fields}
        for (field, column), own in candidates.items():
            chosen, node = best_values(own), self._nodes[column]
            columns[field][:, column] = chosen.values
            if not all(candidate.is_shared for candidate in own):
                heard[:, column] |= chosen.heard
            if count := int(chosen.set_aside.sum()):
                self.findings.set_aside[field][node] += count
            if len(used := chosen.candidate[~np.isnan(chosen.values)]):
                self.findings.exporters[field][node] = own[used[-1]].exporter
        if with_off:
            _keep_switched_off(columns, candidates)
        columns |= {UNIT_PREFIX + unit: celsius for unit, celsius in units.items()}
        times, nodes = heard.nonzero()
        rows = {
            "time": np.array(steps, float)[times],
            "node": pl.Series(self._nodes, dtype=pl.String).gather(nodes),
            **{field: values[heard].round(_DECIMALS) for field, values in columns.items()},
        }
        return pl.DataFrame(rows, nan_to_null=True)

    def _fill_units(self, units: Mapping[str, Floats], feed: Feed, answer: list[Series]) -> None:
        """Repeat each cooling unit's supply air on the nodes of its zone."""
        listed = (series.labels for series in answer)
        for (zone, unit), at in unit_series(feed, listed, set(self._zones)).items():
            if unit in units:
                celsius = unit_mean(feed.field, np.array([answer[each].values for each in at]))
                celsius[np.isinf(celsius)] = np.nan
                units[unit][:, self._zones == zone] = celsius[:, None]

    def _plan(self, feed: PresetFeed, listed: Sequence[Labels]) -> None:
        matching = self._directory.match(listed)
        wanted = set(self._nodes)
        own = {origin: node for origin, node in matching.nodes.items() if node in wanted}
        if feed.is_listed_exactly:
            self.findings.unmatched[feed.field].update(matching.unmatched.values())
        if own:
            others = (matching.nodes.keys() | matching.unmatched.keys()) - own.keys()
            only = _only(own, others)
            if len(only) > _LONGEST_MATCHER_CHARACTERS:
                only, self._series = "", max(self._series, len(own) + len(others))
            self._plans[feed] = Matching(own, {}), only

    def _candidates(
        self, steps: range
    ) -> Iterator[tuple[Feed, list[Series], dict[str, FeedValues]]]:
        # Left to itself, Prometheus repeats a dead series' last sample for five minutes.
        hold = max(steps.step, _SHORTEST_HOLD_SECONDS)
        for feed, (matching, only) in self._plans.items():
            promql = (
                feed.no_older_than(hold, only)
                if isinstance(feed, PresetFeed)
                else feed.no_older_than(hold)
            )
            answer = [_on_steps(each, steps) for each in self._prometheus.range(promql, steps)]
            candidates, unmatched = self._chooser.candidates(
                feed, answer, self._directory, matching
            )
            self.findings.unmatched[feed.field] |= unmatched
            yield feed, answer, candidates


def _keep_switched_off(
    columns: dict[str, Floats], candidates: dict[tuple[str, int], list[FeedValues]]
) -> None:
    """Write 0 W where that is all that the meters say, and the node reports no load."""
    for (field, column), own in candidates.items():
        if field == "power_watts":
            off = np.any([candidate.values == NO_POWER for candidate in own], axis=0)
            for known in {"power_watts", "cpu_utilization"} & columns.keys():
                off &= np.isnan(columns[known][:, column])
            columns[field][off, column] = 0.0


def _only(own: Collection[Origin], others: Collection[Origin]) -> str:
    """A matcher on the label that leaves out the most of the others' series."""
    ours, theirs = list(map(dict, own)), list(map(dict, others))
    labels = sorted({label for origin in ours for label in origin})
    values = {label: {origin.get(label, "") for origin in ours} for label in labels}
    left_out = {
        label: sum(origin.get(label, "") not in values[label] for origin in theirs)
        for label in labels
    }
    best = max(labels, key=left_out.__getitem__)
    return one_of(best, values[best]) if left_out[best] else ""


def _on_steps(series: Json, steps: range) -> Series:
    values = np.full(len(steps), np.nan)
    if pairs := series.get("values"):
        times, texts = zip(*pairs, strict=True)
        places = ((np.array(times) - steps.start) / steps.step).round().astype(np.intp)
        values[places] = to_samples(texts)
    return Series(series["metric"], values)
