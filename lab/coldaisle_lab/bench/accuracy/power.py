"""Power models on measured data. Training, its contest included, never sees the test readings."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from coldaisle_lab import datasets
from coldaisle_lab.bench.support.row import Row, at_most, need
from coldaisle_lab.datasets import held_out
from coldaisle_lab.errors import LabError
from coldaisle_models.bundle.runtime import Graph, PowerModel
from coldaisle_models.hall.history import History
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.training.power import METHODS, TrainedPower, train_counters, train_power

Trainer = Callable[[History, str | None], TrainedPower | None]


def run(shared: Path) -> Iterator[Row]:
    kepler = datasets.kepler(need(shared / "data" / "kepler-nx12"))
    yield from _rows("Kepler nx12, from counters", train_counters, kepler, held_out(kepler), 13.5)

    quanah = datasets.quanah(need(shared / "data" / "ttu-quanah"))
    yield from _rows("Quanah, from CPU and memory", train_power, quanah, held_out(quanah), 16.0)

    spec = datasets.specpower(need(shared / "data" / "specpower"))
    between = spec.times % 2 == 1
    peak_watts = spec.columns["power_watts"].max(axis=0)
    yield from _rows("SPECpower, of peak", train_power, spec, between, 0.015, peak_watts, "{:.2%}")


def _rows(
    name: str,
    train: Trainer,
    history: History,
    test: Flags,
    target: float,
    unit_watts: Floats | float = 1.0,
    form: str = "{:.2f} W",
) -> Iterator[Row]:
    """The contest's winner against the target, and then every method."""
    for method in (None, *METHODS):
        trained = train(history.during(~test), method)
        if trained is None:
            raise LabError(f"{name}: no power model was learned")
        measured = history.columns["power_watts"][test]
        errors = _predict(trained, history.during(test)) - measured
        error = float(np.nanmean(np.abs(errors) / unit_watts))
        low, high = np.nanquantile(errors / measured, [0.05, 0.95])
        relative = np.nanmean(np.abs(errors / measured))
        beside = f"relative error {relative:.1%}, nine in ten from {low:+.1%} to {high:+.1%}"
        if method is None:
            winner = trained.manifest.contest.method
            yield at_most(f"{name}: mean error ({winner})", error, target, form, beside)
        else:
            yield Row(f"  {method}", form.format(error), beside=beside)


def _predict(trained: TrainedPower, history: History) -> Floats:
    """From the exported graph. NaN where the load is unknown."""
    inputs = np.stack([history.columns[name] for name in trained.manifest.inputs], axis=2)
    watts = PowerModel(trained.manifest, Graph(trained.graph)).watts(inputs)
    return np.where(np.isnan(inputs[..., 0]), np.nan, watts)
