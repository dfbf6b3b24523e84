"""Fills the templates. They escape every value, and nothing here is marked as safe."""

from datetime import UTC, datetime
from math import inf

from jinja2 import Environment, PackageLoader, StrictUndefined

from coldaisle.views.assessment import percent
from coldaisle.views.levers import air_advice, amounts, footnotes, headline, lever_rows
from coldaisle.views.page.charts import charts_of
from coldaisle.views.page.racks import Scale, floor_of
from coldaisle_models.assessment.findings import Assessment, ZoneAssessment
from coldaisle_models.assessment.savings.facility import HOURS_PER_YEAR
from coldaisle_models.hall.readings import POSSIBLE

_LITTLE_KELVIN = 0.5


def as_page(assessment: Assessment, origin: str) -> str:
    """`origin` says where the readings came from."""
    templates = environment()
    scale = Scale(assessment.redline_celsius, assessment.limit_celsius)
    # Macros that are imported see only the globals.
    templates.globals |= {
        "assessment": assessment,
        "assumed": assessment.assumptions,
        "scale": scale,
        "floor_of": floor_of,
        "charts_of": charts_of,
        "saving_headline": headline,
        "lever_rows": lever_rows,
        "footnotes": footnotes,
        "air_advice": air_advice,
        "amounts": amounts,
        "HOURS_PER_YEAR": HOURS_PER_YEAR,
        "LITTLE_KELVIN": _LITTLE_KELVIN,
        "POSSIBLE": POSSIBLE,
    }
    zones = sorted(assessment.zones, key=_urgency)
    return templates.get_template("page.html").render(zones=zones, origin=origin)


def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": _number,
        "percent": percent,
        "moment": _moment,
        "duration": _duration,
    }
    return templates


def _urgency(zone: ZoneAssessment) -> float:
    return inf if zone.supply_headroom_kelvin is None else zone.supply_headroom_kelvin


def _number(value: float, decimals: int | None = None) -> str:
    """Without `decimals`, as many as it needs, up to four."""
    text = (
        f"{value:z,.4f}".rstrip("0").rstrip(".") if decimals is None else f"{value:z,.{decimals}f}"
    )
    return text.replace("-", "−")


def _moment(seconds: float) -> str:
    at = datetime.fromtimestamp(seconds, UTC)
    return f"{at.day} {at:%b %Y, %H:%M} UTC"


def _duration(seconds: float) -> str:
    units = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), units[-1])
    count = round(seconds / size, 1)
    return f"{_number(count)} {name.removesuffix('s') if count == 1 else name}"
