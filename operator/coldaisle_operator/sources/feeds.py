"""The PromQL behind each field: the user's own, else the presets'."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import Template

from coldaisle_models.errors import InputError
from coldaisle_models.placement.ledger import CPU_CATCH_UP_SECONDS
from coldaisle_operator.sources.names import Machine, name_labels
from coldaisle_operator.sources.presets import PRESETS, Preset
from coldaisle_operator.sources.sample_time import sample_time_query
from coldaisle_operator.sources.sensors import pattern_of
from coldaisle_operator.sources.source import Source

OWN_QUERY = "query"

_WINDOW = f"{CPU_CATCH_UP_SECONDS:g}s"


@dataclass(frozen=True)
class OwnFeed:
    field: str
    promql: str
    zone: str | None
    """The zone that all its series are about, whatever their labels."""
    exporter = OWN_QUERY

    def latest(self) -> str:
        return self.promql

    def latest_times(self) -> str | None:
        return sample_time_query(self.promql)

    def no_older_than(self, seconds: int) -> str:
        times = self.latest_times()
        if times is None:
            return self.promql
        # The line break ends any comment.
        return f"({self.promql}\n) unless (time() - ({times}) > {seconds})"


@dataclass(frozen=True)
class PresetFeed:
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

    def latest(self) -> str:
        return self._promql(self._selector(""), "")

    def latest_times(self) -> str | None:
        """A host's CPUs are scraped together, so one of them tells the time for all."""
        return sample_time_query(self._promql(self.listing(), self.preset.one_per_node or ""))

    def no_older_than(self, seconds: int, only: str = "") -> str:
        return self._promql(f"last_over_time({self._selector(only)}[{seconds}s])", only)

    def listing(self) -> str:
        return self._selector(self.preset.one_per_node or "")

    def _selector(self, extra: str) -> str:
        sensors = "" if "$sensors" in self.preset.expression else self.sensor_matcher
        matchers = filter(None, (*self.preset.matchers, sensors, extra))
        return f"{self.preset.metric}{{{','.join(matchers)}}}"

    def _promql(self, series: str, only: str) -> str:
        return Template(self.preset.expression).substitute(
            series=series,
            recent=f"{self._selector(only)}[{_WINDOW}]",
            window=_WINDOW,
            only=only,
            sensors=self.sensor_matcher,
            names=", ".join(name_labels(self.node_label)),
        )


Feed = OwnFeed | PresetFeed


def build_feeds(source: Source, machines: Iterable[Machine] = ()) -> list[Feed]:
    """Those of one field come best first."""
    own: list[Feed] = []
    for key, promql in source.queries.items():
        field, _, zone = key.partition("/")
        try:
            if promql:
                sample_time_query(promql)
                own.append(OwnFeed(field, promql, zone or None))
        except ValueError as error:
            raise InputError(f"the query for {key} is not PromQL: {error}: {promql}") from None
    preferred = {"inlet_celsius": source.inlet_sensors, "power_watts": source.power_sensors}
    chosen = {pair for machine in machines for pair in machine.sensors.items()}
    presets = (preset for preset in PRESETS if preset.field not in source.queries)
    return own + [_preset_feed(each, preferred, chosen, source.node_label) for each in presets]


def one_of(label: str, values: Iterable[str]) -> str:
    """A matcher in which the values stay text."""
    return _matcher(label, "|".join(map(re.escape, sorted(values))))


def _preset_feed(
    preset: Preset,
    preferred: Mapping[str, Sequence[str]],
    chosen: Iterable[tuple[str, str]],
    node_label: str | None,
) -> PresetFeed:
    first = tuple(preferred.get(preset.field, ()))
    names = [*first, *preset.sensors, *(name for field, name in chosen if field == preset.field)]
    label = preset.sensor_label
    matcher = _matcher(label, pattern_of(names, preset.field)) if label else ""
    return PresetFeed(preset, first, matcher, node_label)


def _matcher(label: str, pattern: str) -> str:
    return f"{label}=~{json.dumps(pattern, ensure_ascii=False)}"
