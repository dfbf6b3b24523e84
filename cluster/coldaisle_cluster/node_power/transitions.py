"""The status with which a node enters each state."""

import math
from datetime import datetime
from typing import Any

from coldaisle_cluster.node_power.bmc.interface import BmcError
from coldaisle_cluster.node_power.records import Intent, Step
from coldaisle_cluster.resources import NodePower, NodePowerStatus
from coldaisle_models.state.snapshot import NodeState
from coldaisle_models.support.schema import moment

FORGIVE_SECONDS = 86_400.0
"""Before a node that did not shut down, or did not boot, is stopped again."""


def start(power: NodePower, intent: Intent, now: float, **fields: Any) -> Step:
    return enter(power, NodeState.STARTING, now, intent.reason, intent.message, **fields)


def hand_back(power: NodePower, now: float, message: str, **fields: Any) -> Step:
    fields |= {"owes_start": None, "daemon_revisions": (), "switched_at": moment(now)}
    return enter(power, NodeState.RUNNING, now, "Started", message, **fields)


def fail(power: NodePower, error: BmcError, now: float) -> Step:
    return enter(power, NodeState.FAILED, now, error.fault, str(error))


def give_up(power: NodePower, now: float, reason: str, message: str, **fields: Any) -> Step:
    """The machine itself has failed, so it is not tried again as soon as it is back."""
    until = moment(now + FORGIVE_SECONDS)
    return enter(power, NodeState.FAILED, now, reason, message, stays_on_until=until, **fields)


def enter(
    power: NodePower, state: NodeState, now: float, reason: str, message: str, **fields: Any
) -> Step:
    since = power.status.since if state is power.status.state else moment(now)
    entered = {"state": state, "reason": reason, "message": message, "since": since}
    unsent = {"requested_at": None, "accepted": None}
    generation = power.metadata.generation
    return Step(changed(power, **entered, **unsent, **fields, observed_generation=generation))


def changed(power: NodePower, **fields: Any) -> NodePowerStatus:
    return power.status.model_copy(update=fields)


def age_seconds(time: datetime | None, now: float) -> float:
    return now - time.timestamp() if time else math.inf
