"""From a zone's history to a power model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from coldaisle_models.bundle.manifest import PowerManifest
from coldaisle_models.hall.history import History
from coldaisle_models.hall.topology import Location
from coldaisle_models.support.arrays import Flags, Floats, Indexes
from coldaisle_models.support.groups import grouped
from coldaisle_models.training.contest import check_method, split_steps
from coldaisle_models.training.graphs import check_export
from coldaisle_models.training.power.averaging import paired_with_averages
from coldaisle_models.training.power.curves import Curves
from coldaisle_models.training.power.fit import Fitter
from coldaisle_models.training.power.inputs import Inputs, counter_inputs, usage_inputs
from coldaisle_models.training.power.judge import hold_contest
from coldaisle_models.training.power.metering import Meter, working_meters
from coldaisle_models.training.power.methods import METHODS
from coldaisle_models.training.power.samples import take_samples

_MIN_STEPS = 5
"""With fewer, one bad reading would decide a curve and no contest could tell."""
_STEPS_AT_ONCE = 128
_EXPORT_CHECK_STEPS = 32


@dataclass(frozen=True)
class TrainedPower:
    manifest: PowerManifest
    graph: bytes
    watts: Floats
    """[time, node]: the node's meter where that is trusted, else the model's figure, else NaN."""


def train_power(history: History, method: str | None = None) -> TrainedPower | None:
    """Power from utilisation. None where too few steps have both the CPU and a working meter."""
    check_method("power", method, METHODS)
    return _train(history, usage_inputs(history), method)


def train_counters(history: History, method: str | None = None) -> TrainedPower | None:
    """Power from performance counters. None where too few steps have those and a working meter."""
    check_method("counter", method, METHODS)
    return _train(history, counter_inputs(history), method)


def _train(history: History, inputs: Inputs | None, method: str | None) -> TrainedPower | None:
    if inputs is None or "power_watts" not in history.columns:
        return None
    locations = history.locations
    meters = working_meters(locations, history.columns["power_watts"], inputs.load)
    paired, meters = paired_with_averages(history.times, history.step_seconds, inputs, meters)
    samples = take_samples(locations, paired, meters)
    if samples is None or len(samples.steps) < _MIN_STEPS:
        return None

    # Meters may be younger than the history, so only the steps with samples are split.
    _, later = split_steps(replace(history, times=history.times[samples.steps], columns={}))
    contest = hold_contest(samples, np.arange(len(samples.steps)) >= later.start, method)
    fitted = Fitter(samples).fit(contest.method)

    own = {meter.nodes[0]: meter.watts for meter in meters if meter.tells_own_power}
    metered = np.isin(np.arange(len(locations)), list(own))
    # A server that reports no load still gets a slope: with none, pods on it would look free.
    equipment = metered & ~inputs.known.any(axis=0) & [each.cpus is None for each in locations]
    constant_watts = np.array(
        [np.nanmedian(own[n]) if flag else 0.0 for n, flag in enumerate(equipment)]
    )
    shares, row = _borrowing(locations, samples.nodes)
    chosen = eye_array(shares.shape[0], format="csr")[row] * ~equipment[:, None]
    curves = fitted.mixed(shares).mixed(chosen).raised(constant_watts)

    manifest = PowerManifest(
        contest=contest,
        inputs=inputs.names,
        typical=inputs.typical.tolist(),
        metered=metered.tolist(),
    )
    watts = _node_watts(curves, inputs, meters, inputs.known | equipment)
    return TrainedPower(manifest, _export(curves, inputs, samples.steps), watts)


def _borrowing(locations: Sequence[Location], fitted: Indexes) -> tuple[csr_array, Indexes]:
    """Mixtures of curves, [mixture, fitted node], and which one each node has: its own curve, else
    its hardware type's, else the zone's at its size."""
    hardware = np.array([locations[node].hardware for node in fitted])
    sizes = [cpus for node in fitted if (cpus := locations[node].cpus)]
    row = np.full(len(locations), -1)
    row[fitted] = np.arange(len(fitted))
    others = np.flatnonzero(row < 0).tolist()
    kinds = grouped(others, lambda node: (locations[node].hardware, locations[node].cpus))
    shares = np.zeros((len(kinds), len(fitted)))
    for number, ((kind, cpus), nodes) in enumerate(kinds.items()):
        row[nodes] = len(fitted) + number
        if kind is not None and (alike := hardware == kind).any():
            shares[number] = alike / alike.sum()
        else:
            shares[number] = (cpus / np.mean(sizes) if cpus and sizes else 1.0) / len(fitted)
    return vstack([eye_array(len(fitted)), csr_array(shares)], format="csr"), row


def _node_watts(curves: Curves, inputs: Inputs, meters: Sequence[Meter], modelled: Flags) -> Floats:
    watts = np.full(modelled.shape, np.nan)
    wanted = modelled.copy()
    for meter in meters:
        # A slow meter, or a part of a shared one, stands only where the load is unknown.
        watts[:, meter.nodes] = meter.watts[:, None]
        if meter.tells_own_power:
            wanted[:, meter.nodes[0]] &= np.isnan(meter.watts)
    gaps = np.flatnonzero(wanted.any(axis=1))
    for start in range(0, len(gaps), _STEPS_AT_ONCE):
        steps = gaps[start : start + _STEPS_AT_ONCE]
        figures = curves.watts(inputs.at(steps) / inputs.scale).clip(min=0)
        watts[steps] = np.where(wanted[steps], figures, watts[steps])
    return watts


def _export(curves: Curves, inputs: Inputs, steps: Indexes) -> bytes:
    """The graph, checked on real readings and on a sweep from no load to the highest."""
    graph = curves.export(inputs.scale)
    readings = inputs.at(steps[:: len(steps) // _EXPORT_CHECK_STEPS + 1])
    sweep = np.linspace(0.0, np.broadcast_to(inputs.scale, readings.shape[1:]), 11)
    trial = np.concatenate([readings, sweep])
    check_export(graph, trial, curves.watts(trial / inputs.scale))
    return graph
