"""Which host a BMC belongs to, where no name tells: the one whose CPU use its power follows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.series import held, known_mean
from coldaisle_operator.sources.history import HistoryReader, Survey
from coldaisle_operator.sources.matching.names import Directory, Machine
from coldaisle_operator.sources.queries.prometheus import Prometheus

_POWER, _CPU = "power_watts", "cpu_utilization"

_SAMPLED_VALUES = 100_000
_LEAST_SAMPLED_STEPS = 200
_LEAST_SHARED_STEPS = 30
_SIGMAS = 5.0
"""With few different loads, two servers may rise and fall together by chance."""
_LEAST_CORRELATION = 0.85
_LEAD = 0.5
"""What the best host leaves unexplained, as a share of what the next best does."""
_WILD_SHARE = 0.03


def paired_bmcs(
    prometheus: Prometheus,
    found: Survey,
    directory: Directory,
    strangers: Sequence[Machine],
    steps: range,
) -> dict[str, Machine]:
    """By host, the stranger that is its BMC. The directory has both."""
    feeds = {feed: listed for feed, listed in found.items() if feed.field in (_POWER, _CPU)}
    listed: dict[str, set[str]] = {_POWER: set(), _CPU: set()}
    for feed, series in feeds.items():
        if feed.is_listed_exactly:
            listed[feed.field].update(directory.match(series).nodes.values())
    bmcs = [each for each in strangers if each.node in listed[_POWER] - listed[_CPU]]
    if not (bmcs and (bare_hosts := listed[_CPU] - listed[_POWER])):
        return {}

    # The hosts that have their meter take part as rivals.
    hosts, names = sorted(listed[_CPU]), [each.node for each in bmcs]
    reader = HistoryReader(prometheus, feeds, directory, [*hosts, *names])
    count = max(_SAMPLED_VALUES // (len(hosts) + len(bmcs)), _LEAST_SAMPLED_STEPS)
    frame = pl.concat(map(reader.read, reader.stretches(steps[:: len(steps) // count + 1])))
    if not frame.height:
        return {}
    pairs = best_pairs(_columns(frame, _POWER, names), _columns(frame, _CPU, hosts))
    return {hosts[host]: bmcs[bmc] for bmc, host in pairs if hosts[host] in bare_hosts}


def with_bmcs(machines: Sequence[Machine], bmcs: dict[str, Machine]) -> list[Machine]:
    """The machines, with each paired BMC as a name of its host and no longer a node."""
    gone = {each.node for each in bmcs.values()}
    return [
        replace(each, bmc=(*each.bmc, *bmcs[each.node].aliases)) if each.node in bmcs else each
        for each in machines
        if each.node not in gone
    ]


def best_pairs(watts: Floats, cpu: Floats) -> list[tuple[int, int]]:
    """The columns of [time, BMC] and [time, host] that correlate far best with each other."""
    levels = 1 + (abs(np.diff(held(cpu), axis=0)) > 0.01).sum(axis=0)
    # Fisher's transformation of a chance correlation has the variance 1 / (n - 3).
    least = np.tanh(_SIGMAS / np.sqrt((levels - 3).clip(min=0.01))).clip(min=_LEAST_CORRELATION)
    # A day's rhythm moves all hosts alike, so their mean is a rival too.
    rivals = np.column_stack([cpu, known_mean(cpu, axis=1) if cpu.shape[1] > 1 else 0 * cpu])
    fit = _correlations(_without_wild(watts), rivals)
    pairs = []
    for bmc, host in enumerate(fit[:, :-1].argmax(axis=1).tolist()):
        others = np.concatenate([np.delete(fit[bmc], host), np.delete(fit[:, host], bmc)])
        is_clear = 1 - fit[bmc, host] < _LEAD * (1 - others.max())
        if is_clear and fit[bmc, host] > least[host] + 1e-9:
            pairs.append((bmc, host))
    return pairs


def _columns(frame: pl.DataFrame, field: str, nodes: Sequence[str]) -> Floats:
    times, step = np.unique(frame["time"].to_numpy(), return_inverse=True)
    numbers = {node: number for number, node in enumerate(nodes)}
    column = frame["node"].replace_strict(numbers, default=len(nodes)).to_numpy()
    values = np.full((len(times), len(nodes) + 1), np.nan)
    values[step, column] = frame[field].to_numpy()
    return values[:, :-1]


def _without_wild(values: Floats) -> Floats:
    heard = ~np.isnan(values).all(axis=0)
    bounds = np.full((2, values.shape[1]), np.nan)
    if heard.any():
        bounds[:, heard] = np.nanquantile(values[:, heard], [_WILD_SHARE, 1 - _WILD_SHARE], axis=0)
    return values.clip(*bounds)


def _correlations(ours: Floats, theirs: Floats) -> Floats:
    """Pearson's, [our column, their column], each over the steps that both have. 0 if too few."""
    has_x, has_y = (~np.isnan(each) * 1.0 for each in (ours, theirs))
    x, y = (np.nan_to_num(each - known_mean(each, axis=0)) for each in (ours, theirs))
    shared = has_x.T @ has_y
    count, sum_x, sum_y = shared.clip(min=1), x.T @ has_y, has_x.T @ y
    covariance = x.T @ y - sum_x * sum_y / count
    variances = ((x**2).T @ has_y - sum_x**2 / count) * (has_x.T @ y**2 - sum_y**2 / count)
    return np.where(
        shared >= _LEAST_SHARED_STEPS, covariance / np.sqrt(variances.clip(min=1e-9)), 0.0
    )
