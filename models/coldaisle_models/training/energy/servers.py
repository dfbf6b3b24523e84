"""How each hardware type's power follows its inlet, from a typical prior.

Each node is compared with itself at equal load. What is left is averaged over the type, so only
air that moves for the whole zone counts: a node's own unmeasured work warms its own inlet.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import block_diag

from coldaisle_models.bundle.energy import SERVER_PARAMETERS, ServerFit, ServerSummary
from coldaisle_models.bundle.manifest import Manifest
from coldaisle_models.hall.history import History
from coldaisle_models.hall.readings import USAGE_FIELDS
from coldaisle_models.physics.servers import TYPICAL_COVARIANCE, TYPICAL_SLOPES, kelvin_in_pieces
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.groups import grouped
from coldaisle_models.support.series import known_mean
from coldaisle_models.training.energy.regression import (
    daily_cycle,
    estimate,
    hourly,
    posterior,
    regress,
    unexplained,
)

_LEAST_HOURS = 24
_MOST_NODES = 128
"""Of one type. More would add time and no knowledge, as they share their air."""
_LEAST_MOVEMENT_KELVIN = 0.5
"""The deviation of the inlets, apart from load. Less may be the heat of unmeasured work."""
_LEAST_ERROR = 0.001
_FORGOTTEN = 0.003
"""The share of the prior's variance that returns with each history's worth of new hours."""
_TELLING = 0.5
"""The readings can tell once they have cut the prior's deviation to this share."""
_STANDBY_SHARE = 0.1
"""A node that draws less than this share of its peak is switched off."""
_BUSY_QUANTILE = 0.9


def fit_servers(
    history: History, metered: Sequence[bool], earlier: Manifest | None = None
) -> tuple[ServerFit, ...]:
    """One for each type that has `metered` nodes. What `earlier` learned is the prior."""
    if not {"inlet_celsius", "cpu_utilization", "power_watts"} <= history.columns.keys():
        return earlier.servers if earlier else ()
    fits = {fit.summary.hardware: fit for fit in earlier.servers} if earlier else {}
    # Successive histories overlap, and each hour must count once.
    new_share = float(np.mean(history.times > earlier.trained_until)) if earlier else 1.0
    types = grouped(np.flatnonzero(metered).tolist(), lambda n: history.locations[n].hardware)
    for hardware, nodes in types.items():
        before = fits.get(hardware) or _typical(hardware)
        weight = 1.0 if before == _typical(hardware) else new_share
        sample = nodes[:: -(-len(nodes) // _MOST_NODES)]
        fits[hardware] = _updated(before, history, sample, weight) if weight else before
    return tuple(fits.values())


def _typical(hardware: str | None) -> ServerFit:
    belief = posterior(TYPICAL_SLOPES, TYPICAL_COVARIANCE, SERVER_PARAMETERS)
    return ServerFit(summary=ServerSummary(hardware=hardware), posterior=belief)


def _updated(before: ServerFit, history: History, nodes: list[int], weight: float) -> ServerFit:
    compared = list(_comparisons(history, nodes))
    if not compared:
        return before
    rows = np.stack(compared, axis=1)
    precision = 1 / np.maximum(np.nanvar(rows[..., 0], axis=0), _LEAST_ERROR**2)
    weights = (precision * ~np.isnan(rows[..., 0]))[..., None]
    is_seen = weights.sum(axis=(1, 2)) >= precision.sum() / 2
    if is_seen.sum() < _LEAST_HOURS:
        return before
    means = np.nansum(rows * weights, axis=1)[is_seen] / weights.sum(axis=1)[is_seen]
    times, load = hourly(history.times, known_mean(history.columns["cpu_utilization"], axis=1))
    excess, pieces, load = means[:, 0], means[:, 1:], load[is_seen]
    controls = np.column_stack([np.ones(len(load)), load, daily_cycle(times[is_seen])])
    if unexplained(pieces.sum(axis=1), controls).std() < _LEAST_MOVEMENT_KELVIN:
        return before

    design, others = np.column_stack([pieces, controls]), controls.shape[1]
    covariance = np.array(before.posterior.covariance) + weight * _FORGOTTEN * TYPICAL_COVARIANCE
    prior = np.append(before.posterior.mean, [0.0] * others), block_diag(covariance, np.eye(others))
    found = regress(times[is_seen], excess, design.__matmul__, prior, _LEAST_ERROR, weight)
    return _summarised(before.summary.hardware, *found, history, nodes)


def _comparisons(history: History, nodes: list[int]) -> Iterator[Floats]:
    """For each node with enough hours: its power, as a share of its mean, and the kelvin in each
    piece, both less what its load explains. They are [hour, 1 + piece], and NaN where unknown."""
    for node in nodes:
        watts, inlet, cpu = (
            history.columns[field][:, node]
            for field in ("power_watts", "inlet_celsius", "cpu_utilization")
        )
        others = (history.columns[f][:, node] for f in USAGE_FIELDS[1:] if f in history.columns)
        usage = [each for each in others if np.isnan(each).mean() < 0.5]
        steps = np.column_stack([watts, inlet, cpu, cpu**2, np.sqrt(cpu), *usage])
        is_off = watts <= _STANDBY_SHARE * np.nan_to_num(watts).max()
        steps[np.isnan(steps).any(axis=1) | is_off] = np.nan
        hours = hourly(history.times, steps)[1]
        known = ~np.isnan(hours[:, 0])
        if known.sum() < _LEAST_HOURS:
            continue
        share, load = hours[known, 0] / hours[known, 0].mean(), hours[known, 2:]
        excess, pieces = unexplained(share, load), kelvin_in_pieces(hours[known, 1])
        effects = (share - excess)[:, None] * (pieces - pieces.mean(axis=0))
        rows = np.full((len(hours), 1 + SERVER_PARAMETERS), np.nan)
        rows[known] = np.column_stack([excess, unexplained(effects, load)])
        yield rows


def _summarised(
    hardware: str | None, mean: Floats, covariance: Floats, history: History, nodes: list[int]
) -> ServerFit:
    watts, inlets, cpu = (
        hourly(history.times, history.columns[field][:, nodes])[1]
        for field in ("power_watts", "inlet_celsius", "cpu_utilization")
    )
    busy_watts = np.nanmean(watts[cpu >= np.nanquantile(cpu, _BUSY_QUANTILE)])
    inlets = inlets[~np.isnan(inlets)]
    shares = (kelvin_in_pieces(inlets + 0.5) - kelvin_in_pieces(inlets - 0.5)).mean(axis=0)
    belief = posterior(mean, covariance, SERVER_PARAMETERS)
    deviation = np.sqrt(shares @ np.array(belief.covariance) @ shares)
    can_tell = deviation <= _TELLING * np.sqrt(shares @ TYPICAL_COVARIANCE @ shares)
    slope = None
    if can_tell and np.isfinite(busy_watts):
        slope = estimate(busy_watts * shares @ belief.mean, busy_watts * deviation, 2)
    summary = ServerSummary(hardware=hardware, busy_watts_per_kelvin=slope)
    return ServerFit(summary=summary, posterior=belief)
