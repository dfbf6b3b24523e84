"""When a zone is due for training. It follows from the ThermalModel, so it survives restarts."""

from enum import StrEnum

from coldaisle_cluster.resources import ModelVersion, ThermalModel, TrainingInputs
from coldaisle_operator.reporting.conditions import find
from coldaisle_operator.training.model_status import DRIFTED, TRAINED, TRAINING, Outcome, is_pinned
from coldaisle_operator.training.settings import TrainingSettings

_RETRY_SHARE = 0.25
"""Retries are this share of the time without success apart, so a hopeless zone costs little."""
_LONGEST_RETRY_SECONDS = 3600.0

_DRIFT_CHECKS_BETWEEN_RUNS = 6
"""Drift that training does not cure must not keep it running."""
_FIRST_RELEARNING_SECONDS = 3600.0


class Cause(StrEnum):
    """The reasons of the Training condition."""

    FIRST_RUN = "FirstRun"
    INTERRUPTED = "Interrupted"
    METHOD_CHANGED = "MethodChanged"
    TOPOLOGY_CHANGED = "TopologyChanged"
    DRIFTED = "Drifted"
    RELEARNING = "Relearning"
    RETRY = "Retry"
    SCHEDULED = "Scheduled"


def inputs_of(model: ThermalModel, topology_fingerprint: str) -> TrainingInputs:
    return TrainingInputs(
        topology_fingerprint=topology_fingerprint,
        inlet_method=model.spec.inlet_method or None,
        power_method=model.spec.power_method or None,
        policy_method=model.spec.policy_method or None,
    )


def may_reuse(version: ModelVersion, inputs: TrainingInputs) -> bool:
    """Whether a run with these inputs may return to that version if it fits."""
    wanted = inputs.inlet_method, inputs.power_method, inputs.policy_method
    contests = version.inlet, version.power, version.policy
    return (
        version.outdated
        and version.topology_fingerprint == inputs.topology_fingerprint
        and all(
            method is None or (contest and contest.method == method)
            for method, contest in zip(wanted, contests, strict=True)
        )
    )


def cause_to_train(
    model: ThermalModel,
    topology_fingerprint: str,
    topology_since: float,
    settings: TrainingSettings,
    now: float,
) -> Cause | None:
    """Why the zone is due, or None if it is not. No run of this zone may be under way."""
    status, last = model.status, model.status.last_attempt_inputs
    if status.last_attempt_at is None or last is None:
        return Cause.FIRST_RUN
    if inputs_of(model, last.topology_fingerprint) != last:
        return Cause.METHOD_CHANGED
    last_at = status.last_attempt_at.timestamp()
    elapsed = abs(now - last_at)  # A clock that was wrong must not put training off for good.

    training = find(status.conditions, TRAINING)
    if training and training.status == "True":
        # Twice in a row, and the run may be what ends the operator, as by using up its memory.
        wait = settings.train_timeout_seconds if training.reason == Cause.INTERRUPTED else 0
        return Cause.INTERRUPTED if elapsed >= wait else None

    has_settled = now - topology_since >= settings.topology_settle_seconds
    if topology_fingerprint != last.topology_fingerprint and has_settled:
        return Cause.TOPOLOGY_CHANGED
    if elapsed >= settings.train_interval_seconds:
        return Cause.SCHEDULED

    drifted = find(status.conditions, DRIFTED)
    has_rested = elapsed >= _DRIFT_CHECKS_BETWEEN_RUNS * settings.drift_interval_seconds
    # Under a pin the condition is about the pinned version, which no run would replace.
    if drifted and drifted.status == "True" and has_rested and not is_pinned(model):
        return Cause.DRIFTED
    # Again whenever the readings since the latest change have doubled.
    stale = status.current.stale if status.current else ()
    changes = [span.until for span in stale if span.since is None]
    if changes and elapsed >= max(last_at - max(changes), _FIRST_RELEARNING_SECONDS):
        return Cause.RELEARNING

    trained = find(status.conditions, TRAINED)
    if trained and trained.reason not in (Outcome.PUBLISHED, Outcome.REUSED, Outcome.WORSE):
        failing_seconds = last_at - trained.last_transition_time.timestamp()
        backoff = min(_RETRY_SHARE * failing_seconds, _LONGEST_RETRY_SECONDS)
        if elapsed >= max(settings.train_retry_seconds, backoff):
            return Cause.RETRY
    return None
