"""Whether each zone has a model that can be used, and that still fits."""

from coldaisle.plugin.doctor.collect.snapshot import Snapshot
from coldaisle.plugin.doctor.findings import ERROR, NOTE, WARNING, Finding, Findings, passed
from coldaisle.plugin.doctor.shell import Shell, placeholder
from coldaisle.plugin.doctor.unread import UnreadError, known
from coldaisle_cluster.resources import ThermalModel
from coldaisle_cluster.resources.base import is_object_name
from coldaisle_models.support.text import counted
from coldaisle_operator.reporting.conditions import find
from coldaisle_operator.training.model_status import DRIFTED, TRAINED, TRAINING, Outcome, is_pinned

_WITHOUT_A_MODEL = "Pods are placed by measured inlets, and the supply air is not raised."
_KEEP_COLLECTING = (
    "Training needs an hour of inlet readings in which the load changed, and is retried by "
    "itself. Mend what the check `readings` finds, and wait."
)


def models(snapshot: Snapshot) -> Findings:
    published = known(snapshot.models)
    zones = [zone for zone in snapshot.zone_names if is_object_name(zone)]
    if not zones:
        raise UnreadError("there is no zone that could have one")
    if untried := [zone for zone in zones if not _was_tried(published.get(zone))]:
        yield Finding(
            WARNING,
            "NeverTrained",
            f"Training has not run for {counted(len(untried), 'zone')}. {_WITHOUT_A_MODEL}",
            "The operator trains each new zone at once, one at a time. See whether it runs.",
            snapshot.logs("operator"),
            untried,
        )
    tried = [published[zone] for zone in zones if zone not in untried]
    for model in tried:
        yield from _training(model, snapshot)
        yield from _pin(model, snapshot.shell)
    # Last, as it takes the right to read the models' ConfigMaps.
    for model in tried:
        if problem := _out_of_reach(model, snapshot) or known(snapshot.load_problems).get(
            model.metadata.name
        ):
            yield Finding(
                ERROR,
                "UnloadableModel",
                f"The model of zone {model.metadata.name} cannot be loaded, so an extender that "
                f"starts now goes without it: {problem}.",
                "Train another.",
                _train_now(model, snapshot.shell),
            )
    yield passed(f"{counted(len(tried), 'zone', 'has', 'have')} a model that loads.")


def drift(snapshot: Snapshot) -> Findings:
    published = known(snapshot.models)
    in_use = [m for zone in snapshot.zone_names if (m := published.get(zone)) and m.in_use]
    unjudged = []
    for model in in_use:
        drifted = find(model.status.conditions, DRIFTED)
        if drifted is None or drifted.status == "Unknown":
            unjudged.append(model.metadata.name)
        elif drifted.status == "True":
            cure = (
                "The pin keeps this version" if is_pinned(model) else "Training follows by itself"
            )
            yield Finding(
                WARNING,
                "Drifted",
                f"Zone {model.metadata.name} has changed. {drifted.message}",
                f"Look for a failed fan tile, a missing panel or a rack that moved. {cure}; "
                "to learn the change now:",
                _train_now(model, snapshot.shell),
            )
    if unjudged:
        message = (
            f"The operator has not judged the fit in {counted(len(unjudged), 'zone')} yet. "
            "That takes an hour of readings from three inlets."
        )
        yield Finding(NOTE, "FitNotJudged", message, objects=unjudged)
    if fitting := len(in_use) - len(unjudged):
        snapshot.require_operator()
        yield passed(f"{counted(fitting, 'model', 'fits', 'fit')} the last hour's readings.")
    elif not in_use:
        yield Finding(NOTE, "NothingToJudge", "There is no model that could drift.")


def _out_of_reach(model: ThermalModel, snapshot: Snapshot) -> str | None:
    release, version = snapshot.found_release, model.in_use
    if release and version and version.namespace != release.namespace:
        return f"it is kept in namespace {version.namespace}, where the release may read nothing"
    return None


def _was_tried(model: ThermalModel | None) -> bool:
    return bool(model and (model.in_use or model.status.conditions))


def _training(model: ThermalModel, snapshot: Snapshot) -> Findings:
    zone, version = model.metadata.name, model.in_use
    trained, training = (find(model.status.conditions, each) for each in (TRAINED, TRAINING))
    why = trained.message if trained else ""
    if trained and trained.reason == Outcome.FAILED:
        effect = f"Version {version.version} stays in use." if version else _WITHOUT_A_MODEL
        message = f"Training of zone {zone} failed. {effect} The cause: {why}"
        severity = WARNING if version else ERROR
        yield Finding(severity, "TrainingFailed", message, *_training_fix(model, why, snapshot))
    elif version is None and trained:
        message = f"Zone {zone} has no model yet: {why.rstrip('.')}. {_WITHOUT_A_MODEL}"
        yield Finding(WARNING, "TooLittleData", message, _KEEP_COLLECTING)
    elif version is None:
        state = "is under way" if training and training.status == "True" else "has not started"
        message = f"The first training of zone {zone} {state}. {_WITHOUT_A_MODEL}"
        yield Finding(WARNING, "FirstTraining", message, "Wait.", snapshot.logs("operator"))
    elif version.inlet is None:
        message = f"Zone {zone} has a model of power but none of inlets. {_WITHOUT_A_MODEL} {why}"
        yield Finding(WARNING, "NoInletModel", message.rstrip(), _KEEP_COLLECTING)
    elif trained and trained.reason == Outcome.TOO_LITTLE_DATA:
        message = f"Zone {zone} keeps version {version.version}, for want of history: {why}"
        yield Finding(WARNING, "NotRetrained", message, _KEEP_COLLECTING)


def _training_fix(model: ThermalModel, why: str, snapshot: Snapshot) -> tuple[str, list[str]]:
    if "memory" in why:
        limit = placeholder("MEMORY", "operator.resources.limits.memory=")
        return "Give the operator more memory, such as 8Gi.", snapshot.upgrade(limit)
    methods = model.spec.model_dump(exclude_none=True, exclude={"pinned_version"})
    if named := [field for field, method in methods.items() if method and method in why]:
        command = _unset(model.metadata.name, snapshot.shell, *named)
        return "Let the contest choose the method.", [command]
    return "Read the operator's log.", snapshot.logs("operator")


def _pin(model: ThermalModel, shell: Shell) -> Findings:
    zone, pin, current = model.metadata.name, model.spec.pinned_version, model.status.current
    if pin and not is_pinned(model):
        kept = ", ".join(each.version for each in model.versions) or "none"
        message = f"The pin of zone {zone} to {pin!r} is ignored. The versions kept: {kept}."
        yield Finding(WARNING, "UnknownPin", message, "", [_unset(zone, shell, "pinnedVersion")])
    elif pin and current and current.version != pin:
        message = f"Zone {zone} is pinned to {pin}, so the newer {current.version} is not used."
        yield Finding(NOTE, "Pinned", message, "To use it:", [_unset(zone, shell, "pinnedVersion")])


def _unset(zone: str, shell: Shell, *fields: str) -> str:
    return shell.patch("thermalmodel", zone, change={"spec": dict.fromkeys(fields)})


def _train_now(model: ThermalModel, shell: Shell) -> list[str]:
    """Commands that make a zone due for training at once. It keeps its versions."""
    zone, change = model.metadata.name, {"status": {"lastAttemptAt": None}}
    train = shell.patch("thermalmodel", zone, "--subresource=status", change=change)
    return [_unset(zone, shell, "pinnedVersion"), train] if is_pinned(model) else [train]
