"""The PromQL behind each field: the user's own, else the presets'."""

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from string import Template

from coldaisle_models.hall.readings import POSSIBLE
from coldaisle_models.state.ledger import CPU_CATCH_UP_SECONDS
from coldaisle_models.support.errors import InputError
from coldaisle_operator.sources.matching.names import Machine, name_labels
from coldaisle_operator.sources.queries.internal_presets import INTERNAL_PRESETS
from coldaisle_operator.sources.queries.presets import PRESETS, Preset
from coldaisle_operator.sources.queries.prometheus import Json
from coldaisle_operator.sources.queries.request_presets import REQUEST_PRESETS
from coldaisle_operator.sources.queries.sample_time import sample_time_query
from coldaisle_operator.sources.queries.sensors import Rule, key_of, named, pattern_of
from coldaisle_operator.sources.queries.source import Source

OWN_QUERY = "query"

_WINDOW = f"{CPU_CATCH_UP_SECONDS:g}s"


@dataclass(frozen=True)
class OwnFeed:
    """The user's own query for one field."""

    field: str
    promql: str
    zone: str | None
    """The zone that all its series are about, whatever their labels."""
    exporter = OWN_QUERY
    is_listed_exactly = True

    def latest(self) -> str:
        return self.promql

    def latest_times(self) -> str | None:
        return sample_time_query(self.promql)

    def no_older_than(self, seconds: int) -> str:
        times = self.latest_times()
        if times is None:
            return self.promql
        # The line break ends any comment.
        return f"({self.promql}\n) and (time() - ({times}) <= {seconds})"


@dataclass(frozen=True)
class PresetFeed:
    """A preset's query for one field."""

    preset: Preset
    preferred: tuple[str, ...]
    """The user's sensors for all nodes."""
    sensor_matcher: str
    node_label: str | None

    @property
    def field(self) -> str:
        return self.preset.field

    @property
    def exporter(self) -> str:
        return self.preset.exporter

    @property
    def metric(self) -> str:
        return self.preset.metric

    @property
    def is_listed_exactly(self) -> bool:
        """Whether a list of the metric's series shows which nodes have the field.

        Most hosts have hwmon series, and only the join tells whether any is the one wanted.
        """
        return not self.metric.startswith("node_hwmon")

    def rules(self, chosen: str | None) -> Iterator[tuple[int, Rule]]:
        """How to find a node's sensor, best first, each with its place among the user's names."""
        preset = self.preset
        for rank, name in enumerate([chosen] if chosen else self.preferred):
            if preset.alias and key_of(name) == key_of(preset.alias):
                yield from ((rank, rule) for rule in preset.sensors)
            elif preset.sensor_label:
                yield rank, named(name, self.field)
        if not chosen:
            yield from ((len(self.preferred) + rule.is_guess, rule) for rule in preset.sensors)

    def latest(self) -> str:
        return self._promql("")

    def latest_times(self) -> str | None:
        """The query for when the newest values were sampled.

        A host's CPUs are scraped together, so one of them tells the time for all.
        """
        return sample_time_query(self._promql(self.preset.one_per_node or ""))

    def no_older_than(self, seconds: int, only: str = "") -> str:
        return self._promql(only, f"last_over_time(%s[{seconds}s])")

    def listings(self) -> list[str]:
        metrics = filter(None, (self.metric, self.preset.stand_in))
        return [self._selector(each, self.preset.one_per_node or "") for each in metrics]

    def passed_over(self) -> str | None:
        """A query for the sensors' names of those servers in which no name is known."""
        preset = self.preset
        if not (preset.sensor_label and self.is_listed_exactly):
            return None
        known = _matcher(preset.sensor_label, pattern_of([rule for _, rule in self.rules(None)]))
        every, found = (_selector(self.metric, *preset.matchers, each) for each in ("", known))
        others = f"{every} unless on ({self._names}) {found}"
        return f"count by ({preset.sensor_label}) ({others})"

    @property
    def _names(self) -> str:
        return ", ".join(name_labels(self.node_label))

    def _selector(self, metric: str, only: str) -> str:
        sensors = "" if "$sensors" in self.preset.expression else self.sensor_matcher
        return _selector(metric, *self.preset.matchers, sensors, only)

    def _promql(self, only: str, newest: str = "%s") -> str:
        selector = self._selector(self.metric, only)
        return Template(self.preset.expression).substitute(
            series=newest % selector,
            stand_in=newest % self._selector(self.preset.stand_in or "", only),
            selector=selector,
            window=_WINDOW,
            only=only,
            sensors=self.sensor_matcher,
            names=self._names,
        )


Feed = OwnFeed | PresetFeed


def build_feeds(
    source: Source, machines: Iterable[Machine] = (), fields: Container[str] = POSSIBLE
) -> list[Feed]:
    """The feeds of those fields, the best of each field first."""
    own: list[Feed] = []
    for key, promql in source.queries.items():
        field, _, zone = key.partition("/")
        try:
            if promql and field in fields:
                sample_time_query(promql)
                own.append(OwnFeed(field, promql, zone or None))
        except ValueError as error:
            raise InputError(f"the query for {key} is not PromQL: {error}: {promql}") from None
    preferred = {"inlet_celsius": source.inlet_sensors, "power_watts": source.power_sensors}
    chosen = {pair for machine in machines for pair in machine.sensors.items()}
    presets = (
        each
        for each in (*PRESETS, *INTERNAL_PRESETS, *REQUEST_PRESETS)
        if each.field in fields and each.field not in source.queries
    )
    return own + [_preset_feed(each, preferred, chosen, source.node_label) for each in presets]


def passed_over(
    feeds: Iterable[Feed], field: str, ask: Callable[[str], Iterable[Json]]
) -> set[str]:
    """The names of the sensors of those servers in which none is known to give `field`."""
    queries = [f.passed_over() for f in feeds if isinstance(f, PresetFeed) and f.field == field]
    answers = (ask(query) for query in queries if query)
    return {name for answer in answers for series in answer for name in series["metric"].values()}


def one_of(label: str, values: Iterable[str]) -> str:
    """A PromQL matcher for any of the values, which are escaped."""
    return _matcher(label, "|".join(map(re.escape, sorted(values))))


def _preset_feed(
    preset: Preset,
    preferred: Mapping[str, Sequence[str]],
    chosen: Iterable[tuple[str, str]],
    node_label: str | None,
) -> PresetFeed:
    first = tuple(preferred.get(preset.field, ()))
    names = [*first, *(name for field, name in chosen if field == preset.field)]
    rules = [*preset.sensors, *(named(name, preset.field) for name in names)]
    label = preset.sensor_label
    matcher = _matcher(label, pattern_of(rules)) if label else ""
    return PresetFeed(preset, first, matcher, node_label)


def _selector(metric: str, *matchers: str) -> str:
    if "|" in metric:
        return _selector("", _matcher("__name__", metric), *matchers)
    return f"{metric}{{{','.join(filter(None, matchers))}}}"


def _matcher(label: str, pattern: str) -> str:
    return f"{label}=~{json.dumps(pattern, ensure_ascii=False)}"
