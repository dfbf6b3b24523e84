"""Which stopped nodes to start."""

import numpy as np

from coldaisle_models.node_power.choice.cost import packed_watts, watts_per_core
from coldaisle_models.node_power.choice.reserve import Reserve, domains
from coldaisle_models.node_power.memory import Memory
from coldaisle_models.node_power.nodes import ZoneNodes
from coldaisle_models.node_power.records import Cause, Start
from coldaisle_models.state.zone import ZoneState, rack_cap_watts, rack_watts
from coldaisle_models.support.arrays import Flags

_INRUSH_SECONDS = 20.0
_MOST_INRUSHES_PER_RACK = 4

_CANNOT_STOP_FACTOR = 1.25
"""On the cost of a node that has used up its stops, and so would outstay the need for it."""

_CLEARLY_CHEAPER = 0.8
"""A stopped node replaces one that is on only if it costs less than this share of it."""


def has_power_to_boot(state: ZoneState, booting: Flags, *, must: bool) -> Flags:
    """Whether each node's rack keeps its cap, if that node and those `booting` draw full power.

    Nodes that `must` start do so all the same, one at a time in each rack.
    """
    physics, drawn = state.physics, np.where(booting, state.full_watts, state.power_watts)
    in_rack = rack_watts(physics, drawn) + state.full_watts - drawn
    is_alone = np.bincount(physics.rack, booting)[physics.rack] == 0
    return (in_rack <= rack_cap_watts(physics, state.policy)) | (must & is_alone)


class Starter:
    """Collects one zone's starts, and staggers them."""

    def __init__(self, zone: ZoneNodes, memory: Memory) -> None:
        self.zone, state = zone, zone.state
        self.starts: list[Start] = []
        self.booting = zone.starting.copy()
        self.wanted = np.zeros_like(zone.starting)
        """The nodes that pods are waiting for."""
        self.pods_lack_room = False
        self.cost = watts_per_core(state, packed_watts(state))
        stops = np.array([len(memory.stopped_at.get(name, ())) for name in zone.names])
        self.cost *= np.where(stops < zone.policy.max_stops_per_day, 1.0, _CANNOT_STOP_FACTOR)
        self._rushing = zone.starting & (zone.now - zone.since < _INRUSH_SECONDS)

    def startable(self, *, is_urgent: bool = False) -> Flags:
        """Only a strict cap keeps a pod waiting for good."""
        zone, state = self.zone, self.zone.state
        has_power = has_power_to_boot(
            state, self.booting, must=is_urgent and not state.policy.strict
        )
        is_calm = np.bincount(zone.rack, self._rushing)[zone.rack] < _MOST_INRUSHES_PER_RACK
        return zone.may_start & ~self.booting & has_power & is_calm

    def start(self, index: int, cause: Cause, pod: str | None = None) -> None:
        self.starts.append(Start(self.zone.names[index], cause, pod))
        self.booting[index] = self._rushing[index] = True

    def start_cheapest(self, among: Flags, cause: Cause) -> bool:
        among = among & self.startable()
        if among.any():
            self.start(int(np.where(among, self.cost, np.inf).argmin()), cause)
        return bool(among.any())

    @property
    def available(self) -> Flags:
        """The nodes that take pods, or will once they have booted."""
        return self.zone.takes_pods | self.booting


def start_for_reserve(starter: Starter, reserve: Reserve) -> None:
    """Draining nodes count, since they still take pods."""
    while (short := reserve.room_on(starter.available) < reserve.needed).any():
        if not starter.start_cheapest(reserve.room[:, short].any(axis=1), Cause.RESERVE):
            break


def start_for_spreading(starter: Starter, reserve: Reserve) -> None:
    zone, members = starter.zone, reserve.members
    while (starter.available & members).sum() < reserve.least_nodes:
        if not starter.start_cheapest(members, Cause.SPREADING):
            break
    if zone.is_empty[members].all():
        return
    served = {
        each
        for n in np.flatnonzero(starter.available & members).tolist()
        for each in domains(zone, n)
    }
    for index in starter.cost.argsort(kind="stable").tolist():
        is_new = members[index] and not served.issuperset(domains(zone, index))
        if is_new and starter.startable()[index]:
            starter.start(index, Cause.SPREADING)
            served.update(domains(zone, index))


def take_turn(starter: Starter) -> None:
    """One at a time, the node that has been off longest."""
    zone = starter.zone
    is_due = zone.may_start & (zone.now - zone.since >= zone.policy.max_off_seconds)
    if (
        is_due.any()
        and not starter.booting.any()
        and (is_due := is_due & starter.startable()).any()
    ):
        starter.start(int(np.where(is_due, zone.since, np.inf).argmin()), Cause.TURN)


def start_cheaper(starter: Starter, reserve: Reserve, replaceable: Flags) -> None:
    """One at a time, a node that will push a much dearer one out."""
    zone = starter.zone
    if starter.booting.any() or not replaceable.any():
        return
    dearest = int(np.where(replaceable, starter.cost, -np.inf).argmax())
    is_better = (
        reserve.members
        & (starter.cost < _CLEARLY_CHEAPER * starter.cost[dearest])
        & (zone.ceiling >= zone.taken[dearest]).all(axis=1)
        & (zone.now - zone.since >= zone.policy.min_on_seconds)
    )
    if is_better.any():
        starter.start_cheapest(is_better, Cause.CHEAPER)
