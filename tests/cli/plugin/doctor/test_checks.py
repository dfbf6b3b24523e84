"""One change to a healthy snapshot gives one finding, or none."""

from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import product

import pytest
import yaml

from coldaisle.plugin.doctor.collect.reads import attempt
from coldaisle.plugin.doctor.collect.rights import EVICTION, granted, review_of
from coldaisle.plugin.doctor.collect.workloads import Workload, pending_pod
from coldaisle.plugin.doctor.diagnosis import CHECKS, diagnose
from coldaisle.plugin.doctor.findings import ERROR, NOTE, OK, UNKNOWN, WARNING
from coldaisle.plugin.doctor.text import as_text
from coldaisle.plugin.doctor.unread import UnreadError
from coldaisle_cluster.api.client import OutageError
from coldaisle_cluster.process.heartbeat import Role, Roll, Verdict
from coldaisle_cluster.resources.source_report import Names
from coldaisle_lab.cluster.chart import Chart
from tests.builders import NOW, node_object, timestamp
from tests.cli.plugin.doctor.snapshots import (
    ADVICE,
    SERVING,
    VERSION,
    changed,
    healthy,
    models,
    nodes,
    operator_pod,
    reading,
    report,
    telemetry,
    zones,
)
from tests.cli.plugin.doctor.support import by_reason

UNREAD = UnreadError("you may not")
RUNNING = {"running": {}}
CONTROL_PLANE = {"spec": {"taints": [{"key": "node-role.kubernetes.io/control-plane"}]}}
POWERED_OFF = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
OPENSHIFT_MASTER = {"spec": {"taints": [{"key": "node-role.kubernetes.io/master"}]}}
EVICTING = {"rebalancing": {"mode": "Evict"}}
VALUES = {
    "usual": {"prometheus": {"url": "http://p", "queries": {"inlet_celsius": "bad("}}},
    "shadow": {"shadow": True},
    "switching": {"power": {"allowSwitching": True}},
    "evicting": {"rebalancing": {"allowEviction": True}},
    "attached": {"attach": {"enabled": True, "clusterIP": "10.96.0.9", "tlsSecret": "tls"}},
}


def names(*each):
    return Names.of(set(each))


def roll(role=Role.SERVING, **verdict):
    return Roll((SERVING.model_copy(update={"role": role}),), Verdict(**verdict))


def waiting(reason):
    return {"waiting": {"reason": reason}}


def killed(reason, seconds_ago):
    ended = {"reason": reason, "exitCode": 1, "finishedAt": timestamp(NOW - seconds_ago)}
    return {"terminated": ended | {"message": "starting\nerror: no token\n"}}


def trained(reason, message=""):
    return "Trained", "False", reason, message


def pending(scheduler="coldaisle", age_seconds=60, refusal=None, volumes=()):
    created = timestamp(NOW - age_seconds)
    item = {
        "metadata": {"namespace": "shop", "name": "p", "creationTimestamp": created},
        "spec": {"schedulerName": scheduler, "volumes": volumes},
        "status": {
            "conditions": [{"reason": "Unschedulable", "message": refusal}] if refusal else []
        },
    }
    return [pending_pod(item)]


@pytest.fixture(scope="module")
def chart(programs):
    return cache(lambda name: Chart.render(programs, VALUES[name]))


@pytest.fixture(scope="module")
def well(chart):
    return healthy(chart("usual"))


def findings(snapshot, **changes):
    return by_reason(diagnose(changed(snapshot, **changes)))


HARMLESS = {
    "nothing": {},
    "a control plane on virtual machines": {
        "nodes": nodes(
            node_object("vm", rack="") | CONTROL_PLANE,
            node_object("vm2", rack="") | OPENSHIFT_MASTER,
        )
    },
    "a node that is powered off": {"nodes": nodes(node_object("off") | POWERED_OFF)},
    "a node that says it has no sensor": {
        "nodes": nodes(node_object("b", inlet_sensor="none")),
        "telemetry": telemetry(inletCelsius=None),
    },
    "Coldaisle's own annotations": {
        "nodes": nodes(node_object("b", had_room_at="now", cordoned="true", keep_on="true"))
    },
    "a pod of the release that is starting": {
        "pods": [operator_pod(10, state=waiting("ContainerCreating"))]
    },
    "a pod that its node's shutdown left": {
        "pods": [operator_pod(phase="Failed", state=killed("Error", 60))]
    },
    "a restart of last week": {
        "pods": [operator_pod(state=RUNNING, ready=True, lastState=killed("OOMKilled", 6e5))]
    },
    "a pod that was created just now": {"pending_pods": pending(age_seconds=2)},
    "a pod whose volume is being made": {
        "pending_pods": pending(volumes=[{"persistentVolumeClaim": {}}])
    },
    "a namespace that says no": {"namespace_labels": {"a": "false", "b": "Off"}},
    "a namespace under Kyverno": {"namespace_labels": {"a": "enabled"}, "has_kyverno_rule": True},
    "no right to evict that nothing asks for": {"denied": EVICTION},
}


@pytest.mark.parametrize("changes", HARMLESS.values(), ids=HARMLESS)
def test_no_alarm_is_raised_by(well, changes):
    assert findings(well, **changes) == {}


UNBOUND = {"type": "PodScheduled", "status": "False", "message": "unbound PersistentVolumeClaims"}
NO_CLAIM = [operator_pod(phase="Pending", conditions=[UNBOUND])]
CRASHING = operator_pod(state=waiting("CrashLoopBackOff"), lastState=killed("Error", 9))
TWO_IN_ONE_PLACE = [node_object(name, row="A", position="1") for name in "ab"]
UNMATCHED = {"unmatched_series": names("10.0.0.1")}

# The reason, its severity, words from the finding, and the change.
FAULTS = [
    ("MalformedObject", WARNING, "edit coolingzones/x", {"malformed": {"coolingzones/x": "bad"}}),
    (
        "OverPowerCap",
        WARNING,
        "a (cap 1,500 W)",
        {
            "zones": zones(
                ("OverPowerCap", "True", "RacksOverCap", "a (cap 1,500 W)"),
                spec={"rackPowerCapsWatts": {"a": 1500}},
                rackWatts={"a": 2495},
            )
        },
    ),
    ("SchedulerBehind", NOTE, "image.tag=", {"server_version": "v1.35.0-eks-1"}),
    ("VersionSkew", ERROR, "v1.33.9", {"server_version": "v1.33.9"}),
    ("NotWiredIn", ERROR, "It is gone", {"scheduler_configuration": None}),
    ("NotWiredIn", ERROR, "It is no Kube", {"scheduler_configuration": "[1"}),
    ("PodInTrouble", WARNING, "persistent=false", {"pods": NO_CLAIM}),
    ("PodInTrouble", WARNING, "error: no token", {"pods": [CRASHING]}),
    ("PodInTrouble", WARNING, "not ready", {"pods": [operator_pod(state=RUNNING)]}),
    (
        "PodInTrouble",
        WARNING,
        ' image.repository="${IMAGE:?}"',
        {"pods": [operator_pod(state=waiting("ImagePullBackOff"))]},
    ),
    (
        "PodInTrouble",
        WARNING,
        "operator.resources.limits.memory",
        {"pods": [operator_pod(state=RUNNING, ready=True, lastState=killed("OOMKilled", 60))]},
    ),
    ("SchedulerDown", ERROR, "stay Pending", {"leases": ()}),
    ("ExtenderDown", ERROR, "not ready", {"roll": roll(Role.UNREADY)}),
    ("ExtenderDown", ERROR, "stands by", {"roll": roll(Role.STANDBY)}),
    ("BypassedLately", WARNING, "time out", {"roll": roll(bypassed_pods=2, last_bypassed_at=NOW)}),
    (
        "BypassedEarlier",
        NOTE,
        "2 of 2",
        {"roll": roll(bypassed_pods=2, last_bypassed_at=NOW - 900)},
    ),
    (
        "NoPodOptedIn",
        WARNING,
        "rollout restart deployment -n shop",
        {"has_opted_in_pod": False, "namespace_labels": {"shop": "enabled"}, "has_policy": True},
    ),
    ("ExemptNamespace", NOTE, "kube-system", {"namespace_labels": {"kube-system": "enabled"}}),
    (
        "WrongSchedulerName",
        ERROR,
        "'coldaisle-scheduler'",
        {"pending_pods": pending("coldaisle-scheduler")},
    ),
    ("PodsIgnored", ERROR, "shop/p", {"pending_pods": pending(volumes=[{"emptyDir": {}}])}),
    ("CrdMissing", ERROR, "crds/coolingzones.yaml", {"unserved": ["coolingzones.coldaisle.dev"]}),
    ("CrdMissing", WARNING, "crds/nodepowers.yaml", {"unserved": ["nodepowers.coldaisle.dev"]}),
    ("PodsUnschedulable", NOTE, "No cpu", {"pending_pods": pending(refusal="No cpu")}),
    ("ConflictingAnnotations", WARNING, "position 1", {"nodes": nodes(*TWO_IN_ONE_PLACE)}),
    (
        "MisspelledAnnotation",
        WARNING,
        "dev/keep-on=true",
        {"nodes": nodes(node_object("b", keepon="true"))},
    ),
    ("NotReadYet", WARNING, "logs", {"source_report": None}),
    ("QueryFails", ERROR, "queries.inlet_celsius=", {"source_report": report(error="parse error")}),
    ("SpareSeries", NOTE, "10.0.0.1", {"source_report": report(**UNMATCHED)}),
    (
        "UnmatchedSeries",
        WARNING,
        "node b coldaisle.dev/bmc=",
        {"source_report": report(**UNMATCHED, nodes_without_series=names("b"))},
    ),
    (
        "FrozenSensor",
        WARNING,
        "inlet_celsius of 1 node",
        {"source_report": report(frozen=names("b"))},
    ),
    (
        "UnknownSensors",
        NOTE,
        "passed over",
        {"source_report": report(passed_over=names("Temp 1"))},
    ),
    ("SampleSetAside", NOTE, "impossible", {"source_report": report(set_aside=names("b"))}),
    ("UndatedReading", WARNING, "observedAt", {"telemetry": telemetry(observedAt=None)}),
    ("ReadingFromTheFuture", WARNING, "clock", {"telemetry": telemetry(observedAt=NOW + 3600)}),
    (
        "ImpossibleValue",
        WARNING,
        "memory_utilization 45",
        {"telemetry": telemetry(memoryUtilization=45)},
    ),
    ("NoCpuUtilization", WARNING, "node_exporter", {"telemetry": telemetry(cpuUtilization=None)}),
    ("NoPower", NOTE, "estimated", {"telemetry": telemetry(powerWatts=None)}),
    (
        "TelemetryWithoutNode",
        NOTE,
        "a.lan",
        {"telemetry": telemetry() | {"a.lan": reading("a.lan")}},
    ),
    ("CoolingIncident", ERROR, "rose", {"zones": zones(("CoolingIncident", "True", "R", "rose"))}),
    ("AdviceExpired", WARNING, "UTC", {"zones": zones(advice=ADVICE | {"expiresAt": NOW - 1})}),
    (
        "SupplyUnknown",
        WARNING,
        """'{"spec":{"fixedSupplyCelsius":'"${CELSIUS:?}"'}}'""",
        {"zones": zones(("SupplyAdvised", "False", "SupplyUnknown", ""))},
    ),
    (
        "AdviceHeld",
        NOTE,
        "No raise",
        {"zones": zones(("SupplyAdvised", "True", "NotFollowed", "No raise"))},
    ),
    (
        "Draining",
        NOTE,
        "moves no pod",
        {"zones": zones(("Rebalancing", "False", "Draining", ""), spec=EVICTING)},
    ),
    ("WouldHang", NOTE, "Rollout shop/web", {"workloads": [[Workload("shop", "Rollout", "web")]]}),
]


@pytest.mark.parametrize(
    ("reason", "severity", "words", "changes"), FAULTS, ids=[f[0] for f in FAULTS]
)
def test_one_fault_gives_one_finding(well, reason, severity, words, changes):
    ((found, finding),) = findings(well, **changes).items()
    assert (found, finding.severity) == (reason, severity)
    assert words in " ".join([finding.message, finding.fix, *finding.commands, *finding.objects])


POWER_ONLY = VERSION.model_copy(update={"inlet": None})
ELSEWHERE = VERSION.model_copy(update={"namespace": "old"})
OLDER = VERSION.model_copy(update={"version": "v0"})


@pytest.mark.parametrize(
    ("reason", "severity", "words", "published"),
    [
        ("NeverTrained", WARNING, "1 zone", {}),
        (
            "FirstTraining",
            WARNING,
            "under way",
            models(("Training", "True", "R", ""), current=None),
        ),
        (
            "NoInletModel",
            WARNING,
            "flat",
            models(trained("NoInletModel", "flat"), current=POWER_ONLY),
        ),
        ("NotRetrained", WARNING, "none", models(trained("TooLittleData", "none"))),
        (
            "TrainingFailed",
            ERROR,
            "limits.memory",
            models(trained("Failed", "Out of memory?"), current=None),
        ),
        (
            "TrainingFailed",
            WARNING,
            '{"spec":{"inletMethod":null}}',
            models(trained("Failed", "no method 'magic'"), spec={"inletMethod": "magic"}),
        ),
        ("UnloadableModel", ERROR, "namespace old", models(current=ELSEWHERE)),
        ("UnknownPin", WARNING, "kept: v1", models(spec={"pinnedVersion": "v9"})),
        ("Pinned", NOTE, "newer v1", models(spec={"pinnedVersion": "v0"}, earlier=[OLDER])),
    ],
)
def test_a_zone_is_told_why_it_lacks_a_good_model(well, reason, severity, words, published):
    diagnosis = diagnose(changed(well, models=published), {"models": CHECKS["models"]})
    ((found, finding),) = by_reason(diagnosis).items()
    assert (found, finding.severity) == (reason, severity)
    assert words in " ".join([finding.message, *finding.commands])


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("NotWiredIn", {"urlPrefix": "http://127.0.0.1:9999"}),
        ("NotWiredIn", {"prioritizeVerb": ""}),
        ("NotWiredIn", {"managedResources": [{"name": "example.com/x"}]}),
        ("WiredInPart", {"ignorable": False}),
        ("WiredInPart", {"nodeCacheCapable": None}),
    ],
)
def test_an_edit_to_the_extenders_entry_is_seen(well, reason, change):
    configuration = yaml.safe_load(well.installation.scheduler_configuration)
    configuration["extenders"][0] |= change
    assert list(findings(well, scheduler_configuration=yaml.safe_dump(configuration))) == [reason]


def test_shadow_mode_is_the_only_finding_in_shadow_mode(chart):
    shadow = changed(healthy(chart("shadow")), roll=roll(Role.SHADOW), has_opted_in_pod=False)
    assert list(findings(shadow)) == ["ShadowMode"]


def test_an_attached_extender_needs_no_scheduler_or_opt_in_but_a_configured_control_plane(chart):
    def control_plane(*flags):
        containers = [{"command": ["kube-scheduler", *flags]}]
        return [{"metadata": {"name": "kube-scheduler-1"}, "spec": {"containers": containers}}]

    attached = changed(healthy(chart("attached")), leases=(), has_opted_in_pod=False)
    assert list(findings(attached, control_plane_schedulers=control_plane("--config=c"))) == [
        "Attached"
    ]
    assert list(findings(attached, control_plane_schedulers=control_plane())) == ["NotWiredIn"]


def test_a_second_release_is_an_error(well):
    ours = well.installation.release
    found = findings(well, releases=(ours, replace(ours, name="old", namespace="x")))
    assert found["SeveralReleases"].commands == ["helm uninstall old -n x"]


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("labels", {"app.kubernetes.io/part-of": "platform"}),
        ("labels", {"helm.toolkit.fluxcd.io/name": "coldaisle"}),
        ("labels", {"app.kubernetes.io/version": "9.9.9"}),
        ("annotations", None),
    ],
    ids=["a larger chart", "Flux", "another version", "helm template"],
)
def test_no_helm_command_is_given_that_would_do_more_than_the_fix(well, field, change):
    release = deepcopy(well.installation.release)
    for deployment in release.deployments.values():
        deployment["metadata"][field] = deployment["metadata"][field] | change if change else {}
    assert well.upgrade("a=b")[0].startswith("helm upgrade coldaisle chart ")
    assert changed(well, release=release).upgrade("a=b") == [
        "# Apply the chart again, as you installed it, with a=b"
    ]


def test_a_larger_chart_is_not_uninstalled_for_the_second_release_in_it(well):
    ours = well.installation.release
    other = replace(deepcopy(ours), name="platform")
    for deployment in other.deployments.values():
        deployment["metadata"]["labels"]["app.kubernetes.io/part-of"] = "platform"
    (command,) = findings(well, releases=(ours, other))["SeveralReleases"].commands
    assert command.startswith("# ")


def test_nothing_is_restarted_in_a_namespace_that_cannot_opt_in(well):
    labels = dict.fromkeys(["kube-system", "shop"], "enabled")
    found = findings(well, has_opted_in_pod=False, namespace_labels=labels, has_policy=True)
    assert found["NoPodOptedIn"].commands == ["kubectl rollout restart deployment -n shop"]


async def test_a_trial_that_cannot_run_on_this_host_leaves_the_models_unchecked():
    async def trial():
        raise OutageError("its trial ended with status 1")

    assert isinstance(await attempt("load the models", trial()), UnreadError)


@pytest.mark.parametrize(
    "part",
    [
        "release",
        "roll",
        "leases",
        "denied",
        "source_report",
        "scheduler_configuration",
        "definitions",
        "nodes",
        "telemetry",
        "zones",
        "models",
        "load_problems",
        "has_opted_in_pod",
        "pending_pods",
        "namespace_labels",
    ],
)
def test_what_cannot_be_read_is_neither_healthy_nor_a_fault(well, part):
    diagnosis = diagnose(changed(well, **{part: UNREAD}))
    assert {each.severity for each in diagnosis.checks} == {OK, UNKNOWN}
    assert "cannot tell that all is well" in as_text(diagnosis, 80, in_full=False).plain


def test_what_a_dead_operator_last_said_passes_no_check(well):
    diagnosis = diagnose(changed(well, roll=Roll((SERVING,), None)))
    assert {each.name: each.severity for each in diagnosis.checks if each.severity != OK} == {
        "operator": ERROR,
        **dict.fromkeys(["extender", "prometheus", "drift"], UNKNOWN),
    }


@pytest.mark.parametrize("values", ["evicting", "switching", "shadow", "attached"])
def test_the_rights_that_are_checked_are_those_that_the_chart_gives(chart, values):
    given = {
        (
            role["metadata"]["name"].endswith("operator"),
            role["metadata"].get("namespace", ""),
            *each,
        )
        for role in chart(values).of_kind("Role", "ClusterRole")
        for rule in role["rules"]
        for each in product(
            rule["verbs"], rule["apiGroups"], rule["resources"], rule.get("resourceNames", [""])
        )
    }
    release = healthy(chart(values)).installation.release
    checked = set()
    for right in granted(release):
        asked = review_of(right, release)["spec"]["resourceAttributes"]
        resource = "/".join(filter(None, (asked["resource"], asked["subresource"])))
        what = asked["verb"], asked["group"], resource, asked["name"]
        checked.add((right.component == "operator", asked["namespace"], *what))
    assert checked >= given
    # kube-scheduler is also bound to three of the cluster's own roles.
    assert len(checked - given) == (0 if values == "attached" else 3)


def test_a_release_whose_chart_left_no_record_is_not_called_healthy(well):
    release = deepcopy(well.installation.release)
    for deployment in release.deployments.values():
        deployment["metadata"]["annotations"] = {}
    diagnosis = diagnose(changed(well, release=release, releases=(release,)))
    assert {each.name: each.severity for each in diagnosis.checks if each.severity != OK} == {
        "rights": UNKNOWN,
        "wiring": UNKNOWN,
    }


def test_five_thousand_nodes_with_hostile_names_fit_on_a_screen_or_two(well):
    hostile = "\x1b[2J[red]$(reboot)"
    many = (
        node_object(f"n{n}", rack="", zone=f"{hostile}{n % 50}", slot="top") for n in range(5000)
    )
    diagnosis = diagnose(changed(well, nodes=nodes(*many), source_report=report(error=hostile)))
    short, full = (as_text(diagnosis, 80, in_full=each).plain for each in (False, True))
    lines = short.splitlines()

    assert len(lines) < 150
    assert all(len(line) <= 80 or line.lstrip().startswith(("kubectl", "helm")) for line in lines)
    assert r"\x1b[2J[red]$(reboot)" in short
    assert "\x1b" not in full
    assert "and 4,995 more (--all)" in short
    assert "n4999" in full
    assert "(--all)" not in full
