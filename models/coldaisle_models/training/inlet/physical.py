"""The physical inlet model: rise = offset + heat × lagged power, with no heat below zero."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from coldaisle_models.bundle.manifest import WarmStart
from coldaisle_models.bundle.tiles import Tiles
from coldaisle_models.support.arrays import Floats, Indexes
from coldaisle_models.support.series import known_mean
from coldaisle_models.training.graphs import GraphBuilder
from coldaisle_models.training.inlet.layout import Layout
from coldaisle_models.training.inlet.noise import Noise, fit_noises, incidents, rounding_error
from coldaisle_models.training.inlet.posterior import PriorEvidence, Surroundings, posterior
from coldaisle_models.training.inlet.prior import Prior
from coldaisle_models.training.inlet.samples import Samples
from coldaisle_models.training.inlet.tiled_graph import TiledGraph

_ROUGH_ROUNDS = 3
"""These find the size of the heat, which a warm start knows already."""
_FINE_ROUNDS = 5
_MOST_FINE_ROUNDS = 12
_INLET_ROUNDS = 1200
"""A warm start is a final fit, so it is polished for as long as the zone's size allows."""
_BLOCKS_PER_ROUND = 25
"""With few readings, polishing gains nothing."""
_NOISE_ROUNDS = (0, 2, 5, 9)
_LAG_ROUND = 3
"""The noise and the lag cost the most to revise, and soon stop moving."""

_USUAL_LAG_SECONDS = 300.0
_LAG_RANGE_SECONDS = (30.0, 3600.0)

_OFFSET_MEMORY_SECONDS = 86_400.0

_NEGLIGIBLE_SHARE = 0.005
"""An inlet's weakest sources are dropped, up to this share of its heat."""


@dataclass(frozen=True)
class Physical:
    heat: Tiles
    """With an inlet for each node."""
    inlet_of: Indexes
    offset_kelvin: Floats
    lag_seconds: float
    supply_gain: Floats
    """How far each node's inlet follows a kelvin of supply air."""
    supply_lag_share: float
    cooling_kelvin: Floats
    """[block, inlet]: the part of the samples' rise that the cooling caused."""
    warm_start: WarmStart

    @property
    def is_tiled(self) -> bool:
        return len(self.heat.between) > 1

    def rise_kelvin(self, watts: Floats) -> Floats:
        return self.offset_kelvin + self.heat.warming_kelvin(watts)

    def build(self, graph: GraphBuilder) -> str:
        if not self.is_tiled:
            return graph.op("Gemm", graph.input, self.heat.near.T, self.offset_kelvin)
        tiled = TiledGraph(graph, self.heat, self.inlet_of)
        return tiled.rise(graph.op("MatMul", tiled.near_heat, tiled.near_watts), self.offset_kelvin)


def fit_physical(samples: Samples, start: WarmStart | None = None) -> Physical:
    """Alternate between each inlet's heat, the prior that all share, the noise and the lag."""
    fit = _Fit(samples)
    is_warm = start is not None and fit.resume(start)
    rough_rounds = 1 if is_warm else _ROUGH_ROUNDS
    blocks, inlets = samples.kelvin.shape
    polish = min(_INLET_ROUNDS // inlets, blocks // _BLOCKS_PER_ROUND, _MOST_FINE_ROUNDS)
    fine_rounds = max(polish, _FINE_ROUNDS) if is_warm else _FINE_ROUNDS
    for number in range(-rough_rounds, fine_rounds):
        if number >= 0:
            fit.revise_rounding()
        if number in (-rough_rounds, *_NOISE_ROUNDS):
            fit.revise_noise()
        if number == _LAG_ROUND or (number == 0 and not is_warm):
            fit.revise_lag()
        fit.revise_heat(is_last=number == fine_rounds - 1)
    return fit.result()


class _Fit:
    """The estimates so far. Arrays are [block, inlet]."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self.nodes = samples.inlet_nodes
        self.prior = Prior(Layout(samples.locations), samples.typical_watts)
        pooled = self.prior.pooled().of(self.nodes)
        self.heat = replace(pooled, near=0 * pooled.near, intake=0 * pooled.intake)
        self.fitted_terms = np.zeros(len(self.nodes))
        self.supply_terms = np.zeros((2, len(self.nodes)))
        self.rounding = np.zeros_like(samples.kelvin)
        self.left_out = np.zeros_like(samples.kelvin)
        """NaN during incidents."""
        self.noises: list[Noise] = []
        self._use_lag(_USUAL_LAG_SECONDS)

    def resume(self, start: WarmStart) -> bool:
        if not self.prior.resume(np.array(start.terms), np.array(start.variances)):
            return False
        self.heat = self.prior.pooled().of(self.nodes)
        self._use_lag(start.lag_seconds)
        return True

    def _use_lag(self, seconds: float) -> None:
        self.lag_seconds = seconds
        self.felt = self.samples.felt_watts(seconds)
        self.supply = self.samples.felt_supply(seconds)

    @property
    def kelvin(self) -> Floats:
        """The rise, as a fine sensor would have read it."""
        return self.samples.kelvin - self.rounding

    @property
    def residual(self) -> Floats:
        return self.kelvin - self.supply @ self.supply_terms - self.heat.warming_kelvin(self.felt)

    def revise_rounding(self) -> None:
        residual = self.residual + self.left_out
        as_read = residual - known_mean(residual, axis=0) + self.rounding
        self.rounding = rounding_error(self.samples.celsius, as_read)

    def revise_noise(self) -> None:
        self.left_out = np.where(incidents(self.residual), np.nan, 0.0)
        self.noises = fit_noises(self.residual + self.left_out, self.fitted_terms)

    def revise_lag(self) -> None:
        """Judged with the pooled heat, as each pair's own has adapted to the lag before."""
        pooled = self.prior.pooled().of(self.nodes)

        def misfit(log_lag: float) -> float:
            predicted = pooled.warming_kelvin(self.samples.felt_watts(np.exp(log_lag)))
            supply = self.samples.felt_supply(np.exp(log_lag))
            inlets = zip(self.noises, np.stack([predicted.T, self.kelvin.T], axis=2), strict=True)
            rows = np.vstack([noise.whiten(both, supply)[0] for noise, both in inlets])
            power, agreement = rows[:, 0] @ rows
            explained = max(agreement, 0.0) ** 2 / (power + 1e-12)
            return (log_lag - np.log(_USUAL_LAG_SECONDS)) ** 2 + rows[:, 1] @ rows[:, 1] - explained

        best = minimize_scalar(misfit, bounds=np.log(_LAG_RANGE_SECONDS), options={"xatol": 0.03})
        self._use_lag(float(np.exp(best.x)))

    def revise_heat(self, *, is_last: bool) -> None:
        evidence_sum, pooled, kelvin = PriorEvidence(self.prior), self.prior.pooled(), self.kelvin
        escaping = pooled.escaping_watts(self.felt)
        self.heat = pooled.of(self.nodes)
        for tile, inlets, near in self.heat.each():
            around = Surroundings(self.prior, pooled, tile, near, self.felt, escaping)
            posteriors = [
                posterior(around, self.nodes[n], kelvin[:, n], self.supply, self.noises[n])
                for n in inlets
            ]
            for inlet, found in zip(inlets, posteriors, strict=True):
                self.heat.near[inlet, : len(near)] = found.non_negative() if is_last else found.heat
                self.fitted_terms[inlet] = found.fitted_terms
                self.supply_terms[:, inlet] = found.supply_terms
            if not is_last:
                evidence_sum.add(self.nodes[inlets], near, posteriors)
        if not is_last:
            evidence_sum.revise_prior()

    def result(self) -> Physical:
        samples = self.samples
        self.heat = replace(self.heat, near=_sparse(self.heat.near))
        unexplained = _recent_means(samples, self.residual, self.noises)
        heat, sensed = self.heat.of(samples.inlet_of), samples.sensed
        heat = replace(heat, near=heat.near * sensed[:, None], intake=heat.intake * sensed)
        typical_rise = samples.mean_kelvin + samples.by_node(unexplained)
        return Physical(
            heat=heat,
            inlet_of=samples.inlet_of,
            offset_kelvin=typical_rise - heat.warming_kelvin(samples.typical_watts[None])[0],
            lag_seconds=self.lag_seconds,
            supply_gain=1 + samples.by_node(self.supply_terms[0]),
            supply_lag_share=float(np.median(self.supply_terms[1]).clip(0, 1)),
            cooling_kelvin=self.supply @ self.supply_terms,
            warm_start=WarmStart(
                terms=self.prior.terms.tolist(),
                variances=self.prior.variances.tolist(),
                lag_seconds=self.lag_seconds,
            ),
        )


def _sparse(heat: Floats) -> Floats:
    rising = np.sort(heat, axis=1)
    kept = rising.cumsum(axis=1) >= _NEGLIGIBLE_SHARE * heat.sum(axis=1, keepdims=True)
    return heat * (heat >= np.where(kept, rising, np.inf).min(axis=1, keepdims=True))


def _recent_means(samples: Samples, residual: Floats, noises: list[Noise]) -> Floats:
    """Offsets drift, and the model is for today."""
    means = []
    for errors, noise in zip(residual.T, noises, strict=True):
        times = samples.times[samples.starts[noise.blocks]]
        weights = noise.weights**2 * np.exp((times - times[-1]) / _OFFSET_MEMORY_SECONDS)
        means.append(np.average(errors[noise.blocks], weights=weights))
    return np.array(means)
