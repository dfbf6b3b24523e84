"""A zone's next batch and its idle nodes. Recommend and Evict share all of this."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from coldaisle_cluster.resources import CoolingZone
from coldaisle_cluster.resources.rebalancing import (
    Cooldown,
    MoveStatus,
    Obstacle,
    PlanStatus,
    RebalancingStatus,
)
from coldaisle_cluster.state.store import ClusterStore
from coldaisle_models.advice.advice_state import settling_seconds
from coldaisle_models.physics.total_power import smooth_peak
from coldaisle_models.rebalancing.draft import arrive, leave
from coldaisle_models.rebalancing.gain import excess_kelvin, saved_watts
from coldaisle_models.rebalancing.idle import idle_nodes
from coldaisle_models.rebalancing.moves import Move, Offer, Rules, RunningPod
from coldaisle_models.rebalancing.plan import plan_moves
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.schema import moment
from coldaisle_operator.rebalancing.holds import Snapshot, hold_on_moving
from coldaisle_operator.rebalancing.records import Candidate
from coldaisle_operator.rebalancing.workloads import Workloads

_MOVES_AHEAD = 50
"""A batch alone gains too little to tell from the models' error, so a longer plan is judged."""


class ClusterRules(Rules):
    """Kubernetes' limits on a plan: where pods fit, budgets, quotas and cooldowns."""

    finishes_nodes = True

    def __init__(self, snapshot: Snapshot, workloads: Workloads, state: ZoneState) -> None:
        super().__init__(snapshot.fleet)
        self.batch_size = state.policy.rebalancing.batch_size
        self._snapshot, self._workloads, self._state = snapshot, workloads, state
        self._open_nodes = {
            where.node
            for zone in snapshot.fleet.zones
            if hold_on_moving(snapshot, zone.zone) is None
            for where in zone.physics.locations
        }
        self._cooldowns: list[Cooldown] = []
        self._unreplaced: dict[str | None, float] = {}
        self.resting_nodes: set[str] = set()
        own = snapshot.zones[state.zone].status.rebalancing
        self.is_at_rest = not (own and own.plan and own.plan.moves)
        # A workload can span zones, and so can a move.
        for zone in snapshot.zones.values():
            status, now = zone.status.rebalancing or RebalancingStatus(), moment(snapshot.now)
            self._cooldowns += [each for each in status.cooldowns if each.until > now]
            self._unreplaced |= {
                each.owner_uid: each.newest_replica_at.timestamp()
                for each in status.cooldowns
                if each.newest_replica_at
            }
            self.resting_nodes |= {each.node for each in status.resting_nodes if each.until > now}
            self._open_nodes -= set(status.idle_nodes)
        self._cooling = {each.owner_uid for each in self._cooldowns}
        self._backed_off = {each.owner_uid for each in self._cooldowns if each.misses}

    def objections(self, pod: Candidate) -> Iterator[str]:
        """Every reason why the pod may not be evicted: its own, and those from the cluster."""
        workloads = self._workloads
        yield from pod.objections
        started_at = pod.info.started_at
        if started_at is None or self._snapshot.now - started_at < settling_seconds(self._state):
            yield "TooYoung"
        if pod.info.owner in self._backed_off or self._lacks_a_replacement(pod):
            yield "BackedOff"
        if pod.is_virtual_machine and pod.info.owner not in workloads.migratable:
            yield "CannotMigrate"
        if workloads.is_alone(pod):
            yield "SingleReplica"
        budgets = workloads.budgets_of(pod)
        # The API server refuses to evict a pod that several budgets select.
        if len(budgets) > 1 or any(budget.allowed < 1 for budget in budgets):
            yield "DisruptionBudget"
        yield from workloads.volume_objections(pod)

    def _lacks_a_replacement(self, pod: Candidate) -> bool:
        """A pod that a quota or an admission policy refuses leaves no trace among the pods."""
        since = self._unreplaced.get(pod.info.owner)
        return since is not None and all(
            each.info.created_at <= since for each in self._workloads.replicas(pod)
        )

    def offer(self, pod: RunningPod, earlier: Sequence[Move], *, lingering: bool) -> Offer:
        return self._workloads.offer(self._workloads.pods[pod.uid], earlier, lingering=lingering)

    def admits(self, pod: RunningPod, batch: Sequence[Move]) -> bool:
        workloads = self._workloads
        if pod.owner in self._cooling or workloads.is_short_of_a_pod(workloads.pods[pod.uid]):
            return False
        if any(move.pod.owner == pod.owner for move in batch):
            return False
        charged = [each for move in batch for each in workloads.pods[move.pod.uid].charges]
        if not all(each.fits(charged) for each in workloads.pods[pod.uid].charges):
            return False
        spent = [
            each for move in batch for each in workloads.budgets_of(workloads.pods[move.pod.uid])
        ]
        budgets = workloads.budgets_of(workloads.pods[pod.uid])
        return all(spent.count(budget) < budget.allowed for budget in budgets)

    def may_land_on(self, node: str) -> bool:
        return node in self._open_nodes

    def may_power_off(self, node: str) -> bool:
        return node in self._workloads.nodes and not self._workloads.nodes[node].must_stay_on


def running_pods(store: ClusterStore, state: ZoneState) -> dict[str, RunningPod]:
    """The zone's pods by UID, as the store counts them."""
    pods = {}
    for node in store.occupancy.nodes.keys() & {where.node for where in state.physics.locations}:
        used = store.occupancy.used_on(node)
        for uid, pod in store.occupancy.nodes[node].pods.items():
            pods[uid] = RunningPod(uid, node, pod.demand, used(pod), pod.owner, pod.is_learned)
    return pods


def recommend(
    snapshot: Snapshot, workloads: Workloads, state: ZoneState, running: Mapping[str, RunningPod]
) -> PlanStatus:
    rules = ClusterRules(snapshot, workloads, state)
    nodes = {where.node for where in state.physics.locations}
    obstacles: Counter[str] = Counter()
    movable = []
    for uid, record in workloads.pods.items():
        if record.info.node in nodes and record.info.is_workload:
            obstacles.update(reasons := set(rules.objections(record)))
            if not reasons and (pod := running.get(uid)):
                new = record.successor
                movable.append(pod.replaced_by(new.demand) if new else pod)
    movable.sort(key=lambda pod: pod.uid)
    plan = plan_moves(snapshot.fleet, movable, _MOVES_AHEAD, rules)
    return PlanStatus(
        planned_at=moment(snapshot.now),
        next_batch=tuple(_describe(snapshot, workloads, state, plan.batch)),
        moves=len(plan.moves),
        predicted_watts=round(plan.gain.watts, 1),
        uncertainty_watts=round(plan.gain.uncertainty_watts, 1),
        obstacles=tuple(Obstacle(reason=why, pods=n) for why, n in sorted(obstacles.items())),
    )


def blocked_pods(snapshot: Snapshot, workloads: Workloads, state: ZoneState) -> set[str]:
    """The UIDs of the zone's pods that could move but for the cluster, and not just for now."""
    rules = ClusterRules(snapshot, workloads, state)
    return {
        uid
        for uid, record in workloads.pods.items()
        if record.info.may_move
        and record.info.node in state.physics.indexes
        and {*rules.objections(record)} - {"TooYoung", "NotReady"}
    }


def _describe(
    snapshot: Snapshot, workloads: Workloads, state: ZoneState, batch: Sequence[Move]
) -> Iterator[MoveStatus]:
    zone = [each.zone for each in snapshot.fleet.zones].index(state.zone)
    before = snapshot.fleet
    for move in batch:
        after = arrive(leave(before, move.pod), move)
        was, now = (float(smooth_peak(excess_kelvin(each.zones[zone]))) for each in (before, after))
        record = workloads.pods[move.pod.uid]
        yield MoveStatus(
            namespace=record.info.namespace,
            pod=record.info.name.partition("/")[2],
            uid=move.pod.uid,
            owner_uid=move.pod.owner or "",
            newest_replica_at=moment(
                max(each.info.created_at for each in workloads.replicas(record))
            ),
            source=move.pod.node,
            destination=move.destination,
            purpose=move.purpose,
            predicted_watts=round(saved_watts(before, after), 1),
            predicted_kelvin=round(was - now, 3),
        )
        before = after


def publishable_idle_nodes(
    snapshot: Snapshot, zone: CoolingZone, *, is_held: bool
) -> tuple[str, ...]:
    """The idle nodes for the zone's status, or none where Coldaisle switches them itself.

    While the zone is held no node joins the list, and in an incident all are wanted back.
    """
    if zone.spec.power and zone.spec.power.mode == "Switch":
        return ()
    state = snapshot.state(zone.metadata.name)
    if state is None or not zone.spec.consolidate or zone.status.in_incident:
        return ()
    before = zone.status.rebalancing.idle_nodes if zone.status.rebalancing else ()
    allowed = {name for name, node in snapshot.nodes.items() if not node.must_stay_on}
    usable = {name for name, node in snapshot.nodes.items() if node.takes_any_pod}
    idle = idle_nodes(state, allowed, usable, set(before))
    return tuple(node for node in idle if node in before or not is_held)
