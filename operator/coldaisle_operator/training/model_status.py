"""How a ThermalModel's status follows from training and pinning. Pure functions."""

from enum import StrEnum

from coldaisle_cluster.resources import (
    Condition,
    ModelVersion,
    ThermalModel,
    ThermalModelStatus,
    TrainingInputs,
)
from coldaisle_models.support.schema import moment
from coldaisle_models.training.drift import DriftCheck
from coldaisle_operator.reporting.conditions import condition, merged

TRAINING = "Training"
TRAINED = "Trained"
DRIFTED = "Drifted"

_OUTDATED_VERSIONS_KEPT = 3
_INLETS_NAMED = 20


class Outcome(StrEnum):
    """The reasons of the Trained condition."""

    PUBLISHED = "Published"
    REUSED = "Reused"
    """The hall changed back, so an earlier version is the current one again."""
    NO_INLET_MODEL = "NoInletModel"
    """A power model was published, and the inlets have too little history so far."""
    WORSE = "Worse"
    TOO_LITTLE_DATA = "TooLittleData"
    FAILED = "Failed"


def started(
    model: ThermalModel, inputs: TrainingInputs, cause: str, now: float
) -> ThermalModelStatus:
    update = {
        "last_attempt_at": moment(now),
        "last_attempt_inputs": inputs,
        "conditions": merged(model.status.conditions, condition(TRAINING, True, cause, "", now)),
    }
    return described(model, model.status.model_copy(update=update), now)


def finished(
    model: ThermalModel,
    outcome: Outcome,
    message: str,
    version: ModelVersion | None,
    now: float,
    *,
    has_changed: bool = False,
) -> ThermalModelStatus:
    is_trained = outcome in (Outcome.PUBLISHED, Outcome.REUSED)
    conditions = merged(
        model.status.conditions,
        condition(TRAINING, False, "Idle", "", now),
        condition(TRAINED, is_trained, outcome.value, message, now),
    )
    update: dict[str, object] = {"conditions": conditions}
    if version:
        others = [each for each in model.versions if each.version != version.version]
        if has_changed and model.status.current in others:
            others[0] = others[0].model_copy(update={"outdated": True})
        outdated = [each for each in others if each.outdated][:_OUTDATED_VERSIONS_KEPT]
        pinned = [each for each in others if each.version == model.spec.pinned_version]
        earlier = tuple(each for each in others if each in (others[0], *outdated, *pinned))
        update |= {"current": version, "earlier": earlier}
        if not is_pinned(model):
            unchecked = condition(DRIFTED, None, "NotCheckedYet", "", now)
            update["conditions"] = merged(conditions, unchecked)
    return described(model, model.status.model_copy(update=update), now)


def withdrawn(
    model: ThermalModel,
    version: ModelVersion,
    loaded: ModelVersion | None,
    message: str,
    now: float,
) -> ThermalModelStatus:
    """The status without a version that cannot be loaded.

    The one before takes its place, which is the `loaded` one if its publisher left that out.
    """
    status = model.status
    others = tuple(each for each in model.versions if each != version)
    if status.current == version:
        if loaded and all(each.version != loaded.version for each in model.versions):
            others = (loaded, *others)
        current = others[0].model_copy(update={"outdated": False}) if others else None
        conditions = merged(
            status.conditions,
            condition(TRAINED, False, Outcome.FAILED.value, message, now),
            condition(DRIFTED, None, "NotCheckedYet", "", now),
        )
        status = status.model_copy(
            update={"current": current, "earlier": others[1:], "conditions": conditions}
        )
    else:
        earlier = tuple(each for each in status.earlier if each != version)
        status = status.model_copy(update={"earlier": earlier})
    return described(model, status, now)


def checked(model: ThermalModel, version: str, fit: DriftCheck, now: float) -> ThermalModelStatus:
    """The status with the Drifted condition, unless `version` has gone out of use meanwhile."""
    if model.in_use is None or model.in_use.version != version:
        return model.status
    conditions = merged(model.status.conditions, _drifted(fit, now))
    return model.status.model_copy(update={"conditions": conditions})


def is_pinned(model: ThermalModel) -> bool:
    return any(each.version == model.spec.pinned_version for each in model.versions)


def described(model: ThermalModel, status: ThermalModelStatus, now: float) -> ThermalModelStatus:
    """That status, with the conditions that say which version is in use."""
    model = model.model_copy(update={"status": status})
    conditions = merged(status.conditions, _ready(model, now), _pinned(model, now))
    return status.model_copy(update={"conditions": conditions})


def _drifted(fit: DriftCheck, now: float) -> Condition:
    if not fit.error_kelvin:
        message = "A check needs an inlet model, and an hour of readings from three inlets."
        return condition(DRIFTED, None, "TooFewReadings", message, now)
    if not fit.drifted:
        return condition(DRIFTED, False, "ModelFits", "", now)
    worst = sorted(fit.drifted.items(), key=lambda item: -abs(item[1].kelvin))[:_INLETS_NAMED]
    named = ", ".join(f"{node} {drift.kelvin:+.1f} K" for node, drift in worst)
    count = f"{len(fit.drifted)} of {len(fit.error_kelvin)} inlets"
    return condition(DRIFTED, True, "InletsChanged", f"{count} have left the model: {named}.", now)


def _ready(model: ThermalModel, now: float) -> Condition:
    if model.in_use:
        return condition("Ready", True, "Published", f"Using {model.in_use.version}.", now)
    return condition("Ready", False, "NoModel", "Pods are placed by measured inlets.", now)


def _pinned(model: ThermalModel, now: float) -> Condition:
    pin = model.spec.pinned_version
    kept = [each.version for each in model.versions]
    if not pin:
        return condition("Pinned", False, "NotPinned", "", now)
    if pin in kept:
        return condition("Pinned", True, "VersionKept", "", now)
    message = f"The pin to {pin!r} is ignored. The versions kept: {', '.join(kept) or 'none'}."
    return condition("Pinned", False, "UnknownVersion", message, now)
