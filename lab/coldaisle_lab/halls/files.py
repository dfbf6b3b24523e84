"""Halls and their telemetry as CSV files."""

from pathlib import Path

import numpy as np
import polars as pl

from coldaisle_lab.halls.hall import Hall
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import UNIT_PREFIX
from coldaisle_models.hall.topology import Location


def load_hall(folder: Path) -> Hall:
    """Read `topology.csv`, and `truth.csv` and `heat.csv`, which follow its order."""
    topology = pl.read_csv(folder / "topology.csv", infer_schema=False)
    truth = pl.read_csv(folder / "truth.csv")
    return Hall(
        name=folder.name,
        locations=tuple(Location.model_validate(row) for row in topology.to_dicts()),
        idle_watts=truth["idle_watts"].to_numpy(),
        extra_watts=truth["extra_watts"].to_numpy(),
        offset_kelvin=truth["offset_kelvin"].to_numpy(),
        heat=np.loadtxt(folder / "heat.csv", delimiter=",", ndmin=2),
    )


def write_topology(hall: Hall, path: Path) -> None:
    rows = [location.model_dump(exclude_none=True) for location in hall.locations]
    pl.DataFrame(rows, infer_schema_length=None).write_csv(path)


def write_telemetry(history: History, path: Path) -> None:
    as_rows(history).write_csv(path)


def as_rows(history: History) -> pl.DataFrame:
    """One row per node and step. Unknown values are null."""
    nodes = pl.DataFrame({"node": [location.node for location in history.locations]})
    times = pl.DataFrame({"time": history.times.round().astype(np.int64)})
    values = [pl.Series(field, each.ravel()) for field, each in history.columns.items()]
    for unit, celsius in history.unit_supply_celsius.items():
        values.append(pl.Series(UNIT_PREFIX + unit, np.repeat(celsius, nodes.height)))
    rows = times.join(nodes, how="cross", maintain_order="left_right")
    return rows.with_columns(values).fill_nan(None)
