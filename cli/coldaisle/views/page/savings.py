"""A verification as one self-contained page, for whoever pays the bill."""

import math
from dataclasses import dataclass
from datetime import datetime

from coldaisle.views.page.charts import Axis, strokes, time_axis
from coldaisle.views.page.render import environment
from coldaisle.views.verification import SCOPES, amount, headline
from coldaisle_models.verification.findings import Verification, ZoneSaving

_MOST_TICKS = 6


@dataclass(frozen=True)
class PowerChart:
    time: Axis
    kilowatts: Axis
    paths: dict[str, str]
    """The SVG paths `metered` and `expected`."""


def savings_page(verification: Verification, origin: str) -> str:
    """`origin` says where the readings came from."""
    templates = environment()
    templates.filters |= {
        "amount": lambda value: amount(value).replace("-", "−"),
        "seconds": datetime.timestamp,
    }
    templates.globals |= {"headline": headline, "power_chart": power_chart, "SCOPES": SCOPES}
    return templates.get_template("savings.html").render(verification=verification, origin=origin)


def power_chart(zone: ZoneSaving) -> PowerChart:
    """The axis starts at 0, so that the gap between the lines is as large as it looks."""
    points, seconds = zone.points, zone.points[0].seconds
    starts = [each.start.timestamp() for each in points]
    time = time_axis(starts[0], starts[-1] + seconds)
    series = [
        [getattr(p, name) / 1000 for p in points] for name in ("measured_watts", "baseline_watts")
    ]
    highest = max(*series[0], *series[1], 1e-3)
    unit = 10.0 ** math.floor(math.log10(highest / _MOST_TICKS))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n * _MOST_TICKS >= highest)
    ticks = [n * step for n in range(math.ceil(highest / step) + 1)]
    kilowatts = Axis(ticks[-1], 0.0, {tick: f"{tick:,g} kW" for tick in ticks})
    middles = [start + seconds / 2 for start in starts]
    paths = (
        strokes(list(zip(middles, each, strict=True)), time, kilowatts, seconds) for each in series
    )
    return PowerChart(
        time, kilowatts, dict(zip(("metered", "expected"), map("".join, paths), strict=True))
    )
