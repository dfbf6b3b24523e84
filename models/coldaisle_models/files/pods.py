"""The pods file: what is to be placed, and what already runs."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import polars as pl

from coldaisle_models.files.tables.numbers import Numbers
from coldaisle_models.files.tables.options import DEFAULT_OPTIONS, ReadOptions
from coldaisle_models.files.tables.table import INVENTORY_LIMIT, LINE, Layout, Table, once_each
from coldaisle_models.state.demand import Demand

LAYOUT = Layout(required=("pod", "cpu"), optional=("node", "gpu"), limit=INVENTORY_LIMIT)

_PER_CORE = {"m": 1e3, "u": 1e6, "n": 1e9}
"""The suffixes of Kubernetes quantities that CPU is written with."""


class ListedPod(NamedTuple):
    name: str
    cores: float
    """0 for a pod without a request."""
    node: str | None
    """Where it already runs."""
    gpus: float = 0.0

    @property
    def demand(self) -> Demand:
        return Demand.requesting(self.cores, self.gpus)


def read_pods(
    path: Path, options: ReadOptions = DEFAULT_OPTIONS
) -> tuple[list[ListedPod], list[str]]:
    """The pods in file order, and the names of those whose row is repeated."""
    table = Table(path, LAYOUT, options)
    read = set(table.columns.values())
    found = []
    for batch in table.batches():
        table.refuse(batch, "pod", batch["pod"].is_null(), "needs the name of a pod.")
        # kubectl prints <none> for a request or a node that a pod does not have.
        batch = batch.with_columns(pl.exclude(LINE, "cells", "pod").replace("<none>", None))
        per_core = (
            batch["cpu"].str.tail(1).replace_strict(_PER_CORE, default=_per_whole(table, "cpu"))
        )
        amount = Numbers(table, batch, ["cpu"]).read("cpu", unit=f"(?-i:{'|'.join(_PER_CORE)})")
        cores = (amount / per_core).fill_null(0.0)
        problem = "is not an amount of CPU. Write cores, such as 2 or 0.5, or millicores: 500m."
        table.refuse(batch, "cpu", ~cores.is_finite() | (cores < 0), problem)
        if "gpu" in table.columns:
            gpus = Numbers(table, batch, ["gpu"]).read("gpu").fill_null(0.0)
            gpus /= _per_whole(table, "gpu")
            table.refuse(batch, "gpu", ~gpus.is_finite() | (gpus < 0), "is not a number of GPUs.")
            batch = batch.with_columns(gpu=gpus)
        for row in batch.with_columns(cpu=cores).iter_rows(named=True):
            pod = ListedPod(row["pod"], row["cpu"], row.get("node"), row.get("gpu", 0.0))
            # Rows that differ only in another column, such as the namespace, are not one pod.
            rest = [cell for at, cell in enumerate(row["cells"]) if at not in read and cell]
            found.append((row[LINE], pod.name, (pod, rest)))
    counts = Counter(name for _, name, _ in found)
    repeated = [name for name, count in counts.items() if count > 1]
    return [pod for pod, _ in once_each(table, "pod", found)], repeated


def _per_whole(table: Table, column: str) -> float:
    """A heading such as `cpu_milli` counts thousandths."""
    return 1e3 if table.unit(column).lower() in ("m", "milli", "millicores") else 1.0
