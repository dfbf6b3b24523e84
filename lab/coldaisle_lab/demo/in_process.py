"""The demo without a cluster: the same decisions, in virtual time and at the default pace."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from coldaisle_lab.churn.simulation import STEP_SECONDS
from coldaisle_lab.demo.script import (
    DAYTIME,
    HISTORY_HOURS,
    SERVICES,
    Result,
    Scene,
    Workload,
    count_pods,
)
from coldaisle_lab.halls import Hall, simulate_history
from coldaisle_lab.week.cluster import Cluster
from coldaisle_lab.week.product import Coldaisle
from coldaisle_lab.week.workload import Sort, WeekPod
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.policy.power import PowerPolicy
from coldaisle_models.policy.zone import ZonePolicy
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.arrays import Floats
from coldaisle_models.training.zone import train_zone

_POLICY = ZonePolicy(consolidate=True, power=PowerPolicy(mode="Switch"))
_DUSK_SECONDS, _DAWN_SECONDS, _END_SECONDS = STEP_SECONDS, 3600.0, 5400.0


def in_process(hall: Hall, say: Callable[[str], None]) -> Result:
    say(f"Training on {HISTORY_HOURS} h of readings from {len(hall.nodes)} nodes")
    model = ZoneModel(train_zone(simulate_history(hall, HISTORY_HOURS)))
    cluster = Cluster(hall, Coldaisle(hall.locations, model, _POLICY))
    pods = [
        *_pods(SERVICES, 0.0, math.inf),
        *_pods(DAYTIME, 0.0, _DUSK_SECONDS),
        *_pods(DAYTIME, _DAWN_SECONDS, math.inf),
    ]
    clock = cluster.run(pods, _END_SECONDS)

    def play_until(seconds: float) -> Scene:
        while cluster.seconds < seconds:
            next(clock)
        off, booting = cluster.are(NodeState.STOPPED), cluster.are(NodeState.STARTING)
        return Scene(cluster.requested[:, 0] / hall.cpus, off, booting)

    say(f"Day: Coldaisle places {count_pods(*SERVICES, *DAYTIME)} pods")
    day = play_until(_DUSK_SECONDS).utilization
    say(f"Night: {count_pods(*DAYTIME)} pods end")
    night = play_until(_DAWN_SECONDS)
    say("Morning: the pods return unannounced")
    morning = play_until(_END_SECONDS)
    stock_day, stock_night = _spread(hall, *SERVICES, *DAYTIME), _spread(hall, *SERVICES)
    return Result(hall, stock_day, stock_night, day, night, morning, len(cluster.log.waited), False)


def _pods(workloads: Sequence[Workload], arrives_at: float, leaves_at: float) -> Iterator[WeekPod]:
    for name, replicas, cores in workloads:
        for number in range(replicas):
            yield WeekPod(
                name=f"{name}-{arrives_at:.0f}-{number}",
                arrives_at=arrives_at,
                leaves_at=leaves_at,
                requested_cores=cores,
                usage=np.ones(1),
                memory_bytes=0.0,
                sort=Sort.REPLICA,
                owner=name,
            )


def _spread(hall: Hall, *workloads: Workload) -> Floats:
    """The stock scheduler's rule for equal nodes is the least allocated first."""
    utilization = np.zeros(len(hall.nodes))
    for each in workloads:
        for _ in range(each.replicas):
            node = utilization.argmin()
            utilization[node] += each.cores / hall.cpus[node]
    return utilization
