"""Public measurements as histories. Each loader takes the folder of its data set."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags

_TRAINING_SHARE = 0.7
_QUANAH_CPUS = 72
QUANAH_MEMORY_GB = 192
_QUANAH_SLOTS = 60
_SPECPOWER_LEVELS = range(10, 101, 10)


def quanah(folder: Path) -> History:
    """Texas Tech's Quanah cluster in April 2020: 467 nodes for 72 hours, with its gaps.

    The source has no floor plan. Its racks are taken to stand in one row, with two nodes side by
    side and slot 1 at the top, where inlets are warmest.
    """
    rows = _read(folder / "quanah_2020-04-24_27.csv.gz")
    locations = [
        Location(
            node=node,
            row="1",
            rack=str(rack),
            position=rack,
            slot=(_QUANAH_SLOTS - slot) // 2 + 1,
            cpus=_QUANAH_CPUS,
        )
        for node, rack, slot in rows.select("node", "rack", "slot").unique().iter_rows()
    ]
    fields = {
        # This is a load average per thread. Jobs take one thread per core, so 0.5 is a full node.
        "cpu_utilization": (2 * pl.col("cpu_usage")).clip(upper_bound=1),
        "memory_utilization": pl.col("memory_usage") / QUANAH_MEMORY_GB,
        "inlet_celsius": pl.col("inlet_c"),
        "power_watts": pl.col("power_w"),
    }
    return _history(locations, rows, fields, step_seconds=300)


def seduce(folder: Path) -> History:
    """Grid'5000's ecotype cluster: hourly means of 48 servers and of their cooler's supply air.

    It has no utilisation. Power comes from PDU outlets, so 0 W is kept: that server is off.
    """
    cooling = _read(folder / "cooling.csv").select(
        "timestamp",
        "inrow_unit_supply_air_temp",
        cooling_watts=pl.col("wattmeter_cooling") + pl.col("wattmeter_condensator"),
    )
    rows = _read(folder / "servers.csv.gz").join(cooling, on="timestamp", how="left")
    rows = rows.with_columns(pl.col("timestamp").str.to_datetime(time_zone="UTC").dt.epoch("s"))
    locations = [
        # Racks are named by their row and their place in it, as in Z1.5.
        Location(node=node, row=rack.split(".")[0], rack=rack, position=rack.split(".")[1], slot=u)
        for node, rack, u in rows.select("node", "rack", "position").unique().iter_rows()
    ]
    fields = {
        "inlet_celsius": pl.col("inlet_c"),
        "supply_celsius": pl.col("inrow_unit_supply_air_temp"),
        "cooling_watts": pl.col("cooling_watts"),
        "power_watts": pl.col("power_w"),
    }
    return _history(locations, rows, fields, step_seconds=3600)


def kepler(folder: Path) -> History:
    """Kepler's training run on its server nx12: three hardware counters under stress tests."""
    rows = _read(folder / "preprocess_abs_default_acpi_Basic.csv").with_columns(node=pl.lit("nx12"))
    fields = {
        "perf_cache_misses": pl.col("cache_miss"),
        "perf_cycles": pl.col("cpu_cycles"),
        "perf_instructions": pl.col("cpu_instructions"),
        "power_watts": pl.col("platform_power"),
    }
    return _history([Location(node="nx12")], rows, fields, step_seconds=3)


def specpower(folder: Path) -> History:
    """SPECpower_ssj2008 results. Each server is a node, and step n is its load level n × 10%."""
    results = _read(folder / "specpower.csv")
    loads = results.select(pl.col(f"{level}_ActualLoad") for level in _SPECPOWER_LEVELS)
    watts = results.select("ActiveIdle", *(f"{level}_AvgPower" for level in _SPECPOWER_LEVELS))
    columns = {
        # A server may beat its calibrated peak by a few tenths of a percent.
        "cpu_utilization": np.vstack([np.zeros(len(results)), loads.to_numpy().T / 100]).clip(0, 1),
        "power_watts": watts.to_numpy().T.astype(float),
    }
    locations = tuple(Location(node=f"server-{number:03}") for number in range(len(results)))
    return History(locations, np.arange(watts.width, dtype=float), 1.0, columns)


def held_out(history: History) -> Flags:
    """The steps that training must not see: the last part by the clock, gaps included."""
    return history.times > np.quantile(history.times[[0, -1]], _TRAINING_SHARE)


def _read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema_length=None)


def _history(
    locations: Sequence[Location],
    rows: pl.DataFrame,
    fields: Mapping[str, pl.Expr],
    step_seconds: float,
) -> History:
    ordered = tuple(sorted(locations, key=lambda location: location.node))
    numbers = {location.node: number for number, location in enumerate(ordered)}
    rows = rows.select("timestamp", "node", **fields)
    rows = rows.filter(pl.any_horizontal(pl.col(fields.keys()).is_not_null()))
    times, step = np.unique(rows["timestamp"].to_numpy(), return_inverse=True)
    node = rows["node"].replace_strict(numbers).to_numpy()
    columns = {field: np.full((len(times), len(ordered)), np.nan) for field in fields}
    for field, values in columns.items():
        values[step, node] = rows[field].to_numpy()
    return History(ordered, times.astype(float), step_seconds, columns)
