"""The conventions that the metrics of both programs keep."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple, SupportsFloat, TypeVar

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector

Kind = TypeVar("Kind", Counter, Gauge, Histogram)


class Definition(NamedTuple):
    name: str
    """As it is queried."""
    type: str
    labels: tuple[str, ...]
    meaning: str


class Registry(CollectorRegistry):
    """Makes a program's metrics, and lists them for the reference. Names get the prefix."""

    def __init__(self, program: str) -> None:
        super().__init__()
        # Prometheus would store each of these as one more series.
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.definitions: list[Definition] = []
        self.zones: Callable[[], Container[str]] | None = None
        """Those that exist. The series of any other zone end at the next scrape."""
        self._by_zone: list[Counter | Gauge | Histogram] = []
        self._made: dict[str, Counter | Gauge | Histogram] = {}
        self._updates: list[Callable[[], None]] = []
        ProcessCollector(registry=self)
        build = self.gauge(f"{program}_build_info", f"The {program}'s version.", "version")
        build.labels(version("coldaisle")).set(1)

    def gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return self._make(Gauge, name, meaning, labels)

    def counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return self._make(Counter, f"{name}_total", meaning, labels)

    def histogram(
        self, name: str, meaning: str, *labels: str, buckets: Sequence[float]
    ) -> Histogram:
        return self._make(Histogram, name, meaning, labels, buckets=buckets)

    def on_scrape(self, update: Callable[[], None]) -> None:
        """For figures that follow from state which is kept anyway."""
        self._updates.append(update)

    def collect(self) -> Iterable[Metric]:
        for update in self._updates:
            update()
        if self.zones:
            keep_zones(self._by_zone, self.zones())
        return super().collect()

    def _make(
        self, kind: type[Kind], name: str, meaning: str, labels: tuple[str, ...], **options: Any
    ) -> Kind:
        name = f"coldaisle_{name}"
        if isinstance(metric := self._made.get(name), kind):
            return metric  # Several parts of a program may report to one metric.
        metric = self._made[name] = kind(name, meaning, labels, registry=self, **options)
        self.definitions.append(Definition(name, kind.__name__.lower(), labels, meaning))
        if "zone" in labels:
            self._by_zone.append(metric)
        return metric


def show(metric: Counter | Gauge, series: Mapping[Any, SupportsFloat | None]) -> None:
    """Replace all series. A key is a label's value, or a tuple of them. None is unknown."""
    metric.clear()
    for key, value in series.items():
        if value is not None:
            metric.labels(*key if isinstance(key, tuple) else (key,)).inc(float(value))


def start_at_zero(counter: Counter, values: Iterable[str], *before: str) -> None:
    """`rate` misses the first count of a series that appears with it. `values` are those of the
    last label."""
    for value in values:
        counter.labels(*before, value)


def keep_zones(metrics: Iterable[Counter | Gauge | Histogram], zones: Container[str]) -> None:
    for metric in metrics:
        samples = (sample for family in metric.collect() for sample in family.samples)
        for zone in {sample.labels["zone"] for sample in samples}:
            if zone not in zones:
                metric.remove_by_labels({"zone": zone})
