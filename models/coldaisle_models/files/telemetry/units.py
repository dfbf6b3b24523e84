"""Readings in another unit than their field's.

A unit that a cell, a heading or the user states is converted. Otherwise a whole column that looks
like another unit is refused, and a single node that does is left out.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from coldaisle_models.files.tables.numbers import Numbers
from coldaisle_models.files.tables.table import Table
from coldaisle_models.files.telemetry.grid import fields_of, kind_of, possible_range
from coldaisle_models.hall.meters import LEAST_COOLING_SHARE
from coldaisle_models.support.errors import InputError

LIKE_FAHRENHEIT = (48.0, 120.0)
"""9 to 49 °C. As Celsius, no hall runs for long with most of its air this hot."""
_LIKE_PERCENT = (1.5, 100.0)
"""A share can overshoot 1 a little, and a broken counter by far, but rarely lands in between."""
_FAR_PAST_A_SHARE = 10.0
"""A load average for each CPU passes 1 on overloaded nodes, but stays below this."""
_LOAD_AVERAGE = re.compile(r"(?i)(load|ld)[\W_]*(av|(1|5|15|one|five|fifteen)(?!\d))")
_RARELY = 0.1
_LIKE_KILOWATTS = (0.01, 2.0)
_AIR = ("inlet_celsius", "supply_celsius")
_FITS_HALL_KELVIN = 4.0
_FITS_NODE_KELVIN = 2.0
_SWITCHED_SECONDS = 6 * 3600
"""Heat for less time than this is believed, even where it would fit as Fahrenheit."""


class _Units(NamedTuple):
    """Patterns for a field's own unit and for the other one that exports have."""

    own: str
    other: str
    convert: Callable[[pl.Series], pl.Series]


_DEGREES = r"(?:°|º|deg(?:rees?)?\.?)?\s?"
_SHARE = _Units("share", "%|pct|percent", lambda percent: percent / 100)
_TEMPERATURE = _Units(
    f"{_DEGREES}C(?:elsius)?|℃", f"{_DEGREES}F(?:ahrenheit)?|℉", lambda f: (f - 32) / 1.8
)
_POWER = _Units("W(?:atts?)?", "kW", lambda kilowatts: kilowatts * 1000)


def in_own_unit(numbers: Numbers, text: pl.Series, stated: str) -> pl.Series:
    """A field's cells as floats. `stated` is the unit of the cells that show none."""
    field, units = text.name, _units_of(text.name)
    thousands = possible_range(field)[1] >= 1000
    if units is None:
        return numbers.read(field, thousands=thousands)
    values = numbers.read(field, unit=f"{units.own}|{units.other}", thousands=thousands)
    if re.fullmatch(units.other, stated, re.IGNORECASE):
        is_other = ~text.str.contains(rf"(?i)\d\s*(?:{units.own})$")
    else:
        is_other = text.str.contains(rf"(?i)(?:{units.other})$")
    # Rounding makes 42.1% the very same float as 0.421.
    return units.convert(values).round(12).zip_with(is_other, values) if is_other.any() else values


def own_unit_suffix(field: str, stated: str) -> str:
    """What marks a value as being in its field's own unit, in a column that has another."""
    units = _units_of(field)
    if units and re.fullmatch(units.other, stated, re.IGNORECASE):
        return " W" if units is _POWER else " °C"
    return ""


def check_unit(field: str, unit: str) -> None:
    """Raise an error unless the user may state this unit for this field."""
    units = _units_of(field)
    if not (units and re.fullmatch(f"{units.own}|{units.other}", unit, re.IGNORECASE)):
        raise InputError(
            f"--column: {field} cannot be in {unit!r}. "
            "Shares can be in %, temperatures in F and power in kW."
        )


def refuse_wrong_unit(table: Table, rows: pl.DataFrame, field: str) -> None:
    """Raise an error if the column as a whole looks like another unit."""
    value, units = pl.col(field), _units_of(field)
    most = pl.lit(0.5)
    if kind_of(field) in _AIR:
        like, unit, looks = LIKE_FAHRENHEIT, "F", "Fahrenheit"
    elif field == "outdoor_celsius":
        like, unit, looks = (possible_range(field)[1], LIKE_FAHRENHEIT[1]), "F", "Fahrenheit"
        most = pl.lit(_RARELY)
    elif field == "cooling_watts" and "power_watts" in rows:
        is_power = pl.col("power_watts").is_between(*possible_range("power_watts"))
        servers = rows.group_by("node").agg(pl.col("power_watts").filter(is_power).median())
        least = LEAST_COOLING_SHARE * float(servers["power_watts"].sum())
        like, unit, looks = (_LIKE_KILOWATTS[0], max(least, _LIKE_KILOWATTS[1])), "kW", "kilowatts"
    elif units is _POWER:
        like, unit, looks = _LIKE_KILOWATTS, "kW", "kilowatts"
    elif units is _SHARE:
        like, unit, looks = _LIKE_PERCENT, "%", "a percentage"
        far = value.is_between(_FAR_PAST_A_SHARE, like[1]).any()
        most = pl.when(far).then(_RARELY).otherwise(0.25)
    else:
        return
    suspect = value.is_between(*like)
    telling = suspect | (value.is_between(*possible_range(field)) & (value > 0))
    if rows.select(suspect.sum() > most * telling.sum()).item():
        option = table.option_for(field, unit)
        problem = f"looks like {looks}, as does much of the column. If it is, say so: {option}"
        table.refuse(rows, field, rows.select(suspect).to_series(), problem)


def is_named_load_average(table: Table, field: str) -> bool:
    """A quiet node's load average stays under 1, so only its name tells it from a share."""
    return field == "cpu_utilization" and bool(_LOAD_AVERAGE.search(table.heading(field)))


def is_load_average(rows: pl.DataFrame, field: str) -> bool:
    """Whether a column that was not refused still passes 1 too often to be a share."""
    value = pl.col(field)
    often = value.is_between(*_LIKE_PERCENT).sum() > _RARELY * (value > 0).sum()
    return _units_of(field) is _SHARE and bool(rows.select(often).item())


def in_percent(rows: pl.DataFrame, field: str) -> pl.Expr:
    """The rows of nodes that report percentages, from which 0.8 is no more a share than 80 is."""
    suspect = pl.col(field).is_between(*_LIKE_PERCENT)
    if _units_of(field) is not _SHARE or not rows.select(suspect.any()).item():
        return pl.lit(False)
    return (suspect.mean() > 0.5).over("node")


def without_fahrenheit(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The rows without the air temperatures that are in Fahrenheit, and the nodes that had any."""
    named: set[str] = set()
    for field in (name for name in fields_of(rows) if kind_of(name) in _AIR):
        hot = pl.col(field).is_between(*LIKE_FAHRENHEIT)
        if rows.select(hot.any()).item():
            nodes = _fahrenheit_nodes(rows, field)
            wrong = hot & pl.col("node").is_in(nodes)
            rows = rows.with_columns(pl.when(wrong).then(None).otherwise(field).alias(field))
            named.update(nodes)
    return rows, sorted(named)


def _fahrenheit_nodes(rows: pl.DataFrame, field: str) -> list[str]:
    """The nodes whose readings are far too hot as Celsius, and ordinary air as Fahrenheit.

    Ordinary is not far below the other nodes or, where a node changed its unit, like its own
    other readings.
    """
    value = pl.col(field)
    hot = value.is_between(*LIKE_FAHRENHEIT)
    cool = value.is_between(possible_range(field)[0], LIKE_FAHRENHEIT[0], closed="left")
    hot_times = pl.col("time").filter(hot)
    nodes = rows.group_by("node").agg(
        converted=(value.filter(hot).median() - 32) / 1.8,
        usual=value.filter(cool).median(),
        is_always_hot=hot.sum() > 100 * cool.sum(),
        has_switched=(value.filter(hot).n_unique() > 1)
        & (hot_times.max() - hot_times.min() >= _SWITCHED_SECONDS)
        & (hot.filter(pl.col("time").is_between(hot_times.min(), hot_times.max())).mean() > 0.9),
    )
    converted, usual = pl.col("converted"), pl.col("usual")
    fits_hall = converted >= usual.min() - _FITS_HALL_KELVIN
    fits_itself = (converted - usual).abs() <= _FITS_NODE_KELVIN
    found = (pl.col("is_always_hot") & fits_hall) | (pl.col("has_switched") & fits_itself)
    return nodes.filter(found)["node"].to_list()


def _units_of(field: str) -> _Units | None:
    if possible_range(field) == (0.0, 1.0):
        return _SHARE
    return {"celsius": _TEMPERATURE, "watts": _POWER}.get(kind_of(field).rpartition("_")[2])
