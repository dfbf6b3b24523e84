"""The nodes to start for pods that wait."""

from collections.abc import Sequence

import numpy as np

from coldaisle_models.node_power.choice.starting import Starter
from coldaisle_models.node_power.nodes import amounts
from coldaisle_models.node_power.records import Cause
from coldaisle_models.node_power.snapshot import WARM_UP_SECONDS, PowerSnapshot, Spread, WaitingPod
from coldaisle_models.support.arrays import Floats, Indexes

_PATIENCE_SECONDS = 60.0
"""Several times the longest that kube-scheduler waits before it tries a pod again."""

_SHUTDOWN_SECONDS = 600.0
"""A node that stopped this soon after a pod was refused may never have been offered to it."""


def start_for_pods(snapshot: PowerSnapshot, starters: Sequence[Starter]) -> None:
    """Fit the waiting pods, the largest first, on what is on or booting, else on the cheapest
    stopped node of any zone. `starters` follows the fleet's zones."""
    fitter, shapes = _Fitter(snapshot, starters), amounts(pod.demand for pod in snapshot.waiting)
    for at in np.argsort(-shapes[:, 0], kind="stable").tolist():
        fitter.fit(snapshot.waiting[at], shapes[at])


class _Fitter:
    """Arrays follow the fleet's nodes."""

    def __init__(self, snapshot: PowerSnapshot, starters: Sequence[Starter]) -> None:
        self._fleet, self._now, self._starters = snapshot.fleet, snapshot.now, starters
        zones = [each.zone for each in starters]
        self._capacity = np.concatenate([zone.capacity for zone in zones])
        # A node that must boot anyway is filled only to the ceiling.
        self._free = np.concatenate(
            [np.where(z.is_on[:, None], z.limit, z.ceiling) - z.taken for z in zones]
        )
        self._is_on = np.concatenate([zone.is_on for zone in zones])
        self._unused = ~self._is_on
        self._since = np.concatenate([zone.since for zone in zones])
        self._cost = np.concatenate([each.cost for each in starters])
        self._available = np.concatenate([each.available for each in starters])
        self._startable = np.concatenate([each.startable(is_urgent=True) for each in starters])
        self._off = np.concatenate([zone.may_start | zone.stopping for zone in zones])
        self._accepts = np.concatenate([~zone.refuses_pods for zone in zones])
        self._apart: dict[str | None, list[int]] = {}
        self._numbers: dict[int, Indexes] = {}

    def fit(self, pod: WaitingPod, shape: Floats) -> None:
        nodes = self._with_room(pod, shape)
        ranks = (self._available, self._startable, self._off)
        found = next((nodes[each[nodes]] for each in ranks if each[nodes].any()), None)
        if found is None:
            return
        lacks_room = True
        if self._is_refused_by(pod, found):
            lacks_room = self._try_more(pod, nodes)
        number = self._cheapest(found)
        if self._startable[number]:
            self._start(number, pod)
        starter, index = self._locate(number)
        starter.pods_lack_room |= lacks_room
        starter.wanted[index], self._unused[number] = True, False
        starter.zone.taken[index] += shape
        starter.zone.is_empty[index] = False
        self._free[number] -= shape
        if pod.spread is Spread.ONE_PER_NODE:
            self._apart[pod.owner].append(number)

    def _with_room(self, pod: WaitingPod, shape: Floats) -> Indexes:
        # Replicas tend to share one collection of nodes.
        if (nodes := self._numbers.get(id(pod.nodes))) is None:
            nodes = np.sort(self._fleet.numbers_of(list(pod.nodes)))
            nodes = self._numbers[id(pod.nodes)] = nodes[nodes >= 0]
        has_room = ((self._free[nodes] >= shape - 1e-9) | (self._capacity[nodes] == 0)).all(axis=1)
        nodes = nodes[(has_room | self._unused[nodes]) & self._accepts[nodes]]
        if pod.spread is Spread.ONE_PER_NODE:
            return np.setdiff1d(nodes, self._apart.setdefault(pod.owner, []))
        return nodes

    def _is_refused_by(self, pod: WaitingPod, nodes: Indexes) -> bool:
        """They run and seem to have room, yet its scheduler has had time and does not use them.
        So it needs what the fit check cannot see, such as a claimed device or a volume."""
        is_settled = self._is_on[nodes] & (self._now - self._since[nodes] >= WARM_UP_SECONDS)
        return self._now - pod.refused_at >= _PATIENCE_SECONDS and bool(is_settled.all())

    def _try_more(self, pod: WaitingPod, nodes: Indexes) -> bool:
        """Start as many untried nodes again as have been tried. False once none is left."""
        has_tried = self._since[nodes] > pod.refused_at + ~self._is_on[nodes] * _SHUTDOWN_SECONDS
        untried = nodes[self._off[nodes] & ~has_tried]
        for _ in range(max(has_tried.sum(), 1)):
            if len(startable := untried[self._startable[untried]]):
                self._start(self._cheapest(startable), pod)
        return len(untried) > 0

    def _cheapest(self, nodes: Indexes) -> int:
        return int(nodes[self._cost[nodes].argmin()])

    def _start(self, number: int, pod: WaitingPod) -> None:
        starter, index = self._locate(number)
        starter.start(index, Cause.PENDING_POD, pod.name)
        starter.pods_lack_room = self._available[number] = True
        span = self._fleet.spans[self._fleet.zone_of[number]]
        self._startable[span] = starter.startable(is_urgent=True)

    def _locate(self, number: int) -> tuple[Starter, int]:
        zone = self._fleet.zone_of[number]
        return self._starters[zone], number - self._fleet.spans[zone].start
