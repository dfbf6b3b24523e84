"""Inlet models on measured halls. Training, its contest included, sees only the earlier time."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from coldaisle_lab import datasets
from coldaisle_lab.bench.support.row import Row, at_most, need
from coldaisle_models.hall.history import History
from coldaisle_models.physics.forecast import earlier, forecast_inlets
from coldaisle_models.support.arrays import Flags, Floats
from coldaisle_models.support.series import held
from coldaisle_models.training.inlet.score import AHEAD_SECONDS, cools_the_room, load_changed
from coldaisle_models.training.inlet.train import train_inlet

_SEDUCE_TARGET_KELVIN = 0.22
_FORM = "{:.3f} K"


def run(shared: Path) -> Iterator[Row]:
    quanah = datasets.quanah(need(shared / "data" / "ttu-quanah"))
    yield from _rows("Quanah, 30 minutes ahead", quanah, has_readings=True)
    seduce = datasets.seduce(need(shared / "data" / "seduce-ecotype"))
    yield from _rows("SeDuCe, given the supply air", seduce, has_readings=False)


def _rows(name: str, history: History, *, has_readings: bool) -> Iterator[Row]:
    """Unless it `has_readings`, the forecast gets no inlet reading from the test period."""
    test = datasets.held_out(history)
    inlets, watts = history.columns["inlet_celsius"], history.columns["power_watts"]
    model = train_inlet(history.during(~test), watts[~test]).load()

    given = history
    if not has_readings:
        hidden = np.where(test[:, None], np.nan, inlets)
        given = replace(history, columns={**history.columns, "inlet_celsius": hidden})
    forecast, without_load = (
        forecast_inlets(model, given, each, AHEAD_SECONDS)
        for each in (watts, np.broadcast_to(model.typical_watts, watts.shape))
    )
    last = earlier(history, held(inlets), AHEAD_SECONDS)
    cases = test[:, None] & ~np.isnan(inlets - last)

    def error(values: Floats, among: Flags = cases) -> float:
        return float(np.abs(values - inlets)[among].mean())

    def rivals(among: Flags) -> str:
        no_load, unchanged = (_FORM.format(error(each, among)) for each in (without_load, last))
        return f"without the load term {no_load}, last reading {unchanged}"

    target = error(last) if has_readings else _SEDUCE_TARGET_KELVIN
    measure = f"{name}: mean error ({model.manifest.contest.method})"
    yield at_most(measure, error(forecast), target, _FORM, rivals(cases))
    changed = load_changed(history, watts, cases)
    yield Row(
        "  where load changed", _FORM.format(error(forecast, changed)), beside=rivals(changed)
    )
    cools = cools_the_room(model)
    yield Row(
        "  load is predicted to cool the room", "yes" if cools else "never", "never", not cools
    )
