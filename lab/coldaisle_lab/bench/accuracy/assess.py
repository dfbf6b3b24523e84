"""`coldaisle assess`: its placement gain beside the truth."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from coldaisle_lab.bench.support.commands import coldaisle
from coldaisle_lab.bench.support.row import Row, need
from coldaisle_lab.bench.support.shared_halls import HALLS
from coldaisle_lab.halls import even_spread, load_hall, optimum, outcome
from coldaisle_models.assessment.findings import Assessment

_TOLERANCE_KELVIN = 0.1
_TOLERANCE_SHARE = 0.15


def run(shared: Path) -> Iterator[Row]:
    for name in HALLS:
        folder = need(shared / "halls" / name)
        telemetry, measure = folder / "telemetry.csv.gz", f"{name}: placement gain"
        finished = coldaisle("assess", telemetry, "--topology", folder / "topology.csv", "--json")
        (zone,) = Assessment.model_validate_json(finished.stdout).zones
        truth = _true_gain_kelvin(folder, telemetry)
        tolerance = _TOLERANCE_KELVIN + _TOLERANCE_SHARE * truth
        target = f"{truth:.2f} ± {tolerance:.2f} K"
        gain, spread = zone.placement_gain_kelvin, zone.placement_gain_range_kelvin
        if gain is None or spread is None:
            yield Row(measure, "unknown", target, False, f"{zone.too_little_data}")
            continue
        beside = f"range {spread[0]:.2f} to {spread[1]:.2f} K, in {finished.seconds:.0f} s"
        yield Row(measure, f"{gain:.2f} K", target, abs(gain - truth) <= tolerance, beside)


def _true_gain_kelvin(folder: Path, telemetry: Path) -> float:
    """The hottest rise under an even spread minus the optimum's, at the file's mean load."""
    hall = load_hall(folder)
    load = pl.read_csv(telemetry, columns=["cpu_utilization"]).mean().item()
    even, best = (outcome(hall, each(hall, load)) for each in (even_spread, optimum))
    return even.hottest_rise_kelvin - best.hottest_rise_kelvin
