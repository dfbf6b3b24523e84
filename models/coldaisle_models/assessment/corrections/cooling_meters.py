"""Cooling meters that do not show one zone's whole cooling, and no other's."""

from collections.abc import Iterator, Sequence

import polars as pl

from coldaisle_models.hall.topology import Location
from coldaisle_models.support.text import quoted, some_of

SAME_METER_SHARE, STRAY_SHARE = 0.03, 0.1
"""Nodes name different meters if more than the second share of them are off by the first."""
_MOSTLY = 0.9

_WATTS, _ZONE = pl.col("cooling_watts"), pl.col("zone")


def with_own_cooling(
    frame: pl.DataFrame, locations: Sequence[Location]
) -> tuple[pl.DataFrame, list[str]]:
    """Telemetry rows without such meters' `cooling_watts`, and why each was left out."""
    if "cooling_watts" not in frame:
        return frame, []
    zones = {each.node: each.zone for each in locations}
    zone = pl.col("node").cast(pl.String).replace_strict(zones, default=None)
    rows = frame.select("time", "node", _WATTS, zone=zone).drop_nulls()
    found = [*_several_meters(rows), *_shared_meters(rows)]
    left_out = [name for names, _ in found for name in names]
    if left_out:
        frame = frame.with_columns(pl.when(~zone.is_in(left_out)).then(_WATTS))
    return frame, [problem for _, problem in found]


def _several_meters(rows: pl.DataFrame) -> Iterator[tuple[list[str], str]]:
    shares = rows.with_columns(_WATTS / _WATTS.median().over("zone", "time")).fill_nan(None)
    is_stray = (_WATTS.mean() - 1).abs() > SAME_METER_SHARE
    strays = shares.group_by("zone", "node").agg(is_stray).group_by("zone").agg(_WATTS.mean())
    for name in sorted(strays.filter(_WATTS > STRAY_SHARE)["zone"]):
        problem = (
            f"cooling_watts is left out in zone {quoted(name)}, as its nodes name different "
            "meters. Give each its own zone in the topology, or give all the nodes their sum."
        )
        yield [name], problem


def _shared_meters(rows: pl.DataFrame) -> Iterator[tuple[list[str], str]]:
    """Each zone would claim the whole saving. One with nearly all the nodes keeps the meter."""
    nodes = dict(rows.group_by("zone").agg(pl.col("node").n_unique()).iter_rows())
    series = rows.group_by("zone", "time").agg(_WATTS.median()).filter(_WATTS > 0)
    by_zone = {name: part for (name,), part in series.group_by("zone")}
    waiting = sorted(by_zone, key=lambda name: (-nodes[name], name))
    while waiting:
        same = [name for name in waiting if _are_alike(by_zone[name], by_zone[waiting[0]])]
        waiting = [name for name in waiting if name not in same]
        is_owner = nodes[same[0]] >= _MOSTLY * sum(nodes[name] for name in same)
        if left_out := same[is_owner:]:
            problem = (
                f"the zones {some_of(same)} name one cooling meter, so cooling_watts is left out "
                f"in {some_of(left_out)}. To count it, make them one zone in the topology."
            )
            yield left_out, problem


def _are_alike(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    both = one.join(other, on="time")
    return both.filter(pl.col("cooling_watts_right") == _WATTS).height > _MOSTLY * both.height
