"""Whether `coldaisle verify` holds the truth in its intervals, and claims nothing without cause."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from coldaisle_lab import datasets
from coldaisle_lab.bench.support.row import Row, at_least, at_most, need
from coldaisle_lab.changes import Change, drawn_hall, simulate_change
from coldaisle_models.hall.history import History
from coldaisle_models.verification.findings import ZoneSaving
from coldaisle_models.verification.saving import zone_saving
from coldaisle_models.verification.totals import hourly_totals

SEEDS = range(1000, 1100)
"""The method was developed on others."""
_UNSEEN_SHARE = 0.01
_SPLITS = np.linspace(0.3, 0.8, 21)
_MOST_CLAIMS = 0.099


def run(shared: Path) -> Iterator[Row]:
    change: Change
    for change in ("warmer", "switch-off", "none"):
        yield from simulated(change, SEEDS)
    yield from simulated("none", SEEDS, "3% unseen", unseen_share=0.03)
    yield from simulated("none", SEEDS, "drift of 5% a week", drift_share=0.05)
    yield from split("SeDuCe", datasets.seduce(need(shared / "data" / "seduce-ecotype")))
    yield from split("Quanah", datasets.quanah(need(shared / "data" / "ttu-quanah")))


def simulated(
    change: Change,
    seeds: Iterable[int],
    harder: str = "",
    unseen_share: float = _UNSEEN_SHARE,
    drift_share: float = 0.0,
) -> Iterator[Row]:
    shares = []
    for seed in seeds:
        trial = simulate_change(
            drawn_hall(seed), change, seed, unseen_share=unseen_share, drift_share=drift_share
        )
        low, high = _saving(trial.history, trial.changed_at).saved_kwh_range or (np.nan, np.nan)
        shares.append(np.array([low, trial.saved_kwh, high]) / trial.total_kwh)
    lows, truths, highs = np.transpose(shares)
    holds, widths = (lows <= truths) & (truths <= highs), (highs - lows) / 2
    name = f"Change: {change}" + (f", {harder}" if harder else "")
    measure, narrow = f"{name}: hold the truth, within ±1.5%", np.mean(holds & (widths <= 0.015))
    beside = (
        f"{holds.mean():.0%} hold it; median ±{np.median(widths):.2%}, widest ±{widths.max():.2%}"
    )
    if harder:
        yield Row(measure, f"{narrow:.0%}", beside=beside)
    else:
        yield at_least(measure, narrow, 0.9, "{:.0%}", beside)
    if change == "none":
        yield at_most(f"{name}: claims of a saving", np.mean(lows > 0), _MOST_CLAIMS, "{:.1%}")


def split(name: str, history: History) -> Iterator[Row]:
    """Nothing is known to have changed in these, wherever they are split."""
    savings = [_saving(history, at) for at in np.quantile(history.times[[0, -1]], _SPLITS)]
    verdicts = [each.verdict for each in savings]
    widths = [
        np.ptp(s.saved_kwh_range) / 2 / s.baseline_kwh
        for s in savings
        if s.saved_kwh_range and s.baseline_kwh
    ]
    yield at_most(
        f"{name}: claims of a saving in {len(savings)} splits",
        verdicts.count("saved") / len(widths),
        _MOST_CLAIMS,
        "{:.1%}",
        f"of a loss {verdicts.count('used-more')}; median ±{np.median(widths):.1%} of the "
        f"{savings[0].scope}",
    )


def _saving(history: History, changed_at: float) -> ZoneSaving:
    return zone_saving("hall", hourly_totals(history, changed_at), changed_at)
