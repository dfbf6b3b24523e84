"""The warmest set point that is safe, from the zone's state and its recent peaks.

Counting on placement adds the amount by which the limit from the hottest moment is warmer than
those from the peak load.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from coldaisle_models.advice.incident import LONGEST_ONSET_SECONDS, onset
from coldaisle_models.advice.records import Incident, Peak
from coldaisle_models.physics.zone import watts_at
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Floats
from coldaisle_models.support.schema import moment

_HOTTEST_INLETS = 3

NOTICE_SECONDS = 180.0
"""How long load that comes without a new pod takes to show in readings and reach a controller."""

_HOUR_SECONDS = 3600
_RISE = attrgetter("rise_kelvin")
_SURGE_LAGS = np.linspace(0.0, 5.0, 21)


@dataclass(frozen=True, eq=False)
class InletLimits:
    """The warmest air at each inlet, [node], as if it were the only one."""

    state: ZoneState
    at_peak: Floats
    """That which puts it at its redline at peak load, or when it was the week's hottest."""
    at_full: Floats
    """The same at full load."""

    def warmest_celsius(self, fixed_celsius: float, *, is_attended: bool) -> Floats:
        """[2, node]: with the margin, and then for the case that a unit falls back by itself."""
        policy, guarded = self.state.policy, self.state.guarded
        at_peak, at_full = self.at_peak[guarded], self.at_full[guarded]
        at_worst = at_full - policy.margin_kelvin / 2
        if is_attended:
            goal = np.maximum(at_full - policy.margin_kelvin, policy.min_supply_celsius)
            at_worst = _surge_limits_celsius(self.state, at_peak, at_full, goal)
        warmest = np.full((2, len(guarded)), np.inf)
        warmest[0, guarded] = np.minimum(
            at_peak - policy.margin_kelvin, np.maximum(at_worst, fixed_celsius)
        )
        warmest[1, guarded] = np.maximum(at_peak if is_attended else at_full, fixed_celsius)
        return warmest


@dataclass(frozen=True)
class Limits:
    supply_celsius: float
    """Safe whoever places the pods."""
    inlet: str
    """The inlet that sets it."""
    further_gain_kelvin: float
    """What may be added if pods go on being placed as of late."""
    placed_inlet: str
    """The inlet that sets the limit then."""
    hottest_inlets: frozenset[str]
    """Those that have the least room, at peak load or as pods have been placed."""
    unattended_celsius: float
    """Safe at full load, even if nothing ever lowers it."""
    of_inlets: InletLimits

    def with_further_gain(self) -> "Limits":
        warmer = self.supply_celsius + self.further_gain_kelvin
        return replace(self, supply_celsius=warmer, inlet=self.placed_inlet)

    def unattended(self) -> "Limits":
        return replace(self, supply_celsius=min(self.supply_celsius, self.unattended_celsius))


def with_peak(
    peaks: Sequence[Peak], state: ZoneState, supply_celsius: float, now: float
) -> tuple[Peak, ...]:
    """The recent hours, with this moment counted in. Figures are rounded up, so few are news."""
    room = _room_celsius(state, supply_celsius, _use(state))
    cpu_load, gpu_load = _load(state)
    latest = Peak(
        hour=moment(now - now % _HOUR_SECONDS),
        cpu_load=_round_up(cpu_load, 2),
        gpu_load=_round_up(gpu_load, 2),
        rise_kelvin=_round_up(state.policy.redline_celsius - room.min(), 1),
        inlet=state.physics.locations[room.argmin()].node,
    )
    oldest = now - (state.policy.advice.peak_hours + 1) * _HOUR_SECONDS
    by_hour = {peak.hour: peak for peak in peaks if peak.hour.timestamp() > oldest}
    earlier = by_hour.get(latest.hour, latest)
    hotter = max(earlier, latest, key=_RISE)
    by_hour[latest.hour] = hotter.model_copy(
        update={
            "cpu_load": max(earlier.cpu_load, latest.cpu_load),
            "gpu_load": max(earlier.gpu_load, latest.gpu_load),
        }
    )
    return _unmatched(list(by_hour.values()), now - LONGEST_ONSET_SECONDS - _HOUR_SECONDS)


def without_onset(peaks: Sequence[Peak], incident: Incident) -> tuple[Peak, ...]:
    """The peaks without the heat that the incident brought before it was noticed."""
    since = onset(incident) - _HOUR_SECONDS
    earlier = [peak for peak in peaks if peak.hour.timestamp() <= since]
    later = peaks[len(earlier) :]
    if not later:
        return tuple(peaks)
    usual = max(earlier, key=_RISE) if earlier else min(later, key=_RISE)
    return (*earlier, *no_hotter(later, [usual]))


def no_hotter(peaks: Sequence[Peak], others: Sequence[Peak]) -> tuple[Peak, ...]:
    """The peaks with their load, but with no more heat than the hottest of the others."""
    usual = max(others or peaks, key=_RISE)
    heat = {"rise_kelvin": usual.rise_kelvin, "inlet": usual.inlet}
    return tuple(p.model_copy(update=heat) if _RISE(p) > _RISE(usual) else p for p in peaks)


def _unmatched(peaks: Sequence[Peak], until: float) -> tuple[Peak, ...]:
    """Without the hours up to then that a later one matches in every figure, and so outlasts."""
    kept, cpu, gpu, rise = [], -math.inf, -math.inf, -math.inf
    for peak in reversed(peaks):
        if peak.hour.timestamp() > until:
            kept.append(peak)
        elif peak.cpu_load > cpu or peak.gpu_load > gpu or peak.rise_kelvin > rise:
            kept.append(peak)
            cpu, gpu = max(cpu, peak.cpu_load), max(gpu, peak.gpu_load)
            rise = max(rise, peak.rise_kelvin)
    return tuple(reversed(kept))


def limits(
    state: ZoneState,
    peaks: Sequence[Peak],
    set_point_celsius: float,
    supply_celsius: float,
    fixed_celsius: float,
) -> Limits:
    """`peaks` includes this moment. The inlets were read at that set point and supply air."""
    policy, locations = state.policy, state.physics.locations
    use, load = np.minimum(_use(state), 1.0), _load(state)[:, None]
    peak_load = np.max([(peak.cpu_load, peak.gpu_load) for peak in peaks], axis=0)[:, None]
    topped_up = use + (1 - use) * np.maximum(peak_load - load, 0.0) / np.maximum(1 - load, 1e-9)
    room = np.minimum(
        _room_celsius(state, set_point_celsius, topped_up),
        _room_celsius(state, set_point_celsius, np.broadcast_to(peak_load, use.shape)),
    )
    worst = max(peaks, key=_RISE)
    as_placed = policy.redline_celsius - worst.rise_kelvin + set_point_celsius - supply_celsius
    # A past rise rests on the supply sensor, so it alone takes no zone under its fixed set point.
    as_placed = max(as_placed, min(fixed_celsius + policy.margin_kelvin, float(room.min())))
    as_placed = min(as_placed, float(_room_celsius(state, set_point_celsius, _use(state)).min()))
    at_peak = min(float(room.min()), as_placed)
    inlet = locations[room.argmin()].node if at_peak < as_placed else worst.inlet

    at_full = _room_celsius(state, set_point_celsius, np.ones(use.shape))
    # The zone runs at its fixed set point without any advice, so that much adds no risk.
    in_surge = max(_surge_limit_celsius(state, room, at_full), fixed_celsius)
    if in_surge < at_peak - policy.margin_kelvin:
        inlet = locations[at_full.argmin()].node
    hottest = (index for index in np.argsort(room)[:_HOTTEST_INLETS] if state.guarded[index])
    own_room = room.copy()
    if (index := state.physics.indexes.get(worst.inlet)) is not None:
        own_room[index] = min(room[index], as_placed)
    return Limits(
        supply_celsius=min(at_peak - policy.margin_kelvin, in_surge),
        inlet=inlet,
        further_gain_kelvin=as_placed - at_peak,
        placed_inlet=worst.inlet,
        hottest_inlets=frozenset([worst.inlet, *(locations[index].node for index in hottest)]),
        unattended_celsius=max(float(at_full.min()) - policy.margin_kelvin / 2, fixed_celsius),
        of_inlets=InletLimits(state, own_room, at_full),
    )


def _surge_limit_celsius(state: ZoneState, room: Floats, room_at_full: Floats) -> float:
    policy, guarded = state.policy, state.guarded
    goal = max(room_at_full.min() - policy.margin_kelvin, policy.min_supply_celsius)
    return float(_surge_limits_celsius(state, room[guarded], room_at_full[guarded], goal).min())


def _surge_limits_celsius(
    state: ZoneState, room: Floats, room_at_full: Floats, goal_celsius: Floats | float
) -> Floats:
    """For each inlet, the warmest air from which cooling wins the race against a sudden full load.

    The inlets warm with the air's lag. The supply falls with the cooling's, toward what suits full
    load, but only once the load is noticed. Half of the margin may be spent on the way.
    """
    policy = state.policy
    seconds = NOTICE_SECONDS + _SURGE_LAGS * policy.advice.cooling_lag_seconds
    to_come = np.exp(-seconds / state.physics.lag_seconds)[:, None]
    room_then = room_at_full + to_come * (room - room_at_full)
    slack = room_then - policy.margin_kelvin / 2 - goal_celsius
    limits: Floats = goal_celsius + (slack * np.exp(_SURGE_LAGS)[:, None]).min(axis=0)
    return limits


def _room_celsius(state: ZoneState, read_at_celsius: float, use: Floats) -> Floats:
    """What `read_at_celsius` may become before each inlet is at its redline, with that use.

    It is infinite for a guessed inlet.
    """
    physics, (cpu, gpu) = state.physics, use
    more_watts = watts_at(state.curves, cpu) - watts_at(state.curves, state.utilization)
    more_watts += (gpu - state.gpu_utilization) * physics.gpu_span_watts
    inlet = state.inlet_celsius + physics.heat.warming_kelvin(more_watts * physics.is_server)
    return np.where(state.guarded, read_at_celsius + state.redline_celsius - inlet, np.inf)


def _use(state: ZoneState) -> Floats:
    """[CPU or GPU, node]."""
    return np.array([state.utilization, state.gpu_utilization])


def _load(state: ZoneState) -> Floats:
    """The busy shares of the zone's CPUs and of its GPUs."""
    capacity = np.nan_to_num([state.physics.cpus, state.physics.gpus])
    busy = (np.minimum(_use(state), 1.0) * capacity).sum(axis=1)
    return busy / np.maximum(capacity.sum(axis=1), 1e-9)


def _round_up(value: float, digits: int) -> float:
    return math.ceil(round(value * 10**digits, 3)) / 10**digits
