"""The geometry of the charts over time.

Places are percentages of the plot, from its top left, so that lines stretch with the screen and
text keeps its size.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from coldaisle_models.assessment.findings import Detail, Period

_MOST_TIME_TICKS = 5
"""As many as a phone has room for."""
_MOST_CELSIUS_TICKS = 8
_DAY_SECONDS = 86_400
_YEAR_SECONDS = 365 * _DAY_SECONDS
_TICK_SECONDS = (60, 300, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600)


@dataclass(frozen=True)
class Axis:
    start: float
    end: float
    ticks: dict[float, str]

    def at(self, value: float) -> float:
        return round(100 * (value - self.start) / (self.end - self.start), 2)


@dataclass(frozen=True)
class Charts:
    time: Axis
    celsius: Axis
    load: Axis
    paths: dict[str, str]
    """An SVG path for each series. It is empty where nothing is known."""


def charts_of(detail: Detail, redline_celsius: float, limit_celsius: float) -> Charts:
    periods = detail.periods
    time = time_axis(periods[0].start, periods[-1].start)
    shown = [redline_celsius, limit_celsius]
    for each in periods:
        shown += filter(None, (each.hottest_celsius, each.coolest_celsius, each.supply_celsius))
    celsius = _celsius_axis(min(shown), max(shown))
    load = Axis(1.0, 0.0, {0.0: "0%", 0.5: "50%", 1.0: "100%"})

    def path(axis: Axis, value: Callable[[Period], float | None]) -> str:
        known = [(each.start, figure) for each in periods if (figure := value(each)) is not None]
        return "".join(strokes(known, time, axis, detail.period_seconds))

    paths = {
        "hottest": path(celsius, lambda each: each.hottest_celsius),
        "mean": path(celsius, lambda each: each.mean_celsius),
        "coolest": path(celsius, lambda each: each.coolest_celsius),
        "supply": path(celsius, lambda each: each.supply_celsius),
        "load": path(load, lambda each: each.load),
    }
    return Charts(time, celsius, load, paths)


def strokes(
    points: Sequence[tuple[float, float]], across: Axis, down: Axis, period_seconds: float
) -> Iterator[str]:
    """A gap in the readings is a gap in the line, and a lone reading is a dot."""
    last = -math.inf
    for seconds, value in points:
        place = f"{across.at(seconds):g} {down.at(value):g}"
        yield f"L{place}" if seconds - last < 1.5 * period_seconds else f"M{place}h0"
        last = seconds


def _celsius_axis(low: float, high: float) -> Axis:
    step = next(each for each in (1, 2, 5, 10, 20) if high - low < each * (_MOST_CELSIUS_TICKS - 1))
    ticks = range(math.floor(low / step) * step, (math.floor(high / step) + 1) * step + 1, step)
    return Axis(ticks[-1], ticks[0], {tick: f"{tick} °C" for tick in ticks})


def time_axis(first: float, last: float) -> Axis:
    """At least a minute long, so that it has a tick."""
    slack = max(_TICK_SECONDS[0] - (last - first), 0) / 2
    first, last = first - slack, last + slack
    steps = (
        *_TICK_SECONDS,
        math.ceil((last - first) / _MOST_TIME_TICKS / _DAY_SECONDS) * _DAY_SECONDS,
    )
    step = next(each for each in steps if last - first <= each * _MOST_TIME_TICKS)

    def label(seconds: int) -> str:
        at = datetime.fromtimestamp(seconds, UTC)
        if last - first > _YEAR_SECONDS:
            return f"{at:%b %Y}"
        return f"{at:%H:%M}" if seconds % _DAY_SECONDS else f"{at.day} {at:%b}"

    ticks = range(math.ceil(first / step) * step, math.floor(last) + 1, step)
    return Axis(first, last, {tick: label(tick) for tick in ticks})
