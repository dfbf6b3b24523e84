"""How a week went, judged on the truth at a fixed set point."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from coldaisle_lab.churn.simulation import STEP_SECONDS
from coldaisle_lab.churn.workload import DAY_SECONDS
from coldaisle_lab.halls import Hall
from coldaisle_lab.halls.air import SUPPLY_CELSIUS
from coldaisle_lab.halls.switched import STANDBY_SHARE
from coldaisle_lab.week.cluster import Cluster, Controller
from coldaisle_lab.week.workload import WeekPod
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.support.arrays import Floats

_CEILING = ZonePolicy().utilization_ceiling


class Week(NamedTuple):
    kilowatt_hours: float
    """Of the facility."""
    waiting_share: float
    most_stops: int
    """Of one node in any 24 hours."""
    most_evictions: int
    """Of one pod in any 24 hours."""
    evictions: int
    over_ceiling_share: float
    """Of the time of the nodes that were on."""
    hottest_celsius: float
    requested_cores: Floats
    busy_cores: Floats
    server_watts: Floats
    """At each step."""


def live(
    hall: Hall, pods: Sequence[WeekPod], controller: Controller, start: float, end: float
) -> Week:
    """Run from 0, and score from `start`."""
    cluster, steps = Cluster(hall, controller), []
    for air in cluster.run(pods, end):
        if cluster.seconds > start:
            on, requested = cluster.takes_pods, cluster.requested[:, 0]
            over = requested > _CEILING * cluster.capacity[:, 0] + 1e-6
            hottest = air.inlet_celsius[on].max(initial=-np.inf)
            load = requested.sum(), cluster.busy_cores.sum()
            steps.append((air.power_watts.sum(), over.sum() / max(on.sum(), 1), hottest, *load))
    watts, over_ceiling, hottest, requested, busy = np.array(steps).T
    arrived = {pod for pod in pods if start <= pod.arrives_at < end}
    log = cluster.log
    waited = log.waited & (arrived | {pod for at, pod in log.evictions if at > start})
    return Week(
        facility_kilowatt_hours(hall, watts),
        len(waited) / max(len(arrived), 1),
        _most_in_a_day(log.stops, start),
        _most_in_a_day(log.evictions, start),
        sum(at > start for at, _ in log.evictions),
        float(over_ceiling.mean()),
        float(hottest.max()),
        requested,
        busy,
        watts,
    )


def clairvoyant_kilowatt_hours(hall: Hall, week: Week, ceiling: float = _CEILING) -> float:
    """With just enough of the thriftiest nodes on at each step. Pods divide and move freely,
    the unmovable ones too, and a boot takes neither time nor energy."""
    standby = STANDBY_SHARE * (hall.idle_watts + hall.extra_watts)
    order = np.argsort((hall.idle_watts - standby) / hall.cpus)
    room = ceiling * hall.cpus[order]
    taken = np.clip(week.requested_cores[:, None] - (room.cumsum() - room), 0.0, room)
    busy = taken / hall.cpus[order] * (week.busy_cores / week.requested_cores)[:, None]
    running = hall.idle_watts[order] + hall.extra_watts[order] * busy
    return facility_kilowatt_hours(hall, np.where(taken > 0, running, standby[order]).sum(axis=1))


def facility_kilowatt_hours(hall: Hall, server_watts: Floats) -> float:
    watts = server_watts + hall.cooling_watts(server_watts, SUPPLY_CELSIUS)
    return float(watts.sum()) * STEP_SECONDS / 3.6e6


def _most_in_a_day(events: Iterable[tuple[float, Hashable]], start: float) -> int:
    times: dict[Hashable, list[float]] = defaultdict(list)
    most: Counter[Hashable] = Counter()
    for at, subject in events:
        times[subject] = [*(each for each in times[subject] if at - each < DAY_SECONDS), at]
        if at > start:
            most[subject] = max(most[subject], len(times[subject]))
    return max(most.values(), default=0)
