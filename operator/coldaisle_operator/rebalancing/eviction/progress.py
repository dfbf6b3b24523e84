"""A batch from its start until it has settled, as changes of a zone's status.

After a restart, the pods that left are followed and the other moves are abandoned. A workload that
made no replacement loses no other pod until it does, for at least a week.
"""

import math
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from coldaisle_cluster.resources.rebalancing import (
    BatchStatus,
    Cooldown,
    Level,
    MoveStatus,
    Phase,
    RebalancingStatus,
    RestingNode,
)
from coldaisle_models.physics.total_power import smooth_peak
from coldaisle_models.placement.decide import Pod, decide
from coldaisle_models.rebalancing.moves import Purpose
from coldaisle_models.state.demand import Demand
from coldaisle_models.state.zone import ZoneState
from coldaisle_models.support.schema import moment
from coldaisle_operator.rebalancing.holds import Snapshot

LANDING_SECONDS = 600.0
"""How long a replacement may take to be bound. A StatefulSet's waits for the old pod to stop."""

_REST = timedelta(days=1)
"""So that no pod moves twice in a day, and no load is passed to and fro."""
_FIRST_BACK_OFF = timedelta(hours=2)
_MOST_DOUBLINGS = 6
_MISSES_REMEMBERED = timedelta(days=7)

IN_FLIGHT = (Phase.PLANNED, Phase.EVICTED)
_MISSED = (Phase.LANDED_BACK, Phase.NOT_REPLACED)


def is_in_flight(status: RebalancingStatus | None) -> bool:
    return bool(status and status.last_batch and status.last_batch.settles_at is None)


def is_settling(status: RebalancingStatus) -> bool:
    return bool(status.last_batch and status.last_batch.predicted_watts is None)


def started(
    status: RebalancingStatus, moves: Sequence[MoveStatus], snapshot: Snapshot, state: ZoneState
) -> RebalancingStatus:
    """The status with a new batch and its cooldowns.

    This is stored before the first eviction, so the cooldowns hold whatever happens next.
    """
    now = moment(snapshot.now)
    until = now + timedelta(seconds=state.policy.rebalancing.cooldown_seconds)
    cooldowns = {
        each.owner_uid: each
        for each in status.cooldowns
        if each.until + bool(each.misses) * _MISSES_REMEMBERED > now
    }
    for move in moves:
        misses = cooldowns[move.owner_uid].misses if move.owner_uid in cooldowns else 0
        cooldowns[move.owner_uid] = Cooldown(owner_uid=move.owner_uid, until=until, misses=misses)
    batch = BatchStatus(
        started_at=now,
        moves=tuple(moves),
        before=_level(snapshot, state),
        misses=status.last_batch.misses if status.last_batch else 0,
    )
    return status.model_copy(
        update={
            "plan": status.plan and status.plan.model_copy(update={"next_batch": ()}),
            "last_batch": batch,
            "previous_batch": status.last_batch,
            "cooldowns": tuple(cooldowns.values()),
            "resting_nodes": tuple(each for each in status.resting_nodes if each.until > now),
        }
    )


def landed(move: MoveStatus, node: str, demand: Demand, snapshot: Snapshot) -> MoveStatus:
    """The move once its replacement is on that node.

    Any node that is better than the source will do, not only the one that was expected.
    """
    there, here = decide(snapshot.fleet, Pod(demand), [node, move.source]).cost_watts
    is_better = node == move.destination or move.purpose == Purpose.CONSOLIDATE or there < here
    phase = Phase.LANDED if is_better and node != move.source else Phase.LANDED_BACK
    return move.model_copy(update={"phase": phase, "landed_on": node})


def advanced(
    status: RebalancingStatus, moves: Sequence[MoveStatus], settle_seconds: float, now: float
) -> RebalancingStatus:
    """Take in the new phases of the batch in flight."""
    batch = status.last_batch
    assert batch is not None
    cooldowns = {each.owner_uid: each for each in status.cooldowns}
    resting = {each.node: each for each in status.resting_nodes}
    for before, move in zip(batch.moves, moves, strict=True):
        cooldown = cooldowns[move.owner_uid]
        if move.phase == before.phase:
            continue
        if move.phase == Phase.LANDED and move.landed_on:
            cooldowns[move.owner_uid] = cooldown.model_copy(update={"misses": 0})
            resting[move.landed_on] = RestingNode(node=move.landed_on, until=moment(now) + _REST)
        elif move.phase in _MISSED:
            until = moment(now) + _FIRST_BACK_OFF * 2 ** min(cooldown.misses, _MOST_DOUBLINGS)
            cooldowns[move.owner_uid] = Cooldown(
                owner_uid=move.owner_uid,
                until=max(until, cooldown.until),
                misses=cooldown.misses + 1,
                newest_replica_at=None if move.landed_on else move.newest_replica_at,
            )

    batch = batch.model_copy(update={"moves": tuple(moves)})
    phases = {move.phase for move in moves}
    if phases.isdisjoint(IN_FLIGHT):
        misses = 0 if Phase.LANDED in phases else batch.misses + (not phases.isdisjoint(_MISSED))
        wait_seconds = settle_seconds * 2 ** min(misses, _MOST_DOUBLINGS)
        settles_at = moment(math.ceil(now + wait_seconds))
        batch = batch.model_copy(update={"misses": misses, "settles_at": settles_at})
    return status.model_copy(
        update={
            "last_batch": batch,
            "cooldowns": tuple(cooldowns.values()),
            "resting_nodes": tuple(resting.values()),
        }
    )


def settled(
    status: RebalancingStatus, snapshot: Snapshot, state: ZoneState | None
) -> RebalancingStatus:
    """Once its time has come, put the batch's measured gain beside the predicted one."""
    batch = status.last_batch
    if not (is_settling(status) and batch and batch.settles_at):
        return status
    if moment(snapshot.now) < batch.settles_at:
        return status
    made = [move for move in batch.moves if move.phase not in (Phase.REFUSED, Phase.ABANDONED)]
    gains = {
        "predicted_watts": round(math.fsum(move.predicted_watts for move in made), 1),
        "predicted_kelvin": round(math.fsum(move.predicted_kelvin for move in made), 3),
    }
    if batch.before and state and (after := _level(snapshot, state)):
        gains["measured_watts"] = round(batch.before.facility_watts - after.facility_watts, 1)
        gains["measured_kelvin"] = round(batch.before.peak_kelvin - after.peak_kelvin, 3)
    return status.model_copy(update={"last_batch": batch.model_copy(update=gains)})


def _level(snapshot: Snapshot, state: ZoneState) -> Level | None:
    excess = (snapshot.measured_inlets(state) - state.redline_celsius)[state.ranked]
    if np.isnan(excess).all():
        return None
    peak = smooth_peak(excess[~np.isnan(excess)]) - state.supply_celsius
    facility = state.total_power.drawn_watts(state.power_watts.sum(), -peak, state.supply_celsius)
    return Level(facility_watts=round(float(facility), 1), peak_kelvin=round(float(peak), 3))
