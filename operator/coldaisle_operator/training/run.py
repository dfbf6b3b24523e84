"""What happens inside the training process."""

from datetime import timedelta

from coldaisle_cluster.resources import TrainingInputs
from coldaisle_models.advice.incident import without_incidents
from coldaisle_models.bundle.archive import check_size
from coldaisle_models.bundle.manifest import Q_NETWORK, Q_NETWORK_NEEDS, Manifest
from coldaisle_models.bundle.runtime import ZoneModel
from coldaisle_models.hall.frozen_inlets import without_frozen_inlets
from coldaisle_models.support.errors import InputError, TooLittleDataError
from coldaisle_models.training.online import (
    find_changes,
    find_reusable,
    with_changes,
    without_stale,
)
from coldaisle_models.training.zone import is_worse, train_zone
from coldaisle_operator.reporting.conditions import listing
from coldaisle_operator.telemetry.zone_history import load_history
from coldaisle_operator.training.job import Job, Result
from coldaisle_operator.training.model_status import Outcome


def train(job: Job) -> Result:
    try:
        return _train(job)
    except TooLittleDataError as error:
        return Result(Outcome.TOO_LITTLE_DATA, str(error))
    except InputError as error:
        return Result(Outcome.FAILED, str(error))


def _train(job: Job) -> Result:
    history = load_history(job.settings.telemetry, job.locations, job.machines, job.now)
    # A frozen inlet must not pass for a change in the hall.
    history = without_frozen_inlets(without_incidents(history, job.incidents))
    current = job.current.bundle if job.current else None
    changes = find_changes(job.current, history) if job.current else {}
    if current and (reusable := find_reusable(current, job.outdated, changes, history)):
        version, stale = reusable
        message = f"Version {version} fits {listing(changes)} again."
        return Result(Outcome.REUSED, message, reused=version, stale=stale, has_changed=True)

    stale = with_changes(job.current.stale if job.current else (), changes, history)
    history = without_stale(history, stale)
    methods = job.inputs.inlet_method, job.inputs.power_method, job.inputs.policy_method
    bundle = train_zone(history, *methods, current=current)
    # What the extender would refuse must not replace what it runs.
    check_size(sum(map(len, bundle.to_files().values())))
    ZoneModel(bundle)

    span = timedelta(seconds=round(history.times[-1] - history.times[0]))
    source = f"{len(history.times)} steps of history over {span}"
    has_changed = bool(changes)
    if (
        current
        and not _switches_method(bundle.manifest, current.manifest, job.inputs)
        and is_worse(bundle, current, history, has_changed=has_changed)
    ):
        return Result(Outcome.WORSE, f"The current model stays: {source} gave a worse one.")
    outcome, message = Outcome.PUBLISHED, f"Learned from {source}."
    if bundle.manifest.inlet is None and "inlet_celsius" in history.columns:
        outcome = Outcome.NO_INLET_MODEL
        message = f"Only power was learned from {source}: {bundle.manifest.no_inlet_reason}."
    elif changes:
        message += f" Changed, so learned from recent readings alone: {listing(changes)}."
    if job.inputs.policy_method == Q_NETWORK and bundle.manifest.policy is None:
        message += f" The policy is greedy, not {Q_NETWORK}, as {Q_NETWORK_NEEDS}."
    return Result(outcome, message, bundle, stale=stale, has_changed=has_changed)


def _switches_method(new: Manifest, old: Manifest, inputs: TrainingInputs) -> bool:
    """Whether `new` has a method that the spec names and `old` lacks, so its score is no bar."""
    return new.has_q_network != old.has_q_network or any(
        method and ours and not (theirs and theirs.contest.method == method)
        for method, ours, theirs in (
            (inputs.inlet_method, new.inlet, old.inlet),
            (inputs.power_method, new.power, old.power),
        )
    )
