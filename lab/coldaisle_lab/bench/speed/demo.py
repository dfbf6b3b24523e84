"""`coldaisle demo` as a user runs it."""

import json
from collections.abc import Iterator
from pathlib import Path

from coldaisle_lab.bench.support.commands import coldaisle
from coldaisle_lab.bench.support.row import Row, at_least, at_most


def run(_: Path) -> Iterator[Row]:
    finished = coldaisle("demo", "--json")
    summary = json.loads(finished.stdout)
    where = "real control plane" if summary["real_control_plane"] else "in process"
    shares = {name: each["share_of_optimum"] for name, each in summary["placements"].items()}
    yield at_most(f"{where}: time", finished.seconds, 180, "{:.0f} s")
    yield at_least(
        f"{where}: share of the optimum",
        shares["coldaisle"],
        0.85,
        "{:.3f}",
        f"stock {shares['stock']:z.2f}, optimum 1",
    )
    saved = summary["switching"]["night"]["saved_share"]
    yield at_least(f"{where}: facility power saved at night", saved, 0.2, "{:.1%}")
