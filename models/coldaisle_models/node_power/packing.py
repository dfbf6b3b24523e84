"""Placing a list of pods at once, on the few nodes that cost least while the others are off."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from coldaisle_models.node_power.choice.cost import watts_per_core
from coldaisle_models.physics.total_power import smooth_peak
from coldaisle_models.physics.zone import watts_at
from coldaisle_models.placement.batch import Placed, place_in_order
from coldaisle_models.placement.judge import Limit, judge
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.fleet import Fleet
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.arrays import Flags, Floats, Indexes

_IDLE_UTILIZATION = 0.05
"""A node that is busier runs something, even if no pod is listed for it."""

_SMOOTHING_KELVIN = (0.5, 0.15)
"""A wide maximum leads the search past the plateaus of a narrow one."""
_CANDIDATES = 24
"""How many of the dearest nodes are tried against as many of the cheapest."""
_MOST_SWAPS = 200


def pack(fleet: Fleet, demands: Sequence[Demand]) -> tuple[list[Placed], Fleet]:
    """Each pod's node, and the fleet in which the nodes without any load are off.

    First fit decreasing says how many nodes it takes, and a local search then swaps them for
    others of their size. Placement chooses among those, unless it would need more of them.
    """
    order = sorted(range(len(demands)), key=lambda n: _size(demands[n]), reverse=True)
    largest_first = [demands[number] for number in order]
    in_use = fleet.per_node(_is_in_use)
    fitted = _first_fit(fleet, largest_first, in_use)
    if (fitted < 0).any():
        # Not all fit, so the file's order decides which do.
        return _unpacked(fleet, demands, in_use)

    busy_cores = np.zeros(len(in_use))
    np.add.at(busy_cores, fitted, [each.busy_cores for each in largest_first])
    is_new = np.isin(np.arange(len(in_use)), fitted) & ~in_use
    swapped = np.concatenate(
        [
            span.start + _swapped(zone, in_use[span], is_new[span], busy_cores[span])
            for zone, span in zip(fleet.zones, fleet.spans, strict=True)
        ]
    )
    on = in_use | np.isin(np.arange(len(in_use)), swapped[fitted])
    chosen = _with_only(fleet, on)
    placed = list(place_in_order(chosen, largest_first))
    if not all(each.node for each in placed):
        placed = list(_place_on(chosen, largest_first, swapped[fitted]))
    if (too_hot := sum(bool(each.broken) for each in placed)) > 0:
        spread = _unpacked(fleet, demands, in_use)
        if sum(bool(each.broken) for each in spread[0]) < too_hot:
            return spread
    placed = [placed[at] for at in np.argsort(order).tolist()]
    return placed, _after(fleet, demands, placed, in_use)


def _size(demand: Demand) -> tuple[float, float]:
    return demand.requested_gpus, demand.requested_cores


def _is_in_use(zone: ZoneState) -> Flags:
    is_busy = np.maximum(zone.utilization, zone.gpu_utilization) > _IDLE_UTILIZATION
    return (zone.workload_pods >= 1) | is_busy | ~zone.physics.is_server


def _with_only(fleet: Fleet, on: Flags) -> Fleet:
    """The nodes that are on no longer cost their idle power, so load spreads among them."""

    def switched(zone: ZoneState, span: slice) -> ZoneState:
        policy = zone.policy.model_copy(update={"consolidate": False})
        return replace(zone.with_stopped(~on[span]), policy=policy)

    return replace(fleet, zones=tuple(map(switched, fleet.zones, fleet.spans)))


def _unpacked(fleet: Fleet, demands: Sequence[Demand], in_use: Flags) -> tuple[list[Placed], Fleet]:
    """Pod by pod, which opens another node wherever a limit calls for it."""
    running = tuple(zone.with_stopped(np.zeros_like(zone.stopped)) for zone in fleet.zones)
    placed = list(place_in_order(replace(fleet, zones=running), demands))
    return placed, _after(fleet, demands, placed, in_use)


def _after(
    fleet: Fleet, demands: Sequence[Demand], placed: Sequence[Placed], in_use: Flags
) -> Fleet:
    on = in_use.copy()
    on[fleet.numbers_of([each.node for each in placed if each.node])] = True
    fleet = _with_only(fleet, on)
    for demand, each in zip(demands, placed, strict=True):
        fleet = fleet.with_pod(each.node, demand) if each.node else fleet
    return fleet


def _first_fit(fleet: Fleet, demands: Sequence[Demand], in_use: Flags) -> Indexes:
    """Each pod's node, or -1. The nodes in use come first, then the cheapest with a reading."""
    cost = fleet.per_node(lambda zone: watts_per_core(zone, _at_ceiling(zone)))
    order = np.lexsort((cost, ~fleet.per_node(lambda zone: zone.fresh), ~in_use))
    cpus = np.nan_to_num(fleet.per_node(lambda zone: zone.physics.cpus))[order]
    load = fleet.per_node(lambda zone: np.maximum(zone.requested, zone.utilization))[order]
    cores = (fleet.per_node(lambda zone: zone.policy.utilization_ceiling)[order] - load) * cpus
    gpus = fleet.per_node(lambda zone: zone.free_gpus)[order].clip(min=0)
    fitted = np.full(len(demands), -1)
    for number, demand in enumerate(demands):
        fits = (cores >= demand.requested_cores - 1e-9) & (gpus >= demand.requested_gpus - 1e-9)
        if fits[at := fits.argmax()]:
            fitted[number] = order[at]
            cores[at] -= demand.requested_cores
            gpus[at] -= demand.requested_gpus
    return fitted


def _at_ceiling(zone: ZoneState) -> Floats:
    return watts_at(zone.curves, np.full(len(zone.curves), zone.policy.utilization_ceiling))


def _swapped(zone: ZoneState, in_use: Flags, is_new: Flags, busy_cores: Floats) -> Indexes:
    """For each node, the one that takes its pods instead."""
    physics, taker, is_new = zone.physics, np.arange(len(in_use)), is_new.copy()
    if not is_new.any():
        return taker
    share = busy_cores[is_new].sum() / physics.cpus[is_new].sum()
    packed = watts_at(zone.curves, np.full(len(taker), share))
    watts = packed - zone.standby_watts
    base = zone.with_stopped(~in_use)
    # An inlet that placement cannot help is helped by switching its node off.
    counts = zone.ranked | ~in_use
    for width in _SMOOTHING_KELVIN:
        for _ in range(_MOST_SWAPS):
            on = in_use | is_new
            state = replace(
                base,
                stopped=~on,
                ranked=on & counts if (on & counts).any() else on,
                power_watts=base.power_watts + watts * is_new,
                inlet_celsius=base.inlet_celsius + physics.heat.warming_kelvin(watts * is_new),
            )
            dearest = np.argsort(-watts_per_core(state, packed), kind="stable")
            outs = dearest[is_new[dearest]][:_CANDIDATES]
            ins = dearest[(~on & zone.fresh)[dearest]][-_CANDIDATES:]
            if not (swap := _best_swap(state, counts, watts, outs, ins, width)):
                break
            is_new[list(swap)] = False, True
            taker[taker == swap[0]] = swap[1]
    return taker


def _best_swap(
    state: ZoneState, counts: Flags, watts: Floats, outs: Indexes, ins: Indexes, width: float
) -> tuple[int, int] | None:
    """The node to stop and the node to start that lower the total power most, if any do."""
    physics = state.physics
    sizes = list(zip(physics.cpus.tolist(), physics.gpus.tolist(), strict=True))
    pairs = [(a, b) for a, b in product(outs.tolist(), ins.tolist()) if sizes[a] == sizes[b]]
    if not pairs:
        return None
    # The first row swaps a node for itself.
    gone, come = np.array([(pairs[0][0],) * 2, *pairs]).T
    heat = {n: physics.heat.from_node(n) * watts[n] for n in (*outs.tolist(), *ins.tolist())}
    excess = state.inlet_celsius - state.redline_celsius
    excess = excess + np.array([heat[b] - heat[a] for a, b in zip(gone, come, strict=True)])
    ranked, rows = np.tile(state.ranked, (len(gone), 1)), np.arange(len(gone))
    ranked[rows, gone] = False
    ranked[rows, come] = counts[come] | ~ranked.any(axis=1)
    peak = smooth_peak(np.where(ranked, excess, -np.inf), width)
    servers = state.power_watts.sum() + watts[come] - watts[gone]
    total = state.total_power.least_watts(servers, state.supply_celsius - peak)
    best = int(total.argmin())
    return (int(gone[best]), int(come[best])) if total[best] < total[0] - 1e-6 else None


def _place_on(fleet: Fleet, demands: Sequence[Demand], numbers: Indexes) -> Iterator[Placed]:
    names = list(fleet.numbers)
    for demand, number in zip(demands, numbers.tolist(), strict=True):
        zone, index = fleet.locate(names[number])
        broken = Limit(int(judge(zone, demand).broken[index]))
        yield Placed(names[number], max(broken, default=None))
        fleet = fleet.with_pod(names[number], demand)
