"""What the doctor makes of NodePowers, and of their BMCs' answers."""

import pytest

from coldaisle.plugin.doctor.collect import bmcs
from coldaisle.plugin.doctor.collect.rights import SWITCHING
from coldaisle.plugin.doctor.diagnosis import BEFORE_UNINSTALL, diagnose
from coldaisle.plugin.doctor.findings import ERROR, NOTE, UNKNOWN, WARNING
from coldaisle.plugin.doctor.unread import UnreadError
from coldaisle_cluster.node_power.bmc.interface import BmcError, BmcReport, Fault
from coldaisle_cluster.resources import NodePower
from coldaisle_cluster.resources.node_power import START_FINALIZER
from coldaisle_lab.cluster.chart import Chart
from tests.builders import NOW, node_object
from tests.cli.plugin.doctor.snapshots import changed, healthy, nodes, zones
from tests.cli.plugin.doctor.support import by_reason

ON, SILENT = BmcReport(is_on=True), BmcError(Fault.UNREACHABLE, "It does not answer.")
FORBIDDEN = UnreadError("you may not get the Secret bmc")
SWITCH = {"consolidate": True, "power": {"mode": "Switch"}}
UP, DOWN = (
    nodes(node_object("b") | {"status": {"conditions": [{"type": "Ready", "status": status}]}})
    for status in ("True", "Unknown")
)
STOPPED = {"state": "Stopped", "reason": "ShutDown", "switchedAt": NOW}
NOT_PERMITTED = ("Switching", "False", "SwitchingNotPermitted", "")


def power(name, secret="bmc", **status):
    finalizers = [START_FINALIZER] * (status.get("state") == "Stopped")
    return NodePower(
        metadata={"name": name, "finalizers": finalizers, "generation": 1},
        spec={"ipmi": {"host": f"bmc-{name}.invalid", "secretName": secret}},
        status={"observedGeneration": 1} | status,
    )


def powers(*others, **of_b):
    return {each.metadata.name: each for each in (power("a"), power("b", **of_b), *others)}


def of_b(answer, a=ON):
    return {"bmcs": {"a": a, "b": answer}}


@pytest.fixture(scope="module")
def well(programs):
    values = {"power": {"allowSwitching": True, "secretNames": ["bmc"]}}
    return healthy(Chart.render(programs, values, {"prometheus": {"url": "http://p"}}))


def findings(well, *checks, **changes):
    usual = {"zones": zones(spec=SWITCH), "powers": powers(), **of_b(ON)}
    return by_reason(diagnose(changed(well, **usual | changes), *checks))


CASES = {
    "all is well": ({}, {}),
    "a stopped node": ({"powers": powers(**STOPPED), "nodes": DOWN, **of_b(BmcReport(False))}, {}),
    "no NodePowers": ({"powers": {}, "bmcs": {}}, {"ZoneWithoutNodePowers": WARNING}),
    "one node without": ({"powers": {"a": power("a")}, "bmcs": {"a": ON}}, {"NoNodePower": NOTE}),
    "a misspelt name": ({"powers": powers(power("c"))}, {"NodePowerWithoutNode": WARNING}),
    "no rights": ({"denied": [SWITCHING]}, {"SwitchingNotPermitted": ERROR, "RightMissing": ERROR}),
    "no rights, as only the operator can tell": (
        {"denied": FORBIDDEN, "zones": zones(NOT_PERMITTED, spec=SWITCH)},
        {"SwitchingNotPermitted": ERROR, "NotChecked": UNKNOWN},
    ),
    "rights revoked over a stopped node": (
        {"denied": [SWITCHING], "powers": powers(**STOPPED), "zones": zones()},
        {"NodesLeftOff": ERROR, "RightMissing": ERROR},
    ),
    "a Secret that the chart withholds": (
        {"powers": powers(secret="other")},
        {"SecretNotPermitted": ERROR},
    ),
    "a hold": (
        {"zones": zones(("Switching", "False", "StaleData", "Stale."), spec=SWITCH)},
        {"SwitchingHeld": NOTE},
    ),
    "a boot that failed": (
        {"powers": powers(state="Failed", reason="BootTimedOut"), "nodes": DOWN},
        {"NodeNotStarted": ERROR},
    ),
    "a BMC that only the operator cannot reach": (
        {"powers": powers(state="Failed", reason="BMCUnreachable")},
        {"NodeNotStopped": WARNING, "OperatorCannotReachBMC": WARNING},
    ),
    "a bad certificate": (of_b(BmcError(Fault.UNTRUSTED, "")), {"UntrustedCertificate": ERROR}),
    "a BMC that lies": ({"nodes": UP, **of_b(BmcReport(is_on=False))}, {"BMCDisagrees": WARNING}),
    "no graceful shutdown": (of_b(BmcReport(True, "None.")), {"NoGracefulShutdown": WARNING}),
    "one silent BMC": (of_b(SILENT), {"BMCUnreachable": WARNING}),
    "no route": (of_b(SILENT, SILENT), {"BMCNotChecked": UNKNOWN}),
    "no right to the Secret": (of_b(FORBIDDEN, FORBIDDEN), {"BMCNotChecked": UNKNOWN}),
    "no route, where the operator has had an answer": (
        {"powers": powers(power("a", **STOPPED), **STOPPED), **of_b(SILENT, FORBIDDEN)},
        {"BMCOutOfReach": NOTE},
    ),
    "an answer from before the address changed": (
        {"powers": powers(**STOPPED, observedGeneration=0), **of_b(FORBIDDEN)},
        {"BMCNotChecked": UNKNOWN},
    ),
    "NodePowers that cannot be listed": ({"powers": FORBIDDEN}, {"NotChecked": UNKNOWN}),
    "the same, where none is needed": ({"powers": FORBIDDEN, "zones": zones()}, {}),
}


@pytest.mark.parametrize(("changes", "expected"), CASES.values(), ids=CASES)
def test_each_case_has_just_its_findings(well, changes, expected):
    assert {k: each.severity for k, each in findings(well, **changes).items()} == expected


@pytest.mark.parametrize(("denied", "severity"), [((), WARNING), ([SWITCHING], ERROR)])
def test_stopped_nodes_are_named_before_an_uninstall(well, denied, severity):
    found = findings(well, BEFORE_UNINSTALL, powers=powers(**STOPPED), denied=denied)
    assert (found["NodesStopped"].severity, found["NodesStopped"].objects) == (severity, ["b"])
    assert findings(well, BEFORE_UNINSTALL) == {}


async def test_neither_a_silent_network_nor_a_withheld_secret_is_tried_in_full(well, monkeypatch):
    asked = []

    async def open_bmc(_, __, spec):
        asked.append(spec.secret_name)
        raise SILENT

    class Api:
        async def get(self, _):
            return {}

    monkeypatch.setattr(bmcs, "open_bmc", open_bmc)
    many = {f"n{n}": power(f"n{n}") for n in range(200)} | {"odd": power("odd", "database")}
    items = nodes(*map(node_object, many), node_object("odd", zone="annex"))
    store = changed(well, nodes=items).store

    answers = await bmcs.ask_bmcs(Api(), "here", store, many, well.installation.release)

    assert answers.keys() == many.keys()
    assert asked == ["bmc"] * 32
