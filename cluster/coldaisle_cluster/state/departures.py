"""How much load really leaves with a pod.

Subtracting more than a pod used would make its node look idle, and draw new pods to it. So the
pods of a node share what it measures: first those whose use was learned, then the rest by their
requests. None gets more than was expected of it, as what is left over may be the system's own.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.ledger import Change


class Measured(NamedTuple):
    """A node's use. None is unknown."""

    at: float
    busy_cores: float | None
    busy_gpus: float | None


def really_used(
    neighbours: Iterable[PodInfo], changes: Sequence[Change], measured: Measured
) -> Callable[[PodInfo], Demand]:
    """A function that gives the real use of any pod of one node.

    `neighbours` are all of the node's pods, and `changes` is its ledger.
    """

    def seen(each: PodInfo) -> float:
        return 1 - Change(each.demand, each.started_at).unseen_by_use(measured.at)

    shown = [(each, seen(each)) for each in neighbours]

    def part(busy: Callable[[Demand], float], total: float | None) -> Callable[[PodInfo], float]:
        if total is None:
            return lambda pod: busy(pod.demand)
        gone = sum(min(busy(each.demand), 0) * each.unseen_by_use(measured.at) for each in changes)
        learned, guessed = (
            sum(busy(each.demand) * share for each, share in shown if each.is_learned == wanted)
            for wanted in (True, False)
        )

        def of(pod: PodInfo) -> float:
            left, claimed = (total, learned) if pod.is_learned else (total - learned, guessed)
            scale = min(max(left + gone, 0.0) / claimed, 1.0) if claimed else 1.0
            return busy(pod.demand) * (1 - seen(pod) * (1 - scale))

        return of

    cores = part(attrgetter("busy_cores"), measured.busy_cores)
    gpus = part(attrgetter("busy_gpus"), measured.busy_gpus)
    return lambda pod: replace(pod.demand, busy_cores=cores(pod), busy_gpus=gpus(pod))
