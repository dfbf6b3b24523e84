"""The chart's rules and dashboard, as data."""

import orjson
import yaml

from coldaisle_lab.cluster.chart import chart_folder

FOLDER = chart_folder() / "monitoring"
RULE_FILE = yaml.safe_load((FOLDER / "rules.yaml").read_bytes())
DASHBOARD = orjson.loads((FOLDER / "dashboard.json").read_bytes())


def alerts_in(rule_file):
    rules = (rule for group in rule_file["groups"] for rule in group["rules"])
    return {rule["alert"]: rule for rule in rules if "alert" in rule}


ALERTS = alerts_in(RULE_FILE)


def dashboard_queries(zone):
    """Each panel's title and query, with the variables filled in as Grafana would."""
    return [
        (panel["title"], target["expr"].replace("$zone", zone).replace("$__rate_interval", "5s"))
        for panel in DASHBOARD["panels"]
        for target in panel.get("targets", ())
    ]
