"""What the chart renders for Prometheus and Grafana, and the runbook that goes with it."""

import re
from pathlib import Path

import orjson
import pytest

from coldaisle_lab.cluster.chart import NAMESPACE, Chart
from coldaisle_lab.errors import LabError
from tests.monitoring.support import ALERTS, DASHBOARD, RULE_FILE, alerts_in

RUNBOOK = "docs/operating.md"
PAGE = (Path(__file__).parents[2] / RUNBOOK).read_text(encoding="utf-8")


def render(programs, **parts):
    enabled = {name: {"enabled": True, **values} for name, values in parts.items()}
    return Chart.render(programs, {"monitoring": enabled})


def test_nothing_is_rendered_unless_it_is_asked_for(programs):
    chart = Chart.render(programs)
    assert not chart.of_kind("ServiceMonitor", "PrometheusRule")
    assert not any("dashboard" in item["metadata"]["name"] for item in chart.objects)


def test_the_service_monitor_leads_to_the_metrics_of_both_programs(programs):
    chart = render(programs, serviceMonitor={"labels": {"release": "stack"}, "interval": "15s"})
    monitor, service = chart.find("ServiceMonitor", "metrics"), chart.find("Service", "metrics")
    (endpoint,), (port,) = monitor["spec"]["endpoints"], service["spec"]["ports"]

    assert monitor["metadata"]["labels"] == service["metadata"]["labels"] | {"release": "stack"}
    assert monitor["metadata"]["namespace"] == service["metadata"]["namespace"]
    selector = monitor["spec"]["selector"]["matchLabels"]
    assert selector.items() <= service["metadata"]["labels"].items()
    assert endpoint == {"port": port["name"], "honorLabels": True, "interval": "15s"}
    for name in ("operator", "extender"):
        labels = chart.pod_of(name)["metadata"]["labels"]
        assert service["spec"]["selector"].items() <= labels.items()
        assert port["targetPort"] in [each["name"] for each in chart.container(name)["ports"]]


def test_the_rules_are_the_files_with_the_namespace(programs):
    rendered = render(programs, rules={}).find("PrometheusRule", "rules")["spec"]
    for alert in alerts_in(rendered).values():
        assert alert["labels"].pop("namespace") == NAMESPACE
    assert rendered == RULE_FILE


def test_an_alert_can_be_changed_or_left_out(programs):
    overrides = {
        "ColdaisleHotInlet": {"for": "1m", "labels": {"severity": "page", "team": "dc"}},
        "ColdaisleModelDrift": {"enabled": False},
    }
    chart = render(programs, rules={"overrides": overrides, "sourceUrl": "https://git.example/c/"})
    alerts = alerts_in(chart.find("PrometheusRule", "rules")["spec"])

    assert ALERTS.keys() - alerts.keys() == {"ColdaisleModelDrift"}
    hot = alerts["ColdaisleHotInlet"]
    assert (hot["for"], hot["expr"]) == ("1m", ALERTS["ColdaisleHotInlet"]["expr"])
    assert hot["labels"] == {"severity": "page", "team": "dc", "namespace": NAMESPACE}
    assert hot["annotations"]["runbook_url"] == f"https://git.example/c/{RUNBOOK}#coldaislehotinlet"


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        pytest.param({"HotInlet": {"for": "1m"}}, "there is no alert HotInlet", id="no such alert"),
        pytest.param({"ColdaisleHotInlet": {"for": "soon"}}, "soon", id="no duration"),
        pytest.param({"ColdaisleHotInlet": {"severity": "x"}}, "severity", id="no such field"),
    ],
)
def test_a_mistaken_override_is_refused(programs, overrides, complaint):
    with pytest.raises(LabError, match=complaint):
        render(programs, rules={"overrides": overrides})


def test_the_dashboard_arrives_whole_where_the_sidecar_looks(programs):
    config_map = render(programs, dashboard={}).find("ConfigMap", "dashboard")
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert orjson.loads(config_map["data"]["coldaisle.json"]) == DASHBOARD


def test_every_panel_follows_the_chosen_data_source():
    panels = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
    assert {panel["datasource"]["uid"] for panel in panels} == {"${datasource}"}
    assert [each["name"] for each in DASHBOARD["templating"]["list"]] == ["datasource", "zone"]


def test_every_alert_links_to_a_whole_runbook_entry_and_no_entry_lacks_its_alert():
    entries = dict(re.findall(r"^### (Coldaisle\w+)\n(.*?)(?=^##|\Z)", PAGE, re.M | re.S))
    assert list(entries) == list(ALERTS)
    for name, alert in ALERTS.items():
        assert alert["annotations"]["runbook_url"] == f"{RUNBOOK}#{name.lower()}"
        parts = re.findall(r"^\*\*([\w ]+)\.\*\*", entries[name], re.M)
        assert parts == ["Meaning", "Impact", "Look", "Do"], name
        row = f"| [{name}](#{name.lower()}) | {alert['labels']['severity']} |"
        assert f"{row} {alert.get('for', 'at once')} |" in PAGE


def test_no_two_panels_share_an_id_or_a_place():
    panels = DASHBOARD["panels"]
    cells = [
        (at["x"] + x, at["y"] + y)
        for at in (panel["gridPos"] for panel in panels)
        for x in range(at["w"])
        for y in range(at["h"])
    ]
    assert len({panel["id"] for panel in panels}) == len(panels)
    assert len(set(cells)) == len(cells)
