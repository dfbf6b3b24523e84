"""Training all of a zone's models, and judging the result against the models in use."""

from contextlib import suppress

import numpy as np
from threadpoolctl import threadpool_limits

from coldaisle_models.bundle.archive import Bundle
from coldaisle_models.bundle.manifest import Q_NETWORK, Manifest, WarmStart
from coldaisle_models.bundle.runtime import Graph, PowerModel, ZoneModel
from coldaisle_models.hall.frozen_inlets import without_frozen_inlets
from coldaisle_models.hall.history import History
from coldaisle_models.hall.stopped import with_standby, without_stopped_readings
from coldaisle_models.physics.mixing import Mixing, with_mixed_supply
from coldaisle_models.physics.own_watts import own_watts
from coldaisle_models.support.errors import TooLittleDataError
from coldaisle_models.training.contest import check_method, split_steps
from coldaisle_models.training.energy.plant import fit_plant
from coldaisle_models.training.energy.servers import fit_servers
from coldaisle_models.training.inlet.score import Trial
from coldaisle_models.training.inlet.train import INLET_METHODS, fit_inlet, train_inlet
from coldaisle_models.training.mixing import fit_mixing, to_fit
from coldaisle_models.training.policy.train import POLICY_METHODS, with_q_network
from coldaisle_models.training.power.train import train_counters, train_power

_CLEARLY_WORSE = 1.1
"""Errors nearer than this ratio are a tie, which the newer model wins."""
_MIN_UNSEEN_STEPS = 12
_LOST_MODEL_GRACE_SECONDS = 7 * 86_400.0
"""How long a model outlives the readings that it needs, such as through an idle spell."""


def train_zone(
    history: History,
    inlet_method: str | None = None,
    power_method: str | None = None,
    policy_method: str | None = None,
    *,
    current: Bundle | None = None,
) -> Bundle:
    """Train each model whose columns exist. An inlet or power method of None is chosen by contest.

    Placement is greedy unless the Q network is asked for. The inlet model goes on from that of
    `current`, if the topology is the same, and so does what is known of servers and plant.
    """
    check_method("inlet", inlet_method, INLET_METHODS)
    check_method("policy", policy_method, POLICY_METHODS)
    history = without_frozen_inlets(without_stopped_readings(history))
    # The matrices are small, so more threads would mostly spin while they wait for each other.
    with threadpool_limits(1):
        earlier = current.manifest if current else None
        bundle = _train_models(history, inlet_method, power_method, earlier)
        return with_q_network(bundle) if policy_method == Q_NETWORK else bundle


def _start(earlier: Manifest | None, history: History) -> WarmStart | None:
    if earlier and earlier.inlet and _has_same_places(earlier, history):
        return earlier.inlet.warm_start
    return None


def _train_models(
    history: History, inlet_method: str | None, power_method: str | None, earlier: Manifest | None
) -> Bundle:
    zone, no_inlet_reason = history.locations[0].zone, None
    power = train_power(history, power_method)
    counters = train_counters(history, power_method)
    metered = power or counters
    watts = with_standby(history, metered.watts) if metered else own_watts(history, None)
    mixing = fit_mixing(history, watts, earlier)
    try:
        mixed = with_mixed_supply(history, mixing)
        inlet = train_inlet(mixed, watts, inlet_method, _start(earlier, history))
    except TooLittleDataError as reason:
        if metered is None:
            raise TooLittleDataError(
                f"nothing can be learned about zone {zone}: {reason}, and too few readings "
                "have power_watts together with cpu_utilization or counters"
            ) from None
        inlet, no_inlet_reason = None, str(reason)
    manifest = Manifest(
        format_version=2 if inlet and inlet.manifest.tiles else 1,
        zone=zone,
        locations=history.locations,
        trained_from=history.times[0],
        trained_until=history.times[-1],
        power=power.manifest if power else None,
        counters=counters.manifest if counters else None,
        inlet=inlet.manifest if inlet else None,
        no_inlet_reason=no_inlet_reason,
        frozen_inlets_celsius=dict(history.frozen_celsius),
        servers=fit_servers(history, power.manifest.metered if power else (), earlier),
        plant=fit_plant(history, watts, earlier.plant if earlier else None),
        mixing=to_fit(mixing) if mixing else None,
    )
    graphs = {
        "power": power and power.graph,
        "counters": counters and counters.graph,
        "inlet": inlet and inlet.graph,
    }
    return Bundle(manifest, {name: graph for name, graph in graphs.items() if graph})


def is_worse(
    candidate: Bundle, current: Bundle, history: History, *, has_changed: bool = False
) -> bool:
    """Whether to keep `current` rather than `candidate`, which was trained on `history`.

    Where the hall `has_changed`, `current` is known to be wrong, and only beats having no model.
    """
    new, old = candidate.manifest, current.manifest
    if (old.inlet and not new.inlet) or (old.power and not new.power):
        return new.trained_until - old.trained_until < _LOST_MODEL_GRACE_SECONDS
    if has_changed or not _has_same_places(old, history):
        return False

    unseen = int(np.searchsorted(history.times, old.trained_until, side="right"))
    first = max(unseen, split_steps(history)[1].start)
    if len(history.times) - first < _MIN_UNSEEN_STEPS:
        return False
    history = with_mixed_supply(
        without_stopped_readings(history), Mixing.of(new, history.locations)
    )
    ours, theirs = ZoneModel(candidate), ZoneModel(current)
    with threadpool_limits(1):
        checks = (_power_is_worse, _inlet_is_worse)
        return any(check(ours, theirs, history, first) for check in checks)


def _has_same_places(manifest: Manifest, history: History) -> bool:
    then, now = ([(n.node, n.place) for n in each.locations] for each in (manifest, history))
    return then == now


def _power_is_worse(new: ZoneModel, old: ZoneModel, history: History, first: int) -> bool:
    """The candidate has seen the steps from `first` on, so a twin that has not is judged too."""
    if new.power is None or old.power is None or "power_watts" not in history.columns:
        return False
    later = history.during(slice(first, None))
    meters = np.where(new.power.manifest.metered, later.columns["power_watts"], np.nan)
    models = [new.power]
    if twin := train_power(history.during(slice(first)), new.power.manifest.contest.method):
        models.append(PowerModel(twin.manifest, Graph(twin.graph)))

    def error_watts(model: PowerModel) -> float:
        inputs = np.stack([later.column(name) for name in model.manifest.inputs], 2)
        return float(np.nansum(np.abs(model.watts(inputs) - meters)))

    return max(map(error_watts, models)) > _CLEARLY_WORSE * error_watts(old.power)


def _inlet_is_worse(new: ZoneModel, old: ZoneModel, history: History, first: int) -> bool:
    """With a twin, as for power."""
    if new.inlet is None or old.inlet is None or "inlet_celsius" not in history.columns:
        return False
    watts = own_watts(history, new.power)
    trial = Trial(history, watts, first)
    if not trial.cases.any():
        return False
    models = [new.inlet]
    with suppress(TooLittleDataError):
        method = new.inlet.manifest.contest.method
        models.append(fit_inlet(history.during(slice(first)), watts[:first], method).load())
    return max(map(trial.error_kelvin, models)) > _CLEARLY_WORSE * trial.error_kelvin(old.inlet)
