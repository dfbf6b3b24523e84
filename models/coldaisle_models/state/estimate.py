"""From readings, the ledger and the model to a zone's state.

An inlet is predicted as its value now, plus the model's response to load that the readings do not
show yet. A whole-degree reading only bounds the inlet to ±0.5 K, so within that band the model's
estimate is used.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from coldaisle_models.hall.readings import INTERNAL_FIELDS, POSSIBLE, STALE_SECONDS, USAGE_FIELDS
from coldaisle_models.hall.throttling import processor_headroom_kelvin
from coldaisle_models.physics.neighbours import CAUTION
from coldaisle_models.physics.zone import ZonePhysics, watts_at
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.hysteresis import is_capped, is_full, is_hot
from coldaisle_models.state.node_rows import STATE_CODES, NodeRows, node_rows
from coldaisle_models.state.snapshot import NodeSnapshot, NodeState
from coldaisle_models.state.switched_off import switched_off
from coldaisle_models.state.zone import Latches, ZoneState, ranked_without
from coldaisle_models.support.arrays import Flags, Floats, trimmed_mean

HOLD_SECONDS = 1800.0
"""How long a node stays barred after its last hot reading has gone stale."""

_WHOLE_DEGREE_BAND_KELVIN = 0.5
_FINE_BAND_KELVIN = 0.1
_NOISE_KELVIN = 0.35
_ASSUMED_SUPPLY_CELSIUS = 15.0

_FAR_OVER_KELVIN = 2.0
_LONE_SHARE = 0.02


def estimate(
    physics: ZonePhysics,
    policy: ZonePolicy,
    nodes: Sequence[NodeSnapshot],
    now: float,
    latches: Latches | None = None,
    unit_supply_celsius: Mapping[str, float] | None = None,
) -> ZoneState:
    """`nodes` follows `physics.locations`, and `latches` comes from the state before."""
    rows = node_rows(nodes, physics.lag_seconds, now)
    return estimate_from_rows(physics, policy, rows, now, latches, unit_supply_celsius)


def estimate_from_rows(
    physics: ZonePhysics,
    policy: ZonePolicy,
    nodes: NodeRows,
    now: float,
    latches: Latches | None,
    unit_supply_celsius: Mapping[str, float] | None = None,
) -> ZoneState:
    """The state shares no memory with `nodes`."""
    latches = latches or Latches({}, frozenset(), frozenset())
    readings = {field: nodes[field].copy() for field in POSSIBLE}
    readings["inlet_celsius"][readings["inlet_celsius"] == physics.frozen_celsius] = np.nan
    idle_gpus = np.where(physics.gpus > 0, 0.0, readings["gpu_utilization"])
    curves = physics.power_curves(readings | {"gpu_utilization": idle_gpus})
    off = switched_off(physics, nodes, readings, curves)
    if is_any_off := off.is_unread.any():
        for field in ("inlet_celsius", "power_watts", *USAGE_FIELDS, *INTERNAL_FIELDS):
            readings[field][off.is_unread] = np.nan
    (_, metered_gpu), felt, (settled, settled_gpu) = _utilization(physics, nodes, readings)

    bias = _meter_bias(physics, readings, curves, metered_gpu)
    running = np.maximum([settled, settled_gpu] - _as_shares(physics, nodes["unstarted"]), 0.0)
    # However much its pods want, a node draws no more than at full load.
    settled_watts, running_watts, felt_watts, idle_watts = (
        np.maximum(watts_at(curves, cpu) + gpu * physics.gpu_span_watts + bias, 0.0)
        for cpu, gpu in np.minimum([(settled, settled_gpu), running, felt, np.zeros_like(felt)], 1)
    )
    if is_any_off:
        for watts in (settled_watts, running_watts, idle_watts):
            np.copyto(watts, off.standby_watts, where=off.stopped)
        np.copyto(felt_watts, off.standby_watts, where=off.feels_stopped)
    units = unit_supply_celsius or {}
    inlet_now, guarded, supply = _inlets_now(physics, readings, felt_watts, units)
    guarded &= ~off.stopped
    inlet = inlet_now + physics.heat.warming_kelvin(settled_watts - felt_watts)
    idle_inlet = inlet_now + physics.heat.warming_kelvin(idle_watts - felt_watts)

    own_redline = nodes["own_redline_celsius"]
    redline = np.where(np.isnan(own_redline), policy.redline_celsius, own_redline)
    measured = ~np.isnan(readings["inlet_celsius"])
    hot = guarded & is_hot(inlet, redline, _flags(physics, latches.hot_at))
    hot_at = _hot_at(physics, nodes, redline, hot, measured, latches, now)
    hot_at = {n: at for n, at in hot_at.items() if not off.is_unread[physics.indexes[n]]}
    fresh = measured | ~np.isnan(readings["cpu_utilization"])
    ranked = ~_beyond_help(inlet - redline, idle_inlet - redline, physics)
    full = is_full(policy, settled, _flags(physics, latches.full_nodes))
    was_capped = np.array([r in latches.capped_racks for r in physics.rack_names])[physics.rack]
    capped = is_capped(physics, policy, settled_watts, was_capped)
    allocatable = np.ascontiguousarray(nodes["allocatable"].T)
    per_allocatable = 1 / np.where(allocatable > 0, allocatable, np.inf)

    return ZoneState(
        physics=physics,
        policy=policy,
        supply_celsius=supply,
        has_supply_reading=not np.isnan(readings["supply_celsius"]).all(),
        has_cooling_reading=not np.isnan(readings["cooling_watts"]).all(),
        unit_supply_celsius=units,
        redline_celsius=redline,
        curves=curves,
        utilization=settled,
        requested=physics.per_core * nodes["requests"][:, 0],
        per_allocatable=per_allocatable,
        allocated=np.multiply(per_allocatable, nodes["requests"].T, order="C"),
        gpu_utilization=settled_gpu,
        free_gpus=physics.gpus - nodes["requested_gpus"],
        workload_pods=nodes["workload_pods"].copy(),
        pinned_pods=nodes["pinned_pods"].copy(),
        stopped=off.stopped,
        booting=nodes["state"] == STATE_CODES[NodeState.STARTING],
        draining=nodes["state"] == STATE_CODES[NodeState.DRAINING],
        standby_watts=off.standby_watts,
        power_watts=settled_watts,
        running_watts=running_watts,
        felt_watts=felt_watts,
        inlet_reading_celsius=readings["inlet_celsius"],
        inlet_celsius=inlet,
        idle_inlet_celsius=idle_inlet,
        processor_headroom_kelvin=processor_headroom_kelvin(readings),
        fresh=fresh,
        silent=~fresh & ~off.is_unread & ~np.isnan(nodes["observed_at"]),
        guarded=guarded,
        ranked=ranked_without(ranked, off.stopped),
        hot=hot,
        held=~measured & _flags(physics, hot_at),
        full=full,
        capped=capped,
        latches=Latches(
            hot_at,
            frozenset(physics.locations[index].node for index in np.flatnonzero(full).tolist()),
            frozenset(physics.rack_names[rack] for rack in set(physics.rack[capped].tolist())),
        ),
    )


def _flags(physics: ZonePhysics, nodes: Iterable[str]) -> Flags:
    flags = np.zeros(len(physics.locations), bool)
    flags[[physics.indexes[node] for node in nodes if node in physics.indexes]] = True
    return flags


def _as_shares(physics: ZonePhysics, cores_and_gpus: Floats) -> Floats:
    """Of what each node has, [CPU or GPU, node]."""
    return cores_and_gpus.T * [physics.per_core, physics.per_gpu]


def _utilization(
    physics: ZonePhysics, nodes: NodeRows, readings: dict[str, Floats]
) -> tuple[Floats, Floats, Floats]:
    """Use as the meters reflect it, as the inlets do, and once the ledger's load has arrived.

    Each is [CPU or GPU, node]. Where use is not measured, it is what the pods are expected to use.
    """
    expected, by_use, by_inlets = (
        _as_shares(physics, nodes[name]) for name in ("busy", "unseen_by_use", "unseen_by_inlets")
    )
    gpu = np.where(physics.gpus > 0, readings["gpu_utilization"], 0.0)
    measured = np.array([readings["cpu_utilization"], gpu])
    metered = np.where(np.isnan(measured), expected - by_use, measured)
    settled = metered + by_use
    return metered.clip(min=0), (settled - by_inlets).clip(min=0), settled.clip(min=0)


def _meter_bias(
    physics: ZonePhysics, readings: dict[str, Floats], curves: Floats, gpu: Floats
) -> Floats:
    """What each meter reads above the node's curve. The curve then only supplies changes."""
    cpu = readings["cpu_utilization"]
    metered = physics.shared_meters.count_once(readings["power_watts"], cpu)
    metered[physics.distrusted_meter] = np.nan
    bias = metered - watts_at(curves, np.nan_to_num(cpu)) - gpu * physics.gpu_span_watts
    # Other equipment has no curve: it draws what its meter says, or nothing that is known.
    equipment = np.isnan(physics.cpus) & np.isnan(cpu)
    return np.where(
        equipment,
        np.nan_to_num(metered) - curves[:, 0],
        np.where(np.isnan(cpu), 0.0, np.nan_to_num(bias)),
    )


def _inlets_now(
    physics: ZonePhysics,
    readings: dict[str, Floats],
    felt_watts: Floats,
    units: Mapping[str, float],
) -> tuple[Floats, Flags, float]:
    """Each inlet, whether it is better than a guess, and the supply air."""
    reading, supplies = readings["inlet_celsius"], readings["supply_celsius"]
    rise = physics.rise_kelvin(felt_watts[None])[0]
    supply = trimmed_mean(supplies)
    supplies = physics.supply_at_inlets(np.where(np.isnan(supplies), supply, supplies))
    if physics.mixing and units:
        rise = rise + physics.mixing.departures_kelvin(physics.mixing.in_order(units))
        supplies = physics.supply_at_inlets(np.full(len(rise), supply))
    modelled = rise + np.nan_to_num(supplies)
    # What all inlets read above the model is the supply air if that is unmeasured, else drift.
    common = trimmed_mean(reading - modelled)
    if np.isnan(supply):
        supply = common
        modelled += common
    else:
        modelled += np.nan_to_num(common)

    # A rounded reading only bounds the inlet. Within those bounds the model knows better.
    band = np.where(reading % 1 == 0, _WHOLE_DEGREE_BAND_KELVIN, _FINE_BAND_KELVIN)
    inlet = np.where(np.isnan(modelled), reading, modelled)
    bounded = np.clip(inlet, reading - band, reading + band)
    if physics.is_seasoned:
        bounded += _noise_allowance(inlet - bounded) * (band == _WHOLE_DEGREE_BAND_KELVIN)
    inlet = np.where(np.isnan(reading), inlet, bounded)

    guarded = ~np.isnan(inlet)
    if np.isnan(supply):
        supply = float(np.min(inlet[guarded], initial=_ASSUMED_SUPPLY_CELSIUS))
    if not guarded.any():
        return supply + np.nan_to_num(rise, nan=np.nan_to_num(trimmed_mean(rise))), guarded, supply
    return _fill_from_neighbours(physics, inlet, felt_watts), guarded, supply


def _noise_allowance(above_band_kelvin: Floats) -> Floats:
    """How much of what the model says above a reading's band to believe.

    Noise tips some readings to the degree below, and load would rush to those inlets' sources. A
    wider gap is no noise, and then the reading wins. A reading tipped upward errs on the safe side.
    """
    return np.minimum(above_band_kelvin, 2 * _NOISE_KELVIN - above_band_kelvin).clip(min=0)


def _fill_from_neighbours(physics: ZonePhysics, inlet: Floats, felt_watts: Floats) -> Floats:
    """Estimate each unknown inlet by its place, else as the middle one of its rack or zone."""
    if not np.isnan(inlet).any():
        return inlet
    filled, near = inlet.copy(), physics.neighbours.inlets
    for rack in np.unique(np.delete(physics.rack, near)[np.isnan(np.delete(inlet, near))]):
        members = physics.rack == rack
        filled[members & np.isnan(inlet)] = trimmed_mean(inlet[members])
    filled = np.nan_to_num(filled, nan=trimmed_mean(inlet))
    caution_kelvin = CAUTION / (1 + CAUTION) * physics.heat.warming_kelvin(felt_watts)[near]
    guess = physics.neighbours.estimate(filled) + caution_kelvin
    filled[near] = np.where(np.isnan(inlet[near]), guess, inlet[near])
    return filled


def _hot_at(
    physics: ZonePhysics,
    nodes: NodeRows,
    redline: Floats,
    hot: Flags,
    measured: Flags,
    latches: Latches,
    now: float,
) -> dict[str, float]:
    """When each inlet was last measured while hot, unless it has cooled or that was long ago."""
    indexes = physics.indexes
    hot_at = {
        n: at for n, at in latches.hot_at.items() if n in indexes and not measured[indexes[n]]
    }
    # A stale reading counts too, so that a restart does not lift the hold.
    last = nodes["last_inlet_celsius"]
    was_hot = (last > redline) & (last != physics.frozen_celsius)
    over = np.flatnonzero(np.where(measured, hot, was_hot))
    for index, at in zip(over.tolist(), nodes["observed_at"][over].tolist(), strict=True):
        hot_at[physics.locations[index].node] = at
    return {
        node: at for node, at in hot_at.items() if abs(now - at) <= STALE_SECONDS + HOLD_SECONDS
    }


def _beyond_help(excess: Floats, idle_excess: Floats, physics: ZonePhysics) -> Flags:
    """Lone inlets, far hotter than the rest, that would be over their redline in an idle zone.

    Ranking on one would steer all load by an inlet that placement cannot save.
    """
    lone = max(1, int(_LONE_SHARE * len(excess)))
    if physics.inlet is None or len(excess) <= 2 * lone:
        return np.zeros(len(excess), bool)
    hottest_of_the_rest = np.sort(excess)[-lone - 1]
    return (idle_excess > 0) & (excess > hottest_of_the_rest + _FAR_OVER_KELVIN)
