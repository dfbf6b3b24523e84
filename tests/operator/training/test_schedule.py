import pytest

from coldaisle_cluster.resources import Metadata, ModelVersion, ThermalModel, ThermalModelSpec
from coldaisle_models.hall.history import StaleSpan
from coldaisle_models.support.schema import moment
from coldaisle_models.training.drift import Drift, DriftCheck
from coldaisle_operator.reporting.conditions import find
from coldaisle_operator.training.model_status import Outcome, checked, finished, started
from coldaisle_operator.training.schedule import Cause, cause_to_train, inputs_of, may_reuse
from coldaisle_operator.training.settings import TrainingSettings
from tests.builders import NOW

HOUR = 3600
NEW = ThermalModel(metadata=Metadata(name="hall"))


def begun(model=NEW, ago=0, cause=Cause.SCHEDULED):
    status = started(model, inputs_of(model, "same"), cause, NOW - ago)
    return model.model_copy(update={"status": status})


def ran(outcome, ago=0, model=NEW, version=None, changed_ago=None):
    model = begun(model, ago)
    published = version and ModelVersion(
        version=version,
        sha256=version,
        namespace="coldaisle",
        config_maps=(),
        trained_at=moment(NOW),
        topology_fingerprint="same",
        stale=[StaleSpan(inlets=["a"], until=NOW - changed_ago)] if changed_ago else [],
    )
    status = finished(model, outcome, "", published, NOW - ago, has_changed=bool(changed_ago))
    return model.model_copy(update={"status": status})


def drifting(ago, version="v"):
    model = ran(Outcome.PUBLISHED, ago, version="v")
    fit = DriftCheck({"a": 2.0}, {"a": Drift(2.0, NOW - HOUR)})
    return model.model_copy(update={"status": checked(model, version, fit, NOW)})


def adapted(ago, changed_ago):
    return ran(Outcome.PUBLISHED, ago, version="v", changed_ago=changed_ago)


def asking(model, **spec):
    return model.model_copy(update={"spec": ThermalModelSpec(**spec)})


SCHEDULES = {
    "never tried": (NEW, Cause.FIRST_RUN),
    "trained lately": (ran(Outcome.PUBLISHED, 5 * HOUR), None),
    "trained long ago": (ran(Outcome.PUBLISHED, 6 * HOUR), Cause.SCHEDULED),
    "trained by a wrong clock": (ran(Outcome.PUBLISHED, -100 * HOUR), Cause.SCHEDULED),
    "worse lately": (ran(Outcome.WORSE, HOUR), None),
    "too little data just now": (ran(Outcome.TOO_LITTLE_DATA, 10), None),
    "too little data a minute ago": (ran(Outcome.TOO_LITTLE_DATA, 60), Cause.RETRY),
    "no inlet model yet": (ran(Outcome.NO_INLET_MODEL, 60), Cause.RETRY),
    "failing for an hour": (ran(Outcome.FAILED, 600, ran(Outcome.FAILED, HOUR + 600)), None),
    "failing for days": (ran(Outcome.FAILED, HOUR, ran(Outcome.FAILED, 99 * HOUR)), Cause.RETRY),
    "a new method": (asking(ran(Outcome.PUBLISHED), power_method="svr"), Cause.METHOD_CHANGED),
    "a new policy": (asking(ran(Outcome.PUBLISHED), policy_method="greedy"), Cause.METHOD_CHANGED),
    "a method that was tried": (ran(Outcome.FAILED, 0, asking(NEW, power_method="x")), None),
    "a pin": (asking(ran(Outcome.PUBLISHED), pinned_version="v"), None),
    "drifted": (drifting(HOUR), Cause.DRIFTED),
    "drifted right after a run": (drifting(600), None),
    "drifted under a pin": (asking(drifting(HOUR), pinned_version="v"), None),
    "drifted from a version that has gone": (drifting(HOUR, "before"), None),
    "a few more readings since a change": (adapted(HOUR, 3 * HOUR), None),
    "twice the readings since a change": (adapted(2 * HOUR, 4 * HOUR), Cause.RELEARNING),
    "reused lately": (ran(Outcome.REUSED, HOUR), None),
    "interrupted": (begun(), Cause.INTERRUPTED),
    "interrupted twice": (begun(ago=60, cause=Cause.INTERRUPTED), None),
    "interrupted twice long ago": (begun(ago=HOUR, cause=Cause.INTERRUPTED), Cause.INTERRUPTED),
}


@pytest.mark.parametrize(("model", "expected"), SCHEDULES.values(), ids=SCHEDULES)
def test_the_status_alone_says_when_a_zone_is_due(model, expected):
    assert cause_to_train(model, "same", NOW, TrainingSettings(), NOW) == expected


@pytest.mark.parametrize(("still_for", "expected"), [(10, None), (300, Cause.TOPOLOGY_CHANGED)])
def test_a_changed_topology_is_trained_once_it_has_settled(still_for, expected):
    model = ran(Outcome.PUBLISHED)

    assert cause_to_train(model, "moved", NOW - still_for, TrainingSettings(), NOW) == expected


VERSIONS = {
    "the one before is kept": ("abc", None, "cb"),
    "a pinned one is kept too": ("abcd", "a", "dca"),
    "the same result again changes nothing": ("abb", None, "ba"),
    "an earlier result again moves up": ("aba", None, "ab"),
    "the last before a change, which is a capital, is kept": ("abCde", None, "edb"),
    "three of those at most": ("aBCDEfg", None, "gfDCB"),
}


@pytest.mark.parametrize(("published", "pin", "expected"), VERSIONS.values(), ids=VERSIONS)
def test_publishing_keeps_what_a_roll_back_needs(published, pin, expected):
    model = asking(NEW, pinned_version=pin)
    for version in published:
        model = ran(Outcome.PUBLISHED, model=model, version=version, changed_ago=version.isupper())

    assert "".join(each.version for each in model.versions) == expected


def test_a_new_version_is_not_blamed_for_the_drift_of_the_last():
    model = ran(Outcome.PUBLISHED, model=drifting(HOUR), version="w")

    assert find(model.status.conditions, "Drifted").status == "Unknown"


@pytest.mark.parametrize(
    ("topology", "spec", "expected"),
    [("same", {}, True), ("moved", {}, False), ("same", {"inlet_method": "network"}, False)],
)
def test_a_version_is_reused_only_for_its_topology_and_the_methods_asked(topology, spec, expected):
    model = ran(Outcome.PUBLISHED, model=drifting(HOUR), version="w", changed_ago=HOUR)

    assert (
        may_reuse(model.status.earlier[0], inputs_of(asking(model, **spec), topology)) == expected
    )
